// Choosing which variables are faults, and which state of each is normal.

import { button, h } from "../dom.js";
import { matchingVariables } from "../matching.js";
import { valueLabel } from "../models.js";
import { chooseRoles, currentRoles } from "../roles.js";
import { state } from "../store.js";
import { count } from "../text.js";
import { checkbox, field, openDialog } from "./dialog.js";

const MOST_ROWS = 100;

export function chooseFaults() {
  const { model } = state;
  const all = [...model.variables.values()];
  const roots = model.directed ? all.filter((variable) => !variable.parents.length) : [];
  let roles = currentRoles();
  const before = new Set(roles.faults);
  let normal = new Map(Object.entries(roles.normal));
  const inUse = new Map(Object.entries(state.answer?.normal ?? {}));
  let chosen = new Set(before);
  let typed = "";

  const then = (change) => (value) => {
    change(value);
    redraw();
  };
  const add = (variables) => then(() => variables.forEach(({ name }) => chosen.add(name)));
  const useOwn = then(() => {
    roles = model.roles;
    chosen = new Set(roles.faults);
    normal = new Map(Object.entries(roles.normal));
  });

  function normalState({ name, label, states, state_labels: labels }) {
    const given = [normal.get(name) ?? []].flat();
    const { states: usual = [], source } = inUse.get(name) ?? {};
    // Several states, or those that the service derived, have no option of their own.
    const others = given.length > 1 ? given : source === "given" ? [] : usual;
    const unchosen = others.length
      ? `Normal: ${valueLabel(name, others)}`
      : `Normal: ${source === "none" ? "not known" : "automatic"}`;
    const onchange = then(({ target }) =>
      target.value ? normal.set(name, [states[target.value - 1]]) : normal.delete(name),
    );
    const value = given.length === 1 ? String(states.indexOf(given[0]) + 1) : "";
    return h(
      "select",
      { "aria-label": `Normal state of ${label}`, onchange, value },
      h("option", { value: "" }, unchosen),
      labels.map((text, at) => h("option", { value: at + 1 }, `Normal: ${text}`)),
    );
  }

  function row(variable) {
    const { name, label, state_labels: labels } = variable;
    const tick = then((isTicked) => chosen[isTicked ? "add" : "delete"](name));
    return h(
      "div.choice",
      { "data-key": name },
      checkbox(h("span.name", label), chosen.has(name), tick),
      chosen.has(name) ? normalState(variable) : h("span.hint", labels.slice(0, 6).join(", ")),
    );
  }

  function content() {
    const found = matchingVariables(model, typed);
    found.sort((one, other) => before.has(other.name) - before.has(one.name));
    const more = found.length - MOST_ROWS;
    const onkeydown = (event) => {
      if (event.key !== "Enter" || !typed.trim()) return;
      event.preventDefault();
      add(found)();
    };
    return [
      h("p.caption", "Faults are what you want to find out. The other variables can be tested."),
      field(
        "Filter by name",
        typed,
        then((text) => (typed = text)),
        { onkeydown },
      ),
      h(
        "div.actions",
        typed.trim()
          ? button(`Tick ${count(found.length, "match", "matches")}`, add(found))
          : roots.length > 0 &&
              button(`Tick the ${roots.length.toLocaleString("en")} without causes`, add(roots)),
        model.roles.faults.length > 0 && button("Use the model's own", useOwn),
        button(
          "Untick all",
          then(() => chosen.clear()),
        ),
      ),
      h(
        "div.choices.tall",
        found.slice(0, MOST_ROWS).map(row),
        more > 0 && h("p.caption", `${count(more, "more variable")}. Filter to see them.`),
        !found.length && h("p.empty", "No variable matches."),
      ),
    ];
  }

  const redraw = openDialog({
    title: "Choose the faults",
    action: () => (chosen.size ? `Use ${count(chosen.size, "fault")}` : "Use these faults"),
    content,
    submit: () => {
      if (!chosen.size) throw new Error("Tick at least one variable.");
      const faults = all.map(({ name }) => name).filter((name) => chosen.has(name));
      chooseRoles({ ...roles, faults, normal: Object.fromEntries(normal) });
    },
  });
}
