// The troubleshooting view: the next step, with a button for each thing that may happen.

import { button, byId, h } from "../dom.js";
import * as mending from "../mending.js";
import { labelOf, stateLabel, valueLabel } from "../models.js";
import { redraw, state } from "../store.js";
import { figure, percent } from "../text.js";
import { badge, bar, card, empty, named, rows } from "./pieces.js";

const LONGER_SECONDS = 10;
const FINDINGS_NAMED = 6;
const STOPS = {
  mended: "It is mended",
  nothing_left: "Nothing left can help",
  give_up: "Give up",
  impossible: "This history is impossible",
};
const VERBS = { test: "Test", repair: "Repair" };
const PAST = { repair: "Repaired", "skip-test": "Could not test", "skip-repair": "Could not repair" };

const stepWords = ({ stop, action, label }) =>
  stop ? STOPS[stop] : [VERBS[action], " ", h("span.name", label)];
const estimated = (isExact) => !isExact && badge("estimated", "warn");
const isReady = () => Boolean(state.advising?.advice) && !state.advising.isRunning;

export function mendingActions() {
  return [
    button("Diagnosis", mending.closeMending),
    button("Save history", mending.saveHistory),
    button("Save report", () => mending.saveAdvice(false), { disabled: !isReady() }),
  ];
}

export function mendingPanels() {
  const { advice, error, isRunning } = state.advising ?? {};
  const goesOn = advice && !advice.next_step.stop;
  return h(
    "div.cards",
    { "aria-busy": Boolean(isRunning) },
    h(
      "div.column",
      error ? failure(error) : advice ? nextStep(advice) : empty("Weighing the steps…"),
      historyCard(),
    ),
    h(
      "div.column",
      goesOn && [planCard(advice), repairsCard(advice)],
      advice?.faults.length > 0 && faultsCard(advice),
    ),
  );
}

function failure({ message }) {
  const again = button("Try again", () => mending.askAdvice());
  return h("section.problem", { role: "alert" }, h("p", message), again);
}

function nextStep({ next_step: step, why, status, expected_cost: cost, notes }) {
  const about = status === "optimal" ? "" : "≈ ";
  const total = h("span.chance", h("strong", about + figure(cost ?? 0)), h("span.hint", "expected cost"));
  const longer = button("Think longer", () => mending.askAdvice(LONGER_SECONDS), { class: "link" });
  return card(
    "step",
    "Next step",
    null,
    [
      h("div.verdict", h("p.step", { role: "status", class: step.stop }, stepWords(step)), !step.stop && cost !== null && total),
      h("p.any", why),
      step.shows && replies(step),
      notes.map((note) => h("p.notes", note)),
    ],
    status === "optimal"
      ? !step.stop && badge("proved cheapest")
      : status !== "impossible" && h("span", longer, estimated(false)),
  );
}

function replies({ action, variable, shows }) {
  const done = action === "repair" ? [`repair ${variable}`] : [];
  const press = (label, kind, ...events) =>
    button(label, () => isReady() && mending.record(...events), {
      class: kind,
      "aria-disabled": !isReady(),
      "data-key": JSON.stringify(events),
    });
  const seen = (value) => press(stateLabel(shows, value), "reply", ...done, { [shows]: value });
  const isGoal = action === "test" && state.model.variables.get(variable).goal;
  return h(
    "fieldset.replies",
    h("legend", done.length ? "After the repair, " : "", h("span.name", labelOf(shows)), " is:"),
    h(
      "div.actions",
      state.model.variables.get(shows).states.map(seen),
      !isGoal && press("I can't do this", "quiet", `skip-${action} ${variable}`),
    ),
  );
}

