from collections import Counter

import pytest

from anytime_mpe.policies.shares import ANSWER_BONUS, TimeShares


def slices_given(shares, count, improving=None):
    given = Counter()
    for _ in range(count):
        solver = shares.next_solver()
        shares.charge(solver, 0.001, answered=solver == improving, bounded=False)
        given[solver] += 1
    return given


def test_without_improvements_time_follows_the_plan():
    given = slices_given(TimeShares({"a": 0.75, "b": 0.25}), 400)

    assert given["a"] == pytest.approx(300, abs=1)


def test_a_solver_that_improves_gains_time_without_starving_the_other():
    given = slices_given(TimeShares({"a": 0.5, "b": 0.5}), 500, improving="b")

    assert given["b"] / given["a"] == pytest.approx(1 + ANSWER_BONUS, rel=0.05)


def test_the_gain_fades_when_the_improvements_stop():
    shares = TimeShares({"a": 0.5, "b": 0.5})
    slices_given(shares, 100, improving="b")
    slices_given(shares, 400)

    assert slices_given(shares, 100)["a"] == pytest.approx(50, abs=1)
