"""A proof that is split at once, on a weak heuristic, and that can be held up halfway."""

import time
from dataclasses import dataclass

import numpy as np

from anytime_mpe import Progress
from anytime_mpe.inference.bounds.cost_shifting import start_cost_shifter
from anytime_mpe.inference.elimination.eliminator import Eliminator
from anytime_mpe.inference.elimination.ordering import OrderSearch
from anytime_mpe.inference.search.and_or import AndOrSearch
from anytime_mpe.inference.search.and_or_split import split_search
from anytime_mpe.inference.search.soft_arc_dfs import start_descent
from anytime_mpe.inference.search.soft_arc_split import split_descent
from anytime_mpe.inference.simplify.pipeline import conditioned
from anytime_mpe.inference.traits import Traits
from anytime_mpe.model.generators.building import field
from tests.actors.fakes import PATIENCE, eventually, team


def and_or_split(task, limit):
    """None if the mini-buckets leave nothing to search."""
    if (reduction := (yield from conditioned(task.problem, task.memory))) is None:
        return None
    order = yield from OrderSearch(reduction.net, task.memory).improve(0)
    eliminator = Eliminator(reduction.net, task.memory)
    yield from eliminator.lay_out(order.variables, limit=limit)
    yield from eliminator.send_messages()
    if not eliminator.totals["splits"] or eliminator.total() == -np.inf:
        return None
    return split_search(task, reduction, AndOrSearch(eliminator, order, task.memory, 0), 1e8)


def soft_arc_split(task, limit):
    if (reduction := (yield from conditioned(task.problem, task.memory))) is None:
        return None
    shifter = yield from start_cost_shifter(reduction, task.memory)
    yield from shifter.sweep(-np.inf)
    if shifter.bound == -np.inf or not len(reduction.net.sizes):
        return None
    descent = yield from start_descent(shifter.reduction.net, task.memory)
    direction = np.random.default_rng(limit).permutation(len(reduction.net.sizes))
    return split_descent(task, shifter.reduction, descent, direction, 1e8)


@dataclass(frozen=True)
class HeldUp:
    """Each worker leaves a file in ``folder`` at its second outcome, and waits for the file go."""

    prepare: object
    folder: object

    def __call__(self, task):
        search, folder, outcomes = (yield from self.prepare(task)), self.folder, []

        class Search:
            def advance(self, subproblem, wanted):
                if len(outcomes) == 2 and not (folder / "go").exists():
                    (folder / str(task.seed)).touch()
                    return time.sleep(0.001)
                progress = search.advance(subproblem, wanted)
                outcomes.extend([progress.outcome] if progress and progress.outcome else [])
                return progress

        return Search()


@dataclass(frozen=True)
class Splitter:
    folder: object = None
    traits = Traits(proves=True, splits=True)

    def search(self, task):
        split = yield from and_or_split(task, limit=9)
        held = split._replace(prepare=HeldUp(split.prepare, self.folder)) if self.folder else split
        yield Progress(split=held)


def torus(seed, side=8):
    """A spin glass."""
    cells = np.arange(side * side).reshape(side, side)
    pairs = [np.stack([cells, np.roll(cells, 1, axis)], -1).reshape(-1, 2) for axis in (0, 1)]
    rng, shape = np.random.default_rng(seed), (2 * side * side, 4)
    couplings = rng.uniform(-1, 1, (shape[0], 1)) * [1, -1, -1, 1] + rng.normal(0, 0.01, shape)
    return field(np.full(side * side, 2), [(np.concatenate(pairs), couplings)]).model


def check_proof(engine, seed, folder, fault=None, is_noted=True):
    """``fault`` strikes once both workers are in the middle of the proof."""
    model = torus(seed)
    optimum = engine.solve(model, {}, PATIENCE, solvers=["branch-and-bound"]).log10_prob
    query = engine.submit(model, {}, PATIENCE, portfolio=team(a=Splitter(folder)), seed=seed)
    eventually(lambda: len(list(folder.iterdir())) == 2)
    assert query.best().log10_upper_bound > optimum

    if fault:
        fault()
        eventually(lambda: query.best().faults or not is_noted)  # or it might finish unawares
    (folder / "go").touch()

    result = query.result()
    assert result.status == "optimal" and abs(result.log10_prob - optimum) < 1e-9
    assert min(entry.log10_upper_bound for entry in result.trace) > optimum - 1e-9
    return result
