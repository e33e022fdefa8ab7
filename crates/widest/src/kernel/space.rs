//! How a data set's rows are laid out for the engine. The share of zeros decides, whether the
//! rows came dense or sparse.

use super::Kernel;
use super::cancellation::far_exponent;
use super::columns::{ColumnPositions, sparse_column_counts};
use super::indicators::{Indicators, SPARSE_ENTRY_COST};
use crate::compute::simd::{Level, Real, dispatch};
use crate::compute::vector::dot;
use crate::data::Row;
use crate::error::ensure;
use crate::{Features, Result};

/// Below this share of non-zeros, running down sparse rows beats the dense product.
const SPARSE_DENSITY: f64 = 0.25;
/// The most columns that sparse panels hold densely.
const MOST_FREQUENT: usize = 320;
/// With fewer columns in use, the dense layout is quicker however many zeros there are.
const LEAST_SPARSE_COLUMNS: usize = 32;
/// Sparse RBF distances come from norms, which cancel. Above this γ‖x‖² the rows are made dense
/// instead, unless that takes more than so many cells.
const DENSE_ABOVE_EXPONENT: f64 = 1e6;
const MOST_DENSE_CELLS: usize = 1 << 27;
/// Above this γ‖x‖², norms in `f64` leave a kernel value with under five digits.
const MOST_SPARSE_EXPONENT: f64 = 1e11;
/// Up to this many slots, differences in registers beat a separate pass of dot products.
const MOST_NARROW_SLOTS: usize = 12;
/// Dot products serve unless more than one row in this many is far, and so needs differences too.
const ROWS_PER_FAR_ROW: usize = 16;
/// So many rows, at most, are ranked by their norms to find how many are far.
const SAMPLED_NORMS: usize = 4096;
/// A kernel is wide if γ‖x − z‖² is below this on average.
const WIDE_EXPONENT: f64 = 0.7;

/// The layout of some rows for one kernel, and what is known of their size.
pub(crate) struct Space {
    pub(super) layout: PointLayout,
    /// Each column's slot. A column that no sparse row uses has none.
    slots: ColumnPositions,
    /// The column in each slot.
    columns: Vec<u32>,
    /// The 0/1 columns, if they are kept apart. The dense layout then holds only the others.
    pub(super) indicators: Option<Indicators>,
    /// The number of slots.
    pub(super) width: usize,
    /// The largest squared norm of a row, after centring.
    pub(super) max_squared_norm: f64,
    /// The squared norm that all but a few dense rows stay within.
    usual_squared_norm: f64,
    /// Between two rows that are centred, or else a bound on it.
    mean_squared_distance: f64,
    /// Whether the rows are sparse and hold whole numbers alone, whose sums `f32` gets exactly.
    integer_valued: bool,
    /// Multiply-adds for one kernel value, roughly.
    pub(super) cost: f64,
}

pub(super) enum PointLayout {
    /// Every slot of every row, less `centre`, which only a radial kernel moves from zero.
    Dense { centre: Vec<f64> },
    /// Non-zeros only. The first `frequent` slots are multiplied in SIMD, and the others, which
    /// two rows seldom share, through an inverted index.
    Sparse { frequent: usize },
    /// The rows as they are, for a precomputed or user-supplied kernel.
    Unconverted,
}

impl Space {
    /// The quickest layout of `rows` for `kernel`.
    pub(crate) fn new(
        features: &Features,
        rows: &[usize],
        kernel: &Kernel,
        level: Level,
    ) -> Result<Self> {
        if kernel.is_radial()
            && let Some(indicators) = Indicators::find(features, level)
        {
            let mut space = Self::dense(features, rows, &indicators.numeric, true, level);
            space.cost = indicators.cost;
            space.mean_squared_distance += indicators.mean_distance;
            space.indicators = Some(indicators);
            return space.check_range(kernel);
        }
        Self::without_indicators(features, rows, kernel, level)
    }

