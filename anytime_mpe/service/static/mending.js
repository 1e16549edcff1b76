// Troubleshooting: a history that grows by what the user presses, and the advice for it.

import { call, send } from "./api.js";
import { evidenceOf, observedFindings } from "./findings.js";
import { attempt, inform } from "./notices.js";
import { save } from "./saving.js";
import { keep, recall } from "./storage.js";
import { state, update, watch } from "./store.js";

const HISTORY_VERSION = 1;
const STEP_SECONDS = 1;

let hangUp = null;

export function canMend() {
  const variables = [...state.model.variables.values()];
  return variables.some(({ goal }) => goal) && variables.some((one) => one.repair_cost !== null);
}

export const isMending = () => Boolean(state.model && state.mending?.isOpen && canMend());

/** An entry has the events of one press, which are taken back together. */
const setEntries = (entries) => update({ mending: { isOpen: true, entries } });
export const record = (...events) => setEntries([...state.mending.entries, events]);
export const takeBack = () => setEntries(state.mending.entries.slice(0, -1));
export const closeMending = () => update({ mending: { ...state.mending, isOpen: false } });

function complaint() {
  const findings = observedFindings();
  return findings.size ? [[evidenceOf(findings)]] : [];
}

/** Work that has begun is taken up again. Otherwise the case's findings are the complaint. */
export function openMending() {
  const entries = state.mending?.entries ?? [];
  setEntries(entries.length > 1 ? entries : complaint());
}

function replaceEntries(entries) {
  const [earlier, { identity }] = [state.mending?.entries ?? [], state.model];
  setEntries(entries);
  const restore = () => {
    if (state.model?.identity === identity) setEntries(earlier);
    update({ notice: null });
  };
  if (earlier.length > 1) inform("The history was replaced.", { label: "Restore it", run: restore });
}

export const startAgain = () => replaceEntries(complaint());

function request(history, seconds, signal) {
  const deadline = Math.min(seconds, state.limits.deadline);
  const question = { model: state.model.name, history, deadline, report: true };
  return call("POST", "/troubleshoot", question, signal);
}

/** Only the final advice is shown, so that no button changes under the pointer. */
export async function askAdvice(seconds = STEP_SECONDS) {
  hangUp?.abort();
  const { signal } = (hangUp = new AbortController());
  update({ advising: { advice: state.advising?.advice, isRunning: true } });
  const found = await request(state.mending.entries.flat(), seconds, signal).then(
    (advice) => ({ advice }),
    (error) => ({ error }),
  );
  if (!signal.aborted) update({ advising: found });
}

export function keepMending() {
  let identity = null;
  watch("model mending needsToken", () => {
    hangUp?.abort();
    if (state.model?.identity !== identity) {
      identity = state.model?.identity;
      const kept = identity && recall(`history ${identity}`);
      update({ advising: null });
      if (kept || state.mending) return update({ mending: kept || null });
    }
    if (identity && !keep(`history ${identity}`, state.mending)) {
      inform("The browser can't store this history. Save it before you reload.");
    }
    if (isMending() && !state.needsToken) askAdvice();
  });
}

export function saveHistory() {
  const saved = { version: HISTORY_VERSION, history: state.mending.entries.flat() };
  const text = `${JSON.stringify(saved, null, 2)}\n`;
  save(new Blob([text], { type: "application/json" }), "history.json");
}

/** Returns false for any other kind of file. */
export async function openHistory(file) {
  const saved = await new Response(file).json().catch(() => null);
  if (typeof saved?.version !== "number" || !Array.isArray(saved.history)) return false;
  if (saved.version !== HISTORY_VERSION) throw new Error("It was saved by a later version.");
  const { model } = state;
  if (!model) throw new Error("Open the model that it belongs to first.");
  const { history } = await request(saved.history, 0.01);
  if (model !== state.model) throw new Error("Another model is open by now.");
  const entries = history.map((event) => [event]);
  setTimeout(() => replaceEntries(entries)); // after the notice of this work has gone
  return true;
}

export function saveAdvice(isWhole) {
  const fetched = () => send("GET", `${state.advising.advice?.report}?policy=${isWhole}`);
  const work = async () => {
    const response = await fetched().catch(async (error) => {
      if (error.status !== 404) throw error;
      await askAdvice(); // the service keeps only its latest reports
      return fetched();
    });
    save(await response.blob(), isWhole ? "policy.html" : "repairs.html");
  };
  return attempt("The report was not saved.", work, "Writing the report…");
}
