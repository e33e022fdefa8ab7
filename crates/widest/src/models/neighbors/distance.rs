//! The distances that decide: sums of differences in `f64`, which do not cancel.

use std::cmp::Ordering;

use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::data::Row;

/// Reduced distances that agree to this share are equal, so that rounding does not settle a tie.
const TIE: f64 = 1e-10;
/// The squared distance that rounding can put between two unit rows of one direction.
const UNIT_ROUNDING: f64 = 1e-28;

/// What the search adds up over the columns. That sum is the *reduced distance*, which ranks rows
/// as the distance does without a square root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Norm {
    /// Squared differences.
    Euclidean,
    /// Absolute differences.
    Manhattan,
    /// Squared differences of unit rows, which come to twice the cosine distance.
    Cosine,
}

impl Norm {
    pub(super) fn distance(self, reduced: f64) -> f64 {
        match self {
            Self::Euclidean => reduced.sqrt(),
            Self::Manhattan => reduced,
            Self::Cosine => 0.5 * reduced,
        }
    }

    /// The largest reduced distance that ties with this one.
    #[inline(always)]
    pub(super) fn tie_limit(self, reduced: f64) -> f64 {
        reduced + TIE * reduced + if self == Self::Cosine { UNIT_ROUNDING } else { 0.0 }
    }

    pub(super) fn term(self, difference: f64) -> f64 {
        if self == Self::Manhattan { term::<true>(difference) } else { term::<false>(difference) }
    }

    /// The reduced distance between two rows. Dense ones have the same length.
    pub(super) fn reduced_distance(self, level: Level, a: Row, b: Row) -> f64 {
        if self == Self::Manhattan {
            reduced_distance::<true>(level, a, b)
        } else {
            reduced_distance::<false>(level, a, b)
        }
    }
}

#[inline(always)]
pub(super) fn term<const ABSOLUTE: bool>(difference: f64) -> f64 {
    if ABSOLUTE { difference.abs() } else { difference * difference }
}

fn reduced_distance<const ABSOLUTE: bool>(level: Level, a: Row, b: Row) -> f64 {
    match (a, b) {
        (Row::Single(a), Row::Single(b)) => dense::<_, _, ABSOLUTE>(level, a, b),
        (Row::Double(a), Row::Double(b)) => dense::<_, _, ABSOLUTE>(level, a, b),
        (Row::Single(a), Row::Double(b)) | (Row::Double(b), Row::Single(a)) => {
            dense::<_, _, ABSOLUTE>(level, a, b)
        }
        (Row::Sparse(columns, values), Row::Single(row))
        | (Row::Single(row), Row::Sparse(columns, values)) => {
            mixed::<_, ABSOLUTE>(columns, values, row)
        }
        (Row::Sparse(columns, values), Row::Double(row))
        | (Row::Double(row), Row::Sparse(columns, values)) => {
            mixed::<_, ABSOLUTE>(columns, values, row)
        }
        (Row::Sparse(left, a), Row::Sparse(right, b)) => sparse::<ABSOLUTE>((left, a), (right, b)),
    }
}

fn dense<A: Real, B: Real, const ABSOLUTE: bool>(level: Level, a: &[A], b: &[B]) -> f64 {
    dispatch!(level, |simd| dense_in::<_, A, B, ABSOLUTE>(simd, a, b))
}

#[inline(always)]
fn dense_in<S: Simd, A: Real, B: Real, const ABSOLUTE: bool>(simd: S, a: &[A], b: &[B]) -> f64 {
    let lanes = f64::lanes::<S>();
    let zero = f64::splat(simd, 0.0);
    let (wide_a, wide_b) = (a.chunks_exact(4 * lanes), b.chunks_exact(4 * lanes));
    let mut sums = [zero; 4];
    let mut tail = 0.0;
    for (a, b) in wide_a.remainder().iter().zip(wide_b.remainder()) {
        tail += term::<ABSOLUTE>(a.widen() - b.widen());
    }
    for (a, b) in wide_a.zip(wide_b) {
        for (part, sum) in sums.iter_mut().enumerate() {
            let at = part * lanes;
            let gap = f64::minus(simd, widened(simd, &a[at..]), widened(simd, &b[at..]));
            *sum = match ABSOLUTE {
                true => f64::plus(simd, *sum, simd.abs_f64s(gap)),
                false => f64::fma(simd, gap, gap, *sum),
            };
        }
    }
    let halves = [f64::plus(simd, sums[0], sums[1]), f64::plus(simd, sums[2], sums[3])];
    f64::sum(simd, f64::plus(simd, halves[0], halves[1])) + tail
}

/// The vector at the start of `values`, in `f64`. It compiles to one instruction.
#[inline(always)]
fn widened<S: Simd, T: Real>(simd: S, values: &[T]) -> S::f64s {
    let values = &values[..f64::lanes::<S>()];
    let mut wide = [0.0; 8];
    for lane in 0..values.len() {
        wide[lane] = values[lane].widen();
    }
    f64::load(simd, &wide)
}

fn mixed<T: Real, const ABSOLUTE: bool>(columns: &[u32], values: &[f64], row: &[T]) -> f64 {
    let alone = |part: &[T]| part.iter().map(|value| term::<ABSOLUTE>(value.widen())).sum::<f64>();
    let mut sum = 0.0;
    let mut next = 0;
    for (&column, value) in columns.iter().zip(values) {
        let column = row.len().min(column as usize);
        sum += alone(&row[next..column]);
        sum += term::<ABSOLUTE>(value - row.get(column).map_or(0.0, |other| other.widen()));
        next = row.len().min(column + 1);
    }
    sum + alone(&row[next..])
}

fn sparse<const ABSOLUTE: bool>((left, a): (&[u32], &[f64]), (right, b): (&[u32], &[f64])) -> f64 {
    let mut i = 0;
    let mut j = 0;
    let mut sum = 0.0;
    while i < left.len() && j < right.len() {
        // Which side advances is a coin toss, so it is arithmetic and not a branch.
        let order = left[i].cmp(&right[j]);
        let from_a = order != Ordering::Greater;
        let from_b = order != Ordering::Less;
        sum += term::<ABSOLUTE>(a[i] * f64::from(from_a) - b[j] * f64::from(from_b));
        (i, j) = (i + usize::from(from_a), j + usize::from(from_b));
    }
    sum + a[i..].iter().chain(&b[j..]).map(|&value| term::<ABSOLUTE>(value)).sum::<f64>()
}
