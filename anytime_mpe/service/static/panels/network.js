// A drawing of the paths from the probable faults to the findings and the best next tests.

import { h } from "../dom.js";
import { labelOf } from "../models.js";
import { faultNames } from "../roles.js";
import { state, update } from "../store.js";
import { count, percentWithin } from "../text.js";
import { layOut, NODE } from "./network-layout.js";
import { card, empty } from "./pieces.js";

const LONGEST_LABEL = 23;
const SMALLEST_SCALE = 0.75;
const KEY = { fault: "Fault", seen: "Finding", next: "Next test", other: "Not observed" };

export function networkPanel() {
  const { drawing, answer } = state;
  const hasPart = drawing && answer.faults.length > 0;
  const panel = card(
    "network",
    "How they connect",
    hasPart && caption(),
    hasPart ? [picture(), key()] : empty("The drawing follows the faults' probabilities."),
    hasPart && !isWhole() && centres(),
  );
  panel.classList.add("wide");
  return panel;
}

const isWhole = () => state.drawing.variables.length === state.model.variables.size;

function caption() {
  if (isWhole()) return "The whole network.";
  const { drawing, answer, model } = state;
  const drawn = new Set(drawing.variables.map(({ name }) => name));
  const left = answer.findings.filter(({ variable }) => !drawn.has(variable)).length;
  return [
    `${drawn.size} of ${count(model.variables.size, "variable")}: the shortest paths from the faults to `,
    "the findings and the next tests.",
    left > 0 && ` Not drawn: ${count(left, "finding")}.`,
  ];
}

function centres() {
  const listed = state.answer.faults.map(({ variable }) => variable);
  const names = [...new Set([...listed, state.centre ?? listed[0]])];
  const onchange = ({ target }) => update({ centre: target.value || null });
  return h(
    "label.hint",
    "Around ",
    h(
      "select",
      { onchange, value: state.centre ?? "" },
      h("option", { value: "" }, "the leading faults"),
      names.map((name) => h("option", { value: name }, labelOf(name))),
    ),
  );
}

/** The kind of a variable, and the line under its name. */
function describe(name) {
  const { faults, findings, next_tests: tests } = state.answer;
  const [fault, finding] = [faults, findings].map((own) =>
    own.find((item) => item.variable === name),
  );
  const rank = tests.findIndex((test) => test.variable === name);
  if (finding) return ["seen", finding.state_label];
  if (fault) return ["fault", `${percentWithin(fault)} ${fault.state_label}`];
  if (faultNames().includes(name)) return ["fault", ""];
  return rank >= 0 && rank < 2
    ? ["next", rank ? "second-best test" : "best next test"]
    : ["other", ""];
}

function shortened(text) {
  const letters = [...text];
  if (letters.length <= LONGEST_LABEL) return text;
  return `${letters.slice(0, LONGEST_LABEL - 10).join("")}…${letters.slice(-9).join("")}`;
}

function line(kind, text, y) {
  const shown = shortened(text);
  // Capitals are wide, so a long name in them is squeezed to fit.
  const isWide =
    shown.length + shown.replace(/[^A-Z\u2e80-\uffff]/g, "").length / 3 > LONGEST_LABEL;
  const fit = isWide && { textLength: NODE.width - 20, lengthAdjust: "spacingAndGlyphs" };
  return h(`text.${kind}`, { x: 10, y, ...fit }, shown);
}

function picture() {
  const { nodes, paths, width, height } = layOut(state.drawing);
  const node = ({ name, x, y }) => {
    const [kind, detail] = describe(name);
    return h(
      "g.node",
      { class: kind, transform: `translate(${x},${y - NODE.height / 2})` },
      h("title", labelOf(name), detail && `: ${detail}`),
      h("rect", { ...NODE, rx: 8 }),
      line("label", labelOf(name), detail ? 18 : 25),
      detail && line("note", detail, 33),
    );
  };
  const arrow = {
    id: "arrow",
    viewBox: "0 0 8 8",
    refX: 8,
    refY: 4,
    markerWidth: 6,
    markerHeight: 6,
    orient: "auto",
  };
  const arcs = state.drawing.arcs.map((ends) => ends.map(labelOf).join(" to "));
  const frame = {
    viewBox: `-2 0 ${width} ${height}`,
    style: `max-width: ${width}px; min-width: ${SMALLEST_SCALE * width}px`,
    role: "img",
    "aria-label": `Arcs: ${arcs.join("; ") || "none"}`,
  };
  return h(
    "div.network",
    { tabindex: 0, role: "group", "aria-label": "Drawing of the network" },
    h(
      "svg",
      frame,
      h("marker", arrow, h("path", { d: "M0,0L8,4L0,8Z" })),
      h(
        "g",
        paths.map((d) =>
          h("path.arc", { d, "marker-end": state.drawing.directed && "url(#arrow)" }),
        ),
      ),
      nodes.map(node),
    ),
  );
}

const key = () =>
  h(
    "ul.legend",
    Object.entries(KEY).map(([kind, text]) => h("li", { class: kind }, text)),
  );
