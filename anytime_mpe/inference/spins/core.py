"""The core of a glass: what is left when spins with up to three neighbours are removed exactly."""

from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.spins.passes import over_nodes
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.spins.glass import Glass, Spins
from anytime_mpe.kernels.spins.stars import REMOVED, choose_stars, remove_stars, restore_stars

LEAST_SHRINKAGE = 0.02
WORK_PER_NODE, WORK_PER_CALL = 10, 10_000


@dataclass(frozen=True, slots=True)
class Core:
    """``glass`` scores as the whole does with the removed spins at their best, less a constant."""

    glass: Glass
    levels: list[tuple[Glass, Ints]]  # each larger glass, and its nodes' places in the next

    def lift(self, spins: Spins) -> Spins:
        for glass, place in reversed(self.levels):
            kept, spins = spins, np.empty(len(place), np.int8)
            restore_stars(glass, place, kept, spins)
            count(WORK_PER_CALL + WORK_PER_NODE * len(place))
        return spins

    def project(self, spins: Spins) -> Spins:
        """Of one assignment, or of a population."""
        for _, place in self.levels:
            spins = spins.compress(place != REMOVED, axis=-1)
            count(WORK_PER_CALL + spins.size)
        return spins


def core_of(glass: Glass, memory: MemoryBudget) -> Sliced[Core]:
    levels: list[tuple[Glass, Ints]] = []
    while nodes := len(glass.field):
        place = memory.empty(nodes, np.int64)
        kept = choose_stars(glass, place)
        count(WORK_PER_CALL + WORK_PER_NODE * nodes)
        if nodes - kept < LEAST_SHRINKAGE * nodes:
            break
        levels.append((glass, place))
        glass = yield from _without_stars(glass, place, kept, memory)
    return Core(glass, levels)


def _without_stars(glass: Glass, place: Ints, kept: int, memory: MemoryBudget) -> Sliced[Glass]:
    links = len(glass.neighbour)
    coupling = memory.empty(links, extra=8 * links + 24 * kept)
    rest = Glass(np.empty(kept), np.zeros(kept + 1, np.int64), np.empty(links, np.int64), coupling)
    yield from over_nodes(glass, 10, remove_stars, place, rest, np.full(kept, -1))
    used = rest.link_start[-1]
    return rest._replace(neighbour=rest.neighbour[:used], coupling=coupling[:used])
