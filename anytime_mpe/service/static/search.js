// The search for findings. The diagnosis follows the highlighted one before it is entered.

import { editFinding } from "./dialogs/finding.js";
import { byId, h, render } from "./dom.js";
import { enter } from "./findings.js";
import { measure } from "./fitting.js";
import { matchingFindings } from "./matching.js";
import { stateLabel } from "./models.js";
import { state, update, watch } from "./store.js";
import { count } from "./text.js";

const MOST_OPTIONS = 40;
const PREVIEW_MS = 180;

const input = byId("search");
let options = [];
let active = -1;
let turn = 0; // a check or a preview from an earlier turn is dropped
let timer;

export function enableSearch() {
  input.oninput = input.onclick = suggest;
  input.onblur = close;
  input.onkeydown = press;
  byId("suggestions").onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  watch("model", reset);
}

function suggest() {
  if (!state.model) return;
  const isTyped = input.value.trim() !== "";
  // With nothing typed, it lists the variables in the model's order.
  const found = isTyped
    ? matchingFindings(state.model, input.value)
    : { options: [...state.model.variables.values()].map((variable) => ({ variable })) };
  const more = found.options.length - MOST_OPTIONS;
  options = found.options.slice(0, MOST_OPTIONS);
  byId("suggestions").hidden = false;
  input.setAttribute("aria-expanded", "true");
  highlight(found.isClear ? 0 : -1);
  if (!options.length) say(`No variable or state matches “${input.value.trim()}”.`);
  else if (more > 0) say(`${count(more, "more match", "more matches")}. Type to narrow them down.`);
}

function say(text, isError = false) {
  render(byId("search-message"), h("span", { class: isError && "error" }, text));
}

function highlight(at) {
  active = at;
  render(byId("options"), options.map(optionRow));
  say(at < 0 ? "↑ ↓ to choose one" : "↑ ↓ to compare, Enter to add");
  if (at < 0) input.removeAttribute("aria-activedescendant");
  else input.setAttribute("aria-activedescendant", `option-${at}`);
  byId(`option-${Math.max(0, at)}`)?.scrollIntoView({ block: "nearest" });
  nextTurn();
  timer = setTimeout(() => resolve(options[at], (...preview) => update({ preview })), PREVIEW_MS);
}

function optionRow(option, at) {
  const { variable, state: value, measured } = option;
  const choice = variable.intervals ? "value or states…" : "choose states…";
  const attributes = { id: `option-${at}`, role: "option", "aria-selected": at === active };
  return h(
    "li",
    { ...attributes, onclick: () => choose(option) },
    h("span.name", variable.label),
    " ",
    value !== undefined
      ? h("span.value", stateLabel(variable.name, value))
      : measured
        ? h("span.value", `measured ${measured}`)
        : h("span.hint", choice),
  );
}

function nextTurn() {
  clearTimeout(timer);
  return ++turn;
}

/** Call `use` with the option's variable and finding, if it stands for one. */
async function resolve(option, use) {
  const itsTurn = nextTurn();
  const { variable, state: value, measured } = option ?? {};
  if (value !== undefined) return use(variable.name, { value });
  try {
    const finding = measured && (await measure(state.model, variable.name, measured));
    if (itsTurn === turn) finding ? use(variable.name, finding) : update({ preview: null });
  } catch (error) {
    if (itsTurn !== turn) return;
    update({ preview: null });
    say(error.message, true);
  }
}

function choose(option) {
  if (option.state === undefined && !option.measured) {
    reset();
    return editFinding(option.variable.name);
  }
  resolve(option, (name, finding) => {
    reset();
    enter(name, finding);
  });
}

function press(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.isComposing) return;
  if (step && byId("suggestions").hidden) suggest();
  else if (step && options.length) {
    highlight((Math.max(active, -(step > 0)) + step + options.length) % options.length);
  } else if (event.key === "Enter" && active >= 0) choose(options[active]);
  else if (event.key === "Enter" && input.value.trim() && options.length) {
    say(
      "Nothing was added, since these words don't settle it. Choose with ↑ ↓, or type more.",
      true,
    );
  } else if (event.key === "Escape") reset();
  else return;
  event.preventDefault();
}

function close() {
  nextTurn();
  active = -1;
  byId("suggestions").hidden = true;
  input.setAttribute("aria-expanded", "false");
  input.removeAttribute("aria-activedescendant");
  update({ preview: null });
}

function reset() {
  input.value = "";
  close();
}
