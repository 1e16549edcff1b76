"""Checks of the options that `Engine` and its queries take."""

import re
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from anytime_mpe.inference.task import Solver
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_names
from anytime_mpe.model.validation import check_duration, check_number
from anytime_mpe.policies.planning.portfolio import Portfolio, load_portfolio
from anytime_mpe.policies.planning.profile import Profile, load_profile
from anytime_mpe.solvers.registry import solver_named

MOST_EXPLANATIONS = 10_000
MOST_WORK = 10**18
DEFAULT_DEADLINE = 1.0
# With only a limit on work, the deadline is a guard that a busy machine should not reach.
GUARD_SECONDS, GUARD_FACTOR = 10.0, 20
_SIZE = re.compile(r"\s*(\d{1,20}\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)


def work(value: Any) -> int | None:
    if value is not None and not 1 <= check_number("work", value) <= MOST_WORK:
        raise InputError(f"work must be from 1 to 1e18 operations, not {value!r}.")
    return value and int(value)


def deadline(value: Any, work_limit: Any = None) -> float:
    if value is not None:
        return check_duration("deadline", value)
    if (limit := work(work_limit)) is None:
        return DEFAULT_DEADLINE
    return GUARD_SECONDS + GUARD_FACTOR * limit / WORK_PER_SECOND


def byte_count(value: Any, name: str = "memory_limit") -> int:
    """A size given in bytes, or as text such as ``"2GB"``; a GB is 1024 MB."""
    if not isinstance(value, str):
        return int(check_number(name, value, least=1))
    if not (match := _SIZE.fullmatch(value)):
        raise InputError(f"{name} must be a size such as '500MB' or '2GB', not {value!r}.")
    return byte_count(float(match[1]) * 1024 ** " kmgt".index((match[2] or " ").lower()), name)


def variables(name: str, value: Any, model: Model, may_be_empty: bool = False) -> Ints:
    """The positions of the variables that names or patterns select, in that order."""
    if isinstance(value, Mapping | bytes) or not isinstance(value, Iterable):
        raise InputError(f"{name} must be a list of variables' names, not {value!r}.")
    positions = select_names(model.lookup.variables, value, "variable")
    if not (positions or may_be_empty):
        raise InputError(f"{name} must name at least one variable.")
    return read_only(np.array(positions, np.int64))


def named_solvers(names: Any) -> dict[str, Solver]:
    if isinstance(names, str):
        names = [names]
    listed = list(names) if isinstance(names, Iterable) else []
    if not listed or not all(isinstance(name, str) for name in listed):
        raise InputError(f"solvers must be a list of one or more names, not {names!r}.")
    return {name: solver_named(name) for name in listed}


def path(name: str, value: Any) -> str | PathLike[str]:
    if not isinstance(value, str | PathLike) or "\0" in str(value):
        raise InputError(f"{name} must be the path of a file, not {value!r}.")
    return value


def portfolio(value: Any) -> Portfolio | None:
    if value is None or isinstance(value, Portfolio):
        return value
    return load_portfolio(path("portfolio", value))


def profile(value: Any) -> Profile | None:
    if value is None:
        return None
    loaded = value if isinstance(value, Profile) else load_profile(path("profile", value))
    solver_named(loaded.solver)
    return loaded
