//! Finding and reading columns of scores, and working out what they mean.

use super::ScoreOptions;
use crate::data::{Column, Labels, Table};
use crate::error::ensure;
use crate::evaluate::{Answers, Scoring};
use crate::learn::first_largest;
use crate::wording::{listed, quoted};
use crate::{Error, Result};

/// One system's scores, with a value for every class in each row.
pub(super) struct Scores {
    pub name: String,
    pub are_probabilities: bool,
    classes: usize,
    values: Vec<f64>,
    /// The class that they rise towards, if they came as one column.
    towards: Option<u32>,
}

/// The scores of each system.
pub(super) fn read(
    table: &Table,
    labels: &Labels,
    scoring: &Scoring,
    options: &ScoreOptions,
    assumptions: &mut Vec<String>,
) -> Result<Vec<Scores>> {
    if let Some(scores) = listed_by_class(table, labels, &options.scores)? {
        return Ok(vec![scores]);
    }
    let system = |name: &String| match (table.column(name), by_prefix(table, labels, name)) {
        (Ok(column), _) => {
            let classes = labels.names();
            ensure!(
                classes.len() <= 2,
                Input,
                "one column of scores, {}, cannot rank {} classes ({}); give a column for each, \
                 named like p_{}, by their prefix",
                quoted(name),
                classes.len(),
                listed(classes.iter().map(String::as_str)),
                classes[0]
            );
            let towards = direction(labels, scoring, options);
            let scores = Scores::of_column(table, column, classes.len(), towards)?;
            let kind = if scores.are_probabilities { "the probability of" } else { "a score for" };
            let class = quoted(&classes[towards as usize]);
            assumptions.push(format!("column {} is {kind} {class}", quoted(column.name())));
            Ok(scores)
        }
        (_, Some(columns)) => Scores::of_columns(table, name, &columns),
        (Err(missing), None) => Err(missing),
    };
    options.scores.iter().map(system).collect()
}

/// The class in a name such as `p_yes`, after the given prefix.
fn class_after(prefix: &str, name: &str, labels: &Labels) -> Option<u32> {
    let rest = name.strip_prefix(prefix)?;
    labels.code(rest.strip_prefix('_').unwrap_or(rest)).ok()
}

/// The column of each class, if every class has one with this prefix.
fn by_prefix<'t>(table: &'t Table, labels: &Labels, prefix: &str) -> Option<Vec<&'t Column>> {
    let mut found = vec![None; labels.names().len()];
    for column in table.columns() {
        if let Some(class) = class_after(prefix, column.name(), labels) {
            found[class as usize] = Some(column);
        }
    }
    found.into_iter().collect()
}

/// One system, if `names` are its columns for all the classes. Two columns may as well be two
/// systems, so they count only if they sum to 1.
fn listed_by_class(table: &Table, labels: &Labels, names: &[String]) -> Result<Option<Scores>> {
    let Some(first) = names.first().filter(|_| names.len() == labels.names().len().max(2)) else {
        return Ok(None);
    };
    for prefix in first.char_indices().map(|(at, _)| &first[..at]) {
        if let Some(columns) = by_prefix(table, labels, prefix)
            && columns.iter().all(|column| names.iter().any(|name| name == column.name()))
        {
            let scores = Scores::of_columns(table, &format!("{prefix}*"), &columns)?;
            return Ok(Some(scores).filter(|scores| names.len() > 2 || scores.are_probabilities));
        }
    }
    Ok(None)
}

/// The class that a single column rises towards: the positive one if it was named; else the one in
/// a name like `p_yes`; else the second of a pair like 0 and 1; else the rarer.
fn direction(labels: &Labels, scoring: &Scoring, options: &ScoreOptions) -> u32 {
    let positive = scoring.positive().unwrap_or(0);
    if options.positive.is_some() {
        return positive;
    }
    let named = |name: &String| ["p_", "score_"].iter().find_map(|p| class_after(p, name, labels));
    let mut named: Vec<_> = options.scores.iter().map(named).collect();
    named.dedup();
    let pairs = [["0", "1"], ["-1", "1"], ["no", "yes"], ["n", "y"], ["negative", "positive"]];
    let conventional =
        pairs.iter().find_map(|[no, yes]| labels.code(no).and(labels.code(yes)).ok());
    if let [Some(class)] = named[..] { class } else { conventional.unwrap_or(positive) }
}

