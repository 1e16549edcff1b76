"""Follows the arcs among the variables that a sum leaves out."""

from anytime_mpe.jit import Floats, kernel
from anytime_mpe.kernels.network import Network
from anytime_mpe.kernels.tables.directed_graph import Leaves


@kernel
def deepen(net: Network, leaves: Leaves, depths: Floats) -> None:
    """Make each of ``leaves`` deeper than its parents, which may be infinitely deep."""
    for place in range(len(leaves.tables) - 1, -1, -1):
        leaf, table = leaves.variables[place], leaves.tables[place]
        for slot in range(net.slot_start[table], net.slot_start[table + 1]):
            if net.slot_variable[slot] != leaf:
                depths[leaf] = max(depths[leaf], depths[net.slot_variable[slot]] + 1)
