// The list of findings, the newest first.

import { editFinding } from "../dialogs/finding.js";
import { button, h } from "../dom.js";
import { clear, enter, observedFindings, redo, retract, takeBack, undo } from "../findings.js";
import { findingLabel, labelOf, valueLabel } from "../models.js";
import { redraw, state, update } from "../store.js";
import { pinButton } from "./compare.js";
import { badge, empty, rows } from "./pieces.js";

// In one column the results come after the findings, which must leave them room.
const isStacked = matchMedia("(max-width: 44rem), (max-height: 30rem)");
const [FIRST_ROWS, FIRST_STACKED_ROWS] = [30, 3];
isStacked.onchange = redraw;

export function findingsPanel() {
  const { tried, past, future, answer } = state;
  const findings = observedFindings();
  const first = isStacked.matches ? FIRST_STACKED_ROWS : FIRST_ROWS;
  const flags = new Map();
  for (const { variable, surprising, conflicting } of answer?.findings ?? []) {
    if (answer.conflict?.includes(variable)) flags.set(variable, badge("can't hold", "bad"));
    else if (conflicting) flags.set(variable, badge("conflicts", "warn"));
    else if (surprising) flags.set(variable, badge("surprising", "warn"));
  }
  const defaults = (answer?.findings ?? [])
    .filter((finding) => finding.default && !findings.has(finding.variable))
    .map((finding) => [finding.variable, { value: finding.state, isDefault: true }]);
  const entered = [...findings, ...defaults].filter(([name]) => !tried.has(name));
  const total = findings.size + tried.size;
  return [
    h(
      "div.heading",
      h("h2", "Findings ", findings.size > 0 && h("span.hint", findings.size)),
      h(
        "div.actions",
        button("Undo", undo, { class: "link", disabled: !past.length, title: "Ctrl+Z" }),
        button("Redo", redo, { class: "link", disabled: !future.length, title: "Ctrl+Shift+Z" }),
        button("Clear", clear, { class: "link", disabled: !total }),
      ),
    ),
    tried.size > 0 && h("ol.rows", { "data-key": "tried" }, [...tried].reverse().map(triedRow)),
    total + defaults.length
      ? rows("findings", entered, first, ([name, one]) => findingRow(name, one, flags.get(name)))
      : empty("No findings yet. Search above, or open a case or a table of cases."),
    h("footer", nameField(), pinButton()),
  ];
}

function nameField() {
  const oninput = ({ target }) => update({ name: target.value });
  const label = "Name of the case";
  const field = { type: "text", autocomplete: "off", maxlength: 200, value: state.name, oninput };
  return h("input", { ...field, placeholder: label, "aria-label": label });
}

function findingRow(name, finding, flag) {
  const label = labelOf(name);
  const content = [
    h("span.name", label),
    " ",
    h("span.value", findingLabel(name, finding)),
    " ",
    finding.isDefault && badge("default"),
    flag,
  ];
  // A default comes back unless the variable is said to be in any of its states.
  const unknown = { value: state.model.variables.get(name).states };
  const remove = () => (finding.isDefault ? enter(name, unknown) : retract(name));
  return h(
    "li.finding",
    { "data-key": name },
    button(content, () => editFinding(name), { class: "edit", title: "Change this finding" }),
    button("×", remove, { class: "remove", "aria-label": `Remove ${label}` }),
  );
}

function triedRow([name, { value }]) {
  const label = labelOf(name);
  return h(
    "li.finding.tried",
    { "data-key": name },
    h(
      "span.edit",
      h("span.name", label),
      " ",
      h("span.value", value === null ? "left out" : valueLabel(name, value)),
      " ",
      badge("trying", "trial"),
    ),
    button("×", () => takeBack(name), { class: "remove", "aria-label": `Take back ${label}` }),
  );
}
