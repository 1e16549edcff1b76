"""From a pandas frame of cases to a frame of answers."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from anytime_mpe.batch.answers import MOST_AT_ONCE, CaseAnswer
from anytime_mpe.batch.blocks import answer_table
from anytime_mpe.batch.checksums import Checksums
from anytime_mpe.batch.columns import AnswerColumns, needs_intervals
from anytime_mpe.engine.default import shared_engine
from anytime_mpe.engine.engine import Engine
from anytime_mpe.formats.case_tables.frame import FrameTable
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.validation import check_count
from anytime_mpe.questions.choosing import AnyKeywords, table_question

if TYPE_CHECKING:
    import pandas as pd


def solve_table(
    model: Model,
    frame: "pd.DataFrame",
    deadline: float | None = None,
    *,
    id_column: str | None = None,
    carry: Sequence[str] = (),
    engine: Engine | None = None,
    at_once: int | None = None,
    **options: Unpack[AnyKeywords],
) -> "pd.DataFrame":
    """A frame with the index of ``frame`` and the columns of ``batch``. See `write_answers`.

    ``line`` counts the rows from 1. By default it uses the engine that `solve` does.
    Column names and text are read as in a file, and other values as in a dict of evidence. An empty
    cell of the answer has pandas' missing value.
    """
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"frame must be a pandas frame, not {type(frame).__name__}.")
    if at_once is not None:
        check_count("at_once", at_once, 1, MOST_AT_ONCE)
    question = table_question(model, deadline, options)
    asked = question.columns()
    carry = [carry] if isinstance(carry, str) else carry
    table = FrameTable(frame, model, id_column, carry, asked.labels)
    checksums = Checksums(question.model, asked.settings())
    columns = AnswerColumns(asked, table.header, checksums, needs_intervals(question, asked))
    engine = engine or shared_engine()
    filled = [np.empty(len(frame), object) for _ in columns.names]
    answers = answer_table(question, table.read_block, engine, at_once, asked.blocks(False))
    with closing(answers):
        for answer in answers:
            if isinstance(answer, CaseAnswer):
                _put(filled, answer.case.line - 1, columns.row(answer))
            elif not answer.start:
                _put(filled, answer.solved.block.lines - 1, columns.arrays(answer.solved))
    header = table.header
    copied = [*[header.id] * (header.id is not None), *header.carried.values()]
    own = [frame.iloc[:, at].array for at in copied]
    own += map(_typed, filled[len(copied) :])
    answered = pd.DataFrame(dict(zip(columns.names, own, strict=True))).set_axis(frame.index)
    answered.attrs.update(asked.attributes())
    return answered


def _put(columns: list[np.ndarray], rows: Any, cells: Iterable[Any]) -> None:
    for column, own in zip(columns, cells, strict=True):
        column[rows] = own


def _typed(column: np.ndarray) -> Any:
    """An empty cell, and so an infinity, becomes pandas' missing value."""
    import pandas as pd

    sample = next((cell for cell in column if cell is not None), 0.0)
    if isinstance(sample, bool):
        return pd.array(column, "boolean")
    if isinstance(sample, int):
        return column.astype(np.int64)
    if isinstance(sample, float):
        numbers = column.astype(np.float64)
        return np.where(np.isfinite(numbers), numbers, np.nan)
    return column
