// Checking findings against a model, which may differ from the one that they were entered on.

import { call } from "./api.js";
import { rolesWithin } from "./roles.js";
import { some } from "./text.js";

const MOST_NAMED = 6;

/** The service knows which state holds a measured value, or why none does. */
async function checked(model, entries) {
  const typed = entries.map(([name, { value, measured }]) => [name, measured ?? value]);
  const path = `/models/${model.name}/evidence?suffix=json`;
  const { evidence } = await call("POST", path, Object.fromEntries(typed)).catch((error) => {
    if (error.status === 404) error.message = "The service no longer has this model.";
    error.message = error.message.replace(/^Line \d+: /, ""); // of a file that the user never saw
    throw error;
  });
  return entries
    .filter(([name]) => Object.hasOwn(evidence, name))
    .map(([name, finding]) => [name, { ...finding, value: evidence[name] }]);
}

/** The finding for a measured value. */
export async function measure(model, name, measured) {
  const [[, finding]] = await checked(model, [[name, { measured }]]);
  return finding;
}

async function thoseThatFit(model, entries) {
  try {
    return entries.length ? await checked(model, entries) : [];
  } catch (error) {
    if (error.status !== 422) throw error;
    if (entries.length === 1) return [];
    const half = entries.length >> 1;
    const first = await thoseThatFit(model, entries.slice(0, half));
    return [...first, ...(await thoseThatFit(model, entries.slice(half)))];
  }
}

/**
 * The findings and roles that hold in `model`, and a `remark` that names the others, if any.
 * `intervals` has pairs of a variable and the intervals that its finding relies on.
 */
export async function fitCase(model, given, givenRoles, intervals = []) {
  const hasMoved = ([name, ends]) => `${model.variables.get(name)?.intervals}` !== `${ends}`;
  const moved = new Map(intervals.filter(hasMoved));
  const known = [...given].filter(([name]) => model.variables.has(name) && !moved.has(name));
  const findings = new Map(await thoseThatFit(model, known));
  const roles = givenRoles && rolesWithin(model, givenRoles);
  const lost = (before = [], after) => before.filter((name) => !after.includes(name));
  const lostNormal = lost(Object.keys(givenRoles?.normal ?? {}), Object.keys(roles?.normal ?? {}));
  const leftOut = [
    ...[...given.keys()].filter((name) => !findings.has(name)).map((n) => `the finding on ${n}`),
    ...lost(givenRoles?.faults, roles?.faults).map((name) => `the fault ${name}`),
    ...lostNormal.map((name) => `the normal state of ${name}`),
  ];
  const listed = some(leftOut, MOST_NAMED);
  return { findings, roles, remark: listed && `Left out for not fitting this model: ${listed}.` };
}
