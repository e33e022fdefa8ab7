"""A fitted decision tree as scikit-learn's, where that one would give the same answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.tree import DecisionTreeClassifier

from ._inputs import Array
from ._model import Model

# scikit-learn's fields of a node, and our arrays of them.
_NODE_FIELDS = {
    "left_child": "children_left",
    "right_child": "children_right",
    "feature": "feature",
    "threshold": "threshold",
    "impurity": "impurity",
    "n_node_samples": "n_node_samples",
    "weighted_n_node_samples": "weighted_n_node_samples",
    "missing_go_to_left": "missing_go_to_left",
}
# Rounding to float32 may send this share of the rows the wrong way. Ordinary data is near 1e-7.
_MOST_MISROUTED = 1e-3


def decision_tree(
    model: Model,
    parameters: Mapping[str, Any],
    classes: Array,
    names: Sequence[str] | None = None,
    ranges: Array | None = None,
) -> Any:
    """`names` are the features', for messages. `ranges` tell how widely their values are spread."""
    arrays = model.arrays
    _check_splits(arrays, names, ranges)
    # A fitted stump has whatever private state and node fields this version of scikit-learn has.
    width = len(arrays["feature_importances"])
    rows = scipy.sparse.csr_matrix(([1.0], [0], [0, 0, 1]), shape=(2, width))
    converted = DecisionTreeClassifier().fit(rows, [0, 1])
    kind, (_, _, *further_arguments), stump = converted.tree_.__reduce__()
    root, leaf = 0, 1
    nodes = stump["nodes"][np.where(arrays["children_left"] < 0, leaf, root)]
    for field, name in _NODE_FIELDS.items():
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
