"""Turns a problem and a budget into a plan."""

from collections.abc import Mapping, Sequence
from os import PathLike

from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.policies.dealing import EXACT, OPENER, PROVER, Lineup, deal, hedged, in_turn
from anytime_mpe.policies.features import (
    AMPLE_SHARE,
    ENTRIES_PER_SECOND,
    Budget,
    EvidenceDistribution,
    feature_row,
    query_features,
    tree_features,
)
from anytime_mpe.policies.model_features import Topology, survey_model
from anytime_mpe.policies.selectors import load_selectors, shipped_selectors
from anytime_mpe.policies.width import TreeEstimate, known_tree
from anytime_mpe.solvers.exact_layout import known_order
from anytime_mpe.solvers.problem import PackedModel, Problem
from anytime_mpe.solvers.registry import solver_named

__all__ = ["Budget", "Planner"]

INLINE_ENTRIES = 1_000_000
# A model's first query finds the order that later ones reuse. It may take this share of the
# deadline for that, or this much work in any case.
FIRST_ORDER_SHARE, FIRST_ORDER_WORK = 0.2, 3e6
# Threads that make many short kernel calls slow each other down, so a likely proof begins alone.
LIKELY_PROOF, HEAD_START_SHARE, LONGEST_HEAD_START = 0.8, 0.02, 0.012
EXACT_SHARE, UNLIKELY_EXACT_SHARE = 0.7, 0.3
# Fewer workers are used, down to two, where each would get less memory than this.
LINEUP_BYTES, LINEUP_BYTES_PER_ENTRY = 2**24, 48

RUNNERS_UP = "lns"  # finds them where the clique tree is out of reach

_INLINE = ({EXACT: 1.0},)
_INLINE_WITH_STANDBY = (*_INLINE, {OPENER: 0.5, PROVER: 0.5})
_INLINE_REASONS = ("The model's clique tree is so small that it runs at once, on its own.",)
_QUICK = ({PROVER: 1.0},)
_QUICK_REASONS = (
    "The model's clique tree needs a small part of the time and memory. Branch and bound will "
    "simplify and solve it, and other solvers would only slow it down.",
)
_LONG_REASON = "The deadline is past those of training, so no solver and no proof is ruled out."
_NAMED_REASON = "The solvers were named, so the selectors had no say."


class Planner:
    """Plans with the selectors in the file ``selectors``; by default, with those shipped."""

    def __init__(self, selectors: str | PathLike[str] | None = None) -> None:
        self._selectors = shipped_selectors() if selectors is None else load_selectors(selectors)

    def plan(
        self, problem: Problem, budget: Budget, solvers: Sequence[str] | None = None, top_k: int = 1
    ) -> Plan:
        """With ``solvers``, exactly those are dealt, in equal shares."""
        lineups: tuple[Lineup, ...]
        if (not solvers or list(solvers) == [EXACT]) and (
            tree := _small_tree(problem.packed, budget)
        ):
            # The standby starts if the tree is late or retires. It would cut a first order short.
            has_standby = not solvers and budget.workers > 1 and known_order(problem.packed)
            lineups = _INLINE_WITH_STANDBY if has_standby else _INLINE
            features = tree_features(problem, budget, tree, len(lineups))
            return Plan(features, True, lineups, True, _INLINE_REASONS)

        if not solvers and top_k == 1 and (tree := _quick_tree(problem.packed, budget)):
            return Plan(tree_features(problem, budget, tree, 1), True, _QUICK, True, _QUICK_REASONS)

        need = LINEUP_BYTES + LINEUP_BYTES_PER_ENTRY * len(problem.net.values)
        workers = budget.workers if solvers else min(budget.workers, max(2, budget.memory // need))
        features = query_features(problem, budget, workers)
        row = feature_row(features)
        exact = self._selectors.exact.chances(row)["yes"]
        reasons = [_description(features), _exact_reason(features, exact)]
        head_start = 0.0
        if solvers:
            lineups = in_turn(solvers, workers)
            reasons.append(_NAMED_REASON)
        else:
            proof = self._selectors.proof.chances(row)["yes"]
            chances = self._selectors.approximate.chances(row)
            if max(exact, proof) >= LIKELY_PROOF:
                head_start = min(HEAD_START_SHARE * budget.seconds, LONGEST_HEAD_START)
            is_long = budget.seconds > 2 * self._selectors.longest_deadline
            shares = hedged(chances, chances if is_long else self._selectors.hedge)
            reasons += [_proof_reason(proof), _approximate_reason(chances, shares)]
            if is_long:
                proof = max(proof, 0.5)
                reasons.append(_LONG_REASON)
            exact_share = EXACT_SHARE if exact >= 0.5 else 0.0
            if top_k > 1:
                exact_share = exact_share or UNLIKELY_EXACT_SHARE
                shares = hedged(shares, [*shares, RUNNERS_UP])
                reasons.append(f"Only {EXACT} can prove the runners-up.")
            lineups = deal(shares, exact_share, proof, workers, head_start > 0)
            solvers = list(shares)
        restarts = {
            name: Restarts() for name in solvers if getattr(solver_named(name), "restarting", False)
        }
        return Plan(features, exact >= 0.5, lineups, False, tuple(reasons), restarts, head_start)


def _small_tree(packed: PackedModel, budget: Budget) -> TreeEstimate | None:
    """The whole model's clique tree, if it is known to be cheap and to fit in the memory."""
    survey, work = survey_model(packed), budget.seconds * ENTRIES_PER_SECOND
    if tree := known_tree(packed):
        is_cheap = tree.entries <= min(INLINE_ENTRIES, max(work / 4, 1e4))
    elif tree := survey.tree:
        ordering = 2 * survey.shrinking_work + min(6 * survey.shrinking_work, 10 * tree.entries)
        allowed = max(FIRST_ORDER_SHARE * work, FIRST_ORDER_WORK)
        is_cheap = tree.entries <= min(10 * INLINE_ENTRIES, allowed - ordering)
    else:
        return None
    fits = budget.memory >= 32 * tree.entries + 4 * survey.shrinking_work
    return tree if is_cheap and fits else None


def _quick_tree(packed: PackedModel, budget: Budget) -> TreeEstimate | None:
    """The whole model's clique tree, if it leaves ample room whatever the evidence."""
    survey = survey_model(packed)
    if tree := known_tree(packed) or survey.tree:
        work = tree.entries + 4 * survey.shrinking_work
        fits = budget.memory >= 8 * work
        if fits and work <= AMPLE_SHARE * budget.seconds * ENTRIES_PER_SECOND:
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
    about = "about" if features["covered"] == 1 else "upwards of"
    return (
        f"A rough clique tree has {about} 10^{features['log10_tree_size']:.1f} entries. "
        f"The exact selector gives {EXACT} a {chance:.0%} chance of finishing."
    )


def _proof_reason(chance: float) -> str:
    return f"The proof selector gives {PROVER} a {chance:.0%} chance of a proof."


def _approximate_reason(chances: Mapping[str, float], shares: Lineup) -> str:
    ranking = ", ".join(f"{name} {chances.get(name, 0):.0%}" for name in shares)
    return f"The approximate selector's chances of the best answer are {ranking}."
