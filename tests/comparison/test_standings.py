"""Ranks and charts, from runs whose outcomes are given."""

import itertools

import numpy as np
import pytest
from scipy.stats import binomtest

from anytime_mpe.comparison.results import ComparedRuns
from anytime_mpe.comparison.settings import RunLimit, RunSettings
from anytime_mpe.comparison.view import ComparisonView, comparison_page
from anytime_mpe.jobs.run_records import RunRecord, TracedStep


def compared_of(outcomes, question="mpe", reference=None):
    """``outcomes`` has a record's fields by instance, entrant and seed."""
    names, seeds = [f"e{at}" for at in range(len(outcomes[0]))], range(len(outcomes[0][0]))
    shared = {"question": question, "top_k": 1, "workers": 1, "memory_limit": 1, "deadline": 1.0}
    shared |= dict.fromkeys(("model_digest", "instance_digest", "entrant_digest"), "d")
    shared |= {"status": "feasible", "elapsed": 1.0, "cpu_seconds": 1.0, "score_is_exact": True}
    records = [
        RunRecord(instance=str(number), entrant=name, seed=seed, **shared | own[at][seed])
        for number, own in enumerate(outcomes)
        for seed in seeds
        for at, name in enumerate(names)
    ]
    settings, references = RunSettings(question, (), 1, 1, 1), map(str, range(len(outcomes)))
    limits = [RunLimit(1.0, None)]
    return ComparedRuns(
        "t", settings, names, limits, seeds, dict.fromkeys(references, reference), records
    )


def found(*steps, **fields):
    trace = [TracedStep(seconds, 0, score, None, "s") for seconds, score in steps]
    return {"score": steps[-1][1], "trace": trace} | fields


@pytest.mark.parametrize("seed", range(5))
def test_wins_and_ranks_are_those_of_counting_every_pair_of_runs(seed):
    scores = np.random.default_rng(seed).choice([-np.inf, -3, -2, -1], (9, 4, 3))
    outcomes = [
        [[{"score": s if s > -np.inf else None} for s in seeds] for seeds in own]
        for own in scores.tolist()
    ]
    (standings,) = compared_of(outcomes).standings
    ranks = np.ones((9, 4))

    for one, other in itertools.permutations(range(4), 2):
        ours, theirs = scores[:, one, :, None], scores[:, other, None, :]
        lead = (ours > theirs).sum((1, 2)) - (ours < theirs).sum((1, 2))
        ranks[:, one] += (lead < 0) + (lead == 0) / 2
        wins, losses = (lead > 0).sum(), (lead < 0).sum()
        assert standings.wins(one, other) == (wins, losses)
        assert standings.sign_test(one, other) == pytest.approx(
            binomtest(wins, wins + losses).pvalue
        )

    assert standings.ranks.tolist() == ranks.tolist()


def test_the_virtual_best_takes_the_best_entrant_at_each_moment():
    early, late = found((0.01, -2.0)), found((0.1, -1.0), proved=True, elapsed=0.5)
    compared = compared_of([[[early], [late]], [[late], [{}]]])
    quality, best, proofs = ComparisonView(compared).sections[0].charts()

    def at(chart, seconds):
        return chart.shares[:, np.searchsorted(chart.moments, seconds)].tolist()

    assert at(quality, 0.05) == [0.25, 0, 0.25]
    assert at(quality, 0.2) == [0.75, 0.5, 1]
    assert (at(best, 0.05), at(best, 0.2)) == ([0, 0, 0], [0.5, 0.5, 1])
    assert (at(proofs, 0.2), at(proofs, 0.6)) == ([0, 0, 0], [0.5, 0.5, 1])
    assert [row["answered"] for row in compared.summary] == [2, 1, 2]


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        (found((0.1, -2.0), proved=True), "proof or bound of 1 run"),
        (found((0.1, -3.0), upper_bound=-2.0), "proof or bound of 1 run"),
        ({"status": "impossible", "proved": True}, "proof or bound of 1 run"),
        (found((0.1, -1.0), cpu_seconds=0.5), "other load"),
        (found((0.1, -1.0), score_is_exact=False), "lower bound"),
        ({"error": "It died."}, "1 run on 1 instance failed"),
    ],
)
def test_the_report_says_what_makes_it_doubtful(outcome, words):
    compared = compared_of([[[outcome], [found((0.1, -1.0))]]])

    (warning,) = ComparisonView(compared).warnings()

    assert words in warning and words in comparison_page(compared)


def test_estimates_with_nothing_to_measure_them_against_are_not_ranked():
    compared = compared_of([[[{"score": -1.0}], [{"score": -2.0}]]], "evidence")

    assert compared.summary == [] and [row["loss"] for row in compared.rows] == [None, None]
    assert "No instance could be ranked" in comparison_page(compared)


@pytest.mark.parametrize(
    ("reference", "bound", "losses", "is_refuted"),
    [
        (None, None, [0, np.inf], False),
        (-np.inf, None, [0, np.inf], False),
        (-3.0, None, [np.inf, 1], True),
        (None, -4.0, [np.nan, np.nan], True),
    ],
)
def test_a_claim_that_evidence_is_impossible_is_checked(reference, bound, losses, is_refuted):
    claim, estimate = {"status": "impossible", "proved": True}, {"score": -2, "lower_bound": bound}

    runs = compared_of(
        [[[claim], [estimate]]], "evidence", reference and np.array([reference])
    ).runs

    assert [run.loss for run in runs] == pytest.approx(losses, nan_ok=True)
    assert runs[0].is_refuted == is_refuted


def test_an_entrant_without_a_rival_has_no_wins():
    (row,) = compared_of([[[{"status": "unknown"}]]]).summary

    assert (row["sole_wins"], row["answered"]) == (None, 0)
