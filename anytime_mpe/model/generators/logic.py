"""Models that are mostly logic. Each has a planted solution, so its evidence is possible."""

from collections.abc import Iterable, Sequence
from itertools import combinations, groupby, product

import numpy as np
from numpy.typing import ArrayLike

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.model.generators.building import (
    Families,
    Instance,
    Rng,
    field,
    log_uniform,
    observing,
    random_scopes,
    size_between,
    some_of,
    unary_tables,
)

Clause = Sequence[int]
"""The literal ``v`` says that variable ``v`` is true, and ``~v`` that it is false."""
_MOST_ACHIEVERS = 6


def planning_formula(rng: Rng, scale: float) -> Instance:
    """A plan of fixed length. An action moves one object, while another stays in a given place."""
    objects, steps = size_between(rng, 7, 26 * scale**0.5), size_between(rng, 5, 16 * scale**0.5)
    places = int(rng.integers(3, 8))
    first = rng.integers(places, size=objects)
    last, actions = _actions(rng, first, places, steps)
    facts = np.arange((steps + 1) * objects * places).reshape(-1, objects, places)
    doings = facts.size + np.arange(steps * len(actions)).reshape(steps, -1)
    clauses: list[Clause] = [[facts[0, own, place]] for own, place in enumerate(first)]
    clauses += [[facts[-1, own, last[own]]] for own in some_of(rng, objects, rng.uniform(0.6, 1))]
    for whereabouts in facts.reshape(-1, places).tolist():
        clauses += [whereabouts, *_at_most_one(whereabouts)]
    for before, after, doing in zip(
        facts.tolist(), facts[1:].tolist(), doings.tolist(), strict=False
    ):
        causes = {key: [before[key[0]][key[1]]] for key in product(range(objects), range(places))}
        moves: list[list[int]] = [[] for _ in range(objects)]
        for action, (own, source, target, other, place) in zip(doing, actions, strict=True):
            needs = (
                before[own][source],
                after[own][target],
                before[other][place],
                after[other][place],
            )
            clauses += [[~action, fact] for fact in needs]
            causes[own, target].append(action)
            moves[own].append(action)
        clauses += [[~after[own][place], *ways] for (own, place), ways in causes.items()]
        clauses += [clause for own in moves for clause in _at_most_one(own)]
    return _with_priors(rng, facts.size + doings.size, clauses)


def _actions(rng: Rng, first: Ints, places: int, steps: int) -> tuple[Ints, list[tuple[int, ...]]]:
    """Where a random plan ends, and its actions among others."""
    state, objects = first.copy(), len(first)
    actions: list[tuple[int, ...]] = []
    achievers = np.zeros((objects, places), np.int64)

    def add(own: int, source: int, other: int, place: int) -> int:
        target = (source + int(rng.integers(1, places))) % places
        if achievers[own, target] == _MOST_ACHIEVERS:
            return source
        achievers[own, target] += 1
        actions.append((own, source, target, other, place))
        return target

    for _ in range(steps):
        moving, staying = np.array_split(rng.permutation(objects), 2)
        for own, other in zip(moving, rng.choice(staying, len(moving)), strict=True):
            state[own] = add(own, state[own], other, state[other])
    for _ in range(int(objects * places * rng.uniform(0.5, 2.5))):
        own, other = rng.choice(objects, 2, replace=False)
        add(own, int(rng.integers(places)), other, int(rng.integers(places)))
    return state, actions


def random_formula(rng: Rng, scale: float) -> Instance:
    """Random clauses of two to five literals, over variables that are close or anywhere."""
    nodes, length = size_between(rng, 50, 1500 * scale), int(rng.integers(3, 6))
    planted, reach = rng.integers(2, size=nodes), int(rng.choice([30, 100, nodes]))
    clauses: list[Clause] = []
    for own, density in ((2, rng.uniform(0, 1)), (length, rng.uniform(0.15, 0.55) * 2**length)):
        literals = _random_clauses(rng, nodes, int(density * nodes), own, min(reach, nodes))
        holds = np.where(literals < 0, 1 - planted[~literals], planted[literals]).any(axis=1)
        clauses += literals[holds].tolist()
    return _with_priors(rng, nodes, clauses)


def weighted_formula(rng: Rng, scale: float) -> Instance:
    """Weighted Max-3-SAT, with more clauses than can hold."""
    nodes = size_between(rng, 40, 1200 * scale)
    literals = _random_clauses(rng, nodes, int(nodes * rng.uniform(4, 9)), 3, nodes)
    costs = rng.integers(1, size_between(rng, 2, 20), (len(literals), 1)) * log_uniform(rng, 0.1, 1)
    return field(np.full(nodes, 2), [_clause_tables(literals, costs)])


