"""Answering blocks of cases with a compiled model, side by side on the caller's cores."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from anytime_mpe.actors.background import Background
from anytime_mpe.actors.cores import worker_count
from anytime_mpe.actors.memory_pool import PooledBudget
from anytime_mpe.batch.answers import CaseAnswer, answer_cases
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.cases import Case, CaseBlock
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.jit.clock import now
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED
from anytime_mpe.policies.planning import compiling
from anytime_mpe.queries.circuit_keys import CircuitKey
from anytime_mpe.questions.columns import BlockAnswers, BlockCircuits
from anytime_mpe.questions.question import Question

FIRST_ROWS = 32
MOST_ROWS = 512  # with more, a block's cells would not stay in the processor's cache
MOST_STATES = 2**19  # in all the cases of a block
MOST_CHARACTERS = 2**20  # in its ids and carried cells
BLOCK_SECONDS = 0.05  # for which a Ctrl-C may have to wait
LANES_GAIN = 2  # lanes make a circuit this much quicker, so that a larger one is worth having
MEMORY_SHARE = 2  # the circuits leave the rest to the cases that go to the solvers

ReadBlock = Callable[[int], CaseBlock | None]


class Solved(NamedTuple):
    """A block whose columns all have proved answers. ``elapsed`` is each one's share."""

    block: CaseBlock
    found: BlockAnswers
    blocks: BlockCircuits
    solver: str
    elapsed: float


class SolvedRows(NamedTuple):
    """Some of them, with no other case in between."""

    solved: Solved
    start: int
    stop: int


class Circuits(NamedTuple):
    blocks: BlockCircuits
    solver: str
    compiled: list[Any]  # each a `CompiledModel`, but that the MPE's may be a `PrunedTree`
    threads: int
    rows: int  # of a block, at most


def answer_table(
    question: Question[Any],
    read_block: ReadBlock,
    engine: Engine,
    at_once: int | None,
    as_fields: bool = False,
) -> Generator[SolvedRows | CaseAnswer, None, None]:
    """In order. The cases that no circuit can answer go through `answer_cases`."""
    if (first := read_block(FIRST_ROWS)) is None:
        return
    if not (circuits := _circuits(question, engine, first, as_fields)):
        blocks = _blocks(first, read_block, FIRST_ROWS)
        yield from answer_cases(question, chain.from_iterable(blocks), engine, at_once)
        return
    blocks = _blocks(first, read_block, circuits.rows)
    with closing(_solve_blocks(circuits, blocks)) as all_solved:
        for solved in all_solved:
            lines, start = solved.block.lines, 0
            with closing(answer_cases(question, solved.block.others, engine, at_once)) as others:
                for stop in lines.searchsorted([case.line for case in solved.block.others]):
                    if start < stop:
                        yield SolvedRows(solved, start, int(stop))
                    start = int(stop)
                    yield next(others)
            if start < len(lines):
                yield SolvedRows(solved, start, len(lines))


def _blocks(block: CaseBlock | None, read_block: ReadBlock, most: int) -> Iterator[CaseBlock]:
    rows = FIRST_ROWS
    while block:
        yield block
        texts = chain(block.ids or (), *block.carried.values(), *map(_carried, block.others))
        rows = min(most, 2 * rows, 1 + rows * MOST_CHARACTERS // (1 + sum(map(len, texts))))
        block = read_block(rows)


def _carried(case: Case) -> Iterable[str]:
    return case.carried.values()


def _circuits(
    question: Question[Any], engine: Engine, first: CaseBlock, as_fields: bool
) -> Circuits | None:
    """None if the solvers would be quicker, or if the memory or the deadline is too short."""
    model, options, models = question.model, question.options, engine.dispatcher.host.packed
    blocks, capacity = question.columns().blocks(as_fields), models.pool.capacity
    is_watched = options.on_estimate or options.on_result
    if not blocks or is_watched or len(model.sizes) > compiling.MOST_VARIABLES:
        return None
    if not (wanted := blocks.circuits(question.circuit(engine.dispatcher))):
        return None
    allowance = min(options.memory_limit or capacity, capacity) // MEMORY_SHARE
    memory, compiled = PooledBudget(allowance, models.pool, 1), []
    # A few rows are not worth a long compilation.
    cases = len(first.lines) + len(first.others)
    most_entries = LANES_GAIN * compiling.MOST_PRODUCTS * cases / FIRST_ROWS
    with suppress(OverBudgetError):
        packed = models.pack(model, memory)
        for needed in wanted:
            compiled += needed.compile(packed, memory, most_entries, LANES_GAIN)[:1]
    seconds = blocks.passes * sum(map(CircuitKey.seconds, wanted, compiled))
    if len(compiled) < len(wanted) or seconds > options.deadline:
        return None
    room = min(memory.available, allowance - packed.nbytes)
    buffers = room // sum(circuit.buffer_bytes for circuit in compiled)
    threads = min(engine.workers, worker_count(None), buffers)
    if threads < 1:
        return None
    has_lanes = buffers >= threads * (LANES + 1) and LANES * seconds < options.deadline
    rows = min(MOST_ROWS, MOST_STATES // int(model.sizes.sum()), BLOCK_SECONDS / seconds)
    compiled = [circuit.with_own_buffers(has_lanes) for circuit in compiled]
    return Circuits(blocks, wanted[0].solver, compiled, threads, LANES * max(1, int(rows) // LANES))


def _solve_blocks(circuits: Circuits, blocks: Iterator[CaseBlock]) -> Generator[Solved, None, None]:
    """The threads work ahead, while the caller reads and writes."""
    waiting: deque[tuple[CaseBlock, SimpleQueue[tuple[BlockAnswers, float] | Exception]]] = deque()

    def find(
        block: CaseBlock, outcome: SimpleQueue[tuple[BlockAnswers, float] | Exception]
    ) -> None:
        try:
            started = now()
            observed = np.full((len(block.lines), len(block.model.sizes)), UNOBSERVED)
            observed[:, block.variables] = block.states
            found = circuits.blocks.find(circuits.compiled, observed)
            outcome.put((found, (now() - started) / max(1, len(observed))))
        except Exception as error:
            outcome.put(error)

    def oldest(leaving: int) -> Iterator[Solved]:
        while len(waiting) > leaving:
            block, queue = waiting.popleft()
            if isinstance(outcome := queue.get(), Exception):
                raise outcome
            found, elapsed = outcome
            is_found = np.isfinite(found.scores)  # the rest need a conflict, or logarithms
            found = type(found)._make(own[is_found] for own in found)
            yield Solved(
                block.setting_aside(~is_found), found, circuits.blocks, circuits.solver, elapsed
            )

    with closing(Background(circuits.threads, "anytime-mpe-blocks")) as threads:
        try:
            for block in blocks:
                waiting.append((block, SimpleQueue()))
                threads.run(find, *waiting[-1])
                yield from oldest(circuits.threads + 1)
        except InputError:
            yield from oldest(0)  # the rows before the fault still get their answers
            raise
        yield from oldest(0)
