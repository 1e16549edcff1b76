"""Portfolios that the user sets in YAML: solvers with their parameters, shares and restarts."""

import dataclasses
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Annotated, Any, Literal, NamedTuple, get_type_hints

import msgspec

from anytime_mpe.formats.config_files import check_version, converted, located, read_yaml
from anytime_mpe.inference.task import Solver
from anytime_mpe.inference.traits import traits_of
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.plan import Plan, Restarts
from anytime_mpe.model.validation import check_known
from anytime_mpe.policies.planning.allocation import FIRST_ANSWER
from anytime_mpe.solvers.registry import solver_named, stored_solver

PORTFOLIO_VERSION = 1


class Member(NamedTuple):
    """A solver's place in a portfolio. ``restarts`` is None for one that does not restart."""

    name: str
    share: float
    restarts: Restarts | None


class Portfolio(NamedTuple):
    members: tuple[Member, ...]
    solvers: Mapping[str, Solver]


def with_members(plan: Plan, members: Sequence[Member], workers: int) -> Plan:
    """``plan`` with a portfolio's solvers in place of its own.

    The shares are laid end to end across the workers, so each solver gets exactly its part of the
    total time, on as few workers as that takes.
    """
    total = sum(member.share for member in members)
    lineups: list[dict[str, float]] = [{} for _ in range(workers)]
    start = 0.0
    for name, share, _ in members:
        end = start + share / total * workers
        for worker in range(int(start), workers):
            if (overlap := min(end, worker + 1) - max(start, worker)) > 1e-6 * (end - start):
                lineups[worker][name] = overlap
        start = end
    return dataclasses.replace(
        plan,
        exact=False,
        inline=False,
        lineups=tuple(lineups),
        reasons=("A portfolio set the solvers and their shares.",),
        restarts={name: restarts for name, _, restarts in members if restarts is not None},
    )


def with_tuned(plan: Plan, solver: str, restarts: Restarts, add: bool) -> Plan:
    """``plan`` with a profile's cutoff. If ``add``, its solver takes half of each local search."""
    lineups = plan.lineups
    if add and not plan.inline:
        lineups = tuple(_halved(own, solver) if _searches_locally(own) else own for own in lineups)
    if not any(solver in lineup for lineup in lineups):
        return plan
    return dataclasses.replace(
        plan,
        lineups=lineups,
        reasons=(*plan.reasons, f"A profile tuned {solver} for this model."),
        restarts={**plan.restarts, solver: restarts},
    )


def _searches_locally(lineup: Mapping[str, float]) -> bool:
    return any(name != FIRST_ANSWER and not traits_of(solver_named(name)).proves for name in lineup)


def _halved(lineup: Mapping[str, float], solver: str) -> dict[str, float]:
    halves = {name: share / sum(lineup.values()) / 2 for name, share in lineup.items()}
    return halves | {solver: halves.get(solver, 0.0) + 0.5}


class _RestartsEntry(msgspec.Struct):
    kind: Literal["luby", "fixed", "never"]
    flips: Annotated[int, msgspec.Meta(ge=0, le=2**40)] = 0


class _SolverEntry(msgspec.Struct):
    solver: str
    name: Annotated[str, msgspec.Meta(pattern=r"^[\w.+-]{1,64}\Z")] | None = None
    share: Annotated[float, msgspec.Meta(ge=1e-4, le=1e4)] = 1.0
    parameters: dict[str, Any] | None = None
    restarts: _RestartsEntry | None = None


class _PortfolioFile(msgspec.Struct):
    solvers: Annotated[list[Any], msgspec.Meta(min_length=1)]
    version: int = PORTFOLIO_VERSION


def load_portfolio(path: str | PathLike[str]) -> Portfolio:
    """Read and check a portfolio file."""
    root, content = read_yaml(path, "a portfolio")
    with located(path, None):
        document = _converted(content, _PortfolioFile)
        check_version(document.version, PORTFOLIO_VERSION)
    nodes = next(value.value for key, value in root.value if key.value == "solvers")
    members, solvers = [], {}
    for node, given in zip(nodes, document.solvers, strict=True):
        with located(path, node.start_mark.line + 1):
            entry = _converted({"solver": given} if isinstance(given, str) else given, _SolverEntry)
            name = entry.name or entry.solver
            if name in solvers:
                raise InputError(f"{name!r} is listed twice. Give one entry another `name`.")
            solvers[name] = _configured(entry.solver, entry.parameters or {})
            members.append(Member(name, entry.share, _restarts(entry, solvers[name])))
    return Portfolio(tuple(members), solvers)


def _converted(given: Any, shape: Any) -> Any:
    if not isinstance(given, dict):
        raise InputError(f"Expected a mapping with the key `{shape.__struct_fields__[0]}`.")
    if shape is _SolverEntry and isinstance(given.get("restarts"), dict):
        for key in given["restarts"]:
            check_known(key, _RestartsEntry.__struct_fields__, "`restarts` has no key")
    return converted(given, shape)


def _configured(name: str, parameters: Mapping[str, Any]) -> Solver:
    solver: Any = stored_solver(name)
    if not parameters:
        return solver
    fields = dataclasses.fields(solver) if dataclasses.is_dataclass(solver) else ()
    types = get_type_hints(type(solver), include_extras=True)
    values = {}
    for key, value in parameters.items():
        check_known(key, [f.name for f in fields if f.init], f"{name} has no parameter")
        try:
            values[key] = msgspec.convert(value, types[key], strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"The parameter {key!r} of {name} is wrong: {error}.") from None
    return dataclasses.replace(solver, **values)


def _restarts(entry: _SolverEntry, solver: Solver) -> Restarts | None:
    restarting = traits_of(solver).restarts
    if entry.restarts is None:
        return Restarts() if restarting else None
    if not restarting:
        raise InputError(f"{entry.solver} does not restart, so it takes no `restarts`.")
    if entry.restarts.kind == "fixed" and not entry.restarts.flips:
        raise InputError("Fixed restarts need `flips`, the length of a try.")
    return Restarts(entry.restarts.kind, entry.restarts.flips, "portfolio")
