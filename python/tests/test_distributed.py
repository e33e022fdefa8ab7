"""Searches on a real Dask cluster: a scheduler and two worker processes, all on loopback."""

import os
import signal
import subprocess
import sys
from concurrent.futures import CancelledError

import joblib
import numpy as np
import pytest
from distributed import Client
from joblib.parallel import ThreadingBackend
from numpy.testing import assert_array_equal
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics import make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from test_derived import parcels

import widest

GRID = {"C": [0.25, 4, 64], "gamma": [0.01, 0.03, 0.1, 0.3, 1, 3]}
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    yield from cluster(tmp_path_factory.mktemp("cluster"))


def cluster(folder):
    shared = [*LOOPBACK, "--scheduler-file", "address"]
    worker = ["worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".", *shared]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *arguments], cwd=folder)
        for arguments in (["scheduler", "--port", "0", *shared], worker, worker)
    ]
    try:
        with Client(scheduler_file=folder / "address", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            client.run(lambda: widest.GridSearchCV.__name__)  # Imports it on both at once.
            yield client
    finally:
        for process in processes:
            process.kill()
            process.wait()


def scores(search, X, y, **given):
    results = search.fit(X, y, **given).cv_results_
    return {name: column for name, column in results.items() if not name.endswith("_time")}


def assert_same(found, expected):
    assert list(found) == list(expected)
    for name, column in expected.items():
        assert_array_equal(found[name], column, err_msg=name)


@pytest.mark.parametrize("kind", [widest.GridSearchCV, widest.RaceSearchCV])
def test_each_worker_gets_the_data_once(client, blobs, tmp_path, kind):
    class Rows(np.ndarray):
        """Notes each process that it arrives in."""

        def __reduce__(self):
            return arrive, (np.asarray(self),)

    def arrive(rows):
        with open(tmp_path / "arrivals", "a") as log:
            print(os.getpid(), file=log)
        return rows.view(Rows)

    def accuracy(truth, predicted):
        (tmp_path / f"scored by {os.getpid()}").touch()
        return np.mean(truth == predicted)

    (tmp_path / "arrivals").touch()
    X, y = blobs(300, classes=3)
    search, rows = kind(widest.SVC(), GRID, scoring=make_scorer(accuracy)), X.view(Rows)
    scatter = [rows] if kind is widest.RaceSearchCV else None
    with joblib.parallel_config(backend="dask", scatter=scatter):
        found = scores(search, rows, y)
    workers = {str(pid) for pid in client.run(os.getpid).values()}
    assert {path.name.split()[-1] for path in tmp_path.glob("scored by *")} == workers
    arrivals = (tmp_path / "arrivals").read_text().split()
    # Dask has its own format for what the user scatters, so any arrival would be a second copy.
    assert sorted(pid for pid in arrivals if pid in workers) == ([] if scatter else sorted(workers))
    assert_same(found, scores(search, X, y))


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (widest.LogisticRegression(), {"C": [0.01, 1, 100]}),
        (make_pipeline(StandardScaler(), widest.SVC()), {"svc__C": [1, 8]}),
        # A sweep cannot stand in for a warm start, so these are single fits.
        (widest.LogisticRegression(), {"warm_start": [False, True]}),
    ],
)
def test_a_cluster_gives_one_machines_scores(client, blobs, estimator, grid):
    X, y = blobs(200)
    search = widest.GridSearchCV(estimator, grid, cv=3, return_train_score=True)
    with joblib.parallel_config(backend="dask"):
        found = scores(search, X, y)
    assert_same(found, scores(search, X, y))


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
def test_warnings_and_failures_come_back(client, blobs):
    X, y = blobs()
    grid = {"nu": [0.3, 0.9], "gamma": [0.1, 1], "max_iter": [3]}
    y[:35] = 0
    with joblib.parallel_config(backend="dask"):
        with pytest.warns((ConvergenceWarning, FitFailedWarning)) as caught:
            widest.GridSearchCV(widest.NuSVC(), grid, refit=False).fit(X, y)
        said = " ".join(str(warning.message) for warning in caught)
        assert "In 10 of 20 fits" in said and "10 fits failed out of a total of 20" in said
        with pytest.raises(ValueError, match="nu"):
            widest.GridSearchCV(widest.NuSVC(), grid, error_score="raise").fit(X, y)


def without_times(found):
    if isinstance(found, dict):
        return {key: without_times(value) for key, value in found.items() if key != "seconds"}
    return [without_times(value) for value in found] if isinstance(found, list) else found


