"""Metrics and curves against scikit-learn, and intervals and tests against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn import metrics as peer
from sklearn.calibration import calibration_curve
from sklearn.preprocessing import label_binarize
from statsmodels.stats.contingency_tables import mcnemar as peer_mcnemar
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from widest import metrics
from widest.metrics import Predictions


def close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-9)


def case(seed, classes, rows=None, weighted=None):
    """Labels, predictions, probabilities with many ties, and weights of which some are zero."""
    random = np.random.default_rng(seed)
    rows = rows or int(random.integers(10 * classes, 300))
    y = np.concatenate([np.arange(classes), random.integers(classes, size=rows - classes)])
    votes = random.integers(0, 4, size=(rows, classes)) + 2 * np.eye(classes)[y]
    votes[np.arange(rows), random.integers(classes, size=rows)] += 2
    proba = votes / votes.sum(axis=1, keepdims=True)
    weights = random.exponential(size=rows) * (random.random(rows) > 0.1)
    weights[:classes] = 1
    weighted = seed % 2 if weighted is None else weighted
    return y, proba.argmax(axis=1), proba, weights if weighted else None


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("seed", range(8))
def test_metrics_equal_scikit_learns(seed, classes):
    y, predicted, proba, w = case(seed, classes)
    cost = dict(enumerate(np.arange(classes) + 0.5))
    ours = Predictions(y, predicted, y_proba=proba, sample_weight=w, cost=cost)
    weights = {"sample_weight": w}
    per_class = {"average": "binary" if classes == 2 else "macro", "zero_division": 0, **weights}
    ranked = (
        (y, proba[:, 1]) if classes == 2 else (label_binarize(y, classes=range(classes)), proba)
    )
    priced = (y + 0.5) * (1 if w is None else w)
    expected = {
        "accuracy": peer.accuracy_score(y, predicted, **weights),
        "balanced_accuracy": peer.balanced_accuracy_score(y, predicted, **weights),
        "cost_accuracy": peer.accuracy_score(y, predicted, sample_weight=priced),
        "precision": peer.precision_score(y, predicted, **per_class),
        "recall": peer.recall_score(y, predicted, **per_class),
        "f1": peer.f1_score(y, predicted, **per_class),
        "mcc": peer.matthews_corrcoef(y, predicted, **weights),
        "roc_auc": peer.roc_auc_score(*ranked, **weights),
        "average_precision": peer.average_precision_score(*ranked, **weights),
        "log_loss": peer.log_loss(y, proba, **weights),
        "brier": peer.brier_score_loss(y, proba, **weights),
    }
    evaluation = metrics.evaluate(ours)
    assert list(evaluation["metrics"]) == list(expected)
    for name, value in expected.items():
        close([ours.metric(name), evaluation["metrics"][name]["value"]], value)
    close(ours.confusion_matrix(), peer.confusion_matrix(y, predicted, **weights))
    figures = peer.precision_recall_fscore_support(y, predicted, zero_division=0, **weights)
    for name, values in zip(["precision", "recall", "f1", "support"], figures, strict=True):
        close([one[name] or 0 for one in evaluation["per_class"]], values)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("seed", range(6))
def test_curves_equal_scikit_learns(seed, classes):
    y, _, proba, w = case(seed, classes)
    curves = Predictions(y, y_proba=proba, sample_weight=w).curves()
    assert list(curves["roc"]) == ([1] if classes == 2 else list(range(classes)))
    for label, roc in curves["roc"].items():
        arguments = y == label, proba[:, label]
        expected = peer.roc_curve(*arguments, sample_weight=w, drop_intermediate=False)
        close(list(roc.values()), expected)
        precision, recall, thresholds = peer.precision_recall_curve(*arguments, sample_weight=w)
        found = curves["precision_recall"][label]
        close(found["precision"], precision[-2::-1])
        close(found["recall"], recall[-2::-1])
        close(found["thresholds"], thresholds[::-1])


@pytest.mark.parametrize("bins", [1, 5, 10])
def test_calibration_equals_scikit_learns_on_repeated_rows(bins):
    y, _, proba, _ = case(bins, 2)
    repeats = np.arange(len(y)) % 3
    found = Predictions(y, y_proba=proba, sample_weight=repeats).curves(bins)["calibration"][1]
    expected = calibration_curve(y.repeat(repeats), proba[:, 1].repeat(repeats), n_bins=bins)
    close([found["observed"], found["predicted"]], expected)


def test_a_single_column_concerns_the_positive_label():
    y, predicted, proba, _ = case(0, 2)
    names = np.array(["fraud", "ok"], dtype=object)
    expected = peer.average_precision_score(y, proba[:, 0], pos_label=0)
    for said in [{"y_score": proba[:, 0]}, {"y_proba": proba[:, 0]}, {"y_proba": proba}]:
        ours = Predictions(names[y], names[predicted], pos_label="fraud", **said)
        close(ours.metric("average_precision"), expected)
        close(ours.metric("recall"), peer.recall_score(y, predicted, pos_label=0))
    reordered = Predictions(names[y], y_proba=proba[:, ::-1], labels=["ok", "fraud"])
    close(reordered.metric("average_precision"), expected)


@pytest.mark.parametrize(("right", "rows"), [(0, 7), (3, 10), (95, 100), (40, 40)])
def test_wilson_equals_statsmodels(right, rows):
    ours = Predictions(np.ones(rows), np.arange(rows) < right, labels=[0, 1])
    estimate = metrics.evaluate(ours)["metrics"]["accuracy"]
    assert estimate["interval"] == "wilson"
    close([estimate["low"], estimate["high"]], proportion_confint(right, rows, method="wilson"))


def test_delong_equals_its_definition_over_all_pairs():
    y, _, proba, _ = case(4, 2, rows=80)
    scores = [proba[:, 1], np.round(proba[:, 1] + np.random.default_rng(0).normal(size=80) / 3, 1)]
    wins = np.array([np.heaviside(s[y == 1, None] - s[y == 0], 0.5) for s in scores])
    covariance = np.cov(wins.mean(2)) / wins.shape[1] + np.cov(wins.mean(1)) / wins.shape[2]
    first, second = (Predictions(y, y_score=s) for s in scores)
    estimate = metrics.evaluate(second)["metrics"]["roc_auc"]
    expected = stats.norm.interval(0.95, wins[1].mean(), covariance[1, 1] ** 0.5)
    close([estimate["low"], estimate["high"]], expected)
    z = (wins[0].mean() - wins[1].mean()) / np.sqrt([1, -1] @ covariance @ [1, -1])
    test = metrics.delong(first, second)
    close([test["statistic"], test["p_value"]], [z, 2 * stats.norm.sf(abs(z))])


def scipy_bootstrap(statistic, *columns):
    arguments = {"paired": True, "method": "percentile", "n_resamples": 4000}
    found = stats.bootstrap(columns, statistic, random_state=0, **arguments)
    return found.confidence_interval, found.standard_error


def test_bootstrap_intervals_agree_with_scipy_within_resampling_noise():
    y, predicted, _, _ = case(2, 2, rows=400)
    other = np.where(np.arange(400) % 5 == 0, 1 - predicted, predicted)

    def f1(y, p, axis=-1):
        return 2 * (y * p).sum(axis) / (y + p).sum(axis)

    expected, error = scipy_bootstrap(f1, y, predicted)
    estimate = metrics.evaluate(Predictions(y, predicted))["metrics"]["f1"]
    assert estimate["interval"] == "bootstrap"
    assert_allclose([estimate["low"], estimate["high"]], expected, atol=0.3 * error)
    expected, error = scipy_bootstrap(
        lambda y, a, b, axis: f1(y, a) - f1(y, b), y, predicted, other
    )
    test = metrics.paired_bootstrap(Predictions(y, predicted), Predictions(y, other), "f1")
    assert_allclose([test["low"], test["high"]], expected, atol=0.3 * error)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (3, 3), (0, 5), (12, 4), (5100, 4900)])
def test_mcnemar_equals_statsmodels(wins, losses):
    first = np.repeat([1, 0, 1, 0], [wins, losses, 6, 2])
    second = np.repeat([0, 1, 1, 0], [wins, losses, 6, 2])
    test = metrics.mcnemar(*(Predictions(np.ones_like(p), p) for p in (first, second)))
    expected = peer_mcnemar([[6, wins], [losses, 2]], exact=True)
    close([test["statistic"], test["p_value"]], [expected.statistic, expected.pvalue])


def test_tests_over_splits_equal_scipy():
    differences = np.random.default_rng(1).normal(0.01, 0.02, size=10)
    plain, expected = metrics.corrected_t_test(differences, 0), stats.ttest_1samp(differences, 0)
    close([plain["statistic"], plain["p_value"]], [expected.statistic, expected.pvalue])
    close([plain["low"], plain["high"]], expected.confidence_interval())
    t = expected.statistic / np.sqrt(1 + 10 / 9)
    close(metrics.corrected_t_test(differences, 1 / 9)["p_value"], 2 * stats.t.sf(abs(t), 9))
    t = differences[0] / np.sqrt(differences.reshape(5, 2).var(axis=1, ddof=1).mean())
    close(metrics.five_by_two(differences)["p_value"], 2 * stats.t.sf(abs(t), 5))


def test_holm_equals_statsmodels():
    p = [0.04, 0.001, 0.6, 0.04, 0.013, 1.0]
    close(metrics.holm(p), multipletests(p, method="holm")[1])


def test_intervals_over_splits_use_the_corrected_variance():
    folds = [case(seed, 2, rows=100, weighted=False) for seed in range(5)]
    splits = [Predictions(y, p, y_proba=0.9 * proba + 0.05) for y, p, proba, _ in folds]
    found = metrics.evaluate(splits, training_rows=400)["metrics"]

    def corrected(name):
        values = [split.metric(name) for split in splits]
        return np.mean(values), stats.t.ppf(0.975, 4) * np.std(values, ddof=1) * 0.45**0.5

    mean, reach = corrected("log_loss")
    close([found["log_loss"]["low"], found["log_loss"]["high"]], [mean - reach, mean + reach])
    mean, reach = corrected("accuracy")
    low, high = proportion_confint(mean * 500 / 2.25, 500 / 2.25, method="wilson")
    expected = [min(low, mean - reach), max(high, mean + reach)]
    close([found["accuracy"]["low"], found["accuracy"]["high"]], expected)
    close(found["roc_auc"]["value"], corrected("roc_auc")[0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_pred": [0, 1]}, "3 rows need 3 predictions"),
        ({"y_pred": [0.2, 0.7, 0.9]}, "y_score"),
        ({"y_pred": ["0", "1", "1"]}, "mix text with numbers"),
        ({"y_pred": np.array(["a", None, "b"], dtype=object)}, "missing label"),
        ({"y_score": [0, np.nan, 1]}, "not a number"),
        ({"y_score": np.zeros((3, 3))}, "a column for each of 2"),
        ({"y_proba": [0.5, 1.5, 0.5]}, "between 0 and 1"),
        ({"y_proba": np.full((3, 2), 0.3)}, "sum to 1"),
        ({"sample_weight": [1, -1, 1]}, "not negative"),
        ({"pos_label": 2}, "not among"),
        ({"labels": [1, 2]}, "y_true has the label 0"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Predictions([0, 1, 1], **arguments)
