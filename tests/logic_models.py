"""Seeded networks of Boolean gates, small enough to enumerate."""

import numpy as np

from anytime_mpe.model.model import Model


def gate_model(seed, directed=None, events=None, gates=None):
    """Gates with shared, repeated and negated inputs, beside some noisy and one-state variables.

    In a Markov network the gates may form cycles and share outputs, and there are clauses.
    """
    rng = np.random.default_rng([seed, 4])
    directed = rng.random() < 0.6 if directed is None else directed
    events, gates = events or rng.integers(2, 6), gates or rng.integers(5, 11)
    sizes = np.array([*rng.choice([1, 2, 2, 2, 2, 2, 2, 3], events), *[2] * gates])
    sizes[:2] = 2
    scopes = [[event] for event in range(events)]
    tables = [rng.dirichlet(np.ones(size)) for size in sizes[:events]]
    negated = rng.random(len(sizes)) < 0.3
    for gate in range(events, len(sizes)):
        is_loose = not directed and rng.random() < 0.3
        output = rng.choice(np.flatnonzero(sizes == 2)) if is_loose else gate
        others = [v for v in range(len(sizes) if is_loose else gate) if v != output]
        kind = rng.choice(["gate", "noisy", "clause"], p=[0.8, 0.1, 0.1])
        others = others if kind == "noisy" else [v for v in others if sizes[v] == 2]
        popularity = 1 / np.arange(1, len(others) + 1)
        count = min(len(others), rng.choice([1, 2, 2, 3, 4, 5]))
        inputs = rng.choice(others, count, replace=False, p=popularity / popularity.sum())
        table = np.zeros([*sizes[inputs], 2])
        if kind == "noisy":
            table = rng.dirichlet([1, 1], sizes[inputs]) * (rng.random(table.shape) < 0.8)
            table += table.sum(-1, keepdims=True) == 0
            table /= table.sum(-1, keepdims=True)
        else:
            odd, state = tuple(negated[inputs] ^ (rng.random(count) < 0.1)), rng.integers(2)
            table[..., state] = 1
            if kind == "clause" and not directed:
                table[..., 1 - state] = 1
            table[tuple(map(int, odd))] = np.eye(2)[1 - state]
        axes = np.arange(count + 1) if directed else rng.permutation(count + 1)
        scopes.append(np.append(inputs, output)[axes])
        tables.append(table.transpose(axes).ravel())
    starts = np.cumsum([0, *map(len, scopes)])
    return Model(
        sizes, starts, np.concatenate(scopes), np.concatenate(tables), directed=bool(directed)
    )
