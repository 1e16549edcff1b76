// Entering one variable's finding: a state, several, or a measured value.

import { h } from "../dom.js";
import { enter, observedFindings } from "../findings.js";
import { measure } from "../fitting.js";
import { state } from "../store.js";
import { interval } from "../text.js";
import { checkbox, field, openDialog } from "./dialog.js";

export function editFinding(name) {
  const { label, states, state_labels: labels, intervals } = state.model.variables.get(name);
  const before = observedFindings().get(name);
  let measured = before?.measured ?? "";
  const ticked = new Set(
    measured ? [] : states.filter((one) => [before?.value].flat().includes(one)),
  );
  let isUnsure = ticked.size > 1;

  const type = (text) => {
    measured = text;
    ticked.clear();
    redraw();
  };
  const tick = (value) => (isTicked) => {
    measured = "";
    if (!isUnsure) ticked.clear();
    ticked[isTicked ? "add" : "delete"](value);
    redraw();
  };
  const allowSeveral = (isAllowed) => {
    isUnsure = isAllowed;
    if (!isUnsure && ticked.size > 1) ticked.clear();
    redraw();
  };
  const option = (value, at) => {
    const ends = intervals && !/\d/.test(labels[at]) && h("span.hint", interval(intervals[at]));
    const kind = !isUnsure && { type: "radio", name: "state" };
    return checkbox([h("span.name", labels[at]), " ", ends], ticked.has(value), tick(value), kind);
  };
  const legend = () => (isUnsure ? "The states that it may be in" : "Its state");
  const redraw = openDialog({
    title: label,
    action: () => (ticked.size > 1 ? `Enter “one of these ${ticked.size}”` : "Enter finding"),
    content: () => [
      intervals && field("Measured value", measured, type),
      h("fieldset", h("legend", legend()), h("div.choices", states.map(option))),
      states.length > 2 && checkbox("It may be in one of several states", isUnsure, allowSeveral),
    ],
    submit: async () => {
      if (measured.trim()) return enter(name, await measure(state.model, name, measured.trim()));
      const chosen = states.filter((value) => ticked.has(value));
      if (!chosen.length) throw new Error("Choose a state.");
      if (chosen.length > 1 && chosen.length === states.length) {
        throw new Error("One of all its states says nothing. Untick those that you can rule out.");
      }
      enter(name, { value: chosen.length > 1 ? chosen : chosen[0] });
    },
  });
}
