//! Every figure about a set of held-out predictions, in one object.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::baseline::best_constant;
use super::gains::gains;
use super::metric_cache::MetricCache;
use super::ranking::{Areas, Ranking};
use super::tally::Tally;
use super::{Answers, Cost, Curves, Estimate, Gain, Metric, interval, ratio};
use crate::error::ensure;
use crate::learn::first_largest;
use crate::{Context, Result};

/// Every metric with its interval and baseline, the confusion matrix and the curves.
/// Classes are given by their codes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// How the rows were held out, such as `nested-cv`.
    pub method: String,
    /// The number of predictions. A row counts once for each split that tests it.
    pub rows: usize,
    /// The number of splits.
    pub splits: usize,
    /// The class that precision, recall, F1, AUC and average precision concern. If there is none,
    /// they are means over the classes.
    pub positive: Option<u32>,
    /// The largest class among these rows.
    pub majority: u32,
    /// For each metric, the best that one answer for all rows reaches.
    pub baseline: BTreeMap<Metric, Option<f64>>,
    /// Each metric's value and interval.
    pub metrics: BTreeMap<Metric, Estimate>,
    /// The weight of the rows of each true class (outer) and predicted class (inner). Empty if no
    /// classes were predicted.
    pub confusion: Vec<Vec<f64>>,
    /// The figures of each class.
    pub per_class: Vec<ClassFigures>,
    /// The cost of the mistakes, if costs were given.
    pub cost: Option<Cost>,
    /// The bootstrap's estimates of accuracy, if that is the method.
    pub bootstrap: Option<BootstrapAccuracy>,
    /// The curves, thinned to a few hundred points.
    pub curves: Curves,
    /// For each tenth more of the rows, from the likeliest. Empty without a positive class.
    #[serde(default)]
    pub gains: Vec<Gain>,
}

/// How one class fares against the rest.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClassFigures {
    /// The weight of its rows.
    pub support: f64,
    /// The share of the rows called this class that are.
    pub precision: Option<f64>,
    /// The share of its rows that are called so: its accuracy.
    pub recall: Option<f64>,
    /// Their harmonic mean.
    pub f1: Option<f64>,
    /// The area under its ROC curve.
    pub roc_auc: Option<f64>,
    /// Its average precision.
    pub average_precision: Option<f64>,
}

/// Accuracy by the bootstrap.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BootstrapAccuracy {
    /// On the rows that the model was fitted to, which flatters.
    pub apparent: f64,
    /// On the rows that each resample left out, which is a little harsh.
    pub out_of_bag: f64,
    /// Efron's .632 blend of the two. It flatters a model that memorises.
    pub point_632: f64,
    /// Efron and Tibshirani's .632+, which trusts the apparent figure less as overfitting grows.
    pub point_632_plus: f64,
}

impl Evaluation {
    /// From rows that one model predicted. The context's seed drives the bootstrap intervals.
    pub fn of_test_set(method: &str, answers: &Answers, cx: &Context) -> Result<Self> {
        let cache = MetricCache::new(answers, Metric::ALL);
        Self::assemble(method, 1, &cache, interval::of_test_set(&cache, cx)?)
    }

    /// From the test rows of several splits, whose models were fitted to `training_rows` distinct
    /// rows on average.
    ///
    /// Figures are those of the pooled rows, except that AUC and average precision are means over
    /// the splits when every split has every class.
    pub fn of_splits(
        method: &str,
        splits: &[Answers],
        training_rows: f64,
        cx: &Context,
    ) -> Result<Self> {
        if let [only] = splits {
            return Self::of_test_set(method, only, cx);
        }
        ensure!(training_rows >= 1.0, Input, "the splits have no training rows");
        let pooled = Answers::pooled(splits)?;
        let cache = MetricCache::new(&pooled, Metric::ALL);
        let estimates = interval::of_splits(&cache, splits, training_rows, cx)?;
        Self::assemble(method, splits.len(), &cache, estimates)
    }

    /// From the test rows of periods in their order, each predicted from earlier rows, in so many
    /// `splits`. The intervals are for a period to come.
    pub(crate) fn of_periods(
        method: &str,
        splits: usize,
        periods: &[Answers],
        cx: &Context,
    ) -> Result<Self> {
        let pooled = Answers::pooled(periods)?;
        let cache = MetricCache::new(&pooled, Metric::ALL);
        Self::assemble(
            method,
            splits,
            &cache,
            interval::of_periods(&cache, periods, splits > 1, cx)?,
        )
    }

