// The line under the toolbar, for work that takes a while and for what went wrong with it.

import { inPageTerms } from "./dialogs/file-options.js";
import { button, byId, h, render } from "./dom.js";
import { state, update, watch } from "./store.js";

export const inform = (text, action) => update({ notice: { text, kind: "note", action } });

/**
 * Do `work`, and return whether it succeeded. If it throws, say `failure` with the reason.
 * An error may offer an `action`.
 */
export async function attempt(failure, work, doing) {
  const busy = doing ? { text: doing, kind: "busy" } : null;
  update({ notice: busy });
  try {
    await work();
    if (state.notice === busy) update({ notice: null });
    return true;
  } catch (error) {
    update({ notice: { text: `${failure} ${error.message}`, action: error.action } });
    return false;
  }
}

export function showNotices() {
  watch("notice", () => {
    const { text, kind = "bad", action } = state.notice ?? {};
    render(
      byId("notice"),
      text &&
        h(
          "div.notice",
          { class: kind },
          kind === "busy" && h("span.spinner"),
          h("p", inPageTerms(text)),
          action && button(action.label, action.run),
          kind !== "busy" && button("Dismiss", () => update({ notice: null }), { class: "quiet" }),
        ),
    );
  });
}
