"""The solver ``belief-propagation``: damped max-product, which decodes error-correcting codes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.bounds.cost_shifting import SLICE_WORK, start_shifting
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE, lifted_progress
from anytime_mpe.inference.simplify.pipeline import simplified
from anytime_mpe.inference.slicing import copy_into, with_finite_zeros
from anytime_mpe.inference.task import Progress, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count_part
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.bounds.cost_shifting import pass_beliefs
from anytime_mpe.kernels.network import Network

SWEEPS_PER_RUN = 60


@dataclass(frozen=True, slots=True)
class BeliefPropagation:
    """Runs with random schedules and damping; after the first, with noise on the beliefs too."""

    traits = Traits(one_copy=True)

    def search(self, task: Task) -> Iterator[Progress | None]:
        reduction = yield from simplified(task)
        if reduction is None:
            yield IMPOSSIBLE
            return
        if not len(reduction.net.sizes):
            yield lifted_progress(task, reduction, np.empty(0, np.int64), reduction.net.constant)
            return
        net = yield from with_finite_zeros(reduction.net, task.memory)
        rng = np.random.default_rng(task.seed)
        largest = np.diff(net.table_start).max(initial=0)
        shifted = yield from start_shifting(net, task.memory, largest)
        step, count = 0.5, len(net.table_start) - 1
        while True:
            tables = rng.permutation(count)
            for _ in range(SWEEPS_PER_RUN):
                done = 0
                while (done := pass_beliefs(net, shifted, tables, step, done, SLICE_WORK)) < count:
                    yield None
                count_part(net, entries=3, slots=30)
                yield lifted_progress(task, reduction, _most_believed(net, shifted.unary))
            step = rng.uniform(0.2, 0.8)
            yield from copy_into(shifted.values, net.values)
            shifted.unary[:] = net.unary + rng.normal(0, rng.uniform(0, 0.3), len(net.unary))


def _most_believed(net: Network, beliefs: Floats) -> Ints:
    starts = net.state_start[:-1]
    is_best = ~(beliefs < np.maximum.reduceat(beliefs, starts).repeat(net.sizes))
    return np.maximum.reduceat(is_best * np.arange(len(beliefs)), starts) - starts
