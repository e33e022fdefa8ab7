"""A table model as a scikit-learn pipeline."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import scipy.sparse
from sklearn.base import TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from .._base import Durable
from .._inputs import Array, imported
from .._model import Model, warn
from .._to_sklearn import of_model
from .tables import to_table

if TYPE_CHECKING:
    from .model import TableModel


class Preparation(TransformerMixin, Durable):
    """Turns a raw table into the features of `model`, as a dense array unless `sparse`.

    Pickles name this class, so it keeps its name, module and attributes.
    """

    def __init__(self, model: TableModel, sparse: bool) -> None:
        self.model = model
        self.sparse = sparse

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learns nothing: the preparation was fitted with the model."""
        return self

    def transform(self, X: Any) -> Any:
        """The features of each row."""
        native = self.model._engine
        exported, notes = native.encoder().features(to_table(X, {}, schema=native.schema()))
        warn(notes, stacklevel=2)
        features = imported(exported)
        if not scipy.sparse.issparse(features):
            return features
        # scikit-learn takes no features that training lacked.
        features = features[:, : self.model._facts["features"]]
        return features if self.sparse else features.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The features' names, such as `age` or `colour=red`."""
        return np.array(self.model.inspect()["feature_names"], object)

    def __sklearn_is_fitted__(self) -> bool:
        return True


def as_pipeline(model: TableModel) -> Pipeline:
    facts = model.inspect()
    parameters = {name: _as_parameter(value) for name, value in facts["parameters"].items()}
    if isinstance(weights := parameters.get("class_weight"), list):
        parameters["class_weight"] = dict(zip(model.classes_.tolist(), weights, strict=True))
    balanced_margin = weights == "balanced_margin"
    if balanced_margin:
        parameters["class_weight"] = "balanced"
    fitted = Model(model._engine.model())
    converted = of_model(model.name, fitted, parameters, model.classes_, facts["feature_names"])
    if not isinstance(converted, Pipeline):
        converted.n_features_in_ = facts["features"]
    if parameters.get("kernel") == "precomputed":
        converted.shape_fit_ = (facts["features"],) * 2
    # scikit-learn's trees take missing values only in dense rows.
    preparation = Preparation(model, getattr(converted, "_sparse", model.name != "tree"))

    rule = facts["rule"]
    # scikit-learn's SVC predicts by its margin, which is not where the likeliest class changes.
    by_likeliest = balanced_margin and parameters["probability"]
    if by_likeliest and len(model.classes_) == 2 and rule["threshold"] is None:
        rule = rule | {"threshold": 0.5}
    if rule["threshold"] is not None:
        positive = model.classes_[facts["classes"].index(rule["positive"])]
        frozen, label = FrozenEstimator(converted), np.asarray(positive).item()
        converted = FixedThresholdClassifier(frozen, threshold=rule["threshold"], pos_label=label)
        converted.estimator_ = frozen
    elif advice := _advice(rule, hasattr(converted, "predict_proba"), by_likeliest, model.classes_):
        warnings.warn(f"scikit-learn's predict {advice}", stacklevel=3)
    return Pipeline([("prepare", preparation), ("model", converted)])


def _advice(rule: dict[str, Any], has_shares: bool, by_likeliest: bool, classes: Array) -> str:
    """How to get the model's labels where scikit-learn cannot follow its rule, or else nothing."""
    how = "for this model's labels,"
    if (costs := rule["costs"]) is not None and has_shares and len(classes) > 2:
        return f"knows no costs: {how} multiply predict_proba by {costs} and take the largest"
    if offsets := rule.get("offsets"):
        values = "log(predict_proba)" if has_shares else "decision_function"
        return f"knows no class offsets: {how} add {offsets} to {values} and take the largest"
    votes = "goes by votes, which favour rare classes here"
    return f"{votes}: {how} take the largest of predict_proba" if by_likeliest else ""


def _as_parameter(value: Any) -> Any:
    """JSON has no infinity, and does not tell 3 from 3.0."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return math.inf if value == "inf" else value
