"""Tables to learn from: a row for each instance and deadline."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.policies.dealing import EXACT, PROVER
from anytime_mpe.policies.features import FEATURES, feature_row, memory_load
from anytime_mpe.policies.selectors import YES_OR_NO
from anytime_mpe.policies.training.regret import regrets
from anytime_mpe.policies.training.runs import Job, Record

LATENESS = 0.05  # the loss of finding an answer at the deadline and not at once
Finished = Sequence[tuple[Job, Record]]


class Dataset(NamedTuple):
    """``losses`` has a column for each choice. Rows of one group come from one network."""

    features: tuple[str, ...]
    choices: tuple[str, ...]
    rows: Floats
    losses: Floats
    groups: Ints

    def subset(self, chosen: Ints) -> "Dataset":
        return self._replace(
            rows=self.rows[chosen], losses=self.losses[chosen], groups=self.groups[chosen]
        )


def exact_dataset(finished: Finished, memory_limits: Sequence[int]) -> Dataset:
    """A run's peak shows which smaller limits it would have met. The rows take them in turn."""
    examples = []
    for number, (job, record) in enumerate(finished):
        trace = record.traces[EXACT]
        for turn, (deadline, features) in enumerate(_moments(job, record), number):
            limit = memory_limits[turn % len(memory_limits)]
            load = memory_load(features["log10_tree_size"], features["entries"], limit)
            ends = trace.proved_by(deadline) and trace.peak_bytes <= limit
            examples.append((job, features | {"memory_load": load}, [ends, not ends]))
    return _dataset(YES_OR_NO, examples)


def proof_dataset(finished: Finished) -> Dataset:
    examples = []
    for job, record in finished:
        for deadline, features in _moments(job, record):
            ends = record.traces[PROVER].proved_by(deadline)
            examples.append((job, features, [ends, not ends]))
    return _dataset(YES_OR_NO, examples)


def approximate_dataset(finished: Finished, solvers: Sequence[str]) -> Dataset:
    """Where branch and bound found the instance easy the choice is idle, so there is no row."""
    examples = []
    for job, record in finished:
        if not all(name in record.traces for name in solvers):
            continue
        traces = [record.traces[name] for name in solvers]
        for deadline, features in _moments(job, record):
            values, times = np.array([trace.answer(deadline) for trace in traces]).T
            proved = np.array([trace.proved_by(deadline) for trace in traces])
            if not record.traces[PROVER].proved_by(deadline / 10) and values.max() > -np.inf:
                losses = regrets(values, proved) + LATENESS * times / deadline
                examples.append((job, features, losses.tolist()))
    return _dataset(tuple(solvers), examples)


def _moments(job: Job, record: Record) -> Iterator[tuple[float, dict[str, float]]]:
    return zip(job.deadlines, record.features, strict=True)


def _dataset(
    choices: tuple[str, ...], examples: Sequence[tuple[Job, Mapping[str, float], Sequence[float]]]
) -> Dataset:
    rows = np.reshape([feature_row(features) for _, features, _ in examples], (-1, len(FEATURES)))
    losses = np.array([own for *_, own in examples], np.float64).reshape(-1, len(choices))
    groups = np.unique([job.source.network for job, *_ in examples], return_inverse=True)[1]
    return Dataset(FEATURES, choices, rows, losses, groups)
