import math
from collections import Counter

import pytest

from anytime_mpe.inference.traits import Traits
from anytime_mpe.policies.planning.share_weights import ShareWeights
from anytime_mpe.policies.planning.time_shares import SliceOutcome, TimeShares

WEIGHTS = ShareWeights(search_lead=2.0)


def slices_given(shares, count, improving=None, closing=None):
    given = Counter()
    for _ in range(count):
        solver = shares.next_solver()
        traits = Traits(proves=solver == "prover")
        bound = 0.99 ** given[solver] if solver == closing else math.inf
        shares.charge(solver, traits, SliceOutcome(0.001, solver == improving, 0.0, bound))
        given[solver] += 1
    return given


def test_without_improvements_time_follows_the_plan():
    given = slices_given(TimeShares({"a": 0.75, "b": 0.25}), 400)

    assert given["a"] == pytest.approx(300, abs=1)


def test_a_solver_that_improves_gains_time_without_starving_the_other():
    given = slices_given(TimeShares({"a": 0.5, "b": 0.5}), 500, improving="b")

    assert given["b"] / given["a"] == pytest.approx(1 + WEIGHTS.fresh, rel=0.05)


def test_the_gain_fades_when_the_improvements_stop():
    shares = TimeShares({"a": 0.5, "b": 0.5})
    slices_given(shares, 100, improving="b")
    slices_given(shares, 400)

    assert slices_given(shares, 100)["a"] == pytest.approx(50, abs=1)


def test_a_solver_whose_bound_closes_in_gains_time_however_little_was_planned():
    given = slices_given(TimeShares({"a": 0.99, "b": 0.01}), 2000, closing="b")

    assert given["b"] > 200


def test_the_prover_gains_time_once_the_answer_has_long_stood():
    shares = TimeShares({"gls": 0.9, "prover": 0.1})
    early = slices_given(shares, 100, improving="gls")
    slices_given(shares, 1000)

    assert early["prover"] < 10 and slices_given(shares, 100)["prover"] > 50


def test_a_new_lineup_starts_level_and_brings_back_no_solver_that_has_ended():
    shares = TimeShares({"a": 1.0, "dropped": 1.0, "ended": 1.0})
    slices_given(shares, 300)
    shares.retire("ended")

    assert shares.reallocate({"ended": 1.0}) == []
    assert shares.reallocate({"a": 1.0, "new": 1.0, "ended": 1.0}) == ["dropped"]
    assert slices_given(shares, 100) == {"a": 50, "new": 50}


def test_a_solver_that_waits_passes_its_turn_and_is_not_owed_it_later():
    shares = TimeShares({"waits": 0.5, "works": 0.5})
    for _ in range(50):
        assert shares.stand_back("waits")
        assert slices_given(shares, 1) == {"works": 1}

    assert slices_given(shares, 100)["waits"] == pytest.approx(50, abs=1)


def test_nobody_can_use_the_turn_when_all_solvers_wait():
    shares = TimeShares({"a": 0.5, "b": 0.5})

    assert [shares.stand_back("a"), shares.stand_back("b")] == [True, False]


def adapting(lineup, count, gains, bound=lambda slices: math.inf):
    """``gains`` has what each slice of a solver adds to the answer."""
    shares, given, answer = TimeShares(lineup, WEIGHTS), Counter(), 0.0
    for done in range(count):
        given[solver := shares.next_solver()] += 1
        answer += gains.get(solver, 0.0) * (done < count / 10)
        own = bound(given[solver]) if solver == "prover" else math.inf
        answered = solver in gains and done < count / 10
        outcome = SliceOutcome(0.001, answered, answer, own, 0.001 * (count - done))
        shares.charge(solver, Traits(proves=solver == "prover"), outcome)
    return given


def test_the_search_that_gains_most_takes_the_others_time_but_not_the_provers():
    lineup = {"favoured": 0.6, "probed": 0.03, "prover": 0.37}

    given = adapting(lineup, 2000, {"favoured": 0.001, "probed": 1.0})

    assert given["probed"] > 2 * given["favoured"]
    assert given["prover"] == pytest.approx(
        adapting(lineup, 2000, {"favoured": 1})["prover"], rel=0.1
    )


def test_a_search_that_gains_nothing_has_only_its_probe():
    given = adapting({"good": 0.97, "poor": 0.03}, 4000, {"good": 1.0})

    assert 50 < given["poor"] < 200


def test_a_prover_gains_little_time_if_its_bound_will_not_meet_the_answer():
    lineup, gains = {"gls": 0.9, "prover": 0.1}, {"gls": 1e-6}

    on_course = adapting(lineup, 2000, gains, lambda slices: 12 - math.log2(slices))
    hopeless = adapting(lineup, 2000, gains, lambda slices: 1000 - math.log2(slices))

    assert hopeless["prover"] < 0.6 * on_course["prover"]


def test_an_answer_from_another_worker_counts_for_its_solver():
    shares = TimeShares({"a": 0.5, "b": 0.5}, WEIGHTS)
    slices_given(shares, 400)
    shares.note_answer("b", 1.0)
    shares.note_answer("b", 2.0)

    assert slices_given(shares, 100)["b"] > 75


def test_a_solver_with_a_small_share_begins_late_if_the_query_explores():
    lineup = {"planned": 0.98, "probed": 0.02}

    assert "probed" in slices_given(TimeShares(lineup), 10)
    assert "probed" not in slices_given(TimeShares(lineup, WEIGHTS), 10)
