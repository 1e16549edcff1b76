// The model, its faults, and files.

import { chooseFaults } from "../dialogs/faults.js";
import { button, h } from "../dom.js";
import { pickFiles } from "../files.js";
import { unreadRow } from "../findings.js";
import { canMend, isMending, openMending } from "../mending.js";
import { closeModel, titleOf } from "../models.js";
import { faultNames } from "../roles.js";
import { saveCase, saveReport } from "../saving.js";
import { state } from "../store.js";
import { mendingActions } from "./mending.js";

export function toolbar() {
  const { model, run } = state;
  const faults = faultNames().length;
  const name = [h("span.hint", "Model"), " ", h("span.name", titleOf(model))];
  const picker = button(name, closeModel, { class: "picker", title: "Choose another model" });
  if (isMending()) return [h("div.actions", picker), h("div.actions", mendingActions())];
  return [
    h(
      "div.actions",
      picker,
      button(
        [h("span.hint", "Faults"), " ", h("span.name", faults || "none chosen")],
        chooseFaults,
        {
          class: "picker",
          title: "Choose the faults",
        },
      ),
    ),
    canMend() &&
      h("div.actions", button("Troubleshoot", openMending, { title: "What to test or repair next" })),
    h(
      "div.actions",
      button("Open…", pickFiles, { title: "A model, a case or a table of cases" }),
      button("Save case", saveCase, { disabled: Boolean(unreadRow()) }),
      button("Save report", saveReport, {
        disabled: !run?.answer?.report,
        title: run?.isRunning && "Wait for the search to end, or stop it",
      }),
    ),
  ];
}
