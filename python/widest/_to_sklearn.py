"""Fitted models as scikit-learn's own estimators, for the tools that know only those."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
import sklearn.linear_model
import sklearn.svm
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeClassifier

from . import _native
from ._inputs import Array, imported
from ._model import Model

_KERNEL_MACHINES = {
    "svm": sklearn.svm.SVC,
    "nu-svm": sklearn.svm.NuSVC,
    "svr": sklearn.svm.SVR,
    "nu-svr": sklearn.svm.NuSVR,
    "one-class-svm": sklearn.svm.OneClassSVM,
}
_LINEAR_MODELS = {
    "linear-svm": sklearn.svm.LinearSVC,
    "logistic": sklearn.linear_model.LogisticRegression,
    "perceptron": sklearn.linear_model.Perceptron,
}
# The fields of scikit-learn's nodes that our arrays have under other names.
_RENAMED = {"left_child": "children_left", "right_child": "children_right"}
# Rounding to float32 may send this share of the rows the wrong way. Ordinary data is near 1e-7.
_MOST_MISROUTED = 1e-3


class Convertible:
    """An estimator that scikit-learn has a counterpart of."""

    def to_sklearn(self: Any) -> Any:
        """The same fitted model as scikit-learn's estimator, for converters and explainers."""
        model, state = self._fitted(), vars(self)
        parameters, classes = self.get_params(deep=False), state.get("classes_")
        if state.get("categories_"):
            remedy = "encode them, or print rules()"
            raise ValueError(f"scikit-learn's trees take no categories: {remedy}")
        names, ranges = state.get("feature_names_in_"), state.get("_column_ranges")
        converted = of_model(self._model_name, model, parameters, classes, names, ranges)
        first = converted[0] if isinstance(converted, Pipeline) else converted
        for name in state.keys() & {"n_features_in_", "feature_names_in_", "shape_fit_"}:
            setattr(first, name, copy.copy(state[name]))
        if "_kernel_rows" in state:
            converted._BaseLibSVM__Xfit = state["_kernel_rows"]
        return converted


def of_model(
    name: str,
    model: Model,
    parameters: Mapping[str, Any],
    classes: Any,
    names: Sequence[str] | None,
    ranges: Array | None = None,
) -> Any:
    """A fitted scikit-learn estimator that has its own copy of the model's numbers.

    `names` are the features', for messages. `ranges` tell how widely their values are spread.
    """
    if name == "tree":
        _check_splits(model.arrays, names, ranges)
        return _decision_tree(model, parameters, classes)
    if parameters.get("kernel") == "exponential":
        raise ValueError("scikit-learn has no exponential kernel: export the model as ONNX")
    if name in _KERNEL_MACHINES:
        return _kernel_machine(_unfitted(_KERNEL_MACHINES[name], parameters), model, classes)
    if name == "approximate-svm":
        return _approximate_machine(model, parameters, classes)
    if name not in _LINEAR_MODELS:
        kinds = "SVMs, linear models and single trees"
        raise TypeError(f"to_sklearn is for {kinds}, not {name}: export it as ONNX")
    converted = _unfitted(_LINEAR_MODELS[name], parameters)
    _set_weights(converted, model.arrays["weights"], model.arrays["intercepts"], classes)
    steps = int(model.facts["iterations"])
    converted.n_iter_ = np.array([steps], np.int32) if name == "logistic" else steps
    if name == "logistic" and (alpha := parameters.get("alpha")) is not None:
        if hasattr(converted, "alpha"):
            # From version 1.10 scikit-learn has alpha too, and wants C left at its default.
            converted.C = type(converted)().C
        else:
            converted.C = 1 / alpha if alpha else math.inf
    return converted


