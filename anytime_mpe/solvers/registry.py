"""Solvers by name: ours, and those that users add."""

from anytime_mpe.inference.questions import MarginalMap, Marginals, Mpe, Question
from anytime_mpe.inference.sums.projection import Projected
from anytime_mpe.inference.task import Solver
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_known
from anytime_mpe.solvers.aco import AntColony
from anytime_mpe.solvers.annealing import Annealing
from anytime_mpe.solvers.belief_propagation import BeliefPropagation
from anytime_mpe.solvers.branch_and_bound import BranchAndBound
from anytime_mpe.solvers.branch_and_cut import BranchAndCut
from anytime_mpe.solvers.clause_learning import ClauseLearning
from anytime_mpe.solvers.clique_tree import CliqueTree
from anytime_mpe.solvers.conditioning import ConditionedSum
from anytime_mpe.solvers.conflict import ConflictSearch
from anytime_mpe.solvers.dual import DualAscent
from anytime_mpe.solvers.forward_sampling import ForwardSampling
from anytime_mpe.solvers.gibbs import GibbsSampling
from anytime_mpe.solvers.gls import GuidedLocalSearch
from anytime_mpe.solvers.greedy import Greedy
from anytime_mpe.solvers.hill_climbing import HillClimbing
from anytime_mpe.solvers.importance_sampling import ImportanceSampling
from anytime_mpe.solvers.information import InformationGain
from anytime_mpe.solvers.lns import NeighbourhoodSearch
from anytime_mpe.solvers.marginal_lns import MarginalNeighbourhoodSearch
from anytime_mpe.solvers.marginal_search import MarginalSearch
from anytime_mpe.solvers.noisy_max import NoisyMaxSearch
from anytime_mpe.solvers.renormalisation import Renormalisation
from anytime_mpe.solvers.retraction import FindingRetraction
from anytime_mpe.solvers.sgs import StochasticGreedySearch
from anytime_mpe.solvers.soft_arc import SoftArcSearch
from anytime_mpe.solvers.sum_product import SumProduct
from anytime_mpe.solvers.sum_tree import SumTree
from anytime_mpe.solvers.tabu import TabuSearch

_QUESTIONS = {"mpe": Mpe, "marginal-map": MarginalMap, "posteriors": Marginals}
_SOLVERS: dict[str, Solver] = {
    "clique-tree": CliqueTree(),
    "branch-and-bound": BranchAndBound(),
    "soft-arc": SoftArcSearch(),
    "clause-learning": ClauseLearning(),
    "dual": DualAscent(),
    "belief-propagation": BeliefPropagation(),
    "lns": NeighbourhoodSearch(),
    "greedy": Greedy(),
    "sgs-un": StochasticGreedySearch({"un": 1.0}),
    "sgs-fs": StochasticGreedySearch({"fs": 1.0}),
    "sgs-fdp": StochasticGreedySearch({"fdp": 1.0}),
    "sgs-bdp": StochasticGreedySearch({"bdp": 1.0}),
    "aco": AntColony(),
    "forward-sampling": ForwardSampling(),
    "gibbs": GibbsSampling(),
    "hill-climbing": HillClimbing(),
    "tabu": TabuSearch(),
    "gls": GuidedLocalSearch(),
    "annealing": Annealing(),
    "branch-and-cut": BranchAndCut(),
    "renormalisation": Renormalisation(),
    "marginal-search": MarginalSearch(),
    "marginal-lns": MarginalNeighbourhoodSearch(),
    "noisy-max": NoisyMaxSearch(),
    "sum-tree": SumTree(),
    "conditioning": ConditionedSum(),
    "sum-product": SumProduct(),
    "importance-sampling": ImportanceSampling(),
    "information": InformationGain(),
    "retraction": FindingRetraction(),
    "conflict": ConflictSearch(),
}
# Stored files may name these solvers of earlier releases.
_SUCCESSORS = {"block-gibbs": "importance-sampling", "cluster-propagation": "importance-sampling"}


def solver_names(question: str = "mpe") -> list[str]:
    """The solvers made for ``"mpe"``, ``"marginal-map"`` or ``"posteriors"``.

    Those of the MPE serve the other two as well, with answers that are then summed.
    """
    check_known(question, list(_QUESTIONS), "There is no question")
    kind = _QUESTIONS[question]
    return [name for name, solver in _SOLVERS.items() if kind in traits_of(solver).answers]


def is_registered(name: str) -> bool:
    return name in _SOLVERS


def is_built_in(solver: Solver) -> bool:
    return type(solver).__module__.startswith("anytime_mpe.")


def adapted(name: str, solver: Solver, question: Question) -> Solver:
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
    if name in _SOLVERS:
        raise InputError(f"There is already a solver called {name!r}.")
    if not callable(getattr(solver, "search", None)):
        raise InputError(f"The solver {name!r} needs a search(task) method.")
    _SOLVERS[name] = solver


def stored_solver(name: str) -> Solver:
    """The solver that a file means, which an earlier release may have written."""
    return solver_named(name if name in _SOLVERS else _SUCCESSORS.get(name, name))


def solver_named(name: str) -> Solver:
    if name in _SUCCESSORS and name not in _SOLVERS:
        raise InputError(f"The solver {name!r} is gone. Use {_SUCCESSORS[name]!r}.")
    check_known(name, _SOLVERS, "There is no solver")
    return _SOLVERS[name]
