// Stepping through a table of cases.

import { checkbox } from "../dialogs/dialog.js";
import { button, h } from "../dom.js";
import { closeTable, currentRow, goToRow, unreadRow } from "../findings.js";
import { labelOf, valueLabel } from "../models.js";
import { faultNames } from "../roles.js";
import { state, update } from "../store.js";

const MOST_CELLS = 3;

export function casesPanel() {
  const { table, row } = state;
  if (!table) return false;
  const last = table.cases.length - 1;
  const step = (label, text, to) =>
    button(text, () => goToRow(to), { "aria-label": label, disabled: to < 0 || to > last });
  const onchange = ({ target }) => goToRow(Math.max(0, Math.min(last, (target.value | 0) - 1)));
  const value = row === null ? "" : String(row + 1);
  return h(
    "section.table",
    { "aria-label": "Table of cases" },
    h(
      "div.heading",
      h("h2.name", { title: table.name }, table.name),
      button("×", closeTable, { class: "remove", "aria-label": "Close the table" }),
    ),
    h(
      "div.stepper",
      step("Previous case", "‹", (row ?? 0) - 1),
      h(
        "label",
        h("input", {
          type: "number",
          min: 1,
          max: last + 1,
          value,
          onchange,
          "aria-label": "Case",
        }),
        ` of ${(last + 1).toLocaleString("en")}`,
      ),
      step("Next case", "›", (row ?? -1) + 1),
    ),
    row !== null && details(currentRow()),
  );
}

function details(row) {
  if (row.error && !unreadRow()) return h("p.hint", "These findings are not from this row.");
  const faults = new Set(faultNames());
  const recorded = Object.entries(row.evidence ?? {}).filter(([name]) => faults.has(name));
  const cells = [
    ["Case", row.id || `Line ${row.line}`],
    ...Object.entries(row.carried).filter(([, text]) => text),
    ...recorded.map(([name, value]) => [labelOf(name), valueLabel(name, value)]),
  ];
  const useFaults = (usesFaultColumns) => update({ usesFaultColumns });
  return [
    h(
      "dl",
      { tabindex: cells.length > MOST_CELLS && 0 },
      cells.map(([name, text]) => [h("dt", name), h("dd", text)]),
    ),
    recorded.length > 0 &&
      checkbox("Use fault columns as findings", state.usesFaultColumns, useFaults),
  ];
}