    /// A layout that treats all columns alike.
    pub(super) fn without_indicators(
        features: &Features,
        rows: &[usize],
        kernel: &Kernel,
        level: Level,
    ) -> Result<Self> {
        if matches!(kernel, Kernel::Precomputed | Kernel::Custom(_)) {
            let width = features.columns();
            return Ok(Self {
                layout: PointLayout::Unconverted,
                slots: ColumnPositions::new(&[]),
                columns: Vec::new(),
                indicators: None,
                width,
                max_squared_norm: 0.0,
                usual_squared_norm: 0.0,
                mean_squared_distance: 0.0,
                integer_valued: false,
                cost: 1e3,
            });
        }
        let (used, counts) = count_nonzeros(features, rows, level);
        let nonzeros: f64 = counts.iter().map(|&count| f64::from(count)).sum();
        let cells = used.len() * rows.len();
        let gamma = kernel.inverse_squared_width().unwrap_or(0.0);
        let mut space = None;
        if used.len() >= LEAST_SPARSE_COLUMNS && nonzeros < SPARSE_DENSITY * cells as f64 {
            let sparse = Self::sparse(features, rows, &used, &counts);

            let exponent = gamma * sparse.max_squared_norm;
            if exponent < DENSE_ABOVE_EXPONENT || cells > MOST_DENSE_CELLS {
                ensure!(
                    exponent < MOST_SPARSE_EXPONENT,
                    Numerical,
                    "the features are too large for gamma = {}: scale them",
                    kernel.numbers().0.unwrap_or(gamma)
                );
                space = Some(sparse);
            }
        }
        let dense = || {
            // Dense containers keep their unused columns, so that their rows convert without a map.
            let columns =
                if features.is_sparse() { used } else { (0..features.columns() as u32).collect() };
            Self::dense(features, rows, &columns, gamma > 0.0, level)
        };
        space.unwrap_or_else(dense).check_range(kernel)
    }

    fn check_range(self, kernel: &Kernel) -> Result<Self> {
        let bounded = self.max_squared_norm < 1e300 && self.largest_value(kernel) < 1e150;
        ensure!(
            bounded,
            Numerical,
            "the {} kernel overflows on this data: scale the features, or lower gamma or the degree",
            kernel.name()
        );
        Ok(self)
    }

    fn with_slots(layout: PointLayout, order: &[u32], cost: f64) -> Self {
        let slots = ColumnPositions::new(order);
        Self {
            layout,
            slots,
            columns: order.into(),
            indicators: None,
            width: order.len().max(1),
            max_squared_norm: 0.0,
            usual_squared_norm: 0.0,
            mean_squared_distance: 0.0,
            integer_valued: false,
            cost,
        }
    }

    fn sparse(features: &Features, rows: &[usize], used: &[u32], counts: &[u32]) -> Self {
        let mut least = 0;
        if used.len() > MOST_FREQUENT {
            let cut = *counts.to_vec().select_nth_unstable(used.len() - MOST_FREQUENT).1;
            least = cut.max(rows.len() as u32 / 64);
        }
        let (frequent, rare): (Vec<_>, Vec<_>) =
            used.iter().zip(counts).partition(|(_, c)| **c > least);
        let share = |count: &u32| f64::from(*count) / rows.len() as f64;
        let cost = frequent.iter().map(|(_, count)| SPARSE_ENTRY_COST * share(count)).sum::<f64>()
            + rare.iter().map(|(_, count)| (1.0 + 50.0 * share(count)) * share(count)).sum::<f64>();
        let order: Vec<u32> = frequent.iter().chain(&rare).map(|(column, _)| **column).collect();
        let mut space =
            Self::with_slots(PointLayout::Sparse { frequent: frequent.len() }, &order, cost);
        space.integer_valued = true;
        for &row in rows {
            let mut norm = 0.0;
            features.row(row).for_each_nonzero(|_, value| {
                norm += value * value;
                space.integer_valued &= f64::from(value as i32) == value;
            });
            space.max_squared_norm = space.max_squared_norm.max(norm);
            space.mean_squared_distance += 2.0 * norm / rows.len() as f64;
        }
        space
    }

