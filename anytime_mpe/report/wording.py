"""Numbers in words, the same on the terminal and on a page."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anytime_mpe.model.result import Alternative, Result

NOT_MARGINAL_MAP = (
    "These are the shown variables' states in the explanation of all variables, "
    "not their marginal MAP, which --over gives."
)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: list[str], most: int = 3, between: str = ", ") -> str:
    return between.join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def log10(value: float) -> str:
    return f"{value:z.4f}" if math.isfinite(value) else "none"


def score(answer: "Result | Alternative") -> str:
    is_bound = not answer.score_is_exact and math.isfinite(answer.log10_prob)
    return "at least " * is_bound + log10(answer.log10_prob)


def percentage(probability: float) -> str:
    """Rounding never makes a state look certain or impossible."""
    if 0.9995 <= probability < 1:
        return ">99.9%"
    return "<0.001%" if 0 < probability < 1e-5 else f"{100 * probability:.3g}%"


def power_of_ten(exponent: float, digits: int = 3) -> str:
    """``10 ** exponent``, even where a float can't hold it."""
    if abs(exponent) < 300:
        return f"{float(f'{10**exponent:.{digits}g}'):g}"
    whole = math.floor(exponent)
    mantissa, _, carry = f"{10 ** (exponent - whole):.{digits - 1}e}".partition("e")
    return f"{mantissa}e{whole + int(carry):+d}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1000:.2f} ms"


def round_time(seconds: float) -> str:
    """A time that was chosen, and not measured."""
    return f"{seconds:g} s" if seconds >= 1 else f"{seconds * 1e3:g} ms"


def figure(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{int(value):,}" if abs(value) < 1e12 and value == int(value) else f"{value:.4g}"
