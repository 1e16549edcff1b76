"""How many diagnoses tie: when that takes a query of its own, and how it is said."""

from collections.abc import Sequence

from anytime_mpe.inference.objectives import MarginalMap
from anytime_mpe.inference.problem import PRUNING_ERROR
from anytime_mpe.kernels.network import starts_of
from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.model.result import Result
from anytime_mpe.questions.diagnosis.items import TiedFault
from anytime_mpe.questions.diagnosis.parts import Asked, DiagnosisCase
from anytime_mpe.questions.explanation.answers import capped_list, read_result
from anytime_mpe.report.wording import some

MOST_TIES, MOST_TIED_STATES = 2_500, 2**23


def ask_ties(case: DiagnosisCase) -> Asked:
    most = max(case.top_k, min(MOST_TIES, MOST_TIED_STATES // len(case.model.sizes)))
    return Asked(case.findings, MarginalMap(case.roles.faults, *capped_list(most, 0)), read_result)


def may_hide_ties(explanation: Result) -> bool:
    """Whether the list is full of ties."""
    return explanation.ties == explanation.top_k


def is_alone(explanation: Result, posteriors: Posteriors) -> bool:
    """Whether the posteriors prove that nothing ties with the leading diagnosis.

    A tie would give some state that the leader lacks at least the leader's own probability.
    """
    states, faults = explanation.states, posteriors.variables
    if states is None or posteriors.values is None or not posteriors.exact:
        return False
    others = posteriors.values.copy()
    others[starts_of(explanation.model.sizes[faults])[:-1] + states[faults]] = 0.0
    leader = 10 ** (explanation.log10_prob - posteriors.log10_evidence_bounds[1])
    return bool(others.max(initial=0.0) < leader * (1 - 10 * PRUNING_ERROR))


def best_known_ties(explanation: Result, asked: Result | None) -> Result:
    """The answer to `ask_ties`, once it knows as much as the joint diagnoses do."""
    return asked if asked and asked.ties >= explanation.ties else explanation


def ties_note(ties: int, is_proved: bool, shared: Sequence[TiedFault]) -> str:
    note = f"{'At least ' * (not is_proved)}{ties:,} diagnoses tie as the most probable."
    if not shared:
        return note
    names = some([f"{fault.label} = {fault.state_label}" for fault in shared])
    return f"{note} All {'of them' if is_proved else 'that were found'} have {names}."
