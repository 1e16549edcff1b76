import math

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.naive_bayes import CategoricalNB

from anytime_mpe.policies.training import learners
from anytime_mpe.policies.training.comparison import LEARNERS, compare, select_features
from anytime_mpe.policies.training.configuration import Configuration
from anytime_mpe.policies.training.datasets import Dataset
from anytime_mpe.policies.training.learners import Effort, folds, gradient_boosting, new_tree
from anytime_mpe.policies.training.regret import greedy_cover, mean_ranks, regrets

EFFORT = Effort(trees=8, seed=0)


def dataset(rule, seed=0, count=400, noise=0.0):
    """Five features of five values, and four choices."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(5, size=(count, 5)).astype(float)
    labels = np.where(rng.random(count) < noise, rng.integers(1, 4, count), rule(rows))
    return Dataset(
        tuple("abcde"), tuple("wxyz"), rows, 1 - np.eye(4)[labels], np.arange(count) // 4
    )


def by_thresholds(rows):
    return np.where(rows[:, 1] > 2, 3, 1 + (rows[:, 3] > 1))


def accuracy(forest, data):
    return (forest.scores(data.rows).argmax(axis=1) == data.losses.argmin(axis=1)).mean()


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("rule", [by_thresholds, lambda rows: 2 * (rows[:, 0] > 1), lambda rows: 3])
def test_each_learner_finds_a_simple_rule(name, rule):
    assert accuracy(LEARNERS[name](dataset(rule), EFFORT), dataset(rule, seed=1)) > 0.95


def test_the_bayesian_network_sees_a_dependence_that_naive_bayes_cannot():
    training, test = (
        dataset(lambda rows: (rows[:, 0] > 2) ^ (rows[:, 2] > 1), seed) for seed in (0, 1)
    )

    assert accuracy(learners.bayesian_network(training, EFFORT), test) > 0.9
    assert accuracy(learners.naive_bayes(training, EFFORT), test) < 0.75


@pytest.mark.parametrize(
    ("name", "estimator"),
    [
        ("decision tree", new_tree(0)),
        ("naive Bayes", CategoricalNB()),
        ("bagging", BaggingClassifier(new_tree(0), 8, random_state=0)),
        ("boosting", AdaBoostClassifier(new_tree(0, 16), n_estimators=8, random_state=0)),
    ],
)
def test_an_exported_forest_predicts_what_scikit_learn_does(name, estimator):
    training, test = dataset(by_thresholds, noise=0.5), dataset(by_thresholds, seed=1)
    expected = estimator.fit(training.rows, training.losses.argmin(axis=1)).predict(test.rows)

    assert (LEARNERS[name](training, EFFORT).scores(test.rows).argmax(axis=1) == expected).all()


def test_gradient_boosting_splits_the_chances_between_choices_that_tie():
    data = dataset(by_thresholds)
    is_high = data.rows[:, 1] > 2
    data = data._replace(losses=np.where(is_high[:, None], [0.0, 0, 1, 1], [1.0, 1, 1, 0]))
    chances = softmax(gradient_boosting(data, EFFORT).scores(data.rows), axis=1)

    assert chances[is_high].mean(axis=0) == pytest.approx([0.5, 0.5, 0, 0], abs=0.05)
    assert chances[~is_high].mean(axis=0) == pytest.approx([0, 0, 0, 1], abs=0.1)


def test_no_network_is_on_both_sides_of_a_fold():
    data = dataset(by_thresholds)
    for fit, test in folds(data.groups, 5, seed=0):
        assert set(data.groups[fit]).isdisjoint(data.groups[test])


def test_the_wrapper_keeps_the_features_that_matter():
    assert select_features(dataset(by_thresholds), 10, 10, seed=0).tolist() == [1, 3]


def test_the_choice_is_by_regret_and_not_by_accuracy():
    """One choice is usually best by a hair, and now and then a disaster."""
    data = dataset(by_thresholds)
    risky = np.random.default_rng(1).random(400) < 0.25
    data = data._replace(
        choices=("risky", "safe"), losses=np.column_stack((risky, np.full(400, 0.01)))
    )
    outcome = compare(data, Configuration(folds=3, population=2, generations=0, trees=8))
    chosen = outcome.scores[outcome.selector.learner]

    assert outcome.selector.learner.startswith("regression")
    assert chosen.accuracy < outcome.scores["naive Bayes"].accuracy
    assert outcome.selector.chances(data.rows[0])["safe"] > 0.5


def test_regret_counts_the_gap_and_a_missed_proof():
    values, proved = np.array([-5, -5, -6, -math.inf]), np.array([True, False, False, False])

    assert regrets(values, proved) == pytest.approx([0, 0.1, 0.6, 1.1])
    assert regrets(np.full(2, -math.inf), np.zeros(2, bool)).tolist() == [0, 0]


def test_ties_share_their_ranks():
    assert mean_ranks(np.array([[0, 0, 1], [2, 1, 0.0]])).tolist() == [2.25, 1.75, 2]


def test_the_cover_prefers_a_specialist_to_a_second_generalist():
    assert greedy_cover(np.array([[0, 0.1, 1], [0, 0.1, 1], [0.9, 0.9, 0]]), 2) == [0, 2]
