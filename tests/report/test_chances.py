"""Estimates in words."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from anytime_mpe.report.chances import bracketed, chance


@pytest.mark.parametrize(
    ("probability", "interval", "text"),
    [
        (0.62345, (0.62345, 0.62345), "62.3%"),
        (0.62345, (0.551, 0.683), "~62% (55 to 69%)"),
        (0.62345, (0.6201, 0.6268), "~62.3% (62.0 to 62.7%)"),
        (1.0, (0.883, 1.0), "~>99% (over 88%)"),
        (0.0, (0.0, 0.0031), "~<0.1% (under 0.4%)"),
        (0.5, (0.0, 1.0), "~50% (any value)"),
        (2.34e-9, (1.2e-9, 4.5e-9), "~2e-09 (1e-09 to 5e-09)"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_allows(probability, interval, text):
    assert bracketed(probability, interval) == text


@given(st.lists(st.floats(0, 1), min_size=3, max_size=3))
def test_no_estimate_is_certain_or_impossible(numbers):
    low, probability, high = sorted(numbers)
    texts = [chance(probability, False), *[bracketed(probability, (low, high))] * (low < high)]

    assert not re.search(r"(?<![\d.])(0|100)(\.0*)?%", " ".join(texts))
