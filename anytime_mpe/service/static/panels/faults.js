// Each fault's own probability.

import { chooseFaults } from "../dialogs/faults.js";
import { button, h } from "../dom.js";
import { isTrying } from "../findings.js";
import { labelOf, valueLabel } from "../models.js";
import { state } from "../store.js";
import { some } from "../text.js";
import {
  badge,
  bar,
  card,
  chanceIn,
  isEstimated,
  missingPart,
  named,
  probabilityIn,
  rows,
  withInterval,
} from "./pieces.js";

const NOTICEABLE = 0.005;
const FIRST_ROWS = 8;

export function faultsPanel() {
  const { faults, counts, quality } = state.answer;
  const hasFaults = !faults.length || faults.some((fault) => fault.is_fault);
  const row = (fault) => faultRow(fault, hasFaults && !fault.is_fault);
  return card(
    "faults",
    hasFaults ? "Faults" : "States",
    `The probability of each${hasFaults ? ", whatever else is wrong" : ""}.` +
      (isEstimated("faults") ? " Under an estimate is its 95% interval." : ""),
    [
      quality.faults === "missing"
        ? missingPart()
        : rows("faults", faults, FIRST_ROWS, row, counts.faults),
      normalStates(),
    ],
    isEstimated("faults") && badge("estimated", "warn"),
  );
}

function normalStates() {
  const byStates = new Map();
  const inDoubt = [];
  for (const [name, { states, source }] of Object.entries(state.answer.normal)) {
    const text = valueLabel(name, states);
    if (source === "none") inDoubt.push(labelOf(name));
    else if (text) (byStates.get(text) ?? byStates.set(text, []).get(text)).push(labelOf(name));
  }
  const taken = [...byStates].map(([text, names]) => `${some(names)} = ${text}`);
  return h(
    "p.caption.normal",
    taken.length > 0 && `Taken as normal: ${some(taken, 6, "; ")}. `,
    inDoubt.length > 0 &&
      `No normal state is known for ${some(inDoubt)}, so all states are ranked. `,
    button("Change", chooseFaults, { class: "link", "aria-label": "Change the normal states" }),
  );
}

function faultRow(fault, mayBeNormal) {
  const before = isTrying() ? probabilityIn(state.baseline, fault) : null;
  const hasMoved = before !== null && Math.abs(fault.probability - before) >= NOTICEABLE;
  const arrow = fault.probability > before ? "↑" : "↓";
  return h(
    "li.fault",
    { "data-key": `${fault.variable} ${fault.state}` },
    h(
      "span",
      named(fault),
      " ",
      fault.observed && badge("observed"),
      mayBeNormal && badge("may be normal"),
      hasMoved &&
        h("span.change", `${arrow} from ${chanceIn(state.baseline, fault)}`),
    ),
    bar(fault.probability, "of-fault", fault.interval ?? undefined),
    withInterval(fault),
  );
}
