"""The options that all questions take, and the checks of those and of the engine's."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from os import PathLike
from typing import Any

import numpy as np

from anytime_mpe.actors.messages import Clock, Request
from anytime_mpe.inference.objectives import Objective
from anytime_mpe.inference.task import Solver
from anytime_mpe.inference.work import WORK_PER_SECOND
from anytime_mpe.jit import Ints, read_only
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.evidence import Findings
from anytime_mpe.model.model import Model
from anytime_mpe.model.selection import select_names
from anytime_mpe.model.validation import check_count, check_duration, check_number
from anytime_mpe.policies.planning.portfolio import Portfolio, load_portfolio
from anytime_mpe.policies.planning.profile import Profile, load_profile
from anytime_mpe.solvers.registry import adapted, solver_named

MOST_EXPLANATIONS = 10_000
KEPT_SELECTIONS = 16
MOST_WORK = 10**18
DEFAULT_DEADLINE = 1.0
# With only a limit on work, the deadline is a guard that a busy machine should not reach.
GUARD_SECONDS, GUARD_FACTOR = 10.0, 20
_SIZE = re.compile(r"\s*(\d{1,20}\.?\d*|\.\d+)\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)


GivenPortfolio = str | PathLike[str] | Portfolio
GivenProfile = str | PathLike[str] | Profile
Callback = Callable[[Any], object] | None


class QueryOptions:
    """How long to search, with what, and whom to tell. They are checked when they are made."""

    __slots__ = (
        *("chosen", "deadline", "memory_limit", "on_estimate", "on_result"),
        *("portfolio", "seed", "solvers", "work"),
    )

    def __init__(
        self,
        deadline: float | None = None,
        *,
        work: float | None = None,
        seed: int | None = None,
        memory_limit: int | str | None = None,
        solvers: Iterable[str] | None = None,
        portfolio: GivenPortfolio | None = None,
        on_estimate: Callback = None,
        on_result: Callback = None,
    ) -> None:
        self.deadline, self.work = checked_deadline(deadline, work), checked_work(work)
        self.seed = None if seed is None else check_count("seed", seed, -math.inf, math.inf)
        self.memory_limit = None if memory_limit is None else byte_count(memory_limit)
        self.solvers = list(solvers) if isinstance(solvers, Iterator) else solvers
        if solvers is not None and portfolio is not None:
            raise InputError("Give either solvers or a portfolio, not both.")
        self.chosen = self.portfolio = checked_portfolio(portfolio)  # in place of the planner's
        if solvers is not None:
            self.chosen = Portfolio((), _named_solvers(self.solvers))
        self.on_estimate, self.on_result = on_estimate, on_result
        for callback in (on_estimate, on_result):
            if callback is not None and not callable(callback):
                raise InputError(f"A callback must be a function, not {callback!r}.")

    def check_solvers(self, objective: Objective) -> None:
        if self.chosen:
            _check_solvers(self.chosen, objective)

    def request(
        self,
        objective: Objective,
        clock: Clock,
        findings: Findings,
        default: Portfolio | None = None,
    ) -> Request:
        """The runner gives it its number. ``default`` stands in for a choice of solvers."""
        members, solvers = self.chosen or default or ((), {})
        if default and not self.chosen:
            _check_solvers(default, objective)
        asked = clock, findings, objective, solvers, members, self.seed or 0, self.memory_limit
        return Request(-1, *asked, work=self.work)


def _check_solvers(chosen: Portfolio, objective: Objective) -> None:
    for name, solver in chosen.solvers.items():
        adapted(name, solver, objective)


def checked_work(value: Any) -> int | None:
    if value is not None and not 1 <= check_number("work", value) <= MOST_WORK:
        raise InputError(f"work must be from 1 to 1e18 operations, not {value!r}.")
    return value and int(value)


def checked_deadline(value: Any, work_limit: Any = None) -> float:
    if type(value) is float and 0 < value < 1e6:  # the full check is a part of a small query
        return value
    if value is not None:
        return check_duration("deadline", value)
    if (limit := checked_work(work_limit)) is None:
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
    given = value if isinstance(value, str | tuple) else list(value)
    # Hosts send the same patterns again and again, and each is compared with every name.
    kept, key = model.lookup.selections, repr(given)
    if (positions := kept.get(key)) is None:
        found = select_names(model.lookup.variables, given, "variable")
        if len(kept) >= KEPT_SELECTIONS:
            kept.clear()
        positions = kept[key] = read_only(np.array(found, np.int64))
    if not (len(positions) or may_be_empty):
        raise InputError(f"{name} must name at least one variable.")
    return positions


def checked_width(value: Any) -> float | None:
    return None if value is None else check_number("width", value, 0, 1)


def checked_top_k(value: Any) -> int:
    return check_count("top_k", value, 1, MOST_EXPLANATIONS)


def _named_solvers(names: Any) -> dict[str, Solver]:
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


def checked_portfolio(value: Any) -> Portfolio | None:
    if value is None or isinstance(value, Portfolio):
        return value
    return load_portfolio(path("portfolio", value))


def checked_profile(value: Any) -> Profile | None:
    if value is None:
        return None
    loaded = value if isinstance(value, Profile) else load_profile(path("profile", value))
    solver_named(loaded.solver)
    return loaded
