//! The search of all points: packed `f32` products rule out nearly all, and the rest are measured.

use super::cells::{self, BoundingBox, PackedQueries};
use super::distance::Norm;
use super::shortlist::{Hit, Shortlist};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::kernel::{ConvertedRows, Distances, PackedRows};
use crate::{Context, Features, Result};

/// Dense points that one task packs, unless they are in cells.
const PIECE: usize = 2048;
/// Queries in a tile.
const TILE_ROWS: usize = 12;
/// Vectors of lower bounds that one comparison dismisses.
const STRIP: usize = 8;

pub(super) struct Scan {
    distances: Distances,
    pieces: Vec<Piece>,
    /// The box around each piece, if the pieces are cells.
    boxes: Vec<BoundingBox>,
    norm: Norm,
    level: Level,
}

struct Piece {
    packed_rows: PackedRows,
    /// The point in each lane, and its error bound.
    points: Vec<u32>,
    error_bounds: Vec<f32>,
}

/// Some rows to search for.
pub(super) struct QueryBlock<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) rows: &'a [usize],
    /// If the features are only a sketch: the most by which each row's lower bounds may be too
    /// high. A sketch gives no upper bounds.
    pub(super) slacks: Option<&'a [f64]>,
    /// The exact reduced distance from the row at a place in `rows` to a point.
    pub(super) reduced_distance: &'a dyn Fn(usize, u32) -> f64,
}

impl Scan {
    /// Packs the given `rows` of `features` as points 0, 1, 2 …
    pub(super) fn new(
        features: &Features,
        rows: &[usize],
        norm: Norm,
        cx: &Context,
    ) -> Result<Self> {
        let mut distances = Distances::new(features, rows, cx.simd)?;
        if norm == Norm::Manhattan {
            distances = distances.manhattan();
        }
        let in_cells = distances.is_dense() && cells::suit(rows.len(), features.columns());
        let members = if in_cells {
            cells::divide(features, rows)
        } else {
            // Each piece of sparse rows would need an inverted index of all the columns.
            let piece = if features.is_sparse() { rows.len() } else { PIECE };
            Vec::from_iter(0..rows.len() as u32).chunks(piece).map(Vec::from).collect()
        };
        let packed = cx.run_jobs(members.len(), usize::MAX, |at| {
            let points = members[at].clone();
            let rows = Vec::from_iter(points.iter().map(|&point| rows[point as usize]));
            let converted = distances.convert(features, &rows);
            let packed_rows = distances.pack(&converted, &Vec::from_iter(0..rows.len() as u32));
            let bounds = in_cells.then(|| BoundingBox::around(features, &rows));
            Ok((Piece { packed_rows, points, error_bounds: converted.error_bounds }, bounds))
        })?;
        let (pieces, boxes): (_, Vec<_>) = packed.into_iter().unzip();
        let boxes = boxes.into_iter().flatten().collect();
        Ok(Self { distances, pieces, boxes, norm, level: cx.simd })
    }

    /// Multiply-adds for one query, at most.
    pub(super) fn cost(&self) -> f64 {
        let points: usize = self.pieces.iter().map(|piece| piece.points.len()).sum();
        points as f64 * (self.distances.cost() + 8.0)
    }

    /// The best number of rows in a block. Only some of them visit a cell, and should fill its
    /// tiles.
    pub(super) fn block_rows(&self) -> usize {
        TILE_ROWS * if self.boxes.is_empty() { 20 } else { 100 }
    }

    /// Fills a list for each row of the block.
    pub(super) fn search(
        &self,
        block: &QueryBlock,
        lists: &mut [Shortlist],
        cx: &Context,
    ) -> Result<()> {
        let converted = self.distances.convert(block.features, block.rows);
        let chunks = self.pieces.iter().filter_map(|piece| piece.packed_rows.chunks().next());
        let widest = chunks.map(|lanes| lanes.len()).max().unwrap_or(0);
        let tile = Aligned::zeros(TILE_ROWS.min(lists.len()) * widest);
        let all = Vec::from_iter(0..lists.len() as u32);
        let mut pass = BlockScan { block, converted, tile, lists, level: self.level };
        if self.boxes.is_empty() {
            return self.pieces.iter().try_for_each(|piece| pass.visit(piece, &all, cx));
        }
        // Each row starts in its nearest cell, which gives it a limit that rules out many others.
        let columns =
            PackedQueries::new(block.features, block.rows, &self.boxes[0], self.norm, self.level);
        let mut nearest_cells = vec![(f64::INFINITY, 0); all.len()];
        let mut lower_bounds = Vec::new();
        for (cell, bounds) in self.boxes.iter().enumerate() {
            columns.lower_bounds(bounds, &mut lower_bounds);
            for (nearest_cell, &lower_bound) in nearest_cells.iter_mut().zip(&lower_bounds) {
                *nearest_cell =
                    if lower_bound < nearest_cell.0 { (lower_bound, cell) } else { *nearest_cell };
            }
        }
        let nearest_cell = |id: &u32| nearest_cells[*id as usize].1;
        let mut ids = all.clone();
        ids.sort_by_key(nearest_cell);
        for ids in ids.chunk_by(|a, b| nearest_cell(a) == nearest_cell(b)) {
            pass.visit(&self.pieces[nearest_cell(&ids[0])], ids, cx)?;
        }
        for (id, list) in pass.lists.iter_mut().enumerate() {
            list.tighten(&|point| (block.reduced_distance)(id, point));
        }
        let mut limits = Vec::from_iter(all.iter().map(|&id| pass.limit(id as usize)));
        for (cell, (piece, bounds)) in self.pieces.iter().zip(&self.boxes).enumerate() {
            columns.lower_bounds(bounds, &mut lower_bounds);
            let wants = |id: &&u32| {
                lower_bounds[**id as usize] <= limits[**id as usize] && nearest_cell(id) != cell
            };
            ids.clear();
            ids.extend(all.iter().filter(wants));
            pass.visit(piece, &ids, cx)?;
            ids.iter().for_each(|&id| limits[id as usize] = pass.limit(id as usize));
        }
        Ok(())
    }
}

