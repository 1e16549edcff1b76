// What outlives a reload. Findings stay in the tab; the choice of faults outlives it.

import { findingsOf } from "./findings.js";
import { fitCase } from "./fitting.js";
import { choiceOf } from "./roles.js";
import { keep, recall } from "./storage.js";
import { state, update, watch } from "./store.js";

const MOST_UNDONE = 10;

const stored = ({ findings, tried, table, row, name }) => ({
  findings: [...findings],
  tried: [...tried],
  row: table === state.table ? row : null,
  name,
});

const restored = ({ findings, tried, row = null, name = "" }, table) => ({
  findings: new Map(findings),
  tried: new Map(tried),
  table,
  row: table && row,
  name,
});

/**
 * Under whose key something is kept: this model's, or else that of the last with its title, of
 * which it is probably an edit. Before models had an identity, the key was made of the title.
 */
function lookUp(kind, { identity, title }, isLasting = false) {
  const latest = recall(`latest ${title}`, isLasting);
  for (const key of [identity, latest ?? title.replace(/[^\w.-]+/g, "_")]) {
    const value = recall(`${kind} ${key}`, isLasting);
    if (value !== null) return { key, value, isOfOther: key !== identity && key === latest };
  }
  return null;
}

/** The part of the state that was kept for this model, with a `notice` if it had to change. */
export async function recallCase(model) {
  const { key, value = {}, isOfOther } = lookUp("case", model) ?? {};
  const chosen = (lookUp("faults", model) ?? lookUp("faults", model, true))?.value || null;
  const { findings, roles, remark } = await fitCase(
    model,
    new Map(value.findings),
    chosen,
    value.intervals,
  );
  const carried =
    isOfOther &&
    findings.size > 0 &&
    `The findings were taken over from the last model called “${model.title}”, which differs.`;
  const text = [carried, remark].filter(Boolean).join(" ");
  return {
    // A table's rows, and all else, were read in the states and intervals of their own model.
    ...(isOfOther ? { name: value.name ?? "" } : restOfCase(key, value)),
    findings,
    usesFaultColumns: Boolean(value.usesFaultColumns),
    chosen: roles && choiceOf(model, roles),
    ...(text && { notice: { text, kind: "note" } }),
  };
}

function restOfCase(key, value) {
  const [table, { pinned = null }] = [recall(`table ${key}`), value];
  return {
    ...restored(value, table),
    pinned: pinned && { findings: pinned.evidence && [...findingsOf(pinned)], ...pinned },
    past: (recall(`undo ${key}`) ?? []).map((earlier) => restored(earlier, table)),
  };
}

/** Where a finding is only a state, other intervals would give it another meaning. */
function intervalsInUse() {
  return [...state.findings]
    .map(([name, { measured }]) => [name, !measured && state.model.variables.get(name)?.intervals])
    .filter(([, intervals]) => intervals);
}

export function keepCases() {
  const whenOpen = (keys, react) =>
    watch(`model ${keys}`, () => state.model && react(state.model.identity));
  whenOpen("findings tried row name pinned usesFaultColumns", (key) => {
    const { pinned, usesFaultColumns } = state;
    const value = { ...stored(state), pinned, usesFaultColumns, intervals: intervalsInUse() };
    if (keep(`case ${key}`, value)) return;
    for (const kind of ["undo", "table"]) keep(`${kind} ${key}`, null); // the findings come first
    if (keep(`case ${key}`, value)) return;
    update({ notice: { text: "The browser can't store this case. Save it before you reload." } });
  });
  whenOpen("table", (key) => keep(`table ${key}`, state.table));
  whenOpen("past", (key) => {
    const latest = (most) => keep(`undo ${key}`, state.past.slice(-most).map(stored));
    if (!latest(MOST_UNDONE)) latest(1);
  });
  whenOpen("chosen", (key) => {
    for (const isLasting of [false, true]) {
      keep(`faults ${key}`, state.chosen ?? false, isLasting);
      keep(`latest ${state.model.title}`, key, isLasting);
    }
  });
}
