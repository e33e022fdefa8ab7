//! What a hidden unit does to its sum.

use std::f64::consts::LOG2_E;

use crate::compute::simd::{Level, Real, Simd, dispatch};

choices! {
    /// What a hidden unit does to its sum.
    Activation {
        /// max(0, x).
        Relu = "relu",
        /// tanh x.
        Tanh = "tanh",
        /// 1 / (1 + e⁻ˣ).
        Logistic = "logistic",
        /// x, which makes the network linear.
        Identity = "identity",
    }
}

impl Activation {
    pub(super) fn apply<T: Real>(self, level: Level, values: &mut [T]) {
        dispatch!(level, |simd| match self {
            Self::Relu =>
                values.iter_mut().for_each(|v| *v = if *v < T::ZERO { T::ZERO } else { *v }),
            Self::Tanh => sigmoid(simd, values, 2.0, -1.0),
            Self::Logistic => sigmoid(simd, values, 1.0, 0.0),
            Self::Identity => {}
        });
    }

    /// Multiplies each delta by the unit's slope, which follows from its output over `scale`.
    pub(super) fn backward<T: Real>(self, level: Level, outputs: &[T], scale: T, deltas: &mut [T]) {
        // With the choice outside them, the loops are vectorised.
        dispatch!(level, |_simd| {
            let pairs = deltas.iter_mut().zip(outputs);
            let unscale = T::ONE / scale;
            match self {
                Self::Relu => {
                    for (delta, &output) in pairs {
                        *delta *= if output > T::ZERO { T::ONE } else { T::ZERO };
                    }
                }
                Self::Tanh => {
                    for (delta, &output) in pairs {
                        *delta *= T::ONE - (output * unscale) * (output * unscale);
                    }
                }
                Self::Logistic => {
                    for (delta, &output) in pairs {
                        *delta *= output * unscale * (T::ONE - output * unscale);
                    }
                }
                Self::Identity => {}
            }
        });
    }
}

/// x ← height / (1 + e^(−height·x)) + floor.
#[inline(always)]
fn sigmoid<T: Real, S: Simd>(simd: S, values: &mut [T], height: f64, floor: f64) {
    let mut vectors = values.chunks_exact_mut(T::lanes::<S>());
    for values in &mut vectors {
        sigmoid_vector(simd, values, height, floor);
    }
    let rest = vectors.into_remainder();
    let mut last = [T::ZERO; 16];
    last[..rest.len()].copy_from_slice(rest);
    sigmoid_vector(simd, &mut last, height, floor);
    rest.copy_from_slice(&last[..rest.len()]);
}

#[inline(always)]
fn sigmoid_vector<T: Real, S: Simd>(simd: S, values: &mut [T], height: f64, floor: f64) {
    let power = T::times(simd, T::load(simd, values), T::splat(simd, T::narrow(-height * LOG2_E)));
    let odds = T::exp2(simd, T::smaller(simd, power, T::splat(simd, T::narrow(60.0))));
    let below = T::plus(simd, T::splat(simd, T::ONE), odds);
    let share = T::over(simd, T::splat(simd, T::narrow(height)), below);
    T::store(simd, values, T::plus(simd, share, T::splat(simd, T::narrow(floor))));
}
