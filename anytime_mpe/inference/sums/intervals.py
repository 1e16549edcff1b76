"""95% intervals for sampled posteriors, and proved bounds on them.

The constants are empirical. Those of the beam were fitted on about 100 instances of the families
that train the selectors, for the least error and width, with heavy penalties on misses. Those of a
contradiction were set by hand. ``benchmarks/intervals.py`` measures them on other networks.
"""

import math

import numpy as np

from anytime_mpe.inference.sums.runs import Sampled
from anytime_mpe.jit import Flags, Floats, Ints
from anytime_mpe.kernels.network import starts_of

# All the states of a variable should lie in their intervals, so more states need wider ones.
STANDARD_ERRORS, ERRORS_BY_STATES = 1.85, 0.4
# A probability's variance over p(1 - p) gains so much of each sign of error,
NOISE_BY_SPREAD, NOISE_BY_VARIANCE, NOISE_BY_EVIDENCE = 0.2, 0.08, 0.03
# and the share of the posterior that no run may have seen is so much of each.
UNSEEN_BY_SPREAD, UNSEEN_BY_VARIANCE, UNSEEN_BY_EVIDENCE, UNSEEN_BY_GAP = 3.5, 0.015, 0.25, 0.028
NEARBY_STATES = 400  # with more, most of the runs' variance is far from any one variable
THOROUGH_EFFORT = 1e8  # past this, ever less stays unseen
# The gap to the upper bound matters less with more effort, and where belief propagation agrees.
GAP_POWER, GAP_EFFORT, LEAST_DISTANCE, USUAL_DISTANCE, DISTANCE_POWER = 0.87, 1e7, 0.03, 0.1, 0.45
LEAST_UNCERTAINTY, OWN_UNCERTAINTY, OWN_DISTANCE = 0.01, 0.29, 0.27
# Belief propagation's variance over the sampler's: at least, and by how far the two are apart.
LEAST_DISTRUST, DISTRUST_BY_ALL, DISTRUST_BY_OWN = 0.025, 0.22, 0.15
# For log10 P(e).
EVIDENCE_ERRORS, EVIDENCE_BY_VARIANCE, EVIDENCE_BY_GAP, EFFORT_POWER = 1.5, 0.1, 0.1, 0.3
NOISY_EVIDENCE = 5.0  # past this variance, belief propagation is believed if it finds more
# Two estimates contradict each other past this mean square of their distances in standard errors.
# It takes more where one is far narrower. Neither may be so wide in the mean that it is useless.
CONTRADICTION, CONTRADICTION_BY_RATIO, USELESS_WIDTH = 0.7, 0.2, 0.8
LEAST_HALF_WIDTH = 1e-9


def intersection(one: Floats, other: Floats) -> Floats:
    """Of proved bounds, row by row. Equal ends stay as they are, whatever rounding has done."""
    both = np.stack((np.maximum(one[:, 0], other[:, 0]), np.minimum(one[:, 1], other[:, 1])), 1)
    both = np.where(one[:, :1] == one[:, 1:], one, np.sort(both, axis=1))
    return np.where(other[:, :1] == other[:, 1:], other, both)


def standard_errors(sizes: Ints) -> Floats:
    """How many of them an interval reaches each way, for a variable with so many states."""
    return STANDARD_ERRORS + ERRORS_BY_STATES * np.log(np.maximum(sizes - 1, 1))


