"""How planning treats a solver, whatever name a portfolio gives it."""

from typing import NamedTuple

from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe, Objective

# Any complete assignment bounds every sum from below.
WITH_ASSIGNMENTS = (Mpe, MarginalMap, Marginals)


class Traits(NamedTuple):
    """A solver class declares these in its attribute ``traits``."""

    proves: bool = False  # it gains time once the answer has long stood
    one_copy: bool = False  # a second copy would repeat the first one's work
    first_answer: bool = False  # it answers once, while the others are still setting up
    restarts: bool = False  # it follows ``task.restarts``
    splits: bool = False  # it can share a proof with the other workers
    answers: tuple[type[Objective], ...] = (Mpe,)  # one of only the MPE is projected for sums
    races: bool = False  # it can share a proof too, but keeps its share beside any split
    walks: bool = False  # a prover with a local search, which keeps its time without hope of proof


def traits_of(solver: object) -> Traits:
    traits = getattr(solver, "traits", None)
    return traits if isinstance(traits, Traits) else Traits()
