//! A small record of the training rows, from which a later table's overlap with them is counted.

use super::rows::LabelledRows;
use crate::learn::{Fingerprint, Record, Stored};
use crate::{Result, Warning, WarningKind};

/// The most hashes that are kept. Of a larger table the lowest are, which is a random sample.
const MOST_HASHES: usize = 4096;

/// Fewer shared rows than this share of a table change no figure.
const LEAST_SHARE: f64 = 0.01;

/// Shared rows are no coincidence from this many standard deviations above the expected number.
const DEVIATIONS: f64 = 3.0;

#[derive(Clone, Debug)]
pub(super) struct RowSketch {
    /// Sorted, with a hash for each distinct row.
    hashes: Vec<u32>,
    /// Whether every distinct row has its hash here.
    is_complete: bool,
    rows: usize,
    /// The share of the rows that have a duplicate among the others. A new row is as likely to.
    duplicate_share: f64,
}

/// Equal for rows with the same features and label. Model files store them, so they never change.
pub(super) fn row_hashes(rows: &LabelledRows) -> Vec<u64> {
    (0..rows.count()).map(|row| row_hash(rows, row)).collect()
}

pub(super) fn row_hash(rows: &LabelledRows, row: usize) -> u64 {
    Fingerprint::default().word(rows.labels.codes[row].into()).row(rows.encoded.row(row)).0
}

fn shortened(hash: u64) -> u32 {
    (hash >> 32) as u32
}

impl RowSketch {
    pub(super) fn of(training: &LabelledRows) -> Self {
        let mut all = row_hashes(training);
        all.sort_unstable();
        let rows = all.len();
        let unique = all.chunk_by(|a, b| a == b).filter(|copies| copies.len() == 1).count();
        let mut hashes = Vec::from_iter(all.into_iter().map(shortened));
        hashes.dedup();
        let is_complete = hashes.len() <= MOST_HASHES;
        hashes.truncate(MOST_HASHES);
        hashes.shrink_to_fit();
        Self { hashes, is_complete, rows, duplicate_share: 1.0 - unique as f64 / rows as f64 }
    }

    /// Says how many of a table's rows training saw, if that is more than coincidence.
    pub(super) fn warning(&self, table: &LabelledRows) -> Option<Warning> {
        let highest = if self.is_complete { u32::MAX } else { *self.hashes.last()? };
        let mut checked = Vec::from_iter(row_hashes(table).into_iter().map(shortened));
        checked.retain(|&hash| hash <= highest);
        let seen = checked.iter().filter(|hash| self.hashes.binary_search(hash).is_ok()).count();
        let share = seen as f64 / checked.len() as f64;

        // The share is itself a sample's, which widens the deviation.
        let chance = self.duplicate_share;
        let inverse_sizes = 1.0 / checked.len() as f64 + 2.0 / self.rows as f64;
        let deviation = (chance * (1.0 - chance) * inverse_sizes).sqrt();
        let is_the_training_table = share == 1.0 && table.count() == self.rows;
        let is_suspect = share >= LEAST_SHARE && share > chance + DEVIATIONS * deviation;
        (is_suspect || is_the_training_table).then(|| {
            let about = if self.is_complete || share == 1.0 { "" } else { "about " };
            let (all, title) = (table.count(), table.table.title());
            let message = format!(
                "training saw {about}{:.0} of the {all} rows of {title}, so these figures are too \
                 high; measure on rows that are new to the model",
                share * all as f64
            );
            Warning::new(WarningKind::Data, message)
        })
    }
}

impl Stored for RowSketch {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put_array("hashes", self.hashes.clone());
        record.put("complete", self.is_complete);
        record.put("rows", self.rows);
        record.put("duplicate_share", self.duplicate_share);
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        Ok(Self {
            hashes: record.take_array("hashes")?,
            is_complete: record.take("complete")?,
            rows: record.take("rows")?,
            duplicate_share: record.take("duplicate_share")?,
        })
    }
}
