"""Trees and forests, against scikit-learn's."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.model_selection
import sklearn.tree
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_classification
from sklearn.metrics import balanced_accuracy_score

import widest


def rows(count, classes, seed=0, columns=8):
    X, y = make_classification(
        count, columns, n_informative=5, n_classes=classes, flip_y=0.1, random_state=seed
    )
    # scikit-learn's trees see float32.
    return X.astype(np.float32), y


def assert_same_nodes(ours, theirs):
    """Walks both trees, and returns the number of splits on the same feature. Several features may
    divide a node alike; those ties may fall either way, but into the same two parts."""
    waiting, pairs, splits = [(0, 0)], [], 0
    while waiting:
        a, b = waiting.pop()
        pairs.append((a, b))
        assert (ours.children_left[a] < 0) == (theirs.children_left[b] < 0)
        if ours.children_left[a] < 0:
            continue
        own = [ours.children_left[a], ours.children_right[a]]
        other = [theirs.children_left[b], theirs.children_right[b]]
        if ours.feature[a] == theirs.feature[b]:
            assert ours.threshold[a] == theirs.threshold[b]
            splits += 1
        elif ours.weighted_n_node_samples[own[0]] != theirs.weighted_n_node_samples[other[0]]:
            own.reverse()
        waiting += zip(own, other, strict=True)
    a, b = np.transpose(pairs)
    for name in ("n_node_samples", "weighted_n_node_samples", "impurity", "value"):
        assert_allclose(getattr(ours, name)[a], getattr(theirs, name)[b], 1e-12, 1e-12)
    return splits


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(("classes", "blanks"), [(2, 0), (3, 0.15), (14, 0)])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_depth": 4, "class_weight": {0: 3}},
        {"min_samples_leaf": 7, "min_samples_split": 0.04},
        {"min_weight_fraction_leaf": 0.02},
        {"max_leaf_nodes": 17},
        {"min_impurity_decrease": 0.004},
        {"ccp_alpha": 0.005},
    ],
    ids=str,
)
def test_without_ties_a_tree_is_scikit_learns(criterion, classes, blanks, settings):
    (X, y), random = rows(800, classes), np.random.default_rng(1)
    X[random.random(X.shape) < blanks] = np.nan
    # Weights that differ leave no two divisions with the same gain. They are whole because
    # scikit-learn goes on splitting a pure node whose impurity is a rounding error.
    weights = random.integers(2**15, 2**17, len(y))
    ours, theirs = (
        module.DecisionTreeClassifier(criterion=criterion, random_state=0, **settings)
        for module in (widest, sklearn.tree)
    )
    ours.fit(X, y, weights), theirs.fit(X, y, weights)
    assert assert_same_nodes(ours.tree_, theirs.tree_) >= 5
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


def test_new_rows_importances_and_the_pruning_path_are_scikit_learns():
    X, y = rows(3000, 3)
    ours, theirs = (
        module.DecisionTreeClassifier(max_depth=4, min_samples_leaf=60, random_state=0)
        for module in (widest, sklearn.tree)
    )
    ours.fit(X[:2000], y[:2000]), theirs.fit(X[:2000], y[:2000])
    X[2000::3, :4] = np.nan
    assert_allclose(ours.predict_proba(X[2000:]), theirs.predict_proba(X[2000:]))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)
    paths = [tree.cost_complexity_pruning_path(X[:2000], y[:2000]) for tree in (ours, theirs)]
    assert_allclose(paths[0].ccp_alphas, paths[1].ccp_alphas, atol=1e-12)
    assert_allclose(paths[0].impurities, paths[1].impurities)


@pytest.mark.parametrize("data", ["digits", "continuous", "sparse"])
def test_a_forest_is_within_noise_of_scikit_learns(data):
    X, y = load_digits(return_X_y=True) if data == "digits" else rows(2400, 3, columns=12)
    if data == "sparse":
        X = scipy.sparse.csr_matrix(np.where(np.abs(X) > 2.5, X, 0))
    X, test_X, y, test_y = sklearn.model_selection.train_test_split(
        X, y, train_size=700, random_state=0
    )

    def figures(module):
        for seed in range(6):
            forest = module.RandomForestClassifier(30, oob_score=True, random_state=seed).fit(X, y)
            yield [forest.score(test_X, test_y), forest.oob_score_, *forest.feature_importances_]

    ours, theirs = (np.array(list(figures(module))) for module in (widest, sklearn.ensemble))
    noise = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / 6)
    gaps = np.abs(ours.mean(axis=0) - theirs.mean(axis=0))
    assert (gaps[:2] <= 3 * noise[:2]).all()
    assert gaps[2:].max() <= 4 * noise[2:].max()


@pytest.fixture
def frame():
    at = np.arange(140)
    colour = np.array(["blue", "green", "red", "grey", "black"])[at % 5]
    size = np.array([100, 900, 1100, np.nan, 300, 500, 700])[at % 7]
    kept = np.isin(colour, ["blue", "red"]) | ~(size < 1000)
    return pd.DataFrame({"colour": colour, "size": size}), np.where(kept, "keep", "drop")


RULES = """\
colour is blue or red: keep (100% of 56 rows)
colour is not blue or red
|  size <= 1000: drop (100% of 60 rows)
|  size > 1000 or missing: keep (100% of 24 rows)"""


@pytest.mark.parametrize("types", [{}, {"colour": "category"}, {"colour": object, "size": "Int64"}])
def test_a_frames_categories_and_blanks_are_taken_as_they_are(frame, types):
    X, y = frame
    tree = pickle.loads(pickle.dumps(widest.DecisionTreeClassifier().fit(X.astype(types), y)))
    assert tree.rules() == RULES
    assert tree.rules(max_depth=1).endswith("red: drop (71% of 84 rows, divided further)")
    new = pd.DataFrame({"colour": ["pink", "pink", "red", None], "size": [5, None, 5, 5]})
    assert tree.predict(new).tolist() == ["drop", "keep", "keep", "drop"]
    with pytest.raises(ValueError, match="feature names"):
        tree.predict(new[["size", "colour"]])


def test_categories_may_be_named_and_the_workflow_has_the_same_rules(frame):
    X, y = frame
    for given in ([0], [True, False]):
        tree = widest.DecisionTreeClassifier(categorical_features=given)
        assert tree.fit(X.to_numpy().tolist(), y).rules(["colour", "size"]) == RULES
    assert tree.set_params(categorical_features=["colour"]).fit(X, y).rules() == RULES
    assert widest.train(X.assign(fate=y), "fate", model="tree").rules() == RULES
    for given in (["shade"], [2], [True], "colour"):
        with pytest.raises(ValueError, match="categorical_features"):
            tree.set_params(categorical_features=given).fit(X, y)


def test_a_slip_among_numbers_is_not_read_as_a_category():
    X = pd.DataFrame({"size": [*map(str, range(29)), "?"]})
    with pytest.raises(ValueError, match=r"'size' has '\?' among its numbers"):
        widest.DecisionTreeClassifier().fit(X, np.arange(30) % 2)


def test_a_search_scores_as_refitting_does(frame):
    X, y = frame
    X = X.assign(noise=np.random.default_rng(0).normal(size=len(y)))
    grid = {"n_estimators": [3, 8], "max_depth": [1, None], "max_features": [1, 1.0]}
    forest = widest.RandomForestClassifier(random_state=0)
    ours, theirs = (
        module.GridSearchCV(forest, grid, cv=3, scoring="neg_log_loss").fit(X, y).cv_results_
        for module in (widest, sklearn.model_selection)
    )
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"], rtol=1e-14)
    assert len(set(ours["mean_test_score"])) >= 6


def test_out_of_bag_results_exist_only_when_asked_for():
    X, y = rows(200, 3)
    forest = widest.RandomForestClassifier(40, random_state=0).fit(X, y)
    assert not hasattr(forest, "oob_score_")
    predicted = forest.set_params(oob_score=True).fit(X, y).oob_decision_function_.argmax(axis=1)
    assert forest.oob_score_ == np.mean(predicted == y)
    forest.set_params(oob_score=balanced_accuracy_score).fit(X, y)
    assert forest.oob_score_ == balanced_accuracy_score(y, predicted)
