"""The marginals of a few variables, for callers that need them on the way to something else."""

import math

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget
from anytime_mpe.inference.problem import PackedModel, Problem
from anytime_mpe.inference.sums.repeated import Part, leaves_among
from anytime_mpe.inference.task import Sliced
from anytime_mpe.jit import Floats, Ints
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.sampling import draw_leaves
from anytime_mpe.kernels.tables.directed_graph import Leaves, mark_barren


def exact_marginals(
    problem: Problem, targets: Ints, memory: MemoryBudget, most_work: float
) -> Sliced[Floats | None]:
    """By state of the model. None if that takes more work, or the findings are impossible."""
    part = Part(problem, targets[:0], targets, memory)
    found = yield from part.exact_order(most_work)
    if not found or (yield from part.sum(found[0], part.fixed)) == -math.inf:
        return None
    marginals = yield from part.marginals(part.fixed)
    part.add_hanging(marginals, part.fixed)
    return marginals


def forward_order(packed: PackedModel) -> Leaves | None:
    """All variables, as `draw_leaves` takes them. None for a Markov network."""
    if packed.children is None:
        return None
    upwards = packed.sampling_order[::-1].copy()
    return Leaves(upwards, packed.children.argsort()[upwards])


def sampled_priors(problem: Problem, targets: Ints, samples: int) -> Floats | None:
    """By state of the model, from seeded forward samples. None for a Markov network."""
    net = problem.net
    if (leaves := forward_order(problem.packed)) is None:
        return None
    needed, barren = np.zeros((2, len(net.sizes)), np.bool_)
    needed[targets] = True
    mark_barren(net, leaves, needed, barren)
    ancestors, states = leaves_among(leaves, ~barren), np.zeros_like(net.sizes)
    counts, row, rng = np.zeros(len(net.unary)), np.empty(net.sizes.max()), random_state(0)
    for _ in range(samples):
        draw_leaves(net, ancestors, states, row, rng)
        counts[net.state_start[targets] + states[targets]] += 1
    return counts / samples
