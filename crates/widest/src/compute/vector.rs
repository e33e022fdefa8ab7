//! Operations on slices, for use inside a SIMD dispatch.

use super::prefetch::{LINE, prefetch_at};
use super::simd::{Real, Simd};

/// Σ aᵢbᵢ over the length of `a`.
#[inline(always)]
pub(crate) fn dot<T: Real, S: Simd>(simd: S, a: &[T], b: &[T]) -> T {
    let b = &b[..a.len()];
    let lanes = T::lanes::<S>();
    let mut sums = [T::splat(simd, T::ZERO); 4];
    let (wide_a, wide_b) = (a.chunks_exact(4 * lanes), b.chunks_exact(4 * lanes));
    let (a, b) = (wide_a.remainder().chunks_exact(lanes), wide_b.remainder().chunks_exact(lanes));
    for (a, b) in wide_a.zip(wide_b) {
        for (part, sum) in sums.iter_mut().enumerate() {
            let at = part * lanes;
            *sum = T::fma(simd, T::load(simd, &a[at..]), T::load(simd, &b[at..]), *sum);
        }
    }
    let mut tail = T::ZERO;
    for (&a, &b) in a.remainder().iter().zip(b.remainder()) {
        tail += a * b;
    }
    for (a, b) in a.zip(b) {
        sums[0] = T::fma(simd, T::load(simd, a), T::load(simd, b), sums[0]);
    }
    let halves = [T::plus(simd, sums[0], sums[1]), T::plus(simd, sums[2], sums[3])];
    T::sum(simd, T::plus(simd, halves[0], halves[1])) + tail
}

/// y += scale · x over the length of `y`.
#[inline(always)]
pub(crate) fn add_scaled<T: Real, S: Simd>(simd: S, y: &mut [T], scale: T, x: &[T]) {
    let lanes = T::lanes::<S>();
    let factor = T::splat(simd, scale);
    let mut x = x[..y.len()].chunks_exact(lanes);
    let mut y = y.chunks_exact_mut(lanes);
    for (y, x) in (&mut y).zip(&mut x) {
        T::store(simd, y, T::fma(simd, factor, T::load(simd, x), T::load(simd, y)));
    }
    for (y, &x) in y.into_remainder().iter_mut().zip(x.remainder()) {
        *y += scale * x;
    }
}

/// out += Σ factor × row, from column `first` on, summed in f64. The compiler vectorises it.
#[inline(always)]
pub(crate) fn add_rows<T: Real, S: Simd>(
    _: S,
    rows: &[(&[T], f64)],
    first: usize,
    out: &mut [f64],
) {
    const RUN: usize = 16;
    let (fours, rest) = rows.as_chunks::<4>();
    let length = out.len();
    let (lines, end) = out.as_chunks_mut::<RUN>();
    for (group, [(a, fa), (b, fb), (c, fc), (d, fd)]) in fours.iter().enumerate() {
        let factors = [*fa, *fb, *fc, *fd];
        let [a, b, c, d] = [a, b, c, d].map(|row| row[first..][..length].as_chunks::<RUN>());
        // The rows lie far apart, and are too short for the processor to start fetching ahead.
        let next =
            fours.get(group + 1).unwrap_or(&fours[group]).map(|(row, _)| row[first..].as_ptr());
        for (line, out) in lines.iter_mut().enumerate().take(a.0.len()) {
            for row in next {
                for offset in (0..RUN).step_by(LINE / size_of::<T>()) {
                    prefetch_at(row.wrapping_add(line * RUN + offset));
                }
            }
            let (a, b, c, d) = (a.0[line], b.0[line], c.0[line], d.0[line]);
            for at in 0..RUN {
                out[at] += sum_of_four(factors, [a[at], b[at], c[at], d[at]]);
            }
        }
        for (at, out) in end.iter_mut().enumerate() {
            *out += sum_of_four(factors, [a.1[at], b.1[at], c.1[at], d.1[at]]);
        }
    }
    for &(row, factor) in rest {
        for (out, value) in out.iter_mut().zip(&row[first..]) {
            *out += factor * value.widen();
        }
    }
}

#[inline(always)]
fn sum_of_four<T: Real>(factors: [f64; 4], values: [T; 4]) -> f64 {
    (factors[0] * values[0].widen() + factors[1] * values[1].widen())
        + (factors[2] * values[2].widen() + factors[3] * values[3].widen())
}

/// How many columns make a parallel task of [`add_rows`] with so many rows: enough values to be
/// worth one, in runs of many cache lines.
pub(crate) fn columns_per_task(rows: usize) -> usize {
    const TASK_VALUES: usize = 1 << 16;
    (TASK_VALUES / rows.max(1)).max(1).next_multiple_of(1024)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::simd::{Level, dispatch};

    fn exp2_error<T: Real, S: Simd>(simd: S, x: f64) -> f64 {
        let x = T::narrow(x);
        let value = T::largest(simd, T::exp2(simd, T::splat(simd, x))).widen();
        (value / x.widen().exp2() - 1.0).abs() / T::EPSILON
    }

    #[test]
    fn exp2_is_right_to_rounding_at_every_level() {
        for level in Level::available() {
            for x in (-5900..5900).map(|step| f64::from(step) * 0.01003) {
                assert!(dispatch!(level, |simd| exp2_error::<f32, _>(simd, x)) < 1.5, "{x}");
                assert!(dispatch!(level, |simd| exp2_error::<f64, _>(simd, 8.0 * x)) < 1.5, "{x}");
            }
        }
    }

    #[test]
    fn slice_operations_match_plain_loops_at_awkward_lengths() {
        for level in Level::available() {
            for length in 0..80 {
                let a: Vec<f32> = (0..length).map(|i| (i % 7) as f32 - 3.0).collect();
                let mut b: Vec<f32> = (0..length).map(|i| (i % 5) as f32).collect();
                let product: f32 = a.iter().zip(&b).map(|(a, b)| a * b).sum();
                let sum: Vec<f32> = a.iter().zip(&b).map(|(a, b)| b + 2.0 * a).collect();
                assert_eq!(dispatch!(level, |simd| dot(simd, &a, &b)), product);
                dispatch!(level, |simd| add_scaled(simd, &mut b, 2.0, &a));
                assert_eq!(b, sum);
            }
        }
    }
}
