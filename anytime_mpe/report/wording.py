"""Numbers in words, the same on the terminal and on a page."""

import math


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def log10(value: float) -> str:
    return f"{value:z.4f}" if math.isfinite(value) else "none"


def power_of_ten(exponent: float) -> str:
    """``10 ** exponent``, even where a float can't hold it."""
    if abs(exponent) < 300:
        return f"{float(f'{10**exponent:.3g}'):g}"
    whole = math.floor(exponent)
    mantissa, _, carry = f"{10 ** (exponent - whole):.2e}".partition("e")
    return f"{mantissa}e{whole + int(carry):+d}"


def duration(seconds: float) -> str:
    if seconds >= 0.9995:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1000:.2f} ms"