def tasks_done(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.mark.parametrize(
    "options",
    [
        {"evaluate": "holdout", "search": "race"},
        {"model": "forest", "set": {"n_estimators": 5}, "metric": "balanced_accuracy", "folds": 2},
        {"model": "logistic", "weight": "year", "group": "island", "cost": {"Adelie": 3}},
    ],
)
def test_train_on_a_cluster_gives_one_machines_result(client, penguins, options):
    before = tasks_done(client)
    with joblib.parallel_config(backend="dask"):
        found = widest.train(penguins, "species", quiet=True, **options)
    assert all(tasks_done(client)[worker] > count for worker, count in before.items())
    local = widest.train(penguins, "species", quiet=True, **options)
    assert without_times(found.to_dict()) == without_times(local.to_dict())
    assert_array_equal(found.predict_proba(penguins), local.predict_proba(penguins))


def test_the_blends_outer_fits_go_to_the_cluster(client, penguins):
    """They are a few quick tasks, which the scheduler may well give to one worker."""
    options = {"model": "auto", "set": {"effort": "quick"}, "metric": "balanced_accuracy"}
    before = sum(tasks_done(client).values())
    with joblib.parallel_config(backend="dask"):
        found = widest.train(penguins, "species", quiet=True, **options)
    assert sum(tasks_done(client).values()) >= before + 2
    local = widest.train(penguins, "species", quiet=True, **options)
    assert without_times(found.to_dict()) == without_times(local.to_dict())


@pytest.mark.filterwarnings("ignore")
def test_workers_derive_the_same_features(client):
    table = parcels(2000, seed=2)[0]
    options = {"model": "logistic", "categorical": "postcode", "derive": "all", "folds": 2}
    before = sum(tasks_done(client).values())
    with joblib.parallel_config(backend="dask"):
        found = widest.train(table, "y", quiet=True, **options)
    assert sum(tasks_done(client).values()) > before
    local = widest.train(table, "y", quiet=True, **options)
    assert without_times(found.to_dict()) == without_times(local.to_dict())


def test_compare_and_the_table_classifier_use_the_cluster(client, blobs):
    X, y = blobs(90)
    models = ["svm:gamma=0.1", "logistic", "tree", DummyClassifier()]

    def results():
        compared = widest.compare(X, y, models=models, folds=2, quiet=True)
        done = sum(tasks_done(client).values())
        model = widest.TableClassifier(folds=2).fit(X, y)
        said = without_times(compared.to_dict()), model.predict_proba(X).tolist()
        return said, sum(tasks_done(client).values()) > done

    with joblib.parallel_config(backend="dask"):
        found, used_the_cluster = results()
    assert used_the_cluster and results() == (found, False)


def test_a_worker_may_be_killed_midway(client, blobs, tmp_path):
    """This ends a worker, so it is the cluster's last test."""
    driver = os.getpid()

    def accuracy(truth, predicted):
        with open(tmp_path / "trials", "a") as log:
            log.write(".")
        if os.getpid() != driver and os.path.getsize(log.name) > 30:
            try:
                (tmp_path / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return np.mean(truth == predicted)

    X, y = blobs(300)
    search = widest.GridSearchCV(widest.SVC(), GRID, scoring=make_scorer(accuracy))
    with joblib.parallel_config(backend="dask"):
        found = scores(search, X, y)
    assert (tmp_path / "killed").exists() and len(client.nthreads()) == 1
    assert_same(found, scores(search, X, y))


def test_train_outlives_a_worker(penguins, tmp_path):
    def die_in_second_task():
        run_task, calls = widest._native.run_task, []

        def run_or_die(*arguments):
            calls.append(None)
            if len(calls) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            return run_task(*arguments)

        widest._native.run_task = run_or_die

    for client in cluster(tmp_path):
        client.run(die_in_second_task, workers=list(client.nthreads())[:1])
        with joblib.parallel_config(backend="dask"):
            found = widest.train(penguins, "sex", folds=2, quiet=True)
        assert len(client.nthreads()) == 1
    local = widest.train(penguins, "sex", folds=2, quiet=True)
    assert without_times(found.to_dict()) == without_times(local.to_dict())


class Recording(ThreadingBackend):
    """Another back end. Like Ray's it returns only lists, and it loses its first `losses` tasks."""

    supports_return_generator = False

    def __init__(self, losses=0):
        super().__init__()
        self.units, self.losses = [], losses

    def submit(self, batch, callback=None):
        self.losses -= 1
        if self.losses >= 0:
            raise CancelledError
        self.units += [arguments[-1] for _, arguments, _ in batch.items]
        return super().submit(batch, callback)


def test_a_unit_is_a_kernel_and_cancelled_units_are_sent_again(blobs):
    X, y = blobs()
    search = widest.GridSearchCV(widest.SVC(), GRID, n_jobs=2)
    with joblib.parallel_config(backend=(backend := Recording(losses=2))):
        found = scores(search, X, y)
    gammas = [[found["param_gamma"][at] for at in unit.candidates] for unit in backend.units]
    assert sorted(gammas) == [[gamma] * 3 for gamma in GRID["gamma"]]
    assert_same(found, scores(search, X, y))
    with joblib.parallel_config(backend=Recording(losses=99)), pytest.raises(CancelledError):
        search.fit(X, y)
