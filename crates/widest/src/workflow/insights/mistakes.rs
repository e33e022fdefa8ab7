//! The held-out rows that a model got most confidently wrong.

use super::{Importance, Mistake};
use crate::Result;
use crate::compute::Order;
use crate::data::{Reason, Role, Schema};
use crate::tune::HeldOut;
use crate::wording::four_digits;
use crate::workflow::rows::LabelledRows;

pub(crate) const MOST_MISTAKES: usize = 20;
pub(crate) const MISTAKE_COLUMNS: usize = 6;
const MOST_LETTERS: usize = 60;

/// The mistakes, and the names of the columns that they show: one that names the rows, if there is
/// one, and then the most important.
pub(super) fn of(
    schema: &Schema,
    data: &LabelledRows,
    held_out: Option<&HeldOut>,
    importance: &[Importance],
) -> Result<(Vec<Mistake>, Vec<String>)> {
    let Some(HeldOut { rows, truth, prediction, .. }) = held_out else {
        return Ok(Default::default());
    };
    let evidence = prediction.probabilities.as_ref().unwrap_or(&prediction.scores);
    let lead = |at: usize| match evidence.row(at) {
        &[score] => score.abs(),
        row => row[prediction.classes[at] as usize] - row[truth[at] as usize],
    };
    let mut wrong: Vec<_> =
        (0..rows.len()).filter(|&at| prediction.classes[at] != truth[at]).collect();
    wrong.order_by(|&a, &b| lead(b).total_cmp(&lead(a)));
    let mut seen = std::collections::HashSet::new();
    wrong.retain(|&at| seen.len() < MOST_MISTAKES && seen.insert(rows[at]));

    let (table, located) = (&*data.table, schema.locate(&data.table)?);
    let fields = || schema.fields().iter().zip(&located).filter_map(|(f, c)| Some((f, (*c)?)));
    let identifier = fields().find(|(field, _)| field.role == Role::Dropped(Reason::Identifier));
    let important = importance.iter().map(|entry| entry.column.as_str());
    let names: Vec<_> = identifier
        .map(|(f, _)| f.name.as_str())
        .into_iter()
        .chain(important)
        .take(MISTAKE_COLUMNS)
        .collect();
    let inputs = schema.inputs();
    let cell = |row: usize, name: &str| match fields().find(|(field, _)| field.name == name) {
        Some((_, column)) => column.cell(row).chars().take(MOST_LETTERS).collect(),
        None => {
            let feature =
                inputs.iter().find(|input| input.0 == name).map_or(0, |input| input.1.start);
            four_digits(data.encoded.row(row).get(feature)).to_string()
        }
    };
    let mistake = |at: usize| {
        let (row, predicted) =
            (data.positions.partition_point(|&p| p < rows[at]), prediction.classes[at]);
        Mistake {
            row: rows[at] + 1,
            line: table.file().map(|_| table.line(row)),
            truth: truth[at],
            predicted,
            confidence: prediction.probabilities.as_ref().map(|p| p.row(at)[predicted as usize]),
            cells: names.iter().map(|name| cell(row, name)).collect(),
        }
    };
    Ok((wrong.into_iter().map(mistake).collect(), names.iter().map(|&name| name.into()).collect()))
}
