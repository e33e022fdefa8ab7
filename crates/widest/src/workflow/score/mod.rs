//! Judging predictions that any system made, from columns of a table.

mod columns;
mod paired;

use serde::Serialize;

use super::insights::{MISTAKE_COLUMNS, MOST_MISTAKES};
use super::{Mistake, Options, job};
use crate::compute::Order;
use crate::data::{Column, Labels, Table, groups_in, weights_in, without_unlabelled};
use crate::error::ensure;
use crate::evaluate::{Answers, Evaluation, Metric, Scoring};
use crate::wording::{listed, quoted};
use crate::{Context, Result, Warning, WarningKind};
use columns::Scores;
pub use paired::PairedTest;

/// A confusion matrix has the square of this many cells.
const MOST_CLASSES: usize = 2000;

/// What [`score`] reads, each option named as its flag. Start from the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ScoreOptions {
    /// The column of true labels.
    pub truth: String,
    /// Columns of predicted labels, one for each system.
    pub predicted: Vec<String>,
    /// Columns of scores or probabilities, one for each system, in the same order. A system with a
    /// column for each class, such as `p_cat`, `p_dog` and `p_fox`, is given by their prefix.
    pub scores: Vec<String>,
    /// The class that precision, recall and a single column of scores concern.
    pub positive: Option<String>,
    /// The column of row weights.
    pub weight: Option<String>,
    /// The column whose equal values are resampled together.
    pub group: Option<String>,
    /// The cost of getting a row of each class wrong; 1 for classes that are not named.
    pub costs: Vec<(String, f64)>,
    /// Predicts a column of scores' class from this value up, where no labels are predicted.
    pub threshold: Option<f64>,
    /// What the verdict goes by: accuracy, cost-sensitive accuracy if there are costs, or AUC if
    /// there are only scores.
    pub metric: Option<Metric>,
}

/// The result of [`score`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Scorecard {
    /// The number of labelled rows.
    pub rows: usize,
    /// The column of true labels.
    pub target: String,
    /// The labels, true or predicted, sorted. A class code is a position in this list.
    pub classes: Vec<String>,
    /// The class that precision and recall concern.
    pub positive: Option<String>,
    /// What the verdict goes by.
    pub metric: Metric,
    /// How the first system did.
    pub evaluation: Evaluation,
    /// How each did, in the order given.
    pub models: Vec<System>,
    /// The tests of each pair of systems.
    pub tests: Vec<PairedTest>,
    /// Whether the best of several is really better, in a sentence.
    pub verdict: Option<String>,
    /// The first system's most confident wrong predictions, worst first.
    pub mistakes: Vec<Mistake>,
    /// The names of the columns in each mistake's `cells`.
    pub mistake_columns: Vec<String>,
    /// What was assumed without being asked, a sentence each.
    pub assumptions: Vec<String>,
    /// The seed of the bootstrap.
    pub seed: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

/// One source of predictions in a [`Scorecard`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct System {
    /// Its columns.
    pub name: String,
    /// How it did.
    pub evaluation: Evaluation,
}

/// What one system said.
struct SystemOutput {
    name: String,
    predicted: Option<Vec<u32>>,
    scores: Option<Scores>,
}

