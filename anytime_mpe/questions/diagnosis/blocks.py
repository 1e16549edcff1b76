"""The cells of many cases at once, from two circuits."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.inference.objectives import Information
from anytime_mpe.inference.sums.by_circuit import entropies_by_circuit, rank_by_circuit
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import positions_of, starts_of
from anytime_mpe.model.model import Model
from anytime_mpe.model.result import least_tied
from anytime_mpe.policies.teams import SEARCH
from anytime_mpe.queries.circuit_keys import SUMS_CIRCUIT, CircuitKey
from anytime_mpe.questions.columns import BlockCircuits, Cells
from anytime_mpe.questions.diagnosis.next_tests import information_of, worth_of
from anytime_mpe.questions.diagnosis.roles import Roles

NO_FAULT = "no fault"
MOST_PASSES = 4096  # for the tests of one case
USUAL_PASSES = 64
KEPT_TEXTS = 4096


class BlockDiagnoses(NamedTuple):
    """``diagnoses`` and ``probabilities`` go by rank. A case without a test has -1."""

    scores: Floats
    diagnoses: Ints
    probabilities: Floats
    faults: Floats
    tests: Ints
    information: Floats


class DiagnosisCircuits(BlockCircuits):
    """A case whose leading diagnoses tie is left to a query, which counts them."""

    passes = USUAL_PASSES

    def __init__(self, model: Model, roles: Roles, top_k: int) -> None:
        self._model, self._roles, self._top_k = model, roles, top_k
        self._text = lru_cache(KEPT_TEXTS)(self._joint_text)
        self._names = np.array([*map(model.name_at, roles.ranked.tolist()), None], object)
        self._costs = np.array([roles.costs.get(test, np.nan) for test in roles.ranked.tolist()])

    def __reduce__(self) -> tuple[Any, ...]:
        return DiagnosisCircuits, (self._model, self._roles, self._top_k)  # without the cache

    def circuits(self, own: CircuitKey | None) -> Sequence[CircuitKey]:
        return CircuitKey(SEARCH, self._roles.faults.tobytes()), SUMS_CIRCUIT

    def find(self, circuits: Sequence[CompiledModel], observed: Ints) -> BlockDiagnoses:
        (ranking, sums), faults, tests = circuits, self._roles.faults, self._roles.ranked
        states, scores = rank_by_circuit(ranking, observed, faults, max(2, self._top_k))
        asked = Information(targets=tests, faults=faults)
        posteriors, evidence, bits = entropies_by_circuit(sums, observed, asked, MOST_PASSES)
        with np.errstate(invalid="ignore"):
            is_alone = scores[:, 1] < least_tied(scores[:, 0])
            chances = 10 ** np.minimum(0.0, scores - evidence[:, None])
        chances[scores == -np.inf] = np.nan
        outcomes = posteriors[:, positions_of(sums.net, tests)]
        gains = information_of(outcomes, starts_of(sums.net.sizes[tests]), bits[:, tests])
        return BlockDiagnoses(
            np.where(is_alone, evidence, np.nan),
            states[:, : self._top_k, faults],
            chances[:, : self._top_k],
            posteriors[:, positions_of(sums.net, faults)[~self._roles.is_normal]],
            *self._best_tests(gains, observed[:, tests] < 0),
        )

    def many_cells(self, found: BlockDiagnoses) -> Cells:
        joint: list[np.ndarray] = []
        for rank, chances in enumerate(found.probabilities.T):
            texts = [*map(self._text, map(tuple, found.diagnoses[:, rank].tolist()))]
            joint += (_emptied(cells, np.isnan(chances)) for cells in (texts, chances))
        test = self._names[found.tests], _emptied(found.information, found.tests < 0)
        faults = [found.faults] * bool(found.faults.shape[1])
        ends = [own.repeat(2, axis=1) for own in faults]
        ends += (chances for chances in joint[1::2] for _ in ("low", "high"))
        return Cells([*joint[:2], *test, True], faults, joint[2:], ends)

    def _best_tests(self, gains: Floats, is_open: Flags) -> tuple[Ints, Floats]:
        if not gains.shape[1]:
            return np.full(len(gains), -1), np.zeros(len(gains))
        worth = worth_of(gains, np.where(is_open, self._costs, np.nan))
        best = np.where(is_open, worth, -1.0).argmax(axis=1)
        return np.where(is_open.any(axis=1), best, -1), gains[np.arange(len(best)), best]

    def _joint_text(self, states: tuple[int, ...]) -> str:
        model, roles = self._model, self._roles
        return joint_text(
            (model.name_at(fault), model.state_name(fault, state))
            for fault, normal, state in zip(
                roles.faults.tolist(), roles.normal, states, strict=True
            )
            if state not in normal
        )


def _emptied(cells: Sequence[str] | Floats, is_empty: Flags) -> np.ndarray:
    objects = np.array(cells, object)
    objects[is_empty] = None
    return objects


def joint_text(faults: Iterable[tuple[str, str]]) -> str:
    return ", ".join(map("=".join, faults)) or NO_FAULT
