//! Encoded rows as a record, without their schema.

use std::sync::Arc;

use super::{Encoded, PooledColumn, Schema};
use crate::Result;
use crate::data::record::Record;
use crate::error::ensure;

impl Encoded {
    pub(crate) fn to_record(&self) -> Record {
        let mut starts = vec![0u64];
        let (mut features, mut values) = (Vec::new(), Vec::new());
        for row in 0..self.rows() {
            self.row(row).for_each_nonzero(|feature, value| {
                features.push(feature as u32);
                values.push(value);
            });
            starts.push(values.len() as u64);
        }
        let mut record = Record::default();
        record.put("width", self.width);
        record.put_array("starts", starts);
        record.put_array("features", features);
        record.put_array("values", values);
        record.put("pooled", Vec::from_iter(self.pooled.iter().map(|column| column.feature)));
        for PooledColumn { feature, positions } in &self.pooled {
            record.put_array(&format!("pooled {feature}"), positions.clone());
        }
        record
    }

    pub(crate) fn from_record(mut record: Record, schema: &Arc<Schema>) -> Result<Self> {
        let starts: Vec<u64> = record.take_array("starts")?;
        let features: Vec<u32> = record.take_array("features")?;
        let values: Vec<f64> = record.take_array("values")?;
        let width: usize = record.take("width")?;
        // Each feature past the schema's is one that some row has.
        let is_whole = (schema.width()..=schema.width() + features.len()).contains(&width)
            && starts.is_sorted()
            && starts.last() == Some(&(values.len() as u64))
            && features.len() == values.len()
            && features.iter().all(|&feature| (feature as usize) < width)
            && !values.iter().any(|value| value.is_infinite());
        ensure!(is_whole, Model, "its rows do not fit its columns");
        let fill = |row: usize, entries: &mut Vec<(usize, f64)>| {
            let span = starts[row] as usize..starts[row + 1] as usize;
            entries.extend(span.map(|at| (features[at] as usize, values[at])));
        };
        let mut table = Self::from_rows(schema.clone(), starts.len() - 1, width, fill);
        for feature in record.take::<Vec<usize>>("pooled")? {
            let positions: Vec<u32> = record.take_array(&format!("pooled {feature}"))?;
            ensure!(positions.len() == table.rows(), Model, "its rows' categories are damaged");
            table.pooled.push(PooledColumn { feature, positions });
        }
        Ok(table)
    }
}
