//! The training rows, laid out for the dual solver, which takes them one at a time in any order.

use super::design::summarize;
use crate::compute::prefetch::prefetch;
use crate::compute::simd::{Simd, dispatch};
use crate::compute::vector::dot;
use crate::data::Row;
use crate::models::shared::rows::{add_row, copy_row, row_dot};
use crate::{Context, Features, Result};

const LANES: usize = 4;

/// The rows that every class's problem reads. Its weights are by slot, not by column.
pub(crate) struct DualRows<'a> {
    storage: DualStorage<'a>,
    columns: usize,
    pub(super) squared_norms: Vec<f64>,
}

enum DualStorage<'a> {
    /// Slots are columns, less `centre` if that is not empty.
    Dense { features: Features<'a>, chosen: Vec<usize>, centre: Vec<f64> },
    /// `columns` has each slot's column, the most frequent first, so that their weights share the
    /// first cache. `LANES` spare slots follow.
    Sparse { starts: Vec<usize>, packs: Vec<EntryPack>, columns: Vec<u32> },
}

/// Four of a row's non-zeros. The row's last pack is padded with zeros in the spare slots, so that
/// no loop has a remainder.
#[derive(Clone, Copy)]
struct EntryPack {
    slots: [u32; LANES],
    values: [f64; LANES],
}

impl<'a> DualRows<'a> {
    pub(super) fn new(
        mut features: Features<'a>,
        rows: &[usize],
        may_centre: bool,
        cx: &Context,
    ) -> Result<Self> {
        let columns = features.columns();
        let squared_norm = |features: &Features, row: usize| match features.row(row) {
            Row::Single(values) => values.iter().map(|&value| f64::from(value).powi(2)).sum(),
            Row::Double(values) | Row::Sparse(_, values) => {
                dispatch!(cx.simd, |simd| dot(simd, values, values))
            }
        };
        let mut chosen = rows.to_vec();
        let mut centre = Vec::new();
        if may_centre && !features.is_sparse() {
            centre = summarize(&features, rows, cx).iter().map(|column| column.mean).collect();
            let mut values = vec![0.0; rows.len() * columns];
            for (&row, out) in rows.iter().zip(values.chunks_exact_mut(columns)) {
                copy_row(features.row(row), out);
                out.iter_mut().zip(&centre).for_each(|(value, centre)| *value -= centre);
            }
            features = Features::dense(values, columns)?;
            chosen = (0..rows.len()).collect();
        }
        let squared_norms = chosen.iter().map(|&row| squared_norm(&features, row)).collect();
        let storage = match features.is_sparse() {
            true => pack(&features, rows),
            false => DualStorage::Dense { features, chosen, centre },
        };
        Ok(Self { storage, columns, squared_norms })
    }

    /// The length of a vector of weights.
    pub(super) fn slots(&self) -> usize {
        match &self.storage {
            DualStorage::Dense { .. } => self.columns,
            DualStorage::Sparse { columns, .. } => columns.len() + LANES,
        }
    }

    /// The weights and intercept that give the same scores on the features as they came.
    pub(super) fn restore(&self, weights: Vec<f64>, intercept: f64) -> (Vec<f64>, f64) {
        match &self.storage {
            DualStorage::Dense { centre, .. } => {
                let shift: f64 = centre.iter().zip(&weights).map(|(c, w)| c * w).sum();
                (weights, intercept - shift)
            }
            DualStorage::Sparse { columns, .. } => {
                let mut restored = vec![0.0; self.columns];
                columns.iter().zip(weights).for_each(|(&at, w)| restored[at as usize] = w);
                (restored, intercept)
            }
        }
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, row: usize) {
        if let DualStorage::Sparse { starts, packs, .. } = &self.storage {
            prefetch(&packs[starts[row]..], 8);
        }
    }

    #[inline(always)]
    pub(super) fn dot<S: Simd>(&self, simd: S, row: usize, weights: &[f64]) -> f64 {
        match &self.storage {
            DualStorage::Dense { features, chosen, .. } => {
                row_dot(simd, features.row(chosen[row]), weights)
            }
            DualStorage::Sparse { starts, packs, .. } => {
                let mut sums = [0.0; LANES];
                for EntryPack { slots, values } in &packs[starts[row]..starts[row + 1]] {
                    for lane in 0..LANES {
                        sums[lane] += values[lane] * weights[slots[lane] as usize];
                    }
                }
                (sums[0] + sums[2]) + (sums[1] + sums[3])
            }
        }
    }

    /// weights += scale · row.
    #[inline(always)]
    pub(super) fn add<S: Simd>(&self, simd: S, row: usize, scale: f64, weights: &mut [f64]) {
        match &self.storage {
            DualStorage::Dense { features, chosen, .. } => {
                add_row(simd, weights, scale, features.row(chosen[row]))
            }
            DualStorage::Sparse { starts, packs, .. } => {
                for EntryPack { slots, values } in &packs[starts[row]..starts[row + 1]] {
                    // A pack's slots differ, so all can be read before any is written.
                    let mut sums = [0.0; LANES];
                    for lane in 0..LANES {
                        sums[lane] = weights[slots[lane] as usize] + scale * values[lane];
                    }
                    for lane in 0..LANES {
                        weights[slots[lane] as usize] = sums[lane];
                    }
                }
            }
        }
    }
}

fn pack(features: &Features, rows: &[usize]) -> DualStorage<'static> {
    let mut slot_of = vec![0u32; features.columns()];
    rows.iter().for_each(|&row| features.row(row).for_each_nonzero(|at, _| slot_of[at] += 1));
    let entries: usize = slot_of.iter().map(|&count| count as usize).sum();
    let used = (0..).zip(&slot_of).filter(|(_, count)| **count > 0);
    let mut keys: Vec<u64> =
        used.map(|(column, &count)| u64::from(!count) << 32 | column).collect();
    keys.sort_unstable();
    let columns: Vec<u32> = keys.into_iter().map(|key| key as u32).collect();
    (0..).zip(&columns).for_each(|(slot, &column)| slot_of[column as usize] = slot);

    let slots = std::array::from_fn(|lane| (columns.len() + lane) as u32);
    let empty = EntryPack { slots, values: [0.0; LANES] };
    let mut starts = vec![0];
    let mut packs = Vec::with_capacity(entries / LANES + rows.len());
    for &row in rows {
        let mut pack = empty;
        let mut lane = 0;
        features.row(row).for_each_nonzero(|column, value| {
            pack.slots[lane] = slot_of[column];
            pack.values[lane] = value;
            lane = (lane + 1) % LANES;
            if lane == 0 {
                packs.push(std::mem::replace(&mut pack, empty));
            }
        });
        packs.extend((lane > 0).then_some(pack));
        starts.push(packs.len());
    }
    DualStorage::Sparse { starts, packs, columns }
}
