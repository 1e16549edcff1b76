// Follows one diagnosis at a time. Once another is asked for, nothing of the old one is reported.

import { answersOf, callWithin, lost } from "./api.js";
import { keepBest, keptRun, replaces } from "./best-answers.js";
import { refresh } from "./models.js";

const LONGEST_RETRY_MS = 4000;
const MS_BETWEEN_ESTIMATES = 200;
const PATIENCE_SECONDS = 5;

/** The best score and the lowest bound so far. */
function nextPoint(last, { elapsed: time, explanation }) {
  const known = (...values) => values.filter(Number.isFinite);
  const [best = null] = known(last?.best, explanation.log10_prob).sort((a, b) => b - a);
  const [bound = null] = known(last?.bound, explanation.log10_upper_bound).sort((a, b) => a - b);
  return { time, best, bound };
}

export class Diagnoser {
  #report;
  #current = null;

  /** `report` gets `{key, answer, isRunning, began, deadline, points, error}` at each change. */
  constructor(report) {
    this.#report = report;
  }

  /** Questions that differ only in their deadline share a `key`, and their best answer. */
  ask(key, question) {
    const kept = keptRun(key);
    if (!kept?.isOver || (!kept.answer.exact && kept.deadline < question.deadline)) {
      return void this.search(key, question);
    }
    this.drop();
    this.#report(kept);
  }

  /** Go on from the best answer so far. It settles when the first attempt has ended. */
  search(key, question) {
    this.drop();
    this.#current = { key, question, hangUp: new AbortController(), failures: 0 };
    return this.#attempt(this.#current);
  }

  drop() {
    const query = this.#current;
    if (!query) return;
    const keep = (answer) =>
      answer && keepBest({ ...query.run, answer, isOver: answer.state === "finished" });
    // If this fails, the service stops the query by itself, as abandoned.
    this.stop().then(keep, () => {});
    query.hangUp.abort();
    clearTimeout(query.timer);
    this.#current = null;
  }

  stop() {
    return this.#steer("cancel");
  }

  /** Returns false if the search was over. */
  async extend(seconds) {
    const query = this.#current;
    try {
      if (!(await this.#steer("extend", { seconds }))) return false;
    } catch (error) {
      if (error.status === 409) return false;
      throw error;
    }
    this.#note(query, { deadline: query.run.deadline + seconds });
    return true;
  }

  async #steer(action, body) {
    const started = await this.#current?.started;
    return (
      started && callWithin(PATIENCE_SECONDS, "POST", `/queries/${started.id}/${action}`, body)
    );
  }

  async #attempt(query) {
    const { key, question } = query;
    const { deadline } = question;
    const error = query.run?.error; // it stays in view until an attempt succeeds
    const answer = keptRun(key)?.answer ?? null;
    const points = answer ? [{ ...nextPoint(null, answer), time: 0 }] : [];
    query.run = { key, began: performance.now(), deadline, points, answer };
    this.#note(query, { isRunning: true, error });
    try {
      await this.#follow(query, answer);
    } catch (error) {
      query.started = null;
      this.#note(query, { isRunning: false, error });
      if (query !== this.#current || !error.isPassing) return;
      const pause = Math.min(LONGEST_RETRY_MS, 250 * 2 ** query.failures++);
      query.timer = setTimeout(() => this.#attempt(query), pause);
    }
  }

  /** The `earlier` answer stays in view until this search has overtaken it. */
  async #follow(query, earlier) {
    const question = { ...query.question, resume: earlier?.report };
    // Dropping the query does not abort this request, since its id is needed to cancel it.
    const patience = question.deadline + PATIENCE_SECONDS;
    query.started = callWithin(patience, "POST", "/queries/diagnose", question);
    // The name may stand for another model by now. If so, `refresh` opens that one.
    const [{ id }] = await Promise.all([query.started, refresh()]);
    for await (const latest of answersOf(id, query.hangUp.signal)) {
      if (latest.state === "shutdown") break;
      if (replaces(latest, earlier)) earlier = null;
      const points = [...query.run.points, nextPoint(query.run.points.at(-1), latest)];
      const isOver = latest.state !== "running";
      keepBest(
        Object.assign(query.run, { answer: earlier ?? latest, points, isOver, error: null }),
      );
      if (isOver) {
        query.started = null;
        return this.#note(query, { isRunning: false });
      }
      query.timer ??= setTimeout(() => this.#note(query), MS_BETWEEN_ESTIMATES);
    }
    throw lost();
  }

  #note(query, changes) {
    clearTimeout(query.timer);
    query.timer = null;
    Object.assign(query.run, changes);
    if (query === this.#current) this.#report({ ...query.run });
  }
}
