"""Adapts an earlier answer to new evidence."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from anytime_mpe.inference.candidates import accept
from anytime_mpe.inference.local.neighbourhoods import Neighbourhoods
from anytime_mpe.inference.memory import array_bytes
from anytime_mpe.inference.objectives import tolerance
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.task import Progress, Task, Workspace
from anytime_mpe.inference.traits import WITH_ASSIGNMENTS, Traits
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.network import Network
from anytime_mpe.model.evidence import UNOBSERVED, Findings
from anytime_mpe.solvers.clique_tree import CliqueTree

LARGEST_REGION = 500
# Variables in a region around a changed finding, and log2 of its largest message.
REGION_SHAPES = ((60, 8), (200, 8))


@dataclass(frozen=True, slots=True, eq=False)
class StartRepair:
    """Solves regions exactly: around the zeros that ``states`` selects, then around ``changed``.

    It works on the model's own network, and so answers while the others are still simplifying.
    """

    states: Ints
    changed: Ints
    traits = Traits(first_answer=True, answers=WITH_ASSIGNMENTS)

    def search(self, task: Task) -> Iterator[Progress | None]:
        with task.memory.reserve(array_bytes(task.problem.net, 6, 2, 3, 3)):
            states = self.states
            if task.problem.score(states) == -math.inf:
                states = yield from self._mend(task)
            if len(self.changed):
                yield from self._improve(task, states.copy())

    def _mend(self, task: Task) -> Generator[Progress | None, None, Ints]:
        problem = task.problem
        region, size = _at_zeros(problem.net, self.states), 0
        while size < (size := int(region.sum())) <= LARGEST_REGION:
            observed = np.where(region, problem.observed, self.states)
            local = Problem(problem.packed, Findings(observed, problem.findings.likelihoods))
            with closing(Workspace(local, task.memory)) as workspace:
                for progress in CliqueTree().search(Task(workspace, task.seed)):
                    if progress is not None:
                        accept(progress, workspace)
                    # The bound holds only with the rest fixed, so it is dropped.
                    yield progress and Progress(progress.states)
            if workspace.best.states is not None:
                return workspace.best.states
            region = region | _in_tables(problem.net, _table_sums(problem.net, region) > 0)
        return self.states

    def _improve(self, task: Task, states: Ints) -> Iterator[Progress | None]:
        net = task.problem.net
        moves = Neighbourhoods(net, task.memory, task.seed)
        is_free = (task.problem.observed == UNOBSERVED) & (net.sizes > 1)
        for size, bits in REGION_SHAPES:
            covered = np.zeros(len(states), np.bool_)
            for centre in self.changed.tolist():
                if covered[centre]:
                    continue
                region = moves.region(states, size, centre=centre)
                covered[region] = True
                if len(region := region[is_free[region]]):
                    before = moves.score(states, region)
                    yield from moves.resolve(states, region, bits)
                    gained = moves.score(states, region) > before + tolerance(before)
                    yield Progress(states.copy()) if gained else None


def _table_sums(net: Network, of_variable: Ints | Flags, weights: Ints | int = 1) -> Ints:
    totals = np.concatenate(([0], np.cumsum(of_variable[net.slot_variable] * weights)))
    return np.diff(totals[net.slot_start])


def _in_tables(net: Network, tables: Flags) -> Flags:
    variables = np.zeros(len(net.sizes), bool)
    variables[net.slot_variable[tables.repeat(np.diff(net.slot_start))]] = True
    return variables


def _at_zeros(net: Network, states: Ints) -> Flags:
    entries = net.table_start[:-1] + _table_sums(net, states, net.slot_stride)
    ruled_out = net.unary[net.state_start[:-1] + states] == -np.inf
    return ruled_out | _in_tables(net, net.values[entries] == -np.inf)
