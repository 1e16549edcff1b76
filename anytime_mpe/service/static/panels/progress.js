// The best diagnosis and its bound, closing in over time.

import { h } from "../dom.js";
import { state } from "../store.js";
import { duration, powerOfTen } from "../text.js";

const [WIDTH, HEIGHT, MARGIN] = [600, 80, 4];
const CLOSED = 1e-6;
const QUICK_SECONDS = 0.3;

export function progressChart() {
  const { run, answer } = state;
  const points = run?.points.filter((point) => point.best !== null) ?? [];
  const last = points.at(-1);
  const isOpen = ({ best, bound }) => bound === null || bound - best > CLOSED;
  const lastOpen = points.findLastIndex(isOpen);
  // A proof that came at once leaves nothing to watch.
  if (lastOpen < 0 || (points[lastOpen + 1] ?? last).time < QUICK_SECONDS) return false;

  // The first guesses are far off, and would flatten the rest.
  const later = points.filter((point, at) => (points[at + 1] ?? point).time >= last.time / 10);
  const values = later.flatMap(({ best, bound }) => (bound === null ? [best] : [best, bound]));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(high - low, 0.1);
  const end = run.isRunning ? run.deadline : last.time;
  const x = (time) => ((WIDTH * Math.min(time, end)) / end).toFixed(1);
  const y = (value) =>
    (HEIGHT / 2 - ((HEIGHT - 4 * MARGIN) * (value - (low + high) / 2)) / span).toFixed(1);
  const steps = (key) =>
    points.flatMap((point, at) =>
      point[key] === null
        ? []
        : [point, points[at + 1] ?? point].map(({ time }) => `${x(time)},${y(point[key])}`),
    );
  const [best, bound] = [steps("best"), steps("bound")];
  const frame = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  };
  return h(
    "figure.progress",
    h(
      "div",
      h(
        "svg",
        frame,
        bound.length > 0 && [
          h("path.gap", { d: `M${[...bound, ...best.slice(-bound.length).reverse()].join("L")}Z` }),
          h("path.bound", { d: `M${bound.join("L")}` }),
        ],
        h("path.best", { d: `M${best.join("L")}` }),
      ),
      h("p.axis", h("span", "0"), h("span", duration(end))),
    ),
    h(
      "figcaption",
      h("p.key.bound", "Upper bound ", h("span.number", last.bound?.toFixed(2) ?? "none yet")),
      h("p.key.best", "Best diagnosis ", h("span.number", last.best.toFixed(2))),
      h("p.hint", "As log₁₀ probability with the findings. ", verdict(last, answer)),
    ),
  );
}

function verdict({ bound }, { status, explanation }) {
  if (status === "optimal") return "They have met: no diagnosis is more probable.";
  if (bound === null || explanation.log10_prob === null) return "";
  const gap = Math.max(0, bound - explanation.log10_prob);
  const roundedUp = gap + (gap < 3.99 ? 0.003 : 0.022); // by half of the last digit shown
  return `No diagnosis is over ${powerOfTen(roundedUp)} times as probable as #1.`;
}
