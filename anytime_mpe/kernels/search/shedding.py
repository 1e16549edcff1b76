"""Takes untried states out of a running AND/OR probe, for other workers to search."""

import numpy as np

from anytime_mpe.jit import Ints, kernel
from anytime_mpe.kernels.elimination.buckets import Layout
from anytime_mpe.kernels.search.and_or import NO_CELL, Search


@kernel
def shed_states(
    layout: Layout, search: Search, path: Ints, fixed: int, wanted: int, shed: Ints
) -> tuple[int, int, bool]:
    """Go down ``path`` until about ``wanted`` states are shed below its ``fixed`` first nodes.

    ``path`` has the root, and then each node's last child. So the thresholds on it are exact, and
    what falls short of them is worse than the answer. ``shed`` gets a depth and a state for each.
    Returns how many, how many nodes are now left with one state, and whether the probe goes on.
    It is cut short where it has found a better solution, which it then hands up at once.
    """
    place, count = search.place[0], 0
    for depth in range(len(path)):
        rank = path[depth]
        frame, bucket = search.frames[rank], layout.buckets[rank]
        if place["node"] < 0 or frame["child"] < 0 or count >= wanted:
            return count, max(depth, fixed), True
        if depth >= fixed:
            for state in range(bucket["size"]):
                if search.estimates[bucket["unary"] + state] > frame["threshold"]:
                    search.estimates[bucket["unary"] + state] = -np.inf
                    shed[2 * count], shed[2 * count + 1] = depth, state
                    count += 1
            if frame["best"] != NO_CELL:
                frame["child"], frame["total"], place["node"] = -1, -np.inf, rank
                return count, depth + 1, False
        if place["node"] == rank or depth + 1 == len(path) or frame["child"] != path[depth + 1]:
            return count, max(depth + 1, fixed), True
    return count, fixed, True
