"""A point of a subproblem's cycle relaxation: a bound that is valid for any multipliers."""

import numpy as np

from anytime_mpe.inference.cycles.subproblem import Subproblem
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.cycles.ascent import subtract_multipliers
from anytime_mpe.kernels.cycles.pool import Cycles
from anytime_mpe.kernels.spins.glass import Spins

_ROUNDING = 8 * float(np.finfo(np.float64).eps)


class CycleRelaxation:
    """Relaxed products and multipliers. The bound is computed afresh from the multipliers alone.

    An assignment scores at most ``bound``, less twice the reduced weight of each edge whose
    product has the other sign. ``pace`` is a factor on the steps that follow from here.
    """

    def __init__(self, part: Subproblem, product: Floats, cycles: Cycles, pace: float) -> None:
        self.part, self.product, self.cycles, self.pace = part, product, cycles, pace
        self.reduced = part.graph.weight.copy()
        subtract_multipliers(cycles, self.reduced)
        moved = (cycles.multiplier * (np.diff(cycles.start) - 2)).sum()
        self.bound = part.constant + float(np.abs(self.reduced).sum() + moved) * (1 + _ROUNDING)

    def rounded(self) -> Spins:
        """The spins that follow a spanning tree of the products nearest to 1 or -1."""
        doubt = (255 * (1 - np.abs(self.product))).astype(np.uint8)
        return self.part.joined(doubt.argsort(kind="stable"), self.product)[1][:-1]

    def decided(self, score: float) -> Ints:
        """The edges whose product follows the reduced weight in any assignment above ``score``."""
        return np.flatnonzero(self.bound - 2 * np.abs(self.reduced) < score)

    def branching_edge(self) -> int:
        """One with a product near 0, between nodes that both have heavy edges."""
        graph, size = self.part.graph, self.part.nodes + 1
        strength = np.abs(graph.weight)
        load = np.bincount(graph.one, strength, size) + np.bincount(graph.other, strength, size)
        lighter = np.minimum(load[graph.one], load[graph.other]) * (strength > 0)
        return int((lighter * (1.001 - np.abs(self.product))).argmax())
