// The joint diagnoses: states of all the faults together.

import { h } from "../dom.js";
import { state } from "../store.js";
import { chance, percentWithin } from "../text.js";
import { byProbability, jointClaim } from "./claims.js";
import { badge, bar, card, empty, isEstimated, named, withInterval } from "./pieces.js";
import { progressChart } from "./progress.js";

const MOST_NAMED = 3;

function folded(prefix, items, most) {
  if (items.length <= most + 1) return h("div.faults", prefix, items);
  const rest = items.slice(most);
  return h(
    "div.faults",
    prefix,
    items.slice(0, most),
    h("details", h("summary", `${rest.length} more`), h("div.faults", rest)),
  );
}

/** The most probable first. */
export function faultList(joint, answer = state.answer) {
  if (!joint.faults.length) return h("div.faults", h("span.name", "No fault"));
  const only = jointClaim(joint, answer).only && h("span.hint", "Only ");
  return folded(only, byProbability(joint.faults).map(named), MOST_NAMED);
}

export const jointChance = (joint) => percentWithin(joint, chance);

export function diagnosesPanel() {
  const { diagnoses, proved, ties } = state.answer;
  const row = (joint, at) =>
    h(
      "li.diagnosis",
      h(
        "span.rank",
        at > 0 && at < ties ? h("abbr", { title: "Ties with #1" }, "=") : `#${at + 1}`,
      ),
      at > 0 && joint.faults.length > MOST_NAMED
        ? differences(joint, diagnoses[0])
        : faultList(joint),
      bar(joint.relative),
      withInterval(joint, chance),
    );
  return card(
    "diagnoses",
    "Joint diagnoses",
    "The probability of exactly this, with nothing else wrong.",
    [
      diagnoses.length ? h("ol.rows", diagnoses.map(row)) : empty("None yet."),
      ties > 1 && tiedFaults(state.answer),
      progressChart(),
    ],
    h(
      "span",
      isEstimated("diagnoses") && badge("estimated", "warn"),
      " ",
      !proved && badge("not proved best", "warn"),
    ),
  );
}

function tiedFaults({ ties, tied_faults: faults = [] }) {
  const counted = (fault) => h("span", named(fault), h("span.hint", ` in ${fault.count}`));
  return folded(h("span.hint", `Of the ${ties} that tie: `), faults.map(counted), MOST_NAMED);
}

function differences(joint, best) {
  const key = (fault) => JSON.stringify([fault.variable, fault.state]);
  const leading = new Set(best.faults.map(key));
  const faulty = new Set(joint.faults.map((fault) => fault.variable));
  const added = joint.faults.filter((fault) => !leading.has(key(fault)));
  const dropped = best.faults.filter((fault) => !faulty.has(fault.variable));
  if (added.length + dropped.length >= joint.faults.length) return faultList(joint);
  const changes = [
    ...added.map((fault) => h("span", h("span.hint", "with "), named(fault))),
    ...dropped.map((fault) => h("span", h("span.hint", "without "), h("span.name", fault.label))),
  ];
  return folded(h("span.hint", "As #1, "), changes, 2);
}
