"""Solvers by name: ours, and those that users add."""

from functools import cache

from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe, Objective
from anytime_mpe.inference.sums.projection import Projected
from anytime_mpe.inference.task import Solver
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.jit.clock import slowed
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_known

_QUESTIONS = {"mpe": Mpe, "marginal-map": MarginalMap, "posteriors": Marginals}
_SOLVERS: dict[str, Solver] = {}  # that users add
# Stored files may name these solvers of earlier releases.
_SUCCESSORS = {"block-gibbs": "importance-sampling", "cluster-propagation": "importance-sampling"}


@cache
def built_in_solvers() -> dict[str, Solver]:
    """A small command needs none, and would spend a tenth of its time importing them."""
    with slowed(0.0):
        from anytime_mpe.solvers.built_in import BUILT_IN

    return BUILT_IN


def _all() -> dict[str, Solver]:
    return built_in_solvers() | _SOLVERS


def solver_names(question: str = "mpe") -> list[str]:
    """The solvers made for ``"mpe"``, ``"marginal-map"`` or ``"posteriors"``.

    Those of the MPE serve the other two as well, with answers that are then summed.
    """
    check_known(question, list(_QUESTIONS), "There is no question")
    kind = _QUESTIONS[question]
    return [name for name, solver in _all().items() if kind in traits_of(solver).answers]


def is_registered(name: str) -> bool:
    return name in _SOLVERS or name in built_in_solvers()


def is_built_in(solver: Solver) -> bool:
    return type(solver).__module__.startswith("anytime_mpe.")


def adapted(name: str, solver: Solver, question: Objective) -> Solver:
    """``solver``, or a projection of it, as a solver of ``question``."""
    answers = traits_of(solver).answers
    if type(question) in answers:
        return solver
    if Mpe in answers and isinstance(question, MarginalMap):
        return Projected(solver)
    (asked,) = (word for word, kind in _QUESTIONS.items() if kind is type(question))
    raise InputError(f"The solver {name!r} does not answer the question {asked!r}.")


def register_solver(name: str, solver: Solver) -> None:
    """Make ``solver`` available to ``solvers=`` and to portfolios under a new name.

    Its ``search(task)`` is a generator that takes a `Task`, and yields a `Progress` or None about
    every millisecond. On Ray it must be picklable. Its own module is sent along, but what that
    module imports must be installed on the nodes.
    """
    if is_registered(name):
        raise InputError(f"There is already a solver called {name!r}.")
    if not callable(getattr(solver, "search", None)):
        raise InputError(f"The solver {name!r} needs a search(task) method.")
    _SOLVERS[name] = solver


def stored_solver(name: str) -> Solver:
    """The solver that a file means, which an earlier release may have written."""
    return solver_named(name if is_registered(name) else _SUCCESSORS.get(name, name))


def solver_named(name: str) -> Solver:
    if name in _SUCCESSORS and not is_registered(name):
        raise InputError(f"The solver {name!r} is gone. Use {_SUCCESSORS[name]!r}.")
    check_known(name, solvers := _all(), "There is no solver")
    return solvers[name]
