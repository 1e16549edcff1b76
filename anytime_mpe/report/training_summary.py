"""What `train` found, as fields and as lines."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from anytime_mpe.policies.training.comparison import Comparison
from anytime_mpe.policies.training.pipeline import Training
from anytime_mpe.policies.training.regret import mean_ranks
from anytime_mpe.report.wording import counted

SUMMARY_VERSION = 2


def solver_ranks(approximate: Comparison) -> dict[str, float]:
    """The finalists' mean ranks, with those of the selector's held-out choices and of an oracle."""
    losses, rows = approximate.data.losses, np.arange(len(approximate.data.rows))
    if not len(rows):
        return {}
    chosen = losses[rows, approximate.held_out_scores.argmax(axis=1)]
    ranks = mean_ranks(np.column_stack((losses, chosen, losses.min(axis=1))))
    return dict(zip((*approximate.data.choices, "selector", "oracle"), ranks.tolist(), strict=True))


def training_fields(training: Training) -> dict[str, Any]:
    selectors = {
        name: {
            "rows": len(own.data.rows),
            "networks": len(np.unique(own.data.groups)),
            "selected_features": own.selected_features,
            "learner": own.selector.learner,
            "learners": {learner: score._asdict() for learner, score in own.scores.items()},
            "best_fixed_choice": own.best_single._asdict(),
        }
        for name, own in training.comparisons.items()
    }
    return {
        "version": SUMMARY_VERSION,
        **selectors,
        **{
            name: {
                "rows": len(own.data.rows),
                "weights": {selector.learner: weight for weight, selector in own.blend.parts},
                "losses": own.losses,
            }
            for name, own in training.blendings.items()
        },
        "ranks": solver_ranks(training.comparisons["approximate"]),
        "hedge": _hedge(training),
        "dropped": training.dropped,
    }


def training_lines(training: Training) -> Iterator[str]:
    for name, own in training.comparisons.items():
        groups = counted(len(np.unique(own.data.groups)), "group")
        yield f"The {name} selector: {counted(len(own.data.rows), 'row')} in {groups}"
        yield f"  The wrapper's features: {', '.join(own.selected_features) or 'none'}"
        yield f"  {'In cross-validation':36}regret  accuracy"
        for learner, score in (own.scores | {"the best fixed choice": own.best_single}).items():
            mark = "  chosen" * (learner == own.selector.learner)
            yield f"  {learner:36}{score.regret:6.4f}  {score.accuracy:8.1%}{mark}"
        yield ""
    for name, blending in training.blendings.items():
        parts = ", ".join(f"{own.learner} {weight:.0%}" for weight, own in blending.blend.parts)
        yield f"The {name} selector: {parts}"
        if blending.losses:
            yield f"  {'Simulated, in cross-validation':38}loss"
        yield from (f"  {rival:36}{loss:6.4f}" for rival, loss in blending.losses.items())
        yield ""
    yield f"The finalists: {', '.join(training.blendings['shares'].data.choices)}"
    yield f"The hedge: {', '.join(_hedge(training)) or 'none'}"
    yield f"Dropped after the pilot: {', '.join(training.dropped) or 'none'}"


def _hedge(training: Training) -> list[str]:
    """The solvers and teams that have a hundredth of the time whatever the features."""
    shares = training.blendings["shares"].hedge
    return sorted((own for own in shares if shares[own] >= 0.01), key=lambda own: -shares[own])
