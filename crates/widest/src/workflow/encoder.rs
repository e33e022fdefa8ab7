//! From a table to the features that a fitted model reads.

use super::rows::LabelledRows;
use crate::data::{Encoded, Schema, Table, Target};
use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::prepare::{Pipeline, Preparation};
use crate::wording::counted;
use crate::{Examples, Features, Result, Warning};

/// The preparation that was fitted on a training table.
#[derive(Clone, Debug)]
pub struct Encoder {
    pub(super) pipeline: Pipeline,
    pub(super) gram: Option<Gram>,
}

/// How to read a table as kernel values against the training rows.
#[derive(Clone, Debug)]
pub(super) struct Gram {
    /// The column of each training row: an index of a sparse table, or else a field of the schema.
    columns: Vec<u32>,
}

impl Gram {
    /// In a sparse table, index 0 holds the row's serial number, as in LIBSVM, or is absent.
    pub(super) fn of(schema: &Schema, table: &Table) -> Result<Self> {
        let (title, rows) = (table.title(), table.rows());
        let Some(features) = table.sparse_features() else {
            let fields = (0..).zip(schema.fields()).filter(|(_, f)| !f.role.is_set_apart());
            let columns: Vec<u32> = fields.map(|(at, _)| at).collect();
            ensure!(
                columns.len() == rows,
                Input,
                "with kernel=precomputed, {title} needs a column of kernel values for each of its \
                 {rows} labelled rows, but it has {}",
                counted(columns.len(), "column")
            );
            return Ok(Self { columns });
        };
        let (numbered, highest) = (schema.first_index() == Some(0), features.columns() - 1);
        let serial = |row: usize| {
            let serial = if numbered { features.row(row).get(0) } else { row as f64 + 1.0 };
            ensure!(
                serial.fract() == 0.0 && (1.0..=highest as f64).contains(&serial),
                Input,
                "{}: with kernel=precomputed, a row needs its number at index 0 and its kernel \
                 value against row j at index j, but there is no index {serial}",
                table.place(row)
            );
            Ok(serial as u32)
        };
        Ok(Self { columns: (0..rows).map(serial).collect::<Result<_>>()? })
    }

    pub(super) fn features(&self, schema: &Schema, table: &Table) -> Result<Features<'static>> {
        let (located, width) = (schema.locate(table)?, self.columns.len());
        let mut values = vec![0.0; table.rows() * width];
        if let Some(features) = table.sparse_features() {
            for (row, values) in values.chunks_mut(width).enumerate() {
                let row = features.row(row);
                values.iter_mut().zip(&self.columns).for_each(|(v, &at)| *v = row.get(at as usize));
            }
            return Ok(Features::dense(values, width)?.into_gram());
        }
        for (at, &field) in self.columns.iter().enumerate() {
            let column = located.get(field as usize).copied().flatten().ok_or_else(|| {
                let (title, row) = (table.title(), at + 1);
                crate::Error::Input(format!(
                    "{title} lacks the kernel values of training row {row}"
                ))
            })?;
            for (row, value) in table.finite_numbers(column)?.into_iter().enumerate() {
                if value.is_nan() {
                    return Err(table.bad_cell(column, row, "is not a kernel value; fill it in"));
                }
                values[row * width + at] = value;
            }
        }
        Ok(Features::dense(values, width)?.into_gram())
    }
}

impl Encoder {
    /// Fits a preparation on some rows of the training table.
    pub(super) fn fit(
        preparation: Preparation,
        gram: Option<Gram>,
        data: &LabelledRows,
        rows: &[usize],
    ) -> Result<Self> {
        let labels = data.labels.supervision(data.count());
        let pipeline = preparation.fit_labelled(&data.encoded, rows, labels)?;
        Ok(Self { pipeline, gram })
    }

    /// The training table's columns and classes.
    pub fn schema(&self) -> &Schema {
        self.pipeline.schema()
    }

    /// The fitted imputation, scaling, lift and derived features.
    pub fn pipeline(&self) -> &Pipeline {
        &self.pipeline
    }

    /// The features' names, such as `age` or `colour=red`.
    pub fn feature_names(&self) -> Vec<String> {
        match &self.gram {
            Some(gram) => (1..=gram.columns.len()).map(|row| format!("row {row}")).collect(),
            None => self.pipeline.feature_names(),
        }
    }

    /// With a precomputed kernel, the column of each training row: an index of a sparse table, or
    /// else a field of the schema.
    #[doc(hidden)]
    pub fn kernel_columns(&self) -> Option<&[u32]> {
        self.gram.as_ref().map(|gram| &gram.columns[..])
    }

    pub(super) fn width(&self) -> usize {
        self.gram.as_ref().map_or(self.pipeline.width(), |gram| gram.columns.len())
    }

    /// The features of every row, and warnings of what the table has that training lacked.
    pub fn features(
        &self,
        table: &Table,
        strict: bool,
    ) -> Result<(Features<'static>, Vec<Warning>)> {
        match &self.gram {
            Some(gram) => Ok((gram.features(self.schema(), table)?, Vec::new())),
            None => self.pipeline.apply(table, strict),
        }
    }

    /// Like [`Self::features`], for a table that is already encoded.
    pub(super) fn transform(&self, table: &Table, encoded: &Encoded) -> Result<Features<'static>> {
        match &self.gram {
            Some(gram) => gram.features(self.schema(), table),
            None => self.pipeline.transform(encoded, &Vec::from_iter(0..table.rows())),
        }
    }

    /// The labelled rows of the training table, or of one like it, with their weights.
    pub fn examples(&self, table: &Table) -> Result<Examples<'static>> {
        let (schema, table) = (self.schema(), self.schema().labelled(table)?);
        let count = schema.classes().names().len();
        let target = Target::Classes { codes: schema.targets(&table)?.1, count };
        let examples = Examples::new(self.features(&table, false)?.0, target)?;
        match schema.weights(&table)? {
            Some(weights) => examples.with_weights(weights),
            None => Ok(examples),
        }
    }
}

impl Stored for Encoder {
    fn to_record(&self) -> Result<Record> {
        let mut record = self.pipeline.to_record()?;
        record.put("precomputed", self.gram.is_some());
        if let Some(gram) = &self.gram {
            record.put_array("gram_columns", gram.columns.clone());
        }
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let precomputed: bool = record.take("precomputed")?;
        let columns = precomputed.then(|| record.take_array::<u32>("gram_columns")).transpose()?;
        let usable = columns.as_ref().is_none_or(|columns| !columns.is_empty());
        ensure!(usable, Model, "its Gram matrix has no columns");
        let gram = columns.map(|columns| Gram { columns });
        Ok(Self { pipeline: Pipeline::from_record(record)?, gram })
    }
}
