// What several panels are made of.

import { button, h } from "../dom.js";
import { state, update } from "../store.js";

export const isEstimated = (part, answer = state.answer) => answer.quality[part] === "estimated";
export const badge = (text, kind) => h("span.badge", { class: kind }, text);
export const empty = (text) => h("p.empty", text);

export function card(id, title, caption, content, aside) {
  return h(
    "section.card",
    { id, "data-key": id, tabindex: -1, "aria-labelledby": `${id}-title` },
    h("div.heading", h("h2", { id: `${id}-title` }, title), aside),
    caption && h("p.caption", caption),
    content,
  );
}

export const missingPart = (answer = state.answer) =>
  empty(answer.final ? "Left out for lack of time or memory." : "Still to come…");

/** A variable and its state, from any entry of an answer. */
export function named({ label, state_label: value }) {
  return h("span.named", h("span.name", label), " ", h("span.value", value));
}

export function bar(share, kind) {
  const style = `width: ${100 * Math.min(1, share ?? 0)}%`;
  return h("span.bar", { class: kind, "aria-hidden": true }, h("span", { style }));
}

/** The first rows of a list, with buttons for more and fewer. `total` counts unsent rows too. */
export function rows(key, items, first, row, total = items.length) {
  const shown = Math.min(state.shown[key] ?? first, items.length);
  const show = (length) => () => update({ shown: { ...state.shown, [key]: length } });
  const of = `${shown} of ${total.toLocaleString("en")}`;
  return [
    h("ol.rows", items.slice(0, shown).map(row)),
    total > first &&
      h(
        "div.more",
        h("span.hint", shown === items.length && total > shown ? `The first ${of}` : of),
        shown > first && button("Show fewer", show(first), { class: "link", "data-key": "fewer" }),
        shown < items.length && button("Show more", show(3 * shown), { class: "link" }),
      ),
  ];
}

/** A fault state's probability in an answer that may not list it. */
export function probabilityIn(answer, { variable, state: value }) {
  const probability = answer?.posteriors.probabilities?.[variable]?.[value];
  return typeof probability === "number" ? probability : null;
}
