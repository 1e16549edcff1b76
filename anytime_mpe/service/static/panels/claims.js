// A claim is `{faults, only}`: some faults' states and, with `only`, no other fault.

import { labelOf, stateLabel } from "../models.js";
import { state } from "../store.js";
import { some } from "../text.js";

export const faultText = ({ label, state_label: value }) => `${label} = ${value}`;
export const byProbability = (faults) =>
  faults.toSorted((one, other) => other.probability - one.probability);

/** "Only" would say nothing where there is no other fault that it could rule out. */
export function jointClaim({ faults }, { normal } = state.answer) {
  const named = new Set(faults.map(({ variable }) => variable));
  return { faults, only: Object.keys(normal).some((name) => !named.has(name)) };
}

export function claimText({ faults, only }, most) {
  if (!faults.length) return "no fault";
  return (only ? "only " : "") + some(byProbability(faults).map(faultText), most);
}

/** As the service takes it for `why` and `versus`. */
export function hypothesisOf({ faults, only }) {
  const states = Object.fromEntries(faults.map((fault) => [fault.variable, fault.state]));
  return only ? { only: states } : states;
}

export function claimOf(hypothesis) {
  const only = typeof hypothesis.only === "object";
  const fault = ([name, value]) => ({
    variable: name,
    state: value,
    label: labelOf(name),
    state_label: stateLabel(name, value),
  });
  return { faults: Object.entries(only ? hypothesis.only : hypothesis).map(fault), only };
}
