"""Who is compared: the default plan, solvers, portfolios, and plans by other selectors."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from anytime_mpe.actors.pickling import shippable
from anytime_mpe.comparison.settings import MARGINAL_MAP, RunSettings, listed
from anytime_mpe.formats.source import read_bytes, reading
from anytime_mpe.inference.objectives import MarginalMap, Marginals, Mpe, Objective
from anytime_mpe.jobs import digests
from anytime_mpe.jobs.journal import key_of
from anytime_mpe.jobs.run_records import as_unicode
from anytime_mpe.model.errors import InputError
from anytime_mpe.policies.planning.planner import Planner
from anytime_mpe.policies.planning.portfolio import Portfolio
from anytime_mpe.queries import options
from anytime_mpe.solvers.registry import adapted, is_registered, solver_named

DEFAULT_PLAN = "default"
VIRTUAL_BEST = "virtual best"
MOST_ENTRANTS = 64


@dataclass(frozen=True, slots=True)
class Entrant:
    """``digest`` follows all that decides how it runs. ``selectors`` is the content of a file."""

    name: str
    digest: str
    solver: str | None = None
    portfolio: Portfolio | None = field(default=None, repr=False)
    selectors: bytes | None = field(default=None, repr=False)


def checked_entrants(given: Any, settings: RunSettings) -> list[Entrant]:
    """From a list, in which a file goes by its stem, or from a mapping of names."""
    if isinstance(given, Mapping):
        pairs = [(str(name), own) for name, own in given.items()]
    else:
        pairs = [(None, own) for own in listed(given)]  # type: ignore[misc]
    if not 0 < len(pairs) <= MOST_ENTRANTS:
        raise InputError(f"Give from 1 to {MOST_ENTRANTS} entrants, not {len(pairs)}.")
    question: Objective = Mpe(settings.top_k)
    if settings.is_sum:
        question = Marginals(targets=np.empty(0, np.int64))
    elif settings.question == MARGINAL_MAP:
        question = MarginalMap(np.empty(0, np.int64))
    entrants: dict[str, Entrant] = {}
    for name, own in pairs:
        entrant = _entrant(name, own, question)
        entrant = replace(entrant, name=as_unicode(entrant.name))
        if entrant.name in (*entrants, VIRTUAL_BEST):
            raise InputError(f"Two entrants are called {entrant.name!r}. Rename or drop one.")
        entrants[entrant.name] = entrant
    return list(entrants.values())


def _entrant(name: str | None, given: Any, question: Objective) -> Entrant:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"An entrant is 'default', a solver's name or a file, not {given!r}.")
    if given == DEFAULT_PLAN:
        return Entrant(name or DEFAULT_PLAN, digests.package_digest())
    if isinstance(given, str) and (is_registered(given) or not _looks_like_file(given)):
        adapted(given, solver_named(given), question)
        return Entrant(name or given, digests.single_solver_digest(given), solver=given)
    path = Path(options.path("An entrant", given))
    if path.suffix.lower() == ".json" and (content := _selectors_in(path)):
        digest = key_of(digests.package_digest(), content)
        return Entrant(name or path.stem, digest, selectors=content)
    members, solvers = options.checked_portfolio(path) or ((), {})
    with reading(path):
        for member, solver in solvers.items():
            adapted(member, solver, question)
    parts = [digests.solver_digest(member, solver) for member, solver in solvers.items()]
    portfolio = Portfolio(members, {own: shippable(own, solvers[own]) for own in solvers})
    digest = key_of(digests.package_digest(), members, parts)
    return Entrant(name or path.stem, digest, portfolio=portfolio)


def _looks_like_file(text: str) -> bool:
    return "." in text or os.sep in text or os.path.isfile(text)


def _selectors_in(path: Path) -> bytes | None:
    """None if it is a portfolio, which may be JSON too."""
    with suppress(InputError):
        options.checked_portfolio(path)
        return None
    Planner(path)
    with reading(path):
        return read_bytes(path).tobytes()
