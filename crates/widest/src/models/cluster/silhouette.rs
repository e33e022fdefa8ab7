//! The silhouette (Rousseeuw, 1987): how much nearer rows are to their own cluster than to the
//! next.

use super::centres::{PointSet, squared_distance};
use crate::compute::linalg::transpose;
use crate::compute::simd::dispatch;
use crate::compute::vector::{add_scaled, dot};
use crate::models::shared::rows::copy_row;
use crate::{Context, Features, Result};

/// Rows whose distances to all others are held at once.
const TILE_ROWS: usize = 48;

/// The weighted mean silhouette of each clustering, which gives a cluster for every row; `None`
/// where one cluster has all the weight. The distances are computed once for all of them.
pub(crate) fn silhouettes(
    features: &Features,
    weights: &[f64],
    clusterings: &[Vec<u32>],
    cx: &Context,
) -> Result<Vec<Option<f64>>> {
    let rows = features.rows();
    let points = PointSet::new(features, cx)?;
    let ids = Vec::from_iter(0..rows as u32);
    let converted = points.distances.convert(features, &Vec::from_iter(0..rows));
    let packed_rows = points.distances.pack(&converted, &ids);

    let sizes = Vec::from_iter(clusterings.iter().map(|clusters| {
        let mut sizes = vec![0.0; clusters.iter().max().map_or(0, |&last| last as usize + 1)];
        clusters
            .iter()
            .zip(weights)
            .for_each(|(&cluster, weight)| sizes[cluster as usize] += weight);
        sizes
    }));
    let tiles = Vec::from_iter(ids.chunks(TILE_ROWS));
    let tile_sums = |tile: usize| -> Result<Vec<f64>> {
        cx.check()?;
        let ids = tiles[tile];
        let lanes = packed_rows.lanes();
        let mut lower_bounds = vec![0.0; ids.len() * lanes];
        let mut distances = vec![0.0; ids.len() * rows];
        packed_rows.lower_bounds(&converted, ids, 0..lanes, &mut lower_bounds);
        let mut point = vec![0.0; features.columns()];
        dispatch!(cx.simd, |simd| {
            for (at, &id) in ids.iter().enumerate() {
                let lower_bounds = &lower_bounds[at * lanes..];
                let out = &mut distances[at * rows..][..rows];
                let error_bound = converted.error_bounds[id as usize];
                for ((out, lower_bound), other) in
                    out.iter_mut().zip(lower_bounds).zip(&converted.error_bounds)
                {
                    *out = f64::from((lower_bound + 0.5 * (error_bound + other)).sqrt());
                }
                copy_row(features.row(id as usize), &mut point);
                let norm = dot(simd, &point, &point);
                for (row, (lower_bound, other)) in
                    lower_bounds.iter().zip(&converted.error_bounds).enumerate()
                {
                    if *lower_bound < 100.0 * (error_bound + other) {
                        out[row] = squared_distance(simd, features.row(row), &point, norm).sqrt();
                    }
                }
            }
        });
        // With the tile's rows across the lanes, each other row adds to its cluster's line.
        let lines = transpose(&distances, rows);
        let sum = |(clusters, sizes): (&Vec<u32>, &Vec<f64>)| {
            let mut totals = vec![0.0; sizes.len() * ids.len()];
            dispatch!(cx.simd, |simd| {
                for (row, line) in lines.chunks(ids.len()).enumerate() {
                    let total = &mut totals[clusters[row] as usize * ids.len()..][..ids.len()];
                    add_scaled(simd, total, weights[row], line);
                }
            });
            let totals = transpose(&totals, ids.len());
            let each = ids.iter().zip(totals.chunks(sizes.len())).map(|(&id, totals)| {
                let weight = weights[id as usize];
                let cluster = clusters[id as usize] as usize;
                weight * of_row(totals, sizes, cluster, weight)
            });
            each.sum()
        };
        Ok(clusterings.iter().zip(&sizes).map(sum).collect())
    };
    let sums: Vec<_> = cx.map(tiles.len(), tile_sums).into_iter().collect::<Result<_>>()?;
    let total: f64 = weights.iter().sum();
    let mean = |(at, sizes): (usize, &Vec<f64>)| {
        let filled = sizes.iter().filter(|&&size| size > 0.0).count();
        (filled > 1).then(|| sums.iter().map(|tile| tile[at]).sum::<f64>() / total)
    };
    Ok(sizes.iter().enumerate().map(mean).collect())
}

/// `totals` holds the row's weighted distances to each cluster. A row that is alone gets 0.
fn of_row(totals: &[f64], sizes: &[f64], cluster: usize, weight: f64) -> f64 {
    // A weight above 1 stands for copies, which are the row's neighbours.
    let companions = sizes[cluster] - weight.min(1.0);
    let others = (0..sizes.len()).filter(|&other| other != cluster && sizes[other] > 0.0);
    let next = others.map(|other| totals[other] / sizes[other]).fold(f64::INFINITY, f64::min);
    let within = totals[cluster] / companions;
    let value = (next - within) / next.max(within);
    if companions > 0.0 && value.is_finite() { value } else { 0.0 }
}
