//! The search of all points: packed `f32` products rule out nearly all, and the rest are measured.

use super::distance::Norm;
use super::shortlist::{Hit, Shortlist};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::kernel::{Distances, Targets};
use crate::{Context, Features, Result};

/// Dense points that one task packs.
const PIECE: usize = 2048;
/// Queries in a tile.
const TILE_ROWS: usize = 12;
/// Vectors of floors that one comparison dismisses.
const STRIP: usize = 8;

pub(super) struct Scan {
    distances: Distances,
    pieces: Vec<Targets>,
    piece: usize,
    /// Each point's part of the most by which a floor falls short.
    doubts: Vec<f32>,
    level: Level,
}

impl Scan {
    /// Packs the rows `points` of `features`.
    pub(super) fn new(
        features: &Features,
        points: &[usize],
        norm: Norm,
        cx: &Context,
    ) -> Result<Self> {
        let mut distances = Distances::new(features, points, cx.simd)?;
        if norm == Norm::Manhattan {
            distances = distances.manhattan();
        }
        // Each piece of sparse rows would need an inverted index as long as the columns are many.
        let piece = if features.is_sparse() { points.len() } else { PIECE };
        let pack = |at: usize| {
            cx.check()?;
            let rows = &points[at * piece..points.len().min((at + 1) * piece)];
            let placed = distances.place(features, rows);
            Ok((distances.pack(&placed, &Vec::from_iter(0..rows.len() as u32)), placed.doubts))
        };
        let packed: Result<Vec<_>> =
            cx.map(points.len().div_ceil(piece), pack).into_iter().collect();
        let (pieces, doubts): (_, Vec<_>) = packed?.into_iter().unzip();
        Ok(Self { distances, pieces, piece, doubts: doubts.concat(), level: cx.simd })
    }

    /// Multiply-adds for one query, roughly.
    pub(super) fn cost(&self) -> f64 {
        self.doubts.len() as f64 * (self.distances.cost() + 8.0)
    }

    /// Fills a list for each of the `rows` of `queries`. `sum(row, point)` measures a pair.
    pub(super) fn search(
        &self,
        (queries, rows): (&Features, &[usize]),
        lists: &mut [Shortlist],
        sum: &dyn Fn(usize, u32) -> f64,
        cx: &Context,
    ) -> Result<()> {
        let placed = self.distances.place(queries, rows);
        let ids = Vec::from_iter(0..rows.len() as u32);
        let widest = self.pieces[0].chunks().next().map_or(0, |lanes| lanes.len());
        let mut tile = Aligned::<f32>::zeros(TILE_ROWS.min(rows.len()) * widest);
        for (targets, start) in self.pieces.iter().zip((0..).step_by(self.piece)) {
            for lanes in targets.chunks() {
                cx.check()?;
                for ids in ids.chunks(TILE_ROWS) {
                    targets.floors(&placed, ids, lanes.clone(), &mut tile);
                    dispatch!(self.level, |simd| {
                        for (&id, floors) in ids.iter().zip(tile.chunks_exact(lanes.len())) {
                            let id = id as usize;
                            let query = (placed.doubts[id], &|point| sum(rows[id], point));
                            self.sift(simd, floors, start + lanes.start, &mut lists[id], query);
                        }
                    });
                }
            }
        }
        Ok(())
    }

    /// Adds the points, from `first` on, whose floors are within the list's limit.
    #[inline(always)]
    fn sift<S: Simd>(
        &self,
        simd: S,
        floors: &[f32],
        first: usize,
        list: &mut Shortlist,
        (doubt, sum): (f32, &impl Fn(u32) -> f64),
    ) {
        let lanes = f32::lanes::<S>();
        // Rounding to the nearest keeps every `f32` that is within the limit within it.
        let mut limit = list.limit as f32;
        for (strip, at) in floors.chunks(STRIP * lanes).zip((first..).step_by(STRIP * lanes)) {
            if strip.len() == STRIP * lanes && !any_within::<S, STRIP>(simd, strip, limit) {
                continue;
            }
            for (part, at) in strip.chunks_exact(lanes).zip((at..).step_by(lanes)) {
                let mut within = 0u32;
                for (lane, &floor) in part.iter().enumerate() {
                    within |= u32::from(floor <= limit) << lane;
                }
                while within != 0 {
                    let lane = within.trailing_zeros() as usize;
                    within &= within - 1;
                    let Some(&other) = self.doubts.get(at + lane) else { return };
                    let floor = f64::from(part[lane]);
                    let ceiling = floor + f64::from(doubt + other);
                    if list.add(Hit { floor, ceiling, point: (at + lane) as u32 }) {
                        list.tighten(sum);
                        limit = list.limit as f32;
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
