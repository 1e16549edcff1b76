"""Evidence in the user's names, resolved to positions in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.model.errors import InputError, suggestion
from anytime_mpe.model.model import Model

UNOBSERVED = -1


@dataclass(frozen=True, slots=True)
class Findings:
    """Resolved evidence.

    Parameters
    ----------
    observed
        For each variable, its observed state or `UNOBSERVED`.
    likelihoods
        For each variable with soft evidence, the log10 weight of each state.
    """

    observed: NDArray[np.int64]
    likelihoods: Mapping[int, NDArray[np.float64]] = field(default_factory=dict)


def resolve_evidence(model: Model, evidence: Mapping[Any, Any] | None) -> Findings:
    """Check ``evidence`` against ``model`` and translate its names."""
    observed = np.full(len(model.sizes), UNOBSERVED, np.int64)
    for name, state in (evidence or {}).items():
        states = model.states(name)
        if state not in states:
            raise InputError(f"{name!r} has no state {state!r}.{suggestion(state, states)}")
        observed[model.index(name)] = states.index(state)
    return Findings(observed)
