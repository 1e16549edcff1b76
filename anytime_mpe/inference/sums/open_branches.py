"""A sum that threads share: the branches that are open, and the total of those that are done."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from anytime_mpe.inference.sums.branches import Branch
from anytime_mpe.jit import Floats

LEAF_COST = 2.0**28  # about that of a branch which is summed whole
HOPEFUL_POWER = 0.4


class OpenBranches:
    """Until the first branch is taken, any thread may offer a better order for the whole sum.

    Attributes
    ----------
    log10_total
        Of the branches that have been summed, although their marginals may be still to come.
    cost_left
        A guess at the clique entries of the others, if splitting goes on paying as it has so far.
    """

    def __init__(self, root: Branch, has_zeros: bool) -> None:
        self.root: Branch | None = root
        self.has_zeros = has_zeros
        self.log10_total = -math.inf
        self.weighted: Floats = np.zeros(len(root.sources))  # the finished branches' marginals
        self.threads = 0
        self.ordering_work = self.cost_left = 0.0
        self._lock = threading.Lock()
        self._open, self._taken = [root], dict[int, Branch]()
        self._unsummed = {id(root): root.order.cost}
        self._log10_finished = -math.inf
        # Over all splits, in bits: by how much the branches have grown in number, and have shrunk.
        self._more, self._smaller = 2 * (HOPEFUL_POWER if has_zeros else 1.0), 2.0
        self._guess_cost()

    @property
    def is_summed(self) -> bool:
        with self._lock:
            return not self._unsummed

    @property
    def is_done(self) -> bool:
        with self._lock:
            return not self._open and not self._taken

    @property
    def has_idle_threads(self) -> bool:
        with self._lock:
            return len(self._open) + len(self._taken) < self.threads

    def offer(self, root: Branch, work: float) -> None:
        with self._lock:
            self.ordering_work += work
            if self.root and root.order.cost < self.root.order.cost:
                self.root = self._open[0] = root
                self._unsummed = {id(root): root.order.cost}
                self._guess_cost()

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
            self._open += sorted(parts, key=lambda part: part.order.cost)
            if self._unsummed.pop(id(branch), None) is not None:  # else its total is in already
                self._unsummed |= {id(part): part.order.cost for part in parts}
            if parts:
                costs = np.maximum([part.order.cost for part in parts], LEAF_COST / 4)
                self._more += math.log2(len(parts))
                self._smaller += max(float(np.log2(branch.order.cost / costs).mean()), 0.0)
            self._guess_cost()

    def add_total(self, branch: Branch, log10_total: float) -> None:
        with self._lock:
            if self._unsummed.pop(id(branch), None) is not None:
                self.log10_total = _log10_sum(self.log10_total, log10_total)
                self._guess_cost()

    def finish(self, branch: Branch, log10_total: float, marginals: Floats) -> None:
        with self._lock:
            del self._taken[id(branch)]
            if log10_total > -math.inf:
                both = _log10_sum(self._log10_finished, log10_total)
                old, new = 10 ** (self._log10_finished - both), 10 ** (log10_total - both)
                self.weighted = old * self.weighted + new * branch.lift(marginals)
                self._log10_finished = both

    def _guess_cost(self) -> None:
        power, costs = min(self._more / self._smaller, 1.0), self._unsummed.values()
        self.cost_left = sum(min(cost, LEAF_COST * (cost / LEAF_COST) ** power) for cost in costs)


def _log10_sum(first: float, second: float) -> float:
    return float(np.logaddexp(first * math.log(10), second * math.log(10))) / math.log(10)
