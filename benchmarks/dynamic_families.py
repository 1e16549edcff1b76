"""Dynamic networks that are small enough to filter exactly. Each hides F0, F1... and shows S0..."""

from functools import partial

import numpy as np

import anytime_mpe as mpe


def _model(tables, sensors, states=2):
    """``sensors`` has the hidden parents and the table of each."""
    for at, (parents, table) in enumerate(sensors):
        for step in (0, 1):
            names = [f"F{p}" if f"F{p}" in tables else f"F{p}_{step}" for p in parents]
            tables[f"S{at}_{step}"] = names, table
    return mpe.Model.bayesian(dict.fromkeys(tables, tuple("abc"[:states])), tables)


def _noisy_or(*chances_to_stay_off):
    leak, *causes = chances_to_stay_off
    off = leak * np.prod(np.meshgrid(*([1, cause] for cause in causes), indexing="ij"), axis=0)
    return np.stack([off, 1 - off], -1)


def coupled(seed, units=13, states=2, staying=0.9, zeros=0.0):
    """Each chain either stays, or follows itself and two others by a random table."""
    rng, tables, sensors = np.random.default_rng(seed), {}, []
    for at in range(units):
        parents = [at, *rng.choice(np.delete(np.arange(units), at), 2, replace=False)]
        moves = (1 - staying) * rng.dirichlet([0.5] * states, [states] * 3)
        tables[f"F{at}_0"] = [], np.ones(states) / states
        stays = staying * np.eye(states)[:, None, None]
        tables[f"F{at}_1"] = [f"F{parent}_0" for parent in parents], stays + moves
        seen = rng.dirichlet([0.7] * states, [states] * 2)
        seen *= (rng.random(seen.shape) >= zeros) | (seen == seen.max(-1, keepdims=True))
        sensors.append((rng.choice(units, 2, replace=False), seen / seen.sum(-1, keepdims=True)))
    return _model(tables, sensors, states)


def spreading(seed, units=13):
    """A fault may pass to the next unit of a ring, and to one other."""
    rng, tables = np.random.default_rng(seed), {}
    for at in range(units):
        parents = (at + np.array([0, 1, rng.integers(2, units)])) % units
        tables[f"F{at}_0"] = [], [0.99, 0.01]
        tables[f"F{at}_1"] = [f"F{p}_0" for p in parents], _noisy_or(0.998, 0.05, 0.97, 0.98)
    return _model(
        tables, [((at, (at + 5) % units), _noisy_or(0.95, 0.3, 0.5)) for at in range(units)]
    )


def lasting(seed, units=14):
    """Faults that never change, so that an estimate's errors never fade."""
    rng, tables = np.random.default_rng(seed), {f"F{at}": ([], [0.8, 0.2]) for at in range(units)}
    parents = [rng.choice(units, 3, replace=False) for _ in range(units)]
    return _model(tables, [(some, _noisy_or(0.9, *rng.uniform(0.6, 0.95, 3))) for some in parents])


FAMILIES = {
    "coupled": coupled,
    "restless": partial(coupled, staying=0.3),
    "three states": partial(coupled, units=8, states=3, staying=0.95),
    "zeros": partial(coupled, staying=0.97, zeros=0.3),
    "spreading": spreading,
    "lasting": lasting,
}