def with_intervals(
    sampled: Sampled,
    propagated: Floats | None,
    sizes: Ints,
    is_open: Flags,
    is_drawn: Flags,
    evidence_bounds: tuple[float, float],
) -> tuple[Floats, Floats]:
    """Estimates of the probabilities, and a row for each with the ends of its interval.

    They lean on those ``propagated`` as far as the sampler's noise explains the difference.
    ``sizes`` has the number of states of each one's variable. ``is_open`` marks those that are not
    exact, and ``is_drawn`` those below all findings.
    """
    chances, opened = sampled.probabilities, max(int(np.count_nonzero(is_open)), 1)
    middle = (chances if propagated is None else (chances + propagated) / 2).clip(0.0, 1.0)
    uncertainty = middle * (1 - middle)
    spread = sampled.spread @ is_open / ((chances * (1 - chances)) @ is_open + 1e-9)
    nearby = math.sqrt(min(NEARBY_STATES / opened, 1.0))
    variance, apart = nearby * sampled.variance, sampled.spread_of_evidence
    noise = (
        NOISE_BY_SPREAD * nearby * spread + NOISE_BY_VARIANCE * variance + NOISE_BY_EVIDENCE * apart
    )
    squares = sampled.spread + np.minimum(noise + sampled.drawing * is_drawn, 1) * uncertainty
    squares += LEAST_HALF_WIDTH**2
    kept, distances = np.ones(len(chances)), np.full(len(chances), USUAL_DISTANCE)
    if propagated is not None:
        distances = (chances - propagated) ** 2
        in_all = DISTRUST_BY_ALL * (distances @ is_open) / (squares @ is_open + 1e-300)
        kept -= 1 / (1 + max(in_all, LEAST_DISTRUST) + DISTRUST_BY_OWN * distances / squares)
        chances = propagated + kept * (chances - propagated)

    lower, upper = evidence_bounds
    unseen = UNSEEN_BY_SPREAD * spread + UNSEEN_BY_VARIANCE * variance + UNSEEN_BY_EVIDENCE * apart
    gap = max(upper - sampled.log10_evidence, 0.0) ** GAP_POWER * GAP_EFFORT / sampled.effort
    unseen += (
        UNSEEN_BY_GAP * gap * (distances @ is_open / opened + LEAST_DISTANCE) ** DISTANCE_POWER
    )
    unseen *= min(THOROUGH_EFFORT / sampled.effort, 1.0)
    # Another mode changes more variables where many are uncertain, and those first.
    reach = math.sqrt(4 * uncertainty @ is_open / opened + LEAST_UNCERTAINTY)
    reaches = reach + OWN_UNCERTAINTY * np.sqrt(4 * uncertainty) + OWN_DISTANCE * np.sqrt(distances)
    seen = np.exp(-unseen * reaches * kept)
    seen *= 10 ** min(sampled.log10_evidence - lower, 0.0)  # that much is proved to be missing
    half = standard_errors(sizes) * np.sqrt(squares * kept)
    return chances, np.stack(((chances - half) * seen, 1 - (1 - chances - half) * seen), axis=1)


def combined(chances: Floats, ends: Floats, sizes: Ints) -> tuple[Floats, Floats]:
    """One estimate and its ends from two, along the first axis, of variables of these ``sizes``.

    The narrower counts for more. Where the two contradict each other either may be wrong, so they
    count equally and the interval holds both.
    """

    def by_variable(values: Floats) -> Floats:
        return np.maximum.reduceat(values, starts_of(sizes)[:-1], axis=-1).repeat(sizes, axis=-1)

    lows, highs = ends[..., 0], ends[..., 1]
    widths, distances = by_variable(highs - lows), by_variable((chances[0] - chances[1]) ** 2)
    is_apart = by_variable(lows.max(axis=0) - highs.min(axis=0)) > 0
    expected = (widths**2).sum(axis=0) / 16
    narrower, wider = sorted(widths.sum(axis=1).tolist())
    allowed = CONTRADICTION + CONTRADICTION_BY_RATIO * wider / (narrower + 1e-100)
    do_both_tell = wider < USELESS_WIDTH * np.count_nonzero(expected)
    if do_both_tell and distances.sum() > allowed * expected.sum():
        is_apart |= distances > expected
    first, second = (1 / widths.clip(1e-100) - 1) ** 2
    share = np.where(is_apart, 0.5, second / (first + second + 1e-4))
    shares = np.stack((1 - share, share))
    mean = (shares * chances).sum(axis=0)
    reaches = np.hypot(*(shares[..., None] * (ends - chances[..., None])))  # they are independent
    hull = np.stack((lows.min(axis=0), highs.max(axis=0)), axis=1)
    return mean, np.where(is_apart[:, None], hull, mean[:, None] + reaches * [-1, 1])


def evidence_with_interval(
    sampled: Sampled, propagated: float | None, bounds: tuple[float, float]
) -> tuple[float, tuple[float, float]]:
    """For log10 P(e). An estimate without bias is seldom much too high, but often too low."""
    lower, upper = bounds
    estimate = min(max(sampled.log10_evidence, lower), upper)
    error = math.sqrt(sampled.spread_of_evidence + EVIDENCE_BY_VARIANCE * sampled.variance)
    low = estimate - min(EVIDENCE_ERRORS * error, math.log10(40))  # by Markov's inequality
    if propagated is not None and sampled.variance > NOISY_EVIDENCE:
        estimate = min(max(estimate, propagated), upper)
    gap = max(upper - sampled.log10_evidence, 0.0) * (GAP_EFFORT / sampled.effort) ** EFFORT_POWER
    high = estimate + EVIDENCE_ERRORS * error + EVIDENCE_BY_GAP * gap
    return estimate, (max(low, lower), min(high, upper))
