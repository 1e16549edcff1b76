// Which variables are faults and tests: `{faults, normal, observable, costs}`, in exact names.

import { state, update } from "./store.js";

export const faultNames = () => (state.chosen ?? state.model.roles).faults;

/** Those in use: the model's own, under what the user has chosen. */
export function currentRoles() {
  const [served, chosen] = [state.model.roles, state.chosen ?? {}];
  const merged = (key) => ({ ...served[key], ...chosen[key] });
  const roles = { ...served, ...chosen, normal: merged("normal"), costs: merged("costs") };
  return rolesWithin(state.model, roles);
}

/** Without what names a variable or a state that `model` lacks, or applies to no fault or test. */
export function rolesWithin({ variables }, { faults, normal, observable, costs }) {
  const known = (names) => new Set(names.filter((name) => variables.has(name)));
  const [isFault, tests] = [known(faults), observable && known(observable)];
  const where = (entries, holds) => Object.fromEntries(Object.entries(entries ?? {}).filter(holds));
  const hasStates = (name, states) =>
    [states].flat().every((one) => variables.get(name).states.includes(one));
  const isTest = (name) => (tests ? tests.has(name) : variables.has(name) && !isFault.has(name));
  return {
    faults: [...isFault],
    normal: where(normal, ([name, states]) => isFault.has(name) && hasStates(name, states)),
    observable: tests ? [...tests] : null,
    costs: where(costs, ([name]) => isTest(name)),
  };
}

/** What `state.chosen` should be for these roles: null where the model's own will do. */
export function choiceOf(model, roles) {
  const [wanted, served] = [roles, model.roles].map((given) => rolesWithin(model, given));
  return wanted.faults.length && JSON.stringify(wanted) !== JSON.stringify(served) ? wanted : null;
}

export function chooseRoles(roles) {
  update({ chosen: choiceOf(state.model, roles), centre: null, explained: null });
}
