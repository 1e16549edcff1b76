// How far the search is, with its controls; and what is being tried.

import { askAgain, giveMoreTime, stop } from "../asking.js";
import { button, h } from "../dom.js";
import { keepTried, takeBack } from "../findings.js";
import { labelOf, valueLabel } from "../models.js";
import { attempt } from "../notices.js";
import { keep } from "../storage.js";
import { state, update } from "../store.js";
import { count, duration } from "../text.js";

const DEADLINES = [1, 5, 15, 60];
const MORE_SECONDS = 10;
const QUICK_SECONDS = 0.3; // a shorter search shows no controls, which would only flash
const LATE_SECONDS = 3; // past the deadline, after which the service counts as silent

export function statusPanel() {
  const { run, preview, tried } = state;
  if (!run) return false;
  const elapsed = (performance.now() - run.began) / 1000;
  const isSilent = run.isRunning && !run.error && elapsed > run.deadline + LATE_SECONDS;
  const isSlow = run.isRunning && !run.error && elapsed > QUICK_SECONDS && !isSilent;
  const spent = Math.min(elapsed, run.deadline);
  const [kind, text, detail] = isSilent
    ? ["bad", "The service is not answering", `${Math.floor(elapsed - run.deadline)} s late`]
    : describe(run);
  return h(
    "div.status",
    { class: (preview || tried.size > 0) && "trying", tabindex: -1 },
    h(
      "p.state",
      { class: kind },
      h(kind === "busy" ? "span.spinner" : "span.dot"),
      h("strong", { role: "status" }, text),
      " ",
      h("span.hint", isSlow ? `${spent.toFixed(1)} of ${+run.deadline.toFixed(1)} s` : detail),
    ),
    h(
      "div.actions",
      { "data-key": "search" },
      isSlow && button("Stop", tryToStop, { "data-key": "stop" }),
      isSilent && button("Try again", () => askAgain(), { "data-key": "retry" }),
      (isSlow || (!run.isRunning && kind === "warn")) && moreTime(run),
    ),
    preview || tried.size > 0 ? trial() : deadlines(),
    isSlow && h("span.elapsed", { style: `width: ${(100 * spent) / run.deadline}%` }),
  );
}

const tryToStop = () => attempt("The search could not be stopped.", stop);

function describe({ answer, isRunning, error }) {
  if (error) return ["bad", error.isPassing ? "Reconnecting" : "No answer"];
  if (isRunning) return ["busy", "Searching"];
  const time = duration(answer.elapsed);
  if (answer.status === "impossible") return ["bad", "Impossible", `proved in ${time}`];
  if (answer.exact) return ["good", "Exact", `in ${time}`];
  if (answer.state !== "finished") return ["warn", "Stopped", `after ${time}`];
  const text = answer.proved
    ? "Partly estimated"
    : answer.diagnoses.length
      ? "Best found"
      : "No answer";
  return ["warn", text, `in ${time}`];
}

function moreTime({ deadline, isRunning }) {
  // A hair less than what is left, since the service adds these up in floating point.
  const seconds = Math.min(MORE_SECONDS, state.limits.deadline - deadline - 1e-6);
  if (seconds < 0.5 && isRunning) return false;
  const more = seconds < 0.5 ? 0 : seconds;
  const label = isRunning
    ? `Give ${duration(more)} more`
    : `Search again for ${duration(Math.min(deadline + more, state.limits.deadline))}`;
  const give = () => attempt("No time was added.", () => giveMoreTime(more));
  return button(label, give, { "data-key": isRunning ? "extend" : "again" });
}

function deadlines() {
  const most = state.limits.deadline;
  const offered = new Set([...DEADLINES, state.deadline].map((time) => Math.min(time, most)));
  const onchange = ({ target }) => {
    keep("deadline", +target.value);
    update({ deadline: +target.value });
  };
  return h(
    "label.deadline",
    "Time limit ",
    h(
      "select",
      { onchange, value: String(state.deadline) },
      [...offered].sort((a, b) => a - b).map((value) => h("option", { value }, duration(value))),
    ),
  );
}

function trial() {
  const { preview, tried } = state;
  const [name, { value }] = preview ?? [...tried][0];
  const one =
    value === null ? `without ${labelOf(name)}` : `${labelOf(name)} = ${valueLabel(name, value)}`;
  return h(
    "div.trial",
    h("p", "Trying ", h("strong", preview || tried.size === 1 ? one : count(tried.size, "change"))),
    preview
      ? h("span.hint", "Enter adds it")
      : [button("Keep", keepTried, { class: "primary" }), button("Take back", () => takeBack())],
  );
}
