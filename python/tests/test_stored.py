"""Pickles from each released format, which every later version must read. Never regenerate them.

Each is a fitted object, some rows, and what each of its methods gave for those rows.
"""

import inspect
import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator

import widest

KEPT = Path(__file__).parent / "format-1"
CLASSES = [getattr(widest, name) for name in widest.__all__]
STORED = [
    *(kind for kind in CLASSES if inspect.isclass(kind) and issubclass(kind, BaseEstimator)),
    widest.TableModel,
    widest.ClusterModel,
]


@pytest.mark.parametrize("kind", STORED, ids=lambda kind: kind.__name__)
def test_the_first_pickle_of_each_kind_answers_as_it_did(kind):
    first = min(KEPT.parent.glob(f"format-*/{kind.__name__}.pickle"))
    model, rows, answers = pickle.loads(first.read_bytes())
    assert type(model) is kind and answers
    for method, then in answers.items():
        now = getattr(model, method)(rows)
        if now.dtype.kind == "f":
            assert_allclose(now, then, atol=1e-4)
        else:
            assert now.tolist() == then


def test_a_pickled_line_keeps_its_support_vectors():
    model = pickle.loads((KEPT / "line.pickle").read_bytes())
    assert model.predict([[0], [4]]).tolist() == ["no", "yes"]
    assert_allclose(model.decision_function([[5]]), [3])
    assert model.support_.tolist() == [1, 2]


def test_a_pickle_of_format_2_keeps_its_codes_and_its_words_for_a_blank():
    stored = (KEPT.with_name("format-2") / "TableClassifier.pickle").read_bytes()
    model, rows, answers = pickle.loads(stored)
    assert model.predict(rows).tolist() == answers["predict"]
    assert_allclose(model.predict_proba(rows), answers["predict_proba"], atol=1e-9)
