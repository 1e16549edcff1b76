"""The model, the evidence and the question that a command line names."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from anytime_mpe.cli.groups import CaseOptions, Keywords, Reading
from anytime_mpe.cli.options import TableOrder
from anytime_mpe.cli.terminal import tell
from anytime_mpe.formats import source
from anytime_mpe.formats.evidence.typed import parse_findings
from anytime_mpe.formats.loading import load
from anytime_mpe.formats.source import decode, read_bytes
from anytime_mpe.formats.uai_tasks import load_query
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import UNOBSERVED, Evidence, resolve_evidence
from anytime_mpe.model.model import Model
from anytime_mpe.questions.choosing import question_of
from anytime_mpe.questions.question import Question
from anytime_mpe.report.wording import counted

_Question = TypeVar("_Question", bound=Question[Any])


def load_model(
    path: Path,
    table_order: TableOrder,
    encoding: str | None,
    option: str,
    steps: int | None = None,
    mission_time: float | None = None,
) -> Model:
    """Its errors advise ``option`` as the way to name the encoding."""
    try:
        return load(path, table_order, encoding, steps, mission_time)
    except InputError as error:
        reason = error.reason.replace("--encoding or encoding=", option)
        raise InputError(reason, error.path, error.line) from None


def read_model(path: Path, reading: Reading, findings_file: Path | None = None) -> Model:
    """The encoding belongs to ``findings_file`` if there is one: another program saved that."""
    encoding, option = reading.model_encoding, "--model-encoding"
    if not findings_file:
        encoding, option = encoding or reading.encoding, "--encoding"
    model = load_model(
        path, reading.table_order, encoding, option, reading.steps, reading.mission_time
    )
    for note in model.notes:
        tell(f"Note: {note}")
    return model


def read_case(model_file: Path, case: CaseOptions, reading: Reading) -> tuple[Model, Evidence]:
    """The findings of the file and of ``-e``, which win; without either, those beside the model."""
    model, file = read_model(model_file, reading, case.evidence_file), case.evidence_file
    if case.no_evidence and (case.findings or file):
        raise InputError("--no-evidence can't go with -e or --evidence.")
    typed = parse_findings(case.findings or (), model)
    if file is None and (case.no_evidence or case.findings):
        return model, typed
    # It brings the readers of tables and workbooks, which typed findings need not wait for.
    from anytime_mpe.formats.evidence.loading import evidence_beside, load_evidence

    if file is None and (beside := evidence_beside(model_file)):
        evidence = load_evidence(beside, model)
        tell(f"Using {counted(len(evidence), 'finding')} from {beside} (--no-evidence ignores it).")
        return model, evidence
    if file is None:
        return model, typed
    return model, load_evidence(file, model, encoding=reading.encoding, sheet=reading.sheet) | typed


def read_keywords(model: Model, *groups: Keywords) -> dict[str, Any]:
    keywords = {name: value for group in groups for name, value in group.keywords().items()}
    if "do" in keywords:
        keywords["do"] = parse_findings(keywords["do"], model)
    return keywords


def read_question(
    model: Model, kind: type[_Question] | None, *groups: Keywords, **more: Any
) -> _Question:
    """Without a ``kind``, the options say which it is."""
    keywords = read_keywords(model, *groups) | more
    return question_of(model, keywords.pop("deadline", None), keywords, kind)


def read_over(model: Model, over: Sequence[str] | None, file: Path | None) -> Sequence[str] | None:
    """The variables of ``--over`` or ``--query``; None for an MPE."""
    if over and file:
        raise InputError("--over can't go with --query.")
    return (load_query(file, model) if file else over) or None


def read_start(path: Path, model: Model) -> dict[str, str]:
    """The answer in a file that ``solve --json`` wrote."""
    with source.reading(path):
        try:
            assignment = json.loads(decode(read_bytes(path)))["assignment"]
        except (json.JSONDecodeError, KeyError, TypeError, RecursionError):
            raise InputError("This is not the output of `solve --json`.") from None
        findings = resolve_evidence(model, assignment)
        if (findings.observed == UNOBSERVED).any():
            reason = "It does not hold a state for each variable of this model"
            raise InputError(f"{reason}, as an answer without --over does.")
        return model.named(findings.observed)
