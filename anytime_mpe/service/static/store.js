// What the page knows. Values are replaced and never changed, so that `watch` can compare them.

export const DEFAULT_DEADLINE = 5;

/** What belongs to one model. A finding is `{value, measured, fromTable}`, by variable's name. */
export const emptyCase = () => ({
  chosen: null, // roles, in place of the model's own
  name: "",
  findings: new Map(),
  tried: new Map(),
  preview: null, // [name, finding], while it is highlighted in the search
  past: [],
  future: [],
  table: null, // {name, cases}
  stream: null, // see stream.js
  row: null,
  usesFaultColumns: false,
  pinned: null, // {name, findings}: the case to compare with
  pinnedRun: null,
  run: null, // see asking.js
  answer: null,
  baseline: null, // the answer without what is being tried
  explained: null, // {why, versus}, if the user has picked what Why is about
  explainedRun: null,
  centre: null, // the fault that the drawing is about
  drawing: null,
  shown: {}, // how many rows each list has been opened to
});

export const state = {
  models: null,
  limits: null,
  model: null, // a summary, with its `roles`, and `variables` by name
  deadline: DEFAULT_DEADLINE,
  mending: null, // {isOpen, entries}: see mending.js
  advising: null, // {advice, error, isRunning}
  notice: null, // {text, kind, action}
  needsToken: false, // or else "none" or "refused", for the token that was sent
  ...emptyCase(),
};

const watchers = [];
let isScheduled = false;

export function update(changes) {
  Object.assign(state, changes);
  if (!isScheduled) queueMicrotask(tellWatchers);
  isScheduled = true;
}

/** Draw the lists again, for a reason that is not in the state. */
export const redraw = () => update({ shown: { ...state.shown } });

/** Call `react` now, and whenever one of these keys has a new value. */
export function watch(keys, react) {
  watchers.push({ keys: keys.split(" "), react, seen: null });
  update({});
}

function tellWatchers() {
  isScheduled = false;
  for (const watcher of watchers) {
    const values = watcher.keys.map((key) => state[key]);
    if (watcher.seen?.every((value, at) => value === values[at])) continue;
    watcher.seen = values;
    watcher.react();
  }
}