/// Measures the predictions in a table and, if there are several systems, tests each pair.
pub fn score(table: &Table, options: &ScoreOptions, cx: &Context) -> Result<Scorecard> {
    let named = !options.predicted.is_empty() || !options.scores.is_empty();
    ensure!(named, Parameter, "name a column of predicted labels, of scores, or of each");
    ensure!(table.rows() > 0, Input, "{} has no rows", table.title());
    let target = table.column(&options.truth)?;
    let labelled: Vec<_> = (0..table.rows()).filter(|&row| !target.is_missing(row)).collect();
    let table = &*without_unlabelled(table, target)?;
    let target = table.column(&options.truth)?;
    let labels = all_labels(table, options)?;
    let truth = labels.extended(table, target)?.1;
    let scoring = scoring(&labels, &truth, options)?;
    let mut assumptions = table.notes().to_vec();
    let outputs = read_systems(table, &labels, &scoring, options, &mut assumptions)?;

    let weights = options.weight.as_ref().map(|name| weights_in(table, table.column(name)?));
    let groups = options.group.as_ref().map(|name| groups_in(table, table.column(name)?));
    let mut rows = Answers::of_truth(&scoring, &truth)?;
    if let Some(weights) = weights {
        rows = rows.with_weights(weights?)?;
    }
    if let Some(groups) = groups {
        rows = rows.with_groups(groups?)?;
    }
    let answers =
        outputs.iter().map(|output| output.answers(rows.clone())).collect::<Result<Vec<_>>>()?;
    let evaluate = |(output, answers): (&SystemOutput, &Answers)| {
        let evaluation = Evaluation::of_test_set("test", answers, cx)?;
        Ok(System { name: output.name.clone(), evaluation })
    };
    let models = outputs.iter().zip(&answers).map(evaluate).collect::<Result<Vec<_>>>()?;
    let metric = options.metric.unwrap_or(match (&options.predicted[..], &options.costs[..]) {
        (_, [_, ..]) => Metric::CostAccuracy,
        ([], _) if options.threshold.is_none() => Metric::RocAuc,
        _ => Metric::Accuracy,
    });
    let tests = paired::tests(&models, &answers, metric, options, cx)?;
    let others = table.columns().iter().filter(|column| {
        let used = |name: &String| table.column(name).is_ok_and(|c| c.name() == column.name());
        column.name() != target.name() && !options.predicted.iter().any(used)
    });
    let shown: Vec<_> = others.take(MISTAKE_COLUMNS).collect();
    let mut warnings = table.warnings().to_vec();
    for name in [&options.truth].into_iter().chain(&options.predicted) {
        warnings.extend(labels.spelling_warning(table.column(name)?));
    }
    warnings.extend(doubts(&models, &labels));
    Ok(Scorecard {
        rows: table.rows(),
        target: target.name().into(),
        classes: labels.names().into(),
        positive: scoring.positive().map(|class| labels.names()[class as usize].clone()),
        metric,
        evaluation: models[0].evaluation.clone(),
        verdict: paired::verdict(&models, &tests, metric),
        tests,
        mistakes: outputs[0].mistakes(table, &truth, &labelled, &shown),
        mistake_columns: shown.iter().map(|column| column.name().into()).collect(),
        assumptions,
        seed: cx.seed(),
        warnings,
        models,
    })
}

/// The true labels and any others that were predicted.
fn all_labels(table: &Table, options: &ScoreOptions) -> Result<Labels> {
    let of = |name: &str| {
        let labels = Labels::of(table.column(name)?);
        let name = quoted(name);
        let count = labels.names().len();
        let limit = format!("at most {MOST_CLASSES} classes can be scored");
        ensure!(
            count <= MOST_CLASSES,
            Input,
            "column {name} has {count} different labels; {limit}"
        );
        Ok(labels)
    };
    let truth = of(&options.truth)?;
    options.predicted.iter().try_fold(truth.clone(), |all, name| {
        let predicted = of(name)?;
        let (together, apart) =
            (truth.union(&predicted).names().len(), [&truth, &predicted].map(Labels::names));
        let new = together - apart[0].len();
        let fraction = |label: &String| label.parse::<f64>().is_ok_and(|n| n.fract() != 0.0);
        let looks_like_scores = apart[1].iter().any(fraction) && !apart[0].iter().any(fraction);
        ensure!(
            together <= 2 || new == 0 || (new < apart[1].len() && !looks_like_scores),
            Input,
            "column {} has the labels {}, but the true ones are {}; spell them alike, or give the \
             column as scores",
            quoted(name),
            listed(apart[1].iter().map(String::as_str)),
            listed(apart[0].iter().map(String::as_str))
        );
        Ok(all.union(&predicted))
    })
}

fn scoring(labels: &Labels, truth: &[u32], options: &ScoreOptions) -> Result<Scoring> {
    let classes = labels.names().len();
    let firsts = truth.iter().filter(|&&class| class == 0).count();
    let rarer = (classes == 2).then(|| u32::from(2 * firsts >= truth.len()));
    let positive = options.positive.clone();
    let costs = options.costs.clone();
    job::scoring(labels, classes, &Options { positive, costs, ..Options::default() }, rarer, None)
}

