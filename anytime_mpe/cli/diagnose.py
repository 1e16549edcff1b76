"""``anytime-mpe diagnose``: ranked faults, joint diagnoses, next tests and why, streamed."""

from functools import partial

from anytime_mpe.cli import groups, options

HOW_TO_LIST_ALL = "--all lists everything in full, and --report FILE.html writes a page."


def diagnose(
    model_file: options.ModelFile,
    *,
    roles: groups.Roles,
    case: groups.Case,
    asking: groups.Asking,
    top_k: options.TopDiagnoses = 5,
    reasons: groups.Reasons,
    lists_all: options.All = False,
    output: groups.Output,
    stream: options.Stream = False,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Rank the faults, say what to test next, and why.

    Exit codes: 0 an answer, exact or estimated, 2 bad input, 3 impossible evidence, 4 no answer
    in time. Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.live import follow
    from anytime_mpe.cli.roles import diagnosis_keywords
    from anytime_mpe.questions.diagnosis.question import DiagnosisQuestion

    delivery = Delivery(model_file, output, stream)
    delivery.check(*groups.files_in(case, roles, workers))
    model, evidence = inputs.read_case(model_file, case, reading)
    more = diagnosis_keywords(model, roles, reasons)
    question = inputs.read_question(model, DiagnosisQuestion, asking, top_k=top_k, **more)
    with workers.engine() as engine:
        follow(question, query := engine.ask(question, evidence), stream, output.quiet)
        result, hint = query.result(), None if lists_all else HOW_TO_LIST_ALL
        delivery.deliver(
            result, partial(question.view, result), result.to_dict, hint, not lists_all
        )
