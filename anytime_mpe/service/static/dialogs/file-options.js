// The options for a file that could not be read as it is.

import { field, openDialog } from "./dialog.js";

const ENCODING = ["encoding", "Text encoding", "By default UTF-8; or such as cp1252"];
const FIELDS = {
  Model: [
    ["steps", "Time steps of a dynamic network", "By default it follows a stream"],
    ["mission_time", "Mission time of a fault tree", "In the unit of its failure rates"],
    ["table_order", "Table order", "standard, pyagrum or pgmpy"],
    ENCODING,
  ],
  Case: [ENCODING],
  Table: [
    ["carry", "Columns that are not findings", "As in: Notes, Date"],
    ["id_column", "Column that names each case", "By default: id"],
    ["sheet", "Sheet of a workbook", "By default the one with the table"],
    ENCODING,
  ],
};
FIELDS.Stream = [
  ["faults", "Faults", "As in: *_fault. By default the model's own"],
  ["normal", "Normal state of the faults", "By default from the model"],
  ["alarm", "Probability that raises an alarm", "By default: 0.9"],
  ["step_column", "Column that numbers the steps", "By default: step"],
  ...FIELDS.Table,
];

const LABELS = new Map(Object.values(FIELDS).flat());

/** The readers name an option as the command line and Python do, and the page has a field. */
export function inPageTerms(message) {
  const option = (said, one, other) =>
    LABELS.has(one ?? other) ? `the option “${LABELS.get(one ?? other)}”` : said;
  return message.replace(/--[\w-]+ or (\w+)=|(\w+) \(--[\w-]+\)/g, option);
}

/** An action for a notice. `before`, and what `open` gets, are pairs of a parameter and a value. */
export function optionsAction(kind, before, open) {
  const options = new Map(before);
  const input = ([key, label, placeholder]) =>
    field(label, options.get(key) ?? "", (text) => options.set(key, text), { placeholder });
  const dialog = {
    title: `${kind} options`,
    action: () => `Open the ${kind.toLowerCase()}`,
    content: () => FIELDS[kind].map(input),
    submit: () => void open([...options].filter(([, text]) => text.trim())),
  };
  return { label: `${dialog.title}…`, run: () => openDialog(dialog) };
}
