"""Rules that give time to the solvers that the shipped selectors were trained without."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from anytime_mpe.inference.problem import CacheKey, Problem
from anytime_mpe.inference.simplify.pipeline import zero_tables
from anytime_mpe.inference.spins.ising_form import is_spin_glass
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER, Lineup

LEAST_LOGIC = 1 / 3  # of the tables over several variables, the part that has a zero


class Specialist(NamedTuple):
    """``company`` is what the last worker's other solvers keep of their shares, beside its 1."""

    solver: str
    kind: str
    suits: Callable[[Problem], bool]  # whatever the evidence
    company: float
    prover: str | None = None  # leads the first worker

    def added_to(self, lineups: tuple[Lineup, ...]) -> tuple[Lineup, ...]:
        """It leads the last worker. A first answer, and an only worker's solvers, always stay."""
        *others, last = lineups
        kept = {
            name: share * (self.company if others and name != FIRST_ANSWER else _STAYING)
            for name, share in last.items()
        }
        first, *rest = (
            *others,
            {name: own for name, own in kept.items() if own} | {self.solver: 1.0},
        )
        return ({**first, self.prover: _PROVING} if self.prover else first, *rest)

    @property
    def reason(self) -> str:
        proving = f", and {self.prover} works on the proof" if self.prover else ""
        return f"The model is {self.kind}, so {self.solver} leads{proving}."


def _is_logic(problem: Problem) -> bool:
    is_joint = np.diff(problem.net.slot_start) > 1
    return bool(is_joint[zero_tables(problem)].sum() > LEAST_LOGIC * is_joint.sum())


_STAYING, _PROVING = 1 / 3, 3.0
_SPECIALISTS = (
    Specialist(
        "renormalisation",
        "a spin glass",
        lambda own: is_spin_glass(own.packed.net),
        0.0,
        "branch-and-cut",
    ),
    Specialist("clause-learning", "largely logic", _is_logic, 0.5),
)
_SUITED = CacheKey[list[Specialist]]()


def specialist_for(problem: Problem) -> Specialist | None:
    if (suited := problem.packed.cached(_SUITED)) is None:
        suited = problem.packed.keep(_SUITED, [own for own in _SPECIALISTS if own.suits(problem)])
    return suited[0] if suited else None
