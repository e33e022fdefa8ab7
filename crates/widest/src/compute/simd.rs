//! SIMD routines are written once, over [`Real`] and [`Simd`], and dispatched at run time.
//!
//! Everything between the dispatch and the vector operations must be `#[inline(always)]`, and
//! closures are not: code that is left out of line is compiled without the instruction set.

use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub, SubAssign};

use bytemuck::{Pod, cast};
pub(crate) use pulp::Simd;

use super::Lazy;
use super::exponential::exp2_above;

/// An instruction set that this machine has.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
}

impl Level {
    /// Every level that this machine has, the fastest last.
    pub(crate) fn available() -> Vec<Self> {
        let levels = [
            Some(Self::Portable),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Self::Avx512),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Self::Neon),
        ];
        levels.into_iter().flatten().collect()
    }

    /// The fastest level, unless `WIDEST_SIMD` names another that the machine has.
    pub(crate) fn best() -> Self {
        static BEST: Lazy<Level> = Lazy::new();
        *BEST.get_or_init(|| {
            let levels = Self::available();
            let wanted = std::env::var("WIDEST_SIMD").ok();
            let named = levels.iter().find(|level| wanted.as_deref() == Some(level.name()));
            *named.or(levels.last()).unwrap_or(&Self::Portable)
        })
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => "neon",
        }
    }

    /// How many values of `T` one vector holds.
    pub(crate) fn lanes<T: Real>(self) -> usize {
        dispatch!(self, |simd| lanes_of::<T, _>(simd))
    }
}

#[inline(always)]
fn lanes_of<T: Real, S: Simd>(_: S) -> usize {
    T::lanes::<S>()
}

/// Makes a closure `FnOnce` and nothing more. Any other kind is called through a shim, which the
/// compiler may leave out of line.
#[inline(always)]
pub(crate) fn as_fn_once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

/// Evaluates the body with `simd` bound to the level's instruction set, compiled for it.
///
/// The function that enables the instructions is declared at each use, so a profile names it after
/// the caller, as in `smo::run::avx2`. Through pulp's `vectorize`, all routines share one name.
macro_rules! dispatch {
    ($level:expr, |$simd:ident| $body:expr) => {
        match $level {
            $crate::compute::simd::Level::Portable => {
                let $simd = pulp::Scalar128b;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::compute::simd::Level::Avx2($simd) => {
                #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
                #[inline]
                fn avx2<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                let body = $crate::compute::simd::as_fn_once(
                    #[inline(always)]
                    || $body,
                );
                // SAFETY: pulp makes this level's token only on a processor with these features.
                #[allow(unsafe_code)]
                let result = unsafe { avx2(body) };
                result
            }
            #[cfg(target_arch = "x86_64")]
            $crate::compute::simd::Level::Avx512($simd) => {
                #[target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt")]
                #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl")]
                #[inline]
                fn avx512<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                let body = $crate::compute::simd::as_fn_once(
                    #[inline(always)]
                    || $body,
                );
                // SAFETY: pulp makes this level's token only on a processor with these features.
                #[allow(unsafe_code)]
                let result = unsafe { avx512(body) };
                result
            }
            #[cfg(target_arch = "aarch64")]
            $crate::compute::simd::Level::Neon($simd) => {
                #[target_feature(enable = "neon")]
                #[inline]
                fn neon<R>(body: impl FnOnce() -> R) -> R {
                    body()
                }
                let body = $crate::compute::simd::as_fn_once(
                    #[inline(always)]
                    || $body,
                );
                // SAFETY: pulp makes this level's token only on a processor with these features.
                #[allow(unsafe_code)]
                let result = unsafe { neon(body) };
                result
            }
        }
    };
}
pub(crate) use dispatch;

/// How many places [`Real::tag`] can tell apart.
pub(crate) const TAGS: usize = 1 << 12;

/// `f32` or `f64`, with its vectors at any instruction set.
pub(crate) trait Real:
    Pod
    + Debug
    + Default
    + From<u8>
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
{
    type Vector<S: Simd>: Pod;
    const ZERO: Self;
    const ONE: Self;
    /// The distance from 1 to the next value.
    const EPSILON: f64;
    const IS_SINGLE: bool = size_of::<Self>() == 4;

    fn narrow(value: f64) -> Self;
    fn widen(self) -> f64;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn over<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn larger<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn smaller<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    /// a·b + c.
    fn fma<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;
    /// `yes` in the lanes where a > b, `no` in the others.
    fn if_greater<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        yes: Self::Vector<S>,
        no: Self::Vector<S>,
    ) -> Self::Vector<S>;
    /// The square root.
    fn root<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;
    fn sum<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
    fn largest<S: Simd>(simd: S, a: Self::Vector<S>) -> Self;
    /// 2ˣ for x up to the overflow limit. Results too small to matter beside 1 are exactly zero,
    /// since products with them would be denormal, and slow.
    #[inline(always)]
    fn exp2<S: Simd>(simd: S, x: Self::Vector<S>) -> Self::Vector<S> {
        exp2_above::<Self, S, 1>(simd, [x], if Self::IS_SINGLE { -61 } else { -501 })[0]
    }
    /// The integer n nearest to x, and the number with n + `bias` in its exponent's bits. That is
    /// a power of two, or zero where n = −`bias`.
    fn round_and_raise<S: Simd>(
        simd: S,
        x: Self::Vector<S>,
        bias: f64,
    ) -> (Self::Vector<S>, Self::Vector<S>);

    /// The value whose bits, read as an integer, are `index`.
    fn from_index(index: usize) -> Self;
    /// The index that [`Self::tag`] put into this value.
    fn index(self) -> usize;

    /// Overwrites the lowest bits of each value with an index from [`Self::from_index`], below
    /// [`TAGS`]. A running maximum then finds a nearly largest value together with its place.
    #[inline(always)]
    fn tag<S: Simd>(simd: S, values: Self::Vector<S>, indices: Self::Vector<S>) -> Self::Vector<S> {
        let high = simd.not_u32s(cast(Self::splat(simd, Self::from_index(TAGS - 1))));
        cast(simd.or_u32s(simd.and_u32s(cast(values), high), cast(indices)))
    }

    #[inline(always)]
    fn lanes<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    /// The vector at the start of `values`.
    #[inline(always)]
    fn load<S: Simd>(_: S, values: &[Self]) -> Self::Vector<S> {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::lanes::<S>()]))
    }

    /// Writes a vector to the start of `values`.
    #[inline(always)]
    fn store<S: Simd>(_: S, values: &mut [Self], vector: Self::Vector<S>) {
        values[..Self::lanes::<S>()].copy_from_slice(bytemuck::cast_slice(&[vector]));
    }
}

