//! One table's labelled rows, read by a schema.

use std::borrow::Cow;
use std::sync::Arc;

use crate::compute::random::{SliceRandom, generator};
use crate::data::{Column, Encoded, Schema, Table, groups_in, weights_in, without_unlabelled};
use crate::error::ensure;
use crate::tune::RowLabels;
use crate::wording::{counted, listed};
use crate::{Result, Warning, WarningKind};

/// The rows of a table that have a label.
pub(super) struct Rows<'a> {
    pub(super) table: Cow<'a, Table>,
    /// Each row's position in the table as it was given.
    pub(super) positions: Vec<usize>,
    pub(super) encoded: Arc<Encoded>,
    pub(super) labels: RowLabels,
    /// The schema's classes, then any that only this table has.
    pub(super) classes: Vec<String>,
    pub(super) warnings: Vec<Warning>,
}

/// Columns that stand in for those that the schema names.
#[derive(Clone, Copy, Default)]
pub(super) struct Named<'a> {
    pub(super) target: Option<&'a str>,
    pub(super) weight: Option<&'a str>,
    pub(super) group: Option<&'a str>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(
        schema: &Schema,
        given: &'a Table,
        named: Named,
        strict: bool,
    ) -> Result<Self> {
        fn target<'t>(schema: &Schema, table: &'t Table, named: Named) -> Result<&'t Column> {
            named.target.map_or_else(|| schema.target_column(table), |name| table.column(name))
        }
        ensure!(given.rows() > 0, Input, "{} has no rows", given.title());
        let column = target(schema, given, named)?;
        let positions = (0..given.rows()).filter(|&row| !column.is_missing(row)).collect();
        let table = without_unlabelled(given, column)?;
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
        let labels = RowLabels { codes, class_count, weights, groups };
        Ok(Self { table, positions, encoded: encoded.into(), labels, classes, warnings })
    }

    /// The same rows, with the table borrowed.
    pub(super) fn view(&self) -> Rows<'_> {
        Rows {
            table: Cow::Borrowed(&self.table),
            positions: self.positions.clone(),
            encoded: self.encoded.clone(),
            labels: self.labels.clone(),
            classes: self.classes.clone(),
            warnings: self.warnings.clone(),
        }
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

/// At most `most` of the rows, drawn at random.
pub(super) fn sample(mut rows: Vec<usize>, most: usize, seed: u64) -> Vec<usize> {
    rows.shuffle(&mut generator(seed, 0));
    rows.truncate(most);
    rows.sort_unstable();
    rows
}
