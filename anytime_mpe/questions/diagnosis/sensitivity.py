"""Which of a model's numbers a fault's probability depends on (Coupé and van der Gaag, 2002).

When one entry of a table moves, and the rest of its row keep their proportions, P(fault, e) and
P(e) each change along a line. A circuit's backward pass gives the slopes for all entries at once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.exact.compiled import compile_model
from anytime_mpe.inference.problem import PackedModel
from anytime_mpe.jit import Floats
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.policies.planning.compiling import MOST_PRODUCTS
from anytime_mpe.questions.diagnosis.hypotheses import assuming
from anytime_mpe.questions.diagnosis.items import Fault

NO_EFFECT = 1e-12  # what rounding leaves of the difference of two equal slopes


@dataclass(slots=True)
class Sensitivity:
    """One of the model's numbers: P(``variable`` = ``state`` | ``given``), which is ``value``.

    Parameters
    ----------
    derivative
        Of the fault's probability by this number, while the rest of its row keep their proportions.
    turning_point, new_leader
        The nearest value at which another fault becomes the most probable, and that fault. Both
        are None if no value would do that.
    """

    variable: str
    state: str
    given: dict[str, str]
    value: float
    derivative: float
    turning_point: float | None
    new_leader: Fault | None


class _Lines:
    """How P(e), and P(fault, e) for any fault, change with each entry. P(e) starts at 1."""

    def __init__(self, model: Model, findings: Findings) -> None:
        if not model.directed or model.is_compact:
            raise InputError("Sensitivities need a Bayesian network with all its tables in full.")
        packed = PackedModel(model)
        packed.chains = None  # whose tables are not the user's numbers
        if not (circuit := compile_model(packed, sums=True, most_entries=MOST_PRODUCTS)):
            raise InputError("The model is too wide for exact sensitivities.")
        self._model, self._findings, self._circuit = model, findings, circuit
        sizes = model.sizes[model.scope_variables[model.scope_start[1:] - 1]]
        self._widths = sizes.repeat(np.diff(model.table_start) // sizes)
        self.rest = self._rest_of_row(model.probabilities)
        self.is_free = (model.probabilities > 0) & (self.rest > 0)
        self.evidence, self._log10_evidence = self._relative_slopes(findings)

    def of(self, fault: Fault) -> tuple[float, Floats]:
        """Its value now, and its slopes."""
        variable = self._model.index(fault.variable)
        state = self._model.states_at(variable).index(fault.state)
        if not (findings := assuming(self._model, self._findings, {variable: (state,)})):
            return 0.0, np.zeros(len(self.rest))
        slopes, log10_prob = self._relative_slopes(findings)
        probability = 10 ** (log10_prob - self._log10_evidence)
        return probability, probability * slopes

    def _relative_slopes(self, findings: Findings) -> tuple[Floats, float]:
        shares, score = self._circuit.entry_posteriors(findings)
        if math.isnan(score):
            raise InputError("These findings are too improbable for sensitivities.")
        slopes, free = np.zeros(len(shares)), self.is_free & (score > -math.inf)
        slopes[free] = shares[free] / self._model.probabilities[free]
        slopes[free] -= self._rest_of_row(shares)[free] / self.rest[free]
        return slopes, score

    def _rest_of_row(self, entries: Floats) -> Floats:
        sums = np.add.reduceat(entries, self._widths.cumsum() - self._widths)
        return sums.repeat(self._widths) - entries


def sensitivities(
    model: Model, findings: Findings, subject: Fault, ranked: Sequence[Fault], count: int
) -> tuple[Sensitivity, ...]:
    """The ``count`` with the largest derivatives. ``ranked`` has the faults that could lead."""
    lines = _Lines(model, findings)
    probability, slopes = lines.of(subject)
    derivatives = slopes - probability * lines.evidence
    # In a row of two, the second entry says the same as the first.
    sizes = model.sizes[model.scope_variables[model.scope_start[1:] - 1]]
    is_second = (sizes == 2).repeat(np.diff(model.table_start))
    is_second &= (
        np.arange(len(slopes)) - model.table_start[:-1].repeat(np.diff(model.table_start))
    ) % 2 == 1
    strength = np.where(is_second, 0.0, np.abs(derivatives))
    entries = np.argsort(-strength, kind="stable")[:count]
    entries = entries[strength[entries] > NO_EFFECT]
    moves, leaders = _nearest_changes(lines, model.probabilities, entries, ranked)
    return tuple(
        Sensitivity(
            *_named(model, entry),
            value := float(model.probabilities[entry]),
            float(derivatives[entry]),
            None if leader is None else value + move,
            leader,
        )
        for entry, move, leader in zip(entries.tolist(), moves, leaders, strict=True)
    )


def _nearest_changes(
    lines: _Lines, values: Floats, entries: np.ndarray, ranked: Sequence[Fault]
) -> tuple[list[float], list[Fault | None]]:
    """For each entry, the least move at which another fault's line crosses the leader's."""
    if len(ranked) < 2:
        return [0.0] * len(entries), [None] * len(entries)
    found = ((chance, slopes[entries]) for chance, slopes in map(lines.of, ranked))
    chances, slopes = map(np.array, zip(*found, strict=True))
    leader = chances.argmax()
    with np.errstate(divide="ignore", invalid="ignore"):
        moves = (chances[leader] - chances[:, None]) / (slopes - slopes[leader])
    is_within = (moves > -values[entries] + NO_EFFECT) & (moves < lines.rest[entries] - NO_EFFECT)
    distances = np.where(is_within, np.abs(moves), np.inf)
    nearest, columns = distances.argmin(axis=0), np.arange(len(entries))
    is_found = is_within[nearest, columns].tolist()
    leaders = [ranked[at] if is_found[place] else None for place, at in enumerate(nearest.tolist())]
    return moves[nearest, columns].tolist(), leaders


def _named(model: Model, entry: int) -> tuple[str, str, dict[str, str]]:
    table = int(model.table_start.searchsorted(entry, "right")) - 1
    scope = model.scope(table)
    states = np.unravel_index(entry - model.table_start[table], model.sizes[scope].tolist())
    given = model.named_findings(scope.tolist(), list(map(int, states)))
    return *given.popitem(), given
