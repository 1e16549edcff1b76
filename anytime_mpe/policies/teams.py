"""A choice of the selectors is a solver, or a team such as ``gls+lns`` that shares one worker."""

from anytime_mpe.inference.traits import Traits, traits_of
from anytime_mpe.solvers.registry import is_registered, solver_named

# In a marginal MAP query this member stands for the solvers that the MPE selectors choose.
PROJECTION = "projection"
SEARCH, NEIGHBOURHOODS = "marginal-search", "marginal-lns"
MARGINAL_CHOICES = (SEARCH, NEIGHBOURHOODS, PROJECTION, f"{PROJECTION}+{NEIGHBOURHOODS}")
SUM_TREE, CONDITIONING = "sum-tree", "conditioning"
FIRST_ESTIMATE, SAMPLER, GIBBS = "sum-product", "importance-sampling", "annealed-gibbs"
POSTERIOR_CHOICES = (SUM_TREE, CONDITIONING, FIRST_ESTIMATE, SAMPLER, GIBBS)


def members(choice: str) -> list[str]:
    return [choice] if is_registered(choice) else choice.split("+")


def traits_of_choice(choice: str) -> Traits:
    """Those of its first member."""
    first = members(choice)[0]
    return Traits(proves=True) if first == PROJECTION else traits_of(solver_named(first))