macro_rules! binary {
    ($($name:ident = $op:ident),+) => {$(
        #[inline(always)]
        fn $name<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S> {
            simd.$op(a, b)
        }
    )+};
}

macro_rules! real {
    ($real:ident, $vector:ident, $raise:ident, $splat:ident, $fma:ident, $greater:ident,
     $select:ident, $root:ident, $sum:ident, $largest:ident; $($binary:tt)+) => {
        impl Real for $real {
            type Vector<S: Simd> = S::$vector;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const EPSILON: f64 = $real::EPSILON as f64;

            binary!($($binary)+);

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $real
            }
            #[inline(always)]
            fn from_index(index: usize) -> Self {
                $real::from_bits(index as _)
            }
            #[inline(always)]
            fn index(self) -> usize {
                self.to_bits() as usize % TAGS
            }
            #[inline(always)]
            fn widen(self) -> f64 {
                self as f64
            }
            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }
            #[inline(always)]
            fn fma<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fma(a, b, c)
            }
            #[inline(always)]
            fn if_greater<S: Simd>(
                simd: S, a: S::$vector, b: S::$vector, yes: S::$vector, no: S::$vector,
            ) -> S::$vector {
                simd.$select(simd.$greater(a, b), yes, no)
            }
            #[inline(always)]
            fn root<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$root(a)
            }
            #[inline(always)]
            fn sum<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$sum(a)
            }
            #[inline(always)]
            fn largest<S: Simd>(simd: S, a: S::$vector) -> Self {
                simd.$largest(a)
            }
            #[inline(always)]
            fn round_and_raise<S: Simd>(simd: S, x: S::$vector, bias: f64) -> (S::$vector, S::$vector) {
                $raise(simd, x, bias)
            }
        }
    };
}

real!(f32, f32s, raise_single, splat_f32s, mul_add_e_f32s, greater_than_f32s, select_f32s,
    sqrt_f32s, reduce_sum_f32s, reduce_max_f32s; plus = add_f32s, minus = sub_f32s,
    times = mul_f32s, over = div_f32s, larger = max_f32s, smaller = min_f32s);
real!(f64, f64s, raise_double, splat_f64s, mul_add_e_f64s, greater_than_f64s, select_f64s,
    sqrt_f64s, reduce_sum_f64s, reduce_max_f64s; plus = add_f64s, minus = sub_f64s,
    times = mul_f64s, over = div_f64s, larger = max_f64s, smaller = min_f64s);

#[inline(always)]
fn raise_single<S: Simd>(simd: S, x: S::f32s, bias: f64) -> (S::f32s, S::f32s) {
    // Adding this rounds x to an integer, which then sits in the low bits with the exponent's bias.
    let rounder = simd.splat_f32s(12_582_912.0 + bias as f32);
    let shifted = simd.add_f32s(x, rounder);
    let power = simd.wrapping_dyn_shl_u32s(cast(shifted), simd.splat_u32s(23));
    (simd.sub_f32s(shifted, rounder), cast(power))
}

#[inline(always)]
fn raise_double<S: Simd>(simd: S, x: S::f64s, bias: f64) -> (S::f64s, S::f64s) {
    let rounder = simd.splat_f64s(6_755_399_441_055_744.0);
    let whole = simd.sub_f64s(simd.add_f64s(x, rounder), rounder);
    // This puts the integer in the low bits of the upper word, where a 32-bit shift reaches it.
    let upper = simd.add_f64s(whole, simd.splat_f64s(1_572_864.0 + bias));
    (whole, cast(simd.wrapping_dyn_shl_u32s(cast(upper), simd.splat_u32s(20))))
}
