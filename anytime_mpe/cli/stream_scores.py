"""What ``evaluate`` does with a stream."""

from collections import deque
from pathlib import Path
from typing import Any, NoReturn

import typer

from anytime_mpe.cli import groups
from anytime_mpe.cli.answer import Delivery
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.cli.roles import read_roles
from anytime_mpe.cli.screen import screen_width, table_lines, wrapped
from anytime_mpe.formats.cases import read_cases
from anytime_mpe.formats.stream_tables import StreamTable
from anytime_mpe.formats.unrolling import has_two_slices
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model

FAULTS_ON_SCREEN, ERRORS_ON_SCREEN = 20, 3


def is_stream(model: Model, table: Path | None, reading: dict[str, Any]) -> bool:
    """Two slices that are not declared dynamic take cases too, so the table's header decides."""
    if model.marks.plate or not (table and table.is_file() and has_two_slices(model)):
        return bool(model.marks.plate)
    from anytime_mpe.filtering.ladder import step_model

    for is_by_steps in (False, True):
        try:
            opening = StreamTable if is_by_steps else read_cases
            opening(table, step_model(model) if is_by_steps else model, **reading).close()
        except InputError:
            continue
        return is_by_steps
    return False


def score_stream(
    model: Model,
    table: Path | None,
    roles: groups.RoleOptions,
    options: dict[str, Any],
    delivery: Delivery,
    lists_all: bool,
) -> NoReturn:
    from anytime_mpe.evaluation import streams
    from anytime_mpe.filtering.ladder import step_model
    from anytime_mpe.filtering.view import StreamView, stream_page

    if table is None:
        raise InputError("A stream needs a table. To draw cases, unroll the model with --steps.")
    known, so_far = read_roles(step_model(model), roles), deque[streams.StreamEvaluation]([], 1)
    try:
        found = streams.evaluate_stream(model, table, roles=known, on_row=so_far.append, **options)
        notes = []
    except KeyboardInterrupt:
        if not so_far:
            raise
        found, notes = so_far[0], ["The run was interrupted, so these are the scores so far."]
    lead, scores, summary = (
        streams.scores_headline(found),
        streams.scores_table(found),
        found.summary,
    )
    most, width = (None, None) if lists_all else (FAULTS_ON_SCREEN, screen_width())
    errors = found.errors if lists_all else found.errors[:ERRORS_ON_SCREEN]
    sentences = [lead, *notes, *StreamView(summary).notes, *errors]
    title = f"{delivery.model_file.name} on {table.name}"
    delivery.write(
        lambda: stream_page(summary, title, notes, lead, scores),
        lambda: found.to_dict() | {"interrupted": bool(notes)},
        lambda: [*wrapped(sentences, screen_width()), *table_lines(scores, most, width)],
    )
    if notes:
        raise typer.Exit(ExitCode.INTERRUPTED)
    is_bad = summary.statuses["error"] or not found.faults
    raise typer.Exit(ExitCode.BAD_INPUT if is_bad else ExitCode.ANSWER)
