//! The kinds of member behind one face: each is validated on the shared folds, then fitted.

use std::time::Instant;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Part;
use crate::compute::Lazy;
use crate::data::pick;
use crate::learn::{Settings, Split, Sweep, Trial};
use crate::models::adaptive::AdaptiveFit;
use crate::models::boosting::{Styles, TreeStyle};
use crate::models::shared::held_out_loss::HeldOutLoss;
use crate::models::shared::labels::WeightedLabels;
use crate::{Context, Error, Examples, Learner, Matrix, Result};

/// A class that a fold's training rows lacked scores this far below the lowest of the others.
const ABSENT_MARGIN: f64 = 2.0;

/// The rows that all members learn from and are validated on.
pub(super) struct Problem<'a> {
    pub(super) scaled: Examples<'a>,
    pub(super) labels: WeightedLabels,
    /// The positions in `labels` that each fold holds out.
    pub(super) folds: Vec<Vec<usize>>,
    /// Of the folds' rows, one fold after another.
    pub(super) held_out: HeldOutLoss,
}

/// What a member's validation found. A checkpoint holds it under these fields' names.
#[derive(Serialize, Deserialize)]
pub(super) struct Validated {
    /// What the member chose, such as its rounds, in a form that it alone reads.
    pub(super) choice: serde_json::Value,
    /// Log odds for the folds' held-out rows, one row after another.
    pub(super) scores: Vec<f32>,
    #[serde(skip)]
    pub(super) is_cut_short: bool,
}

impl Validated {
    fn new(choice: impl Serialize, scores: Vec<f32>) -> Self {
        let choice = serde_json::to_value(choice).expect("a choice is plain data");
        Self { choice, scores, is_cut_short: false }
    }

    fn choice<T: DeserializeOwned>(&self) -> Result<T> {
        let damaged = |_| Error::Input("the checkpoint is damaged; remove it".into());
        T::deserialize(&self.choice).map_err(damaged)
    }
}

/// Work that has an `end` stops there with what it has, if it can, and else is cancelled.
pub(super) trait Candidate: Sync {
    fn name(&self) -> &'static str;
    fn validate(&self, end: Option<Instant>, cx: &Context) -> Result<Validated>;
    fn fit(&self, validated: &Validated, end: Option<Instant>, cx: &Context) -> Result<Part>;
}

fn until(end: Option<Instant>, cx: &Context) -> Context {
    end.map_or_else(|| cx.clone(), |end| cx.until(end))
}

/// Boosted trees of one style. The styles share their coded rows, or the failure to code them.
pub(super) struct Trees<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) styles: &'a Result<Styles>,
    pub(super) style: TreeStyle,
    /// The style's position among the `styles`.
    pub(super) position: usize,
}

impl Candidate for Trees<'_> {
    fn name(&self) -> &'static str {
        match self.style {
            TreeStyle::Large => "boosting (large trees)",
            TreeStyle::Greedy => "boosting (greedy trees)",
            TreeStyle::Small => "boosting (small trees)",
        }
    }

    fn validate(&self, end: Option<Instant>, cx: &Context) -> Result<Validated> {
        let styles = self.styles.as_ref().map_err(Clone::clone)?;
        let found = styles.validate(self.position, end, cx)?;
        let is_cut_short = found.is_cut_short;
        Ok(Validated { is_cut_short, ..Validated::new(found.rounds, found.scores) })
    }

    fn fit(&self, validated: &Validated, end: Option<Instant>, cx: &Context) -> Result<Part> {
        let styles = self.styles.as_ref().map_err(Clone::clone)?;
        let grown = styles.grow(self.position, validated.choice()?, 1.0, end, cx)?;
        let loss = self.problem.held_out.of(validated.scores.iter().map(|&s| s.into()), cx);
        Ok(Part::Boosting(styles.model(vec![grown], loss).into()))
    }
}

pub(super) struct Svm<'a> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) settings: Settings,
    pub(super) fit: Lazy<AdaptiveFit>,
}

impl Svm<'_> {
    fn prepared(&self, cx: &Context) -> Result<&AdaptiveFit> {
        let Problem { scaled, folds, .. } = self.problem;
        let prepare = || AdaptiveFit::new(&self.settings, scaled, folds, cx);
        self.fit.get_or_try_init(prepare)
    }
}

impl Candidate for Svm<'_> {
    fn name(&self) -> &'static str {
        "adaptive-svm"
    }

    fn validate(&self, end: Option<Instant>, cx: &Context) -> Result<Validated> {
        let (chosen, scores) = self.prepared(cx)?.validate(&self.problem.folds, &until(end, cx))?;
        Ok(Validated::new(chosen, scores))
    }

    fn fit(&self, validated: &Validated, end: Option<Instant>, cx: &Context) -> Result<Part> {
        let model = self.prepared(cx)?.finish(&validated.choice()?, &until(end, cx))?;
        Ok(Part::Svm(model.into()))
    }
}

/// The best of some settings of a learner whose scores are log odds.
pub(super) struct BestOf<'a, L: Learner> {
    pub(super) problem: &'a Problem<'a>,
    pub(super) name: &'static str,
    pub(super) learners: Vec<L>,
    pub(super) into_part: fn(Box<L::Model>) -> Part,
}

impl<L: Learner> Candidate for BestOf<'_, L> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn validate(&self, end: Option<Instant>, cx: &Context) -> Result<Validated> {
        let Problem { scaled, labels, folds, held_out } = self.problem;
        let split = |fold: &Vec<usize>| {
            let train = (0..labels.rows.len()).filter(|at| fold.binary_search(at).is_err());
            Split::new(train.map(|at| labels.rows[at]).collect(), pick(&labels.rows, fold))
        };
        let splits = Vec::from_iter(folds.iter().map(split));
        let keep = |trial: Trial| trial.outcome.map(|one| of_present(labels, &one.test.scores));
        let trials = Sweep::new(&self.learners, scaled, &splits)?.collect(&until(end, cx), keep)?;
        let mut by_learner = vec![Vec::new(); self.learners.len()];
        for (_, learner, scores) in trials {
            by_learner[learner].extend(scores?);
        }
        let loss = |scores: &Vec<f32>| held_out.of(scores.iter().map(|&score| score.into()), cx);
        let losses = by_learner.iter().map(loss).enumerate();
        let best = losses.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0);
        Ok(Validated::new(best, by_learner.swap_remove(best)))
    }

    fn fit(&self, validated: &Validated, end: Option<Instant>, cx: &Context) -> Result<Part> {
        let learner = &self.learners[validated.choice::<usize>()?.min(self.learners.len() - 1)];
        Ok((self.into_part)(learner.fit(&self.problem.scaled, &until(end, cx))?.into()))
    }
}

/// From a prediction's scores, finite ones for the classes that have weight.
fn of_present(labels: &WeightedLabels, scores: &Matrix) -> Vec<f32> {
    let mut values = Vec::with_capacity(scores.rows() * labels.outputs());
    for row in (0..scores.rows()).map(|row| scores.row(row)) {
        match (row, &labels.present[..]) {
            (&[score], _) => values.push(score as f32),
            (_, &[first, second]) => values.push((row[second] - row[first]) as f32),
            (_, present) => {
                let lowest = row.iter().filter(|s| s.is_finite()).fold(f64::MAX, |a, &b| a.min(b));
                let score = |&class: &usize| row[class].max(lowest - ABSENT_MARGIN) as f32;
                values.extend(present.iter().map(score));
            }
        }
    }
    values
}
