// Stepping through a stream: the faults over time, and the step at the cursor.

import { inPageTerms } from "../dialogs/file-options.js";
import { button, h } from "../dom.js";
import { pickFiles } from "../files.js";
import { closeModel, titleOf } from "../models.js";
import { state, update } from "../store.js";
import { USUAL_ALARM, goToStep, playOrPause } from "../stream.js";
import { count, figure, intervalWords, percentWithin } from "../text.js";
import { badge, card, empty } from "./pieces.js";

const MOST_LANES = 12;
const charts = new WeakMap(); // by a stream's rows

export function streamToolbar() {
  const { model, stream } = state;
  const name = [h("span.hint", "Model"), " ", h("span.name", titleOf(model))];
  return [
    h("div.actions", button(name, closeModel, { class: "picker", title: "Choose another model" })),
    h(
      "div.actions",
      button("Open…", pickFiles, { title: "A model, or a table with a row for each step" }),
      stream && button(stream.action.label, stream.action.run),
      stream && button("Close the table", () => update({ stream: null })),
    ),
  ];
}

export function streamPanel() {
  const { stream } = state;
  if (!stream) {
    return h(
      "div.dropzone",
      h("h2", "Follow this dynamic network through a stream"),
      h("p", "Drop a table with a column for each variable that was read, and a row for each step"),
      button("Choose a table…", pickFiles, { class: "primary" }),
    );
  }
  const isEstimate = stream.rows.some(({ exact }) => exact === false);
  return [
    card(
      "over-time",
      stream.file.name,
      caption(stream),
      [controls(stream), chart(stream)],
      isEstimate && badge("estimated", "warn"),
    ),
    stepCard(stream),
  ];
}

const thresholdOf = ({ options }) => +(new Map(options).get("alarm") ?? USUAL_ALARM);

function caption(stream) {
  const leftOut = stream.series.length - MOST_LANES;
  return [
    "Each probability is given the steps up to that one. ",
    stream.can_alarm
      ? `An alarm is raised at ${figure(100 * thresholdOf(stream))}%, and cleared at half of that. `
      : "For alarms, name the faults and their normal state in the stream's options. ",
    leftOut > 0 && `The chart leaves out the ${leftOut} that were least probable.`,
  ];
}

function controls({ rows, at, isPlaying, can_alarm: canAlarm }) {
  const move = (label, text, to) =>
    button(text, () => goToStep(to), { "aria-label": label, disabled: !rows[to] });
  const alarm = rows.findIndex((row, place) => place > at && row.raised?.length);
  return h(
    "div.actions",
    button(isPlaying ? "Pause" : "Play", playOrPause, { class: "primary" }),
    move("Previous step", "‹", at - 1),
    move("Next step", "›", at + 1),
    canAlarm && move(null, "Next alarm", alarm),
    h("span.hint", `Row ${(at + 1).toLocaleString("en")} of ${rows.length.toLocaleString("en")}`),
  );
}

/** A staircase under shares of the lane's height, which stays level where there is none. */
function area(shares) {
  let [path, level] = ["M0 100", 100];
  shares.forEach((share, at) => {
    const height = share == null ? level : Math.round(100 * (1 - share));
    if (height !== level) path += `H${at}V${(level = height)}`;
  });
  return `${path}H${shares.length}V100Z`;
}

function lanesOf({ rows, series }) {
  const chances = series.map((_, at) => rows.map((row) => row.chances?.[at]));
  const totals = chances.map((values) => values.reduce((sum, value = 0) => sum + value, 0));
  const shown = [...series.keys()].sort((a, b) => totals[b] - totals[a]).slice(0, MOST_LANES);
  const isOn = (at) => rows.map(({ alarms }) => +Boolean(alarms?.includes(series[at].variable)));
  const most = Math.max(1, ...rows.map(({ surprise }) => surprise));
  return {
    faults: shown.sort((a, b) => a - b).map((at) => [at, area(chances[at]), area(isOn(at))]),
    surprise: area(rows.map(({ surprise }) => surprise && surprise / most)),
  };
}

function chanceAt({ chances, intervals, alarms }, at, variable) {
  const entry = { probability: chances?.[at], interval: intervals?.[at] };
  const alarm = alarms?.includes(variable) && badge("alarm", "bad");
  return [h("strong", percentWithin(entry)), " ", alarm, h("span.hint", intervalWords(entry))];
}

function chart(stream) {
  const { rows, series, at } = stream;
  if (!charts.has(rows)) charts.set(rows, lanesOf(stream));
  const [{ faults, surprise }, row] = [charts.get(rows), rows[at]];
  const onclick = ({ clientX, currentTarget }) => {
    const { left, width } = currentTarget.getBoundingClientRect();
    goToStep(Math.floor((rows.length * (clientX - left)) / width));
  };
  const frame = { viewBox: `0 0 ${rows.length} 114`, preserveAspectRatio: "none", onclick };
  const lane = (label, value, ...paths) =>
    h(
      "li.lane",
      h("div", h("span.name", label), h("p", value)),
      h(
        "svg",
        { ...frame, "aria-hidden": true },
        h("rect.panel", { width: rows.length, height: 100 }),
        paths,
        h("rect.later", { x: at + 1, width: rows.length - at - 1, height: 114 }),
        h("path.cursor", { d: `M${at + 0.5} 0V114` }),
      ),
    );
  const threshold = `M0 ${100 * (1 - thresholdOf(stream))}H${rows.length}`;
  const faultLane = ([place, chances, alarms]) =>
    lane(
      series[place].label,
      chanceAt(row, place, series[place].variable),
      h("path.probability", { d: chances }),
      h("path.raised", { d: alarms, transform: "translate(0 104) scale(1 0.1)" }),
      stream.can_alarm && h("path.threshold", { d: threshold }),
    );
  const bits = row.surprise === null ? "–" : `${row.surprise.toFixed(1)} bits`;
  const oninput = ({ target }) => goToStep(+target.value);
  const slider = { type: "range", max: rows.length - 1, value: String(at), oninput };
  return [
    h("ol", faults.map(faultLane), lane("Surprise", bits, h("path.surprise", { d: surprise }))),
    h(
      "div.lane",
      h(
        "div.time",
        h("input", { ...slider, "aria-label": "Row", "aria-valuetext": nameOf(row) }),
        h("p.axis", h("span", nameOf(rows[0])), h("span", nameOf(rows.at(-1)))),
      ),
    ),
  ];
}

function nameOf({ step, line, id }) {
  return (step === null ? `Line ${line}` : `Step ${step}`) + (id ? ` (${id})` : "");
}

function stepCard({ rows, at }) {
  const row = rows[at];
  const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
  const list = (cells) => h("dl", cells.map(([name, cell]) => [h("dt", name), h("dd", text(cell))]));
  const found = Object.entries(row.evidence ?? {});
  const carried = Object.entries(row.carried).filter(([, cell]) => cell);
  return card("step", nameOf(row), count(found.length, "finding"), [
    row.reason && h(row.chances ? "p.hint" : "p.error", inPageTerms(row.reason)),
    row.alarms?.length > 0 && h("p.error", `Alarms: ${row.alarms.join(", ")}`),
    found.length > 0 ? list(found) : empty("Nothing was read at this step."),
    carried.length > 0 && [h("p.caption", "Other columns, which are not findings"), list(carried)],
  ]);
}
