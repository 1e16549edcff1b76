"""The order in which to multiply a region's tables, two at a time."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

Scope = frozenset[int]
TERMS_PER_PRODUCT = 40  # what a contraction costs beside its terms
ONE = -1  # the number of the table that holds only 1
_PARTNERS = 12  # how many of the next smallest tables are tried for a product


class Product(NamedTuple):
    """The given tables are numbered first, and then the results."""

    a: int
    b: int
    scope: Scope


class ProductOrder:
    """Variable elimination, with the smallest bucket first. Only ``kept`` is not summed out.

    It gives up once ``terms`` is past ``most_terms``.
    """

    def __init__(
        self, scopes: Sequence[Scope], kept: Scope, sizes: Mapping[int, int], most_terms: float
    ) -> None:
        self.products: list[Product] = []
        self.terms = 0
        self._scopes, self._kept, self._sizes = list(scopes), kept, sizes
        self._known_sizes: dict[Scope, int] = {}
        self._live = set(range(len(scopes)))
        self._buckets: dict[int, set[int]] = defaultdict(set)
        for number, scope in enumerate(scopes):
            for node in scope:
                self._buckets[node].add(number)
        queue = sorted((self._bucket_size(node), -node) for node in self._buckets.keys() - kept)
        while queue and self.terms <= most_terms:
            size, rank = heapq.heappop(queue)
            node = -rank  # of equal buckets, that of a belief's fastest node
            if not self._buckets[node]:
                continue
            if (now := self._bucket_size(node)) > size:
                heapq.heappush(queue, (now, rank))
            else:
                self._multiply(self._buckets[node])
        if self.terms <= most_terms and (len(self._live) > 1 or not self.products):
            self._multiply(self._live)

    def _size(self, scope: Scope) -> int:
        if (size := self._known_sizes.get(scope)) is None:
            size = self._known_sizes[scope] = math.prod(map(self._sizes.__getitem__, scope))
        return size

    def _bucket_size(self, node: int) -> int:
        return self._size(frozenset().union(*map(self._scopes.__getitem__, self._buckets[node])))

    def _multiply(self, numbers: set[int]) -> None:
        scopes = self._scopes
        waiting = sorted((self._size(scopes[number]), number) for number in numbers)
        if len(waiting) == 1:
            self._add(waiting[0][1], ONE)
        while len(waiting) > 1:
            scope = scopes[smallest := waiting.pop(0)[1]]
            partner = waiting[0]
            if not scope <= scopes[partner[1]]:  # or none could do better
                partner = min(
                    waiting[:_PARTNERS], key=lambda pair: self._size(scope | scopes[pair[1]])
                )
            waiting.remove(partner)
            self._add(partner[1], smallest)
            waiting.append((self._size(scopes[-1]), len(scopes) - 1))
            waiting.sort()

    def _add(self, a: int, b: int) -> None:
        joint = self._scopes[a] if b == ONE else self._scopes[a] | self._scopes[b]
        self.terms += self._size(joint) + TERMS_PER_PRODUCT
        for node in joint:
            self._buckets[node] -= {a, b}
        scope = frozenset(node for node in joint if self._buckets[node] or node in self._kept)
        for node in scope:
            self._buckets[node].add(len(self._scopes))
        self._live -= {a, b}
        self._live.add(len(self._scopes))
        self._scopes.append(scope)
        self.products.append(Product(a, b, scope))
