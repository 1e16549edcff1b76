"""``anytime-mpe posteriors``: each variable's probabilities and P(e), streamed."""

from functools import partial
from typing import Annotated

import typer

from anytime_mpe.cli import groups, options
from anytime_mpe.model.errors import InputError


def posteriors(
    model_file: options.ModelFile,
    *,
    case: groups.CaseOptions,
    asking: groups.AskingOptions,
    of: options.Of = None,
    no_variables: Annotated[
        bool, typer.Option("--no-variables", help="Ask only for P(e): the UAI task PR.")
    ] = False,
    estimating: groups.Estimating,
    output: groups.Output,
    stream: options.Stream = False,
    uai_result: options.UaiResult = None,
    solving: groups.Solving,
    workers: groups.Workers,
    reading: groups.Reading,
) -> None:
    """Find each variable's probabilities given the evidence, and P(e).

    Exit codes: 0 an answer, exact or estimated, 2 bad input, 3 impossible evidence, 4 no answer
    in time. Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery, if_on_screen
    from anytime_mpe.cli.live import follow
    from anytime_mpe.formats.uai_tasks import NOT_ALL_POSTERIORS
    from anytime_mpe.questions.posteriors.question import PosteriorsQuestion

    if of and no_variables:
        raise InputError("--no-variables can't go with --of.")
    delivery = Delivery(model_file, output, stream, uai_result)
    delivery.check(*groups.files_in(case, solving, workers))
    model, evidence = inputs.read_case(model_file, case, reading)
    asked = [] if no_variables else of or None
    question = inputs.read_question(
        model, PosteriorsQuestion, asking, solving, estimating, of=asked
    )
    if of and len(question.objective.targets) < len(model.sizes) and uai_result:
        raise InputError(f"{NOT_ALL_POSTERIORS} Leave out --of.")
    with workers.engine() as engine:
        follow(question, query := engine.ask(question, evidence), stream, output.quiet)
        result, hint = query.result(), None if of else if_on_screen("--of '*'")
        delivery.deliver(result, partial(question.view, result), result.to_dict, hint)
