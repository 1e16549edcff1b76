"""The arguments and options that commands share."""

import re
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-z]*)\s*", re.IGNORECASE)
_SECONDS = {"": 1, "us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class ExitCode(IntEnum):
    ANSWER = 0
    BAD_INPUT = 2
    IMPOSSIBLE = 3
    NO_ANSWER = 4
    INTERRUPTED = 130


def seconds(text: str | float) -> float:
    """A duration such as ``500ms``, ``2s`` or ``1.5``."""
    match = _DURATION.fullmatch(str(text))
    amount = float(match[1]) * _SECONDS.get(match[2].lower(), 0) if match else 0
    if not 0 < amount < 1e300:
        raise BadParameter(f"{text!r} is not a time above zero, such as 500ms, 2s, 5min or 1h.")
    return amount


ModelFile = Annotated[
    Path,
    Argument(
        metavar="MODEL",
        help="A BIF, XMLBIF, NET, XDSL, DNE, DSC, PGMX, UAI or Ergo file, or a fault tree.",
    ),
]
Findings = Annotated[
    list[str] | None,
    Option(
        "-e",
        "--finding",
        metavar="VAR=STATE",
        help="A finding; repeats. Also VAR=a,b (one of these), VAR=a:0.8,b:0.2 (likelihoods) "
        "and VAR=63.2 (a measured value).",
    ),
]
EvidenceFile = Annotated[
    Path | None,
    Option(
        "--evidence",
        metavar="FILE",
        help="Findings in JSON, YAML, a table, SamIam or UAI. Without any, MODEL.evid is used.",
    ),
]
Do = Annotated[
    list[str] | None,
    Option(
        metavar="VAR=STATE",
        help="An intervention: the variable is set, which says nothing of its causes. Repeats.",
    ),
]
NoEvidence = Annotated[bool, Option("--no-evidence", help="Do not pick up MODEL.evid.")]
Deadline = Annotated[
    float,
    Option(
        "--deadline",
        "-t",
        parser=seconds,
        metavar="TIME",
        help="The time for each query, such as 500ms, 2s or 5min. A bare number is in seconds.",
    ),
]
DeadlineOrWork = Annotated[
    float | None,
    Option(
        "--deadline",
        "-t",
        parser=seconds,
        metavar="TIME",
        help="The time for each query, such as 500ms, 2s or 5min, apart from loading. "
        "By default 1s, or with --work enough for that work.",
    ),
]
Work = Annotated[
    float | None,
    Option(
        min=1,
        metavar="N",
        help="Stop after N operations, about 1e9 for a core's second. The same seed and workers "
        "then give the same answer.",
    ),
]
Solvers = Annotated[
    list[str] | None,
    Option("--solver", metavar="NAME", help="Run this solver, not the selectors' choice. Repeats."),
]
TopK = Annotated[
    int, Option("--top-k", "-k", min=1, metavar="K", help="Find the K best explanations.")
]
TopKOrAll = Annotated[
    int | None,
    Option("--top-k", "-k", min=1, metavar="K", help="Find the K best; with --within, at most K."),
]
Within = Annotated[
    float | None,
    Option(min=0, metavar="LOG10", help="List all that are this close to the best; 0 for ties."),
]
Gap = Annotated[
    float | None, Option(min=0, metavar="LOG10", help="Stop when the bound is this close.")
]
Width = Annotated[
    float | None,
    Option(min=0, max=1, metavar="P", help="Stop when no 95% interval is wider, such as 0.02."),
]
Target = Annotated[float | None, Option(metavar="LOG10", help="Stop at this log10 probability.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of the solvers' random choices.")]
Portfolio = Annotated[
    Path | None, Option(metavar="FILE", help="Solvers, parameters and time shares, in YAML.")
]
Profile = Annotated[Path | None, Option(metavar="FILE", help="A profile from `anytime-mpe tune`.")]
Selectors = Annotated[
    Path | None, Option(metavar="FILE", help="Selectors from `anytime-mpe train`.")
]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        metavar="N",
        help="How many solvers run at once. By default one for each core, up to eight.",
    ),
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Run on Ray: `local` for a private one, `auto`, or HOST:PORT."),
]
MemoryLimit = Annotated[
    str | None,
    Option(metavar="SIZE", help="Such as 2GB. By default a quarter of what is free, up to 4GB."),
]
Show = Annotated[
    list[str] | None,
    Option(metavar="VARS", help="Show only these variables: names or patterns, as in 'A,fault_*'."),
]
Over = Annotated[
    list[str] | None,
    Option(
        metavar="VARS",
        help="Explain only these, with the others summed out (marginal MAP). Names or patterns.",
    ),
]
QueryFile = Annotated[
    Path | None, Option("--query", metavar="FILE", help="A UAI query file, in place of --over.")
]
Of = Annotated[
    list[str] | None,
    Option(metavar="VARS", help="Ask for the posteriors of these variables: names or patterns."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Stream = Annotated[
    bool, Option("--stream", help="Print a JSON line per estimate, then the result.")
]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a self-contained page.")
]
UaiResult = Annotated[
    Path | None, Option(metavar="FILE", help="Also write a UAI competition result.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an output file that exists.")]
TableOrder = Annotated[
    Literal["standard", "pyagrum", "pgmpy"] | None,
    Option(help="Who wrote the tables of a UAI or XDSL file. By default the file shows it."),
]
Steps = Annotated[
    int | None, Option(min=1, metavar="N", help="Unroll a dynamic network over N time steps.")
]
MissionTime = Annotated[
    float | None,
    Option(min=0, metavar="T", help="For a fault tree with failure rates, in their unit of time."),
]
Encoding = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The text encoding, such as cp1252, of the cases or evidence file, or else of "
        "the model.",
    ),
]
ModelEncoding = Annotated[
    str | None, Option(metavar="NAME", help="The model's encoding, if it has one of its own.")
]
FolderEncoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of the case tables, such as cp1252.")
]
FolderModelEncoding = Annotated[
    str | None, Option(metavar="NAME", help="The encoding of the models.")
]
Sheet = Annotated[
    str | None,
    Option(metavar="NAME", help="A workbook's sheet. By default the one that names variables."),
]
IdColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The cases' ids. By default id, case or case_id.")
]
Carry = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="Columns that are not findings, as in 'Fault,note_*'. Repeats."),
]
Alarm = Annotated[
    float | None, Option(metavar="P", help="Raise an alarm when a fault is this probable, as 0.9.")
]
Clear = Annotated[
    float | None, Option(metavar="P", help="Clear it below this. By default half of --alarm.")
]
StepColumn = Annotated[
    str | None, Option(metavar="COLUMN", help="The steps' numbers. By default the column step.")
]
ClusterSize = Annotated[
    int | None,
    Option(min=1, metavar="N", help="Estimate a belief that has more joint states than this."),
]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Faults = Annotated[
    list[str] | None,
    Option(
        metavar="VARS",
        help="Names or patterns, as in '*_fault'. By default from --roles, or the model's marks.",
    ),
]
Normal = Annotated[
    list[str] | None,
    Option(metavar="VARS=STATE", help="The state, or states a,b, in which a fault is absent."),
]
Observable = Annotated[
    list[str] | None,
    Option(metavar="VARS", help="What can be tested. By default all but the faults."),
]
Costs = Annotated[
    list[str] | None, Option("--cost", metavar="VARS=COST", help="What a test costs. Repeats.")
]
Why = Annotated[
    list[str] | None,
    Option(
        metavar="VAR=STATE",
        help="Explain this fault in place of the leading one. Repeats. With `--why only` too, "
        "explain the diagnosis that has no other fault.",
    ),
]
Versus = Annotated[
    list[str] | None,
    Option(metavar="VAR=STATE", help="Say why --why beats this, which is given in the same way."),
]
RolesFile = Annotated[
    Path | None,
    Option("--roles", metavar="FILE", help="Faults, tests, repairs and their costs, in YAML."),
]
TopDiagnoses = Annotated[
    int, Option("--top-k", "-k", min=1, metavar="K", help="Find the K best joint diagnoses.")
]
All = Annotated[bool, Option("--all", help="Cut no list and no name to fit the screen.")]
