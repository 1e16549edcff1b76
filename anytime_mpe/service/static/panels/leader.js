// What to act on: the most probable fault, whatever else is wrong.

import { h } from "../dom.js";
import { state } from "../store.js";
import { intervalWords, percent, percentWithin } from "../text.js";
import { badge, isEstimated, named } from "./pieces.js";

/** Where no normal state is known, it is only a state, and may be no fault. */
const leadingFault = ({ faults }) => faults.find((fault) => fault.is_fault) ?? faults[0];

export function leaderPanel() {
  const { answer } = state;
  const leader = leadingFault(answer);
  const kind = leader?.is_fault === false ? "state" : "fault";
  const title = `Most probable ${kind}${answer.findings.length ? "" : ", before any finding"}`;
  const notes = [...answer.notes, ...answer.errors.slice(0, 1)];
  return h(
    "section.card.leader",
    { id: "leader", "data-key": "leader", "aria-labelledby": "leader-title" },
    badge("out of date", "outdated"),
    h(
      "div.verdict",
      h("div", h("h2", { id: "leader-title" }, title), leader ? named(leader) : noLeader(answer)),
      leader &&
        h(
          "p.chance",
          h("strong", percentWithin(leader)),
          intervalWords(leader) && h("small.interval", `95% interval: ${intervalWords(leader)}`),
        ),
    ),
    answer.any_fault !== null &&
      answer.counts.faults > 1 &&
      h(
        "p.any",
        "That there is any fault at all: ",
        h("strong", percent(answer.any_fault, isEstimated("diagnoses"))),
      ),
    notes.length > 0 &&
      h(
        "ul.notes",
        notes.map((note) => h("li", note)),
      ),
  );
}

function noLeader({ quality, final }) {
  if (quality.faults !== "missing") return h("p.hint", "Every state counts as normal.");
  return h("p.hint", final ? "None was found in time." : "Searching…");
}
