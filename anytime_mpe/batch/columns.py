"""The columns of a table of answers, whatever form it takes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from anytime_mpe.batch.answers import CaseAnswer
from anytime_mpe.batch.block_solver import Solved
from anytime_mpe.batch.checksums import Checksums
from anytime_mpe.formats.case_tables.header import Header
from anytime_mpe.model.result import RESULT_VERSION, Status
from anytime_mpe.policies.planning.compiling import sums_at_once
from anytime_mpe.questions.columns import Cells, Columns
from anytime_mpe.questions.question import Question
from anytime_mpe.report.cells import Cell, ManyCells, Seconds, States


class AnswerColumns:
    """The first ``copied`` of ``names`` are the id and the carried columns."""

    def __init__(
        self, columns: Columns[Any], header: Header, checksums: Checksums, has_intervals: bool
    ) -> None:
        self._columns, self._names, self._checksums = columns, columns.names(), checksums
        self._has_id = header.id_column is not None
        self._has_intervals = has_intervals
        figures, variables, details, intervals = self._names
        taken = set(variables)
        given = [header.id_column, *header.carried] if header.id_column else list(header.carried)
        given = unused_names(given, taken, "input_")
        names = [*given, *unused_names(["status", *figures, "reason"], taken, "mpe_"), *variables]
        last = [
            *details,
            *(intervals if has_intervals else ()),
            "solver",
            "elapsed",
            "line",
            "version",
            "checksum",
        ]
        self.names = names + unused_names(last, taken, "mpe_")
        self.copied = len(given)

    def row(self, answer: CaseAnswer) -> list[Cell]:
        case, result = answer.case, answer.result
        given = Cells() if result is None else self._columns.cells(result)
        figures, variables, details, intervals = map(_padded, given, self._names)
        details += intervals * self._has_intervals
        cells: list[Cell] = [*[case.id] * self._has_id, *case.carried.values()]
        cells += (answer.status, *figures, answer.reason, *variables, *details, answer.solver)
        elapsed = None if result is None else Seconds(result.elapsed)
        return [*cells, elapsed, case.line, RESULT_VERSION, self._checksums.of(case)]

    def many(self, solved: Solved) -> list[ManyCells]:
        block = solved.block
        figures, variables, details, intervals = solved.blocks.many_cells(solved.found)
        cells: list[ManyCells] = [*[block.ids] * self._has_id, *block.carried.values()]
        cells += (Status.OPTIMAL.value, *figures, None, *variables, *details)
        cells += (*(intervals if self._has_intervals else ()), solved.solver)
        elapsed = Seconds(solved.elapsed)
        return [*cells, elapsed, block.lines, RESULT_VERSION, self._checksums.of_block(block)]

    def arrays(self, solved: Solved) -> Iterator[np.ndarray]:
        """One for each of ``names``."""
        for cells in self.many(solved):
            if isinstance(cells, States):
                cells = cells.labels.of(cells.states)
            if isinstance(cells, np.ndarray):
                yield from np.atleast_2d(cells.T)
            else:
                array = np.empty(len(solved.block.lines), object)
                array[:] = cells
                yield array


def needs_intervals(question: Question[Any], columns: Columns[Any]) -> bool:
    """False if the question has none, or if its answers are sure to be exact."""
    options = question.options
    if not columns.names().intervals:
        return False
    return bool(options.work or options.chosen) or not sums_at_once(
        question.model, options.deadline
    )


def unused_names(names: Iterable[str], taken: set[str], prefix: str) -> list[str]:
    """``names``, each with ``prefix`` if a column has that name already."""
    distinct = []
    for name in names:
        while name in taken:
            name = prefix + name
        taken.add(name)
        distinct.append(name)
    return distinct


def _padded(cells: Sequence[Cell], names: Sequence[str]) -> list[Cell]:
    return [*cells, *[None] * (len(names) - len(cells))]
