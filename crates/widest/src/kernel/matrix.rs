//! The kernel matrix of a set of rows, as the solver sees it: square blocks and products K·Δ.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::cache::{Cache, KernelRow};
use super::panels::Panels;
use super::points::{PointRows, Points};
use super::rows::magnitude;
use super::{Kernel, ROW_PADDING, RowValues, Space};
use crate::compute::Reservation;
use crate::compute::aligned::Aligned;
use crate::compute::random::scramble;
use crate::compute::simd::{Real, dispatch};
use crate::compute::vector::{add_scaled, columns_per_task, dot};
use crate::{Context, Features, Result};

/// Multiply-adds that are worth a parallel task of their own.
const TASK_COST: f64 = 1e6;
/// Multiply-adds that turning a product into a kernel value takes about as long as.
pub(crate) const FINISH_COST: f64 = 12.0;
/// Above this cost, a kernel value takes longer to compute than to keep and read back.
const CACHE_ABOVE_COST: f64 = 100.0;
/// So few rows are read only once, as one block, unless the caller says otherwise.
const FEW_ROWS: usize = 256;
/// Above this cost, a square is quicker to mirror than to compute whole.
const MIRROR_ABOVE_COST: f64 = 48.0;

/// A kernel on a data set.
#[derive(Clone)]
pub(crate) struct KernelSource<'a> {
    pub(crate) features: &'a Features<'a>,
    pub(crate) kernel: Kernel,
    pub(crate) space: Arc<Space>,
    pub(crate) cx: &'a Context,
    less_one: bool,
}

impl<'a> KernelSource<'a> {
    /// The kernel on `rows` of `features`.
    pub(crate) fn new(
        features: &'a Features<'a>,
        rows: &[usize],
        kernel: Kernel,
        cx: &'a Context,
    ) -> Result<Self> {
        Ok(Self {
            space: Space::new(features, rows, &kernel, cx.simd)?.into(),
            features,
            kernel,
            cx,
            less_one: false,
        })
    }

    /// Lets `f32` hold K − 1 where the kernel is wide. K itself would spend most of its digits on
    /// the 1, and a large C would then need `f64`. Blocks and rectangles lack this
    /// [baseline](Self::baseline), and sums have it added back.
    pub(crate) fn with_baseline(self) -> Self {
        Self { less_one: self.space.values_are_near_one(&self.kernel), ..self }
    }

    /// What is missing from each kernel value that is held in `T`.
    pub(crate) fn baseline<T: Real>(&self) -> f64 {
        f64::from(self.less_one && T::IS_SINGLE)
    }

    pub(super) fn points<T: Real>(&self, rows: &[usize]) -> Points<'a, T> {
        Points::new(self.features, rows, &self.space, &self.kernel, self.cx.simd, Some(self.cx))
    }

    pub(super) fn panels<T: Real>(&self, points: &Points<T>, ids: &[u32]) -> Panels<T> {
        let panels =
            Panels::new(points, ids, &self.space, &self.kernel, self.cx.simd, Some(self.cx));
        Panels { less_one: self.less_one, ..panels }
    }

    /// How many points one task streams past `lanes` lanes.
    fn task_rows(&self, lanes: usize) -> usize {
        let cost = lanes.max(1) as f64 * (self.space.cost + FINISH_COST);
        ((TASK_COST / cost) as usize).max(1).next_multiple_of(48)
    }
}

/// The kernel between all pairs of some rows, which it knows by their positions.
pub(crate) struct KernelMatrix<'a, T> {
    pub(super) source: &'a KernelSource<'a>,
    shared: Arc<SharedPoints<'a, T>>,
    /// The point at each position.
    ids: Vec<u32>,
    cache: Option<Cache<T>>,
}

struct SharedPoints<'a, T> {
    points: Points<'a, T>,
    computed: AtomicU64,
    _memory: Reservation,
}

impl<'a, T: Real> KernelMatrix<'a, T> {
    /// The matrix of `rows`. It has a cache if values are costly, or the rows at most
    /// `cache_up_to`.
    pub(crate) fn new(source: &'a KernelSource<'a>, rows: &[usize], cache_up_to: usize) -> Self {
        let points = source.points(rows);
        let ids = points.ids();
        let _memory = source.cx.reserve(points.bytes());
        Self::over(
            source,
            Arc::new(SharedPoints { points, computed: 0.into(), _memory }),
            ids,
            cache_up_to,
        )
    }

    /// The matrix of some positions of this one.
    pub(crate) fn restrict(&self, positions: &[u32]) -> Self {
        Self::over(self.source, self.shared.clone(), self.ids_of(positions), 0)
    }

