"""``anytime-mpe diagnose``: ranked faults, joint diagnoses, next tests and why, streamed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import typer

from anytime_mpe.cli import options, terminal

if TYPE_CHECKING:
    from anytime_mpe.diagnosis.result import Diagnosis

SCREEN_LINES = 38  # of 40, with the command above and the prompt below
FEWEST_FAULTS, MOST_FAULTS, TESTS, FINDINGS = 5, 10, 4, 4


def diagnose(
    model_file: options.ModelFile,
    faults: options.Faults = None,
    findings: options.Findings = None,
    evidence_file: options.EvidenceFile = None,
    no_evidence: options.NoEvidence = False,
    deadline: options.DeadlineOrWork = None,
    work: options.Work = None,
    top_k: options.TopDiagnoses = 5,
    normal: options.Normal = None,
    observable: options.Observable = None,
    costs: options.Costs = None,
    why: options.Why = None,
    versus: options.Versus = None,
    roles_file: options.RolesFile = None,
    lists_all: options.All = False,
    as_json: options.Json = False,
    stream: options.Stream = False,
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
    """Rank the faults, say what to test next, and why.

    Exit codes: 0 an answer, exact or estimated, 2 bad input, 3 impossible evidence, 4 no answer
    in time. Ctrl-C prints the best answer so far.
    """
    from anytime_mpe.cli import inputs, outputs
    from anytime_mpe.cli.answer import Delivery
    from anytime_mpe.cli.live import follow
    from anytime_mpe.cli.roles import read_hypothesis, read_roles
    from anytime_mpe.engine import Engine

    Delivery(model_file, as_json, stream, report, None).check(
        overwrite, evidence_file, roles_file, selectors
    )
    model = inputs.read_model(
        model_file, table_order, encoding, model_encoding, evidence_file, steps=steps
    )
    roles = read_roles(model, faults, normal, roles_file, observable, costs)
    evidence = inputs.read_evidence(
        model, model_file, findings, evidence_file, no_evidence, encoding, sheet
    )
    picked = {"why": read_hypothesis(model, why), "versus": read_hypothesis(model, versus)}
    with Engine(workers, ray=ray, memory_limit=memory_limit, selectors=selectors) as engine:
        query = engine.submit_diagnosis(
            model, evidence, deadline, top_k=top_k, roles=roles, work=work, seed=seed, **picked
        )
        follow(query, stream, quiet)
        diagnosis = query.result()
        for error in diagnosis.errors:
            terminal.tell(f"Warning: {error}")
        try:
            if report is not None:
                from anytime_mpe.report.page import diagnosis_page

                outputs.write_text(report, diagnosis_page(diagnosis, model_file.name))
                terminal.tell(f"Wrote {report}.")
        finally:
            if as_json or stream:
                terminal.write_json(diagnosis.to_dict())
            else:
                terminal.write(*diagnosis_lines(diagnosis, lists_all))
    if diagnosis.status == "impossible":
        raise typer.Exit(options.ExitCode.IMPOSSIBLE)
    if not (diagnosis.diagnoses or diagnosis.faults):
        raise typer.Exit(options.ExitCode.NO_ANSWER)


def diagnosis_lines(diagnosis: "Diagnosis", lists_all: bool) -> Sequence[str]:
    """Unless ``lists_all``, lists and names are cut so that five diagnoses fit one screen."""
    from anytime_mpe.cli.screen import screen_width, table_lines, wrapped
    from anytime_mpe.report.diagnosis import DiagnosisView

    view, width = DiagnosisView(diagnosis, terse=not lists_all), screen_width()
    top = wrapped([view.headline, view.leader, *view.notes, view.normal_line, view.picked], width)
    conflict, faults, joint = view.conflict(), view.faults(), view.diagnoses()
    tests, why, findings = view.next_tests(), view.why(), view.findings()
    if lists_all:
        tables = conflict, faults, joint, tests, why, findings, view.normal_states()
        return top + [line for table in tables for line in table_lines(table, None, None)]
    rest = [
        *table_lines(conflict, SCREEN_LINES - 6, width),
        *table_lines(joint, None, width),
        *table_lines(tests, TESTS, width),
        *table_lines(why, FINDINGS, width),
        *table_lines(findings, FINDINGS, width),
    ]
    if diagnosis.faults or rest:
        rest += ["", "--all lists everything in full, and --report FILE.html writes a page."]
    room = min(max(SCREEN_LINES - len(top) - len(rest) - 2, FEWEST_FAULTS), MOST_FAULTS)
    return [*top, *table_lines(faults, room, width), *rest]
