"""``anytime-mpe posteriors``: each variable's probabilities and P(e), streamed."""

from typing import Annotated

import typer

from anytime_mpe.cli import options
from anytime_mpe.model.errors import InputError


def posteriors(
    model_file: options.ModelFile,
    findings: options.Findings = None,
    evidence_file: options.EvidenceFile = None,
    no_evidence: options.NoEvidence = False,
    deadline: options.DeadlineOrWork = None,
    work: options.Work = None,
    of: options.Of = None,
    no_variables: Annotated[
        bool, typer.Option("--no-variables", help="Ask only for P(e): the UAI task PR.")
    ] = False,
    as_json: options.Json = False,
    stream: options.Stream = False,
    report: options.Report = None,
    uai_result: options.UaiResult = None,
    overwrite: options.Overwrite = False,
    quiet: options.Quiet = False,
    solvers: options.Solvers = None,
    portfolio: options.Portfolio = None,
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
    """Find each variable's probabilities given the evidence, and P(e).

    Exit codes: 0 an answer, exact or estimated, 2 bad input, 3 impossible evidence, 4 no answer
    in time. Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.live import follow
    from anytime_mpe.engine import Engine
    from anytime_mpe.formats.uai_tasks import NOT_ALL_POSTERIORS
    from anytime_mpe.model.selection import select_variables
    from anytime_mpe.report.probabilities import Probabilities

    if of and no_variables:
        raise InputError("--no-variables can't go with --of.")
    delivery = Delivery(model_file, as_json, stream, report, uai_result)
    delivery.check(overwrite, evidence_file, portfolio)
    model = inputs.read_model(
        model_file, table_order, encoding, model_encoding, evidence_file, steps=steps
    )
    evidence = inputs.read_evidence(
        model, model_file, findings, evidence_file, no_evidence, encoding, sheet
    )
    if of and len(select_variables(model, of)) < len(model.sizes) and uai_result:
        raise InputError(f"{NOT_ALL_POSTERIORS} Leave out --of.")
    with Engine(workers, ray=ray, memory_limit=memory_limit) as engine:
        query = engine.submit_posteriors(
            model,
            evidence,
            deadline,
            [] if no_variables else of or None,
            solvers=solvers or None,
            work=work,
            seed=seed,
            portfolio=portfolio,
        )
        follow(query, stream, quiet)
        result = query.result()
        delivery.deliver(Probabilities(result), result.to_dict, None if of else "--of '*'")
