"""Queries that are limited by work, for both hosts."""

import time
from dataclasses import dataclass

import numpy as np

from anytime_mpe import Progress
from anytime_mpe.model.generators.building import field
from tests.actors.fakes import coins

MANY_COINS = coins(60)


def glass(side=18):
    """A new copy of a three-state grid, which takes long to prove."""
    cells = np.arange(side * side).reshape(side, side)
    pairs = [np.stack([cells, np.roll(cells, 1, axis)], -1).reshape(-1, 2) for axis in (0, 1)]
    couplings = np.random.default_rng(0).normal(0, 1, (2 * side * side, 9))
    return field(np.full(side * side, 3), [(np.concatenate(pairs), couplings)]).model


def questions():
    def explain(**options):
        return lambda engine, model: engine.solve(model, {"3": "1"}, work=6e7, seed=5, **options)

    return {
        "default": explain(),
        "restarts": explain(solvers=["sgs-fs"]),
        "top_k": explain(top_k=3),
        "marginal map": explain(over=["1?", "2?"]),
        "posteriors": lambda engine, model: engine.posteriors(model, {"3": "1"}, work=6e7),
    }


def course(result):
    """All of a result but its times."""
    fields = result.to_dict()
    del fields["elapsed"], fields["activity"]
    return fields | {"trace": getattr(result, "trace", None)}


@dataclass(frozen=True)
class Climber:
    """Turns one coin of the best answer that it has heard, after a pause."""

    pause: float = 0.0

    def search(self, task):
        rng = np.random.default_rng(task.seed)
        while True:
            time.sleep(self.pause)
            states = np.zeros(60, int) if task.best.states is None else task.best.states.copy()
            states[[1, rng.integers(2, 60)]] = 1
            yield Progress(states)
