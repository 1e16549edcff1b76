"""Tables to learn from: two rows, rough and measured, for each instance and deadline."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.policies.features.query import FEATURES, feature_row, memory_load
from anytime_mpe.policies.planning.allocation import EXACT, PROVER
from anytime_mpe.policies.selectors import YES_OR_NO
from anytime_mpe.policies.training.runs import Job, JobRecord

Finished = Sequence[tuple[Job, JobRecord]]


class Dataset(NamedTuple):
    """``losses`` has a column for each choice. Cross-validation keeps each group together."""

    features: tuple[str, ...]
    choices: tuple[str, ...]
    rows: Floats
    losses: Floats
    groups: Ints

    @property
    def labels(self) -> Ints:
        """Each row's best choice."""
        return self.losses.argmin(axis=1)

    def subset(self, chosen: Ints) -> "Dataset":
        return self._replace(
            rows=self.rows[chosen], losses=self.losses[chosen], groups=self.groups[chosen]
        )


def exact_dataset(finished: Finished, memory_limits: Sequence[int]) -> Dataset:
    """A run's peak shows which smaller limits it would have met. The rows take them in turn."""
    examples = []
    for number, (job, record) in enumerate(finished):
        trace = record.traces[EXACT]
        for turn, features in enumerate(record.features, number):
            limit = memory_limits[turn % len(memory_limits)]
            load = memory_load(features["log10_tree_size"], features["entries"], limit)
            ends = trace.proved_by(features["deadline"]) and trace.peak_bytes <= limit
            examples.append((job, features | {"memory_load": load}, [ends, not ends]))
    return _dataset(YES_OR_NO, examples)


def proof_dataset(finished: Finished) -> Dataset:
    examples = []
    for job, record in finished:
        for features in record.features:
            ends = record.traces[PROVER].proved_by(features["deadline"])
            examples.append((job, features, [ends, not ends]))
    return _dataset(YES_OR_NO, examples)


def _dataset(
    choices: tuple[str, ...], examples: Sequence[tuple[Job, Mapping[str, float], Sequence[float]]]
) -> Dataset:
    rows = np.reshape([feature_row(features) for _, features, _ in examples], (-1, len(FEATURES)))
    losses = np.array([own for *_, own in examples], np.float64).reshape(-1, len(choices))
    groups = np.unique([job.source.network for job, *_ in examples], return_inverse=True)[1]
    return Dataset(FEATURES, choices, rows, losses, groups)
