"""The solver ``information``: how much each test would tell about the faults."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.inference.objectives import Information
from anytime_mpe.inference.simplify.determination import determined
from anytime_mpe.inference.sums.by_circuit import enumerate_by_circuit
from anytime_mpe.inference.sums.causes import has_only_causes, sample_causes
from anytime_mpe.inference.sums.information import (
    BorderGroup,
    Entropies,
    ExactTests,
    border_work,
    enumerate_faults,
    group_tests,
    sample_faults,
)
from anytime_mpe.inference.sums.marginals import exact_marginals
from anytime_mpe.inference.sums.projection import Projected
from anytime_mpe.inference.sums.repeated import MOST_EXACT_WORK, QUICK_WORK, Part, small_circuit
from anytime_mpe.inference.task import Beliefs, Progress, Sliced, Task
from anytime_mpe.inference.traits import Traits
from anytime_mpe.jit import Flags, Ints
from anytime_mpe.solvers.branch_and_bound import BranchAndBound

LEAST_SUMS = 16
EXACT_SLICES_PER_SAMPLING_SLICE = 3
WORK_PER_TERM = 2
FIRST_WORK = QUICK_WORK / 10  # if all tests together are slow, this much still precedes sampling
_Enumerate = Callable[[BorderGroup], Sliced[Entropies | None]]
_ENDED = Progress()


@dataclass(frozen=True, slots=True)
class InformationGain:
    """Enumerates the faults that each test depends on, and samples them for the other tests.

    With few samples, the first of many tests has probably been lucky, and is overrated. Where a
    test's outcomes given the faults are too wide to sum, its information is too high, by less as
    time goes on.
    """

    traits = Traits(answers=(Information,))

    def search(self, task: Task) -> Iterator[Progress | None]:
        question = task.workspace.question
        assert isinstance(question, Information)
        known, estimate = ExactTests(task.problem.net, question.targets), None
        with (
            closing(_enumerate(task, question, known)) as exact,
            closing(_estimates(task, question)) as estimates,
        ):
            while not known.is_slow and next(exact, _ENDED) is not _ENDED:
                yield None
            # Sampling has every slice until it has an estimate, and then fewer.
            while not known.is_complete and (sampled := next(estimates, _ENDED)) is not _ENDED:
                if isinstance(sampled, Beliefs):
                    estimate, sampled = sampled, Progress(beliefs=known.beliefs(sampled))
                yield sampled
                for _ in range(EXACT_SLICES_PER_SAMPLING_SLICE if estimate else 0):
                    if next(exact, _ENDED) is not _ENDED:
                        yield None
            yield from exact
        if known.is_complete:
            yield Progress(beliefs=known.beliefs())


def _enumerate(task: Task, question: Information, known: ExactTests) -> Sliced[None]:
    for method in (_by_logic, _by_circuit, _by_elimination, _test_by_test):
        with suppress(OverBudgetError):
            if (yield from method(task, question, known)):
                return


def _by_logic(task: Task, question: Information, known: ExactTests) -> Sliced[bool]:
    """Each method returns False if it does not apply. This needs the faults to decide all tests."""
    problem, tests = task.problem, question.targets
    is_fault = np.zeros(len(problem.observed), np.bool_)
    is_fault[question.faults] = True
    if not (yield from determined(problem.net, is_fault))[tests].all():
        return False
    yield from _find_outcomes(task, tests, known)
    if np.isnan(known.marginals).all():
        return False
    known.bits[tests] = 0.0
    return True


def _by_circuit(task: Task, question: Information, known: ExactTests) -> Sliced[bool]:
    problem = task.problem
    if not (circuit := small_circuit(problem, task.memory)):
        return False
    marginals, evidence = circuit.posteriors(problem.findings)
    if not math.isfinite(evidence):
        return False
    known.marginals[: len(marginals)] = marginals
    method = partial(enumerate_by_circuit, circuit, problem.findings, marginals, evidence)
    work = WORK_PER_TERM * circuit.terms
    return (yield from _each_group(task, question, known, method, marginals > 0, work))


def _by_elimination(task: Task, question: Information, known: ExactTests) -> Sliced[bool]:
    problem, tests = task.problem, question.targets
    part = Part(problem, question.faults, tests, task.memory)
    if not (found := (yield from part.exact_order(MOST_EXACT_WORK / LEAST_SUMS))):
        return False
    order, work = found
    known.is_slow |= work > FIRST_WORK
    if (evidence := (yield from part.sum(order, part.fixed))) > -math.inf:
        method = partial(enumerate_faults, part, order, evidence)
        possible = (yield from part.marginals(part.fixed)) > 0
        yield from _each_group(task, question, known, method, possible, work)
    return True


def _test_by_test(task: Task, question: Information, known: ExactTests) -> Sliced[bool]:
    """A test that is too wide to sum is no ancestor of most others, so they can do without it."""
    problem, nothing, known.is_slow = task.problem, question.faults[:0], True
    most_work = MOST_EXACT_WORK / LEAST_SUMS
    if not (yield from Part(problem, nothing, nothing, task.memory).exact_order(most_work)):
        return False
    possible = problem.net.unary > -np.inf
    for group in (yield from group_tests(problem, question, possible, 1, MOST_EXACT_WORK / 1e5)):
        for test in group.tests[:, None]:
            part = Part(problem, group.border, test, task.memory)
            found = yield from part.exact_order(most_work / group.states)
            if found and (evidence := (yield from part.sum(found[0], part.fixed))) > -math.inf:
                alone = group._replace(tests=test)
                if outcomes := (yield from enumerate_faults(part, found[0], evidence, alone)):
                    known.add(test, outcomes)
            yield
    return True


def _each_group(
    task: Task,
    question: Information,
    known: ExactTests,
    method: _Enumerate,
    possible: Flags,
    work: float,
) -> Sliced[bool]:
    """``work`` is that of one sum."""
    problem, tests = task.problem, question.targets
    known.is_slow |= border_work(problem.net, len(tests)) > QUICK_WORK
    groups = yield from group_tests(
        problem, question, possible, FIRST_WORK / work, MOST_EXACT_WORK / work
    )
    done = work * np.cumsum([0, *(group.states for group in groups)])
    is_quick = done[-1] <= QUICK_WORK and sum(len(group.tests) for group in groups) == len(tests)
    if not is_quick:
        yield from _find_outcomes(task, tests, known)
    for group, work_by_then in zip(groups, done[1:].tolist(), strict=True):
        if not is_quick and work_by_then > FIRST_WORK:
            known.is_slow = True
            yield
        if not (outcomes := (yield from method(group))):
            return False
        known.add(group.tests, outcomes)
    return True


def _find_outcomes(task: Task, tests: Ints, known: ExactTests) -> Sliced[None]:
    """One sum gives every test's own entropy, which no estimate of its information may pass."""
    if np.isnan(known.marginals).all():
        most_work = MOST_EXACT_WORK / LEAST_SUMS
        marginals = yield from exact_marginals(task.problem, tests, task.memory, most_work)
        known.marginals = known.marginals if marginals is None else marginals


def _estimates(
    task: Task, question: Information
) -> Generator[Progress | Beliefs | None, None, None]:
    problem, memory = task.problem, task.memory
    if has_only_causes(problem, question):
        yield from sample_causes(problem, question, memory, task.seed)
        return
    yield from _wait_for_an_answer(task)
    if task.best.states is not None:
        part = Part(problem, question.faults, question.targets, memory)
        yield from sample_faults(part, question, task.best.states, memory, task.seed)


def _wait_for_an_answer(task: Task) -> Iterator[Progress | None]:
    """Search for one, unless another solver is quicker. It ends without one only by a proof."""
    for progress in Projected(BranchAndBound()).search(task):
        yield progress
        if task.best.states is not None:
            return
