//! Wide rows, such as images, projected onto the few directions in which they vary most.
//!
//! The directions are orthonormal, so two rows are never further apart in the sketch than in truth.
//! A scan of the sketch therefore rules out points safely, for a fraction of the work.

use super::distance::Norm;
use super::projection::{Projection, write_centred};
use super::scan::{Block, Scan};
use super::shortlist::Shortlist;
use crate::compute::linalg::{View, add_product, transpose};
use crate::compute::simd::{Level, dispatch};
use crate::compute::vector::{add_scaled, dot};
use crate::data::Row;
use crate::kernel::Distances;
use crate::models::shared::rows::add_row;
use crate::{Context, Features, Result};

/// The rows that the directions come from. As many others try them out.
const SAMPLE: usize = 768;
const PROBES: usize = 24;
/// Measuring a point costs as much as scanning ten or more, so a sketch must leave fewer than this.
const MOST_LEFT: f64 = 0.04;
/// Bounds the projection's rounding, as a share of a query's squared distance from the centre.
const ROUNDING: f64 = 1e-8;

pub(super) struct Sketch {
    projection: Projection,
    pub(super) scan: Scan,
}

impl Sketch {
    /// The queries that repay making one.
    pub(super) const LEAST_QUERIES: usize = 512;

    /// Whether one might help to find `wanted` of this many points.
    pub(super) fn suits(features: &Features, points: usize, wanted: usize) -> bool {
        let wide = !features.is_sparse() && (256..=1 << 14).contains(&features.columns());
        wide && points >= 4096 && wanted <= points / 128
    }

    /// A sketch of the given `rows`, unless a sample shows that it would not help.
    pub(super) fn new(features: &Features, rows: &[usize], cx: &Context) -> Result<Option<Self>> {
        let width = (features.columns() / 6).clamp(48, 192) / 16 * 16;
        let every = rows.len() / SAMPLE;
        let [sample, others] =
            [0, every / 2].map(|at| Vec::from_iter(rows[at..].iter().copied().step_by(every)));
        if Distances::new(features, &sample, cx.simd)?.cost() < 2.0 * width as f64 {
            return Ok(None);
        }
        let projection = leading_directions(features, &sample, width, cx)?;
        if share_left(&projection, features, &others, cx)? > MOST_LEFT {
            return Ok(None);
        }
        let sketched = projection.map_all(features, rows, cx)?;
        let scan = Scan::new(&sketched, &Vec::from_iter(0..rows.len()), Norm::Euclidean, cx)?;
        Ok(Some(Self { projection, scan }))
    }

    pub(super) fn search(
        &self,
        block: &Block,
        lists: &mut [Shortlist],
        cx: &Context,
    ) -> Result<()> {
        let features = &self.projection.map(block.features, block.rows, cx.simd)?;
        let centre = Row::Double(&self.projection.centre);
        let slack = |&row| ROUNDING * Norm::Euclidean.sum(cx.simd, block.features.row(row), centre);
        let (rows, slacks) =
            (&Vec::from_iter(0..lists.len()), Vec::from_iter(block.rows.iter().map(slack)));
        self.scan.search(
            &Block { features, rows, slacks: Some(&slacks), sum: block.sum },
            lists,
            cx,
        )
    }
}

/// Roughly the first principal directions, by two steps of subspace iteration from some of the rows.
fn leading_directions(
    features: &Features,
    rows: &[usize],
    count: usize,
    cx: &Context,
) -> Result<Projection> {
    let (size, level) = (features.columns(), cx.simd);
    let (mut centre, mut sample) = (vec![0.0; size], vec![0.0; rows.len() * size]);
    dispatch!(level, |simd| for &row in rows {
        add_row(simd, &mut centre, 1.0 / rows.len() as f64, features.row(row));
    });
    for (&row, out) in rows.iter().zip(sample.chunks_exact_mut(size)) {
        write_centred(features.row(row), &centre, out);
    }
    let starts = sample.chunks_exact(size).step_by(rows.len() / count).take(count);
    let mut directions = Vec::from_iter(starts.flatten().copied());
    let sample = View::new(&sample, size);
    for _ in 0..2 {
        cx.check()?;
        cx.for_each_chunk(&mut directions, 24 * size, |_, own| {
            let mut along = vec![0.0; own.len() / size * rows.len()];
            add_product(level, &mut along, rows.len(), View::new(own, size), sample.transpose());
            own.fill(0.0);
            add_product(level, own, size, View::new(&along, rows.len()), sample);
        });
        orthonormalise(&mut directions, size, level);
    }
    Ok(Projection { centre, matrix: transpose(&directions, size), shrinkage: None })
}

/// By Gram and Schmidt, twice over. A direction that the earlier ones nearly span becomes zero.
fn orthonormalise(directions: &mut [f64], size: usize, level: Level) {
    dispatch!(level, |simd| for start in (0..directions.len()).step_by(size) {
        let (earlier, rest) = directions.split_at_mut(start);
        let own = &mut rest[..size];
        let before = dot(simd, own, own);
        for other in earlier.chunks_exact(size).chain(earlier.chunks_exact(size)) {
            let along = dot(simd, own, other);
            add_scaled(simd, own, -along, other);
        }
        let after = dot(simd, own, own);
        if after > 1e-16 * before && after > 1e-200 {
            own.iter_mut().for_each(|value| *value /= after.sqrt());
        } else {
            own.fill(0.0);
        }
    });
}

/// The share of `rows` that the sketch cannot rule out as the nearest of another.
fn share_left(
    projection: &Projection,
    features: &Features,
    rows: &[usize],
    cx: &Context,
) -> Result<f64> {
    let sketched = projection.map_all(features, rows, cx)?;
    let left = cx.map(PROBES, |probe| {
        let own = probe * (rows.len() / PROBES);
        let others = || (0..rows.len()).filter(|&other| other != own);
        let sum = |of: &Features, a, b| Norm::Euclidean.sum(cx.simd, of.row(a), of.row(b));
        let nearest =
            others().map(|at| sum(features, rows[own], rows[at])).fold(f64::MAX, f64::min);
        others().filter(|&at| sum(&sketched, own, at) <= nearest).count()
    });
    Ok(left.iter().sum::<usize>() as f64 / (PROBES * rows.len()) as f64)
}
