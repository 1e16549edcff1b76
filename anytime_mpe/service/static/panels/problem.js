// Why there is no answer, in the place of one.

import { askAgain } from "../asking.js";
import { inPageTerms } from "../dialogs/file-options.js";
import { button, h } from "../dom.js";
import { pickFiles, tableOptions } from "../files.js";
import { retract, unreadRow } from "../findings.js";
import { labelOf, valueLabel } from "../models.js";
import { state } from "../store.js";

function problem(title, ...content) {
  return h("section.problem", { "data-key": title }, h("h2", title), content);
}

export function problemPanel() {
  const { error, answer } = state.run ?? {};
  const row = unreadRow();
  if (row) return unread(row);
  if (error) return refused(error);
  return answer?.status === "impossible" && impossible(answer);
}

function unread({ line, error }) {
  const options = tableOptions(state.table);
  return problem(
    `Line ${line} of the table can't be read`,
    h("p", inPageTerms(error)),
    options ? button(options.label, options.run) : button("Open the table again…", pickFiles),
  );
}

function refused({ status, message, isPassing }) {
  if (isPassing) {
    return problem(
      status === 429 ? "The service is busy" : "The connection is lost",
      h(
        "p",
        "Your findings are safe, and you can go on entering them. ",
        "The page keeps trying, and the results are out of date until it succeeds.",
      ),
    );
  }
  if (status === 404) {
    return problem(
      "The service no longer has this model",
      h(
        "p",
        "It was removed, or the service restarted. Open its file again to go on with this case.",
      ),
      button("Open the model's file…", pickFiles),
    );
  }
  return problem(
    "This case could not be diagnosed",
    h("p", message),
    button("Try again", () => askAgain()),
  );
}

function impossible({ conflict, findings }) {
  const item = (name) => {
    const isEntered =
      state.findings.has(name) && !state.tried.has(name) && state.preview?.[0] !== name;
    const { state: value, default: isDefault } = findings.find((one) => one.variable === name);
    const label = labelOf(name);
    return h(
      "li",
      { "data-key": name },
      h("span.named", h("span.name", label), " ", h("span.value", valueLabel(name, value))),
      isEntered
        ? button("Remove", () => retract(name), { "aria-label": `Remove ${label}` })
        : h("span.hint", isDefault ? "the model's default" : "being tried"),
    );
  };
  return problem(
    "These findings can't all be true",
    h("p", "The model gives them no chance together. At least one is mistaken, or the model is."),
    conflict ? h("ul.conflict", conflict.map(item)) : h("p.hint", "Narrowing them down…"),
  );
}
