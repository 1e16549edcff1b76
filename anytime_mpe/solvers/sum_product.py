"""The solver ``sum-product``: a first estimate of posteriors, by loopy belief propagation."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.objectives import Marginals
from anytime_mpe.inference.simplify.lifting import IMPOSSIBLE
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.sums.relevance import relevant
from anytime_mpe.inference.task import Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.inference.work import count_part, count_pass
from anytime_mpe.jit import Floats
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.sums import sum_product
from anytime_mpe.kernels.sums.sum_product import CHANGE, LOG10_EVIDENCE, Messages

SLICE_WORK, WORK_PER_ENTRY, WORK_PER_SLOT = 2_000_000, 6, 50
LEAST_WORK_FOR_A_REPORT = 500_000  # a single sweep has hardly spread the findings
UNDAMPED_SWEEPS, MOST_SWEEPS, DAMPED_STEP = 8, 128, 0.5
CONVERGED = 1e-5
EAGER_SWEEPS, LATER_PROMISE = 4, 0.05  # after its first estimates, sampling matters more
# It has no way to know its error.
CONVERGED_DOUBT, UNCONVERGED_DOUBT = 0.2, 0.5


@dataclass(frozen=True, slots=True)
class SumProduct:
    """Sweeps the tables forward and back until the messages settle (Pearl, 1988)."""

    traits = Traits(one_copy=True, answers=(Marginals,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        if (part := (yield from relevant(task, with_targets=True))) is None:
            yield IMPOSSIBLE
            return
        net = part.reduction.net
        messages, scales = _start(net, task.memory), np.empty(len(net.table_start) - 1)
        yield from _scale(net, messages, scales)
        sweep_work = WORK_PER_ENTRY * len(net.values) + WORK_PER_SLOT * len(net.slot_variable)
        for sweep in range(1, MOST_SWEEPS + 1):
            task.promise = 1.0 if sweep <= EAGER_SWEEPS else LATER_PROMISE
            has_converged = yield from _sweep(net, messages, sweep)
            is_due = sweep >= EAGER_SWEEPS or sweep * sweep_work >= LEAST_WORK_FOR_A_REPORT
            if has_converged or (is_due and sweep.bit_count() == 1):
                peaks = scaling.peaks(net, messages.beliefs)
                if peaks.min(initial=0.0) == -np.inf or scales.min(initial=0.0) == -np.inf:
                    yield IMPOSSIBLE
                    return
                count_pass(net, slots=35, calls=30)
                beliefs = 10 ** scaling.below_peaks(net, messages.beliefs)
                terms = scaling.log10_sums(net, messages.beliefs).sum()
                bethe = net.constant + scales.sum() + messages.totals[LOG10_EVIDENCE] + terms
                doubt = CONVERGED_DOUBT if has_converged else UNCONVERGED_DOUBT
                yield Progress(beliefs=part.beliefs(part.lift(beliefs), float(bethe), doubt))
            if has_converged:
                return


def sweeps(net: Network, memory: MemoryBudget, most: int) -> Sliced[Floats]:
    """The messages from the tables, once they have settled or after ``most`` sweeps."""
    messages, scales = _start(net, memory), np.empty(len(net.table_start) - 1)
    yield from _scale(net, messages, scales)
    for sweep in range(1, most + 1):
        if (yield from _sweep(net, messages, sweep)):
            break
    return messages.sent


def _scale(net: Network, messages: Messages, scales: Floats) -> Sliced[None]:
    done = 0
    while done < len(scales):
        done = sum_product.scale_tables(net, messages.potentials, scales, done, SLICE_WORK)
        count_part(net, entries=5, slots=10)
        yield


def _sweep(net: Network, messages: Messages, sweep: int) -> Sliced[bool]:
    """Returns whether the messages have settled."""
    tables = np.arange(len(net.table_start) - 1)[:: -1 if sweep % 2 else 1].copy()
    step = 1.0 if sweep <= UNDAMPED_SWEEPS else DAMPED_STEP
    messages.totals[:], done = 0.0, 0
    while done < len(tables):
        done = sum_product.update_tables(net, messages, tables, step, done, SLICE_WORK)
        count_part(net, entries=WORK_PER_ENTRY, slots=WORK_PER_SLOT)
        yield
    return bool(messages.totals[CHANGE] < CONVERGED)


def _start(net: Network, memory: MemoryBudget) -> Messages:
    start = starts_of(net.sizes[net.slot_variable])
    widest = np.diff(start[net.slot_start]).max(initial=0)
    extra = array_bytes(net, variables=3, states=4, tables=3, slots=2)
    return Messages(
        potentials=memory.empty(len(net.values), extra=extra),
        start=start,
        sent=memory.zeros(start[-1]),
        beliefs=net.unary.copy(),
        received=np.empty(widest),
        sums=np.empty(widest),
        products=np.empty(64),
        digits=np.empty(64, np.int64),
        totals=np.zeros(2),
    )
