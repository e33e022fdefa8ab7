"""Multilayer networks, in place of `sklearn.neural_network`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ._base import Classifier
from ._inputs import Array
from ._model import fitted

__all__ = ["MLPClassifier"]


class MLPClassifier(Classifier):
    """A multilayer network, trained by backpropagation on the log loss with weight decay.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(100,)
        The number of units in each hidden layer.
    activation : {"relu", "tanh", "logistic", "identity"}, default="relu"
        What a hidden unit does to its sum.
    solver : {"adam", "sgd", "lbfgs"}, default="adam"
        The first two take small batches. "lbfgs" takes all rows at once, and suits small data.
    alpha : float, default=0.0001
        The strength of weight decay.
    batch_size : int or "auto", default="auto"
        The rows in a batch; "auto" is 200.
    learning_rate : {"constant", "invscaling", "adaptive"}, default="constant"
        How SGD's step shrinks: never, with the rows seen, or to a fifth whenever progress stops.
    learning_rate_init : float, default=0.001
        The size of a step, at the start.
    power_t : float, default=0.5
        "invscaling" divides the step by this power of the rows seen.
    max_iter : int, default=200
        The most passes over the rows, or iterations of L-BFGS.
    shuffle : bool, default=True
        Whether each pass takes the rows in a new order.
    random_state : int or RandomState, default=None
        Seeds the starting weights, the order of the rows, dropout and the validation rows.
    tol : float, default=1e-4
        The change that counts as progress; for L-BFGS, the gradient at which to stop.
    verbose : bool, default=False
        Whether to show progress.
    momentum : float, default=0.9
        The share of its last step that SGD carries on.
    nesterovs_momentum : bool, default=True
        Whether SGD looks ahead along its momentum.
    early_stopping : bool, default=False
        Whether Adam and SGD stop by the accuracy on rows set aside, and keep the best weights.
    validation_fraction : float, default=0.1
        The share of rows that early stopping sets aside.
    beta_1 : float, default=0.9
        How slowly Adam forgets gradients.
    beta_2 : float, default=0.999
        How slowly Adam forgets squared gradients.
    epsilon : float, default=1e-8
        Keeps Adam from dividing by zero.
    n_iter_no_change : int, default=10
        The passes without progress after which to stop.
    dropout : float, default=0.0
        The share of hidden units that each training row goes without.
    class_weight : dict or "balanced", default=None
        Multiplies the weight of each class's rows.
    n_jobs : int, default=None
        Threads; None means all cores. The model does not depend on it.
    """

    _model_name = "mlp"

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float = 1e-4,
        verbose: bool | int = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        dropout: float = 0.0,
        class_weight: Mapping[Any, float] | str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.solver = solver
        self.alpha = alpha
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.learning_rate_init = learning_rate_init
        self.power_t = power_t
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.random_state = random_state
        self.tol = tol
        self.verbose = verbose
        self.momentum = momentum
        self.nesterovs_momentum = nesterovs_momentum
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.beta_1 = beta_1
        self.beta_2 = beta_2
        self.epsilon = epsilon
        self.n_iter_no_change = n_iter_no_change
        self.dropout = dropout
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _has_scores(self) -> bool:
        return False

    def _has_probabilities(self) -> bool:
        return True

    def _layers(self, part: str) -> list[Array]:
        arrays = [self._model.arrays[f"layer_{part}_{at}"] for at in range(self.n_layers_ - 1)]
        for array in arrays:
            array.flags.writeable = False
        return arrays

    @fitted
    def coefs_(self) -> list[Array]:
        """Each layer's weights, as inputs × outputs."""
        return self._layers("weights")

    @fitted
    def intercepts_(self) -> list[Array]:
        """Each layer's intercepts."""
        return self._layers("intercepts")

    @fitted
    def n_layers_(self) -> int:
        """The number of layers, the input and the output included."""
        return len(self._model.facts["layers"])

    @fitted
    def n_outputs_(self) -> int:
        """One for two classes, else one for each."""
        return len(self.intercepts_[-1])

    @fitted
    def out_activation_(self) -> str:
        """What turns the outputs into probabilities."""
        return "logistic" if self.n_outputs_ == 1 else "softmax"

    @fitted
    def n_iter_(self) -> int:
        """The passes made, or iterations of L-BFGS."""
        return int(self._model.facts["iterations"])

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
