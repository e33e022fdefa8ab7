//! The search of all points: packed `f32` products rule out nearly all, and the rest are measured.

use super::cells::{self, Bounds, Columns};
use super::distance::Norm;
use super::shortlist::{Hit, Shortlist};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::kernel::{Distances, Placed, Targets};
use crate::{Context, Features, Result};

/// Dense points that one task packs, unless they are in cells.
const PIECE: usize = 2048;
/// Queries in a tile.
const TILE_ROWS: usize = 12;
/// Vectors of floors that one comparison dismisses.
const STRIP: usize = 8;

pub(super) struct Scan {
    distances: Distances,
    pieces: Vec<Piece>,
    /// The box around each piece, if the pieces are cells.
    boxes: Vec<Bounds>,
    norm: Norm,
    level: Level,
}

struct Piece {
    targets: Targets,
    /// The point in each lane, and its part of the most by which a floor falls short.
    points: Vec<u32>,
    doubts: Vec<f32>,
}

/// Some rows to search for.
pub(super) struct Block<'a> {
    pub(super) features: &'a Features<'a>,
    pub(super) rows: &'a [usize],
    /// If the features are only a sketch: the most by which each row's floors may be too high.
    /// They then say nothing of how far a point is at most.
    pub(super) slacks: Option<&'a [f64]>,
    /// Measures the row at a place in `rows` against a point.
    pub(super) sum: &'a dyn Fn(usize, u32) -> f64,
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
            let placed = distances.place(features, &rows);
            let targets = distances.pack(&placed, &Vec::from_iter(0..rows.len() as u32));
            let bounds = in_cells.then(|| Bounds::around(features, &rows));
            Ok((Piece { targets, points, doubts: placed.doubts }, bounds))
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

    /// The best number of rows in a block. Only some of them visit a cell, and should fill its tiles.
    pub(super) fn block_rows(&self) -> usize {
        TILE_ROWS * if self.boxes.is_empty() { 20 } else { 100 }
    }

    /// Fills a list for each row of the block.
    pub(super) fn search(
        &self,
        block: &Block,
        lists: &mut [Shortlist],
        cx: &Context,
    ) -> Result<()> {
        let placed = self.distances.place(block.features, block.rows);
        let chunks = self.pieces.iter().filter_map(|piece| piece.targets.chunks().next());
        let widest = chunks.map(|lanes| lanes.len()).max().unwrap_or(0);
        let tile = Aligned::zeros(TILE_ROWS.min(lists.len()) * widest);
        let all = Vec::from_iter(0..lists.len() as u32);
        let mut pass = Pass { block, placed, tile, lists, level: self.level };
        if self.boxes.is_empty() {
            return self.pieces.iter().try_for_each(|piece| pass.visit(piece, &all, cx));
        }
        // Each row starts in its nearest cell, which gives it a limit that rules out many others.
        let columns =
            Columns::new(block.features, block.rows, &self.boxes[0], self.norm, self.level);
        let (mut homes, mut floors) = (vec![(f64::INFINITY, 0); all.len()], Vec::new());
        for (cell, bounds) in self.boxes.iter().enumerate() {
            columns.floors(bounds, &mut floors);
            for (home, &floor) in homes.iter_mut().zip(&floors) {
                *home = if floor < home.0 { (floor, cell) } else { *home };
            }
        }
        let (home, mut ids) = (|id: &u32| homes[*id as usize].1, all.clone());
        ids.sort_by_key(home);
        for ids in ids.chunk_by(|a, b| home(a) == home(b)) {
            pass.visit(&self.pieces[home(&ids[0])], ids, cx)?;
        }
        for (id, list) in pass.lists.iter_mut().enumerate() {
            list.tighten(&|point| (block.sum)(id, point));
        }
        let mut limits = Vec::from_iter(all.iter().map(|&id| pass.limit(id as usize)));
        for (cell, (piece, bounds)) in self.pieces.iter().zip(&self.boxes).enumerate() {
            columns.floors(bounds, &mut floors);
            let wants =
                |id: &&u32| floors[**id as usize] <= limits[**id as usize] && home(id) != cell;
            ids.clear();
            ids.extend(all.iter().filter(wants));
            pass.visit(piece, &ids, cx)?;
            ids.iter().for_each(|&id| limits[id as usize] = pass.limit(id as usize));
        }
        Ok(())
    }
}

