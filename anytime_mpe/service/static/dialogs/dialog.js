// The frame of every dialog: a form with a title, Cancel, and one action.

import { button, byId, h, render } from "../dom.js";

/** `content` may be drawn again with the function that is returned. `submit` may throw. */
export function openDialog({ title, action, content, submit }) {
  const dialog = byId("dialog");
  let error = "";
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      await submit();
      dialog.close();
    } catch (failure) {
      error = failure.message;
      redraw();
    }
  };
  const redraw = () =>
    render(
      dialog,
      h(
        "form",
        { onsubmit },
        h("h2", { id: "dialog-title" }, title),
        content(),
        h("p.error", { role: "alert" }, error),
        h(
          "footer",
          button("Cancel", () => dialog.close()),
          h("button.primary", action()),
        ),
      ),
    );
  dialog.replaceChildren();
  redraw();
  dialog.showModal();
  return () => {
    error = "";
    redraw();
  };
}

export function field(label, value, oninput, attributes = {}) {
  const input = { type: "text", autocomplete: "off", spellcheck: "false", value, ...attributes };
  return h("label.field", label, h("input", { ...input, oninput: (e) => oninput(e.target.value) }));
}

export function checkbox(label, checked, change, attributes = {}) {
  const onchange = (event) => change(event.target.checked);
  return h(
    "label.check",
    h("input", { type: "checkbox", checked, onchange, ...attributes }),
    label,
  );
}
