"""``anytime-mpe evaluate``: how often the diagnoses of a labelled table are right."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anytime_mpe.cli import options, terminal
from anytime_mpe.cli.options import ExitCode

if TYPE_CHECKING:
    from anytime_mpe.batch.answers import CaseAnswer
    from anytime_mpe.diagnosis.evaluation import Evaluation

ROWS_ON_SCREEN = 5


def evaluate(
    model_file: options.ModelFile,
    cases: Annotated[
        Path,
        typer.Argument(metavar="CASES", help="A table as for batch, with columns for the faults."),
    ],
    faults: options.Faults = None,
    normal: options.Normal = None,
    observable: options.Observable = None,
    roles_file: options.RolesFile = None,
    deadline: options.Deadline = 1.0,
    top_k: options.TopDiagnoses = 5,
    id_column: options.IdColumn = None,
    carry: options.Carry = None,
    lists_all: options.All = False,
    as_json: options.Json = False,
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
    selectors: options.Selectors = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    memory_limit: options.MemoryLimit = None,
    ray: options.Ray = None,
    table_order: options.TableOrder = None,
    steps: options.Steps = None,
    encoding: options.Encoding = None,
    model_encoding: options.ModelEncoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Score diagnoses on a table whose fault columns are the truth, and never evidence.

    Exit codes: 2 bad input, a bad row or no labelled row, 4 a row with no diagnosis in time,
    otherwise 0. Ctrl-C prints the scores so far.
    """
    from anytime_mpe.batch.evaluation import evaluate
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.roles import read_roles
    from anytime_mpe.cli.tally import tally
    from anytime_mpe.engine import Engine

    Delivery(model_file, as_json, False, report, None).check(
        overwrite, cases, roles_file, selectors
    )
    model = inputs.read_model(model_file, table_order, encoding, model_encoding, cases, steps=steps)
    roles = read_roles(model, faults, normal, roles_file, observable)
    so_far: list[Evaluation] = []
    interrupted = False

    def on_case(answer: "CaseAnswer", evaluation: "Evaluation") -> None:
        so_far[:] = [evaluation]
        count(answer)

    with Engine(workers, ray=ray, memory_limit=memory_limit, selectors=selectors) as engine:
        try:
            with tally(cases, quiet) as count:
                evaluation = evaluate(
                    model,
                    cases,
                    deadline,
                    top_k=top_k,
                    roles=roles,
                    id_column=id_column,
                    carry=carry or (),
                    encoding=encoding,
                    sheet=sheet,
                    engine=engine,
                    seed=seed,
                    on_case=on_case,
                )
        except KeyboardInterrupt:
            if not so_far:
                raise
            evaluation, interrupted = so_far[0], True
            terminal.tell("Interrupted. These are the scores so far.")
    try:
        if report is not None:
            from anytime_mpe.report.page import evaluation_page

            title = f"{model_file.name} on {cases.name}"
            outputs.write_text(report, evaluation_page(evaluation, title, interrupted))
            terminal.tell(f"Wrote {report}.")
    finally:
        if as_json:
            terminal.write_json(evaluation.to_dict() | {"interrupted": interrupted})
        else:
            terminal.write(*evaluation_lines(evaluation, lists_all))
    counts = evaluation.counts
    if interrupted:
        raise typer.Exit(ExitCode.INTERRUPTED)
    if counts["bad_rows"] or not counts["scored"]:
        raise typer.Exit(ExitCode.BAD_INPUT)
    raise typer.Exit(ExitCode.NO_ANSWER if counts["unanswered"] else ExitCode.ANSWER)


def evaluation_lines(evaluation: "Evaluation", lists_all: bool) -> list[str]:
    from anytime_mpe.cli.screen import screen_width, table_lines, wrapped
    from anytime_mpe.report.evaluation import EvaluationView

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
