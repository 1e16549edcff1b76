// What each finding does to a fault or a diagnosis, and which findings fit the others badly.

import { button, h } from "../dom.js";
import { observedFindings, tryOut } from "../findings.js";
import { state, update } from "../store.js";
import { chance, percent, timesByBits } from "../text.js";
import { claimOf, claimText, hypothesisOf, jointClaim } from "./claims.js";
import { badge, card, empty, isEstimated, missingPart, named, rows } from "./pieces.js";

const FIRST_ROWS = 6;
const STRONGEST = 3;

/** What the user picked is a query of its own, so that the rest of the answer stays as it is. */
const whyAnswer = () => (state.explained ? state.explainedRun?.answer : state.answer);

export function whyPanel() {
  const answer = whyAnswer();
  const why = answer?.why;
  return card(
    "why",
    "Why",
    false,
    [choices(), why && h("p.caption", caption(why, isEstimated("why", answer))), reasons(answer)],
    why && isEstimated("why", answer) && badge("estimated", "warn"),
  );
}

function choices() {
  const { answer, explained } = state;
  const alone = (fault) => ({ faults: [fault], only: false });
  const groups = {
    "A fault, whatever else is wrong": answer.faults.map(alone),
    "A joint diagnosis": answer.diagnoses.map((joint) => jointClaim(joint)),
  };
  const valueOf = (claim) => JSON.stringify(hypothesisOf(claim));
  const option = (claim) => h("option", { value: valueOf(claim) }, claimText(claim));
  const listed = new Set(Object.values(groups).flat().map(valueOf));
  const pick = (side, text) => {
    const { why, versus } = { ...explained, [side]: text ? JSON.parse(text) : undefined };
    const leading = answer.why?.subject ?? Object.values(groups).flat()[0];
    const isDefault = !why && (side === "why" || !versus);
    update({ explained: isDefault ? null : { why: why ?? hypothesisOf(leading), versus } });
  };
  const select = (label, side, unpicked) => {
    const value = JSON.stringify(explained?.[side]) ?? "";
    return h(
      "label",
      h("span.hint", label),
      h(
        "select",
        { value, onchange: ({ target }) => pick(side, target.value) },
        h("option", { value: "" }, unpicked),
        value && !listed.has(value) && option(claimOf(explained[side])),
        Object.entries(groups).map(([name, claims]) => {
          return h("optgroup", { label: name }, claims.map(option));
        }),
      ),
    );
  };
  return h(
    "div.picks",
    select("Explain", "why", "the most probable"),
    select("Against", "versus", "nothing"),
  );
}

function caption({ subject, versus, odds }, isEstimate) {
  const side = (claim) => [
    h("strong", claimText(claim)),
    ` (${chance(claim.probability, isEstimate)})`,
  ];
  if (!versus) return ["How each finding multiplies the probability of ", side(subject), "."];
  const favours = odds ? " Each arrow up favours the first." : "";
  return [
    "How each finding multiplies the odds of ",
    side(subject),
    " against ",
    side(versus),
    ".",
    favours,
  ];
}

function reasons(answer) {
  if (!answer) return empty(state.explainedRun?.error?.message ?? "Still to come…");
  if (!answer.findings.length) return empty("Enter a finding to see what it does.");
  if (answer.quality.why === "missing") return missingPart(answer);
  if (!answer.why) return empty("There is no fault to explain.");
  const given = answer.why.reasons;
  if (!given.length) return empty("The findings rule it out, so none of them can be weighed.");
  const findings = new Map(answer.findings.map((finding) => [finding.variable, finding]));
  const all = given.map(({ variable, impact }) => ({ ...findings.get(variable), impact }));
  // The strongest findings, then the odd ones, which the end of a long list would hide.
  const odd = all.filter((finding) => finding.conflicting || finding.surprising);
  const ordered = new Set([...all.slice(0, STRONGEST), ...odd.slice(0, STRONGEST), ...all]);
  const most = Math.max(1, ...all.map((finding) => Math.abs(finding.impact ?? 0)));
  const observed = observedFindings();
  const row = (finding) => reasonRow(finding, answer, most, observed.has(finding.variable));
  return rows("why", [...ordered], FIRST_ROWS, row);
}

function reasonRow(finding, answer, most, isObserved) {
  const { variable, label, impact, conflicting, surprising } = finding;
  const share = (50 * Math.abs(impact ?? 0)) / most;
  const style = `width: ${share}%; margin-left: ${impact < 0 ? 50 - share : 50}%`;
  const fit = percent(finding.probability, isEstimated("surprise", answer));
  const tryWithout = { class: "link", "aria-label": `Try without ${label}` };
  return h(
    "li.reason",
    { "data-key": variable },
    h(
      "span",
      named(finding),
      " ",
      finding.default && badge("default"),
      isObserved && button("Try without", () => tryOut(variable, null), tryWithout),
    ),
    h(
      "span.bar.signed",
      { class: impact < 0 ? "down" : "up", "aria-hidden": true },
      h("span", { style }),
    ),
    h("span.number", timesByBits(impact, isEstimated("why", answer))),
    (conflicting || surprising) &&
      h(
        "p.detail",
        badge(conflicting ? "conflicts" : "surprising", "warn"),
        ` The other findings give it ${fit}, and point to “${finding.expected_label}”.`,
      ),
  );
}
