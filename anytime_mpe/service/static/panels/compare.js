// Two cases side by side: the pinned one, and the current one.

import { pinnedFindings } from "../asking.js";
import { button, h } from "../dom.js";
import { caseName, shownFindings, unreadRow, withTrials } from "../findings.js";
import { findingLabel, labelOf } from "../models.js";
import { state, update } from "../store.js";
import { claimText, faultText, jointClaim } from "./claims.js";
import { faultList, jointChance } from "./diagnoses.js";
import { bar, card, chanceIn, empty, named, probabilityIn } from "./pieces.js";

const MOST_ROWS = 6;
const UNOBSERVED = "not observed";

export function pinButton() {
  const pin = () => {
    const findings = [...withTrials(state.findings)];
    update({ pinned: { name: caseName(), findings, tried: [...state.tried.keys()] } });
  };
  const label = state.pinned ? "Pin instead" : "Pin to compare";
  return button(label, pin, { class: "pin", disabled: Boolean(unreadRow()) });
}

export function comparePanel() {
  const { pinned, pinnedRun, answer } = state;
  const close = button("Unpin", () => update({ pinned: null, pinnedRun: null }), { class: "link" });
  const answers = [pinnedRun?.answer, answer];
  const heading = (title, name) =>
    h("th", { scope: "col" }, title, name && h("span.hint", ` ${name}`));
  const differences = differingFindings();
  const content = !answers[0]
    ? empty(pinnedRun?.error?.message ?? "Diagnosing the pinned case…")
    : h(
        "table.compare",
        h(
          "thead",
          h("tr", h("td"), heading("Pinned", pinned.name), heading("Current", caseName())),
        ),
        group("Faults that differ most", faultRows(answers)),
        Object.keys(answer.normal).length > 1 &&
          h("tbody", row("Joint diagnosis #1", answers.map(leader))),
        group("Findings that differ", findingRows(differences)),
      );
  const hint =
    !differences.length && "The two are the same. Change a finding, or open another case.";
  return card("compare", "Comparison", hint, content, close);
}

/** The same table for the report, with all the findings that differ. */
export function comparisonAsText() {
  const answers = [state.pinnedRun.answer, state.answer];
  const leading = (answer, [best] = answer.diagnoses) =>
    best ? `${claimText(jointClaim(best, answer), 8)}: ${leaderChance(answer)}` : noLeader(answer);
  const faults = differingFaults(answers).map((fault) => [
    faultText(fault),
    ...answers.map((answer) => chanceIn(answer, fault)),
  ]);
  const joint = ["Joint diagnosis #1", ...answers.map((answer) => leading(answer))];
  return [...faults, joint, ...differingFindings()];
}

const row = (title, cells) =>
  h(
    "tr",
    h("th", { scope: "row" }, title),
    cells.map((cell) => h("td", cell)),
  );

function group(title, lines) {
  return (
    lines.length > 0 &&
    h("tbody", h("tr", h("th.group", { colspan: 3, scope: "rowgroup" }, title)), lines)
  );
}

const noLeader = ({ status }) => (status === "impossible" ? "Impossible findings" : "None found");
const leaderChance = (answer) =>
  jointChance(answer.diagnoses[0]) +
  (answer.status === "optimal" ? "" : ", not proved best");

function leader(answer) {
  const [best] = answer.diagnoses;
  if (!best) return h("span.hint", noLeader(answer));
  return [faultList(best, answer), h("span.hint", leaderChance(answer))];
}

function differingFaults(answers) {
  const listed = answers.flatMap((answer) => answer.faults);
  const faults = new Map(listed.map((one) => [JSON.stringify([one.variable, one.state]), one]));
  const change = (fault) =>
    Math.abs(probabilityIn(answers[0], fault) - probabilityIn(answers[1], fault));
  return [...faults.values()]
    .filter((fault) => change(fault) >= 0.0005)
    .sort((one, other) => change(other) - change(one))
    .slice(0, MOST_ROWS);
}

function faultRows(answers) {
  const cell = (fault) => (answer) =>
    h(
      "div.measure",
      h("span.number", chanceIn(answer, fault)),
      bar(probabilityIn(answer, fault), "of-fault"),
    );
  return differingFaults(answers).map((fault) => row(named(fault), answers.map(cell(fault))));
}

/** A variable's label, and its finding in each case as text. */
function differingFindings() {
  const cases = [
    [pinnedFindings(), new Set(state.pinned.tried)],
    [shownFindings(), state.tried],
  ];
  const text = (name, [findings, tried]) =>
    (findings.has(name) ? findingLabel(name, findings.get(name)) : UNOBSERVED) +
    (tried.has(name) ? " (only tried)" : "");
  return [...new Set(cases.flatMap(([findings]) => [...findings.keys()]))]
    .map((name) => [labelOf(name), ...cases.map((one) => text(name, one))])
    .filter(([, one, other]) => one !== other);
}

function findingRows(differing) {
  const cell = (text) => h(text === UNOBSERVED ? "span.hint" : "span.value", text);
  const shown = state.shown.differences ?? MOST_ROWS;
  const more = () => update({ shown: { ...state.shown, differences: 3 * shown } });
  const lines = differing
    .slice(0, shown)
    .map(([label, ...texts]) => row(h("span.name", label), texts.map(cell)));
  if (differing.length > shown) {
    const label = `Show more of the ${differing.length.toLocaleString("en")}`;
    lines.push(h("tr", h("td", { colspan: 3 }, button(label, more, { class: "link" }))));
  }
  return lines;
}
