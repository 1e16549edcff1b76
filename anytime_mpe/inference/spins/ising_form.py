"""Rewrites a network of two-state variables, without zeros, as a glass with the same optimum."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.network import Network, starts_of
from anytime_mpe.kernels.spins.glass import Glass, Spins

LARGEST_SCOPE = 4
TABLES_AT_ONCE = 2**13
_NEGLIGIBLE = 1e-13
_BYTES_PER_EDGE = 128
_UP = -1  # stands for a spin that is always 1: a field is a coupling to it


def has_ising_form(net: Network) -> bool:
    return bool(
        net.sizes.max(initial=0) <= 2
        and np.diff(net.slot_start).max(initial=0) <= LARGEST_SCOPE
        and net.values.min(initial=0.0) > -np.inf
    )


@dataclass(frozen=True, slots=True)
class IsingForm:
    """The first nodes are the variables, with spin 1 for state 0. The rest are auxiliary."""

    glass: Glass
    variables: int
    constant: float  # what the network scores above the glass, rounded up

    def states(self, spins: Spins) -> Ints:
        return (spins[: self.variables] < 0).astype(np.int64)

    def spins(self, states: Ints) -> Spins:
        """With each auxiliary spin at its best."""
        field, link_start, neighbour, coupling = self.glass
        spins, first = 1 - 2 * states, link_start[self.variables]
        pulls = coupling[first:] * spins[neighbour[first:]]
        pull = np.add.reduceat(pulls, link_start[self.variables : -1] - first)
        auxiliary = np.where(field[self.variables :] + pull < 0, -1, 1)
        return np.concatenate((spins, auxiliary)).astype(np.int8)


class _Terms:
    """Collects products of spins as edges."""

    def __init__(self, nodes: int, memory: MemoryBudget) -> None:
        self.nodes, self._memory = nodes, memory
        self.edges: list[tuple[Ints, Ints, Floats]] = []
        self.constant = 0.0

    def add(self, factors: list[Ints], weights: Floats) -> None:
        """Add ``weights[i]`` times the product of the spins that ``factors`` have at ``i``."""
        kept = np.abs(weights) > _NEGLIGIBLE
        self.constant += np.abs(weights[~kept]).sum()
        if not kept.any():
            return
        factors, weights = [factor[kept] for factor in factors], weights[kept]
        if len(factors) % 2:
            factors.append(np.full(len(weights), _UP))
        if len(factors) == 2:
            self._memory.hold(weights, _BYTES_PER_EDGE * len(weights))
            self.edges.append((factors[0], factors[1], weights))
        else:
            self._add_fourfold(factors, weights)

    def _add_fourfold(self, factors: list[Ints], weights: Floats) -> None:
        """For spins, -abcd = 2|a + b + c + d| - (ab + ac + ad + bc + bd + cd) - 3.

        An auxiliary spin that multiplies the sum takes its sign, and so gives the absolute value.
        """
        auxiliary = self.nodes + np.arange(len(weights))
        self.nodes += len(weights)
        signs, strength = [1.0, 1.0, 1.0, -np.sign(weights)], np.abs(weights)
        self.constant -= 3 * strength.sum()
        for factor, sign in zip(factors, signs, strict=True):
            self.add([auxiliary, factor], 2 * strength * sign)
        for one, other in combinations(range(4), 2):
            self.add([factors[one], factors[other]], -strength * signs[other])


def ising_form(net: Network, memory: MemoryBudget) -> Sliced[IsingForm]:
    """``net`` is restricted, and `has_ising_form`. Two nodes may have several edges."""
    variables, arities = len(net.sizes), np.diff(net.slot_start)
    terms = _Terms(variables, memory)
    terms.add([np.arange(variables)], (net.unary[::2] - net.unary[1::2]) / 2)
    for arity in range(2, LARGEST_SCOPE + 1):
        tables = np.flatnonzero(arities == arity)
        for first in range(0, len(tables), TABLES_AT_ONCE):
            _expand(net, tables[first : first + TABLES_AT_ONCE], arity, terms)
            yield
    no_edges = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    one, other, weights = map(np.concatenate, zip(no_edges, *terms.edges, strict=True))
    is_edge = other != _UP
    field = np.bincount(one[~is_edge], weights[~is_edge], terms.nodes).astype(np.float64)
    one, other, weights = one[is_edge], other[is_edge], weights[is_edge]
    yield
    owners = np.concatenate((one, other))
    links = owners.argsort(kind="stable")
    yield
    link_start = starts_of(np.bincount(owners, minlength=terms.nodes))
    neighbour, coupling = np.concatenate((other, one))[links], np.tile(weights, 2)[links]
    glass = Glass(field, link_start, neighbour, coupling)
    memory.hold(field, sum(array.nbytes for array in glass))
    return IsingForm(glass, variables, float(net.constant + net.unary.sum() / 2 + terms.constant))


def _expand(net: Network, tables: Ints, arity: int, terms: _Terms) -> None:
    """The Walsh expansion: a table is a weighted sum of the products of its spins."""
    entries = [net.values[net.table_start[tables] + entry] for entry in range(2**arity)]
    scope = [net.slot_variable[net.slot_start[tables] + slot] for slot in range(arity)]
    terms.constant += np.sum(entries) / 2**arity
    for subset in range(1, 2**arity):
        weights = np.zeros(len(tables))
        for entry, values in enumerate(entries):
            weights += values * (-1) ** (entry & subset).bit_count()
        factors = [scope[slot] for slot in range(arity) if subset >> (arity - 1 - slot) & 1]
        terms.add(factors, weights / 2**arity)
