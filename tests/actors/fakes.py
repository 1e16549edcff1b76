"""Solvers that behave, or misbehave, on cue."""

import itertools
import math
import os
import time
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from anytime_mpe import Model, Progress
from anytime_mpe.policies.planning.portfolio import Member, Portfolio
from anytime_mpe.solvers import registry

PATIENCE = 60.0  # a deadline that a passing test never reaches


def coins(count=6):
    """Independent variables that prefer "1", with a constraint that the first two differ."""
    names = [f"c{index}" for index in range(count)]
    factors = [([name], [0.1, 0.2 + index / 100]) for index, name in enumerate(names)]
    return Model.markov(
        dict.fromkeys(names, ("0", "1")), [*factors, (names[:2], [[0, 0.5], [0.5, 0]])]
    )


def heads(number, count=6):
    """An assignment of `coins` that is better the larger ``number`` is, and best at count - 2."""
    return np.array([0, 1] + [1] * number + [0] * (count - 2 - number))


def team(**solvers):
    """A portfolio in equal shares; with one solver for each worker, they go in order."""
    return Portfolio(tuple(Member(name, 1.0, None) for name in solvers), solvers)


@contextmanager
def registered(name, solver):
    registry.register_solver(name, solver)
    try:
        yield name
    finally:
        del registry._SOLVERS[name]


def eventually(condition):
    until = time.monotonic() + PATIENCE
    while not (outcome := condition()):
        assert time.monotonic() < until, "the condition never held"
        time.sleep(0.005)
    return outcome


def extended(submit, deadline):
    """A query from ``submit(deadline)`` that was extended in time, and that first deadline."""
    while not (query := submit(deadline)).extend(PATIENCE):
        deadline *= 2
        assert deadline < PATIENCE, "no query could be extended"
    return query, deadline


def idle():
    while True:
        time.sleep(0.001)
        yield None


class Script:
    """Yields what it was given, and then idles or ends."""

    def __init__(self, *steps, ends=False):
        self.steps, self.ends = steps, ends

    def search(self, task):
        for step in self.steps:
            if isinstance(step, BaseException):
                raise step
            yield Progress(step) if isinstance(step, np.ndarray) else step
        if not self.ends:
            yield from idle()


@dataclass(frozen=True)
class Enumerate:
    """Scores every assignment, and proves the best ``top_k``."""

    ranks: bool = True

    def search(self, task):
        problem = task.problem
        everything = map(np.array, itertools.product(*map(range, problem.net.sizes)))
        possible = [states for states in everything if problem.score(states) > -math.inf]
        ranking = sorted(possible, key=problem.score, reverse=True)[: task.workspace.top_k]
        for states in ranking[::-1]:
            yield Progress(states)
        bound = problem.score(ranking[0]) if ranking else -math.inf
        yield Progress(None, bound, ranking=tuple(ranking) if self.ranks else None)


class Follower:
    """Waits for another's answer, and turns one more coin."""

    def search(self, task):
        for _ in idle():
            if task.best.states is not None:
                states = task.best.states.copy()
                states[-1] = 1
                yield Progress(states)
            yield None


class Tell:
    """Fails with a fact about its task, which so reaches the result's faults."""

    def __init__(self, fact):
        self.fact = fact

    def search(self, task):
        raise RuntimeError(f"<{self.fact(task)}>")
        yield


def told(result):
    return [fault.split("<")[1].split(">")[0] for fault in result.faults if "<" in fault]


class Hang:
    """Gives an answer, and then does not yield until the file ``release`` exists."""

    def __init__(self, release):
        self.release = release

    def search(self, task):
        yield Progress(heads(1))
        while not os.path.exists(self.release):
            time.sleep(0.01)


@dataclass(frozen=True)
class Hog:
    size: int

    def search(self, task):
        with task.memory.reserve(self.size):
            yield Progress(heads(0))
            yield from idle()
