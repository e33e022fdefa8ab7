"""Races, time limits and checkpoints, in the search class and in the workflow."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import widest

GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.003, 0.03, 0.3, 3]}


class Runner(ClassifierMixin, BaseEstimator):
    """Is best at step 5 on samples and at step 12 on all rows, and fails at step `fails`."""

    def __init__(self, step=0, fails=None):
        self.step, self.fails = step, fails

    def fit(self, X, y):
        if self.step == self.fails:
            raise ValueError("no answer")
        self.classes_ = np.unique(y)
        self.skill_ = 1 - 0.01 * abs(self.step - (12 if len(X) >= 3600 else 5))
        return self

    def score(self, X, y):
        return self.skill_


def race_of_runners(**settings):
    steps = {"step": [step * 10 % 27 for step in range(27)]}
    return widest.RaceSearchCV(Runner(**settings), steps).fit(np.zeros((4500, 1)), [0, 1] * 2250)


def test_any_estimator_races_and_the_best_climbs_to_its_neighbours():
    search = race_of_runners()
    table = pd.DataFrame(search.cv_results_)
    rounds = table.groupby(["iter", "n_resources"]).param_step.agg(sorted).to_dict()
    assert rounds == {
        (0, 400): list(range(27)),
        (1, 1200): list(range(1, 10)),
        (2, 3600): list(range(4, 14)),
    }
    assert (search.best_params_, search.best_score_, search.n_splits_) == ({"step": 12}, 1, 5)
    assert search.best_estimator_.step == 12
    assert_array_equal(np.flatnonzero(table.rank_test_score == 1), [search.best_index_])
    assert table.sort_values("rank_test_score")["iter"].is_monotonic_decreasing
    assert_array_equal(table.split4_test_score.notna(), table["iter"] == 2)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_a_neighbour_that_fails_does_not_lose_the_winner():
    with pytest.warns(FitFailedWarning):
        assert race_of_runners(fails=11).best_params_ == {"step": 10}


def test_the_last_round_scores_as_the_grid_does(blobs):
    X, y = blobs(300, classes=3)
    pipeline = make_pipeline(StandardScaler(), widest.SVC(tol=1e-9))
    grid = {f"svc__{name}": values for name, values in GRID.items()}
    settings = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "cv": GroupKFold(4)}
    given = {"groups": np.arange(300) // 3, "svc__sample_weight": 1 + np.arange(300) % 2}
    race = widest.RaceSearchCV(pipeline, grid, **settings).fit(X, y, **given)
    full = widest.GridSearchCV(pipeline, grid, **settings).fit(X, y, **given).cv_results_
    table = pd.DataFrame(race.cv_results_)
    last = table[table["iter"] == table["iter"].max()]
    same = [full["params"].index(candidate) for candidate in last.params]
    assert 3 <= len(same) < 16
    for name in ("mean_test_accuracy", "split3_test_f1_macro"):
        assert_allclose(last[name], full[name][same])
    assert race.best_score_ == last.mean_test_f1_macro.max()
    assert_array_equal(pickle.loads(pickle.dumps(race)).predict(X), race.predict(X))
    with pytest.raises(ValueError, match="set refit to one of accuracy, f1_macro"):
        clone(race).set_params(refit=True).fit(X, y, **given)


def test_a_regressor_races(blobs):
    X, _ = blobs(100)
    grid = [{"epsilon": [10, 5, 0.01, 3]}, {"kernel": ["sigmoid"], "epsilon": [8, 9]}]
    assert widest.RaceSearchCV(widest.SVR(), grid).fit(X, X[:, 0]).best_params_ == {"epsilon": 0.01}


def test_train_races_and_resumes(blobs, tmp_path):
    X, y = blobs(200)
    options = {"search": "race", "evaluate": "holdout", "set": GRID, "quiet": True}
    first, second = (
        widest.train(X, y, checkpoint=tmp_path / "scores", **options) for _ in range(2)
    )
    searches = first.to_dict()["search"], second.to_dict()["search"]
    assert [(s["strategy"], s["resumed"] > 0) for s in searches] == [
        ("race", False),
        ("race", True),
    ]
    assert (first.best, first.evaluation) == (second.best, second.evaluation)
    with pytest.raises(ValueError, match="other data"):
        widest.train(X[1:], y[1:], checkpoint=tmp_path / "scores", **options)


def test_a_time_limit_warns_of_what_it_left_out(blobs):
    X, y = blobs(1000)
    with pytest.warns(UserWarning, match="to meet the time limit") as caught:
        model = widest.TableClassifier(time_limit=1e-9).fit(X, y)
    assert any("400 of 1000 rows" in str(warning.message) for warning in caught)
    assert model.predict(X).shape == (1000,)
    for wrong in ({"time_limit": 0}, {"time_limit": "soon"}, {"search": "fast"}):
        with pytest.raises(ValueError, match=next(iter(wrong))):
            widest.train(X, y, **wrong)