    fn dense(
        features: &Features,
        rows: &[usize],
        columns: &[u32],
        centred: bool,
        level: Level,
    ) -> Self {
        let mut centre = vec![0.0; columns.len().max(1)];
        let layout = PointLayout::Dense { centre: centre.clone() };
        let mut space = Self::with_slots(layout, columns, columns.len() as f64);
        let mut values = centre.clone();
        let step = rows.len().div_ceil(SAMPLED_NORMS).max(1);
        let mut norms = Vec::new();
        let mut largest: f64 = 0.0;
        let mut sum = 0.0;
        dispatch!(level, |simd| {
            if centred {
                // Any point amid the data will do, and a sample finds one.
                let sample = rows.iter().step_by(rows.len().div_ceil(1024).max(1));
                let share = 1.0 / sample.len() as f64;
                for &row in sample {
                    space.write_dense(features.row(row), &mut values);
                    centre.iter_mut().zip(&values).for_each(|(sum, value)| *sum += share * value);
                }
                space.layout = PointLayout::Dense { centre };
            }
            for run in rows.chunks(step) {
                let mut norm = 0.0;
                for &row in run {
                    space.write_dense(features.row(row), &mut values);
                    norm = dot(simd, &values, &values);
                    largest = largest.max(norm);
                    sum += norm;
                }
                norms.push(norm);
            }
        });
        if let Some(last) = norms.len().checked_sub(1) {
            space.max_squared_norm = largest;
            space.mean_squared_distance = 2.0 * sum / rows.len() as f64;
            let usual = last - last / ROWS_PER_FAR_ROW;
            space.usual_squared_norm = *norms.select_nth_unstable_by(usual, f64::total_cmp).1;
        }
        space
    }

    #[inline(always)]
    pub(super) fn slot(&self, column: usize) -> Option<usize> {
        self.slots.get(column)
    }

    /// Writes a row's slots in the dense layout.
    #[inline(always)]
    pub(super) fn write_dense<T: Real>(&self, row: Row, out: &mut [T]) {
        let PointLayout::Dense { centre } = &self.layout else { unreachable!("a dense space") };
        match row {
            Row::Single(row) if self.has_slots_for(row.len()) => {
                out.iter_mut()
                    .zip(row)
                    .zip(centre)
                    .for_each(|((out, &v), c)| *out = T::narrow(f64::from(v) - c));
            }
            Row::Double(row) if self.has_slots_for(row.len()) => {
                out.iter_mut()
                    .zip(row)
                    .zip(centre)
                    .for_each(|((out, v), c)| *out = T::narrow(v - c));
            }
            _ if self.columns.is_empty() => out.fill(T::ZERO),
            Row::Single(_) | Row::Double(_) => {
                for ((out, &column), c) in out.iter_mut().zip(&self.columns).zip(centre) {
                    *out = T::narrow(row.get(column as usize) - c);
                }
            }
            Row::Sparse(..) => {
                out.iter_mut().zip(centre).for_each(|(out, c)| *out = T::narrow(0.0 - c));
                row.for_each_nonzero(|column, value| {
                    if let Some(slot) = self.slot(column) {
                        out[slot] = T::narrow(value - centre[slot]);
                    }
                });
            }
        }
    }

    /// Whether the slots are just a dense row's columns.
    #[inline(always)]
    fn has_slots_for(&self, columns: usize) -> bool {
        columns == self.width && self.slots.has_no_gaps(self.width)
    }

    /// The squared norm of a row's columns that have no slot.
    #[inline(always)]
    pub(super) fn squared_norm_outside(&self, row: Row) -> f64 {
        let mut sum = 0.0;
        match row {
            Row::Single(row) if self.has_slots_for(row.len()) => {}
            Row::Double(row) if self.has_slots_for(row.len()) => {}
            _ => row.for_each_nonzero(|column, value| {
                sum += if self.slot(column).is_none() { value * value } else { 0.0 };
            }),
        }
        sum
    }

    /// A bound on the kernel's magnitude over the rows, or zero where none is known.
    pub(crate) fn largest_value(&self, kernel: &Kernel) -> f64 {
        match *kernel {
            Kernel::Linear => self.max_squared_norm,
            Kernel::Polynomial { gamma, coef0, degree } => {
                (gamma * self.max_squared_norm + coef0.abs()).powf(degree.into())
            }
            Kernel::Precomputed | Kernel::Custom(_) => 0.0,
            _ => 1.0,
        }
    }