function eventWords(event) {
  if (typeof event === "string") {
    const [, verb, name] = /^(\S+) (.*)$/s.exec(event);
    return h("span", PAST[verb] ?? "Skipped", " ", h("span.name", labelOf(name)));
  }
  const findings = Object.entries(event);
  const one = ([name, value]) => named({ label: labelOf(name), state_label: valueLabel(name, value) });
  const more = findings.length - FINDINGS_NAMED;
  return [findings.slice(0, FINDINGS_NAMED).map(one), more > 0 && `and ${more} more`];
}

function historyCard() {
  const { entries } = state.mending;
  const link = (label, run) => button(label, run, { class: "link", disabled: !entries.length });
  return card(
    "history",
    "What was done",
    null,
    [
      h("ol.done", entries.map((events) => h("li", h("div.faults", events.map(eventWords))))),
      !entries.length && empty("Nothing yet."),
      otherEvent(),
    ],
    h("span", link("Start again", mending.startAgain), " ", link("Take back", mending.takeBack)),
  );
}

/** For a step that was not advised. */
function otherEvent() {
  const { variables } = state.model;
  const isOffered = (one) => one.observable || one.goal || one.repair_cost !== null;
  const offered = [...variables.values()].filter(isOffered);
  const chosen = variables.get(byId("other-variable")?.value) ?? offered[0];
  const options = chosen.states.map((value) => [stateLabel(chosen.name, value), { [chosen.name]: value }]);
  if (chosen.repair_cost !== null) options.unshift(["repaired", `repair ${chosen.name}`]);
  const onsubmit = (event) => {
    event.preventDefault();
    mending.record(options[byId("other-event").selectedIndex][1]);
  };
  return h(
    "details",
    h("summary", "Something else happened"),
    h(
      "form.actions",
      { onsubmit },
      h(
        "select",
        { id: "other-variable", "aria-label": "Variable", onchange: redraw },
        offered.map(({ name, label }) => h("option", { value: name }, label)),
      ),
      h(
        "select",
        { id: "other-event", "aria-label": "What happened", "data-key": chosen.name },
        options.map(([label]) => h("option", label)),
      ),
      h("button", "Add"),
    ),
  );
}

function planCard({ next_steps: nodes, runners_up: others, status }) {
  const isRough = status !== "optimal";
  const outcome = (node) => [
    Object.entries(node.seen).map(([name, value]) => h("span.value", stateLabel(name, value))),
    h("span.hint", ` ${percent(node.probability, isRough)} `),
  ];
  const branch = (node, at) => {
    const after = nodes.flatMap((child, place) => (child.parent === at ? [branch(child, place)] : []));
    return h("li", at > 0 && outcome(node), stepWords(node.step), after.length > 0 && h("ul", after));
  };
  const other = (step) =>
    h("li.other", h("span", stepWords(step)), h("span.number", (isRough ? "≈ " : "") + figure(step.expected_cost)));
  return card(
    "plan",
    "The next steps",
    null,
    [
      h("ul.tree", branch(nodes[0], 0)),
      others.length > 0 && [
        h("p.caption", "Other first steps, with the expected cost in all"),
        rows("others", others, 2, other),
      ],
    ],
    button("Save the whole tree", () => mending.saveAdvice(true), { class: "link", disabled: !isReady() }),
  );
}

const chanceRow = (what, chance, isExact, kind) =>
  h("li", what, bar(chance, kind), h("span.number", percent(chance, !isExact)));

function repairsCard({ repairs, chances_are_exact: isExact }) {
  const row = ({ label, cost, mends }) =>
    chanceRow(h("span", h("span.name", label), h("span.hint", ` costs ${figure(cost)}`)), mends, isExact);
  const caption = "The chance that each one alone mends the problem.";
  return card("repairs", "Repairs", caption, rows("repairs", repairs, 4, row), estimated(isExact));
}

function faultsCard({ faults, faults_are_exact: isExact }) {
  const row = (fault) => chanceRow(named(fault), fault.probability, isExact, "of-fault");
  return card("present", "Faults now", null, rows("present", faults, 4, row), estimated(isExact));
}