fn numbers(table: &Table, column: &Column) -> Result<Vec<f64>> {
    let numbers = match column.as_numbers() {
        Some(numbers) => numbers.to_vec(),
        None => table.finite_numbers(column)?,
    };
    match numbers.iter().position(|number| number.is_nan()) {
        Some(row) => {
            Err(table.bad_cell(column, row, "is not a score; fill it in or remove the row"))
        }
        None => Ok(numbers),
    }
}

fn are_shares(values: &[f64]) -> bool {
    values.iter().all(|value| (0.0..=1.0).contains(value))
}

impl Scores {
    fn of_column(table: &Table, column: &Column, classes: usize, towards: u32) -> Result<Self> {
        let numbers = numbers(table, column)?;
        let are_probabilities = are_shares(&numbers);
        let of_class = |value: f64, class: usize| match class == towards as usize {
            true => value,
            false if are_probabilities => 1.0 - value,
            false => -value,
        };
        let rows = numbers.iter().flat_map(|&value| (0..classes).map(move |c| of_class(value, c)));
        let name = column.name().into();
        let values = rows.collect();
        Ok(Self { name, are_probabilities, classes, values, towards: Some(towards) })
    }

    fn of_columns(table: &Table, name: &str, columns: &[&Column]) -> Result<Self> {
        let classes = columns.len();
        let columns = columns.iter().map(|c| numbers(table, c)).collect::<Result<Vec<_>>>()?;
        let values: Vec<_> =
            (0..table.rows()).flat_map(|row| columns.iter().map(move |c| c[row])).collect();
        // Files often round probabilities to two places.
        let slack = (0.0051 * classes as f64).min(0.1);
        let sums_to_one = |row: &[f64]| (row.iter().sum::<f64>() - 1.0).abs() <= slack;
        let are_probabilities = are_shares(&values) && values.chunks(classes).all(sums_to_one);
        Ok(Self { name: name.into(), are_probabilities, classes, values, towards: None })
    }

    pub fn of(&self, row: usize, class: u32) -> f64 {
        self.values[row * self.classes + class as usize]
    }

    pub fn add_to<'a>(&'a self, answers: Answers<'a>) -> Result<Answers<'a>> {
        if self.are_probabilities {
            return answers.with_probabilities(&self.values);
        }
        if self.classes != 2 {
            return answers.with_scores(&self.values);
        }
        let margin = |row: &[f64]| if self.towards.is_some() { row[1] } else { row[1] - row[0] };
        answers.with_scores(self.values.chunks(2).map(margin).collect::<Vec<_>>())
    }

    /// The classes that the scores imply. `None` if one column has no natural place to be cut.
    pub fn decide(
        &self,
        labels: &Labels,
        threshold: Option<f64>,
        assumptions: &mut Vec<String>,
    ) -> Result<Option<Vec<u32>>> {
        let name = quoted(&self.name);
        let rows = self.values.chunks(self.classes);
        let Some(towards) = self.towards.filter(|_| self.classes == 2) else {
            if threshold.is_some() {
                let problem = "a threshold needs two classes and one column of scores";
                return Err(Error::Parameter(problem.into()));
            }
            assumptions.push(format!("{name} predicts the class with the highest value"));
            return Ok(Some(rows.map(|row| first_largest(row) as u32).collect()));
        };
        let values = || rows.clone().map(|row| row[towards as usize]);
        let signed = values().any(|value| value < 0.0) && values().any(|value| value > 0.0);
        let natural = if self.are_probabilities { Some(0.5) } else { signed.then_some(0.0) };
        let Some(threshold) = threshold.or(natural) else {
            assumptions.push(format!("{name} only ranks the rows; a threshold would add accuracy"));
            return Ok(None);
        };
        ensure!(!threshold.is_nan(), Parameter, "the threshold is not a number");
        let class = quoted(&labels.names()[towards as usize]);
        assumptions.push(format!("{name} predicts {class} from {threshold} up"));
        Ok(Some(values().map(|v| if v >= threshold { towards } else { 1 - towards }).collect()))
    }
}
