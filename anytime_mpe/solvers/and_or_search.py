"""Drives AND/OR search over one mini-bucket elimination."""

import numpy as np

from anytime_mpe.jit import Ints
from anytime_mpe.kernels import and_or
from anytime_mpe.kernels.and_or import Search
from anytime_mpe.kernels.pseudo_tree import build_pseudo_tree
from anytime_mpe.solvers.elimination import Eliminator
from anytime_mpe.solvers.memory import MemoryBudget
from anytime_mpe.solvers.ordering import Order

SLICE_WORK = 600_000
_WORK_PER_CACHE_ENTRY = 1500
_LARGEST_CACHE = 2**23
_MOST_CELLS = 2**30


class AndOrSearch:
    """``eliminator`` has sent its messages along ``order``; ``work`` sizes the cache."""

    def __init__(
        self, eliminator: Eliminator, order: Order, memory: MemoryBudget, work: float
    ) -> None:
        self._eliminator = eliminator
        self._memory = memory
        self._order = order.variables
        self._tree = build_pseudo_tree(eliminator.layout, order.context_start, order.contexts)
        count, states = len(self._order), len(eliminator.net.unary)
        views = eliminator.layout.views[: eliminator.totals["views"]]
        entries = min(work / _WORK_PER_CACHE_ENTRY, _LARGEST_CACHE, memory.available / 64)
        cache_size = 1 << max(8, int(entries).bit_length() - 1)
        self._search = Search(
            place=np.zeros(1, and_or.PLACE),
            frames=np.empty(count, and_or.FRAME),
            cache=memory.zeros(cache_size, and_or.ENTRY),
            cells=memory.empty(2 * cache_size + 4 * count, and_or.CELL),
            choices=np.zeros(count, np.int64),
            solution=np.zeros(count, np.int64),
            rank_of_state=np.arange(count).repeat(eliminator.net.sizes[self._order]),
            own_scores=np.empty(states),
            estimates=np.empty(states),
            message_entries=np.empty(len(views), np.int64),
            message_values=np.empty(len(views)),
            stack=np.empty(2 * count + 2, np.int64),
        )
        is_constant = views["start"] == views["end"]
        self._search.message_values[is_constant] = eliminator.messages[views["offset"][is_constant]]
        self.finished = False

    @property
    def impossible(self) -> bool:
        return bool(self._search.place["impossible"][0])

    def start_from(self, states: Ints | None) -> None:
        """Begin again, keeping the cache, from an assignment above zero or from none."""
        search, place = self._search, self._search.place[0]
        place["top"], place["node"], place["roots_only"] = 0, -1, states is None
        if states is not None:
            search.solution[:] = search.choices[:] = states[self._order]

    def step(self) -> Ints | None:
        """Search for a slice. Returns the known solution if it has changed, or is now optimal."""
        eliminator, search, place = self._eliminator, self._search, self._search.place[0]
        status = and_or.search_tree(
            eliminator.net.values,
            eliminator.layout,
            eliminator.messages,
            self._tree,
            search,
            SLICE_WORK,
        )
        self.finished = status == and_or.FINISHED
        if status == and_or.OUT_OF_CELLS:
            self._make_room()
        if not (self.finished or place["improved"]) or self.impossible:
            return None
        place["improved"] = 0
        states = np.empty_like(self._order)
        states[self._order] = eliminator.decode(
            np.where(self._tree.nodes["split"], search.solution, -1)
        )
        return states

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
