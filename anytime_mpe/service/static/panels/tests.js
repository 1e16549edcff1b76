// The tests to do next. Pressing an outcome tries it.

import { editFinding } from "../dialogs/finding.js";
import { button, byId, h } from "../dom.js";
import { tryOut } from "../findings.js";
import { labelOf } from "../models.js";
import { redraw, state } from "../store.js";
import { figure, percent, times } from "../text.js";
import { badge, bar, card, empty, isEstimated, missingPart, rows } from "./pieces.js";

const UNLIKELY_LEADER = 0.01; // below this, a factor says more than the probability it leads to
const MOST_OUTCOMES = 4;
const FIRST_ROWS = 4;

let held = { key: null, places: [] }; // the order in view, and the question that it is for

/** A finger gives no sign before it lands, so there the tests count as aimed at during a search. */
function isAimedAt() {
  if (!matchMedia("(hover: hover)").matches) return state.run?.isRunning;
  return byId("tests")?.matches(":hover, :has(:focus-visible)");
}

/** The outcomes that get a button. */
function offered({ outcomes }) {
  const possible = outcomes.filter((outcome) => outcome.probability > 0);
  if (possible.length <= MOST_OUTCOMES + 1) return possible;
  return possible.sort((one, other) => other.probability - one.probability).slice(0, MOST_OUTCOMES);
}

/** While the tests are aimed at, their numbers change and their places don't. */
function placedTests() {
  const { answer, run } = state;
  const key = answer === run?.answer ? run.key : held.key;
  const fresh = answer.next_tests.map((test) => ({ test, answer, buttons: offered(test) }));
  const latest = new Map(fresh.map((place) => [place.test.variable, place]));
  const updated = (place) => ({
    ...place,
    ...latest.get(place.test.variable),
    buttons: place.buttons,
  });
  const isHeld = key === held.key && held.places.length > 0 && isAimedAt();
  held = { key, places: isHeld ? held.places.map(updated) : fresh };
  return held.places;
}

function sortAgain() {
  held.places = [];
  redraw();
}

export function testsPanel() {
  const { next_tests: tests, counts, ranked_by: order, quality } = state.answer;
  const places = placedTests();
  const most = Math.max(...places.map(({ test }) => test.information));
  const isOutOfOrder = places
    .slice(0, state.shown.tests ?? FIRST_ROWS)
    .some(({ test }, at) => test !== tests[at]);
  const list = () =>
    rows("tests", places, FIRST_ROWS, (place) => testRow(place, most), counts.next_tests);
  const panel = card(
    "tests",
    "Next tests",
    `Most ${order === "information" ? "informative" : "information per cost"} first. ` +
      "Each outcome shows what it would do to joint diagnosis #1. Press one to try it.",
    [
      askedFirst(),
      places.length > 0 && list(),
      !places.length &&
        (quality.next_tests === "missing" ? missingPart() : empty("No test is left.")),
    ],
    h(
      "span",
      isOutOfOrder && button("Sort again", sortAgain, { class: "link" }),
      isEstimated("next_tests") && badge("estimated", "warn"),
    ),
  );
  panel.onmouseleave = redraw;
  return panel;
}

function askedFirst() {
  const enter = (name) => button(labelOf(name), () => editFinding(name), { "data-key": name });
  const names = state.answer.ask_first;
  return names.length > 0 && h("div.actions.first", h("strong", "Enter first:"), names.map(enter));
}

function testRow({ test, answer, buttons }, most) {
  const bits =
    test.information > 0 && test.information < 0.005 ? "<0.01" : test.information.toFixed(2);
  const outcomes = new Map(test.outcomes.map((outcome) => [outcome.state, outcome]));
  const more = test.outcomes.filter((outcome) => outcome.probability > 0).length - buttons.length;
  return h(
    "li.test",
    { "data-key": test.variable },
    h(
      "span",
      h("span.name", test.label),
      test.cost !== null && h("span.hint", ` costs ${figure(test.cost)}`),
    ),
    bar(most && test.information / most),
    h("span.number", `${test.exact ? "" : "≈ "}${bits} `, h("span.hint", "bits")),
    h(
      "div.outcomes",
      buttons.map((outcome) => outcomeButton(test, outcomes.get(outcome.state), answer)),
      more > 0 && button(`${more} more…`, () => editFinding(test.variable), { class: "link" }),
    ),
  );
}

function outcomeButton(test, outcome, answer) {
  const { state: value, state_label: label, probability, factor } = outcome;
  const isRough = isEstimated("outcomes", answer);
  const effect =
    answer.leader_probability >= UNLIKELY_LEADER
      ? `to ${percent(outcome.leader_probability, isRough)}`
      : times(factor, isRough);
  const way = factor > 1.02 ? "up" : factor !== null && factor < 0.98 ? "down" : null;
  const content = [
    h("span.name", label),
    " ",
    h("span.hint", `${percent(probability, !test.exact)} likely`),
    " ",
    h("span.effect", { class: way }, factor === null ? "–" : `#1 ${effect}`),
  ];
  return button(content, () => tryOut(test.variable, value), {
    class: "outcome",
    "data-key": value,
    title: `Try ${test.label} = ${label}`,
  });
}
