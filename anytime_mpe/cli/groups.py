"""Options that commands share, in groups. Typer has no groups, so `with_groups` expands them."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anytime_mpe.cli import options

if TYPE_CHECKING:
    from anytime_mpe.engine.engine import Engine


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """To Typer, a parameter whose type is a dataclass looks like that class's fields."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for parameter in inspect.signature(command).parameters.values():
        if is_dataclass(parameter.annotation):
            groups[parameter.name] = group = parameter.annotation
            parameters += inspect.signature(group).parameters.values()  # type: ignore[arg-type]
        else:
            parameters.append(parameter)

    @wraps(command)
    def expanded(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


class Keywords:
    """A group whose fields are keywords of the Python functions, under the same names."""

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value not in (None, [])}


@dataclass(frozen=True)
class Reading:
    """How to read the model's file, and that of the findings."""

    table_order: options.TableOrder = None
    steps: options.Steps = None
    encoding: options.Encoding = None
    model_encoding: options.ModelEncoding = None
    sheet: options.Sheet = None
    mission_time: options.MissionTime = None


@dataclass(frozen=True)
class CaseOptions:
    findings: options.Findings = None
    evidence_file: options.EvidenceFile = None
    no_evidence: options.NoEvidence = False


@dataclass(frozen=True)
class TableOptions:
    id_column: options.IdColumn = None
    carry: options.Carry = None

    def keywords(self, reading: Reading) -> dict[str, Any]:
        files = {"encoding": reading.encoding, "sheet": reading.sheet}
        return {"id_column": self.id_column, "carry": self.carry or (), **files}


@dataclass(frozen=True)
class AskingOptions(Keywords):
    """What every question takes."""

    do: options.Do = None
    deadline: options.DeadlineOrWork = None
    work: options.Work = None
    seed: options.Seed = None


@dataclass(frozen=True)
class Solving(Keywords):
    solvers: options.Solvers = None
    portfolio: options.Portfolio = None


@dataclass(frozen=True)
class Explaining(Keywords):
    over: options.Over = None
    top_k: options.TopKOrAll = None
    within: options.Within = None
    show: options.Show = None
    gap: options.Gap = None
    target: options.Target = None
    profile: options.Profile = None


@dataclass(frozen=True)
class Estimating(Keywords):
    width: options.Width = None


@dataclass(frozen=True)
class RoleOptions:
    faults: options.Faults = None
    normal: options.Normal = None
    observable: options.Observable = None
    costs: options.Costs = None
    roles_file: options.RolesFile = None


@dataclass(frozen=True)
class Reasons:
    why: options.Why = None
    versus: options.Versus = None


@dataclass(frozen=True)
class Following(Keywords):
    """For a stream."""

    alarm: options.Alarm = None
    clear: options.Clear = None
    step_column: options.StepColumn = None
    cluster_size: options.ClusterSize = None


@dataclass(frozen=True)
class Workers:
    workers: options.Workers = None
    memory_limit: options.MemoryLimit = None
    ray: options.Ray = None
    selectors: options.Selectors = None

    def engine(self, ready: bool = False, **more: Any) -> "Engine":
        from anytime_mpe.engine.engine import Engine

        return Engine(**vars(self), ready=ready, **more)


@dataclass(frozen=True)
class Output:
    as_json: options.Json = False
    report: options.Report = None
    overwrite: options.Overwrite = False
    quiet: options.Quiet = False


def files_in(*groups: object) -> list[Path]:
    """Those that the command reads, which it must not write over."""
    values = (value for group in groups for value in vars(group).values())
    return [value for value in values if isinstance(value, Path)]