def _unfitted(kind: Any, parameters: Mapping[str, Any]) -> Any:
    """Where scikit-learn has no such parameter, or we mean our own default, its default stays."""
    converted = kind()
    shared = parameters.keys() & converted.get_params().keys()
    kept = {name for name in shared if parameters[name] is not None or name in ("penalty", "tol")}
    return converted.set_params(
        **{name: parameters[name] for name in kept - {"probability", "n_jobs"}}
    )


def _set_weights(converted: Any, weights: Array, intercepts: Array, classes: Array | None) -> None:
    converted.coef_, converted.intercept_ = weights.copy(), intercepts.copy()
    converted.classes_, converted.n_features_in_ = copy.copy(classes), weights.shape[1]


def _approximate_machine(model: Model, parameters: Mapping[str, Any], classes: Array | None) -> Any:
    """The coefficients already hold the map's normalisation, so the map gives kernel values."""
    landmarks = imported(_native.landmarks(model.native)).astype(np.float64)
    rank, width = landmarks.shape
    shape = {name: parameters[name] for name in ("kernel", "degree", "coef0")}
    kernel_map = Nystroem(gamma=model.facts["gamma"], n_components=rank, **shape)
    kernel_map.components_, kernel_map.normalization_ = landmarks, np.eye(rank)
    kernel_map.n_features_in_, kernel_map._n_features_out = width, rank
    linear = _unfitted(sklearn.svm.LinearSVC, parameters)
    _set_weights(linear, model.arrays["coefficients"], model.arrays["intercepts"], classes)
    return Pipeline([("nystroem", kernel_map), ("linearsvc", linear)])


def _kernel_machine(converted: Any, model: Model, classes: Array | None) -> Any:
    arrays, facts = model.arrays, model.facts
    stored = _native.support_vectors(model.native)
    vectors = np.empty((0, 0)) if stored is None else imported(stored).astype(np.float64)
    coefficients, intercepts = arrays["coefficients"].copy(), arrays["intercepts"].copy()
    sigmoids = np.array(_native.sigmoids(model.native)).reshape(-1, 2)
    steps = arrays["iterations"].astype(np.int32)

    converted._sparse = scipy.sparse.issparse(vectors)
    if converted._sparse:
        vectors, coefficients = _as_libsvm_reads(vectors), _as_libsvm_reads(coefficients)
    converted.support_ = arrays["support_rows"].astype(np.int32)
    converted.support_vectors_ = vectors
    converted.dual_coef_, converted.intercept_ = coefficients, intercepts
    converted._probA, converted._probB = sigmoids[:, 0].copy(), sigmoids[:, 1].copy()
    converted._gamma = float(facts.get("gamma") or 0.0)
    converted.gamma = converted._gamma or converted.gamma
    converted.fit_status_, converted._num_iter = int(not facts["converged"]), steps
    converted.shape_fit_ = (len(converted.support_), vectors.shape[1])
    converted._effective_probability = bool(len(sigmoids))
    if len(sigmoids):
        converted.probability = True

    if classes is None:
        converted._n_support = np.full(2, len(converted.support_), np.int32)
        converted.n_iter_ = int(steps[0])
    else:
        # LIBSVM has no place for a class that had no weight in training.
        present = _native.present_classes(model.native)
        converted.classes_ = classes[present]
        converted.class_weight_ = arrays["class_weights"][present]
        converted._n_support, converted.n_iter_ = arrays["support_counts"].astype(np.int32), steps
    # LIBSVM's score for two classes is positive for the first.
    sign = -1.0 if classes is not None and len(converted.classes_) == 2 else 1.0
    converted._dual_coef_, converted._intercept_ = sign * coefficients, sign * intercepts
    if isinstance(converted, sklearn.svm.OneClassSVM):
        converted.offset_ = -intercepts
    return converted


def _as_libsvm_reads(matrix: Any) -> Any:
    """Sparse rows with 32-bit indices. A dense matrix keeps its zeros, as coefficients must."""
    if scipy.sparse.issparse(matrix):
        values, columns, starts = matrix.data, matrix.indices, matrix.indptr
    else:
        rows, width = matrix.shape
        values, columns = matrix.ravel(), np.tile(np.arange(width), rows)
        starts = np.arange(rows + 1) * width
    parts = values, columns.astype(np.int32), starts.astype(np.int32)
    return scipy.sparse.csr_array(parts, shape=matrix.shape)


