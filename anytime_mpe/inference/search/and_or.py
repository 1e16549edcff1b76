"""Drives AND/OR search over one mini-bucket elimination."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import EliminationOrder
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.inference.work import count, count_pass
from anytime_mpe.jit import Ints
from anytime_mpe.kernels.network import score
from anytime_mpe.kernels.search import and_or
from anytime_mpe.kernels.search.and_or import Search
from anytime_mpe.kernels.search.pseudo_tree import build_pseudo_tree
from anytime_mpe.kernels.search.shedding import shed_states

SLICE_WORK = 600_000
_WORK_PER_CACHE_ENTRY = 1500
_LARGEST_CACHE = 2**23
_CLEARED_PER_SLICE = 2**16
_MOST_CELLS = 2**30
_MOST_AXES = 30


class AndOrSearch:
    """``eliminator`` has sent its messages along ``order``; ``work`` sizes the cache.

    Run `clear_cache` first. The cache then serves every bottom-up pass and probe.
    """

    def __init__(
        self, eliminator: Eliminator, order: EliminationOrder, memory: MemoryBudget, work: float
    ) -> None:
        self.eliminator = eliminator
        self._memory = memory
        self.order, self._order = order, order.variables
        self._tree = build_pseudo_tree(eliminator.layout, order.context_start, order.contexts)
        self._layout = eliminator.layout._replace(unary=eliminator.layout.unary.copy())
        self._cached = self._tree.nodes["cached"].copy()
        count_pass(eliminator.net, slots=40, calls=40)
        nodes, states = len(self._tree.nodes), len(eliminator.layout.unary)
        views = eliminator.layout.views[: eliminator.totals["views"]]
        entries = min(work / _WORK_PER_CACHE_ENTRY, _LARGEST_CACHE, memory.available / 64)
        cache_size = 1 << max(8, int(entries).bit_length() - 1)
        self._search = Search(
            place=np.zeros(1, and_or.PLACE),
            frames=np.empty(nodes, and_or.FRAME),
            cache=memory.empty(cache_size, and_or.ENTRY),
            cells=memory.empty(2 * cache_size + 4 * nodes, and_or.CELL),
            choices=np.zeros(nodes, np.int64),
            solution=np.zeros(nodes, np.int64),
            rank_of_state=np.arange(nodes).repeat(eliminator.layout.buckets["size"][:nodes]),
            own_scores=np.empty(states),
            estimates=np.empty(states),
            message_entries=np.empty(len(views), np.int64),
            message_values=np.empty(len(views)),
            stack=np.empty(2 * nodes + 2, np.int64),
        )
        is_constant = views["start"] == views["end"]
        self._search.message_values[is_constant] = eliminator.messages[views["offset"][is_constant]]
        self._estimate = eliminator.total()
        self.bound = eliminator.net.constant + self._estimate
        self.work = 0
        self.finished = False

    def clear_cache(self) -> Sliced[None]:
        """Touching fresh memory is slow, so it is done here in slices and not during a search."""
        for start in range(0, len(self._search.cache), _CLEARED_PER_SLICE):
            self._search.cache["owner"][start : start + _CLEARED_PER_SLICE] = 0
            count(10 * min(_CLEARED_PER_SLICE, len(self._search.cache)))
            yield

    def start_bottom_up(self, states: Ints) -> None:
        """Begin to make optimal an assignment above zero."""
        self._search.solution[:-1] = self._search.choices[:-1] = states[self._order]
        self._start(0, probing=False)

    def start_probe(self, threshold: float) -> None:
        """Begin to look for the optimum, on the guess that it is above ``threshold``."""
        root = self._search.frames[-1]
        root["estimate"] = self._estimate
        root["threshold"] = threshold - self.eliminator.net.constant
        self._start(len(self._order), probing=True)

    def start_subproblem(self, prefix: NDArray[Any], threshold: float) -> None:
        """As `start_probe`, with these first states on the main path. So `bound` is its own."""
        self._confine(prefix)
        self.bound = np.inf
        self.start_probe(threshold)

    def prefixes(self, most: int) -> Ints:
        """A row for each assignment of as many first nodes of the main path as have so few."""
        sizes = self._layout.buckets["size"][self._main_path[1 : 1 + _MOST_AXES]]
        sizes = sizes[np.log2(sizes).cumsum() <= np.log2(most)]
        return np.indices(sizes).reshape(len(sizes), sizes.prod()).T

    def shed(self, prefix: NDArray[Any], wanted: int) -> tuple[list[Ints], bool]:
        """Split the subproblem in hand: see `shedding.shed_states`.

        Returns the prefix of the part in hand and those of the others, deepest first.
        """
        path, search, fixed = self._main_path, self._search, 1 + len(prefix)
        shed = np.empty(2 * (wanted + len(search.estimates)), np.int64)
        many, depth, goes_on = shed_states(self._layout, search, path, fixed, wanted, shed)
        self._confine(in_hand := np.append(prefix, search.choices[path[fixed:depth]]))
        others = shed[: 2 * many].reshape(-1, 2)[::-1]
        return [in_hand, *[np.append(in_hand[: own - 1], state) for own, state in others]], goes_on

    def step(self) -> Ints | None:
        """Search for a slice. Returns a solution if one was improved, or proved optimal."""
        eliminator, search, place = self.eliminator, self._search, self._search.place[0]
        net = eliminator.net
        status, left = and_or.search_tree(
            net.values, self._layout, eliminator.messages, self._tree, search, SLICE_WORK
        )
        self.work += SLICE_WORK - left
        count(1.2 * (SLICE_WORK - left))
        self.finished = status == and_or.FINISHED
        if status == and_or.OUT_OF_CELLS:
            self._make_room()
        if self.finished and place["probing"] and not place["improved"]:
            self.bound = min(self.bound, net.constant + float(search.frames[-1]["failed"]))
            return None
        if not (self.finished or place["improved"]):
            return None
        place["improved"] = 0
        choices = np.where(self._tree.nodes["split"], search.solution, -1)[:-1]
        states = np.empty_like(self._order)
        states[self._order] = eliminator.decode(choices)
        if self.finished or place["probing"]:
            self.bound, self.finished = score(net, states), True
        return states

    @cached_property
    def _main_path(self) -> Ints:
        """From the root down through the largest subtrees, as far as they need search."""
        nodes = self._tree.nodes
        return ((nodes["light_above"] == len(nodes) - 1) & nodes["split"]).nonzero()[0][::-1].copy()

    def _confine(self, prefix: NDArray[Any]) -> None:
        layout, ranks = self._layout, self._main_path[1 : 1 + len(prefix)]
        is_free = np.ones(len(self._cached), np.bool_)
        is_free[ranks] = False
        is_allowed = is_free[self._search.rank_of_state]
        is_allowed[layout.buckets["unary"][ranks] + prefix] = True
        layout.unary[:] = np.where(is_allowed, self.eliminator.layout.unary, -np.inf)
        self._tree.nodes["cached"] = self._cached & is_free  # or it would not hold for the others
        count(20_000 + 2 * len(layout.unary))

    def _start(self, top: int, probing: bool) -> None:
        place = self._search.place[0]
        place["top"], place["node"], place["probing"], place["improved"] = top, -1, probing, 0
        self.finished = False

    def _make_room(self) -> None:
        search = self._search
        if len(search.cells) < min(_MOST_CELLS, self._memory.available / 32):
            cells = self._memory.empty(2 * len(search.cells), and_or.CELL)
            cells.view(np.int64)[: len(search.cells)] = search.cells.view(np.int64)
            self._search = search._replace(cells=cells)
            return
        # Drop every solution, and with them the cache's exact values and the top node's progress.
        search.cache["cell"] = and_or.NO_CELL
        search.place["cells"], search.place["node"] = 0, -1
