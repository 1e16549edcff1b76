"""States of some faults, of which a user may ask why they are as probable as they are."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Findings, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.questions.diagnosis.items import Fault, JointDiagnosis
from anytime_mpe.questions.diagnosis.roles import Roles

GivenHypothesis = Mapping[str, Any] | Fault | JointDiagnosis


class Hypothesis(NamedTuple):
    """Pairs of a fault and its state. With ``only``, every other fault is normal."""

    states: tuple[tuple[int, int], ...]
    only: bool = False

    def allowed(self, roles: Roles) -> dict[int, tuple[int, ...]]:
        """The states that it allows to each fault of which it says anything."""
        others = zip(roles.faults.tolist(), roles.normal, strict=True) if self.only else ()
        named = {fault: (state,) for fault, state in self.states}
        return {fault: normal for fault, normal in others if normal} | named


def picked_hypotheses(
    model: Model, roles: Roles, why: GivenHypothesis | None, versus: GivenHypothesis | None
) -> dict[str, Hypothesis]:
    if why is None and versus is not None:
        raise InputError("versus needs why, which it is compared with.")
    given = {"why": why, "versus": versus}
    return {name: _hypothesis(name, h, model, roles) for name, h in given.items() if h is not None}


def _hypothesis(name: str, given: GivenHypothesis, model: Model, roles: Roles) -> Hypothesis:
    """From ``{fault: state}``, from ``{"only": {fault: state}}``, or from a diagnosis's entry."""
    if isinstance(given, Fault):
        given = {given.variable: given.state}
    elif isinstance(given, JointDiagnosis):
        given = {"only": {fault.variable: fault.state for fault in given.faults}}
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"{name} must map one or more faults to their states, not {given!r}.")
    only = len(given) == 1 and isinstance(given.get("only"), Mapping)
    named = given["only"] if only else given
    observed = resolve_evidence(model, named).observed
    variables = (observed != UNOBSERVED).nonzero()[0]
    if len(variables) < len(named):
        raise InputError(f"{name} must give one state for each fault that it names.")
    for other in np.setdiff1d(variables, roles.faults).tolist():
        raise InputError(f"{name} names {model.name_at(other)!r}, which is not among the faults.")
    return Hypothesis(
        tuple(zip(variables.tolist(), observed[variables].tolist(), strict=True)), only
    )


def assuming(
    model: Model, findings: Findings, allowed: Mapping[int, tuple[int, ...]]
) -> Findings | None:
    """``findings``, with only the ``allowed`` states left. None if they rule those out."""
    observed, likelihoods = findings.observed.copy(), dict(findings.likelihoods.items())
    for fault, states in allowed.items():
        if observed[fault] != UNOBSERVED:
            if observed[fault] not in states:
                return None
        elif len(states) == 1 and fault not in likelihoods:
            observed[fault] = states[0]
        else:
            mask = np.where(np.isin(np.arange(model.sizes[fault]), states), 0.0, -np.inf)
            likelihoods[fault] = likelihoods.get(fault, 0.0) + mask
            if likelihoods[fault].max() == -np.inf:
                return None
    return Findings(observed, likelihoods)
