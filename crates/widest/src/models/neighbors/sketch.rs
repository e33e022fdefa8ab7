//! Wide rows, such as images, projected onto the few directions in which they vary most.
//!
//! The directions are orthonormal, so two rows are never further apart in the sketch than in truth.
//! A scan of the sketch therefore rules out points safely, for a fraction of the work.

use super::distance::Norm;
use super::projection::Projection;
use super::scan::{QueryBlock, Scan};
use super::shortlist::Shortlist;
use crate::compute::linalg::transpose;
use crate::data::Row;
use crate::kernel::Distances;
use crate::models::PrincipalComponents;
use crate::{Context, Features, Result};

/// The rows that the directions come from. As many others try them out.
const SAMPLE: usize = 768;
/// The rows among those others that act as queries.
const PROBES: usize = 24;
/// Of subspace iteration. Any orthonormal directions are safe, so rough ones will do.
const STEPS: usize = 2;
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
        let components = PrincipalComponents::new(features, &sample, width, STEPS, cx)?;
        let matrix = transpose(&components.directions, features.columns());
        let projection = Projection { centre: components.mean, matrix, shrinkage: None };
        if share_left(&projection, features, &others, cx)? > MOST_LEFT {
            return Ok(None);
        }
        let sketched = projection.map_all(features, rows, cx)?;
        let scan = Scan::new(&sketched, &Vec::from_iter(0..rows.len()), Norm::Euclidean, cx)?;
        Ok(Some(Self { projection, scan }))
    }

    pub(super) fn search(
        &self,
        block: &QueryBlock,
        lists: &mut [Shortlist],
        cx: &Context,
    ) -> Result<()> {
        let features = &self.projection.map(block.features, block.rows, cx.simd)?;
        let centre = Row::Double(&self.projection.centre);
        let slack = |&row| {
            ROUNDING * Norm::Euclidean.reduced_distance(cx.simd, block.features.row(row), centre)
        };
        let rows = &Vec::from_iter(0..lists.len());
        let slacks = Vec::from_iter(block.rows.iter().map(slack));
        self.scan.search(
            &QueryBlock {
                features,
                rows,
                slacks: Some(&slacks),
                reduced_distance: block.reduced_distance,
            },
            lists,
            cx,
        )
    }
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
        let query = probe * (rows.len() / PROBES);
        let others = || (0..rows.len()).filter(|&other| other != query);
        let reduced_distance =
            |of: &Features, a, b| Norm::Euclidean.reduced_distance(cx.simd, of.row(a), of.row(b));
        let nearest = others()
            .map(|at| reduced_distance(features, rows[query], rows[at]))
            .fold(f64::MAX, f64::min);
        others().filter(|&at| reduced_distance(&sketched, query, at) <= nearest).count()
    });
    Ok(left.iter().sum::<usize>() as f64 / (PROBES * rows.len()) as f64)
}
