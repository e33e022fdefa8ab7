//! What a split gains, by the second-order model of the loss.
//!
//! A leaf with gradient G and curvature H takes the Newton step −G / (H + λ), which lowers the loss
//! by half of G² / (H + λ). A gain is the children's sum of that ratio less their parent's.

use super::packing::{Packing, Scales, Unpacked};

/// The gain of a split that is not allowed. It is above nothing, and stays so in a sum.
const REFUSED: f32 = f32::NAN;

/// A gain below this share of the node's ratio is rounding.
const ROUNDING: f64 = 1e-9;

/// What a leaf needs, and its penalty.
#[derive(Clone, Copy, Debug)]
pub(super) struct LeafLimits {
    pub(super) least_rows: usize,
    pub(super) least_curvature: f64,
    pub(super) penalty: f64,
}

/// The range that monotonic constraints leave for the steps of a node and all below it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Bounds {
    pub(super) const NONE: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY };

    #[inline(always)]
    pub(super) fn clamp(self, step: f64) -> f64 {
        step.max(self.low).min(self.high)
    }

    /// The children's, given their steps. `sign` is 1 if the right one may not be lower, −1 if it
    /// may not be higher, and else 0.
    pub(super) fn divide(self, [left, right]: [f64; 2], sign: i8) -> [Self; 2] {
        let middle = left.midpoint(right);
        let (lower, upper) = (Self { high: middle, ..self }, Self { low: middle, ..self });
        match sign {
            0 => [self, self],
            1 => [lower, upper],
            _ => [upper, lower],
        }
    }
}

/// Scores the splits of one node for one output. Sums are in integer steps, and gains in the
/// loss's units.
#[derive(Clone, Copy)]
pub(super) struct GainScorer {
    pub(super) packing: Packing,
    pub(super) scales: Scales,
    pub(super) total: Unpacked,
    pub(super) least_rows: i32,
    least_curvature: i32,
    penalty: f32,
    /// G / (H + 2λ), the factor of the part of a gain that varies, and the part that does not.
    slope: f32,
    factor: f32,
    constant: f32,
}

impl GainScorer {
    pub(super) fn new(packing: Packing, scales: Scales, total: u64, limits: &LeafLimits) -> Self {
        let total = packing.unpack(total);
        let steps = f64::from(scales.curvature);
        let gradient = f64::from(total.gradient);
        let curvature = f64::from(total.curvature);
        // A leaf that may have no curvature needs some penalty, not to divide by zero.
        let floor = if limits.least_curvature > 0.0 { 0.0 } else { 1.0 };
        let penalty = (limits.penalty * steps).clamp(floor, 1e18);
        let both = (curvature + 2.0 * penalty).max(1.0);
        let unit = steps / f64::from(scales.gradient).powi(2);
        let parent = gradient * gradient / (curvature + penalty).max(1.0);
        Self {
            packing,
            scales,
            total,
            least_rows: limits.least_rows.min(i32::MAX as usize) as i32,
            least_curvature: (limits.least_curvature * steps).ceil() as i32,
            penalty: penalty as f32,
            slope: (gradient / both) as f32,
            factor: (unit * both) as f32,
            constant: (unit * (gradient * gradient / both - parent * (1.0 + ROUNDING))) as f32,
        }
    }

    /// All ones if a child has too few rows or too little curvature, and else zero.
    #[inline(always)]
    fn refusal(&self, left: Unpacked) -> u32 {
        let right_count = self.packing.count_less(self.total.count, left.count);
        let right_curvature = self.total.curvature - left.curvature;
        let spare_rows = left.count.min(right_count).wrapping_sub(self.least_rows);
        let spare_curvature =
            left.curvature.min(right_curvature).wrapping_sub(self.least_curvature);
        ((spare_rows | spare_curvature) >> 31) as u32
    }

    /// The gain of the split with this sum on its left. It is arranged so that nothing large
    /// cancels, and single precision is enough.
    #[inline(always)]
    pub(super) fn gain(&self, left: Unpacked) -> f32 {
        let left_curvature = left.curvature as f32 + self.penalty;
        let right_curvature = (self.total.curvature - left.curvature) as f32 + self.penalty;
        let excess = left.gradient as f32 - self.slope * left_curvature;
        let varying = excess * excess / (left_curvature * right_curvature);
        // All ones are a NaN. With a choice here, the compiler uses vectors of half the width.
        f32::from_bits((varying * self.factor + self.constant).to_bits() | self.refusal(left))
    }

    /// The gain when steps must stay within bounds, and be ordered as `sign` says.
    #[inline(always)]
    pub(super) fn bounded_gain(&self, left: u64, bounds: Bounds, sign: f64) -> f32 {
        let left = self.packing.unpack(left);
        let (left_step, left_fall) = self.leaf(left.gradient, left.curvature, bounds);
        let (right_step, right_fall) = self.right_leaf(left, bounds);
        let (_, fall) = self.leaf(self.total.gradient, self.total.curvature, bounds);
        let gain = left_fall + right_fall - fall - ROUNDING * fall.abs();
        let is_ordered = sign * (right_step - left_step) >= 0.0;
        if (self.refusal(left) == 0) & is_ordered { gain as f32 } else { REFUSED }
    }

    /// The two children's steps.
    pub(super) fn steps(&self, left: u64, bounds: Bounds) -> [f64; 2] {
        let left = self.packing.unpack(left);
        [self.leaf(left.gradient, left.curvature, bounds).0, self.right_leaf(left, bounds).0]
    }

    #[inline(always)]
    fn right_leaf(&self, left: Unpacked, bounds: Bounds) -> (f64, f64) {
        let Unpacked { gradient, curvature, .. } = self.total;
        self.leaf(gradient - left.gradient, curvature - left.curvature, bounds)
    }

    /// A leaf's step, and twice the fall in loss that it brings.
    #[inline(always)]
    fn leaf(&self, gradient: i32, curvature: i32, bounds: Bounds) -> (f64, f64) {
        let gradient = f64::from(gradient) * f64::from(self.scales.gradient).recip();
        let curvature = (f64::from(curvature) + f64::from(self.penalty))
            * f64::from(self.scales.curvature).recip();
        let step = bounds.clamp(-gradient / curvature);
        (step, -step * (2.0 * gradient + curvature * step))
    }

    /// Whether a split of a node of `rows` rows sends more of them left than right.
    pub(super) fn left_is_larger(&self, left: u64, rows: usize) -> bool {
        let left = self.packing.unpack(left);
        match self.packing.counts(rows) {
            true => 2 * left.count as usize > rows,
            false => left.curvature > self.total.curvature / 2,
        }
    }
}
