"""The paper's six learners, which count mistakes, and two that weigh each by its loss.

Each gives an ensemble; its top score chooses.
"""

from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree
from scipy.special import softmax, xlogy
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold
from sklearn.naive_bayes import CategoricalNB
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from anytime_mpe.jit import Floats, Ints
from anytime_mpe.policies.decision_trees import (
    TreeEnsemble,
    constant,
    from_table,
    from_tree,
    summed,
)
from anytime_mpe.policies.training.datasets import Dataset

BINS = 6
MOST_LEAVES = 48
_NEVER = -30.0  # the score of a choice that was never right
NEARLY_BEST = 0.1  # a choice with this much regret is worth 1/e of the best
# Gradient boosting takes this many small trees for each of the others', and shrinks their steps so
# that all together make this many whole ones.
SMALL_TREES, WHOLE_STEPS = 4, 8.0
LONGEST_STEP = 3.0  # Newton's overshoots for a choice whose chance is small


class Effort(NamedTuple):
    trees: int
    seed: int


Learner = Callable[[Dataset, Effort], TreeEnsemble]


def new_tree(seed: int, leaves: int = MOST_LEAVES) -> DecisionTreeClassifier:
    """CART with entropy, the nearest to C4.5 that scikit-learn has."""
    return DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=4, max_leaf_nodes=leaves, random_state=seed
    )


def folds(groups: Ints, count: int, seed: int) -> list[tuple[Ints, Ints]]:
    """Rows to fit and rows to test, with no group in both."""
    count = min(count, len(np.unique(groups)))
    splitter = GroupKFold(count, shuffle=True, random_state=seed)
    return list(splitter.split(groups, groups=groups))


def held_out_scores(learner: Learner, data: Dataset, count: int, effort: Effort) -> Floats:
    """Each row's scores from a fit that has not seen its group."""
    scores = np.empty_like(data.losses)
    for fit, test in folds(data.groups, count, effort.seed):
        scores[test] = learner(data.subset(fit), effort).scores(data.rows[test])
    return scores


def decision_tree(data: Dataset, effort: Effort) -> TreeEnsemble:
    tree = new_tree(effort.seed).fit(data.rows, data.labels)
    return from_tree(tree, _spread(tree.tree_.value[:, 0], tree.classes_, data))


def naive_bayes(data: Dataset, effort: Effort) -> TreeEnsemble:
    edges, bins = _binned(data.rows)
    fitted = CategoricalNB(min_categories=[len(own) + 1 for own in edges]).fit(bins, data.labels)
    tables = [
        from_table([axis], _spread(table.T, fitted.classes_, data))
        for axis, table in zip(enumerate(edges), fitted.feature_log_prob_, strict=True)
    ]
    return summed(
        [constant(_spread(fitted.class_log_prior_, fitted.classes_, data, _NEVER)), *tables]
    )


def bayesian_network(data: Dataset, effort: Effort) -> TreeEnsemble:
    """Tree-augmented naive Bayes (Friedman, Geiger and Goldszmidt, 1997), in the place of K2."""
    (edges, bins), labels = _binned(data.rows), data.labels

    def counts(*columns: int) -> Floats:
        table = np.zeros([*(len(edges[column]) + 1 for column in columns), len(data.choices)])
        np.add.at(table, (*bins.T[list(columns)], labels), 1)
        return table

    distances = np.zeros((len(edges), len(edges)))
    for pair in combinations(range(len(edges)), 2):
        joint = counts(*pair)
        given_class = sum(
            sign * xlogy(part, part).sum()
            for sign, part in ((1, joint), (-1, joint.sum(0)), (-1, joint.sum(1)))
        )  # their mutual information, times the rows, less a constant
        distances[pair] = 10 * len(labels) - given_class
    parents = breadth_first_order(minimum_spanning_tree(distances), 0, directed=False)[1]
    tables = [constant(np.log(np.bincount(labels, minlength=len(data.choices)) + np.exp(_NEVER)))]
    for column, parent in enumerate(parents.tolist()):
        scope = [parent, column] if parent >= 0 else [column]
        smoothed = counts(*scope) + 0.5
        table = np.log(smoothed / smoothed.sum(axis=-2, keepdims=True))
        tables.append(from_table([(own, edges[own]) for own in scope], table))
    return summed(tables)


def bagging(data: Dataset, effort: Effort) -> TreeEnsemble:
    bag = BaggingClassifier(new_tree(effort.seed), effort.trees, random_state=effort.seed)
    bag.fit(data.rows, data.labels)
    trees = [
        from_tree(tree, _spread(tree.tree_.value[:, 0], bag.classes_[tree.classes_], data), columns)
        for tree, columns in zip(bag.estimators_, bag.estimators_features_, strict=True)
    ]
    return summed(trees).scaled(1 / len(trees))


def boosting(data: Dataset, effort: Effort) -> TreeEnsemble:
    boost = AdaBoostClassifier(
        new_tree(effort.seed, 16), n_estimators=effort.trees, random_state=effort.seed
    )
    try:
        boost.fit(data.rows, data.labels)
    except ValueError:  # the first tree is no better than chance
        return decision_tree(data, effort)
    votes = np.eye(len(data.choices))
    weights = boost.estimator_weights_ / boost.estimator_weights_.sum()
    return summed(
        [
            from_tree(tree, weight * votes[tree.classes_[tree.tree_.value[:, 0].argmax(axis=1)]])
            for tree, weight in zip(boost.estimators_, weights, strict=False)
        ]
    )


