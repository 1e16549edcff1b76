// The best answer to each of the latest questions, so that coming back to one loses nothing.

const MOST_KEPT = 100;
const ROUNDING = 1e-9;
const QUALITIES = ["missing", "estimated", "exact"];

const runs = new Map(); // the latest last

export const keptRun = (key) => runs.get(key);
export const forgetRun = (key) => runs.delete(key);

export function keepBest(run) {
  const kept = runs.get(run.key);
  runs.delete(run.key);
  const isBest = run.answer === kept?.answer || replaces(run.answer, kept?.answer);
  runs.set(run.key, isBest ? { ...run, isRunning: false, error: null } : kept);
  if (runs.size > MOST_KEPT) runs.delete(runs.keys().next().value);
}

/** Whether `answer` should be shown in place of an earlier one to the same question. */
export function replaces(answer, earlier) {
  if (!earlier || answer.exact || answer.status === "impossible") return true;
  if (answer.id === earlier.id) return !earlier.final;
  const score = ({ explanation }) => explanation.log10_prob ?? -Number.MAX_VALUE;
  const gain = score(answer) - score(earlier);
  const isAsFull = Object.entries(earlier.quality).every(
    ([part, quality]) => QUALITIES.indexOf(answer.quality[part]) >= QUALITIES.indexOf(quality),
  );
  if (gain > ROUNDING) return isAsFull || answer.final;
  // Estimates get better with time, so a search that has just begun has worse ones.
  const isAsLong = answer.elapsed >= earlier.elapsed || answer.state === "finished";
  return gain >= -ROUNDING && isAsFull && isAsLong;
}
