"""The trained selectors, and their versioned JSON file."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from anytime_mpe.formats.config_files import read_versions
from anytime_mpe.formats.source import reading
from anytime_mpe.jit import Floats
from anytime_mpe.jit.clock import slowed
from anytime_mpe.model.errors import InputError
from anytime_mpe.model.validation import check_known
from anytime_mpe.policies.decision_trees import TreeEnsemble, constant
from anytime_mpe.policies.features.query import FEATURES
from anytime_mpe.policies.planning.allocation import CROSSOVER, EXACT, PROVER
from anytime_mpe.policies.planning.share_weights import ShareWeights
from anytime_mpe.policies.teams import MARGINAL_CHOICES, POSTERIOR_CHOICES, members
from anytime_mpe.solvers.registry import solver_named

SELECTORS_VERSION = 4
SHIPPED = Path(__file__).with_name("selectors.json")
YES_OR_NO = ("no", "yes")
_LARGEST_FILE = 2**24
_DIGITS = 5


@dataclass(frozen=True, slots=True)
class Selector:
    """Gives each choice a chance of being the right one. The ensemble's columns are `FEATURES`."""

    learner: str
    choices: tuple[str, ...]
    ensemble: TreeEnsemble

    def chances(self, row: Floats) -> dict[str, float]:
        scores = self.ensemble.scores(row)
        weights = np.exp(scores - scores.max())
        return dict(zip(self.choices, (weights / weights.sum()).tolist(), strict=True))


@dataclass(frozen=True, slots=True)
class Blend:
    """Shares of a query's time: the chances of several selectors, each with a weight."""

    parts: tuple[tuple[float, Selector], ...]

    def shares(self, row: Floats) -> dict[str, float]:
        shares: dict[str, float] = {}
        for weight, selector in self.parts:
            for choice, chance in selector.chances(row).items():
                shares[choice] = shares.get(choice, 0.0) + weight * chance
        return shares


@dataclass(frozen=True, slots=True)
class Selectors:
    """All that `train` learned.

    Parameters
    ----------
    exact
        Whether the clique tree finishes within the deadline and the memory.
    proof
        Whether branch and bound does.
    shares
        Of the time of an MPE query, for solvers and teams.
    marginal, posteriors
        Of the time of such a query, for `MARGINAL_CHOICES` or `POSTERIOR_CHOICES`, if training had
        any.
    weights
        With which a query moves time among its solvers, if training learned any.
    """

    exact: Selector
    proof: Selector
    shares: Blend
    marginal: Blend = Blend(())
    posteriors: Blend = Blend(())
    weights: ShareWeights | None = None

    def to_json(self, configuration: Mapping[str, Any]) -> str:
        shares, marginal, posteriors = (
            [_StoredPart(weight, _stored(own)) for weight, own in blend.parts if weight]
            for blend in (self.shares, self.marginal, self.posteriors)
        )
        exact, proof = _stored(self.exact), _stored(self.proof)
        described = dict(configuration), list(FEATURES)
        stored = _SelectorsFile(
            *described, exact, proof, shares, marginal, posteriors, self.weights
        )
        fields = {"version": SELECTORS_VERSION, **msgspec.structs.asdict(stored)}
        return msgspec.json.encode(fields).decode() + "\n"


_Node = Annotated[int, msgspec.Meta(ge=-(2**31), le=2**31)]
_Score = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


class _StoredSelector(msgspec.Struct):
    learner: str
    choices: Annotated[list[str], msgspec.Meta(min_length=1)]
    roots: Annotated[list[_Node], msgspec.Meta(max_length=2**12)]
    columns: list[Annotated[int, msgspec.Meta(ge=0)]]
    thresholds: list[float]
    branches: list[_Node]
    leaves: list[_Score]


class _StoredPart(msgspec.Struct):
    weight: Annotated[float, msgspec.Meta(ge=1e-6, le=1)]
    selector: _StoredSelector


class _SelectorsFile(msgspec.Struct):
    configuration: dict[str, Any]
    features: list[str]
    exact: _StoredSelector
    proof: _StoredSelector
    shares: Annotated[list[_StoredPart], msgspec.Meta(min_length=1, max_length=16)]
    marginal: Annotated[list[_StoredPart], msgspec.Meta(max_length=16)]
    posteriors: Annotated[list[_StoredPart], msgspec.Meta(max_length=16)] = []  # since version 3
    weights: ShareWeights | None = None  # since version 4


