// Saving a case or a report.

import { send } from "./api.js";
import { askAnew } from "./asking.js";
import { caseName, observedFindings } from "./findings.js";
import { attempt, inform } from "./notices.js";
import { comparisonAsText } from "./panels/compare.js";
import { measuredOf, savedCaseText } from "./saved-case.js";
import { state } from "./store.js";

export function save(content, ending) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content);
  link.download = [state.model.title, caseName(), ending].filter(Boolean).join(".");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export function saveCase() {
  save(new Blob([savedCaseText()], { type: "application/json" }), "case.json");
  if (state.tried.size) inform("The case was saved without what you are only trying.");
}

function requestReport() {
  const { tried, run, pinned } = state;
  const observed = [...observedFindings()].filter(([name]) => !tried.has(name));
  return send("POST", run.answer.report, {
    name: caseName(),
    measured: measuredOf(observed),
    tried: [...tried.keys()],
    why: state.explained ? state.explainedRun?.answer?.report : undefined,
    ...(pinned && { pinned: pinned.name ?? "", comparison: comparisonAsText() }),
  });
}

export function saveReport() {
  const work = async () => {
    if (state.pinned && !state.pinnedRun?.answer) {
      throw new Error("The pinned case has no answer yet. Wait for it, or unpin it.");
    }
    const response = await requestReport().catch(async (error) => {
      if (error.status !== 404) throw error;
      const { key } = state.run;
      await askAnew();
      if (state.run?.key === key && state.run.answer?.exact) return requestReport();
      throw new Error("The service no longer had this answer. Check the new one, and save again.");
    });
    save(await response.blob(), "report.html");
  };
  return attempt("The report was not saved.", work, "Writing the report…");
}
