//! A row's gradient, curvature and count as one integer, so that one addition sums all three.
//!
//! Sums of integers do not depend on their order, and a sibling's histogram follows exactly by
//! subtraction. They only choose the splits: leaf values come from the gradients themselves.

use super::loss::Totals;

/// The count has at most this many bits, unless leaves must be very large.
const COUNT_BITS: u32 = 16;

/// Either other field has at most this many, so that it converts to `i32`.
const FIELD_BITS: u32 = 30;

/// The share of a field that sums may fill. The rest is room for rounding.
const FILL: f64 = 0.875;

/// Where the fields are: the gradient lowest and signed, then the curvature, and the count highest.
///
/// A count past its field wraps, and so can only look too small. That refuses a rare split of a very
/// large node, and never allows a leaf of too few rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Packing {
    gradient_bits: u32,
    curvature_bits: u32,
    count_bits: u32,
    /// Whether there are so many rows that each gets few steps, and must be rounded at random for
    /// the sums to be right on average.
    dithers: bool,
    /// Whether weights are small whole numbers. A row is then rounded before it is weighted, and
    /// counts exactly as its copies would.
    whole_weights: bool,
}

/// The integer steps in one unit of gradient and in one of curvature.
#[derive(Clone, Copy, Debug)]
pub(super) struct Scales {
    pub(super) gradient: f32,
    pub(super) curvature: f32,
}

/// The fields of a sum.
#[derive(Clone, Copy)]
pub(super) struct Unpacked {
    pub(super) gradient: i32,
    pub(super) curvature: i32,
    pub(super) count: i32,
}

impl Packing {
    /// `copies` is the total weight, if all weights are whole.
    pub(super) fn new(rows: usize, copies: Option<usize>, least_rows: usize) -> Self {
        let bits = |count: usize| count.max(1).ilog2() + 1;
        let copies = copies.filter(|&copies| bits(copies) <= COUNT_BITS);
        let needed = bits(copies.unwrap_or(rows).max(rows));
        let count_bits = needed.min(COUNT_BITS.max(bits(least_rows) + 8)).min(FIELD_BITS);
        Self {
            gradient_bits: (64 - count_bits).div_ceil(2).min(FIELD_BITS),
            curvature_bits: ((64 - count_bits) / 2).min(FIELD_BITS),
            count_bits,
            dithers: needed > COUNT_BITS,
            whole_weights: copies.is_some(),
        }
    }

    /// Whether the count of so many rows is exact.
    pub(super) fn counts(&self, rows: usize) -> bool {
        rows >> self.count_bits == 0
    }

    /// The finest scales at which no sum of these rows overflows.
    pub(super) fn scales(&self, totals: &Totals) -> Scales {
        let scale = |bits: u32, most: f64| {
            let exact = (FILL * f64::from(1u32 << bits) / most.max(1e-12)) as f32;
            // Few digits, so that the rounding in the totals does not reach it.
            f32::from_bits(exact.to_bits() & 0xFFF8_0000)
        };
        // The larger of the sums of the positive gradients and of the negative ones.
        let most = (totals.magnitude + totals.gradient.abs()) / 2.0;
        Scales {
            gradient: scale(self.gradient_bits - 1, most),
            curvature: scale(self.curvature_bits, totals.curvature),
        }
    }

    /// Packs rows with these unweighted gradients and curvatures.
    #[inline(always)]
    pub(super) fn pack(
        &self,
        scales: Scales,
        [gradients, curvatures, weights]: [&[f32]; 3],
        seed: u32,
        packed: &mut [u64],
    ) {
        let one_row = 1u64 << (64 - self.count_bits);
        let spread = if self.dithers { 1.0 / 65536.0 } else { 0.0 };
        let rows = packed.iter_mut().zip(gradients).zip(curvatures).zip(weights);
        for (at, (((packed, gradient), curvature), &weight)) in rows.enumerate() {
            let random = mix(seed.wrapping_add(at as u32));
            let (before, after) = if self.whole_weights { (1.0, weight) } else { (weight, 1.0) };
            let round = |steps: f32, dither: i16| {
                let rounded = (steps * before + f32::from(dither) * spread).round_ties_even();
                whole(f64::from(rounded) * f64::from(after))
            };
            let gradient = round(gradient * scales.gradient, random as i16);
            let curvature = round(curvature * scales.curvature, (random >> 16) as i16);
            *packed = (one_row | curvature << self.gradient_bits).wrapping_add(gradient);
        }
    }

    #[inline(always)]
    pub(super) fn unpack(&self, sum: u64) -> Unpacked {
        let [first, second] = bytemuck::cast(sum);
        self.unpack_halves(first, second)
    }

    /// Unpacks a sum from its halves in memory. A loop without 64-bit values gets twice the lanes.
    #[inline(always)]
    pub(super) fn unpack_halves(&self, first: u32, second: u32) -> Unpacked {
        let [low, high] =
            if cfg!(target_endian = "big") { [second, first] } else { [first, second] };
        let spare = 32 - self.gradient_bits;
        let gradient = (low << spare) as i32 >> spare;
        // A negative gradient has borrowed 1 from the curvature, and if that is 0, from the count.
        let above = (high << spare | low >> self.gradient_bits) as i32;
        Unpacked {
            gradient,
            curvature: above.wrapping_sub(gradient >> 31) & ((1 << self.curvature_bits) - 1),
            count: (high.wrapping_add(1) >> (32 - self.count_bits)) as i32,
        }
    }

    /// What is left of one count after another is taken off.
    #[inline(always)]
    pub(super) fn count_less(&self, all: i32, some: i32) -> i32 {
        (all - some) & ((1 << self.count_bits) - 1)
    }
}

/// A whole number in two's complement. Unlike a cast, which saturates, this is vectorised.
#[inline(always)]
fn whole(value: f64) -> u64 {
    // Adding this leaves the number in the low bits.
    const SHIFTER: f64 = (3u64 << 51) as f64;
    (value + SHIFTER).to_bits().wrapping_sub(SHIFTER.to_bits())
}

/// Scrambles 32 bits, with operations that every vector unit has.
#[inline(always)]
pub(super) fn mix(value: u32) -> u32 {
    let mixed = (value ^ value >> 16).wrapping_mul(0x9E37_79B1);
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x85EB_CA77);
    mixed ^ mixed >> 16
}
