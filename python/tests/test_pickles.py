"""What a pickle names, which can then never be renamed."""

import io
import pickle

import pytest
from sklearn.base import BaseEstimator

import widest

KINDS = [getattr(widest, name) for name in widest.__all__]
ESTIMATORS = [kind for kind in KINDS if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
PRIVATE_FOR_GOOD = {
    "widest._model.restore",
    "widest._workflow.clustering.restore",
    "widest._workflow.model.restore",
    "widest._workflow.pipeline.Preparation",
}


def made(kind):
    if kind.__name__.endswith("SearchCV"):
        return kind(widest.SVC(), {"C": [1, 2]}, cv=2)
    return kind("logistic", set={"C": 1}) if kind is widest.TableClassifier else kind()


def private_names(stored):
    names = set()

    class Listing(pickle.Unpickler):
        def find_class(self, module, name):
            names.add(f"{module}.{name}")
            return super().find_class(module, name)

    Listing(io.BytesIO(pickle.dumps(stored))).load()
    return {name for name in names if name.startswith("widest") and "._" in name}


@pytest.mark.filterwarnings("ignore")
def test_pickles_name_only_what_is_kept_for_good(blobs):
    X, y = blobs(40)
    table = widest.train(X, y, model="logistic", set={"C": 1}, evaluate="none")
    stored = [made(kind).fit(X, y) for kind in ESTIMATORS]
    stored += [table, table.to_sklearn(), widest.cluster(X, clusters=2)]
    assert private_names(stored) == PRIVATE_FOR_GOOD


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_pickle_from_before_a_parameter_existed_takes_its_default(kind):
    expected, old = made(kind), made(kind)
    for name, value in expected.get_params(deep=False).items():
        if name not in ("estimator", "cv", "model") and not isinstance(value, dict):
            delattr(old, name)
    found = pickle.loads(pickle.dumps(old))
    assert repr(found.get_params()) == repr(expected.get_params())
