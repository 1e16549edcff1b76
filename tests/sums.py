"""Sums by enumeration and by plain elimination, and a way to run one solver on any question."""

import math
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
from scipy.special import logsumexp

from anytime_mpe.inference.candidates import TopK
from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.task import Task, Workspace
from tests.reference import joint_table, model_of

LN10 = math.log(10)


def log10_sum(table, axes):
    return logsumexp(table * LN10, axis=tuple(axes)) / LN10 if len(axes) else table


def enumerated(problem, kept):
    """log10 P(x, e) with an axis for each of ``kept``, which are in ascending order."""
    joint = joint_table(model_of(problem), problem.findings)
    return np.asarray(log10_sum(joint, [v for v in range(joint.ndim) if v not in kept]))


def eliminated(problem, kept):
    """The same by plain elimination, for networks that are too large to enumerate."""
    model, net = model_of(problem), problem.net
    factors = [([v], own) for v, own in enumerate(np.split(net.unary, net.state_start[1:-1]))]
    with np.errstate(divide="ignore"):
        for scope, table in map(model.table, range(model.table_count)):
            factors.append((scope.tolist(), np.log10(table)))

    def product(parts, scope):
        total = np.zeros(model.sizes[scope])
        for own, table in parts:
            table = table.transpose([own.index(v) for v in scope if v in own])
            total += table.reshape([model.sizes[v] if v in own else 1 for v in scope])
        return total

    left = set(range(len(model.sizes))) - set(kept)
    while left:
        cliques = {v: set() for v in left}
        for scope, _ in factors:
            for v in left.intersection(scope):
                cliques[v].update(scope)
        v = min(left, key=lambda v: len(cliques[v]))
        scope = [v, *sorted(cliques[v] - {v})]
        table = log10_sum(product([part for part in factors if v in part[0]], scope), [0])
        factors = [part for part in factors if v not in part[0]] + [(scope[1:], np.asarray(table))]
        left.remove(v)
    return product(factors, list(kept))


def true_posteriors(problem, targets, table_over=enumerated):
    tables = [table_over(problem, [v]) for v in targets]
    return np.concatenate([[], *(10 ** (table - log10_sum(table, [0])) for table in tables)])


def all_news(solver, problem, question, slices, memory=2**30, seed=0):
    """Everything that a solver says within so many slices."""
    news = SimpleNamespace(answers=[], bound=math.inf, ranking=None, beliefs=[])
    top = TopK(question)
    with closing(Workspace(problem, MemoryBudget(memory), question)) as workspace:
        for progress in filter(None, islice(solver.search(Task(workspace, seed)), slices)):
            news.bound = min(news.bound, progress.log10_upper_bound)
            news.ranking = progress.ranking or news.ranking
            news.beliefs += [progress.beliefs] * (progress.beliefs is not None)
            for states in [progress.states] * (progress.states is not None) + [
                *progress.runners_up
            ]:
                answer = question.checked(problem, states)
                news.answers.append(answer)
                top.admit(answer)
                if answer.log10_prob > -math.inf and answer.beats(workspace.best):
                    workspace.best = answer
            if progress.ranked_scores is not None:
                news.ranking = tuple(top.ranked)
        news.best = workspace.best
    return news
