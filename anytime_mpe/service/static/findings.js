// Changing the findings. Every change can be undone.

import { faultNames } from "./roles.js";
import { state, update } from "./store.js";

const MOST_UNDONE = 200;

const snapshot = ({ findings, tried, table, row, name }) => ({ findings, tried, table, row, name });

function change(changes) {
  const past = [...state.past.slice(1 - MOST_UNDONE), snapshot(state)];
  update({ ...changes, past, future: [], preview: null });
}

function without(findings, name) {
  const rest = new Map(findings);
  rest.delete(name);
  return rest;
}

export function enter(name, finding) {
  const findings = state.findings.has(name)
    ? new Map(state.findings).set(name, finding)
    : new Map([[name, finding], ...state.findings]);
  change({ findings, tried: without(state.tried, name) });
}

export const retract = (name) => change({ findings: without(state.findings, name) });
export const clear = () => replaceCase(new Map(), { name: "", row: null });

/** A null `value` tries the case without this finding. */
export function tryOut(name, value) {
  if (state.tried.get(name)?.value === value) return;
  change({ tried: new Map(state.tried).set(name, { value }) });
}

export const takeBack = (name) => change({ tried: name ? without(state.tried, name) : new Map() });
export const keepTried = () => change({ findings: withTrials(state.findings), tried: new Map() });
export const isTrying = () => state.tried.size > 0 || state.preview !== null;

export function undo() {
  const { past, future } = state;
  if (!past.length) return;
  update({ ...past.at(-1), past: past.slice(0, -1), future: [...future, snapshot(state)] });
}

export function redo() {
  const { past, future } = state;
  if (!future.length) return;
  update({ ...future.at(-1), past: [...past, snapshot(state)], future: future.slice(0, -1) });
}

/** A row's cells in fault columns are usually the known answer, so they are left out. */
export function observedFindings(findings = state.findings) {
  const withheld = new Set(state.usesFaultColumns ? [] : faultNames());
  return new Map(
    [...findings].filter(([name, { fromTable }]) => !(fromTable && withheld.has(name))),
  );
}

export function withTrials(findings) {
  const trials = [...state.tried, ...(state.preview ? [state.preview] : [])];
  const added = trials.filter(([name]) => !findings.has(name)).reverse();
  const all = new Map([...added, ...findings, ...trials]); // the newest first
  return new Map([...all].filter(([, finding]) => finding.value !== null));
}

/** The findings, with whatever is being tried. */
export const shownFindings = () => withTrials(observedFindings());

/** As the service takes it. */
export function evidenceOf(findings) {
  return Object.fromEntries([...findings].map(([name, { value }]) => [name, value]));
}

/** From a table's row, a saved case or an evidence file. */
export function findingsOf({ evidence, measured }, fromTable) {
  const texts = new Map(Object.entries(measured ?? {}));
  const finding = ([name, value]) => [name, { value, measured: texts.get(name), fromTable }];
  return new Map(Object.entries(evidence ?? {}).map(finding));
}

export function replaceCase(findings, changes) {
  change({ findings, tried: new Map(), ...changes });
}

export function goToRow(row, table = state.table) {
  const cells = table.cases[row];
  const name = cells.error ? "" : cells.id || `Line ${cells.line}`;
  replaceCase(findingsOf(cells, true), { table, row, name });
}

export function closeTable() {
  const entered = ([name, finding]) => [name, { ...finding, fromTable: undefined }];
  const findings = new Map([...observedFindings()].map(entered));
  change({ findings, table: null, row: null, name: caseName() });
}

export const currentRow = () => (state.row === null ? null : state.table.cases[state.row]);

/** A row that has been changed no longer passes for the table's own. */
export function caseName() {
  const { findings, name } = state;
  const cells = currentRow()?.evidence;
  const ofRow = [...findings.values()].filter(({ fromTable }) => fromTable).length;
  const isChanged = cells && (ofRow < findings.size || ofRow < Object.keys(cells).length);
  return name && isChanged ? `${name} (changed)` : name;
}

/** The table's row, if it could not be read and nothing has been entered in its place. */
export function unreadRow() {
  return currentRow()?.error && state.findings.size === 0 ? currentRow() : null;
}
