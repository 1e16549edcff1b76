"""``anytime-mpe solve``: one query, streamed."""

from pathlib import Path
from typing import Annotated, Any

import typer

from anytime_mpe.cli import groups, options


def solve(
    model_file: options.ModelFile,
    *,
    case: groups.CaseOptions,
    asking: groups.AskingOptions,
    explaining: groups.Explaining,
    query_file: options.QueryFile = None,
    posterior: Annotated[
        bool, typer.Option(help="Compute P(x | e), and the probability of each state of --show.")
    ] = True,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from an earlier --json answer.")
    ] = None,
    output: groups.Output,
    stream: options.Stream = False,
    uai_result: options.UaiResult = None,
    solving: groups.Solving,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Find the most probable explanation of the evidence.

    A variable's "usual" state is the one in the most probable explanation without evidence. Finding
    that is a second query, of at most the deadline or 0.5 s. With --show, each state has its own
    probability beside it, and --top-k ranks the states of the shown variables together. Those are
    further queries, which share the workers for up to 2 s of the deadline. --json and --stream skip
    all of them, unless there is a report.

    --json prints the fields of Python's Result, with null for an infinity, and 'shown' with --show.
    In --stream, each line but the last has "final": false. --start takes an answer that was found
    without --over.

    Exit codes: 0 an answer, 2 bad input, 3 impossible evidence, 4 no answer in time.
    Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery, if_on_screen
    from anytime_mpe.cli.live import follow
    from anytime_mpe.questions.explanation.beside import Beside
    from anytime_mpe.questions.explanation.question import ExplanationQuestion

    delivery = Delivery(model_file, output, stream, uai_result)
    delivery.check(query_file, start, *groups.files_in(case, explaining, solving, workers))
    model, evidence = inputs.read_case(model_file, case, reading)
    more = {
        "over": inputs.read_over(model, explaining.over, query_file),
        "start": inputs.read_start(start, model) if start else None,
        "posterior": posterior,
    }
    question = inputs.read_question(model, ExplanationQuestion, asking, explaining, solving, **more)
    with workers.engine() as engine:
        query = engine.ask(question, evidence)
        with Beside(question, evidence, engine.ask, delivery.is_for_people) as beside:
            finished = follow(question, query, stream, output.quiet)
            explanation = beside.explanation(result := query.result(), wait=finished)

        def fields() -> dict[str, Any]:
            fields = result.to_dict(posterior=explanation.log10_posterior is not None)
            if (shown := question.shown) is not None and result.states is not None:
                fields["shown"] = model.named_findings(
                    shown.tolist(), result.states[shown].tolist()
                )
            return fields

        hint = if_on_screen("--show '*'" if question.over is None else "--json")
        delivery.deliver(result, explanation.view, fields, None if explaining.show else hint)
