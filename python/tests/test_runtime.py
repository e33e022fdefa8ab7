"""Threads, signals, forks, pickles and progress."""

import copy
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, StackingClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import widest
from widest import _native
from widest._resources import thread_count


def interrupt(work):
    """Sends SIGINT from a Python thread, which can run only if `work` lets go of the GIL."""
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            work()
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("search", [False, True])
def test_ctrl_c_stops_the_work_and_the_interpreter_lives(search, blobs):
    # Left alone, noise of this size would take many minutes.
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200_000, 20)), random.integers(2, size=200_000)
    model = widest.SVC(C=1000, cache_size=256)
    model = widest.GridSearchCV(model, {"gamma": [0.05, 0.1]}) if search else model
    start = time.process_time()
    interrupt(lambda: model.fit(X, y))
    assert time.process_time() - start < 20 * _native.cores()
    assert not hasattr(model, "classes_")
    assert model.fit(*blobs()).classes_.tolist() == [0, 1]


def test_the_model_does_not_depend_on_the_thread_count(blobs):
    X, y = blobs(1500, 3)
    one, three = (widest.SVC(n_jobs=jobs).fit(X, y).decision_function(X) for jobs in (1, 3))
    assert_array_equal(one, three)


def test_thread_counts(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(_native, "cores", lambda: 8)
    assert [thread_count(jobs) for jobs in (None, -1, -2, -20, 3)] == [8, 8, 7, 1, 3]
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert [thread_count(jobs) for jobs in (None, -1, 3)] == [2, 2, 3]


def test_joblibs_workers_keep_to_their_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        counts = joblib.Parallel(2)(joblib.delayed(thread_count)(jobs) for jobs in (None, -1, 4))
    assert counts == [1, 1, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="a virtual environment's python is a launcher")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_a_pool_stays_within_one_budget(backend):
    run_python(f"""
        from joblib import Parallel, delayed
        from widest import _native, _resources
        with Parallel(3, {backend!r}) as pool:
            threads = pool([delayed(_resources.thread_count)(None)] * 3)
            shares = pool([delayed(_resources.default_memory)()] * 3)
            wholes = [budget for _, budget in pool([delayed(_resources._pool)()] * 9)]
        assert threads == [max(_native.cores() // 3, 1)] * 3
        assert 0 < min(shares) <= max(wholes) // 3
    """)


def run_python(code):
    """Runs `code` in a new interpreter, whose limits and child processes are its own."""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    subprocess.run(command, env=environment, check=True, timeout=600)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")
def test_the_budget_follows_a_limit_on_address_space():
    run_python("""
        import resource, psutil
        from widest import _native
        limit = psutil.Process().memory_info().vms + (300 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        assert _native.default_memory() == 128 << 20
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's limits")
def test_the_budget_follows_this_processs_control_group():
    limits = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        group = Path(line.split(":", 2)[2].lstrip("/"))
        for folder in group, *group.parents:
            limits += Path("/sys/fs/cgroup", folder).glob("memory.max")
            limits += Path("/sys/fs/cgroup/memory", folder).glob("memory.limit_in_bytes")
    limits = [int(text) for limit in limits if (text := limit.read_text().strip()).isdecimal()]
    if not limits:
        pytest.skip("no control group limits this process's memory")
    assert _native.default_memory() <= min(limits) / 2


@pytest.mark.parametrize("users_limit", [None, "1"])
def test_a_local_dask_cluster_limits_its_workers_and_leaves_our_threads(users_limit):
    run_python(f"""
        import os, distributed
        if {users_limit!r}:
            os.environ["OMP_NUM_THREADS"] = {users_limit!r}
        with distributed.Client(
            host="127.0.0.1", dashboard_address="127.0.0.1:0",
            n_workers=1, threads_per_worker=2, memory_limit="1GB",
        ) as client:
            from widest import _native, _resources
            assert client.submit(_resources.thread_count, None).result() == 1
            assert 32 << 20 <= client.submit(_resources.default_memory).result() <= 250e6
        assert os.environ["OMP_NUM_THREADS"] == "1"
        assert _resources.thread_count(None) == int({users_limit!r} or _native.cores())
    """)


def test_a_searchs_n_jobs_covers_its_refit(blobs, monkeypatch):
    threads, control = set(), widest.SVC._control
    monkeypatch.setattr(
        widest.SVC, "_control", lambda *given: threads.add((c := control(*given))[0]) or c
    )
    widest.GridSearchCV(widest.SVC(), {"C": [1, 2]}, n_jobs=1).fit(*blobs())
    assert threads == {1}


def scores_on_two_threads(X, y):
    return widest.SVC(n_jobs=2).fit(X, y).decision_function(X)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_threads_survive_a_fork(blobs):
    data = blobs(1500, 3)
    expected = scores_on_two_threads(*data)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(scores_on_two_threads, data).get(300), expected)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "model",
    [
        widest.SVC(),
        widest.SVC(kernel="linear", C=1e-4),
        widest.ApproximateSVC(max_iter=1, tol=1),
        widest.KNeighborsClassifier(),
    ],
    ids=repr,
)
@pytest.mark.parametrize("use", ["predict", "describe"])
def test_a_fork_may_come_during_another_threads_first_use_of_a_model(model, use):
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 1500))
    stored = pickle.dumps(model.fit(X, random.integers(2, size=len(X))))

    def first_use(fresh):
        return fresh.predict(X[:1]) if use == "predict" else fresh.describe()

    for delay in 0, 0.0005, 0.002:
        fresh = pickle.loads(stored)
        thread = threading.Thread(target=first_use, args=[fresh])
        child = multiprocessing.get_context("fork").Process(target=first_use, args=[fresh])
        thread.start()
        time.sleep(delay)
        child.start()
        child.join(60)
        child.kill()
        thread.join()
        assert child.exitcode == 0


def test_python_threads_may_fit_and_predict_at_once(blobs):
    X, y = blobs(400, 3)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(scores_on_two_threads, [X] * 8, [y] * 8))
    assert_array_equal(results, [scores_on_two_threads(X, y)] * 8)


def test_copies_predict_the_same_bits(blobs, tmp_path):
    X, y = blobs(90, 3)
    model = widest.SVC(probability=True).fit(X, y)
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    for twin in (loaded, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(twin.predict_proba(X), model.predict_proba(X))
        assert_array_equal(twin.dual_coef_, model.dual_coef_)
        assert twin.describe().keys() == model.describe().keys()


def test_a_subclass_may_fix_parameters(blobs):
    class Plane(widest.SVC):
        def __init__(self, C=1.0):
            super().__init__(C=C, kernel="linear")

    assert Plane().fit(*blobs()).coef_.shape == (1, 4)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: BaggingClassifier(model, 3, random_state=0),
        lambda model: AdaBoostClassifier(model.set_params(C=100), n_estimators=3),
        lambda model: StackingClassifier([("svc", model)], cv=2),
        lambda model: CalibratedClassifierCV(model, cv=2),
        OneVsRestClassifier,
    ],
)
def test_ensembles_predict_as_with_scikit_learns_svc(wrap, blobs):
    X, y = blobs(90, 3)
    ours, reference = (wrap(kind(gamma=0.2, tol=1e-9)).fit(X, y) for kind in (widest.SVC, SVC))
    assert_array_equal(ours.predict(X), reference.predict(X))


def test_progress_is_shown_only_if_asked_for(blobs, capsys):
    widest.SVC().fit(*blobs())
    assert capsys.readouterr() == ("", "")
    widest.GridSearchCV(widest.SVC(), {"C": [1, 2]}, verbose=1).fit(*blobs())
    logged = capsys.readouterr().out
    assert "10 fits [" in logged
    assert "100%" in logged
    assert "\r" not in logged


def test_progress_redraws_one_line_in_a_notebook(blobs, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    widest.SVC(verbose=True).fit(*blobs())
    shown = capsys.readouterr().out
    assert shown.startswith("\rSVC [")
    assert shown.count("\n") == 1


def test_the_command_runs_without_importing_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "widest", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["widest", widest.__version__]
    assert "sklearn" not in done.stderr