/// Pairs the columns of labels with those of scores, in their order.
fn read_systems(
    table: &Table,
    labels: &Labels,
    scoring: &Scoring,
    options: &ScoreOptions,
    assumptions: &mut Vec<String>,
) -> Result<Vec<SystemOutput>> {
    let all_scores = columns::read(table, labels, scoring, options, assumptions)?;
    let count = options.predicted.len().max(all_scores.len());
    let decides = options.threshold.is_none() || count > options.predicted.len();
    ensure!(decides, Parameter, "a threshold applies to scores that have no predicted labels");
    let mut all_scores = all_scores.into_iter();
    let system = |at: usize| {
        let column = options.predicted.get(at).map(|name| table.column(name)).transpose()?;
        let scores = all_scores.next();
        let predicted = match (column, &scores) {
            (Some(column), _) => Some(labels.extended(table, column)?.1),
            (None, Some(scores)) => scores.decide(labels, options.threshold, assumptions)?,
            (None, None) => None,
        };
        let names = column.map(|c| c.name()).into_iter().chain(scores.as_ref().map(|s| &*s.name));
        Ok(SystemOutput { name: names.collect::<Vec<_>>().join(" + "), predicted, scores })
    };
    let outputs = (0..count).map(system).collect::<Result<Vec<_>>>()?;
    let again =
        (1..count).find(|&at| outputs[..at].iter().any(|other| other.name == outputs[at].name));
    let again = again.map(|at| quoted(&outputs[at].name));
    ensure!(again.is_none(), Parameter, "{} is named twice", again.unwrap_or_default());
    Ok(outputs)
}

impl SystemOutput {
    fn answers<'a>(&'a self, mut rows: Answers<'a>) -> Result<Answers<'a>> {
        if let Some(predicted) = &self.predicted {
            rows = rows.with_predicted(predicted)?;
        }
        match &self.scores {
            Some(scores) => scores.add_to(rows),
            None => Ok(rows),
        }
    }

    /// `positions` are the rows' places before those without a label were left out.
    fn mistakes(
        &self,
        table: &Table,
        truth: &[u32],
        positions: &[usize],
        shown: &[&Column],
    ) -> Vec<Mistake> {
        let Some(predicted) = &self.predicted else { return Vec::new() };
        let sureness = |row: usize| self.scores.as_ref().map(|s| s.of(row, predicted[row]));
        let mut wrong: Vec<_> =
            (0..truth.len()).filter(|&row| predicted[row] != truth[row]).collect();
        wrong.order_by(|&a, &b| sureness(b).unwrap_or(0.0).total_cmp(&sureness(a).unwrap_or(0.0)));
        let stated = self.scores.as_ref().is_some_and(|scores| scores.are_probabilities);
        let mistake = |row: usize| Mistake {
            row: positions[row] + 1,
            line: table.file().map(|_| table.line(row)),
            truth: truth[row],
            predicted: predicted[row],
            confidence: sureness(row).filter(|_| stated),
            cells: shown.iter().map(|column| column.cell(row).into()).collect(),
        };
        wrong.into_iter().take(MOST_MISTAKES).map(mistake).collect()
    }
}

fn doubts(models: &[System], labels: &Labels) -> Vec<Warning> {
    let mut doubts = Vec::new();
    let classes = labels.names().iter().zip(&models[0].evaluation.per_class);
    let (present, absent): (Vec<_>, Vec<_>) = classes.partition(|(_, class)| class.support > 0.0);
    if present.len() == 1 {
        doubts.push("every row has the same true class, so AUC and MCC are undefined".into());
    } else if !absent.is_empty() {
        let absent = listed(absent.iter().map(|(name, _)| name.as_str()));
        doubts.push(format!("some predicted labels are never the true one: {absent}"));
    }
    for System { name, evaluation } in models {
        if evaluation.estimate(Metric::RocAuc).high.is_some_and(|high| high < 0.5) {
            doubts.push(format!(
                "{} ranks the rows worse than chance; if its scores rise towards the other class, \
                 name that class as the positive one",
                quoted(name)
            ));
        }
    }
    doubts.into_iter().map(|message: String| Warning::new(WarningKind::Data, message)).collect()
}
