"""Answering blocks of cases with a compiled model, side by side."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import Any, NamedTuple

from anytime_mpe.actors.cores import worker_count
from anytime_mpe.actors.memory_pool import PooledBudget
from anytime_mpe.actors.packed_models import stored_bytes
from anytime_mpe.batch.answers import CaseAnswer, answer_cases
from anytime_mpe.batch.block_solver import BlockSolver, RowTexts, Solved
from anytime_mpe.batch.schedule import BlockSchedule, TablePlan
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.cases import Case, CaseBlock
from anytime_mpe.inference.exact.compiled import CompiledModel
from anytime_mpe.inference.memory import OverBudgetError
from anytime_mpe.kernels.exact.lanes import LANES
from anytime_mpe.policies.planning import compiling
from anytime_mpe.queries.circuit_keys import CircuitKey
from anytime_mpe.questions.columns import BlockCircuits
from anytime_mpe.questions.question import Question

FIRST_ROWS = 32
MOST_ROWS = 512  # with more, a block's cells would not stay in the processor's cache
MOST_STATES = 2**19  # in all the cases of a block
MOST_STATES_AHEAD = 2**24  # in all the blocks that are read and not yet written
MOST_CHARACTERS = 2**20  # in a block's ids and carried cells
LANES_GAIN = 2  # lanes make a circuit this much quicker, so that a larger one is worth having
MEMORY_SHARE = 2  # the circuits leave the rest to the cases that go to the solvers

ReadBlock = Callable[[int], CaseBlock | None]


class SolvedRows(NamedTuple):
    """Some of a block's solved cases, with no other case in between.

    ``texts`` has a row for each case of the block. If it is None, ``solved`` has their answers.
    """

    solved: Solved
    texts: list[str] | None
    start: int
    stop: int


def answer_table(
    question: Question[Any],
    read_block: ReadBlock,
    engine: Engine,
    at_once: int | None,
    by_circuits: BlockCircuits | None,
    row_texts: RowTexts | None = None,
) -> Generator[SolvedRows | CaseAnswer, None, None]:
    """In order. The cases that no circuit can answer go through `answer_cases`."""
    if (first := read_block(FIRST_ROWS)) is None:
        return
    if not (plan := by_circuits and _plan(question, engine, first, by_circuits, row_texts)):
        blocks = _blocks(first, read_block, lambda: FIRST_ROWS)
        yield from answer_cases(question, chain.from_iterable(blocks), engine, at_once)
        return
    schedule = BlockSchedule(plan, engine.dispatcher.host)
    blocks = _blocks(first, read_block, lambda: schedule.rows)
    with closing(schedule.outcomes(blocks)) as outcomes:
        for block, outcome in outcomes:
            solved = plan.solver.solved(block.setting_aside(~outcome.is_found), outcome)
            lines, start = solved.block.lines, 0
            with closing(answer_cases(question, solved.block.others, engine, at_once)) as others:
                for stop in lines.searchsorted([case.line for case in solved.block.others]):
                    if start < stop:
                        yield SolvedRows(solved, outcome.texts, start, int(stop))
                    start = int(stop)
                    yield next(others)
            if start < len(lines):
                yield SolvedRows(solved, outcome.texts, start, len(lines))


def _blocks(
    block: CaseBlock | None, read_block: ReadBlock, most: Callable[[], int]
) -> Iterator[CaseBlock]:
    rows = FIRST_ROWS
    while block:
        yield block
        texts = chain(block.ids or (), *block.carried.values(), *map(_carried, block.others))
        rows = min(most(), 2 * rows, 1 + rows * MOST_CHARACTERS // (1 + sum(map(len, texts))))
        block = read_block(rows)


def _carried(case: Case) -> Iterable[str]:
    return case.carried.values()


def _plan(
    question: Question[Any],
    engine: Engine,
    first: CaseBlock,
    blocks: BlockCircuits,
    row_texts: RowTexts | None,
) -> TablePlan | None:
    """None if the solvers would be quicker, or if the memory or the deadline is too short."""
    model, options, models = question.model, question.options, engine.dispatcher.host.packed
    capacity = models.pool.capacity
    is_watched = options.on_estimate or options.on_result
    if is_watched or len(model.sizes) > compiling.MOST_VARIABLES:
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
    buffer_bytes = sum(circuit.buffer_bytes for circuit in compiled)
    buffers = room // buffer_bytes
    threads = min(engine.workers, worker_count(None), buffers)
    if threads < 1:
        return None
    has_lanes = buffers >= threads * (LANES + 1) and LANES * seconds < options.deadline
    states = int(model.sizes.sum())
    solver = BlockSolver(first.model, blocks, wanted[0].solver, compiled, has_lanes, row_texts)
    sent_bytes = stored_bytes(model) + packed.nbytes
    lane_bytes = LANES * sum(one.buffer_bytes for one in compiled if type(one) is CompiledModel)
    return TablePlan(
        solver.with_own_buffers(),
        threads,
        seconds,
        most_rows=min(MOST_ROWS, MOST_STATES // states),
        most_ahead=MOST_STATES_AHEAD // states,
        sent_bytes=sent_bytes,
        worker_bytes=sent_bytes + buffer_bytes + lane_bytes * has_lanes,
        memory_share=allowance / capacity,
    )
