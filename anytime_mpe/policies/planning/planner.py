"""Turns a problem and a budget into a plan.

These cases need no selector:

- The model is compiled: One kernel call in the caller's thread. No selector is asked.
- The whole model's clique tree is known to be small and to fit, but the query needs a solver, as
  with ``top_k``: ``clique-tree`` runs alone and inline. With two or more workers, a warm query has
  ``greedy`` and ``branch-and-bound`` on standby, in case it is late.
- It is larger, but needs under a tenth of the deadline: ``branch-and-bound`` alone, begun inline.
  It simplifies and eliminates, and more threads would only slow so short a query.
- It fits the deadline, and simplifying takes under 2% of that: ``branch-and-bound`` begins inline,
  with a head start. The selectors are asked only if the tree that it measures is still large.
- ``solvers=[...]``: Exactly those, in equal shares.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import NamedTuple

from anytime_mpe.inference.driver import finish
from anytime_mpe.inference.exact.bucket_tree import known_order
from anytime_mpe.inference.exact.tree_size import HOPELESS_ENTRIES
from anytime_mpe.inference.objectives import MarginalMap
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.simplify.pipeline import zero_tables
from anytime_mpe.inference.task import TreeSize
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.policies.features import costs
from anytime_mpe.policies.features.costs import Budget
from anytime_mpe.policies.features.model import Topology, model_features
from anytime_mpe.policies.features.query import (
    EvidenceDistribution,
    feature_row,
    measured_features,
    query_features,
    query_share,
    tree_features,
)
from anytime_mpe.policies.features.tree_estimate import TreeEstimate, known_tree
from anytime_mpe.policies.planning.allocation import (
    CROSSOVER,
    EXACT,
    FIRST_ANSWER,
    PROVER,
    Lineup,
    allocate,
    in_turn,
)
from anytime_mpe.policies.planning.compiling import tiny_tree
from anytime_mpe.policies.planning.posteriors import posterior_lineups
from anytime_mpe.policies.planning.share_weights import ShareWeights
from anytime_mpe.policies.selectors import (
    Selectors,
    load_selectors,
    shipped_selectors,
)
from anytime_mpe.policies.teams import NEIGHBOURHOODS, PROJECTION, SEARCH, members
from anytime_mpe.solvers.registry import solver_named

INLINE_ENTRIES, FEW_VARIABLES = 1_000_000, 64
# Threads that make many short kernel calls slow each other down, so a likely proof begins alone.
LIKELY_PROOF, HEAD_START_SHARE, LONGEST_HEAD_START = 0.8, 0.02, 0.012
# The least parts of a worker for what the loss does not count: a measured tree, a bound, and
# runners-up. The clique tree has more if it is likely to finish.
BOUND_SHARE, RUNNERS_UP_SHARE = 0.15, 0.25
# A model is logic if this part of its tables over several variables have zeros, and so many have no
# other differences. Its runners-up are listed by the solver that blocks each in turn.
LOGIC_SHARE, LISTER, LISTER_SHARE = 0.8, "clause-learning", 3.0
LISTING_START_SHARE, LONGEST_LISTING_START = 0.1, 0.1

_SMALL = ({EXACT: 1.0}, {FIRST_ANSWER: 0.5, PROVER: 0.5})
_BESIDE_LISTER = {FIRST_ANSWER: 20.0, EXACT: 0.4, PROVER: 0.3, CROSSOVER: 0.3}
SMALL_REASON = "The model's clique tree is so small that it runs at once, on its own."
_QUICK_REASON = (
    "The model's clique tree needs a small part of the time and memory. Branch and bound will "
    "simplify and solve it, and other solvers would only slow it down."
)
_WITHIN_REACH_REASON = (
    "The model's clique tree fits the time, and the evidence is likely to shrink it. Branch and "
    "bound starts alone, and the selectors are asked only if the tree stays large."
)
_LISTING_REASON = f"The tables are mostly logic, so {LISTER} lists the runners-up."
_POSTERIORS_REASON = (
    "Belief propagation gives a first estimate. Sampling improves it until an exact sum is done."
)
NAMED_REASON = "The solvers were named, so the selectors had no say."


class _Choice(NamedTuple):
    lineups: tuple[Lineup, ...]
    reasons: list[str]
    head_start: float = 0.0


class Planner:
    """Plans with the selectors in the file ``selectors``; by default, with those shipped."""

    def __init__(self, selectors: str | PathLike[str] | None = None) -> None:
        self._given = None if selectors is None else load_selectors(selectors)

    @property
    def weights(self) -> ShareWeights:
        return self._selectors.weights or shipped_selectors().weights or ShareWeights()

    @property
    def _selectors(self) -> Selectors:
        return self._given or shipped_selectors()

    def plan(
        self,
        problem: Problem,
        budget: Budget,
        solvers: Sequence[str] | None = None,
        top_k: int = 1,
        measured: TreeSize | None = None,
    ) -> Plan:
        """With ``solvers``, exactly those run, in equal shares.

        A plan that `needs_selectors` is made again when a worker has ``measured`` the clique tree.
        """
        if measured is None and (plan := _inline_plan(problem, budget, solvers, top_k)):
            return plan
        if top_k > 1 and not solvers and _is_logic(problem.packed):
            return self._plan_listing(problem, budget, top_k, measured)
        return self.plan_by_selectors(problem, budget, solvers, top_k, measured)

    def plan_by_selectors(
        self,
        problem: Problem,
        budget: Budget,
        solvers: Sequence[str] | None,
        top_k: int,
        measured: TreeSize | None,
        over: Ints | None = None,
    ) -> Plan:
        """As `plan`, but never inline. With ``over``, for the marginal MAP of those variables."""
        workers = budget.workers if solvers else _lineup_count(problem, budget)
        if measured is None:
            features = query_features(problem, budget, workers)
        else:
            features = measured_features(problem, budget, measured, workers)
        if over is not None:
            features["query_share"] = query_share(problem, over)
        row = feature_row(features)
        exact = self._selectors.exact.chances(row)["yes"]
        if solvers:
            choice = _Choice(in_turn(solvers, workers), [NAMED_REASON])
        elif over is None:
            choice = self._choose(row, exact, workers, top_k, budget.seconds)
        else:
            choice = self._choose_marginal(row, exact, workers, top_k)
        restarts = {
            name: Restarts()
            for name in dict.fromkeys(chain(*choice.lineups))
            if traits_of(solver_named(name)).restarts
        }
        reasons = (_description(features), _exact_reason(features, exact), *choice.reasons)
        return Plan(
            features, exact >= 0.5, choice.lineups, False, reasons, restarts, choice.head_start
        )

    def plan_posteriors(
        self, problem: Problem, budget: Budget, solvers: Sequence[str], targets: Ints
    ) -> Plan:
        """For a clique tree that is not small."""
        features = query_features(problem, budget, budget.workers)
        features["query_share"] = query_share(problem, targets)
        if solvers:
            return Plan(features, False, in_turn(solvers, budget.workers), False, (NAMED_REASON,))
        selectors = self._selectors if self._selectors.posteriors.parts else shipped_selectors()
        shares = selectors.posteriors.shares(feature_row(features))
        lineups = posterior_lineups(shares, budget, problem)
        return Plan(features, False, lineups, False, (_POSTERIORS_REASON, _shares_reason(shares)))

    def _plan_listing(
        self, problem: Problem, budget: Budget, top_k: int, measured: TreeSize | None
    ) -> Plan:
        """`LISTER` begins alone and keeps a worker. The selectors wait for a measured tree."""
        others = _lineup_count(problem, budget) - 1
        head_start = min(LISTING_START_SHARE * budget.seconds, LONGEST_LISTING_START)
        if others and measured is None:
            lineups = ({LISTER: 1.0}, *[_BESIDE_LISTER] * others)
            return Plan({}, False, lineups, True, (_LISTING_REASON,), head_start=head_start)
        memory = budget.memory * max(1, others) // (others + 1)
        rest = replace(budget, workers=max(1, others), memory=memory)
        plan = self.plan_by_selectors(problem, rest, None, top_k, measured)
        shares = ({n: share for n, share in own.items() if n != LISTER} for own in plan.lineups)
        lineups = ({LISTER: 1.0}, *shares) if others else (next(shares) | {LISTER: LISTER_SHARE},)
        return replace(plan, lineups=lineups, reasons=(_LISTING_REASON, *plan.reasons))

    def _choose(
        self, row: Floats, exact: float, workers: int, top_k: int, seconds: float
    ) -> _Choice:
        shares, proof = (
            _shares(self._selectors, row, exact),
            self._selectors.proof.chances(row)["yes"],
        )
        needed, reasons = {PROVER: BOUND_SHARE}, [_proof_reason(proof), _shares_reason(shares)]
        if top_k > 1:
            needed |= {EXACT: max(exact, RUNNERS_UP_SHARE), CROSSOVER: RUNNERS_UP_SHARE}
            reasons.append(f"{EXACT} has time to prove the runners-up.")
        head_start = _head_start(seconds) if max(exact, proof) >= LIKELY_PROOF else 0.0
        return _Choice(allocate(shares, needed, workers, head_start > 0), reasons, head_start)

    def _choose_marginal(self, row: Floats, exact: float, workers: int, top_k: int) -> _Choice:
        """The time for the projection is divided as for an MPE."""
        own = self._selectors if self._selectors.marginal.parts else shipped_selectors()
        shares = dict.fromkeys((PROJECTION, SEARCH, NEIGHBOURHOODS), 0.0)
        for choice, share in own.marginal.shares(row).items():
            for name in (team := members(choice)):
                shares[name] += share / len(team)
        projecting = shares.pop(PROJECTION)
        shares |= {
            name: projecting * part for name, part in _shares(self._selectors, row, exact).items()
        }
        needed = dict.fromkeys((PROVER, SEARCH), BOUND_SHARE)
        if top_k > 1:
            needed |= dict.fromkeys((SEARCH, NEIGHBOURHOODS), RUNNERS_UP_SHARE)
        return _Choice(allocate(shares, needed, workers), [_shares_reason(shares)])


def best_explanation_lineups(selectors: Selectors, row: Floats, workers: int) -> tuple[Lineup, ...]:
    """Those of a plan by the selectors, for training."""
    shares = _shares(selectors, row, selectors.exact.chances(row)["yes"])
    return allocate(shares, {PROVER: BOUND_SHARE}, workers)


def _shares(selectors: Selectors, row: Floats, exact: float) -> dict[str, float]:
    """Only the exact selector has learned about memory."""
    shares = selectors.shares.shares(row)
    return shares if exact >= 0.5 else shares | {EXACT: 0.0}


def _inline_plan(
    problem: Problem, budget: Budget, solvers: Sequence[str] | None, top_k: int
) -> Plan | None:
    """A plan that needs no selector, for a small clique tree that no circuit has answered."""
    packed = problem.packed
    if (not solvers or list(solvers) == [EXACT]) and (tree := small_tree(packed, budget)):
        # The standby starts if the tree is late or retires. It would cut a first order short.
        has_standby = not solvers and budget.workers > 1 and known_order(packed)
        return tree_plan(problem, budget, tree, _SMALL[: 1 + bool(has_standby)], SMALL_REASON)
    if not solvers and top_k == 1 and (tree := quick_tree(packed, budget)):
        return tree_plan(problem, budget, tree, ({PROVER: 1.0},), _QUICK_REASON)
    if not solvers and top_k == 1 and (tree := _tree_within_reach(packed, budget)):
        others = ({FIRST_ANSWER: 20.0, CROSSOVER: 1.0},) * (_lineup_count(problem, budget) - 1)
        plan = tree_plan(problem, budget, tree, ({PROVER: 1.0}, *others), _WITHIN_REACH_REASON)
        return replace(plan, head_start=_head_start(budget.seconds))
    return None


def plans_as_mpe(problem: Problem, budget: Budget, question: MarginalMap) -> bool:
    """Whether each sum has one term, in a model that is too large to be solved at once anyway."""
    is_tiny = small_tree(problem.packed, budget) and len(problem.observed) <= FEW_VARIABLES
    if is_tiny or len(problem.net.values) > INLINE_ENTRIES:
        return False
    if not len(zero_tables(problem)):
        return False
    is_known = finish(determined(problem.net, ~question.summed(problem)))
    return bool((is_known | problem.barren(question.variables)).all())


def _is_logic(packed: PackedModel) -> bool:
    features = model_features(packed).features
    return min(features["hard_share"], 1 - features["soft_share"]) >= LOGIC_SHARE


def _lineup_count(problem: Problem, budget: Budget) -> int:
    """Fewer workers are used, down to two, where each would get too little memory."""
    return min(budget.workers, max(2, budget.memory // costs.lineup_bytes(len(problem.net.values))))


def _head_start(seconds: float) -> float:
    return min(HEAD_START_SHARE * seconds, LONGEST_HEAD_START)


def _tree_within_reach(packed: PackedModel, budget: Budget) -> TreeEstimate | None:
    """The whole model's tree, if it fits the time, and simplification fits the head start."""
    model = model_features(packed)
    tree, simplifying = known_tree(packed) or model.tree, costs.tree_work(0, model.shrinking_work)
    is_prompt = simplifying <= HEAD_START_SHARE * budget.work
    has_room = budget.memory >= costs.lineup_bytes(len(packed.net.values))
    return tree if tree and is_prompt and has_room and tree.entries <= budget.work else None


