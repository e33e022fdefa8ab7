//! The rows from which k-means starts.

use super::centres::Centres;
use super::lloyd::WeightedPoints;
use crate::compute::random::{Rng, RngExt};
use crate::compute::simd::dispatch;
use crate::{Context, Result};

/// Rows drawn by weight, none twice until all have been.
pub(super) fn random_rows(weighted: &WeightedPoints, count: usize, random: &mut Rng) -> Vec<usize> {
    // Sorting by exponential draws at the rates of the weights samples without replacement
    // (Efraimidis and Spirakis, 2006).
    let present = (0..weighted.weights.len()).filter(|&row| weighted.weights[row] > 0.0);
    let draw_time = |row: usize| (-random.random::<f64>().ln() / weighted.weights[row], row);
    let mut times = Vec::from_iter(present.map(draw_time));
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times.iter().cycle().take(count).map(|&(_, row)| row).collect()
}

/// Greedy k-means++ (Arthur and Vassilvitskii, 2007). A few rows are drawn by weight times squared
/// distance to the nearest seed, and the one that lowers the inertia most is the next seed.
pub(super) fn kmeans_plus_plus(
    weighted: &WeightedPoints,
    count: usize,
    random: &mut Rng,
    cx: &Context,
) -> Result<Vec<usize>> {
    let weights = weighted.weights;
    let trials = 2 + (count as f64).ln() as usize;
    let mut seeds = Vec::new();
    let mut nearest = vec![f64::INFINITY; weights.len()];
    let mut cumulative = Vec::with_capacity(weights.len());
    while seeds.len() < count {
        let mut total = 0.0;
        let first = seeds.is_empty();
        cumulative.clear();
        cumulative.extend(weights.iter().zip(&nearest).map(|(weight, distance)| {
            total += if first { *weight } else { weight * distance };
            total
        }));
        if total == 0.0 || !total.is_finite() {
            // Every row is a seed already.
            seeds.resize(count, seeds.first().copied().unwrap_or(0));
            break;
        }
        let draw = |_| {
            let goal = random.random::<f64>() * total;
            cumulative.partition_point(|&sum| sum <= goal && sum < total)
        };
        let drawn = Vec::from_iter((0..if first { 1 } else { trials }).map(draw));
        let candidates = weighted.points.centres(weighted.points.rows(&drawn), cx)?;
        let found =
            cx.map(weighted.blocks.len(), |at| gains(weighted, at, &candidates, &nearest, cx));
        cx.check()?;
        let gain = |trial: usize| found.iter().map(|block| block[trial].0).sum::<f64>();
        // The margin keeps rounding from choosing between two that tie.
        let better =
            |best, trial| if gain(trial) > gain(best) * (1.0 + 1e-9) { trial } else { best };
        let best = (1..drawn.len()).fold(0, better);
        for &(row, distance) in found.iter().flat_map(|block| &block[best].1) {
            nearest[row] = distance;
        }
        seeds.push(drawn[best]);
    }
    Ok(seeds)
}

/// For each candidate, the inertia that it saves in one block, and the rows that it is nearest to.
fn gains(
    weighted: &WeightedPoints,
    block: usize,
    candidates: &Centres,
    nearest: &[f64],
    cx: &Context,
) -> Vec<(f64, Vec<(usize, f64)>)> {
    let block = &weighted.blocks[block];
    let lanes = candidates.packed_rows.lanes();
    let mut gains = vec![(0.0, Vec::new()); candidates.count()];
    candidates.for_each_tile(&block.converted, &block.ids(), &mut |ids, lower_bounds| {
        dispatch!(cx.simd, |simd| {
            for (&id, lower_bounds) in ids.iter().zip(lower_bounds.chunks(lanes)) {
                let row = block.first + id as usize;
                for (trial, ((gain, won), &lower_bound)) in
                    gains.iter_mut().zip(lower_bounds).enumerate()
                {
                    if f64::from(lower_bound) < nearest[row] {
                        let distance =
                            candidates.exact(simd, weighted.points.features.row(row), trial);
                        if distance < nearest[row] {
                            *gain += weighted.weights[row] * (nearest[row] - distance);
                            won.push((row, distance));
                        }
                    }
                }
            }
        })
    });
    gains
}
