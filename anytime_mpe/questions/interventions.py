"""The option ``do``. A question is asked of another model, which is kept for the next case."""

from dataclasses import dataclass, field
from typing import Any

from anytime_mpe.actors.model_cache import RecentModels
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import resolve_evidence
from anytime_mpe.model.interventions import intervened
from anytime_mpe.model.model import Model

KEPT_MODELS, KEPT_BYTES = 16, 2**26


@dataclass
class _Intervened:
    models: dict[tuple[tuple[int, int], ...], Model] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return sum(model.nbytes for model in list(self.models.values()))


_intervened = RecentModels[_Intervened]()


def checked_interventions(model: Model, do: Any) -> dict[int, int]:
    """The state that each variable is set to, by position."""
    try:
        findings = resolve_evidence(model, do)
    except InputError as error:
        raise InputError(f"In do: {error.reason}") from None
    for variable in findings.likelihoods:
        raise InputError(f"do must set {model.name_at(variable)!r} to one state.")
    states = {variable: int(findings.observed[variable]) for variable in findings.variables()}
    if states and not model.directed:
        raise InputError("do needs a Bayesian network. A Markov network does not show causes.")
    return states


def model_after(model: Model, states: dict[int, int]) -> Model:
    kept, key = _intervened.get(model) or _intervened.keep(model, _Intervened()), (*states.items(),)
    if (found := kept.models.get(key)) is None:
        if len(kept.models) >= KEPT_MODELS or kept.nbytes > KEPT_BYTES:
            kept.models.clear()
        found = kept.models[key] = intervened(model, states)
    return found
