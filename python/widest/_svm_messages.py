"""The key words by which programs recognise the errors and warnings of scikit-learn's SVMs.

They go in front of the engine's message, since `warnings.filterwarnings` matches from the start.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from ._native import Labels


def error_prefix(message: str, labels: Labels, *, has_nu: bool) -> str:
    """What to put before the `message` of a failed fit. It may be nothing."""
    target, classes, weights = labels
    if "overflows" in message:
        return "The dual coefficients or intercepts are not finite: "
    if weights is None or not np.isfinite(weights).all():
        return ""
    if not (weights > 0).any():
        return "Invalid input - all samples have zero or negative weights: "
    if classes and target is not None and len(target) == len(weights):
        has_one_class = np.ptp(target[weights > 0]) == 0
        if has_one_class and has_nu:
            return "specified nu is infeasible, as only one class has positive weights: "
        if has_one_class:
            return "Invalid input - all samples with positive weights belong to the same class: "
    return ""


def warning_prefix(message: str, max_iter: int) -> str:
    """What to put before the `message` of a warning. It may be nothing."""
    if max_iter < 0 or "raise max_iter" not in message:
        return ""
    return (
        f"Solver terminated early (max_iter={max_iter}).  Consider pre-processing your data with "
        "StandardScaler or MinMaxScaler. In detail: "
    )
