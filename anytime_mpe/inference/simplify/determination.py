"""The variables that others determine. Summing such a variable is the same as maximising it."""

import numpy as np

from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Flags, Floats
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.simplify.determination import Closure, spread

SLICE_WORK = 1_000_000


def determined(net: Network, given: Flags, unary: Floats | None = None) -> Sliced[Flags]:
    """The variables in which any two possible assignments agree, if they agree in ``given``.

    It may miss some. ``unary`` replaces the network's own, if more states are known to be dead.
    """
    unary = net.unary if unary is None else unary
    is_known = given | (np.diff(starts_of(unary > -np.inf)[net.state_start]) <= 1)
    unknown = np.diff(starts_of(~is_known[net.slot_variable])[net.slot_start])
    ready, waiting = (unknown == 1).nonzero()[0], np.empty(len(net.table_start), np.int64)
    waiting[0], waiting[1 : 1 + len(ready)] = len(ready), ready
    closure = Closure(is_known, unknown, waiting)
    count_pass(net, slots=5, calls=8)
    while True:
        count(SLICE_WORK - spread(net, unary, closure, SLICE_WORK))
        if not waiting[0]:
            return is_known
        yield
