//! The members' weights, from their scores on held-out rows.

use crate::Context;
use crate::models::shared::held_out_loss::HeldOutLoss;
use crate::models::shared::selection::greedy_selection;

const STEPS: usize = 25;

/// Over many rows and classes there are fewer steps: as many as read this many scores of a member.
const MOST_SCORES: usize = 1 << 23;

/// One member is as good as the blend if its loss is higher by less than this share.
const LEAST_GAIN: f64 = 0.002;

/// The range of the factor on the blend's log odds, and the ridge penalty that holds it near 1,
/// against a sum over the rows.
const SHARPNESS: [f64; 2] = [0.5, 1.5];
const SHARPNESS_PENALTY: f64 = 10.0;
const SHARPNESS_STEPS: usize = 12;

pub(super) struct Blend {
    /// They add up to 1.
    pub(super) weights: Vec<f64>,
    /// Multiplies the weighted mean of the members' log odds. It is the inverse of a temperature.
    pub(super) sharpness: f64,
}

impl Blend {
    /// `losses` are those of the members' own `scores`.
    pub(super) fn choose(
        held_out: &HeldOutLoss,
        scores: &[&[f32]],
        losses: &[f64],
        cx: &Context,
    ) -> Self {
        let steps = (MOST_SCORES / scores[0].len()).clamp(4, STEPS);
        let (weights, loss) = greedy_selection(held_out, scores, vec![0; scores.len()], steps, cx);
        let best = (0..losses.len()).min_by(|&a, &b| losses[a].total_cmp(&losses[b])).unwrap_or(0);
        if losses[best] <= (1.0 + LEAST_GAIN) * loss {
            let weights = (0..losses.len()).map(|member| f64::from(member == best)).collect();
            return Self { weights, sharpness: 1.0 };
        }
        let means = Self { weights: weights.clone(), sharpness: 1.0 }.scores(scores);
        let penalty = SHARPNESS_PENALTY / held_out.effective_rows();
        let cost = |factor: f64| {
            held_out.of(means.iter().map(|mean| factor * mean), cx)
                + 0.5 * penalty * (factor - 1.0).powi(2)
        };
        // The cost is convex, so the third of the range beyond the higher of two points can go.
        let [mut low, mut high] = SHARPNESS;
        for _ in 0..SHARPNESS_STEPS {
            let third = (high - low) / 3.0;
            if cost(low + third) < cost(high - third) { high -= third } else { low += third }
        }
        Self { weights, sharpness: low.midpoint(high) }
    }

    /// The blend's log odds, given the members'.
    pub(super) fn scores(&self, members: &[&[f32]]) -> Vec<f64> {
        let mut sums = vec![0.0; members[0].len()];
        for (scores, weight) in members.iter().zip(&self.weights) {
            let factor = self.sharpness * weight;
            sums.iter_mut()
                .zip(*scores)
                .for_each(|(sum, &score)| *sum += factor * f64::from(score));
        }
        sums
    }
}
