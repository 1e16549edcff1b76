"""What the generators share: drawing sizes and tables, and turning them into an instance."""

from collections.abc import Iterable, Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.model.model import Model

Rng = np.random.Generator
MOST_ENTRIES = 1_500_000


class Instance(NamedTuple):
    model: Model
    findings: Findings


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def size_between(rng: Rng, low: int, high: float) -> int:
    """Log-uniform, so that each doubling is as likely as the next."""
    return int(log_uniform(rng, low, max(low, high) + 1))


def skewed_table(rng: Rng, shape: Sequence[int], skewness: float, determinism: float = 0) -> Floats:
    """Rows whose skewness has about this mean. A share ``determinism`` are certain instead."""
    rows, size = int(np.prod(shape[:-1])), shape[-1]
    peak = rng.beta(8 * skewness, 8 * (1 - skewness), (rows, 1)).clip(0, 1 - 1e-6)
    peak[rng.random(rows) < determinism] = 1.0
    rest = rng.dirichlet(np.full(size, 4.0), rows) if size > 2 else np.full((rows, size), 1 / size)
    table = (1 - peak) * rest
    table[np.arange(rows), rng.integers(size, size=rows)] += peak[:, 0]
    return table.reshape(shape)


class Families:
    """A Bayesian network, built a variable at a time."""

    def __init__(self) -> None:
        self.parents: list[Sequence[int]] = []
        self.tables: list[Floats] = []

    def add(self, parents: Sequence[int], table: ArrayLike) -> int:
        """Returns the new variable's number. It is the last axis of ``table``."""
        self.parents.append(parents)
        self.tables.append(np.asarray(table, np.float64))
        return len(self.tables) - 1

    def model(self) -> Model:
        scopes = [[*parents, child] for child, parents in enumerate(self.parents)]
        return Model(
            [table.shape[-1] for table in self.tables],
            np.cumsum([0, *map(len, scopes)]),
            [variable for scope in scopes for variable in scope],
            np.concatenate([table.ravel() for table in self.tables]),
            directed=True,
        )

    def observe(self, rng: Rng, variables: ArrayLike) -> Instance:
        """The evidence comes from a forward sample, so that it is possible."""
        states, draws = [0] * len(self.tables), rng.random(len(self.tables))
        for child in TopologicalSorter(dict(enumerate(self.parents))).static_order():
            totals = self.tables[child][tuple(states[p] for p in self.parents[child])].cumsum()
            states[child] = int(totals.searchsorted(draws[child] * totals[-1], "right"))
        return observing(self.model(), np.array(states), variables)


def observing(model: Model, states: Ints, variables: ArrayLike) -> Instance:
    observed, chosen = np.full(len(states), UNOBSERVED), np.asarray(variables, np.int64)
    observed[chosen] = states[chosen]
    return Instance(model, Findings(observed))


def some_of(rng: Rng, candidates: int | Sequence[int], share: float) -> Ints:
    shuffled = rng.permutation(candidates)
    return shuffled[: round(share * len(shuffled))]


def field(sizes: Ints, groups: Iterable[tuple[Ints, Floats]]) -> Instance:
    """A Markov network without evidence, from groups of equally long scopes and log10 tables."""
    scopes, tables = zip(*groups, strict=True)
    arities = np.concatenate([np.full(len(group), group.shape[1]) for group in scopes])
    model = Model(
        sizes,
        np.append(0, arities.cumsum()),
        np.concatenate([group.ravel() for group in scopes]),
        10 ** np.concatenate([group.ravel() for group in tables]),
    )
    return Instance(model, Findings(np.full(len(sizes), UNOBSERVED)))


def unary_tables(tables: Floats) -> tuple[Ints, Floats]:
    return np.arange(len(tables))[:, None], tables


def spin_field(
    rng: Rng, nodes: int, pairs: Ints, fields: tuple[float, float] = (0.03, 1)
) -> Instance:
    """Uniform couplings. The fields' strength, over theirs, is drawn from the range ``fields``."""
    strength = log_uniform(rng, 0.2, 7)
    couplings = rng.uniform(-1, 1, (len(pairs), 1)) * strength
    biases = rng.uniform(-1, 1, (nodes, 1)) * strength * log_uniform(rng, *fields)
    return field(
        np.full(nodes, 2), [unary_tables(biases * [1, -1]), (pairs, couplings * [1, -1, -1, 1])]
    )


def random_pairs(rng: Rng, nodes: int, density: float) -> Ints:
    return np.argwhere(np.triu(rng.random((nodes, nodes)) < density, 1))


def random_scopes(rng: Rng, nodes: int, count: int, length: int, reach: int) -> Ints:
    """A scope's variables differ, and lie within ``reach`` of each other."""
    offsets = np.sort(rng.integers(reach - length + 1, size=(count, length))) + np.arange(length)
    return (rng.integers(nodes, size=(count, 1)) + offsets) % nodes


def near_pairs(rng: Rng, nodes: int, dimensions: int, degree: float) -> Ints:
    """The closest pairs of random points, so many that a point has ``degree`` neighbours."""
    points = rng.random((nodes, dimensions))
    one, other = np.triu_indices(nodes, 1)
    distances = sum((axis[one] - axis[other]) ** 2 for axis in points.T)
    count = min(int(nodes * degree / 2), len(one) - 1)
    chosen = np.sort(np.argpartition(distances, count)[:count])
    return np.stack((one[chosen], other[chosen]), 1)


def lattice_pairs(shape: Sequence[int], wraps: bool) -> Ints:
    """The neighbouring cells of a grid or a torus."""
    cells = np.arange(np.prod(shape)).reshape(shape)
    turned = [cells.swapaxes(0, axis) for axis in range(len(shape))]
    pairs = [np.stack((own, np.roll(own, -1, 0)), -1)[: None if wraps else -1] for own in turned]
    return np.concatenate([own.reshape(-1, 2) for own in pairs])
