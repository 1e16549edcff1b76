"""Our solvers by name. The registry imports this when a query first needs one."""

from anytime_mpe.inference.task import Solver
from anytime_mpe.solvers.aco import AntColony
from anytime_mpe.solvers.annealed_gibbs import AnnealedGibbs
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

BUILT_IN: dict[str, Solver] = {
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
    "annealed-gibbs": AnnealedGibbs(),
    "information": InformationGain(),
    "retraction": FindingRetraction(),
    "conflict": ConflictSearch(),
}
