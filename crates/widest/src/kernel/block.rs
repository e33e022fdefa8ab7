//! The square of kernel values that a working set is solved in.

use super::cache::KernelRow;
use super::rows::magnitude;
use super::{KernelMatrix, RowValues};
use crate::Result;
use crate::compute::aligned::Aligned;
use crate::compute::simd::Real;

/// Values that one parallel task copies.
const TASK_VALUES: usize = 1 << 16;
/// A kernel value that takes more bytes of features than this is quicker to fetch than to compute.
const GATHER_ABOVE_BYTES: f64 = 500.0;

/// Rows are padded to whole cache lines with finite values.
#[derive(Default)]
pub(crate) struct KernelBlock<T> {
    values: Aligned<T>,
    stride: usize,
    /// The matrix position in each slot.
    positions: Vec<u32>,
    baseline: f64,
}

impl<T: Real> KernelBlock<T> {
    #[inline(always)]
    pub(crate) fn row(&self, slot: usize) -> &[T] {
        &self.values[slot * self.stride..][..self.stride]
    }

    /// Calls `work` with the rows, and the size of their values, which their rounding is relative to.
    pub(crate) fn with_rows<R>(&self, work: impl FnOnce(&[RowValues<T>], f64) -> R) -> R {
        let slots = 0..self.positions.len();
        let rows = Vec::from_iter(slots.clone().map(|slot| RowValues::Dense(self.row(slot))));
        work(&rows, magnitude(&rows, slots, self.baseline))
    }

    /// What is missing from each value. It changes no step whose changes sum to zero.
    pub(crate) fn baseline(&self) -> f64 {
        self.baseline
    }

    /// Forgets the values, so that the storage can serve another matrix.
    pub(crate) fn clear(&mut self) {
        self.positions.clear();
    }

    /// Makes room for so many slots, and keeps the values.
    fn make_room(&mut self, slots: usize, most_slots: usize) {
        let old = self.stride;
        if slots > old {
            // An odd number of cache lines spreads a column over all cache sets.
            self.stride = ((slots + slots / 4).min(most_slots).div_ceil(16) | 1) * 16;
        }
        self.values.lengthen(slots * self.stride);
        if self.stride != old {
            let size = self.positions.len();
            for slot in (1..size).rev() {
                self.values.copy_within(slot * old..slot * old + size, slot * self.stride);
            }
        }
    }

    /// Makes this the block of `positions`. A slot that keeps its position keeps its values.
    pub(crate) fn update(&mut self, matrix: &KernelMatrix<T>, positions: &[u32]) -> Result<()> {
        let size = positions.len();
        let cx = matrix.source.cx;
        self.baseline = matrix.source.baseline::<T>();
        self.make_room(size, matrix.size().max(size));
        let gather = gathering_beats_computing(matrix);
        let old = std::mem::take(&mut self.positions);
        let [mut kept, mut sparse, mut cached, mut missing] = [(); 4].map(|()| Vec::new());
        for (slot, row) in self.values.chunks_exact_mut(self.stride).take(size).enumerate() {
            let stays = old.get(slot) == Some(&positions[slot]);
            let list = match matrix.cached_row(positions[slot]) {
                Some(KernelRow::Sparse(entries)) if !stays || entries.len() < size => &mut sparse,
                _ if stays => &mut kept,
                Some(_) if gather => &mut cached,
                _ => &mut missing,
            };
            list.push((slot, &mut row[..size]));
        }
        if !sparse.is_empty() {
            scatter_sparse(matrix, positions, &mut sparse);
        }
        let per_task = TASK_VALUES.div_ceil(size);
        cx.for_each_chunk(&mut cached, per_task, |_, rows| {
            let mut zeros = vec![T::ZERO; matrix.size()];
            for (slot, out) in rows {
                matrix
                    .cached_row(positions[*slot])
                    .inspect(|row| row.gather(positions, &mut zeros, out));
            }
        });
        if !missing.is_empty() {
            compute_missing(matrix, positions, &mut missing)?;
        }
        // The matrix is symmetric, so the new rows also give the kept rows their new columns.
        cached.append(&mut missing);
        cached.extend(
            sparse.into_iter().filter(|(slot, _)| old.get(*slot) != Some(&positions[*slot])),
        );
        cx.for_each_chunk(
            &mut kept,
            TASK_VALUES.div_ceil(cached.len().max(1)).next_multiple_of(16),
            |_, kept| {
                for strip in cached.chunks(16) {
                    for (slot, out) in kept.iter_mut() {
                        strip.iter().for_each(|(other, row)| out[*other] = row[*slot]);
                    }
                }
            },
        );
        self.positions = positions.into();
        Ok(())
    }
}

