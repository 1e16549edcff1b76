"""A sum that threads share: the branches that are open, and the total of those that are done."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from anytime_mpe.inference.sums.branches import Branch
from anytime_mpe.jit import Floats

LEAF_COST = 2.0**26  # about that of a branch which is summed whole
HOPEFUL_POWER = 0.4


class OpenBranches:
    """Until the first branch is taken, any thread may offer a better order for the whole sum."""

    def __init__(self, root: Branch, has_zeros: bool) -> None:
        self.root: Branch | None = root
        self.log10_total = -math.inf
        self.weighted: Floats = np.zeros(len(root.sources))  # the marginals of that total
        self.threads = 0
        self.ordering_work = 0.0
        self._lock = threading.Lock()
        self._open, self._taken = [root], dict[int, Branch]()
        # Over all splits, in bits: by how much the branches have grown in number, and have shrunk.
        self._more, self._smaller = 2 * (HOPEFUL_POWER if has_zeros else 1.0), 2.0

    @property
    def is_done(self) -> bool:
        with self._lock:
            return not self._open and not self._taken

    def cost_left(self) -> float:
        """A guess at the entries of the cliques, if splitting goes on paying as it has so far."""
        with self._lock:
            costs = [own.order.cost for own in (*self._open, *self._taken.values())]
        power = min(self._more / self._smaller, 1.0)
        return sum(min(cost, LEAF_COST * (cost / LEAF_COST) ** power) for cost in costs)

    def offer(self, root: Branch, work: float) -> None:
        with self._lock:
            self.ordering_work += work
            if self.root and root.order.cost < self.root.order.cost:
                self.root = self._open[0] = root

    @contextmanager
    def take(self) -> Iterator[Branch | None]:
        """An open branch, if there is one. It is open again unless it is finished in the block."""
        with self._lock:
            self.root, branch = None, self._open.pop() if self._open else None
            if branch:
                self._taken[id(branch)] = branch
        try:
            yield branch
        finally:
            with self._lock:
                if branch and self._taken.pop(id(branch), None):
                    self._open.append(branch)

    def replace(self, branch: Branch, parts: list[Branch]) -> None:
        with self._lock:
            del self._taken[id(branch)]
            self._open += parts
            if parts:
                shrinking = [
                    branch.order.cost / max(own.order.cost, LEAF_COST / 4) for own in parts
                ]
                self._more += math.log2(len(parts))
                self._smaller += max(float(np.log2(shrinking).mean()), 0.0)

    def add(self, branch: Branch, log10_total: float, marginals: Floats) -> None:
        with self._lock:
            del self._taken[id(branch)]
            if log10_total > -math.inf:
                peak = max(log10_total, self.log10_total)
                old, new = 10 ** (self.log10_total - peak), 10 ** (log10_total - peak)
                self.weighted = (old * self.weighted + new * branch.lift(marginals)) / (old + new)
                self.log10_total = peak + math.log10(old + new)
