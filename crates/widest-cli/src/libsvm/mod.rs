//! `svm-train`, `svm-predict` and `svm-scale`, with LIBSVM's arguments, files and result lines.

mod arguments;
mod export;
mod indices;
mod predict;
mod scale;
mod summary;
mod train;

use widest::data::Table;
use widest::{Error, Features};

pub(crate) use arguments::Arguments;
pub(crate) use export::export;
pub use export::export_files;
pub(crate) use predict::run as predict;
pub(crate) use scale::run as scale;
pub(crate) use train::run as train;

use crate::failure::Outcome;

fn features_of(table: &Table) -> &Features<'static> {
    table.sparse_features().expect("the tools read only sparse files")
}

fn bad_row(table: &Table, row: usize, problem: &str) -> Error {
    Error::Input(format!(
        "{}, line {}: {problem}",
        table.file().unwrap_or_default(),
        table.line(row)
    ))
}

/// Each row's precomputed kernel values against the training rows with these serial numbers.
fn kernel_values(table: &Table, serials: &[usize]) -> Outcome<Features<'static>> {
    let features = features_of(table);
    let mut values = Vec::new();
    let highest = serials.iter().copied().max().unwrap_or(0);
    for row in 0..table.rows() {
        let widest::data::Row::Sparse(indices, all) = features.row(row) else { continue };
        // Indices rise, so they are complete if the highest is in its place.
        let all = &all[usize::from(indices.first() == Some(&0))..];
        let indices = &indices[indices.len() - all.len()..];
        if highest > 0 && indices.get(highest - 1).is_none_or(|&index| index as usize != highest) {
            let problem = format!(
                "a precomputed kernel needs every value from 1: to {highest}:, zeros included"
            );
            return Err(bad_row(table, row, &problem).into());
        }
        values.extend(serials.iter().map(|serial| all[serial - 1]));
    }
    if serials.is_empty() {
        values.resize(table.rows(), 0.0);
    }
    Ok(Features::dense(values, serials.len().max(1))?.into_gram())
}
