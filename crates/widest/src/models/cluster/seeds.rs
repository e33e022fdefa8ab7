//! The rows from which k-means starts.

use super::centres::Centres;
use super::lloyd::Sample;
use crate::compute::random::{Rng, RngExt};
use crate::compute::simd::dispatch;
use crate::{Context, Result};

/// Rows drawn by weight, none twice until all have been.
pub(super) fn random_rows(sample: &Sample, count: usize, random: &mut Rng) -> Vec<usize> {
    // Each row rings after a time that is exponential at the rate of its weight.
    let present = (0..sample.weights.len()).filter(|&row| sample.weights[row] > 0.0);
    let ring = |row: usize| (-random.random::<f64>().ln() / sample.weights[row], row);
    let mut times = Vec::from_iter(present.map(ring));
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times.iter().cycle().take(count).map(|&(_, row)| row).collect()
}

/// Greedy k-means++ (Arthur and Vassilvitskii, 2007). A few rows are drawn by weight times squared
/// distance to the nearest seed, and the one that lowers the inertia most is the next seed.
pub(super) fn spread_rows(
    sample: &Sample,
    count: usize,
    random: &mut Rng,
    cx: &Context,
) -> Result<Vec<usize>> {
    let (weights, trials) = (sample.weights, 2 + (count as f64).ln() as usize);
    let (mut seeds, mut nearest) = (Vec::new(), vec![f64::INFINITY; weights.len()]);
    let mut cumulative = Vec::with_capacity(weights.len());
    while seeds.len() < count {
        let (mut total, first) = (0.0, seeds.is_empty());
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
        let candidates = sample.cloud.centres(sample.cloud.rows(&drawn), cx)?;
        let found = cx.map(sample.blocks.len(), |at| gains(sample, at, &candidates, &nearest, cx));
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
    sample: &Sample,
    block: usize,
    candidates: &Centres,
    nearest: &[f64],
    cx: &Context,
) -> Vec<(f64, Vec<(usize, f64)>)> {
    let (block, lanes) = (&sample.blocks[block], candidates.targets.lanes());
    let mut gains = vec![(0.0, Vec::new()); candidates.count()];
    candidates.for_each_tile(&block.placed, &block.ids(), &mut |ids, floors| {
        dispatch!(cx.simd, |simd| for (&id, floors) in ids.iter().zip(floors.chunks(lanes)) {
            let row = block.first + id as usize;
            for (trial, ((gain, won), &floor)) in gains.iter_mut().zip(floors).enumerate() {
                if f64::from(floor) < nearest[row] {
                    let distance = candidates.exact(simd, sample.cloud.features.row(row), trial);
                    if distance < nearest[row] {
                        *gain += sample.weights[row] * (nearest[row] - distance);
                        won.push((row, distance));
                    }
                }
            }
        })
    });
    gains
}
