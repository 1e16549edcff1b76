// Making elements and updating them in place. Strings only ever become text nodes.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "text", "title", "circle", "marker"]);
const PROPERTIES = ["onclick", "onchange", "oninput", "onsubmit", "onkeydown", "checked", "value"];
const NAMES = new Set(["name", "value"]);

let usesKeys = false;

export const byId = (id) => document.getElementById(id);

/** `h("p.note", {title}, "text")`. False and null children are left out. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const {
    class: more,
    style,
    ...attributes
  } = content[0]?.constructor === Object ? content.shift() : {};
  if (more) classes.push(more);
  if (classes.length) element.setAttribute("class", classes.join(" "));
  element.append(...nodes(NAMES.has(classes[0]) ? content.map(breakable) : content));
  if (style) element.style.cssText = style; // the content policy refuses the attribute
  element.given = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (PROPERTIES.includes(name)) element[name] = element.given[name] = value;
    else if (name.startsWith("aria-") ? value != null : value !== false && value != null) {
      element.setAttribute(name, value);
    }
  }
  return element;
}

/** A long name may then wrap after an underscore, and not in mid-word. */
function breakable(text) {
  if (typeof text !== "string") return text;
  return text.split(/(?<=_)(?=[^_])/).map((part, at) => [at > 0 && h("wbr"), part]);
}

export function button(label, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label);
}

/** Give `parent` this content, but keep its elements, with their focus and any click under way. */
export function render(parent, ...content) {
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const surroundings = focused && regionsAround(focused);
  patchChildren(parent, nodes(content));
  if (focused && !(focused.isConnected && !focused.disabled)) refocus(focused, surroundings);
}

function nodes(content) {
  return content
    .flat(Infinity)
    .filter((item) => item !== false && item != null && item !== "")
    .map((item) => (item instanceof Node ? item : document.createTextNode(item)));
}

// An element with a `data-key` is never reused for another, so a click can't change its meaning.
const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function patchChildren(parent, wanted) {
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const key = identity(node);
    if (!spare.has(key)) spare.set(key, []);
    spare.get(key).push(node);
  }
  const children = wanted.map((node) => {
    const old = spare.get(identity(node))?.pop();
    return old ? patch(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of children) {
    if (node === next) next = next.nextSibling;
    else place(parent, node, next);
  }
}

function place(parent, node, next) {
  const focused = node.contains(document.activeElement) && document.activeElement;
  parent.insertBefore(node, next);
  if (focused) focused.focus({ preventScroll: true });
}

function patch(old, node) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const { name } of [...old.attributes]) {
    if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name); // the user opens it
  }
  for (const { name, value } of node.attributes) {
    if (name === "style") old.style.cssText = node.style.cssText;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, [...node.childNodes]);
  for (const name of PROPERTIES) {
    if (name.startsWith("on")) old[name] = node[name];
    else if (name in node.given && old[name] !== node.given[name]) old[name] = node.given[name];
  }
  return old;
}

/** The nearest first. A region is whatever can take the focus in place of its controls. */
function regionsAround(element) {
  const region = element.parentElement?.closest("[tabindex='-1']");
  return region ? [region, ...regionsAround(region)] : [];
}

/** The control with the focus has gone, so stay near it. */
function refocus(gone, surroundings) {
  const isShown = (element) => element.getClientRects().length > 0;
  const region = surroundings.find((element) => element.isConnected && element.hasChildNodes());
  const scope = region ?? [...document.querySelectorAll("main")].find(isShown);
  const buttons = [...(scope?.querySelectorAll("button:enabled") ?? [])].filter(isShown);
  const kin = buttons.find(({ className }) => className === gone.className);
  // After a click, scrolling would move the page under the pointer.
  (kin ?? buttons[0] ?? scope)?.focus({ preventScroll: !usesKeys });
}

/** A double click, or a held Enter, must not also press what takes its control's place. */
export function guardRepeats() {
  let first = null;
  const ignore = (event) => {
    event.preventDefault();
    event.stopPropagation();
  };
  const onClick = (event) => {
    const control = event.target.closest("button, label, summary, [role=option]");
    if (event.detail <= 1) first = control;
    else if (control !== first) ignore(event);
  };
  const onKey = (event) => {
    usesKeys = true;
    if (event.repeat && event.key === "Enter") ignore(event);
  };
  addEventListener("click", onClick, true);
  addEventListener("keydown", onKey, true);
  addEventListener("pointerdown", () => (usesKeys = false), true);
}