def _decision_tree(model: Model, parameters: Mapping[str, Any], classes: Array) -> Any:
    arrays = model.arrays
    # A fitted stump has whatever private state and node fields this version of scikit-learn has.
    width = len(arrays["feature_importances"])
    rows = scipy.sparse.csr_matrix(([1.0], [0], [0, 0, 1]), shape=(2, width))
    converted = DecisionTreeClassifier().fit(rows, [0, 1])
    kind, (_, _, *further_arguments), stump = converted.tree_.__reduce__()
    root, leaf = 0, 1
    nodes = stump["nodes"][np.where(arrays["children_left"] < 0, leaf, root)]
    for field in nodes.dtype.names:
        if (name := _RENAMED.get(field, field)) in arrays:
            nodes[field] = arrays[name]

    converted.classes_, converted.n_classes_ = classes.copy(), np.intp(len(classes))
    converted.tree_ = kind(width, np.array([converted.n_classes_]), *further_arguments)
    sizes = {"max_depth": int(model.facts["depth"]), "node_count": len(nodes)}
    values = arrays["value"][:, np.newaxis].copy()
    converted.tree_.__setstate__(stump | sizes | {"nodes": nodes, "values": values})
    shared = parameters.keys() & converted.get_params().keys() - {"categorical_features"}
    return converted.set_params(**{name: parameters[name] for name in shared})


def _check_splits(
    arrays: Mapping[str, Array], names: Sequence[str] | None, ranges: Array | None
) -> None:
    """Refuses the splits that scikit-learn's tree cannot follow."""
    features, thresholds = arrays["feature"].astype(np.intp), arrays["threshold"]
    shares = arrays["n_node_samples"] / arrays["n_node_samples"][0]
    # An infinite threshold only parts the missing values from the rest.
    tested = np.flatnonzero((features >= 0) & ~np.isinf(thresholds))
    tested = tested[np.argsort(features[tested])]
    columns, starts = np.unique(features[tested], return_index=True)
    for column, nodes in zip(columns, np.split(tested, starts)[1:], strict=True):
        name = f"column {column}" if names is None else f"column {str(names[column])!r}"
        if np.isnan(thresholds[nodes]).any():
            raise ValueError(
                f"the tree splits on the categories of {name}, and scikit-learn's trees take "
                "none: encode them, or export it as ONNX"
            )
        spread = 0.0 if ranges is None else ranges[column]
        if _misrouted_share(thresholds[nodes], shares[nodes], spread) > _MOST_MISROUTED:
            raise ValueError(
                f"scikit-learn's trees round their input to float32, which is too coarse for "
                f"{name} near {thresholds[nodes[0]]:.6g}, so its answers would differ: subtract "
                "an offset from the column or rescale it, and fit again"
            )


def _misrouted_share(thresholds: Array, shares: Array, spread: float) -> float:
    """Roughly, the share of the rows that rounding to float32 takes across one column's thresholds.

    `shares` are those of the rows that reach each split. `spread` is 0 if it is not known.
    """
    if np.abs(thresholds).max() >= np.finfo(np.float32).max:
        return 1.0
    steps = np.spacing(np.abs(thresholds).astype(np.float32)).astype(np.float64)
    spreads = [spread] if spread > 0 else []
    if len(distinct := np.unique(thresholds)) > 1:
        # The median gap is blind to a far value, such as a 0 that stands for an unknown date.
        spreads.append(len(distinct) * np.median(np.diff(distinct)))
    if not spreads:
        # With nothing to compare to, float32 must at least tell whole numbers apart.
        return float(steps.max() > 1)
    return float(shares @ steps / min(spreads))
