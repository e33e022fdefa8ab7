//! Fitted boosted trees.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::booster::Ensemble;
use super::parameters::{Style, TreeSettings};
use super::training_set::TrainingSet;
use super::walk::Walker;
use crate::compute::Lazy;
use crate::error::ensure;
use crate::learn::{Description, Record, Stored};
use crate::models::shared::loss::probabilities;
use crate::models::shared::rows::check_width;
use crate::models::trees::importances::Importances;
use crate::models::trees::record::StoredNodes;
use crate::models::trees::tree::{INDEX_LIMIT, Tree};
use crate::models::trees::vote::add_votes;
use crate::{Context, Error, Features, Matrix, Prediction, Predictor, Result, Warning};

/// Fitted boosted trees. A row's scores are log odds: the baseline plus the values of its leaves.
///
/// Its [description](Predictor::describe) has the facts `rounds`, `trees` and `leaves`, and the
/// arrays `feature_importances` and `baseline`. If cross-validation chose the rounds, it has the
/// facts `mixture` and `validation_loss`. Otherwise it has the array `loss_curve`, and if rows were
/// held out, `validation_curve` and `validation_loss`. A curve starts before the first round.
#[derive(Clone, Debug)]
pub struct BoostingModel {
    /// A leaf's "classes" are columns of the scores, and its "shares" what it adds to them.
    trees: Vec<Tree>,
    trees_per_round: usize,
    /// One for each column of the scores; −∞ for a class that training lacked.
    baseline: Vec<f64>,
    importances: Importances,
    pub(super) history: History,
    walker: LazyWalker,
}

/// Made on first use. It is `None` for trees that byte codes cannot express.
#[derive(Default)]
struct LazyWalker(Lazy<Option<Walker>>);

impl Clone for LazyWalker {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl std::fmt::Debug for LazyWalker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("LazyWalker")
    }
}

/// How the fit went. Model files hold it, with its members' styles, under these fields' names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The runs of rounds, in order: several for a mixture, or after a warm start.
    pub(super) members: Vec<Member>,
    pub(super) stops_early: bool,
    /// The loss in cross-validation, if that chose the rounds.
    pub(super) validation_loss: Option<f64>,
    /// The sum of all splits' gains, by which a warm start weighs the importances.
    pub(super) gain: f64,
    #[serde(skip)]
    pub(super) losses: Vec<f64>,
    #[serde(skip)]
    pub(super) held_out_losses: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Member {
    pub(super) style: Style,
    pub(super) rounds: usize,
    pub(super) weight: f64,
}

impl Member {
    fn in_words(&self) -> String {
        let Style { leaves, is_random, rate, .. } = self.style;
        let kind = if is_random { "random" } else { "greedy" };
        let size =
            if leaves < INDEX_LIMIT { format!(" of {leaves} leaves") } else { String::new() };
        let (percent, rounds) = (100.0 * self.weight, self.rounds);
        format!("{percent}% {kind} trees{size} ({rounds} rounds at rate {rate:.3})")
    }
}

impl History {
    pub(super) fn add(&mut self, [training, held_out]: [f64; 2], holds_out: bool) {
        self.losses.push(training);
        self.held_out_losses.extend(holds_out.then_some(held_out));
    }
}

impl BoostingModel {
    /// A model without trees yet. `baseline` has a score for each output.
    pub(super) fn constant(
        features: usize,
        data: &TrainingSet,
        baseline: &[f64],
        settings: &TreeSettings,
    ) -> Self {
        let mut scores = vec![f64::NEG_INFINITY; data.score_columns];
        for (&column, &score) in data.output_columns.iter().zip(baseline) {
            scores[column as usize] = score;
        }
        Self {
            trees: Vec::new(),
            trees_per_round: if settings.shares_trees { 1 } else { data.outputs() },
            baseline: scores,
            importances: Importances::new(features, []),
            history: History::default(),
            walker: LazyWalker::default(),
        }
    }

    pub(super) fn has_the_shape_of(&self, other: &Self) -> bool {
        let present = |model: &Self| Vec::from_iter(model.baseline.iter().map(|b| b.is_finite()));
        self.importances.features == other.importances.features
            && self.trees_per_round == other.trees_per_round
            && present(self) == present(other)
    }

    pub(super) fn extended(mut self, added: Vec<Ensemble>, mut history: History) -> Self {
        let before = self.importances.shares().map(|(at, share)| (at, share * self.history.gain));
        let gains =
            Vec::from_iter(before.chain(added.iter().flat_map(|part| part.gains.iter().copied())));
        history.gain = gains.iter().map(|&(_, gain)| gain).sum::<f64>().min(f64::MAX);
        self.trees.extend(added.into_iter().flat_map(|part| part.trees));
        let importances = Importances::new(self.importances.features, gains);
        Self { importances, history, walker: LazyWalker::default(), ..self }
    }

    /// The number of rounds. Each has one tree, or one for each class.
    pub fn rounds(&self) -> usize {
        self.trees.len() / self.trees_per_round
    }

    /// A model that predicts by the first rounds alone. The rest of its description stays.
    #[doc(hidden)]
    pub fn first_rounds(&self, rounds: usize) -> Self {
        Self {
            trees: self.trees[..rounds.min(self.rounds()) * self.trees_per_round].to_vec(),
            trees_per_round: self.trees_per_round,
            baseline: self.baseline.clone(),
            importances: self.importances.clone(),
            history: self.history.clone(),
            walker: LazyWalker::default(),
        }
    }

