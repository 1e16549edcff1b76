"""Intervals as files declare them, by their borders."""

from collections.abc import Sequence

from anytime_mpe.model.errors import InputError
from anytime_mpe.model.intervals import Interval, checked_intervals


def intervals_between(borders: Sequence[str], count: int) -> Sequence[Interval] | None:
    """``count`` intervals, or None unless the borders are that many plus one, and in order."""
    if not count or len(borders) != count + 1:
        return None
    try:
        return checked_intervals("", list(map(float, borders)), count)
    except (InputError, ValueError):
        return None


def interval_names(borders: Sequence[str]) -> list[str]:
    """Names such as ``0 to 5``, for states that have none."""
    return list(map("{} to {}".format, borders, borders[1:]))
