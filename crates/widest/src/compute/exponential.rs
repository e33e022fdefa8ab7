//! The vector exponential.

use super::simd::{Real, Simd};

/// The Taylor coefficients of 2ˣ.
const SERIES: [f64; 14] = {
    let mut series = [1.0; 14];
    let mut power = 1;
    while power < series.len() {
        series[power] = series[power - 1] * std::f64::consts::LN_2 / power as f64;
        power += 1;
    }
    series
};

/// The series to x⁷, with x⁷ replaced by its nearest lower terms on [−½, ½] (by Chebyshev's T₇).
const SHORT_SERIES: [f64; 7] = {
    let [c0, c1, c2, c3, c4, c5, c6, c7, ..] = SERIES;
    [c0, c1 + c7 * 7.0 / 4096.0, c2, c3 - c7 * 7.0 / 128.0, c4, c5 + c7 * 7.0 / 16.0, c6]
};

/// 2ˣ for x up to the overflow limit, and exactly zero where x rounds to `floor` or less, which must
/// be a normal exponent. One vector is a long chain of dependent operations, so several run interleaved.
#[inline(always)]
pub(crate) fn exp2_above<T: Real, S: Simd, const N: usize>(
    simd: S,
    x: [T::Vector<S>; N],
    floor: i32,
) -> [T::Vector<S>; N] {
    exp2::<T, S, N, false>(simd, x, floor)
}

/// [`exp2_above`] less 1, with all its digits where x is near zero.
#[inline(always)]
pub(crate) fn exp2_less_one<T: Real, S: Simd, const N: usize>(
    simd: S,
    x: [T::Vector<S>; N],
    floor: i32,
) -> [T::Vector<S>; N] {
    exp2::<T, S, N, true>(simd, x, floor)
}

#[inline(always)]
fn exp2<T: Real, S: Simd, const N: usize, const LESS_ONE: bool>(
    simd: S,
    mut x: [T::Vector<S>; N],
    floor: i32,
) -> [T::Vector<S>; N] {
    let series: &[f64] = if T::IS_SINGLE { &SHORT_SERIES } else { &SERIES };
    let zero = T::splat(simd, T::ZERO);
    // The scales count their exponent from the floor, which makes the lowest zero at no cost. The
    // coefficients carry the rest of the exponent's bias.
    let rest = floor + if T::IS_SINGLE { 127 } else { 1023 };
    let rest = f64::from_bits(((1023 + rest) as u64) << 52);
    let coefficient = |power: usize| T::narrow(series[power] * rest);
    let least = T::splat(simd, T::narrow(floor.into()));
    let mut scales = [zero; N];
    for at in 0..N {
        let clamped = T::larger(simd, least, x[at]);
        let (whole, scale) = T::round_and_raise(simd, clamped, -f64::from(floor));
        scales[at] = scale;
        x[at] = T::minus(simd, clamped, whole);
    }
    let mut values = [T::splat(simd, coefficient(series.len() - 1)); N];
    for power in (usize::from(LESS_ONE)..series.len() - 1).rev() {
        for at in 0..N {
            values[at] = T::fma(simd, values[at], x[at], T::splat(simd, coefficient(power)));
        }
    }
    for at in 0..N {
        values[at] = if LESS_ONE {
            // The series' constant term meets the −1 first, and near zero they cancel exactly.
            let constant = T::splat(simd, coefficient(0));
            let constant = T::fma(simd, constant, scales[at], T::splat(simd, -T::ONE));
            T::fma(simd, T::times(simd, values[at], x[at]), scales[at], constant)
        } else {
            T::times(simd, values[at], scales[at])
        };
    }
    values
}
