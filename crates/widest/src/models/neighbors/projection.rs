//! Linear maps of rows.

use crate::compute::linalg::{View, add_product};
use crate::compute::simd::Level;
use crate::data::Row;
use crate::models::shared::rows::{copy_row, known_part};
use crate::{Context, Error, Features, Result};

/// Rows in one product.
const BLOCK: usize = 48;

/// The map x ↦ (x − centre) P.
#[derive(Clone, Debug)]
pub(super) struct Projection {
    /// A point amid the rows, whose products would otherwise cancel.
    pub(super) centre: Vec<f64>,
    /// P, with a row for each column of the data.
    pub(super) matrix: Vec<f64>,
    /// Of the covariance, if P comes from one.
    pub(super) shrinkage: Option<f64>,
}

impl Projection {
    /// The number of columns that it maps to.
    pub(super) fn width(&self) -> usize {
        self.matrix.len() / self.centre.len()
    }

    /// A = P Pᵀ.
    pub(super) fn metric_matrix(&self, level: Level) -> Vec<f64> {
        let size = self.centre.len();
        let factor = View::new(&self.matrix, self.width());
        let mut matrix = vec![0.0; size * size];
        add_product(level, &mut matrix, size, factor, factor.transpose());
        matrix
    }

    /// Maps some rows. Columns that training never saw have no part in it, and a row's values do
    /// not depend on the other rows.
    pub(super) fn map(
        &self,
        features: &Features,
        rows: &[usize],
        level: Level,
    ) -> Result<Features<'static>> {
        let mut values = vec![0.0; rows.len() * self.width()];
        self.write(features, rows, &mut values, level);
        self.features(values)
    }

    /// Like [`Self::map`], in parallel.
    pub(super) fn map_all(
        &self,
        features: &Features,
        rows: &[usize],
        cx: &Context,
    ) -> Result<Features<'static>> {
        let mut values = vec![0.0; rows.len() * self.width()];
        let piece = 10 * BLOCK;
        cx.for_each_chunk(&mut values, piece * self.width(), |at, out| {
            if cx.check().is_ok() {
                self.write(features, &rows[at * piece..][..out.len() / self.width()], out, cx.simd);
            }
        });
        cx.check()?;
        self.features(values)
    }

    fn write(&self, features: &Features, rows: &[usize], out: &mut [f64], level: Level) {
        let columns = self.centre.len();
        let width = self.width();
        let mut centred = Vec::new();
        for (rows, out) in rows.chunks(BLOCK).zip(out.chunks_mut(BLOCK * width)) {
            centred.resize(rows.len() * columns, 0.0);
            for (&row, centred) in rows.iter().zip(centred.chunks_exact_mut(columns)) {
                write_centred(features.row(row), &self.centre, centred);
            }
            add_product(
                level,
                out,
                width,
                View::new(&centred, columns),
                View::new(&self.matrix, width),
            );
        }
    }

    fn features(&self, values: Vec<f64>) -> Result<Features<'static>> {
        let overflow = |_| Error::Numerical("distances overflow on this data: scale it".into());
        Features::dense(values, self.width()).map_err(overflow)
    }
}

/// Writes `row − centre`, as far as `centre` reaches.
pub(super) fn write_centred(row: Row, centre: &[f64], out: &mut [f64]) {
    copy_row(known_part(row, centre.len()), out);
    out.iter_mut().zip(centre).for_each(|(out, centre)| *out -= centre);
}
