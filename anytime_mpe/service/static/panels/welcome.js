// What shows before a model is open: the token, and the choice of a model.

import { useToken } from "../api.js";
import { button, byId, h } from "../dom.js";
import { pickFiles } from "../files.js";
import { connect, deleteModel, openModel, titleOf } from "../models.js";
import { attempt } from "../notices.js";
import { state, update } from "../store.js";
import { count } from "../text.js";

export function welcomePanel() {
  if (state.needsToken) return tokenForm();
  if (!state.models) return false;
  return h(
    "main.welcome",
    { tabindex: -1 },
    h("h2", "What is wrong, and what should you test next?"),
    h("p.lead", "Choose a model and enter what you see. The faults are ranked as you type."),
    state.models.length > 0 && h("ul.models", state.models.map(modelRow)),
    h(
      "div.dropzone",
      h("p", "Drop a model file anywhere on this page"),
      button("Choose a file…", pickFiles, { class: !state.models.length && "primary" }),
      h("p.hint", "GeNIe, Hugin, Netica, BIF, XMLBIF, UAI or Ergo"),
    ),
  );
}

function modelRow(model) {
  const { variables, directed, uploaded } = model;
  const name = titleOf(model);
  const open = () => attempt(`“${name}” could not be opened.`, () => openModel(model), "Opening…");
  const remove = () =>
    confirm(`Remove “${name}” from the service, for everyone who uses it?`) &&
    attempt(`“${name}” was not removed.`, () => deleteModel(model));
  const kind = `${directed ? "Bayesian" : "Markov"} network, ${count(variables, "variable")}`;
  return h(
    "li",
    { "data-key": model.name },
    button([h("span.name", name), " ", h("span.hint", kind)], open, { class: "model" }),
    uploaded && button("Remove", remove, { class: "quiet", "aria-label": `Remove ${name}` }),
  );
}

function tokenForm() {
  const onsubmit = (event) => {
    event.preventDefault();
    useToken(byId("token").value);
    update({ needsToken: "none" });
    connect();
  };
  return h(
    "main.welcome.narrow",
    h("h2", "This service needs its token"),
    h(
      "p.lead",
      "Paste the link that it printed when it started, or ask whoever started it. ",
      "The token is kept until you close this tab.",
    ),
    h(
      "form",
      { onsubmit },
      h(
        "label.field",
        "Token",
        h("input", { id: "token", type: "password", autocomplete: "off", required: true }),
      ),
      h(
        "p.error",
        { role: "alert" },
        state.needsToken === "refused" && "That token was not accepted.",
      ),
      h("button.primary", "Continue"),
    ),
  );
}
