"""``anytime-mpe evaluate``: how often the diagnoses of a labelled table are right."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from anytime_mpe.cli import groups, options, terminal
from anytime_mpe.cli.options import ExitCode
from anytime_mpe.model.errors import InputError

if TYPE_CHECKING:
    from anytime_mpe.batch.answers import CaseAnswer
    from anytime_mpe.evaluation.scores import Evaluation

ROWS_ON_SCREEN = 5


def evaluate(
    model_file: options.ModelFile,
    cases: Annotated[
        Path | None,
        typer.Argument(
            metavar="[CASES]",
            help="A table as for batch, with columns for the faults. By default cases are drawn.",
        ),
    ] = None,
    *,
    draw: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Draw N cases from the model; 1,000 by default."),
    ] = None,
    sensors: Annotated[
        list[str] | None,
        typer.Option(
            "--sensor",
            metavar="VARS[=COST]",
            help="What could be made observable. By default all that is not, except the faults.",
        ),
    ] = None,
    wrong_cases: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Save the first 1,000 cases that went wrong."),
    ] = None,
    roles: groups.RoleOptions,
    asking: groups.AskingOptions,
    top_k: options.TopDiagnoses = 5,
    following: groups.Following,
    table: groups.TableOptions,
    lists_all: options.All = False,
    output: groups.Output,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Score diagnoses on a table whose fault columns are the truth, and never evidence.

    Without a table it draws cases from the model. It then also says which faults the observable
    variables miss or confuse, and which added sensors would help most.

    With a dynamic network that is not unrolled, the table is a stream, as for filter. The scores
    are the delay until each fault's alarm, misses and false alarms. --alarm is 0.9 by default.

    Exit codes: 2 bad input, a bad row or no labelled row, 4 a row with no diagnosis in time,
    otherwise 0. Ctrl-C prints the scores so far.
    """
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.roles import read_roles, read_sensors
    from anytime_mpe.cli.stream_scores import is_stream, score_stream
    from anytime_mpe.cli.tally import tally
    from anytime_mpe.evaluation.running import DRAWN_CASES, evaluate
    from anytime_mpe.evaluation.view import evaluation_page
    from anytime_mpe.evaluation.wrong_cases import wrong_cases_csv

    delivery = Delivery(model_file, output)
    if cases and draw:
        raise InputError("--draw can't go with a table of cases.")
    delivery.check(cases, *groups.files_in(roles, workers), also=wrong_cases)
    model = inputs.read_model(model_file, reading, cases)
    if following.keywords() or is_stream(model, cases, table.keywords(reading)):
        unfit = {"draw": draw, "sensor": sensors, "wrong-cases": wrong_cases} | vars(asking)
        for name in (name for name, value in unfit.items() if value and name != "deadline"):
            raise InputError(f"--{name} is not for a stream.")
        given = following.keywords() | table.keywords(reading) | {"deadline": asking.deadline}
        score_stream(model, cases, roles, given, delivery, lists_all)
    keywords = inputs.read_keywords(model, asking) | table.keywords(reading)
    keywords |= {"roles": read_roles(model, roles), "top_k": top_k}
    keywords["sensors"] = read_sensors(model, sensors)
    so_far: list[Evaluation] = []
    interrupted = False

    def on_case(answer: "CaseAnswer", evaluation: "Evaluation") -> None:
        so_far[:] = [evaluation]
        count(answer)

    with workers.engine() as engine:
        try:
            with tally(cases, output.quiet) as count:
                evaluation = evaluate(
                    model, cases or draw or DRAWN_CASES, engine=engine, on_case=on_case, **keywords
                )
        except KeyboardInterrupt:
            if not so_far:
                raise
            evaluation, interrupted = so_far[0], True
            terminal.tell("Interrupted. These are the scores so far.")
    if wrong_cases:
        outputs.write_text(wrong_cases, wrong_cases_csv(evaluation))
        terminal.tell(f"Wrote {wrong_cases}.")
    title = f"{model_file.name} on {cases.name if cases else 'drawn cases'}"
    delivery.write(
        lambda: evaluation_page(evaluation, title, interrupted),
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
    is_full = bool(evaluation.review) and not lists_all  # the screen, with the advice on sensors
    several = len(evaluation.faults) > 1  # or the table would repeat the scores
    return [
        *wrapped([view.headline, *view.notes], screen_width()),
        *table_lines(view.scores(), None, width),
        *table_lines(view.detection(), most, width),
        *table_lines(view.sensors(), most, width),
        *table_lines(view.faults(), most if (several and not is_full) or lists_all else 0, width),
        *table_lines(view.mistakes(), most, width),
        *table_lines(view.calibration(), 0 if is_full else None, width),
        *table_lines(view.wrong_cases(), None if lists_all else 0, width),
    ]
