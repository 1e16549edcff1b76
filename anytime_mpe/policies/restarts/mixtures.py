"""Finite mixture models of run length (Mengshoel, Wilkins and Roth, section 4.2).

Run lengths are kept in a histogram with four bins to each doubling. A try that was stopped counts
as censored: it needed more than it got. A mixture has a share of tries that succeed at the
initialisation, and up to eight components that are normal, log-normal or exponential, or of the
first two kinds with an exponential tail. EM fits it to the binned and censored data, and five-fold
cross-validation chooses the families and the number. Normal components are cut off at zero.

With S(i) the chance that a try needs more than i flips, and c the cost of an initialisation, the
mean work with cutoff m is the paper's Theorem 4:

    (c + S(0) + ... + S(m - 1)) / (1 - S(m))

The paper has c = 1. We choose m with the real c, as counted by the solver's loop, and report
operations with c = 1. A fit is not trusted beyond the longest tries seen, unless nine tenths of its
mass lie before them. "Never restart" is chosen when no cutoff gains more than 2% over it. If every
try succeeds at its initialisation, all policies tie, and the cutoff is c.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from anytime_mpe.jit import Floats
from anytime_mpe.kernels.statistics.mixture import (
    EXPONENTIAL,
    LOG_NORMAL,
    NORMAL,
    Components,
    MixtureScratch,
    improve_mixture,
    mixture_survival,
)
from anytime_mpe.policies.restarts.histogram import Histogram

Family = Literal["normal", "log-normal", "exponential"]
Shape = tuple[Family, Family]
"""The family of all components but the last, and that of the last."""

SHAPES: tuple[Shape, ...] = (
    ("exponential", "exponential"),
    ("log-normal", "exponential"),
    ("log-normal", "log-normal"),
    ("normal", "exponential"),
    ("normal", "normal"),
)
_CODES = {"normal": NORMAL, "log-normal": LOG_NORMAL, "exponential": EXPONENTIAL}
_MOST_COMPONENTS = 8
_FOLDS = 5


@dataclass(frozen=True, slots=True)
class Component:
    """``location`` and ``scale`` are the mean and standard deviation of the flips.

    For a log-normal they are those of the natural logarithm. An exponential needs no ``scale``.
    """

    family: Family
    weight: float
    location: float
    scale: float = 0.0


@dataclass(frozen=True, slots=True)
class Mixture:
    """The flips that one try needs if it is never restarted.

    With chance ``at_start`` it needs none; otherwise it follows one of ``components``. No run is
    shorter than nothing, so a normal component's mass below zero is dropped.
    """

    components: tuple[Component, ...]
    at_start: float = 0.0

    def survival(self, flips: Floats) -> Floats:
        """The chance that a try needs more than each of ``flips``."""
        scratch = _scratch(len(self.components), len(flips))
        parts = _packed(self.components)
        mixture_survival(parts, np.ascontiguousarray(flips, np.float64), scratch)
        return np.minimum(scratch.survival * ((1 - self.at_start) / parts.weight.sum()), 1.0)

    def log_likelihood(self, lengths: Histogram) -> float:
        edges = lengths.edges
        going = self.survival(edges)
        ending = np.abs(np.diff(going, prepend=1.0))
        # The floor keeps one outlier from deciding a comparison.
        return float(
            lengths.successes[: len(edges)] @ np.log(ending + 1e-12)
            + lengths.censored[: len(edges)] @ np.log(going + 1e-12)
        )


def fit_mixture(lengths: Histogram, families: Sequence[Family], most_steps: int = 300) -> Mixture:
    """The likeliest mixture of ``families`` that EM finds, which come shortest runs first."""
    edges = lengths.edges

    def improve(parts: Components) -> float:
        """Take the steps in place, and return the likelihood."""
        scratch = _scratch(len(families), len(edges))
        buffers = np.zeros(len(edges) + 1), np.zeros(len(edges) + 1)
        counts = lengths.successes, lengths.censored
        return improve_mixture(parts, edges, *counts, scratch, *buffers, most_steps)

    best = max(map(_packed, _starts(lengths, families)), key=improve)
    fitted = map(Component, families, *(column.tolist() for column in best[1:]))
    return Mixture(tuple(fitted), float(lengths.successes[0] / max(lengths.at_risk[0], 1)))


def select_mixture(lengths: Histogram, shapes: Sequence[Shape] = SHAPES) -> Mixture:
    """Choose the families and the number of components by cross-validation, and fit them.

    Each shape gains components for as long as that raises the likelihood of held-out tries.
    """
    splits = [(lengths - fold, fold) for fold in lengths.folds(_FOLDS, np.random.default_rng(0))]
    scores: dict[tuple[Family, ...], float] = {}
    for body, tail in shapes:
        previous = -math.inf
        for count in range(_MOST_COMPONENTS):
            families = (*[body] * count, tail)
            if families not in scores:
                held_out = sum(
                    fit_mixture(train, families).log_likelihood(test) for train, test in splits
                )
                scores[families] = held_out - count  # a near tie goes to the simpler mixture
            if scores[families] <= previous:
                break
            previous = scores[families]
    return fit_mixture(lengths, max(scores, key=scores.__getitem__))


def _starts(lengths: Histogram, families: Sequence[Family]) -> Iterator[list[Component]]:
    """Give each component a range of bins: with equal successes, and then with equal widths."""
    edges = lengths.edges
    middles = (edges[1:] + edges[:-1]) / 2
    going = lengths.survival(edges)
    mass = going[:-1] - going[1:] + 1e-12
    spent = lengths.at_risk[1 : len(edges)] * (edges[1:] - edges[:-1])
    reached = np.append(0.0, lengths.successes[1 : len(edges)].cumsum())
    shares = np.arange(len(families)) / len(families)
    first = max(int(reached.searchsorted(0.5)) - 1, 0)
    by_count = reached.searchsorted(shares * reached[-1])
    by_width = first + shares * (len(middles) - first)
    for lows in {
        tuple(np.minimum(cut, len(middles) - 1).astype(int)) for cut in (by_count, by_width)
    }:
        start: list[Component] = []
        for family, (low, high) in zip(families, pairwise([*lows, len(middles)]), strict=True):
            bins = slice(low, max(high, low + 1))
            points, weights = middles[bins], mass[bins]
            if len(start) == len(families) - 1:
                # The tries that outlasted every cutoff go on at the last range's rate of success.
                wait = spent[bins].sum() / max(reached[-1] - reached[low], 0.5)
                points = np.append(points, edges[-1] + wait)
                weights = np.append(weights, going[-1])
            start.append(_matching_moments(family, points, weights))
        total = sum(part.weight for part in start)
        yield [Component(p.family, p.weight / total, p.location, p.scale) for p in start]


def _matching_moments(family: Family, points: Floats, weights: Floats) -> Component:
    weight = float(weights.sum())
    values = np.log(points) if family == "log-normal" else points
    mean = float(values @ weights) / weight
    if family == "exponential":
        return Component(family, weight, mean)
    spread = math.sqrt((values - mean) ** 2 @ weights / weight)
    return Component(family, weight, mean, max(spread, 0.3 * (mean if family == "normal" else 1)))


def _packed(components: Sequence[Component]) -> Components:
    return Components(
        np.array([_CODES[part.family] for part in components], np.int64),
        np.array([part.weight for part in components], np.float64),
        np.array([part.location for part in components], np.float64),
        np.array([part.scale for part in components], np.float64),
    )


def _scratch(components: int, points: int) -> MixtureScratch:
    return MixtureScratch(np.empty(components * points), np.empty(points))
