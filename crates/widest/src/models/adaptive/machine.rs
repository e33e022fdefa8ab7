//! The exact and the approximate SVM behind one face: both give a score for each pair of classes.

use crate::kernel::Kernel;
use crate::learn::{Fold, Outcome, PairScores, Record, Stored, Sweep, Trial, pairs};
use crate::models::approximate::{ApproximateModel, ApproximateSvm};
use crate::models::svm::{Svm, SvmModel};
use crate::{Context, Examples, Features, Learner, Matrix, Predictor, Result, Warning};

/// Held-out scores need less precision than the saved model's.
const SEARCH_TOLERANCE_FACTOR: f64 = 10.0;

/// How the SVM is fitted. Either way the classes get equal weight, without which the SVM is nearly
/// constant where one is rare. Calibration brings back their true shares.
#[derive(Clone, Copy)]
pub(super) enum Solver {
    Exact { tolerance: f64 },
    Approximate { rank: usize },
}

fn exact(c: f64, tolerance: f64) -> Svm {
    Svm::new().kernel(Kernel::exponential(1.0)).balanced().c(c).tol(tolerance)
}

fn approximate(c: f64, rank: usize) -> ApproximateSvm {
    ApproximateSvm::new().kernel(Kernel::exponential(1.0)).balanced().c(c).n_components(rank)
}

impl Solver {
    pub(super) fn fit(self, c: f64, data: &Examples, cx: &Context) -> Result<Machine> {
        Ok(match self {
            Self::Exact { tolerance } => Machine::Exact(exact(c, tolerance).fit(data, cx)?.into()),
            Self::Approximate { rank } => {
                Machine::Approximate(approximate(c, rank).fit(data, cx)?.into())
            }
        })
    }

    /// The pair scores of each fold's test rows, for each value of C in turn.
    pub(super) fn sweep(
        self,
        costs: &[f64],
        classes: usize,
        fold_count: usize,
        fold: &(dyn Fn(usize) -> Result<Fold> + Sync),
        cx: &Context,
    ) -> Result<Vec<Matrix>> {
        let keep = |trial: Trial| trial.outcome.map(|one| of_outcome(one, classes));
        let trials = match self {
            Self::Exact { tolerance } => {
                let tolerance = SEARCH_TOLERANCE_FACTOR * tolerance;
                // A sweep gives pair scores in place of the probabilities that are asked for.
                let learners = costs.iter().map(|&c| exact(c, tolerance).probability(true));
                let learners = Vec::from_iter(learners);
                Sweep::prepared(&learners, fold_count, fold)
                    .with_pair_scores(true)
                    .collect(cx, keep)
            }
            Self::Approximate { rank } => {
                let learners = Vec::from_iter(costs.iter().map(|&c| approximate(c, rank)));
                Sweep::prepared(&learners, fold_count, fold).collect(cx, keep)
            }
        };
        trials?.into_iter().map(|(_, _, scores)| scores).collect()
    }
}

/// A class that a fold lacked loses to every other by the margin.
fn of_outcome(outcome: Outcome, classes: usize) -> Matrix {
    let Some(PairScores { classes: present, values, .. }) = outcome.pair_scores else {
        return of_class_scores(&outcome.test.scores);
    };
    let has = |class: usize| present.binary_search(&(class as u32)).is_ok();
    let pairs = pairs(classes);
    let mut scores = Matrix::zeros(outcome.test.classes.len(), pairs.len());
    let mut values = values.into_iter();
    for (score, &(first, second)) in scores.values_mut().iter_mut().zip(pairs.iter().cycle()) {
        *score = match has(first) && has(second) {
            true => values.next().unwrap_or(0.0),
            false => f64::from(has(first)) - f64::from(has(second)),
        };
    }
    scores
}

/// From a score for each class against the rest, or one for the second of two.
fn of_class_scores(by_class: &Matrix) -> Matrix {
    let pairs = pairs(by_class.columns().max(2));
    let mut scores = Matrix::zeros(by_class.rows(), pairs.len());
    let finite = |score: f64| if score == f64::NEG_INFINITY { -1.0 } else { score };
    for row in 0..by_class.rows() {
        for (score, &(first, second)) in scores.row_mut(row).iter_mut().zip(&pairs) {
            *score = match by_class.row(row) {
                [second] => -second,
                all => 0.5 * (finite(all[first]) - finite(all[second])),
            };
        }
    }
    scores
}

/// A fitted SVM on the weighted columns.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Machine {
    Exact(Box<SvmModel>),
    Approximate(Box<ApproximateModel>),
}

impl Machine {
    pub(super) fn pair_scores(&self, features: &Features, cx: &Context) -> Result<Matrix> {
        match self {
            Self::Exact(model) => model.pair_scores(features, cx),
            Self::Approximate(model) => Ok(of_class_scores(&model.predict(features, cx)?.scores)),
        }
    }

    /// The rows that the kernel is taken against.
    pub(super) fn vectors(&self) -> &Features<'static> {
        match self {
            Self::Exact(model) => &model.parts().support_vectors,
            Self::Approximate(model) => model.landmarks(),
        }
    }

    pub(super) fn warnings(&self) -> &[Warning] {
        match self {
            Self::Exact(model) => model.warnings(),
            Self::Approximate(model) => model.warnings(),
        }
    }
}

impl Stored for Machine {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put("approximate", matches!(self, Self::Approximate(_)));
        let model = match self {
            Self::Exact(model) => model.to_record(),
            Self::Approximate(model) => model.to_record(),
        };
        record.put_part("svm", model?);
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let model = record.take_part("svm")?;
        Ok(match record.take("approximate")? {
            true => Self::Approximate(ApproximateModel::from_record(model)?.into()),
            false => Self::Exact(SvmModel::from_record(model)?.into()),
        })
    }
}
