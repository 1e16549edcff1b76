"""``anytime-mpe solve``: one query, streamed."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from anytime_mpe.cli import options


def solve(
    model_file: options.ModelFile,
    findings: options.Findings = None,
    evidence_file: options.EvidenceFile = None,
    no_evidence: options.NoEvidence = False,
    deadline: options.DeadlineOrWork = None,
    work: options.Work = None,
    over: options.Over = None,
    query_file: options.QueryFile = None,
    top_k: options.TopK = 1,
    show: options.Show = None,
    as_json: options.Json = False,
    stream: options.Stream = False,
    report: options.Report = None,
    uai_result: options.UaiResult = None,
    overwrite: options.Overwrite = False,
    posterior: Annotated[
        bool, typer.Option(help="Compute P(x | e), and the probability of each state of --show.")
    ] = True,
    quiet: options.Quiet = False,
    gap: options.Gap = None,
    target: options.Target = None,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from an earlier --json answer.")
    ] = None,
    solvers: options.Solvers = None,
    portfolio: options.Portfolio = None,
    profile: options.Profile = None,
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
    """Find the most probable explanation of the evidence.

    Exit codes: 0 an answer, 2 bad input, 3 impossible evidence, 4 no answer in time.
    Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.beside import ShownQueries, usual_states
    from anytime_mpe.cli.live import follow
    from anytime_mpe.engine import Engine
    from anytime_mpe.model.selection import select_shown
    from anytime_mpe.report.explanation import Explanation

    delivery = Delivery(model_file, as_json, stream, report, uai_result)
    delivery.check(overwrite, evidence_file, query_file, portfolio, profile, selectors, start)
    model = inputs.read_model(
        model_file, table_order, encoding, model_encoding, evidence_file, steps=steps
    )
    evidence = inputs.read_evidence(
        model, model_file, findings, evidence_file, no_evidence, encoding, sheet
    )
    asked = inputs.read_over(model, over, query_file)
    shown = select_shown(model, show, asked) if show else None
    earlier = inputs.read_start(start, model) if start else None
    with Engine(workers, ray=ray, memory_limit=memory_limit, selectors=selectors) as engine:
        query = engine.submit(
            model,
            evidence,
            deadline,
            over=None if asked is None else list(map(model.name_at, asked)),
            solvers=solvers or None,
            work=work,
            seed=seed,
            top_k=top_k,
            gap=gap,
            target=target,
            start=earlier,
            portfolio=portfolio,
            profile=profile,
        )
        beside = None
        if shown and posterior and delivery.is_for_people:
            hides_some = len(shown) < len(asked or model.sizes)
            ranks = top_k if hides_some else 1
            beside = ShownQueries(engine, model, evidence, query.deadline, work, shown, ranks)
        finished = follow(query, stream, quiet)
        result = query.result()
        explanation = Explanation(result, shown=shown)
        if finished and result.states is not None:
            with suppress(KeyboardInterrupt):
                if posterior:
                    explanation.log10_posterior = result.log10_posterior
                if beside:
                    beside.wait()
                if evidence and delivery.is_for_people:
                    explanation.usual = usual_states(engine, result, query.deadline)
        if beside:
            beside.add_to(explanation)

        def fields() -> dict[str, Any]:
            fields = result.to_dict(posterior=explanation.log10_posterior is not None)
            if shown and result.states is not None:
                fields["shown"] = model.named_findings(shown, result.states[shown].tolist())
            return fields

        lists_all = "--show '*'" if asked is None else "--json"
        delivery.deliver(explanation, fields, None if shown else lists_all)
