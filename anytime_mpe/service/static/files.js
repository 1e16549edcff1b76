// Opening the files that are picked or dropped.

import { call } from "./api.js";
import { optionsAction } from "./dialogs/file-options.js";
import { byId } from "./dom.js";
import { findingsOf, goToRow, replaceCase } from "./findings.js";
import { openHistory } from "./mending.js";
import { uploadModel } from "./models.js";
import { attempt, inform } from "./notices.js";
import { openSavedCase, readSavedCase } from "./saved-case.js";
import { state, update } from "./store.js";
import { USUAL_ALARM } from "./stream.js";
import { count } from "./text.js";

const TABLES = ["csv", "tsv", "xlsx", "xls", "cas", "txt"];
const CASES = ["json", "yaml", "yml", "evid", "inst"];

const suffixOf = (file) => /\.([a-z0-9]{1,8})(\.[gx]z)?$/.exec(file.name.toLowerCase())?.[1];
const isModel = (file) => ![...TABLES, ...CASES].includes(suffixOf(file));

const reopenings = new WeakMap(); // a table's file can't be stored, so they end with a reload

/** The action that opens a table's file with other options, while the page has that file. */
export const tableOptions = (table) => reopenings.get(table);
export const pickFiles = () => byId("file").click();

export function acceptFiles() {
  const picker = byId("file");
  picker.onchange = () => {
    openFiles([...picker.files]);
    picker.value = "";
  };
  const hasFiles = (event) => event.dataTransfer.types.includes("Files");
  document.ondragover = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    byId("drop").hidden = false;
  };
  byId("drop").ondragleave = byId("drop").onclick = () => (byId("drop").hidden = true);
  document.ondrop = (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    byId("drop").hidden = true;
    openFiles([...event.dataTransfer.files]);
  };
}

async function openFiles(files) {
  for (const file of files.sort((one, other) => isModel(other) - isModel(one))) {
    if (!(await openFile(file))) return;
  }
}

function kindOf(file) {
  if (isModel(file)) return "Model";
  if (state.model?.dynamic) return "Stream";
  return TABLES.includes(suffixOf(file)) ? "Table" : "Case";
}

function openFile(file, options = [], kind = kindOf(file)) {
  const work = async () => {
    const most = state.limits?.[isModel(file) ? "upload_bytes" : "request_bytes"];
    // A browser reports a refusal during an upload as a lost connection.
    if (file.size > most) throw new Error(`The limit is ${+(most / 2 ** 20).toPrecision(3)} MB.`);
    const action = optionsAction(kind, options, (chosen) => openFile(file, chosen, kind));
    const open = { Model: openUpload, Table: openTable, Case: openCase, Stream: openStream }[kind];
    await open(file, options, action).catch((error) => {
      if (error.status === 422) error.action = action;
      if (error.status === 404) error.message = "The service no longer has the open model.";
      throw error;
    });
  };
  return attempt(`“${file.name}” could not be opened.`, work, `Opening “${file.name}”…`);
}

async function read(route, file, options) {
  const { model } = state;
  if (!model) throw new Error("Open the model that it belongs to first.");
  const query = new URLSearchParams([["suffix", suffixOf(file)], ...options]);
  const content = await call("POST", `/models/${model.name}/${route}?${query}`, file);
  if (model.identity !== state.model?.identity) throw new Error("Another model is open by now.");
  return content;
}

async function openUpload(file, options, action) {
  await uploadModel(file, options);
  if (state.model?.dynamic) inform("To diagnose single cases instead, give its time steps.", action);
}

async function openStream(file, options, action) {
  const followed = await read("stream", file, [["alarm", USUAL_ALARM], ...options]);
  if (!followed.rows.length) throw new Error("It has a header, but no rows.");
  const at = followed.rows.length - 1;
  update({ stream: { file, options, action, ...followed, at, isPlaying: false } });
  tellOfBadRows(followed.rows.map((row) => ({ ...row, error: !row.chances && row.reason })), action);
}

async function openCase(file, options) {
  if (await openHistory(file)) return;
  const saved = await readSavedCase(file);
  if (saved) return openSavedCase(saved);
  const name = file.name.replace(/(\.case)?\.\w+(\.[gx]z)?$/i, "");
  replaceCase(findingsOf(await read("evidence", file, options)), { name, row: null });
}

async function openTable(file, options, action) {
  let cases;
  try {
    cases = await read("cases", file, options);
  } catch (asTable) {
    if (asTable.status !== 422) throw asTable;
    // Two slices that are not declared dynamic take a stream too, whose names have no step number.
    if (state.model.two_slices && asTable.message.includes("No column names a variable")) {
      return openFile(file, options, "Stream");
    }
    // It may be one case, with a line for each variable. Text is more often that than a table.
    const isTable = suffixOf(file) !== "txt" || options.some(([key]) => key !== "encoding");
    return openCase(file, options).catch((asCase) => {
      throw isTable ? asTable : asCase;
    });
  }
  if (!cases.length) throw new Error("It has a header, but no cases.");
  const table = { name: file.name, cases };
  reopenings.set(table, action);
  update({ stream: null });
  goToRow(0, table);
  tellOfBadRows(cases, action);
}

function tellOfBadRows(cases, action) {
  const bad = cases.filter(({ error }) => error);
  if (!bad.length) return;
  const share = `${bad.length.toLocaleString("en")} of ${count(cases.length, "row")}`;
  inform(`${share} can't be read. Line ${bad[0].line}: ${bad[0].error}`, action);
}
