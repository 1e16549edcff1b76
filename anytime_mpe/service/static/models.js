// The service's models, and the one that is open.

import { call, callWithin, send } from "./api.js";
import { recallCase } from "./kept-case.js";
import { keep, recall } from "./storage.js";
import { DEFAULT_DEADLINE, emptyCase, state, update } from "./store.js";

const RETRY_MS = 2000;
const PATIENCE_SECONDS = 10;
let openings = 0;
let refreshing = null;
let retry;

export async function connect() {
  clearTimeout(retry);
  try {
    await fetchListing();
    update({ needsToken: false, notice: null });
    if (state.model) return;
    const { models } = state;
    const last = recall("model");
    const wanted = last ? models.find(({ name }) => name === last) : !models[1] && models[0];
    if (wanted) await openModel(wanted);
    else if (last) {
      const text =
        "The service no longer has your model. Open its file again to get your case back.";
      update({ notice: { text } });
    }
  } catch (error) {
    if (error.status === 401) return update({ notice: null });
    update({ notice: { text: error.message + (error.isPassing ? " Trying again…" : "") } });
    if (error.isPassing) retry = setTimeout(connect, RETRY_MS);
  }
}

async function fetchListing() {
  const fetched = async (key) => {
    const value = await callWithin(PATIENCE_SECONDS, "GET", `/${key}`);
    return JSON.stringify(value) === JSON.stringify(state[key]) ? state[key] : value;
  };
  const [models, limits] = await Promise.all([fetched("models"), fetched("limits")]);
  const deadline = Math.min(recall("deadline") ?? DEFAULT_DEADLINE, limits.deadline);
  update({ models, limits, deadline });
}

/** Catch up with the service, which may have restarted, or had the open model replaced. */
export function refresh() {
  const catchUp = async () => {
    await fetchListing();
    const { model, models } = state;
    const served =
      models.find(({ name }) => name === model?.name) ??
      models.find(({ identity }) => identity === model?.identity);
    if (served && served.revision !== model.revision) await openModel(served);
  };
  return (refreshing ??= catchUp().finally(() => (refreshing = null)));
}

export async function openModel(summary) {
  const opening = ++openings;
  const get = (part) => call("GET", `/models/${summary.name}/${part}`);
  const [listed, roles] = await Promise.all([get("variables"), get("roles")]);
  const variables = new Map(listed.map((variable) => [variable.name, variable]));
  const model = { ...summary, variables, roles };
  const isSame = model.identity === state.model?.identity;
  const itsCase = isSame ? { explained: null } : { ...emptyCase(), ...(await recallCase(model)) };
  if (opening !== openings) return;
  keep("model", model.name);
  update({ ...itsCase, model });
}

/** The service knows a model by its content, so this replaces nobody's model. */
export async function uploadModel(file, options) {
  const query = new URLSearchParams([["file_name", file.name], ...options]);
  const summary = await call("POST", `/models?${query}`, file);
  await fetchListing();
  await openModel(summary);
}

export function closeModel() {
  openings++;
  keep("model", null);
  update({ ...emptyCase(), model: null });
  refresh().catch(() => {}); // choosing a model will say what is wrong
}

export async function deleteModel({ name }) {
  await send("DELETE", `/models/${name}`);
  await fetchListing();
}

/** Different models with one title are numbered. */
export function titleOf({ name, title }) {
  const namesakes = state.models.filter((model) => model.title === title);
  const at = namesakes.findIndex((model) => model.name === name);
  return at > 0 ? `${title} (${at + 1})` : title;
}

export const labelOf = (name) => state.model.variables.get(name)?.label ?? name;

export function stateLabel(name, stateName) {
  const variable = state.model.variables.get(name);
  return variable?.state_labels[variable.states.indexOf(stateName)] ?? stateName;
}

/** A state, several states or likelihoods, as text. */
export function valueLabel(name, value) {
  if (typeof value === "string") return stateLabel(name, value);
  if (Array.isArray(value)) return value.map((one) => stateLabel(name, one)).join(" or ");
  return Object.entries(value)
    .map(([one, weight]) => `${stateLabel(name, one)}: ${weight}`)
    .join(", ");
}

/** A finding as text, with its measured value. */
export function findingLabel(name, { value, measured }) {
  if (Array.isArray(value) && value.length === state.model.variables.get(name).states.length) {
    return "unknown";
  }
  return measured ? `${measured} (${valueLabel(name, value)})` : valueLabel(name, value);
}
