"""The tests' information in a model of independent faults and their noisy nodes alone."""

import math
from collections.abc import Generator

import numpy as np

from anytime_mpe.inference.memory import MemoryBudget, array_bytes
from anytime_mpe.inference.objectives import Information
from anytime_mpe.inference.problem import Problem
from anytime_mpe.inference.sums import scaling
from anytime_mpe.inference.task import Beliefs
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.kernels.network import positions_of, starts_of
from anytime_mpe.kernels.random import random_state
from anytime_mpe.kernels.sums.causes import CauseChain, count_nodes, start_chain, sweep_causes

BURN_IN_POWERS = np.linspace(0.3, 1.0, 40).tolist() + [1.0] * 10  # to leave poor explanations
FIRST_SWEEPS, SWEEP_GROWTH = 50, 1.3
DRAWS_PER_SLICE = 15_000


def has_only_causes(problem: Problem, question: Information) -> bool:
    """Whether `sample_causes` applies."""
    if (unchained := problem.packed.unchained) is None:
        return False
    net, noisy = unchained
    is_node, is_known = np.zeros(len(net.sizes), np.bool_), problem.observed[: len(net.sizes)] >= 0
    is_node[noisy.child] = is_known[question.faults] = True
    return bool(
        (np.delete(np.diff(net.slot_start), noisy.table) == 1).all()
        and (is_node | is_known).all()
        and is_node[question.targets].all()
        and not (is_node[noisy.parent].any() or is_node[question.faults].any())
    )


def sample_causes(
    problem: Problem, question: Information, memory: MemoryBudget, seed: int
) -> Generator[Beliefs | None, None, None]:
    """Estimates that improve for ever. The findings must be possible."""
    assert problem.packed.unchained is not None
    net, noisy = problem.packed.unchained
    with memory.reserve(array_bytes(net, variables=10, states=10) + 2 * noisy.nbytes):
        has_finding = problem.observed[: len(net.sizes)] >= 0
        has_finding[list(problem.findings.likelihoods)] = True
        state_of_level = (
            net.state_start[noisy.child].repeat(net.sizes[noisy.child]) + noisy.level_state
        )
        chain = _new_chain(problem, question.faults, has_finding, state_of_level, seed)
        yield None
        start_chain(noisy, chain)
        draws = len(chain.causes) + int(np.diff(chain.arc_start)[::2].sum())
        step = max(1, DRAWS_PER_SLICE // (1 + draws))
        for done, power in enumerate(BURN_IN_POWERS):
            if not done % step:
                yield None
            sweep_causes(noisy, chain, 0, 1, power)
        sums, bits, tests = np.zeros(len(net.unary)), np.zeros(len(net.sizes)), question.targets
        now, due = 0, FIRST_SWEEPS
        while True:
            while now < due:
                sweep_causes(noisy, chain, now, now := now + step, 1.0)
                yield None
            count_nodes(noisy, chain, now)
            sums[state_of_level], bits[noisy.child] = chain.sums, chain.bits
            means = np.append(sums[positions_of(net, tests)], bits[tests]) / now
            yield Beliefs(means, None, now**-0.5)
            due = int(SWEEP_GROWTH * now) + 1


def _new_chain(
    problem: Problem, faults: Ints, has_finding: Flags, state_of_level: Ints, seed: int
) -> CauseChain:
    assert problem.packed.unchained is not None
    net, noisy = problem.packed.unchained
    unary, observed = problem.net.unary[: len(net.unary)], problem.observed[: len(net.sizes)]
    unary = scaling.below_peaks(net, unary)
    tables = np.delete(np.arange(len(net.sizes)), noisy.table)
    roots = net.slot_variable[net.slot_start[tables]]
    own, priors = positions_of(net, roots), unary.copy()
    shift = (net.table_start[tables] - net.state_start[roots]).repeat(net.sizes[roots])
    priors[own] += net.values[own + shift]
    node_of = np.arange(len(noisy.child)).repeat(np.diff(noisy.arc_start))
    keys = 2 * noisy.parent + ~has_finding[noisy.child][node_of]
    return CauseChain(
        causes=faults[observed[faults] < 0],
        state_start=net.state_start,
        priors=math.log(10) * priors,
        weights=10.0 ** unary[state_of_level],
        arcs=keys.argsort(),
        arc_start=starts_of(np.bincount(keys, minlength=2 * len(net.sizes))),
        node_of=node_of,
        logs=np.empty(len(noisy.effects)),
        totals=np.empty(len(noisy.leak)),
        states=np.maximum(observed, 0),
        since=np.zeros(len(noisy.child), np.int64),
        sums=np.zeros(len(noisy.leak)),
        bits=np.zeros(len(noisy.child)),
        scores=np.empty(net.sizes.max()),
        rng=random_state(seed),
    )