def set_cover(rng: Rng, scale: float) -> Instance:
    """The cheapest sets that cover every element."""
    sets = size_between(rng, 60, 1500 * scale)
    covers = random_scopes(rng, sets, int(sets * rng.uniform(1, 5)), int(rng.integers(3, 8)), sets)
    prices = unary_tables(-rng.uniform(0.2, 2, (sets, 1)) * [0, 1])
    return field(np.full(sets, 2), [prices, _clause_tables(covers)])


def latin_square(rng: Rng, scale: float) -> Instance:
    """The best completion of a Latin square, where each cell has its own preferences."""
    side = size_between(rng, 7, 18 * scale**0.25)
    cells = np.arange(side * side).reshape(side, side)
    pairs = np.concatenate([own[:, np.argwhere(np.tri(side, k=-1))] for own in (cells, cells.T)])
    pairs = pairs.reshape(-1, 2)
    differing = np.tile(np.where(np.eye(side), -np.inf, 0), (len(pairs), 1, 1))
    likings = unary_tables(rng.normal(0, 0.5, (cells.size, side)))
    model = field(np.full(cells.size, side), [likings, (pairs, differing)]).model
    planted = np.add.outer(rng.permutation(side), rng.permutation(side)).ravel() % side
    return observing(model, planted, some_of(rng, cells.size, rng.uniform(0.2, 0.55)))


def circuit_network(rng: Rng, scale: float) -> Instance:
    """Gates that may be faulty, and then give either value. Inputs and outputs are observed."""
    gates, rate = size_between(rng, 150, 4000 * scale), log_uniform(rng, 0.005, 0.12)
    network, reach = Families(), log_uniform(rng, 20, 400)
    inputs = [network.add([], [0.5, 0.5]) for _ in range(8 + int(gates * rng.uniform(0.03, 0.15)))]
    wires, unread, spread = list(inputs), set(inputs), rng.choice([0, 0.5])
    parity_share = rng.choice([0, 0.1, 0.4])
    for _ in range(gates):
        back = rng.exponential(reach, rng.choice([1, 2, 2, 2, 2, 3, 4])).astype(int)
        sources = sorted({wires[~(own % len(wires))] for own in back.tolist()})
        if rng.random() < 0.7:  # or most gates would be outputs
            sources = sorted({min(unread), *sources[1:]})
        ones = np.indices([2] * len(sources)).sum(axis=0)
        output = ones % 2 if rng.random() < parity_share else ones >= rng.choice([1, len(sources)])
        sound = np.eye(2)[output ^ rng.integers(2)]
        prior = min(rate * rng.lognormal(0, spread), 0.4)
        health = network.add([], [1 - prior, prior])
        wires.append(network.add([health, *sources], [sound, np.full_like(sound, 0.5)]))
        unread = unread.difference(sources) | {wires[-1]}
    probed = some_of(rng, wires, rng.uniform(0.01, 0.1)).tolist()
    return network.observe(rng, sorted({*inputs, *unread, *probed}))


def _at_most_one(variables: Iterable[int]) -> list[Clause]:
    return [[~one, ~other] for one, other in combinations(variables, 2)]


def _random_clauses(rng: Rng, nodes: int, count: int, length: int, reach: int) -> Ints:
    variables = random_scopes(rng, nodes, count, length, reach)
    return np.where(rng.random(variables.shape) < 0.5, variables, ~variables)


def _clause_tables(literals: Ints, costs: ArrayLike = np.inf) -> tuple[Ints, Floats]:
    length = literals.shape[1]
    broken = (literals < 0) @ 2 ** np.arange(length)[::-1]
    tables = np.where(np.arange(2**length) == broken[:, None], np.negative(costs), 0.0)
    return np.maximum(literals, ~literals), tables


def _with_priors(rng: Rng, nodes: int, clauses: list[Clause]) -> Instance:
    chances = rng.uniform(0.05, rng.choice([0.5, 0.95]), nodes)
    priors = unary_tables(np.log10(np.stack((1 - chances, chances), 1)))
    by_length = groupby(sorted(clauses, key=len), len)
    groups = [_clause_tables(np.array(list(own))) for _, own in by_length]
    return field(np.full(nodes, 2), [priors, *groups])
