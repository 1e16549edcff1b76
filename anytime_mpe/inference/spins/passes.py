"""A pass over the nodes of a glass, in slices."""

from collections.abc import Callable

from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import UNCOUNTED_SLICE, count, pause
from anytime_mpe.kernels.spins.glass import Glass

WORK_PER_CALL = 10_000


def over_nodes(
    glass: Glass, link_work: int, kernel: Callable[..., None], *arguments: object
) -> Sliced[None]:
    """Call ``kernel(glass, *arguments, first, end)`` on one range of nodes after another."""
    nodes = len(glass.field)
    step = 1 + nodes * UNCOUNTED_SLICE // (2 * link_work * (len(glass.neighbour) + nodes))
    for first in range(0, nodes, step):
        end = min(first + step, nodes)
        kernel(glass, *arguments, first, end)
        links = int(glass.link_start[end] - glass.link_start[first])
        count(WORK_PER_CALL + link_work * (links + end - first))
        yield from pause()
