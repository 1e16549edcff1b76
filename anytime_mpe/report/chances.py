"""Probabilities in words. An estimate has no more digits than are known, and is never 0% or 100%.

``service/static/text.js`` follows the same rules.
"""

import math
from collections.abc import Callable

from anytime_mpe.model.posteriors import Posteriors
from anytime_mpe.report.wording import percentage

Interval = tuple[float, float]
IN_BRACKETS = "An estimate is marked with ~, and has its 95% interval in brackets."
MOST_DECIMALS = 3
SMALL = 1e-5  # below this, a probability is written with an exponent


def chance(probability: float, exact: bool) -> str:
    """Small ones keep their digits, since joint diagnoses of many faults are all small."""
    if not exact:
        return _rough(probability)
    # Rounding errors can leave a certain state just short of 1.
    return f"{probability:.1e}" if 0 < probability < SMALL else percentage(round(probability, 12))


def chance_within(probability: float, interval: Interval) -> str:
    """Rounded to the width of its interval, which an exact one does not have."""
    low, high = interval
    if low == high:
        return chance(probability, True)
    if high < SMALL:
        return _rough(probability)
    return "~" + _rounded(probability, _decimals(interval))


def interval_words(interval: Interval) -> str:
    """The ends are rounded outward."""
    low, high = interval
    if low == high:
        return "exact"
    if high < SMALL:
        top = _outward(high, math.ceil)
        return f"{_outward(low, math.floor)} to {top}" if low > 1e-300 else f"under {top}"
    decimals = _decimals(interval)
    whole = 100 * 10**decimals
    first, last = math.floor(low * whole + 1e-9), math.ceil(high * whole - 1e-9)
    start, end = (f"{100 * steps / whole:.{decimals}f}" for steps in (first, last))
    if last >= whole:
        return f"over {start}%" if first else "any value"
    return f"{start} to {end}%" if first else f"under {end}%"


def with_interval(probability: float, interval: Interval) -> str:
    """For a sentence, such as ``~62%, 95% interval 55 to 69%``."""
    text = chance_within(probability, interval)
    return (
        text if interval[0] == interval[1] else f"{text}, 95% interval {interval_words(interval)}"
    )


def posterior(posteriors: Posteriors, variable: str, state: str) -> str:
    """With its interval in brackets, if it is an estimate."""
    probability = (posteriors.probabilities or {})[variable][state]
    if not posteriors.exact:
        low, high = interval = (posteriors.intervals or {})[variable][state]
        if low < high:
            return bracketed(probability, interval)
    return percentage(probability)


def bracketed(probability: float, interval: Interval) -> str:
    """For a table, such as ``~62% (55 to 69%)``."""
    text = chance_within(probability, interval)
    return text if interval[0] == interval[1] else f"{text} ({interval_words(interval)})"


def _rough(probability: float) -> str:
    """An estimate whose error is not known."""
    if 1e-300 < probability < SMALL:
        return f"~{probability:.0e}"
    is_small = SMALL <= probability < 0.01
    return "~" + _rounded(
        probability, -math.floor(math.log10(100 * probability)) if is_small else 0
    )


def _decimals(interval: Interval) -> int:
    """Of a percentage, so that the last digit is no finer than about a tenth of the error."""
    error = max(50 * (interval[1] - interval[0]), 10.0**-MOST_DECIMALS)
    return max(-math.floor(math.log10(error)), 0)


def _rounded(probability: float, decimals: int) -> str:
    whole = 100 * 10**decimals
    steps = round(probability * whole)
    sign = "<" if steps < 1 else ">" if steps >= whole else ""
    return f"{sign}{100 * min(max(steps, 1), whole - 1) / whole:.{decimals}f}%"


def _outward(probability: float, rounding: Callable[[float], int]) -> str:
    unit = 10.0 ** math.floor(math.log10(max(probability, 1e-300)))
    return f"{max(rounding(probability / unit), 1) * unit:.0e}"