/// The state of one block of queries while it visits the pieces.
struct BlockScan<'a, 'l> {
    block: &'a QueryBlock<'a>,
    converted: ConvertedRows,
    tile: Aligned<f32>,
    lists: &'a mut [Shortlist<'l>],
    level: Level,
}

impl BlockScan<'_, '_> {
    #[inline(always)]
    fn slack(&self, id: usize) -> Option<f64> {
        self.block.slacks.map(|slacks| slacks[id])
    }

    /// The highest lower bound that a wanted point can have, with room for a box's rounding.
    #[inline(always)]
    fn limit(&self, id: usize) -> f64 {
        (self.lists[id].limit + self.slack(id).unwrap_or(0.0)) * (1.0 + 1e-9)
    }

    fn visit(&mut self, piece: &Piece, ids: &[u32], cx: &Context) -> Result<()> {
        let mut tile = std::mem::take(&mut self.tile);
        for lanes in piece.packed_rows.chunks() {
            cx.check()?;
            for ids in ids.chunks(TILE_ROWS) {
                piece.packed_rows.lower_bounds(&self.converted, ids, lanes.clone(), &mut tile);
                dispatch!(self.level, |simd| {
                    for (&id, lower_bounds) in ids.iter().zip(tile.chunks_exact(lanes.len())) {
                        self.collect_within_limit(
                            simd,
                            id as usize,
                            lower_bounds,
                            piece,
                            lanes.start,
                        );
                    }
                });
            }
        }
        self.tile = tile;
        Ok(())
    }

    /// Adds the points, from lane `first` on, whose lower bounds are within a row's limit.
    #[inline(always)]
    fn collect_within_limit<S: Simd>(
        &mut self,
        simd: S,
        id: usize,
        lower_bounds: &[f32],
        piece: &Piece,
        first: usize,
    ) {
        let lanes = f32::lanes::<S>();
        // Rounding to the nearest keeps every `f32` that is within the limit within it.
        let mut limit = self.limit(id) as f32;
        for (strip, at) in lower_bounds.chunks(STRIP * lanes).zip((first..).step_by(STRIP * lanes))
        {
            if strip.len() == STRIP * lanes && !any_within::<S, STRIP>(simd, strip, limit) {
                continue;
            }
            for (part, at) in strip.chunks_exact(2 * lanes).zip((at..).step_by(2 * lanes)) {
                let mut within = 0u32;
                for (lane, &lower_bound) in part.iter().enumerate() {
                    within |= u32::from(lower_bound <= limit) << lane;
                }
                while within != 0 {
                    let lane = within.trailing_zeros() as usize;
                    within &= within - 1;
                    let Some(&point) = piece.points.get(at + lane) else { return };
                    let lower_bound = f64::from(part[lane]);
                    let error_bound =
                        f64::from(self.converted.error_bounds[id] + piece.error_bounds[at + lane]);
                    let (lower_bound, upper_bound) = match self.slack(id) {
                        Some(slack) if lower_bound > slack => (lower_bound - slack, f64::INFINITY),
                        Some(_) => (0.0, f64::INFINITY),
                        None => (lower_bound, lower_bound + error_bound),
                    };
                    if self.lists[id].add(Hit { lower_bound, upper_bound, point }) {
                        self.lists[id].tighten(&|point| (self.block.reduced_distance)(id, point));
                        limit = self.limit(id) as f32;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn any_within<S: Simd, const VECTORS: usize>(simd: S, lower_bounds: &[f32], limit: f32) -> bool {
    let lanes = f32::lanes::<S>();
    let mut least = f32::load(simd, lower_bounds);
    for part in 1..VECTORS {
        least = f32::smaller(simd, least, f32::load(simd, &lower_bounds[part * lanes..]));
    }
    -f32::largest(simd, f32::minus(simd, f32::splat(simd, 0.0), least)) <= limit
}