def needs_selectors(plan: Plan, tree: TreeSize, budget: Budget) -> bool:
    """Whether to make ``plan`` again, now that a solver has measured ``tree``."""
    if plan.inline:
        is_ample = costs.BYTES_PER_ENTRY * tree.entries <= budget.memory / len(plan.lineups)
        return plan.head_start > 0 and not (
            is_ample and tree.entries <= costs.AMPLE_SHARE * budget.work
        )
    return not plan.features.get("measured", 1)


def tree_plan(
    problem: Problem, budget: Budget, tree: TreeEstimate, lineups: tuple[Lineup, ...], reason: str
) -> Plan:
    model = model_features(problem.packed)
    features = tree_features(model, problem.observed, budget, tree, len(lineups))
    return Plan(features, True, lineups, True, (reason,))


def small_tree(packed: PackedModel, budget: Budget) -> TreeEstimate | None:
    """The whole model's clique tree, if it is known to be cheap and to fit in the memory."""
    tree = known_tree(packed) or tiny_tree(packed)
    if not tree or tree.entries > min(INLINE_ENTRIES, max(budget.work / 4, 1e4)):
        return None
    need = costs.safe_tree_bytes(tree.entries, model_features(packed).shrinking_work)
    return tree if need <= budget.memory else None


def quick_tree(packed: PackedModel, budget: Budget) -> TreeEstimate | None:
    """The whole model's clique tree, if it leaves ample room whatever the evidence."""
    model = model_features(packed)
    if tree := known_tree(packed) or model.tree:
        work = costs.tree_work(tree.entries, model.shrinking_work)
        fits = budget.memory >= costs.BYTES_PER_ENTRY * work
        if fits and work <= costs.AMPLE_SHARE * budget.work:
            return tree
    return None


