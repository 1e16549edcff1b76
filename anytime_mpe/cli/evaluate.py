"""``anytime-mpe evaluate``: how often the diagnoses of a labelled table are right."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.cli.options import ExitCode

if TYPE_CHECKING:
    from anytime_mpe.batch.answers import CaseAnswer
    from anytime_mpe.evaluation.scores import Evaluation

ROWS_ON_SCREEN = 5


def evaluate(
    model_file: options.ModelFile,
    cases: Annotated[
        Path,
        typer.Argument(metavar="CASES", help="A table as for batch, with columns for the faults."),
    ],
    *,
    roles: groups.Roles,
    asking: groups.Asking,
    top_k: options.TopDiagnoses = 5,
    table: groups.Table,
    lists_all: options.All = False,
    output: groups.Output,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Score diagnoses on a table whose fault columns are the truth, and never evidence.

    Exit codes: 2 bad input, a bad row or no labelled row, 4 a row with no diagnosis in time,
    otherwise 0. Ctrl-C prints the scores so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.roles import read_roles
    from anytime_mpe.cli.tally import tally
    from anytime_mpe.evaluation.running import evaluate
    from anytime_mpe.evaluation.view import evaluation_page

    delivery = Delivery(model_file, output)
    delivery.check(cases, *groups.files_in(roles, workers))
    model = inputs.read_model(model_file, reading, cases)
    keywords = inputs.read_keywords(model, asking) | table.keywords(reading)
    keywords |= {"roles": read_roles(model, roles), "top_k": top_k}
    so_far: list[Evaluation] = []
    interrupted = False

    def on_case(answer: "CaseAnswer", evaluation: "Evaluation") -> None:
        so_far[:] = [evaluation]
        count(answer)

    with workers.engine() as engine:
        try:
            with tally(cases, output.quiet) as count:
                evaluation = evaluate(model, cases, engine=engine, on_case=on_case, **keywords)
        except KeyboardInterrupt:
            if not so_far:
                raise
            evaluation, interrupted = so_far[0], True
            terminal.tell("Interrupted. These are the scores so far.")
    delivery.write(
        lambda: evaluation_page(evaluation, f"{model_file.name} on {cases.name}", interrupted),
        lambda: evaluation.to_dict() | {"interrupted": interrupted},
        lambda: evaluation_lines(evaluation, lists_all),
    )
    counts = evaluation.counts
    if interrupted:
        raise typer.Exit(ExitCode.INTERRUPTED)
    if counts["bad_rows"] or not counts["scored"]:
        raise typer.Exit(ExitCode.BAD_INPUT)
    raise typer.Exit(ExitCode.NO_ANSWER if counts["unanswered"] else ExitCode.ANSWER)


def evaluation_lines(evaluation: "Evaluation", lists_all: bool) -> list[str]:
    from anytime_mpe.cli.screen import screen_width, table_lines, wrapped
    from anytime_mpe.evaluation.view import EvaluationView

    view = EvaluationView(evaluation)
    most, width = (None, None) if lists_all else (ROWS_ON_SCREEN, screen_width())
    several = len(evaluation.faults) > 1  # or the table would repeat the scores
    return [
        *wrapped([view.headline, *view.notes], screen_width()),
        *table_lines(view.scores(), None, width),
        *table_lines(view.faults(), most if several or lists_all else 0, width),
        *table_lines(view.mistakes(), most, width),
        *table_lines(view.calibration(), None, width),
    ]