/// A block's way through the pieces.
struct Pass<'a, 'l> {
    block: &'a Block<'a>,
    placed: Placed,
    tile: Aligned<f32>,
    lists: &'a mut [Shortlist<'l>],
    level: Level,
}

impl Pass<'_, '_> {
    #[inline(always)]
    fn slack(&self, id: usize) -> Option<f64> {
        self.block.slacks.map(|slacks| slacks[id])
    }

    /// The highest floor that a wanted point can have, with room for a box's rounding.
    #[inline(always)]
    fn limit(&self, id: usize) -> f64 {
        (self.lists[id].limit + self.slack(id).unwrap_or(0.0)) * (1.0 + 1e-9)
    }

    fn visit(&mut self, piece: &Piece, ids: &[u32], cx: &Context) -> Result<()> {
        let mut tile = std::mem::take(&mut self.tile);
        for lanes in piece.targets.chunks() {
            cx.check()?;
            for ids in ids.chunks(TILE_ROWS) {
                piece.targets.floors(&self.placed, ids, lanes.clone(), &mut tile);
                dispatch!(self.level, |simd| {
                    for (&id, floors) in ids.iter().zip(tile.chunks_exact(lanes.len())) {
                        self.sift(simd, id as usize, floors, piece, lanes.start);
                    }
                });
            }
        }
        self.tile = tile;
        Ok(())
    }

    /// Adds the points, from lane `first` on, whose floors are within a row's limit.
    #[inline(always)]
    fn sift<S: Simd>(&mut self, simd: S, id: usize, floors: &[f32], piece: &Piece, first: usize) {
        let lanes = f32::lanes::<S>();
        // Rounding to the nearest keeps every `f32` that is within the limit within it.
        let mut limit = self.limit(id) as f32;
        for (strip, at) in floors.chunks(STRIP * lanes).zip((first..).step_by(STRIP * lanes)) {
            if strip.len() == STRIP * lanes && !any_within::<S, STRIP>(simd, strip, limit) {
                continue;
            }
            for (part, at) in strip.chunks_exact(2 * lanes).zip((at..).step_by(2 * lanes)) {
                let mut within = 0u32;
                for (lane, &floor) in part.iter().enumerate() {
                    within |= u32::from(floor <= limit) << lane;
                }
                while within != 0 {
                    let lane = within.trailing_zeros() as usize;
                    within &= within - 1;
                    let Some(&point) = piece.points.get(at + lane) else { return };
                    let floor = f64::from(part[lane]);
                    let doubt = f64::from(self.placed.doubts[id] + piece.doubts[at + lane]);
                    let (floor, ceiling) = match self.slack(id) {
                        Some(slack) if floor > slack => (floor - slack, f64::INFINITY),
                        Some(_) => (0.0, f64::INFINITY),
                        None => (floor, floor + doubt),
                    };
                    if self.lists[id].add(Hit { floor, ceiling, point }) {
                        self.lists[id].tighten(&|point| (self.block.sum)(id, point));
                        limit = self.limit(id) as f32;
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn any_within<S: Simd, const VECTORS: usize>(simd: S, floors: &[f32], limit: f32) -> bool {
    let lanes = f32::lanes::<S>();
    let mut least = f32::load(simd, floors);
    for part in 1..VECTORS {
        least = f32::smaller(simd, least, f32::load(simd, &floors[part * lanes..]));
    }
    -f32::largest(simd, f32::minus(simd, f32::splat(simd, 0.0), least)) <= limit
}