    #[doc(hidden)]
    pub fn trees(&self) -> &[Tree] {
        &self.trees
    }

    #[doc(hidden)]
    pub fn baseline(&self) -> &[f64] {
        &self.baseline
    }

    pub(super) fn walker(&self) -> &Option<Walker> {
        self.walker.0.get_or_init(|| Walker::new(&self.trees, self.baseline.len()))
    }

    pub(super) fn baseline_scores(&self, rows: usize) -> Matrix {
        let scores = Matrix::new(rows, self.baseline.len(), self.baseline.repeat(rows));
        scores.expect("a baseline for each row")
    }

    /// Adds the leaves of some of the rounds to `scores`, which has a row for each of `features`.
    pub(super) fn add_rounds(
        &self,
        rounds: Range<usize>,
        features: &Features,
        scores: &mut Matrix,
        cx: &Context,
    ) -> Result<()> {
        check_width(features, self.importances.features)?;
        let trees =
            &self.trees[rounds.start * self.trees_per_round..rounds.end * self.trees_per_round];
        let partial;
        let walker = if trees.len() == self.trees.len() {
            self.walker()
        } else {
            partial = Walker::new(trees, self.baseline.len());
            &partial
        };
        match walker {
            Some(walker) => walker.add_leaves(features, scores, cx),
            None => add_votes(trees, features, |_, _| true, scores, cx),
        }
    }

    /// What one round, counted from 0, adds to the scores of each row.
    #[doc(hidden)]
    pub fn round_scores(&self, round: usize, features: &Features, cx: &Context) -> Result<Matrix> {
        ensure!(round < self.rounds(), Input, "the model has only {} rounds", self.rounds());
        let mut scores = Matrix::zeros(features.rows(), self.baseline.len());
        self.add_rounds(round..round + 1, features, &mut scores, cx)?;
        Ok(scores)
    }

    pub(super) fn scores(&self, features: &Features, cx: &Context) -> Result<Matrix> {
        let mut scores = self.baseline_scores(features.rows());
        self.add_rounds(0..self.rounds(), features, &mut scores, cx)?;
        Ok(scores)
    }

    pub(super) fn prediction(scores: Matrix, cx: &Context) -> Prediction {
        let probabilities = Some(probabilities(cx.simd, &scores));
        // Scores order the classes as probabilities do, and tell apart what those round to a tie.
        Prediction { probabilities, ..Prediction::decide(scores, None) }
    }
}

impl Predictor for BoostingModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        Ok(Self::prediction(self.scores(features, cx)?, cx))
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        let history = &self.history;
        description.add_fact("rounds", self.rounds());
        description.add_fact("trees", self.trees.len());
        description.add_fact("leaves", self.trees.iter().map(Tree::leaves).sum::<usize>());
        if history.validation_loss.is_some() {
            let members = Vec::from_iter(history.members.iter().map(Member::in_words));
            description.add_fact("mixture", members.join("; ").as_str());
        }
        if history.stops_early {
            description.add_fact("early_stopping", true);
        }
        if let Some(loss) = history.validation_loss.or(history.held_out_losses.last().copied()) {
            description.add_fact("validation_loss", loss);
        }
        self.importances.describe(&mut description);
        let arrays = [
            ("baseline", &self.baseline),
            ("loss_curve", &history.losses),
            ("validation_curve", &history.held_out_losses),
        ];
        for (name, values) in arrays.into_iter().filter(|(_, values)| !values.is_empty()) {
            description.add_array(name, &[values.len()], values.clone());
        }
        description
    }

    fn warnings(&self) -> &[Warning] {
        &[]
    }
}

impl Stored for BoostingModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        StoredNodes::of(&self.trees).store(&mut record);
        self.importances.store(&mut record);
        record.put("trees_per_round", self.trees_per_round);
        record.put("history", &self.history);
        record.put_array("baseline", self.baseline.clone());
        record.put_array("losses", self.history.losses.clone());
        record.put_array("held_out_losses", self.history.held_out_losses.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let importances = Importances::load(&mut record)?;
        let baseline: Vec<f64> = record.take_array("baseline")?;
        let is_sound = baseline.len() != 2
            && baseline.iter().any(|score| score.is_finite())
            && baseline.iter().all(|&score| score < f64::INFINITY);
        ensure!(is_sound, Model, "its baseline is not a score for each class");
        let is_leaf = |columns: &[u32], values: &[f64]| {
            columns.iter().all(|&column| (column as usize) < baseline.len())
                && values.iter().all(|value| value.abs() < 1e100)
        };
        let trees = StoredNodes::load(&mut record)?.trees(false, importances.features, is_leaf);
        let trees = trees.ok_or_else(|| Error::Model("its nodes do not make trees".into()))?;
        let trees_per_round: usize = record.take("trees_per_round")?;
        let in_rounds = trees.len().is_multiple_of(trees_per_round);
        ensure!(in_rounds, Model, "its trees do not make whole rounds");
        let history = History {
            losses: record.take_array("losses")?,
            held_out_losses: record.take_array("held_out_losses")?,
            ..record.take("history")?
        };
        Ok(Self {
            trees,
            trees_per_round,
            baseline,
            importances,
            history,
            walker: LazyWalker::default(),
        })
    }
}
