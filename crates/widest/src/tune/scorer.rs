//! Scoring candidates on splits, under the decision rule that their model would have.

use serde::{Deserialize, Serialize};

use super::{Dataset, Decision, PROBABILITY, Policy};
use crate::evaluate::Metric;
use crate::learn::{Outcome, Split, Trial, calibrate_across_splits};
use crate::{Context, Error, Learner, Prediction, Result};

/// Validation scores calibrate a candidate only if there are this many rows for each class, and if
/// the scores of all pairs of classes are no more than this many.
const CALIBRATION_ROWS_PER_CLASS: usize = 8;
const MOST_PAIR_SCORES: usize = 1 << 25;

/// Training rows are then scored on a sample of about this many pair scores, and this many rows
/// at least.
const TRAINING_PAIR_SCORES: usize = 1 << 14;
const FEWEST_TRAINING_ROWS: usize = 400;

/// How candidates are scored.
#[derive(Clone)]
pub(crate) struct Scorer {
    pub(super) metric: Metric,
    pub(super) tie_breaker: Option<Metric>,
    pub(super) policy: Policy,
    /// Whether the training rows are scored too.
    pub(super) with_training: bool,
}

/// A candidate's figures on one split, or their means over splits.
#[derive(Clone, Copy, Default)]
pub(super) struct MetricValues {
    pub(super) validation: Option<f64>,
    pub(super) training: Option<f64>,
    /// The tie-breaker on the validation rows.
    pub(super) tie_break: Option<f64>,
}

/// How one candidate did on all the splits of a round.
#[derive(Clone)]
pub(crate) struct CandidateScore {
    pub(super) values: Result<MetricValues>,
    pub(super) seconds: f64,
    /// Whether it comes from a checkpoint.
    pub(super) resumed: bool,
}

/// [`MetricValues`] or an error, as JSON. Values are kept as bits, since JSON has no infinity.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Saved {
    /// Validation, training and, if there is one, the tie-break.
    Scores(Vec<Option<u64>>),
    Input(String),
    Parameter(String),
    Numerical(String),
}

impl From<&Error> for Saved {
    fn from(error: &Error) -> Self {
        match error {
            Error::Input(message) => Self::Input(message.clone()),
            Error::Parameter(message) => Self::Parameter(message.clone()),
            other => Self::Numerical(other.to_string()),
        }
    }
}

impl Saved {
    pub(super) fn restored(self) -> Result<MetricValues> {
        match self {
            Self::Scores(bits) => {
                let [validation, training, tie_break] =
                    [0, 1, 2].map(|at| bits.get(at).copied().flatten().map(f64::from_bits));
                Ok(MetricValues { validation, training, tie_break })
            }
            Self::Input(message) => Err(Error::Input(message)),
            Self::Parameter(message) => Err(Error::Parameter(message)),
            Self::Numerical(message) => Err(Error::Numerical(message)),
        }
    }
}

impl CandidateScore {
    pub(super) fn saved(&self) -> (Saved, f64) {
        let saved = self.values.as_ref().map_or_else(Saved::from, |values| {
            let all = [values.validation, values.training].into_iter();
            let all = all.chain(values.tie_break.map(Some));
            Saved::Scores(all.map(|value| value.map(f64::to_bits)).collect())
        });
        (saved, self.seconds)
    }

    pub(super) fn from_saved((saved, seconds): (Saved, f64), resumed: bool) -> Self {
        Self { values: saved.restored(), seconds, resumed }
    }
}

/// A trial is scored as it ends, unless that takes the trials of the other splits.
enum Kept {
    Scored(MetricValues),
    Waiting(Box<Outcome>),
}

impl Scorer {
    /// Scores each candidate on every split, in one sweep.
    pub(super) fn score<L: Learner>(
        &self,
        data: &Dataset,
        candidates: &[L],
        splits: &[Split],
        cx: &Context,
    ) -> Result<Vec<CandidateScore>> {
        let calibrates = calibrates_across(data, candidates, splits);
        let waits = calibrates || (self.metric.needs_classes() && self.policy.is_tuned());
        // Pair scores are large, so a sample of the training rows goes along with the test rows.
        let sampled =
            (calibrates && self.with_training).then(|| with_training_sample(data, splits, cx));
        let swept = sampled.as_deref().unwrap_or(splits);

        let fixed_rule = self.policy.fixed();
        let keep = |Trial { split, seconds, outcome, .. }| {
            let kept = outcome.and_then(|outcome| match waits {
                true => Ok(Kept::Waiting(outcome.into())),
                false => self.measure(data, outcome, &splits[split], &fixed_rule).map(Kept::Scored),
            });
            (seconds, kept)
        };
        let trials = data.with_sweep(candidates, swept, |sweep| {
            let sweep = sweep.with_training_predictions(self.with_training && !calibrates);
            sweep.with_pair_scores(calibrates).collect(cx, keep)
        })?;

        let mut by_candidate: Vec<_> = candidates.iter().map(|_| (0.0, Vec::new())).collect();
        for (_, candidate, (seconds, kept)) in trials {
            by_candidate[candidate].0 += seconds;
            by_candidate[candidate].1.push(kept);
        }
        let mut scores = vec![Ok(MetricValues::default()); candidates.len()];
        let mut pending: Vec<_> = by_candidate.iter_mut().zip(&mut scores).collect();
        cx.for_each_chunk(&mut pending, 1, |_, one| {
            let ((_, kept), score) = &mut one[0];
            let kept = cx.check().and_then(|()| std::mem::take(kept).into_iter().collect());
            **score = kept.and_then(|kept| self.average(data, kept, splits, swept));
        });
        cx.check()?;
        let scores = by_candidate.into_iter().zip(scores);
        Ok(scores
            .map(|((seconds, _), values)| CandidateScore { values, seconds, resumed: false })
            .collect())
    }

