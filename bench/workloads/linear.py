"""The linear models and the network: single fits, penalty paths, and memory."""

import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from harness import THREADS
from harness.clock import Clock
from harness.workload import Group, Runs, Table, Verdict, Workload

from . import datasets
from .datasets import Dataset

LOGISTIC = {"C": 0.1, "tol": 1e-4, "max_iter": 1000}
LINEAR_SVM = {"C": 1.0, "tol": 1e-4}
NETWORK = {"hidden_layer_sizes": (128,), "max_iter": 10}
# One seed's accuracy after the last pass is mostly luck, so networks are compared by their means.
SEEDS = range(5)
PATH = {"C": 2.0 ** np.arange(-5, 6)}
# Our objective may exceed a peer's by this share.
OBJECTIVE_SLACK = 1e-5
ACCURACY_SLACK, LOSS_SLACK = 0.01, 0.03


def _fit(make: Callable[[], Any], data: Dataset, clock: Clock) -> Any:
    warnings.simplefilter("ignore")
    # Some libraries load most of themselves on first use.
    make().fit(data.x[:64], np.arange(64) % 3)
    model = make()
    with clock("fit"):
        return model.fit(data.x, data.y)


def _plane(model: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.asarray(model.coef_, float), np.asarray(model.intercept_, float)


def our_logistic(data: Dataset, clock: Clock) -> tuple:
    from widest import LogisticRegression

    return _plane(_fit(partial(LogisticRegression, **LOGISTIC, n_jobs=THREADS), data, clock))


def onedal_logistic(data: Dataset, clock: Clock) -> tuple:
    from sklearnex.linear_model import LogisticRegression

    return _plane(_fit(partial(LogisticRegression, **LOGISTIC, n_jobs=THREADS), data, clock))


def scikit_logistic(data: Dataset, clock: Clock) -> tuple:
    from sklearn.linear_model import LogisticRegression

    return _plane(_fit(partial(LogisticRegression, **LOGISTIC), data, clock))


def our_svm(data: Dataset, clock: Clock) -> tuple:
    from widest import LinearSVC

    make = partial(LinearSVC, **LINEAR_SVM, random_state=0, n_jobs=THREADS)
    return _plane(_fit(make, data, clock))


def liblinear_svm(data: Dataset, clock: Clock, solver: str) -> tuple:
    from liblinear import liblinearutil as liblinear

    problem = liblinear.problem(data.y.astype(float), data.x, bias=1)
    options = liblinear.parameter(f"{solver} -c {LINEAR_SVM['C']} -B 1 -m {THREADS} -q")
    with clock("fit"):
        model = liblinear.train(problem, options)
    labels = model.get_labels()
    weights = np.ctypeslib.as_array(model.w, (data.x.shape[1] + 1, len(labels)))
    weights = weights.T[np.argsort(labels)]
    return weights[:, :-1], weights[:, -1]


def scikit_svm(data: Dataset, clock: Clock) -> tuple:
    from sklearn.svm import LinearSVC

    return _plane(_fit(partial(LinearSVC, **LINEAR_SVM), data, clock))


def logistic_objective(data: Dataset, weights: np.ndarray, intercepts: np.ndarray) -> float:
    from scipy.special import logsumexp

    scores = data.x @ weights.T + intercepts
    losses = logsumexp(scores, axis=1) - scores[np.arange(len(data.y)), data.y]
    return LOGISTIC["C"] * losses.sum() + (weights**2).sum() / 2


def svm_objective(data: Dataset, weights: np.ndarray, intercepts: np.ndarray) -> float:
    signs = np.where(data.y[:, None] == np.arange(len(weights)), 1, -1)
    slacks = np.maximum(0, 1 - signs * (data.x @ weights.T + intercepts))
    return LINEAR_SVM["C"] * (slacks**2).sum() + ((weights**2).sum() + intercepts @ intercepts) / 2


def _answers(runs: dict[str, Runs]) -> dict[str, Any]:
    return {name: each.answer for name, each in runs.items() if each.answer is not None}


def check_objective(objective: Callable, data: Dataset, runs: dict[str, Runs]) -> Verdict:
    values = {name: objective(data, *plane) for name, plane in _answers(runs).items()}
    weights, intercepts = runs["widest"].answer
    accuracy = np.mean((data.test_x @ weights.T + intercepts).argmax(axis=1) == data.test_y)
    return Verdict(
        bool(values["widest"] <= min(values.values()) * (1 + OBJECTIVE_SLACK)),
        f"objective {' / '.join(f'{v:.3f}' for v in values.values())}; accuracy {accuracy:.4f}",
    )


def _network(make: Callable[..., Any], data: Dataset, clock: Clock) -> list[tuple[float, float]]:
    warnings.simplefilter("ignore")
    make().fit(data.x[:64], np.arange(64) % 3)
    with clock("fit", len(SEEDS)):
        models = [make(random_state=seed).fit(data.x, data.y) for seed in SEEDS]
    return [(model.score(data.test_x, data.test_y), model.loss_) for model in models]


def our_network(data: Dataset, clock: Clock) -> list[tuple[float, float]]:
    from widest import MLPClassifier

    return _network(partial(MLPClassifier, **NETWORK, n_jobs=THREADS), data, clock)


def scikit_network(data: Dataset, clock: Clock) -> list[tuple[float, float]]:
    from sklearn.neural_network import MLPClassifier

    return _network(partial(MLPClassifier, **NETWORK), data, clock)


def torch_network(data: Dataset, clock: Clock) -> list[tuple[float, float]]:
    import torch
    from torch import nn

    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    x, y, (hidden,) = torch.tensor(data.x), torch.tensor(data.y), NETWORK["hidden_layer_sizes"]

    def train(seed: int, epochs: int, rows: int) -> tuple[Any, float]:
        torch.manual_seed(seed)
        layers = nn.Linear(x.shape[1], hidden), nn.Linear(hidden, int(y.max()) + 1)
        for layer in layers:
            nn.init.xavier_uniform_(layer.weight)
        network = nn.Sequential(layers[0], nn.ReLU(), layers[1])
        adam = torch.optim.Adam(network.parameters(), weight_decay=1e-4 / 200, fused=True)
        for _ in range(epochs):
            losses = []
            for batch in torch.randperm(rows).split(200):
                adam.zero_grad()
                loss = nn.functional.cross_entropy(network(x[batch]), y[batch])
                loss.backward()
                adam.step()
                losses.append(loss.item())
        return network, float(np.mean(losses))

    def accuracy(network: Any) -> float:
        predicted = network(torch.tensor(data.test_x)).argmax(dim=1).numpy()
        return float(np.mean(predicted == data.test_y))

    train(0, 1, 200)
    with clock("fit", len(SEEDS)):
        trained = [train(seed, NETWORK["max_iter"], len(y)) for seed in SEEDS]
    return [(accuracy(network), loss) for network, loss in trained]


def check_network(_: Dataset, runs: dict[str, Runs]) -> Verdict:
    accuracies, losses = np.mean(list(_answers(runs).values()), axis=1).T
    return Verdict(
        bool(accuracies[0] >= max(accuracies) - ACCURACY_SLACK)
        and bool(losses[0] <= min(losses) * (1 + LOSS_SLACK)),
        f"accuracy {' / '.join(f'{a:.4f}' for a in accuracies)}; "
        f"training loss {' / '.join(f'{loss:.3f}' for loss in losses)}",
    )


def _path(searcher: type, estimator: Any, data: Dataset, clock: Clock) -> float:
    from sklearn.model_selection import PredefinedSplit

    folds = PredefinedSplit(np.arange(len(data.y)) % 5)
    search = searcher(estimator, PATH, cv=folds, n_jobs=THREADS, refit=False, error_score="raise")
    with clock("fit"):
        return search.fit(data.x, data.y).best_score_


def our_path(model: str, tol: float, data: Dataset, clock: Clock) -> float:
    import widest

    estimator = getattr(widest, model)(tol=tol, max_iter=1000, random_state=0)
    return _path(widest.GridSearchCV, estimator, data, clock)


def scikit_path(model: str, tol: float, data: Dataset, clock: Clock) -> float:
    from joblib import Parallel, delayed
    from sklearn import linear_model, model_selection, svm

    module = svm if model == "LinearSVC" else linear_model
    estimator = getattr(module, model)(tol=tol, max_iter=1000)
    # Starting the workers and importing scikit-learn in them is left out of the time.
    Parallel(THREADS)(delayed(model_selection.check_cv)(2) for _ in range(64 * THREADS))
    return _path(model_selection.GridSearchCV, estimator, data, clock)


def check_path(data: Dataset, runs: dict[str, Runs]) -> Verdict:
    scores = list(_answers(runs).values())
    return Verdict(
        round((max(scores) - scores[0]) * len(data.y)) <= 2,
        f"best score {' / '.join(f'{score:.5f}' for score in scores)}",
    )


def fashion(folder: Path) -> Dataset:
    return datasets.fashion_mnist(folder).float32()


def _path_workload(
    name: str, title: str, model: str, load: Callable, tol: float = 1e-4, **more: Any
) -> Workload:
    contenders = {
        "widest": partial(our_path, model, tol),
        "scikit-learn": partial(scikit_path, model, tol),
    }
    return Workload(name, title, load, contenders, check_path, **more)


def _group(name: str, title: str, *workloads: Workload) -> Group:
    return Group(name, [Table(name, title, "fit")], list(workloads), cap=60)


def _torch_if_installed() -> dict[str, Callable]:
    from importlib.util import find_spec

    return {"PyTorch": torch_network} if find_spec("torch") else {}


GROUPS = [
    _group(
        "logistic",
        "Logistic regression",
        Workload(
            "fashion-mnist",
            "Fashion-MNIST, 20,000 × 784, 10 classes, C = 0.1",
            fashion,
            {"widest": our_logistic, "oneDAL": onedal_logistic, "scikit-learn": scikit_logistic},
            partial(check_objective, logistic_objective),
        ),
    ),
    _group(
        "linear-svm",
        "The linear SVM",
        Workload(
            "sector",
            "sector, 6,412 × 55,197, sparse, 105 classes, C = 1",
            partial(datasets.libsvm, name="sector"),
            {
                "widest": our_svm,
                "liblinear-multicore": partial(
                    liblinear_svm, solver=f"-s 1 -e {LINEAR_SVM['tol']}"
                ),
                "scikit-learn": scikit_svm,
            },
            partial(check_objective, svm_objective),
        ),
    ),
    _group(
        "path",
        "A path of 11 values of C with five folds, against GridSearchCV",
        _path_workload(
            "a9a",
            "logistic, a9a, 32,561 × 123, sparse, tol = 1e-5",
            "LogisticRegression",
            partial(datasets.libsvm, name="a9a"),
            # At the default, scikit-learn stops so far from the optimum that its scores move.
            tol=1e-5,
            quick=True,
        ),
        _path_workload(
            "letter",
            "logistic, letter, 15,000 × 16, 26 classes",
            "LogisticRegression",
            lambda folder: datasets.libsvm(folder, "letter").dense().standardised(),
        ),
        _path_workload(
            "reuters",
            "linear SVM, reuters, 7,770 × 8,315, sparse",
            "LinearSVC",
            partial(datasets.libsvm, name="reuters"),
        ),
    ),
    _group(
        "network",
        "The network",
        Workload(
            "fashion-mnist",
            "Fashion-MNIST, 20,000 × 784, 128 hidden units, 10 passes",
            fashion,
            {"widest": our_network, "scikit-learn": scikit_network, **_torch_if_installed()},
            check_network,
        ),
    ),
]
