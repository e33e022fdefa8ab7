//! The stored form of rows that a model keeps, such as support vectors.

use serde::{Deserialize, Serialize};

use super::{Record, Stored};
use crate::data::Row;
use crate::{Error, Features, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum VectorLayout {
    F32,
    F64,
    Sparse,
}

impl Record {
    pub(crate) fn put_vectors(&mut self, vectors: &Features) -> VectorLayout {
        let (mut singles, mut doubles) = (Vec::<f32>::new(), Vec::<f64>::new());
        let (mut starts, mut indices) = (vec![0u64], Vec::<u32>::new());
        for row in 0..vectors.rows() {
            match vectors.row(row) {
                Row::Single(values) => singles.extend(values),
                Row::Double(values) => doubles.extend(values),
                Row::Sparse(columns, values) => {
                    indices.extend(columns);
                    doubles.extend(values);
                    starts.push(doubles.len() as u64);
                }
            }
        }
        if !singles.is_empty() {
            self.put_array("vectors", singles);
            return VectorLayout::F32;
        }
        self.put_array("vectors", doubles);
        if !vectors.is_sparse() {
            return VectorLayout::F64;
        }
        self.put_array("vector_starts", starts);
        self.put_array("vector_columns", indices);
        VectorLayout::Sparse
    }

    pub(crate) fn take_vectors(
        &mut self,
        layout: VectorLayout,
        columns: usize,
    ) -> Result<Features<'static>> {
        let vectors = match layout {
            VectorLayout::F32 => Features::dense_f32(self.take_array::<f32>("vectors")?, columns),
            VectorLayout::F64 => Features::dense(self.take_array::<f64>("vectors")?, columns),
            VectorLayout::Sparse => Features::sparse(
                self.take_indices("vector_starts")?,
                self.take_array::<u32>("vector_columns")?,
                self.take_array::<f64>("vectors")?,
                columns,
            ),
        };
        vectors.map_err(Error::in_model)
    }

    pub(crate) fn take_indices(&mut self, name: &str) -> Result<Vec<usize>> {
        let narrow = |index: u64| index.try_into().unwrap_or(usize::MAX);
        Ok(self.take_array::<u64>(name)?.into_iter().map(narrow).collect())
    }
}

impl Stored for Features<'static> {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        let layout = record.put_vectors(self);
        record.put("layout", layout);
        record.put("columns", self.columns());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let (layout, columns) = (record.take("layout")?, record.take("columns")?);
        record.take_vectors(layout, columns)
    }
}