    /// One candidate's means over the splits. `swept` may have training rows after the test rows.
    fn average(
        &self,
        data: &Dataset,
        trials: Vec<Kept>,
        splits: &[Split],
        swept: &[Split],
    ) -> Result<MetricValues> {
        let (mut values, mut outcomes) = (Vec::new(), Vec::new());
        for trial in trials {
            match trial {
                Kept::Scored(scored) => values.push(scored),
                Kept::Waiting(outcome) => outcomes.push(*outcome),
            }
        }
        if !outcomes.is_empty() {
            values = self.measure_together(data, outcomes, splits, swept)?;
        }
        let weights = Vec::from_iter(splits.iter().map(|split| data.labels.weight_of(&split.test)));
        let mean = |part: fn(&MetricValues) -> Option<f64>| {
            weighted_mean(values.iter().map(part), &weights)
        };
        Ok(MetricValues {
            validation: mean(|values| values.validation),
            training: mean(|values| values.training),
            tie_break: mean(|values| values.tie_break),
        })
    }

    /// Calibrates the outcomes and tunes the rule on all their validation rows, then measures each.
    fn measure_together(
        &self,
        data: &Dataset,
        mut outcomes: Vec<Outcome>,
        splits: &[Split],
        swept: &[Split],
    ) -> Result<Vec<MetricValues>> {
        let labels = &data.labels;
        if outcomes.iter().all(|outcome| outcome.pair_scores.is_some()) {
            let truth =
                |&row: &usize| (labels.codes[row], labels.weight_of(&[row]) / labels.weight_unit);
            let truth = Vec::from_iter(splits.iter().map(|s| s.test.iter().map(truth).collect()));
            calibrate_across_splits(&mut outcomes, &truth, labels.class_count);
        }
        let mut measured = splits.to_vec();
        for ((outcome, split), swept) in outcomes.iter_mut().zip(&mut measured).zip(swept) {
            if swept.test.len() > split.test.len() {
                outcome.train = Some(outcome.test.split_off(split.test.len()));
                split.train = swept.test[split.test.len()..].into();
            }
        }
        let rule = match self.metric.needs_classes() {
            true => {
                self.policy.tuned(data, splits, outcomes.iter().map(|outcome| &outcome.test))?
            }
            false => Decision::Default,
        };
        let each = outcomes.into_iter().zip(&measured);
        each.map(|(outcome, split)| self.measure(data, outcome, split, &rule)).collect()
    }

    fn measure(
        &self,
        data: &Dataset,
        mut outcome: Outcome,
        split: &Split,
        rule: &Decision,
    ) -> Result<MetricValues> {
        let value = |metric: Metric, rows: &[usize], prediction: &Prediction| {
            let answers = data.labels.answers(&self.policy.scoring, rows, prediction)?;
            // Precision and MCC are undefined for a constant answer, which must not win by it.
            Ok::<_, Error>(metric.value(&answers).or(metric.needs_classes().then_some(0.0)))
        };
        rule.apply(&mut outcome.test);
        outcome.train.iter_mut().for_each(|prediction| rule.apply(prediction));
        let training =
            outcome.train.map(|prediction| value(self.metric, &split.train, &prediction));
        let tie_break = self.tie_breaker.map(|metric| value(metric, &split.test, &outcome.test));
        Ok(MetricValues {
            validation: value(self.metric, &split.test, &outcome.test)?,
            training: training.transpose()?.flatten(),
            tie_break: tie_break.transpose()?.flatten(),
        })
    }
}

/// Whether the candidates' probabilities come from [`calibrate_across_splits`]. If not, each trial
/// calibrates itself. That is also so on a validation table, whose class shares may be its own.
fn calibrates_across<L: Learner>(data: &Dataset, candidates: &[L], splits: &[Split]) -> bool {
    let rows: usize = splits.iter().map(|split| split.test.len()).sum();
    candidates.iter().any(|candidate| candidate.settings().flag(PROBABILITY))
        && data.validation.is_empty()
        && rows >= CALIBRATION_ROWS_PER_CLASS * data.labels.class_count
        && rows.saturating_mul(pair_count(data)) <= MOST_PAIR_SCORES
}

/// About how many bytes the predictions of one sweep take while they wait to be scored.
pub(super) fn waiting_bytes<L: Learner>(
    data: &Dataset,
    candidates: &[L],
    splits: &[Split],
) -> usize {
    let rows: usize = splits.iter().map(|split| split.test.len()).sum();
    let pairs = if calibrates_across(data, candidates, splits) { pair_count(data) } else { 0 };
    candidates.len() * rows * (2 * data.labels.class_count + pairs) * size_of::<f64>()
}

fn pair_count(data: &Dataset) -> usize {
    (data.labels.class_count * (data.labels.class_count - 1) / 2).max(1)
}

fn with_training_sample(data: &Dataset, splits: &[Split], cx: &Context) -> Vec<Split> {
    let size = (TRAINING_PAIR_SCORES / pair_count(data)).max(FEWEST_TRAINING_ROWS);
    let extend = |Split { train, test }: &Split| {
        let sample = data.labels.sample(train, size, cx.seed());
        Split::new(train.clone(), [test, &sample[..]].concat())
    };
    splits.iter().map(extend).collect()
}

/// Over the values that are defined.
fn weighted_mean(values: impl Iterator<Item = Option<f64>>, weights: &[f64]) -> Option<f64> {
    let defined = values.zip(weights).filter_map(|(value, weight)| Some((value?, weight)));
    let (sum, total) = defined.fold((0.0, 0.0), |(sum, total), (v, w)| (sum + v * w, total + w));
    (total > 0.0).then(|| sum / total)
}
