// Keeps the answers in step with the findings.

import { call } from "./api.js";
import { forgetRun } from "./best-answers.js";
import { Diagnoser } from "./diagnoser.js";
import { evidenceOf, isTrying, observedFindings, shownFindings, unreadRow } from "./findings.js";
import { faultNames } from "./roles.js";
import { state, update, watch } from "./store.js";

const ROWS = 100; // of faults and of next tests
const FAULTS_DRAWN = 3;
const TESTS_DRAWN = 2;
const MS_BETWEEN_DRAWINGS = 2000; // while the estimates still change

let asked = null;
let drawn = null;
let drawnAt = -Infinity;

const current = new Diagnoser((run) => {
  const changes = { run };
  // Until there is a new answer, the old one stays in view, marked as outdated.
  if (run.answer || (run.error && !run.error.isPassing)) changes.answer = run.answer;
  if (run.answer && !isTrying()) changes.baseline = run.answer;
  update(changes);
});
const pinned = new Diagnoser((pinnedRun) => update({ pinnedRun }));
const explained = new Diagnoser((explainedRun) => update({ explainedRun }));

/** A key for all that the answer depends on but the time, and the question. */
function request(findings, more = {}, deadline = state.deadline) {
  const { model, chosen } = state;
  const evidence = evidenceOf([...findings].sort(([one], [other]) => (one < other ? -1 : 1)));
  const about = { model: model.name, evidence, limit: ROWS, ...chosen, ...more };
  return [JSON.stringify([model.revision, about]), { ...about, deadline }];
}

const canAsk = () => state.model?.dynamic === false && !state.needsToken && faultNames().length > 0;
const currentRequest = (deadline) => request(shownFindings(), { report: true }, deadline);

/** Search on from the best answer so far. */
export const askAgain = (deadline) => current.search(...currentRequest(deadline));

/** Search as if for the first time. */
export function askAnew() {
  forgetRun(state.run.key);
  return askAgain(Math.min(state.run.deadline, state.limits.deadline));
}

export const stop = () => current.stop();

/** Extends a running search, or starts a longer one. */
export async function giveMoreTime(seconds) {
  const before = asked;
  const deadline = Math.min(state.run.deadline + seconds, state.limits.deadline);
  if (!(await current.extend(seconds)) && asked === before) askAgain(deadline);
}

export function keepAsking() {
  const ofCase = "model chosen findings usesFaultColumns";
  const ofQuestion = `${ofCase} tried preview row deadline needsToken`;
  watch(ofCase, () => update({ baseline: null }));
  watch(ofQuestion, () => {
    const wanted = canAsk() && !unreadRow() ? JSON.stringify(currentRequest()) : null;
    if (wanted === asked && state.run) {
      if (!isTrying()) update({ baseline: state.run.answer });
      return;
    }
    asked = wanted;
    if (wanted) return current.ask(...currentRequest());
    current.drop();
    update({ run: null, answer: null });
  });
  watch(`${ofQuestion} explained`, () => {
    explained.drop();
    if (!asked || !state.explained) return;
    explained.ask(...request(shownFindings(), { ...state.explained, report: true }));
  });
  watch("model chosen pinned usesFaultColumns deadline needsToken", () => {
    pinned.drop();
    if (canAsk() && state.pinned) pinned.ask(...request(pinnedFindings(), { report: true }));
  });
  watch("answer centre", draw);
}

export const pinnedFindings = () => observedFindings(new Map(state.pinned.findings));

async function draw() {
  const { answer, model } = state;
  if (!answer?.faults.length) return (drawn = null);
  const names = (items) => [...new Set(items.map((item) => item.variable))];
  const likely = answer.faults.filter((fault, at) => at === 0 || fault.probability >= 0.05);
  const wanted = {
    faults: state.centre ? [state.centre] : names(likely).slice(0, FAULTS_DRAWN),
    findings: names([...answer.next_tests.slice(0, TESTS_DRAWN), ...answer.findings]),
  };
  const key = JSON.stringify([model.name, wanted]);
  if (key === drawn && state.drawing) return;
  if (!answer.final && performance.now() - drawnAt < MS_BETWEEN_DRAWINGS) return;
  [drawn, drawnAt] = [key, performance.now()];
  const drawing = await call("POST", `/models/${model.name}/part`, wanted).catch(() => null);
  if (key === drawn && model === state.model) update({ drawing });
}
