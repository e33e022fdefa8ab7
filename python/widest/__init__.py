"""Fast, exact support vector machines and other classifiers, with scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _native

__version__ = _native.version()

# Each public name and its module, which is imported on first use: the `widest` command starts
# here too, and importing scikit-learn takes longer than most of its runs.
_HOMES = {
    "SVC": "svm",
    "NuSVC": "svm",
    "NuSVR": "svm",
    "OneClassSVM": "svm",
    "SVR": "svm",
    "AdaptiveSVC": "svm",
    "ApproximateSVC": "svm",
    "LinearSVC": "svm",
    "LogisticRegression": "linear_model",
    "Perceptron": "linear_model",
    "KNeighborsClassifier": "neighbors",
    "MLPClassifier": "neural_network",
    "DecisionTreeClassifier": "tree",
    "RandomForestClassifier": "ensemble",
    "HistGradientBoostingClassifier": "ensemble",
    "GaussianMixture": "clustering",
    "KMeans": "clustering",
    "GridSearchCV": "model_selection",
    "RaceSearchCV": "model_selection",
    "RandomizedSearchCV": "model_selection",
    "cross_val_predict": "model_selection",
    "cross_val_score": "model_selection",
    "cross_validate": "model_selection",
    "PolynomialLift": "preprocessing",
    "SquaredNormLift": "preprocessing",
    "ClusterModel": "workflow",
    "TableClassifier": "workflow",
    "TableModel": "workflow",
    "cluster": "workflow",
    "compare": "workflow",
    "load": "workflow",
    "score": "workflow",
    "train": "workflow",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from .clustering import GaussianMixture as GaussianMixture
    from .clustering import KMeans as KMeans
    from .ensemble import HistGradientBoostingClassifier as HistGradientBoostingClassifier
    from .ensemble import RandomForestClassifier as RandomForestClassifier
    from .linear_model import LogisticRegression as LogisticRegression
    from .linear_model import Perceptron as Perceptron
    from .model_selection import GridSearchCV as GridSearchCV
    from .model_selection import RaceSearchCV as RaceSearchCV
    from .model_selection import RandomizedSearchCV as RandomizedSearchCV
    from .model_selection import cross_val_predict as cross_val_predict
    from .model_selection import cross_val_score as cross_val_score
    from .model_selection import cross_validate as cross_validate
    from .neighbors import KNeighborsClassifier as KNeighborsClassifier
    from .neural_network import MLPClassifier as MLPClassifier
    from .preprocessing import PolynomialLift as PolynomialLift
    from .preprocessing import SquaredNormLift as SquaredNormLift
    from .svm import SVC as SVC
    from .svm import SVR as SVR
    from .svm import AdaptiveSVC as AdaptiveSVC
    from .svm import ApproximateSVC as ApproximateSVC
    from .svm import LinearSVC as LinearSVC
    from .svm import NuSVC as NuSVC
    from .svm import NuSVR as NuSVR
    from .svm import OneClassSVM as OneClassSVM
    from .tree import DecisionTreeClassifier as DecisionTreeClassifier
    from .workflow import ClusterModel as ClusterModel
    from .workflow import TableClassifier as TableClassifier
    from .workflow import TableModel as TableModel
    from .workflow import cluster as cluster
    from .workflow import compare as compare
    from .workflow import load as load
    from .workflow import score as score
    from .workflow import train as train
else:

    def __getattr__(name: str) -> object:
        if name in (*_HOMES.values(), "metrics"):
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