def _description(features: Mapping[str, float]) -> str:
    topology = Topology(int(features["topology"])).name.lower().replace("_", " ")
    placement = EvidenceDistribution(int(features["evidence_distribution"])).name.lower()
    evidence = (
        f"the evidence is {placement}" if features["evidence_share"] else "no state is observed"
    )
    return f"The graph's class is {topology}, and {evidence}."


def _exact_reason(features: Mapping[str, float], chance: float) -> str:
    size = features["log10_tree_size"]
    is_whole = (
        size < math.log10(HOPELESS_ENTRIES) if features["measured"] else features["covered"] == 1
    )
    tree = "After simplification, the" if features["measured"] else "A rough"
    return (
        f"{tree} clique tree has {'about' if is_whole else 'upwards of'} 10^{size:.1f} entries. "
        f"The exact selector gives {EXACT} a {chance:.0%} chance of finishing."
    )


def _proof_reason(chance: float) -> str:
    return f"The proof selector gives {PROVER} a {chance:.0%} chance of a proof."


def _shares_reason(shares: Mapping[str, float]) -> str:
    largest = sorted(shares, key=shares.__getitem__, reverse=True)[:3]
    named = ", ".join(f"{name} {shares[name]:.0%}" for name in largest)
    return f"The selectors' largest shares of the time are {named}."