class _VersionOne(msgspec.Struct):
    configuration: dict[str, Any]
    features: list[str]
    hedge: list[str]
    exact: _StoredSelector
    proof: _StoredSelector
    approximate: _StoredSelector
    partner: _StoredSelector

    def migrated(self) -> _SelectorsFile:
        """Each selector is weighted by about the time that the rules of that version gave it."""
        renamed, hedge = msgspec.structs.replace, list(dict.fromkeys(self.hedge))
        shares = [
            _StoredPart(0.4, self.approximate),
            _StoredPart(0.15, self.partner),
            _StoredPart(0.22, renamed(self.proof, choices=[CROSSOVER, PROVER])),
            _StoredPart(0.11, renamed(self.exact, choices=[CROSSOVER, EXACT])),
        ]
        if hedge:
            equal = Selector("hedge", tuple(hedge), constant(np.zeros(len(hedge))))
            shares.append(_StoredPart(0.12, _stored(equal)))
        return _SelectorsFile(self.configuration, self.features, self.exact, self.proof, shares, [])


@cache
def shipped_selectors() -> Selectors:
    with slowed(0.0):  # an engine that is not ready reads them in its first plan
        return load_selectors(SHIPPED)


def load_selectors(path: str | PathLike[str]) -> Selectors:
    """Read and check a file that `train` wrote."""
    shapes: dict[int, Any] = {1: _VersionOne} | dict.fromkeys(
        (2, 3, SELECTORS_VERSION), _SelectorsFile
    )
    found = read_versions(path, shapes, "a selectors file", "train", _LARGEST_FILE)
    stored: _SelectorsFile = found.migrated() if isinstance(found, _VersionOne) else found
    with reading(path):
        if any(tuple(own.choices) != YES_OR_NO for own in (stored.exact, stored.proof)):
            raise InputError("The choices of the exact and proof selectors must be no and yes.")
        for choice in (own for part in stored.shares for own in part.selector.choices):
            for name in members(choice):
                solver_named(name)
        for name in stored.weights.probes if stored.weights else ():
            solver_named(name)
        for choice in (own for part in stored.marginal for own in part.selector.choices):
            check_known(choice, MARGINAL_CHOICES, "Marginal MAP has no choice")
        for choice in (own for part in stored.posteriors for own in part.selector.choices):
            check_known(choice, POSTERIOR_CHOICES, "Posteriors have no choice")
        checked = partial(_checked, features=stored.features)
        shares, marginal, posteriors = (
            Blend(tuple((part.weight, checked(part.selector)) for part in parts))
            for parts in (stored.shares, stored.marginal, stored.posteriors)
        )
        exact, proof = checked(stored.exact), checked(stored.proof)
        return Selectors(exact, proof, shares, marginal, posteriors, stored.weights)


def _stored(selector: Selector) -> _StoredSelector:
    ensemble = selector.ensemble
    return _StoredSelector(
        selector.learner,
        list(selector.choices),
        ensemble.roots.tolist(),
        ensemble.columns.tolist(),
        [float(f"{value:.8g}") for value in ensemble.thresholds.tolist()],
        ensemble.branches.tolist(),
        ensemble.leaves.round(_DIGITS).ravel().tolist(),
    )


def _checked(stored: _StoredSelector, features: list[str]) -> Selector:
    """The kernel checks no index, and would follow a loop for ever."""
    splits, width = len(stored.columns), len(stored.choices)
    roots, branches = np.array(stored.roots, np.int64), np.array(stored.branches, np.int64)
    nodes = np.concatenate((roots, branches))
    if not (
        len(stored.thresholds) == splits
        and len(branches) == 2 * splits
        and len(stored.leaves) % width == 0
        and len(set(stored.choices)) == width
        and max(stored.columns, default=-1) < len(features)
        and ((nodes < splits) & (~nodes < len(stored.leaves) // width)).all()
        and ((branches < 0) | (branches > np.arange(splits).repeat(2))).all()
    ):
        raise InputError("The trees of a selector are damaged. Run `anytime-mpe train` again.")
    if unknown := set(features) - set(FEATURES):
        raise InputError(f"There is no feature {min(unknown)!r}. Run `anytime-mpe train` again.")
    columns = np.array([FEATURES.index(name) for name in features], np.int64)[stored.columns]
    leaves = np.reshape(stored.leaves, (-1, width))
    ensemble = TreeEnsemble(roots, columns, np.array(stored.thresholds), branches, leaves)
    return Selector(stored.learner, tuple(stored.choices), ensemble)
