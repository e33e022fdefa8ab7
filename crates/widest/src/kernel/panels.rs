//! Points packed so that one vector holds one column of several points.

use super::Kernel;
use super::cancellation::far_exponent;
use super::indicators::IndicatorPanels;
use super::points::{PointRows, Points, SparseRows, TASK_VALUES, to_dense};
use super::radial::GROUP;
use super::space::{PointLayout, Space};
use crate::Context;
use crate::compute::aligned::Aligned;
use crate::compute::for_each_chunk_on;
use crate::compute::simd::{Level, Real};

/// Vectors across a dense panel, and across a sparse one.
pub(super) const DENSE_VECTORS: usize = 2;
pub(super) const SPARSE_VECTORS: usize = 8;
/// The panels that many points stream past should stay in the second-level cache.
const CHUNK_BYTES: usize = 200 << 10;
/// Narrow panels are read again for each point, so they should stay in the first.
const NARROW_CHUNK_BYTES: usize = 20 << 10;

/// Each point has a lane. Lanes past the last point hold a row of zeros.
pub(super) struct Panels<T> {
    pub(super) level: Level,
    pub(super) kernel: Kernel,
    pub(super) differences: bool,
    /// Whether the differences are so few that they need no register tile.
    pub(super) is_narrow: bool,
    /// The squared norm above which a row is far, for an RBF kernel.
    pub(super) far: T,
    /// Whether values in `f32` are given less 1.
    pub(super) less_one: bool,
    /// Whether the dense panels hold no column.
    pub(super) only_indicators: bool,
    /// The number of points.
    pub(super) count: usize,
    /// The lanes that are computed together.
    pub(super) whole: usize,
    /// The number of lanes: the number of points, rounded up to whole panels.
    pub(super) lanes: usize,
    /// How many lanes, and how many streamed points, make one tile.
    pub(super) chunk: usize,
    pub(super) tile_rows: usize,
    /// Panel by panel, then slot by slot, then lane by lane.
    pub(super) values: Aligned<T>,
    /// The slots in each panel.
    pub(super) depth: usize,
    pub(super) norms: Aligned<T>,
    pub(super) extras: PanelExtras<T>,
    /// Each lane's sparse row, which the exponential kernel needs for close pairs.
    pub(super) sparse_lanes: Vec<Vec<(u32, T)>>,
}

/// What the panels themselves do not hold.
pub(super) enum PanelExtras<T> {
    Nothing,
    Indicators(IndicatorPanels),
    /// For each rare slot, the lanes that use it, rising, with their values.
    Postings {
        starts: Vec<u32>,
        entries: Vec<(u32, T)>,
    },
    /// Each lane's column in a precomputed matrix.
    Columns(Vec<usize>),
    /// Each lane's row, for a user-supplied kernel.
    FullRows(Vec<Vec<f64>>),
}

