"""The linear support vector machine, which `widest.svm` publishes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ._linear_base import LinearClassifier


class LinearSVC(LinearClassifier):
    """A linear SVM in time linear in the non-zeros, with each class set against the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        ½‖w‖², or ‖w‖₁, which sets many weights to zero.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        What a row inside the margin costs.
    dual : "auto" or bool, default="auto"
        Whether to solve the dual problem. It changes only the time.
    tol : float, default=1e-4
        How close to the optimum the solver must come.
    C : float, default=1.0
        The weight of the loss against the penalty.
    multi_class : "ovr", default="ovr"
        Crammer and Singer's joint form is not offered.
    fit_intercept : bool, default=True
        Whether scores have a constant term.
    intercept_scaling : float or None, default=1
        The intercept is penalised as the weight of a constant feature of this value. None leaves
        it free, which suits features that are far from zero.
    class_weight : dict or "balanced", default=None
        Multiplies C for each class.
    verbose : bool, default=0
        Whether to show progress.
    random_state : int or RandomState, default=None
        Seeds the order in which the dual solver takes the rows.
    max_iter : int, default=1000
        The most iterations, or for the dual solver the work of that many passes over the rows.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "linear-svm"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = 1,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def _settings(self) -> dict[str, Any]:
        if self.multi_class != "ovr":
            raise ValueError(f"multi_class cannot be {self.multi_class!r}; it takes 'ovr'")
        return super()._settings()
