// Starts the workbench, and says which panel shows which part of the state.

import { takeTokenFromAddress } from "./api.js";
import { keepAsking } from "./asking.js";
import { byId, guardRepeats, render } from "./dom.js";
import { acceptFiles } from "./files.js";
import { redo, undo } from "./findings.js";
import { keepCases } from "./kept-case.js";
import { isMending, keepMending } from "./mending.js";
import { connect, refresh, titleOf } from "./models.js";
import { showNotices } from "./notices.js";
import { answerPanels } from "./panels/answer.js";
import { casesPanel } from "./panels/cases.js";
import { findingsPanel } from "./panels/findings.js";
import { mendingPanels } from "./panels/mending.js";
import { problemPanel } from "./panels/problem.js";
import { statusPanel } from "./panels/status.js";
import { streamPanel, streamToolbar } from "./panels/stream.js";
import { toolbar } from "./panels/toolbar.js";
import { welcomePanel } from "./panels/welcome.js";
import { enableSearch } from "./search.js";
import { state, watch } from "./store.js";
import { showsStream } from "./stream.js";

const TICK_MS = 250;
const isOpen = () => Boolean(state.model) && !state.needsToken;

function show(id, keys, panel) {
  watch(`model needsToken ${keys}`, () => render(byId(id), isOpen() && panel()));
}

function pressShortcut(event) {
  const isTyping = event.target.matches("input[type=text]") && event.target.value !== "";
  if (!isOpen() || showsStream() || isMending() || byId("dialog").open || isTyping) return;
  const key = (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + event.key?.toLowerCase();
  if (key === "/") byId("search").focus();
  else if (key === "Ctrl+z") (event.shiftKey ? redo : undo)();
  else if (key === "Ctrl+y") redo();
  else return;
  event.preventDefault();
}

keepCases();
keepAsking();
keepMending();
showNotices();
acceptFiles();
enableSearch();
guardRepeats();
document.onkeydown = pressShortcut;

watch("model needsToken stream mending", () => {
  byId("workbench").hidden = !isOpen() || showsStream() || isMending();
  byId("mending").hidden = !(isOpen() && isMending());
  byId("stream").hidden = !(isOpen() && showsStream());
  render(byId("stream"), isOpen() && showsStream() && streamPanel());
});
watch("model models needsToken", () => {
  document.title = `${isOpen() ? `${titleOf(state.model)} · ` : ""}Diagnosis workbench`;
  render(byId("welcome"), !isOpen() && welcomePanel());
});
watch("model needsToken", () => {
  if (state.needsToken) byId("token").focus();
  if (state.needsToken === "refused") byId("token").select();
  if (isOpen() && matchMedia("(pointer: fine)").matches) byId("search").focus();
});
const ofCase = "findings row chosen usesFaultColumns";
const bar = () => (showsStream() ? streamToolbar : toolbar)();
show("toolbar", `${ofCase} models run stream mending advising`, bar);
show("mending", "mending advising shown", () => isMending() && mendingPanels());
show("cases", `${ofCase} table`, casesPanel);
show("findings", `${ofCase} name tried past future answer pinned shown`, findingsPanel);
show("status", "run tried preview deadline limits", statusPanel);
show("problem", `${ofCase} run`, problemPanel);
show(
  "answer",
  "chosen name run answer baseline tried pinned pinnedRun explained explainedRun drawing shown",
  answerPanels,
);
setInterval(
  () => isOpen() && state.run?.isRunning && render(byId("status"), statusPanel()),
  TICK_MS,
);
// The status stays in view, and must not cover what takes the focus.
new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--status-height", `${target.offsetHeight}px`),
).observe(byId("status"));

// Following a new link to this page changes only what comes after "#", and loads nothing.
onhashchange = () => takeTokenFromAddress() && connect();
onfocus = () => state.models && !state.needsToken && refresh().catch(() => {});
takeTokenFromAddress();
connect();
