"""Multilayer networks, in place of `sklearn.neural_network`."""

from collections.abc import Sequence
from dataclasses import field
from typing import Any

from ._base import Classifier
from ._inputs import Array
from ._model import fitted, fitted_fact
from ._parameters import catalog_model

__all__ = ["MLPClassifier"]


@catalog_model("mlp")
class MLPClassifier(Classifier):
    """A multilayer network, trained by backpropagation on the log loss with weight decay.

    Args:
        hidden_layer_sizes (sequence of int): The number of units in each hidden layer.
        activation ({"relu", "tanh", "logistic", "identity"}): What a hidden unit does to its sum.
        solver ({"adam", "sgd", "lbfgs"}): The first two take small batches. "lbfgs" takes all rows
            at once, and suits small data.
        alpha: The strength of weight decay.
        batch_size (int or "auto"): The rows in a batch; "auto" is 200.
        learning_rate ({"constant", "invscaling", "adaptive"}): How SGD's step shrinks: never, with
            the rows seen, or to a fifth whenever progress stops.
        learning_rate_init: The size of a step, at the start.
        power_t: "invscaling" divides the step by this power of the rows seen.
        max_iter: The most passes over the rows, or iterations of L-BFGS.
        random_state: Seeds the starting weights, the order of the rows, dropout and the validation
            rows.
        tol: The change that counts as progress; for L-BFGS, the gradient at which to stop.
        momentum: The share of its last step that SGD carries on.
        nesterovs_momentum: Whether SGD looks ahead along its momentum.
        early_stopping: Whether Adam and SGD stop by the accuracy on rows set aside, and keep the
            best weights.
        validation_fraction: The share of rows that early stopping sets aside.
        beta_1: How slowly Adam forgets gradients.
        beta_2: How slowly Adam forgets squared gradients.
        epsilon: Keeps Adam from dividing by zero.
        n_iter_no_change: The passes without progress after which to stop.
        dropout: The share of hidden units that each training row goes without.
    """

    _has_scores = False
    _has_probabilities = True

    hidden_layer_sizes: Sequence[int] | int = field(default=(100,), kw_only=False)
    activation: str = field(default="relu", kw_only=False)
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: int = 10
    dropout: float = 0.0

    def _layers(self, part: str) -> list[Array]:
        arrays = [self._model.arrays[f"layer_{part}_{at}"] for at in range(self.n_layers_ - 1)]
        for array in arrays:
            array.flags.writeable = False
        return arrays

    n_layers_ = fitted_fact("layers", "The number of layers, input and output included.", len)
    n_iter_ = fitted_fact("iterations", "The passes made, or iterations of L-BFGS.", int)

    @fitted
    def coefs_(self) -> list[Array]:
        """Each layer's weights, as inputs × outputs."""
        return self._layers("weights")

    @fitted
    def intercepts_(self) -> list[Array]:
        """Each layer's intercepts."""
        return self._layers("intercepts")

    @fitted
    def n_outputs_(self) -> int:
        """One for two classes, else one for each."""
        return len(self.intercepts_[-1])

    @fitted
    def out_activation_(self) -> str:
        """What turns the outputs into probabilities."""
        return "logistic" if self.n_outputs_ == 1 else "softmax"

    @fitted
    def loss_curve_(self) -> list[float]:
        """The training loss of each pass."""
        return list(self._model.arrays["loss_curve"].tolist())

    @fitted
    def loss_(self) -> float:
        """The training loss of the last pass."""
        return self.loss_curve_[-1]

    @fitted
    def best_loss_(self) -> float | None:
        """The lowest training loss; None after early stopping."""
        return None if self.validation_scores_ else min(self.loss_curve_)

    @fitted
    def validation_scores_(self) -> list[float] | None:
        """The accuracy on the rows set aside, after each pass; None without early stopping."""
        scores = self._model.arrays.get("validation_scores")
        return None if scores is None else list(scores.tolist())

    @fitted
    def best_validation_score_(self) -> float | None:
        """The validation accuracy of the weights that were kept."""
        return max(self.validation_scores_ or [], default=None)
