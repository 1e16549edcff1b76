// What several panels are made of.

import { button, h } from "../dom.js";
import { state, update } from "../store.js";
import { intervalWords, percentWithin } from "../text.js";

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

/** A line across it marks the `interval` of an estimate. */
export function bar(share, kind, [low, high] = [0, 0]) {
  const style = `width: ${100 * Math.min(1, share ?? 0)}%`;
  return h(
    "span.bar",
    { class: kind, "aria-hidden": true },
    h("span", { style }),
    low < high && h("i", { style: `left: ${100 * low}%; width: ${100 * (high - low)}%` }),
  );
}

/** The probability of a fault or a diagnosis, above its interval if it is an estimate. */
export function withInterval(item, exactly) {
  const words = intervalWords(item);
  return h(
    "span.number",
    percentWithin(item, exactly),
    words && h("small.interval", { title: "95% interval" }, words),
  );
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

/** The same as text, with the interval of an estimate. */
export function chanceIn(answer, fault) {
  const interval = answer?.posteriors.intervals?.[fault.variable]?.[fault.state];
  const item = { probability: probabilityIn(answer, fault), interval };
  const words = intervalWords(item);
  return percentWithin(item) + (words && ` (${words})`);
}