def stacking(data: Dataset, effort: Effort) -> TreeEnsemble:
    """Logistic regression on the held-out scores of a tree and of naive Bayes.

    It is linear in those scores, so its weights fold into their leaves.
    """
    labels = data.labels
    if len(np.unique(labels)) < 2 or len(np.unique(data.groups)) < 2:
        return decision_tree(data, effort)

    bases = (decision_tree, _centred_bayes)
    held_out = np.hstack([held_out_scores(base, data, 3, effort) for base in bases])
    top = LogisticRegression(max_iter=2000).fit(held_out, labels)
    classes = top.classes_[-len(top.intercept_) :]  # with two, the first has a score of 0
    offsets = _spread(np.zeros(len(top.classes_)), top.classes_, data, _NEVER)
    weights = np.split(_spread(top.coef_.T, classes, data), 2)
    fitted = [base(data, effort) for base in bases]
    folded = [b._replace(leaves=b.leaves @ own) for b, own in zip(fitted, weights, strict=True)]
    return summed([constant(offsets + _spread(top.intercept_, classes, data)), *folded])


PAPER_LEARNERS: dict[str, Learner] = {
    "decision tree": decision_tree,
    "naive Bayes": naive_bayes,
    "Bayesian network": bayesian_network,
    "bagging": bagging,
    "boosting": boosting,
    "stacking": stacking,
}


def worth(data: Dataset) -> Floats:
    """For each row, the chances that a perfect selector would give the choices."""
    return softmax(-data.losses / NEARLY_BEST, axis=1)


def regression(data: Dataset, effort: Effort) -> TreeEnsemble:
    """Extremely randomised trees that predict every choice's loss."""
    trees = ExtraTreesRegressor(
        effort.trees,
        min_samples_leaf=3,
        max_leaf_nodes=2 * MOST_LEAVES,
        max_features=0.6,
        random_state=effort.seed,
    ).fit(data.rows, data.losses if len(data.choices) > 1 else data.losses[:, 0])
    ensembles = [from_tree(tree, tree.tree_.value[:, :, 0]) for tree in trees.estimators_]
    return summed(ensembles).scaled(-1 / len(ensembles))


def gradient_boosting(data: Dataset, effort: Effort) -> TreeEnsemble:
    target = worth(data)
    return boosted_trees(data.rows, len(data.choices), lambda _: target, effort, least_rows=20)


def boosted_trees(
    rows: Floats, choices: int, wanted: Callable[[Floats], Floats], effort: Effort, least_rows: int
) -> TreeEnsemble:
    """Newton steps on the cross-entropy with what is ``wanted`` at the present chances.

    This is Friedman's gradient boosting (2001). A row of ``wanted`` adds up to that row's weight.
    scikit-learn's own takes only one right choice a row, and grows a tree for each choice.
    """
    rounds = SMALL_TREES * effort.trees
    rate, rng = min(WHOLE_STEPS / rounds, 0.5), np.random.RandomState(effort.seed)
    scores, ensembles = np.zeros((len(rows), choices)), []
    for _ in range(rounds):
        target = wanted(chances := softmax(scores, axis=1))
        expected = chances * target.sum(axis=1, keepdims=True)
        slopes, curvatures = target - expected, expected * (1 - chances)
        weights = curvatures.sum(axis=1) + 1e-6
        tree = DecisionTreeRegressor(
            max_leaf_nodes=16, min_samples_leaf=least_rows, max_features=0.3, random_state=rng
        ).fit(rows, slopes / weights[:, None], sample_weight=weights)
        leaves = tree.apply(rows)
        sums = np.zeros((tree.tree_.node_count, 2, choices))
        np.add.at(sums, leaves, np.stack((slopes, curvatures), axis=1))
        steps = rate * (sums[:, 0] / (1 + sums[:, 1])).clip(-LONGEST_STEP, LONGEST_STEP)
        scores += steps[leaves]
        ensembles.append(from_tree(tree, steps))
    return summed(ensembles)


COST_AWARE_LEARNERS: dict[str, Learner] = {
    "regression": regression,
    "gradient boosting": gradient_boosting,
}


def _centred_bayes(data: Dataset, effort: Effort) -> TreeEnsemble:
    bayes = naive_bayes(data, effort)
    centred = bayes.leaves - bayes.leaves.mean(axis=1, keepdims=True)
    return bayes._replace(leaves=centred).scaled(0.1)


def _spread(scores: Floats, classes: Any, data: Dataset, others: float = 0.0) -> Floats:
    """Scores for the classes that a fit has seen, as scores for all the choices."""
    spread = np.full((*scores.shape[:-1], len(data.choices)), others)
    spread[..., classes] = scores
    return spread


def _binned(rows: Floats) -> tuple[list[Floats], Ints]:
    """The edges of about equally full bins for each column, and each entry's bin."""
    edges = []
    for column in rows.T:
        values = np.unique(column)
        marks = np.quantile(column, np.arange(1, BINS) / BINS, method="lower")
        places = np.unique(values.searchsorted(values if len(values) <= BINS else marks))
        places = places[places < len(values) - 1]
        edges.append((values[places] + values[places + 1]) / 2)
    return edges, np.stack([own.searchsorted(c) for own, c in zip(edges, rows.T, strict=True)], 1)
