//! One table's labelled rows, read by a schema.

use std::borrow::Cow;
use std::sync::Arc;

use crate::compute::random::{SliceRandom, generator};
use crate::data::{Column, Encoded, Schema, Table, groups_in, weights_in, without_unlabelled};
use crate::error::ensure;
use crate::tune::RowLabels;
use crate::wording::{counted, listed};
use crate::{Result, Warning, WarningKind};

/// Default grids suit weights of about this mean as they are.
const MEAN_OF_COUNTS: std::ops::RangeInclusive<f64> = 0.999..=4.0;

/// The rows of a table that have a label.
pub(super) struct LabelledRows<'a> {
    pub(super) table: Cow<'a, Table>,
    /// Each row's position in the table as it was given.
    pub(super) positions: Vec<usize>,
    /// The number of rows in that table.
    pub(super) given_rows: usize,
    pub(super) encoded: Arc<Encoded>,
    pub(super) labels: RowLabels,
    /// The schema's classes, then any that only this table has.
    pub(super) classes: Vec<String>,
    pub(super) warnings: Vec<Warning>,
}

/// Columns that stand in for those that the schema names.
#[derive(Clone, Copy, Default)]
pub(super) struct RoleColumns<'a> {
    pub(super) target: Option<&'a str>,
    pub(super) weight: Option<&'a str>,
    pub(super) group: Option<&'a str>,
}

impl<'a> LabelledRows<'a> {
    pub(super) fn new(
        schema: &Schema,
        given: &'a Table,
        named: RoleColumns,
        strict: bool,
    ) -> Result<Self> {
        fn target<'t>(schema: &Schema, table: &'t Table, named: RoleColumns) -> Result<&'t Column> {
            named.target.map_or_else(|| schema.target_column(table), |name| table.column(name))
        }
        ensure!(given.rows() > 0, Input, "{} has no rows", given.title());
        let given_rows = given.rows();
        let given = schema.conform(given);
        let column = target(schema, &given, named)?;
        let positions = (0..given.rows()).filter(|&row| !column.is_missing(row)).collect();
        let table = match without_unlabelled(&given, column)? {
            Cow::Owned(labelled) => Cow::Owned(labelled),
            Cow::Borrowed(_) => given,
        };
        let (classes, codes) = schema.targets_in(&table, target(schema, &table, named)?)?;
        let weights = match named.weight {
            Some(name) => Some(weights_in(&table, table.column(name)?)?),
            None => schema.weights(&table)?,
        };
        let groups = match named.group {
            Some(name) => Some(groups_in(&table, table.column(name)?)?),
            None => schema.groups(&table)?,
        };
        let encoded = schema.encode(&table, strict)?;
        let mut warnings = [table.warnings(), encoded.warnings()].concat();
        let merged = classes.spelling_warning(target(schema, &table, named)?);
        warnings.extend(merged.filter(|warning| !schema.warnings().contains(warning)));
        let (classes, class_count) = (classes.names().to_vec(), schema.classes().names().len());
        if classes.len() > class_count {
            let rows = codes.iter().filter(|&&code| code as usize >= class_count).count();
            let message = format!(
                "{} has {} of a class that training lacked, which no model can get right: {}",
                table.title(),
                counted(rows, "row"),
                listed(classes[class_count..].iter().map(String::as_str))
            );
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        let weight_unit = weights.as_deref().map_or(1.0, weight_unit);
        let labels = RowLabels { codes, class_count, weights, weight_unit, groups, times: None };
        Ok(Self {
            table,
            positions,
            given_rows,
            encoded: encoded.into(),
            labels,
            classes,
            warnings,
        })
    }

    pub(super) fn count(&self) -> usize {
        self.table.rows()
    }

    pub(super) fn all(&self) -> Vec<usize> {
        (0..self.count()).collect()
    }

    /// The number of rows in each class.
    pub(super) fn class_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.classes.len()];
        self.labels.codes.iter().for_each(|&code| counts[code as usize] += 1);
        counts
    }
}

/// The mean of the weights above zero, or 1 if they may well be counts of copies.
fn weight_unit(weights: &[f64]) -> f64 {
    let count = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
    let mean = weights.iter().sum::<f64>() / count;
    if mean.is_normal() && !MEAN_OF_COUNTS.contains(&mean) { mean } else { 1.0 }
}

/// At most `most` of the rows, drawn at random.
pub(super) fn sample(mut rows: Vec<usize>, most: usize, seed: u64) -> Vec<usize> {
    rows.shuffle(&mut generator(seed, 0));
    rows.truncate(most);
    rows.sort_unstable();
    rows
}