/// Fills rows that are cached sparsely, in time proportional to their entries.
fn scatter_sparse<T: Real>(
    matrix: &KernelMatrix<T>,
    positions: &[u32],
    rows: &mut [(usize, &mut [T])],
) {
    // Entries outside the block land in a spare last slot, which saves a branch.
    let size = positions.len();
    let mut slots = vec![size as u32; matrix.size()];
    positions.iter().zip(0..).for_each(|(&position, slot)| slots[position as usize] = slot);
    // In regression two slots may have the same position, and only one of them was noted above.
    let duplicates: Vec<_> = (0..size)
        .map(|slot| (slot, slots[positions[slot] as usize] as usize))
        .filter(|(a, b)| a != b)
        .collect();
    matrix.source.cx.for_each_chunk(rows, 4 * TASK_VALUES / size, |_, rows| {
        let mut values = vec![T::ZERO; size + 1];
        for (slot, out) in rows {
            let Some(KernelRow::Sparse(entries)) = matrix.cached_row(positions[*slot]) else {
                continue;
            };
            values.fill(T::ZERO);
            entries.iter().for_each(|&(at, value)| values[slots[at as usize] as usize] = value);
            out.copy_from_slice(&values[..size]);
            duplicates.iter().for_each(|&(slot, duplicate)| out[slot] = values[duplicate]);
        }
    });
}

/// Whether to read a block's values from cached rows. Each such read misses the processor's cache,
/// so cheap kernel values are computed again instead.
fn gathering_beats_computing<T: Real>(matrix: &KernelMatrix<T>) -> bool {
    matrix.is_cached() && matrix.source.space.cost * size_of::<T>() as f64 > GATHER_ABOVE_BYTES
}

/// Fills rows that the cache lacks. They are not fetched whole, since many never move.
fn compute_missing<T: Real>(
    matrix: &KernelMatrix<T>,
    positions: &[u32],
    missing: &mut [(usize, &mut [T])],
) -> Result<()> {
    let wanted: Vec<u32> = missing.iter().map(|(slot, _)| positions[*slot]).collect();
    if !gathering_beats_computing(matrix) {
        return matrix.write_rectangle(
            &wanted,
            positions,
            &mut missing.iter_mut().map(|(_, row)| &mut **row).collect::<Vec<_>>(),
        );
    }
    let mut zeros = vec![T::ZERO; matrix.size()];
    let mut column = vec![T::ZERO; wanted.len()];
    let mut unknown = Vec::new();
    for (slot, &position) in positions.iter().enumerate() {
        match matrix.cached_row(position) {
            Some(row) => {
                row.gather(&wanted, &mut zeros, &mut column);
                missing.iter_mut().zip(&column).for_each(|((_, out), &value)| out[slot] = value);
            }
            None => unknown.push(slot),
        }
    }
    let values = matrix
        .rectangle(&wanted, &unknown.iter().map(|&slot| positions[slot]).collect::<Vec<_>>())?;
    for ((_, out), values) in missing.iter_mut().zip(values.chunks_exact(unknown.len().max(1))) {
        unknown.iter().zip(values).for_each(|(&slot, &value)| out[slot] = value);
    }
    Ok(())
}