    fn assemble(
        method: &str,
        splits: usize,
        cache: &MetricCache,
        found: Vec<Estimate>,
    ) -> Result<Self> {
        let (answers, scoring) = (cache.answers, &cache.answers.scoring);
        let (weights, weight) = (answers.class_weights(), |row| answers.weight(row));
        ensure!(weights.iter().any(|&w| w > 0.0), Input, "all the test rows have weight zero");
        let tally = (answers.predicted.as_ref())
            .map(|predicted| Tally::new(scoring.classes(), &answers.truth, predicted, weight));
        let figures = |class: usize| {
            let Areas { roc_auc, average_precision } =
                match cache.rankings.iter().find(|ranking| ranking.class == class) {
                    Some(ranking) => ranking.areas(weight),
                    None => {
                        Ranking::new(answers, class).map(|r| r.areas(weight)).unwrap_or_default()
                    }
                };
            let tally = tally.as_ref();
            ClassFigures {
                support: weights[class],
                precision: tally.and_then(|tally| tally.precision(class)),
                recall: tally.and_then(|tally| tally.recall(class)),
                f1: tally.and_then(|tally| tally.f1(class)),
                roc_auc,
                average_precision,
            }
        };
        let is_positive = |ranking: &&Ranking| Some(ranking.class as u32) == scoring.positive();
        let of_positive = cache.rankings.iter().find(is_positive);
        let metrics = Metric::ALL.iter().copied();
        Ok(Self {
            method: method.into(),
            rows: answers.rows(),
            splits,
            positive: scoring.positive(),
            majority: first_largest(&weights) as u32,
            baseline: metrics.clone().map(|m| (m, best_constant(m, &weights, scoring))).collect(),
            metrics: metrics.zip(found).collect(),
            confusion: answers.confusion(),
            per_class: (0..scoring.classes()).map(figures).collect(),
            cost: tally.as_ref().and_then(|tally| Cost::new(tally, scoring)),
            bootstrap: None,
            curves: Curves::thinned(answers, &cache.rankings),
            gains: of_positive.map_or(Vec::new(), |ranking| gains(answers, ranking)),
        })
    }

    /// Adds the .632 and .632+ estimates to an evaluation of out-of-bag rows, given what a model
    /// fitted to all rows answers on those same rows.
    pub fn with_apparent(self, fitted: &Answers) -> Self {
        let estimates = || {
            let (classes, predicted) = (fitted.scoring.classes(), fitted.predicted.as_ref()?);
            let tally = Tally::new(classes, &fitted.truth, predicted, |row| fitted.weight(row));
            let apparent = tally.value(Metric::Accuracy, &fitted.scoring)?;
            let out_of_bag = self.estimate(Metric::Accuracy).value?;
            let total: f64 = tally.actual.iter().sum();
            let by_luck = |(actual, called): (&f64, &f64)| actual / total * (called / total);
            let chance: f64 = tally.actual.iter().zip(&tally.called).map(by_luck).sum();
            let point_632 = 0.368 * apparent + 0.632 * out_of_bag;
            let loss = (apparent - out_of_bag.max(chance)).max(0.0);
            let overfit = ratio(loss, apparent - chance).unwrap_or(0.0);
            let point_632_plus =
                point_632 - loss * 0.368 * 0.632 * overfit / (1.0 - 0.368 * overfit);
            Some(BootstrapAccuracy { apparent, out_of_bag, point_632, point_632_plus })
        };
        Self { bootstrap: estimates(), ..self }
    }

    /// One metric's value and interval.
    pub fn estimate(&self, metric: Metric) -> Estimate {
        self.metrics.get(&metric).copied().unwrap_or_default()
    }

    /// The metrics that are worth showing, with their baselines: not those whose input was absent,
    /// nor cost-weighted accuracy without costs. Some may still be undefined.
    #[doc(hidden)]
    pub fn shown(&self) -> impl Iterator<Item = (Metric, Estimate, Option<f64>)> {
        let ranked = self.per_class.iter().any(|class| class.average_precision.is_some());
        let applies = move |metric: Metric| match metric {
            Metric::CostAccuracy => self.cost.is_some(),
            _ if metric.needs_probabilities() => self.curves.calibration.is_some(),
            _ if metric.needs_ranking() => ranked,
            _ => !self.confusion.is_empty(),
        };
        let baseline = |metric| self.baseline.get(&metric).copied().flatten();
        (self.metrics.iter().filter(move |(metric, _)| applies(**metric)))
            .map(move |(&metric, &estimate)| (metric, estimate, baseline(metric)))
    }

    /// Fails unless every shape and class code fits this number of classes. For one that was read
    /// from a file.
    #[doc(hidden)]
    pub fn check(&self, classes: usize) -> Result<()> {
        let Curves { roc, precision_recall, calibration } = &self.curves;
        let mut codes = (self.positive.into_iter().chain([self.majority]))
            .chain(self.cost.map(|cost| cost.constant_class))
            .chain(roc.iter().map(|curve| curve.class))
            .chain(precision_recall.iter().map(|curve| curve.class))
            .chain(calibration.as_ref().and_then(|curve| curve.class));
        let fits = codes.all(|code| (code as usize) < classes)
            && self.per_class.len() == classes
            && [0, classes].contains(&self.confusion.len())
            && self.confusion.iter().all(|row| row.len() == classes);
        ensure!(fits, Model, "its evaluation does not fit its {classes} classes");
        Ok(())
    }
}
