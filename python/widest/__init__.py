"""Fast, exact support vector machines and other classifiers, with scikit-learn's API."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import _native

__version__ = _native.version()

# The public names by module, which is imported on first use: the `widest` command starts here
# too, and importing scikit-learn takes longer than most of its runs.
_NAMES = {
    "svm": "SVC NuSVC NuSVR OneClassSVM SVR AdaptiveSVC ApproximateSVC LinearSVC",
    "linear_model": "LogisticRegression Perceptron",
    "neighbors": "KNeighborsClassifier",
    "neural_network": "MLPClassifier",
    "tree": "DecisionTreeClassifier",
    "ensemble": "RandomForestClassifier HistGradientBoostingClassifier",
    "clustering": "GaussianMixture KMeans",
    "model_selection": "GridSearchCV RaceSearchCV RandomizedSearchCV "
    "cross_val_predict cross_val_score cross_validate",
    "preprocessing": "PolynomialLift SquaredNormLift",
    "workflow": "ClusterModel TableClassifier TableModel cluster compare load score train",
    "metrics": "",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}

if TYPE_CHECKING:
    from .clustering import *  # noqa: F403
    from .ensemble import *  # noqa: F403
    from .linear_model import *  # noqa: F403
    from .model_selection import *  # noqa: F403
    from .neighbors import *  # noqa: F403
    from .neural_network import *  # noqa: F403
    from .preprocessing import *  # noqa: F403
    from .svm import *  # noqa: F403
    from .tree import *  # noqa: F403
    from .workflow import ClusterModel as ClusterModel
    from .workflow import TableClassifier as TableClassifier
    from .workflow import TableModel as TableModel
    from .workflow import cluster as cluster
    from .workflow import compare as compare
    from .workflow import load as load
    from .workflow import score as score
    from .workflow import train as train
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name in _NAMES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
