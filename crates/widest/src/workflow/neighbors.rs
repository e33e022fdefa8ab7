//! The training rows behind a nearest-neighbour model's answers.

use super::{Options, TableModel};
use crate::catalog::AnyModel;
use crate::data::Table;
use crate::error::ensure;
use crate::models::neighbors::{KnnModel, Neighbors};
use crate::{Context, Error, Result};

/// For each row without a label, the number of labelled rows before it. The labelled ones have
/// these `positions`. Only a model that names its training rows needs to know.
pub(super) fn gaps(model: &AnyModel, positions: &[usize]) -> Vec<usize> {
    let mut gaps = Vec::new();
    if model.downcast::<KnnModel>().is_some() {
        positions.iter().enumerate().for_each(|(row, position)| gaps.resize(position - row, row));
    }
    gaps
}

impl TableModel {
    /// For a `knn` model, the `count` rows of the training table that lie nearest to each row, or
    /// without a count as many as vote. Distances are between prepared features. Of the options it
    /// reads `strict`.
    pub fn neighbors(
        &self,
        table: &Table,
        count: Option<usize>,
        options: &Options,
        cx: &Context,
    ) -> Result<Neighbors> {
        let name = self.model.name();
        let knn: &KnnModel = self.model.downcast().ok_or_else(|| {
            Error::Parameter(format!("only a knn model has neighbours, and this one is {name}"))
        })?;
        let count = count.unwrap_or(knn.n_neighbors().min(knn.stored_rows()));
        let mut found =
            knn.neighbors(&self.encoder.features(table, options.strict)?.0, count, cx)?;
        let labelled = found.classes.iter().all(|&class| (class as usize) < self.classes().len());
        ensure!(labelled, Model, "its model and its labels do not agree");
        for row in &mut found.rows {
            *row = row.saturating_add(self.gaps.partition_point(|gap| gap <= row));
        }
        Ok(found)
    }
}
