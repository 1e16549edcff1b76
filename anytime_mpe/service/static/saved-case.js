// The file of a case. Version 1 was plain evidence, which the service reads like any other.

import { caseName, evidenceOf, findingsOf, observedFindings, replaceCase } from "./findings.js";
import { fitCase } from "./fitting.js";
import { openModel, refresh, titleOf } from "./models.js";
import { attempt, inform } from "./notices.js";
import { chooseRoles, currentRoles } from "./roles.js";
import { state } from "./store.js";

const FORMAT = "anytime-mpe case";
const VERSION = 2;

export const measuredOf = (findings) =>
  Object.fromEntries(
    [...findings].flatMap(([name, { measured }]) => (measured ? [[name, measured]] : [])),
  );

/** What is only being tried was not observed, and is no part of it. */
export function savedCaseText() {
  const [{ title, identity }, findings] = [state.model, observedFindings()];
  const saved = {
    format: FORMAT,
    version: VERSION,
    name: caseName(),
    model: { title, identity },
    roles: currentRoles(),
    evidence: evidenceOf(findings),
    measured: measuredOf(findings),
  };
  return `${JSON.stringify(saved, null, 2)}\n`;
}

/** Null for any other kind of file. */
export async function readSavedCase(file) {
  const saved = await new Response(file).json().catch(() => null);
  if (saved?.format !== FORMAT) return null;
  if (saved.version !== VERSION) throw new Error("It was saved by a later version of this page.");
  if (!(saved.model?.identity && saved.evidence && Array.isArray(saved.roles?.faults))) {
    throw new Error("It lacks its model, its roles or its findings.");
  }
  return saved;
}

/** On its own model, if the service has that. On any other, only if the user asks. */
export async function openSavedCase(saved) {
  await refresh();
  const model = [state.model, ...state.models].find(
    (one) => one?.identity === saved.model.identity,
  );
  if (model) {
    if (model !== state.model) await openModel(model);
    return enterCase(saved);
  }
  const { title } = saved.model;
  const lack = state.model?.title === title ? "has another version of" : "does not have";
  const error = new Error(`The service ${lack} its model, “${title}”. Open that file first.`);
  error.action = state.model && {
    label: `Use it with “${titleOf(state.model)}”`,
    run: () => attempt("The case could not be opened.", () => enterCase(saved)),
  };
  throw error;
}

async function enterCase(saved) {
  const { model } = state;
  const { findings, roles, remark } = await fitCase(model, findingsOf(saved), saved.roles);
  if (model !== state.model) throw new Error("Another model was opened meanwhile.");
  replaceCase(findings, { name: String(saved.name ?? ""), row: null });
  if (roles.faults.length) chooseRoles(roles);
  if (remark) inform(remark);
}