impl<T: Real> Panels<T> {
    /// With `threads`, dense rows are packed in parallel.
    pub(super) fn new(
        points: &Points<T>,
        ids: &[u32],
        space: &Space,
        kernel: &Kernel,
        level: Level,
        threads: Option<&Context>,
    ) -> Self {
        let (vectors, depth) = match space.layout {
            PointLayout::Dense { .. } => (DENSE_VECTORS, space.width),
            PointLayout::Sparse { frequent } => (SPARSE_VECTORS, frequent),
            PointLayout::Unconverted => (DENSE_VECTORS, 0),
        };
        let across = vectors * level.lanes::<T>();
        let whole =
            if kernel.is_radial() { across.max(GROUP * level.lanes::<T>()) } else { across };
        let differences = space.uses_differences::<T>(kernel);
        let is_narrow = differences && space.is_narrow();
        let lanes = ids.len().next_multiple_of(whole);
        let (mut packed, mut norms) = (Aligned::zeros(lanes * depth), Aligned::zeros(lanes));
        norms.iter_mut().zip(ids).for_each(|(norm, &id)| *norm = points.norms[id as usize]);
        let bytes = if is_narrow { NARROW_CHUNK_BYTES } else { CHUNK_BYTES };
        let cached = (bytes / size_of::<T>() / depth.max(1)).max(across);
        let mut chunk = cached.min(2048 / size_of::<T>());
        let mut tile_rows = 12;
        let mut extras = PanelExtras::Nothing;
        let mut sparse_lanes = Vec::new();
        let panel_length = (across * depth).max(1);
        match &points.rows {
            PointRows::Dense { values, .. } => {
                let each = (TASK_VALUES / 4).div_ceil(panel_length);
                for_each_chunk_on(threads, &mut packed, each * panel_length, &|task, panels| {
                    let ids = ids.chunks(across).skip(task * each);
                    for (panel, ids) in panels.chunks_exact_mut(panel_length).zip(ids) {
                        pack_dense(values, depth, ids, panel);
                    }
                });
                if let Some(indicators) = &space.indicators {
                    let slots = indicators.count();
                    let bytes =
                        IndicatorPanels::new::<T>(&points.indicators, ids, slots, level, threads);
                    chunk = bytes.lanes();
                    tile_rows = 24;
                    extras = PanelExtras::Indicators(bytes);
                }
            }
            PointRows::Sparse(rows) => {
                for (panel, ids) in packed.chunks_exact_mut(panel_length).zip(ids.chunks(across)) {
                    for (lane, &id) in ids.iter().enumerate() {
                        rows.frequent(id)
                            .iter()
                            .for_each(|&(slot, v)| panel[slot as usize * across + lane] = v);
                    }
                }
                if matches!(kernel, Kernel::Exponential { .. }) {
                    sparse_lanes = ids.iter().map(|&id| rows.all(id).to_vec()).collect();
                }
                tile_rows = 48;
                if depth < space.width {
                    // Each rare entry costs a search in every chunk, so chunks are long.
                    chunk = 8192 / size_of::<T>();
                    tile_rows = 24;
                    extras = postings(rows, ids, space.width);
                }
            }
            PointRows::Unconverted { features, rows } => {
                let rows = ids.iter().map(|&id| rows[id as usize]);
                extras = match kernel {
                    Kernel::Precomputed => PanelExtras::Columns(rows.collect()),
                    _ => PanelExtras::FullRows(
                        rows.map(|row| to_dense(features, row, space.width)).collect(),
                    ),
                };
            }
        }
        Self {
            level,
            kernel: kernel.clone(),
            differences,
            is_narrow,
            far: T::narrow(far_exponent::<T>() / kernel.inverse_squared_width().unwrap_or(0.0)),
            less_one: false,
            count: ids.len(),
            whole,
            only_indicators: space.indicators.as_ref().is_some_and(|all| all.numeric.is_empty()),
            lanes,
            chunk: (chunk / whole * whole).min(lanes).max(whole),
            tile_rows,
            values: packed,
            depth,
            norms,
            extras,
            sparse_lanes,
        }
    }

    pub(super) fn bytes(&self) -> usize {
        let indicators = match &self.extras {
            PanelExtras::Indicators(panels) => panels.bytes(),
            _ => 0,
        };
        let sparse_lanes: usize = self.sparse_lanes.iter().map(|row| size_of_val(&row[..])).sum();
        size_of_val(&self.values[..]) + indicators + sparse_lanes
    }
}

/// Writes the rows `ids` of `values` to the lanes of a panel, four lanes to a store.
fn pack_dense<T: Real>(values: &[T], depth: usize, ids: &[u32], panel: &mut [T]) {
    let across = panel.len() / depth;
    let (fours, rest) = ids.as_chunks::<4>();
    // A strip of the panel stays in the first-level cache while all lanes fill it.
    for (strip, first) in panel.chunks_mut(64 * across).zip((0..).step_by(64)) {
        let slots = strip.len() / across;
        let row = |id: u32| &values[id as usize * depth + first..][..slots];
        for (lane, ids) in (0..).step_by(4).zip(fours) {
            let [a, b, c, d] = ids.map(row);
            for (slot, line) in (0..slots).zip(strip.chunks_exact_mut(across)) {
                line[lane..lane + 4].copy_from_slice(&[a[slot], b[slot], c[slot], d[slot]]);
            }
        }
        for (lane, &id) in (4 * fours.len()..).zip(rest) {
            strip.chunks_exact_mut(across).zip(row(id)).for_each(|(line, &v)| line[lane] = v);
        }
    }
}

fn postings<T: Real>(rows: &SparseRows<T>, ids: &[u32], slots: usize) -> PanelExtras<T> {
    let mut starts = vec![0u32; slots + 1];
    ids.iter().flat_map(|&id| rows.rare(id)).for_each(|&(slot, _)| starts[slot as usize] += 1);
    let mut total = 0;
    for end in &mut starts {
        total += *end;
        *end = total;
    }
    // Filling each list from its end leaves `starts` at the lists' starts.
    let mut entries = vec![(0, T::ZERO); total as usize];
    for (lane, &id) in ids.iter().enumerate().rev() {
        for &(slot, value) in rows.rare(id) {
            starts[slot as usize] -= 1;
            entries[starts[slot as usize] as usize] = (lane as u32, value);
        }
    }
    PanelExtras::Postings { starts, entries }
}
