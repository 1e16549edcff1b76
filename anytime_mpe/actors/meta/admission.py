"""Finds room for what a query needs before any solver runs, and only then allocates it."""

from collections.abc import Callable
from contextlib import ExitStack
from time import sleep

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.memory_pool import MemoryPool, PooledBudget, ceiling
from anytime_mpe.actors.messages import Request
from anytime_mpe.actors.packed_models import PackedModels
from anytime_mpe.inference.candidates import answer_bytes
from anytime_mpe.inference.memory import NEGLIGIBLE_BYTES, OverBudgetError, megabytes
from anytime_mpe.inference.objectives import Objective
from anytime_mpe.inference.problem import Problem, packing_bytes, problem_bytes
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.solvers.greedy import greedy_bytes

PACKING_THREADS = 4
# What the solvers of a repeatable query have without a limit: no machine's own figure would do.
REPEATABLE_BYTES = 2**30
WAIT_SECONDS = 0.002  # between tries, while other queries hold the memory


class NeverFitsError(OverBudgetError):
    """The query would not fit even if it were the only one."""


class Packers(Background):
    """Threads for the admissions that are slow, or that have to wait for memory."""

    def __init__(self) -> None:
        super().__init__(PACKING_THREADS, "anytime-mpe-packer")
        self._waiting = Background(1, "anytime-mpe-waiting")

    def retry(self, function: Callable[..., object], *arguments: object) -> None:
        self._waiting.run(sleep, WAIT_SECONDS)
        self._waiting.run(self.run, function, *arguments)

    def close(self) -> None:
        self._waiting.close()
        super().close()


def repeatable_memory(model: Model, problem: Problem, request: Request) -> int:
    """The bytes for a repeatable query's solvers, whatever else the engine holds."""
    if (limit := request.memory_limit) is None:
        return REPEATABLE_BYTES
    net = problem.net
    variables, states = len(net.sizes), len(net.unary)
    answers = (1 + request.workers) * answer_bytes(variables, request.question)
    own = problem_bytes(variables, states) + greedy_bytes(variables, states, len(net.table_start))
    return max(ceiling(MemoryPool(limit), 1) - packing_bytes(model) - own - answers, 1)


def admit(
    model: Model,
    findings: Findings,
    question: Objective,
    actors: int,
    models: PackedModels,
    limit: int,
    overdraft: float,
) -> tuple[Problem, int]:
    """The query's problem, and the bytes that it leaves of ``limit`` for the solvers.

    ``actors`` is how many keep answers in this process, and ``overdraft`` is as for `ceiling`.
    Raises `OverBudgetError` while there is no room.
    """
    packed, top_k, has_sums = models.get(model), question.top_k, question.has_sums
    if packed:
        net = packed.form(has_sums).net
        variables, states, tables = len(net.sizes), len(net.unary), len(net.table_start)
    else:
        links = (
            model.sizes[model.noisy.child] @ np.diff(model.noisy.arc_start) if model.noisy else 0
        )
        variables, states = len(model.sizes) + int(links) // 2, int(model.sizes.sum() + links)
        tables = model.table_count + int(links) // 2
    own = problem_bytes(variables, states) + actors * answer_bytes(variables, question)
    room = ceiling(models.pool, overdraft)
    if own < NEGLIGIBLE_BYTES and (packed or packing_bytes(model) < NEGLIGIBLE_BYTES):
        return Problem(packed or models.pack(model), findings, has_sums), min(limit, room)

    shared = packed.nbytes if packed else packing_bytes(model)
    first_answer = greedy_bytes(variables, states, tables)
    if own + first_answer > min(limit, room - shared):
        if own + first_answer <= min(limit, room - packing_bytes(model)):
            models.forget(model)  # earlier queries' work on it is in the way
            raise OverBudgetError("needs memory that other queries hold")
        has_top_k = top_k > 1 and question.within == np.inf
        raise NeverFitsError(
            f"memory_limit is too small: the query needs {megabytes(own + first_answer)} for a "
            f"first answer{f' with top_k={top_k}' * has_top_k}, and the engine needs "
            f"{megabytes(packing_bytes(model))} more to index the model."
        )
    memory = PooledBudget(room, models.pool, overdraft)
    # Queries that left each other no room for an answer would all end without one.
    with ExitStack() as stack:
        stack.enter_context(memory.reserve(first_answer))
        with memory.reserve(own):
            problem = Problem(packed or models.pack(model, memory), findings, has_sums)
        memory.hold(problem, own).room_for_greedy.append(stack.pop_all())
    return problem, min(limit, room - shared) - own - first_answer