    /// Multiply-adds for one kernel value, roughly.
    pub(crate) fn cost(&self) -> f64 {
        self.cost
    }

    /// The most memory that a row takes, in both precisions.
    pub(crate) fn bytes_per_row(&self) -> usize {
        match self.layout {
            PointLayout::Dense { .. } => {
                12 * self.width + self.indicators.as_ref().map_or(0, |split| 3 * split.count())
            }
            PointLayout::Sparse { .. } => 24 * self.cost as usize,
            PointLayout::Unconverted => 0,
        }
    }

    /// Whether `f32` has the range for this kernel, and the precision for the rows of largest norm.
    /// The solver measures rounding on a sample, which could miss those.
    pub(crate) fn fits_single(&self, kernel: &Kernel) -> bool {
        let moderate = |value: f64| (1e-15..1e15).contains(&value);
        let Some(gamma) = kernel.numbers().0 else { return false };
        // The rounding of an RBF exponent grows with γ‖x‖². Differences tolerate the most of it,
        // then the exact products of whole numbers.
        let resolved = match (kernel.inverse_squared_width(), &self.layout) {
            (Some(gamma), PointLayout::Dense { .. }) => gamma * self.max_squared_norm < 1e5,
            (Some(gamma), _) if self.integer_valued && self.max_squared_norm < 4e6 => {
                gamma * self.max_squared_norm < 1e3
            }
            (Some(gamma), _) => gamma * self.max_squared_norm < 30.0,
            (None, _) => true,
        };
        let squared_norm = self.max_squared_norm + f64::from(self.indicators.is_some());
        resolved && [gamma, squared_norm, self.largest_value(kernel)].into_iter().all(moderate)
    }

    /// Whether distances are sums of squared differences. The other way, from norms and a dot
    /// product, takes half the operations, but cancels between far rows.
    pub(super) fn uses_differences<T: Real>(&self, kernel: &Kernel) -> bool {
        let (Some(gamma), PointLayout::Dense { .. }) =
            (kernel.inverse_squared_width(), &self.layout)
        else {
            return false;
        };
        self.is_narrow() || gamma * self.usual_squared_norm > far_exponent::<T>()
    }

    pub(super) fn is_narrow(&self) -> bool {
        self.width <= MOST_NARROW_SLOTS
    }

    /// Roughly how far below 1 a radial kernel's values fall for the row that is farthest out.
    pub(crate) fn largest_fall(&self, kernel: &Kernel) -> f64 {
        let squared_distance = self.max_squared_norm + self.mean_squared_distance;
        let exponent = kernel.inverse_squared_width().unwrap_or(0.0) * squared_distance;
        match kernel {
            Kernel::Exponential { .. } => exponent.sqrt().min(1.0),
            _ => exponent.min(1.0),
        }
    }

    /// Whether the kernel is radial, and so wide that most of its values are nearer to 1 than to 0.
    pub(super) fn values_are_near_one(&self, kernel: &Kernel) -> bool {
        let gamma = kernel.inverse_squared_width();
        gamma.is_some_and(|gamma| gamma * self.mean_squared_distance < WIDE_EXPONENT)
    }
}

/// The columns that hold a non-zero, rising, and how many each holds.
fn count_nonzeros(features: &Features, rows: &[usize], level: Level) -> (Vec<u32>, Vec<u32>) {
    if features.is_sparse() {
        return sparse_column_counts(features, rows);
    }
    let mut counts = vec![0u32; features.columns()];
    dispatch!(level, |_simd| {
        for &row in rows {
            match features.row(row) {
                Row::Single(row) => {
                    counts.iter_mut().zip(row).for_each(|(n, &v)| *n += u32::from(v != 0.0))
                }
                Row::Double(row) => {
                    counts.iter_mut().zip(row).for_each(|(n, &v)| *n += u32::from(v != 0.0))
                }
                Row::Sparse(..) => unreachable!("dense features"),
            }
        }
    });
    (0..).zip(counts).filter(|&(_, count)| count > 0).unzip()
}
