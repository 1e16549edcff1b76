"""``anytime-mpe diagnose``: ranked faults, joint diagnoses, next tests and why, streamed."""

from typing import Annotated, Any

from typer import Option

from anytime_mpe.cli import groups, options

HOW_TO_LIST_ALL = "--all lists everything in full, and --report FILE.html writes a page."


def diagnose(
    model_file: options.ModelFile,
    *,
    roles: groups.RoleOptions,
    case: groups.CaseOptions,
    asking: groups.AskingOptions,
    top_k: options.TopDiagnoses = 5,
    reasons: groups.Reasons,
    sensitivity: Annotated[
        bool,
        Option(
            "--sensitivity",
            help="List the model's numbers that matter most to the leading fault, or to --why.",
        ),
    ] = False,
    estimating: groups.Estimating,
    lists_all: options.All = False,
    output: groups.Output,
    stream: options.Stream = False,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Rank the faults, say what to test next, and why.

    Exit codes: 0 an answer, exact or estimated, 2 bad input, 3 impossible evidence, 4 no answer
    in time. Ctrl-C prints the best answer so far.

    The answer fits a screen of 80 by 40 with up to five diagnoses. A title such as 'Faults (10 of
    368)' says what was cut, and an estimate is marked with ~. --json prints the fields of Python's
    Diagnosis.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.live import follow
    from anytime_mpe.cli.roles import diagnosis_keywords
    from anytime_mpe.model.result import strict_json
    from anytime_mpe.questions.diagnosis.question import DiagnosisQuestion
    from anytime_mpe.questions.diagnosis.view import sensitivity_table
    from anytime_mpe.report.view import View

    delivery = Delivery(model_file, output, stream)
    delivery.check(*groups.files_in(case, roles, workers))
    model, evidence = inputs.read_case(model_file, case, reading)
    more = diagnosis_keywords(model, roles, reasons)
    question = inputs.read_question(
        model, DiagnosisQuestion, asking, estimating, top_k=top_k, **more
    )
    with workers.engine() as engine:
        follow(question, query := engine.ask(question, evidence), stream, output.quiet)
        result, hint = query.result(), None if lists_all else HOW_TO_LIST_ALL
        numbers = result.sensitivity(more.get("why")) if sensitivity else ()

        def view(terse: bool) -> View:
            whole = question.view(result, terse)
            return whole._replace(tables=[*whole.tables, sensitivity_table(model, numbers)])

        def fields() -> dict[str, Any]:
            return result.to_dict() | ({"sensitivity": strict_json(numbers)} if sensitivity else {})

        delivery.deliver(result, view, fields, hint, not lists_all)
