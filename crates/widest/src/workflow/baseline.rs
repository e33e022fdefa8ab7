//! Logistic regression beside the trained model: a yardstick that every user knows.

use super::fitted::{Fitted, Measured};
use super::job::Job;
use super::outer_splits::OuterSplits;
use super::paired::{self, LEVEL, in_words, p_in_words};
use super::{SimplerModel, Threshold};
use crate::catalog::{self, AnyLearner};
use crate::evaluate::Metric;
use crate::tune::{Deadline, Experiment, Policy, Pool, Threads};
use crate::{Context, Error, Learner, Result};

const MODEL: &str = "logistic";

/// Models that are no harder to explain than that one.
const READABLE: [&str; 3] = ["tree", "linear-svm", "perceptron"];

/// It does as well if it is no further behind than this, and not significantly.
const SMALL_GAP: f64 = 0.02;

/// Its weights and scores must fit the budget this many times over, for the solver's copies.
const WORKING_COPIES: usize = 4;

pub(super) fn applies(job: &Job, trained: &AnyLearner) -> bool {
    trained.name() != MODEL && job.encoder.gram.is_none()
}

/// With its default settings, on the same splits and under the same rule. It is only a yardstick,
/// so its failure is no reason to lose the model, and gives `None`.
pub(super) fn measure(
    job: &Job,
    outer: &OuterSplits,
    fitted: &Fitted,
    measured: &Measured,
    cx: &Context,
) -> Result<Option<SimplerModel>> {
    let values = (job.data.count() + job.encoder.width()) * job.data.classes.len();
    if !super::limits::fits_memory_budget(WORKING_COPIES * values * size_of::<f64>(), cx) {
        return Ok(None);
    }
    let trained = &fitted.choice.learner;
    let mut learner = catalog::find(MODEL)?.learner();
    learner.settings_mut().set("C", 1.0 / job.dataset.labels.weight_unit)?;
    // A threshold on another model's raw scores means nothing to this one.
    let carries_over =
        |t: &Threshold| !matches!(t, Threshold::At(_)) || trained.has_probabilities();
    let policy =
        Policy { threshold: job.policy.threshold.filter(carries_over), ..job.policy.clone() };
    let search = job.search_of(learner).default_grid(false).deciding_by(policy);
    let experiment = Experiment { number: 0, search: &search, data: &job.dataset };
    let pool = &mut Pool::new(&Threads);
    let resampled =
        match experiment.resample(&outer.splits, false, None, Deadline::default(), pool, cx) {
            Ok(Some(run)) => run.resampled,
            Err(Error::Cancelled) => return Err(Error::Cancelled),
            _ => return Ok(None),
        };

    let evaluation = outer.evaluation::<AnyLearner>(job, &resampled, &[], cx)?;
    let metrics = Metric::ALL.iter().map(|&metric| (metric, evaluation.estimate(metric).value));
    let mut baseline = SimplerModel { metrics: metrics.collect(), p_value: None, verdict: None };
    // A model of fewer rows was not given the same chance, so no test between them means anything.
    if measured.resampled.sample.is_none() {
        let metric = job.metric;
        let answers = [&measured.resampled, &resampled].map(|said| outer.answers(job, said));
        let [of_model, of_baseline] = answers;
        let test = paired::test(outer, metric, &of_model?, &of_baseline?, cx)?;
        baseline.p_value = test.map(|test| test.p_value);
        let values = measured.evaluation.estimate(metric).value.zip(baseline.metrics[&metric]);
        baseline.verdict =
            values.and_then(|values| verdict(trained, metric, values, baseline.p_value));
    }
    Ok(Some(baseline))
}

/// A sentence, if logistic regression does as well as the trained model.
fn verdict(
    trained: &AnyLearner,
    metric: Metric,
    (of_model, of_baseline): (f64, f64),
    p_value: Option<f64>,
) -> Option<String> {
    let lead = metric.sign() * (of_model - of_baseline);
    let may_be_chance = p_value.is_none_or(|p| p >= LEVEL);
    let how = match () {
        () if lead < 0.0 && !may_be_chance => "better",
        () if lead < -SMALL_GAP => "at least as well",
        () if lead <= 0.0 || (lead <= SMALL_GAP && may_be_chance) => "as well",
        () => return None,
    };
    let praise = match READABLE.contains(&trained.name()) {
        true => "",
        false => ", and it is simpler, faster and easier to explain",
    };
    Some(format!(
        "Logistic regression does {how} here ({} {} against {}{}){praise}.",
        metric.title(),
        in_words(metric, of_baseline),
        in_words(metric, of_model),
        p_value.map_or(String::new(), |p| format!(", {}", p_in_words(p)))
    ))
}