    fn over(
        source: &'a KernelSource<'a>,
        shared: Arc<SharedPoints<'a, T>>,
        ids: Vec<u32>,
        cache_up_to: usize,
    ) -> Self {
        let size = ids.len();
        let wanted = match source.kernel {
            Kernel::Precomputed => false,
            Kernel::Linear => size <= cache_up_to,
            _ => size <= cache_up_to || (size > FEW_ROWS && source.space.cost > CACHE_ABOVE_COST),
        };
        // Only rows that move are kept, and they are seldom more than half.
        let needed = size * (size / 2 + source.space.width.min(size)) * size_of::<T>();
        let cache = (wanted && source.cx.could_hold(needed))
            .then(|| Cache::new(source.panels(&shared.points, &ids), size, source.cx));
        Self { source, shared, ids, cache }
    }

    pub(crate) fn size(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn is_cached(&self) -> bool {
        self.cache.is_some()
    }

    /// The number of kernel values computed so far, by this matrix and its restrictions.
    pub(crate) fn computed(&self) -> u64 {
        self.shared.computed.load(Ordering::Relaxed)
    }

    fn count(&self, values: usize) {
        self.shared.computed.fetch_add(values as u64, Ordering::Relaxed);
    }

    fn ids_of(&self, positions: &[u32]) -> Vec<u32> {
        positions.iter().map(|&position| self.ids[position as usize]).collect()
    }

    pub(super) fn cached_row(&self, position: u32) -> Option<&KernelRow<T>> {
        self.cache.as_ref()?.get(position)
    }

    /// Writes the kernel values between each of `from` and each of `to` to a row of `out` each.
    pub(super) fn write_rectangle(
        &self,
        from: &[u32],
        to: &[u32],
        out: &mut [&mut [T]],
    ) -> Result<()> {
        let panels = self.source.panels(&self.shared.points, &self.ids_of(to));
        let ids = self.ids_of(from);
        let cx = self.source.cx;
        let size = self.source.task_rows(panels.lanes);
        let mirrors = from == to && self.source.space.cost > MIRROR_ABOVE_COST;
        cx.for_each_chunk(out, size, |task, out| {
            let first = task * size;
            let reach = if mirrors { first + out.len() } else { to.len() };
            let mut out = Vec::from_iter(out.iter_mut().map(|row| &mut row[..reach]));
            self.count(out.len() * reach);
            if cx.check().is_ok() {
                panels.write_rows(&self.shared.points, &ids[first..][..out.len()], &mut out);
            }
        });
        if mirrors {
            for first in (size..out.len()).step_by(size) {
                let (above, below) = out.split_at_mut(first);
                let band = &below[..size.min(below.len())];
                for (column, row) in above.iter_mut().enumerate() {
                    row[first..].iter_mut().zip(band).for_each(|(out, from)| *out = from[column]);
                }
            }
        }
        cx.check()
    }

    /// The kernel values between each of `from` and each of `to`, a row for each of `from`.
    pub(crate) fn rectangle(&self, from: &[u32], to: &[u32]) -> Result<Vec<T>> {
        let mut values = vec![T::ZERO; from.len() * to.len()];
        self.write_rectangle(
            from,
            to,
            &mut values.chunks_exact_mut(to.len().max(1)).collect::<Vec<_>>(),
        )?;
        Ok(values)
    }

    /// Σ coefficient × K(position, ·) over `terms`, at every position.
    pub(crate) fn product(&self, terms: &[(u32, f64)]) -> Result<Vec<f64>> {
        let Some(cache) = &self.cache else { return self.computed_product(terms, &self.ids) };
        let cx = self.source.cx;
        let mut out = vec![self.baseline_product(terms); self.size()];
        // Rows that the budget has no room for live only as long as their batch.
        for terms in terms.chunks(((1 << 22) / self.size()).max(1).next_multiple_of(96)) {
            let missing: Vec<u32> =
                terms.iter().map(|term| term.0).filter(|&p| cache.get(p).is_none()).collect();
            let uncached = self.fetch(cache, &missing)?;
            let row_of = |position| cache.get(position).unwrap_or_else(|| &uncached[&position]);
            let rows: Vec<_> =
                terms.iter().map(|&(position, factor)| (row_of(position), factor)).collect();
            let columns = columns_per_task(rows.len());
            cx.for_each_chunk(&mut out, columns, |task, out| {
                KernelRow::add_all(&rows, task * columns, out, cx.simd)
            });
        }
        Ok(out)
    }

    /// Calls `read` with a row for every position, whole for those `wanted` and of zeros for the
    /// others, and with their values' magnitude. The matrix must have a cache.
    pub(crate) fn with_rows<R>(
        &self,
        wanted: &[u32],
        read: impl FnOnce(&[RowValues<T>], f64) -> R,
    ) -> Result<R> {
        let cache = self.cache.as_ref().expect("a cached matrix");
        let missing = Vec::from_iter(wanted.iter().copied().filter(|&p| cache.get(p).is_none()));
        let uncached = self.fetch(cache, &missing)?;
        let mut rows = vec![RowValues::Sparse(&[]); self.size()];
        for &position in wanted {
            let row = cache.get(position).unwrap_or_else(|| &uncached[&position]);
            rows[position as usize] = row.values();
        }
        let wanted = wanted.iter().map(|&position| position as usize);
        Ok(read(&rows, magnitude(&rows, wanted, self.source.baseline::<T>())))
    }

    /// What the baseline adds to a product, at any position.
    fn baseline_product(&self, terms: &[(u32, f64)]) -> f64 {
        if self.source.baseline::<T>() == 0.0 { 0.0 } else { terms.iter().map(|term| term.1).sum() }
    }

    /// Computes whole rows for the cache, and returns those that it has no room for.
    fn fetch(&self, cache: &Cache<T>, positions: &[u32]) -> Result<BTreeMap<u32, KernelRow<T>>> {
        let cx = self.source.cx;
        let size = self.size();
        self.count(positions.len() * size);
        let tasks: Vec<_> = positions.chunks(if size > 16_384 { 12 } else { 24 }).collect();
        let uncached = cx.map(tasks.len(), |task| {
            if cx.check().is_err() {
                return Vec::new();
            }
            let mut values: Vec<_> = tasks[task]
                .iter()
                .map(|_| vec![T::ZERO; size.next_multiple_of(ROW_PADDING)])
                .collect();
            let mut rows: Vec<_> = values.iter_mut().map(|row| &mut row[..size]).collect();
            cache.panels.write_rows(&self.shared.points, &self.ids_of(tasks[task]), &mut rows);
            let offer = |(&position, row)| {
                Some((position, cache.keep(position, KernelRow::new(row, cx.simd), cx)?))
            };
            tasks[task].iter().zip(values).filter_map(offer).collect()
        });
        cx.check().map(|()| uncached.into_iter().flatten().collect())
    }

    /// Like [`Self::product`], at the given positions alone, and never from the cache.
    pub(crate) fn product_at(&self, terms: &[(u32, f64)], positions: &[u32]) -> Result<Vec<f64>> {
        self.computed_product(terms, &self.ids_of(positions))
    }

    fn computed_product(&self, terms: &[(u32, f64)], targets: &[u32]) -> Result<Vec<f64>> {
        let cx = self.source.cx;
        let points = &self.shared.points;
        let mut out = vec![self.baseline_product(terms); targets.len()];
        let mut terms: Vec<_> = terms
            .iter()
            .map(|&(position, c)| (self.ids[position as usize], T::narrow(c)))
            .collect();
        if self.source.kernel == Kernel::Linear {
            self.linear_product(&terms, targets, &mut out);
            return Ok(out);
        }
        // Mixing the signs keeps partial sums, and so their rounding, small.
        terms.sort_by_cached_key(|&(id, _)| scramble(id.into()));
        self.count(terms.len() * targets.len());
        for terms in terms.chunks(2048) {
            let panels =
                self.source.panels(points, &terms.iter().map(|term| term.0).collect::<Vec<_>>());
            let mut coefficients = Aligned::zeros(panels.lanes);
            coefficients.iter_mut().zip(terms).for_each(|(out, term)| *out = term.1);
            let size = self.source.task_rows(panels.lanes);
            cx.for_each_chunk(&mut out, size, |task, out| {
                if cx.check().is_ok() {
                    panels.add_sums(
                        points,
                        &targets[task * size..][..out.len()],
                        &coefficients,
                        &[0],
                        out,
                    );
                }
            });
        }
        cx.check().map(|()| out)
    }

    /// With a linear kernel the terms collapse into one vector.
    fn linear_product(&self, terms: &[(u32, T)], targets: &[u32], out: &mut [f64]) {
        let cx = self.source.cx;
        let rows = &self.shared.points.rows;
        let mut weights = vec![T::ZERO; self.source.space.width];
        for &(id, factor) in terms {
            match rows {
                PointRows::Dense { width, values } => {
                    dispatch!(cx.simd, |simd| add_scaled(
                        simd,
                        &mut weights,
                        factor,
                        &values[id as usize * width..]
                    ));
                }
                PointRows::Sparse(rows) => {
                    rows.all(id).iter().for_each(|&(slot, v)| weights[slot as usize] += factor * v)
                }
                PointRows::Unconverted { .. } => {
                    unreachable!("a linear kernel's points are converted")
                }
            }
        }
        let size = self.source.task_rows(16);
        cx.for_each_chunk(out, size, |task, out| {
            for (out, &id) in out.iter_mut().zip(&targets[task * size..]) {
                *out = match rows {
                    PointRows::Dense { width, values } => dispatch!(cx.simd, |simd| dot(
                        simd,
                        &weights,
                        &values[id as usize * width..]
                    ))
                    .widen(),
                    PointRows::Sparse(rows) => rows
                        .all(id)
                        .iter()
                        .map(|&(slot, v)| (v * weights[slot as usize]).widen())
                        .sum(),
                    PointRows::Unconverted { .. } => {
                        unreachable!("a linear kernel's points are converted")
                    }
                };
            }
        });
    }
}
