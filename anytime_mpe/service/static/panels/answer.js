// The panels of an answer, in their order.

import { chooseFaults } from "../dialogs/faults.js";
import { button, h } from "../dom.js";
import { faultNames } from "../roles.js";
import { state } from "../store.js";
import { comparePanel } from "./compare.js";
import { diagnosesPanel } from "./diagnoses.js";
import { faultsPanel } from "./faults.js";
import { leaderPanel } from "./leader.js";
import { networkPanel } from "./network.js";
import { empty } from "./pieces.js";
import { testsPanel } from "./tests.js";
import { whyPanel } from "./why.js";

export function answerPanels() {
  const { answer, run, model } = state;
  if (!faultNames().length) return noFaults();
  if (!answer) return run?.isRunning && !run.error && empty("Looking for a first answer…");
  if (answer.status === "impossible") return false;
  return h(
    "div.cards",
    { "aria-busy": answer !== run?.answer },
    // Nothing that grows during a search stands above the tests, whose outcomes are aimed at.
    h("div.column", leaderPanel(), state.pinned && comparePanel(), faultsPanel(), diagnosesPanel()),
    h("div.column", testsPanel(), whyPanel()),
    networkPanel(),
    model.notes.map((note) => h("p.caption.wide", `About the model's file: ${note}`)),
  );
}

function noFaults() {
  return h(
    "section.card.invitation",
    h("h2", "Which variables are the faults?"),
    h("p.lead", "This model does not mark them. Choose them once, and this browser remembers."),
    button("Choose the faults…", chooseFaults, { class: "primary" }),
  );
}
