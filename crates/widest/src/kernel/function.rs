//! The kernel functions.

use std::sync::Arc;

/// A similarity K(x, z) between two rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Kernel {
    /// x·z.
    Linear,
    /// exp(−γ‖x − z‖²).
    Rbf {
        /// γ.
        gamma: f64,
    },
    /// (γ x·z + coef0)^degree.
    Polynomial {
        /// γ.
        gamma: f64,
        /// The constant term.
        coef0: f64,
        /// The power.
        degree: u32,
    },
    /// tanh(γ x·z + coef0).
    Sigmoid {
        /// γ.
        gamma: f64,
        /// The constant term.
        coef0: f64,
    },
    /// The features are kernel values already: column `j` is the value against training row `j`.
    Precomputed,
    /// A function of the user's. A model that has one cannot be saved.
    Custom(CustomKernel),
    /// exp(−γ‖x − z‖), which is less sensitive to γ than the RBF kernel.
    Exponential {
        /// γ.
        gamma: f64,
    },
}

type Function = dyn Fn(&[f64], &[f64]) -> f64 + Send + Sync;

/// A kernel function of the user's, made by [`Kernel::custom`].
#[derive(Clone)]
pub struct CustomKernel(pub(super) Arc<Function>);

impl PartialEq for CustomKernel {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for CustomKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("CustomKernel")
    }
}

impl Kernel {
    /// exp(−γ‖x − z‖²).
    pub fn rbf(gamma: f64) -> Self {
        Self::Rbf { gamma }
    }

    /// exp(−γ‖x − z‖).
    pub fn exponential(gamma: f64) -> Self {
        Self::Exponential { gamma }
    }

    /// (γ x·z + coef0)^degree.
    pub fn polynomial(gamma: f64, coef0: f64, degree: u32) -> Self {
        Self::Polynomial { gamma, coef0, degree }
    }

    /// tanh(γ x·z + coef0).
    pub fn sigmoid(gamma: f64, coef0: f64) -> Self {
        Self::Sigmoid { gamma, coef0 }
    }

    /// A symmetric function of two rows, each given with all its columns.
    pub fn custom(function: impl Fn(&[f64], &[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self::Custom(CustomKernel(Arc::new(function)))
    }

    /// The name that the `kernel` parameter gives it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Linear => "linear",
            Self::Rbf { .. } => "rbf",
            Self::Exponential { .. } => "exponential",
            Self::Polynomial { .. } => "poly",
            Self::Sigmoid { .. } => "sigmoid",
            Self::Precomputed => "precomputed",
            Self::Custom(_) => "custom",
        }
    }

    /// The inverse of [`Self::name`] and [`Self::numbers`], for the kernels that have one.
    pub(crate) fn named(name: &str, gamma: f64, coef0: f64, degree: u32) -> Option<Self> {
        let formulas = [
            Self::rbf(gamma),
            Self::exponential(gamma),
            Self::polynomial(gamma, coef0, degree),
            Self::sigmoid(gamma, coef0),
        ];
        formulas.into_iter().chain([Self::Linear, Self::Precomputed]).find(|k| k.name() == name)
    }

    /// γ, coef0 and the degree, where the kernel has them.
    pub(crate) fn numbers(&self) -> (Option<f64>, Option<f64>, Option<u32>) {
        match *self {
            Self::Rbf { gamma } | Self::Exponential { gamma } => (Some(gamma), None, None),
            Self::Polynomial { gamma, coef0, degree } => (Some(gamma), Some(coef0), Some(degree)),
            Self::Sigmoid { gamma, coef0 } => (Some(gamma), Some(coef0), None),
            _ => (None, None, None),
        }
    }

    /// For a kernel that falls with distance, 1 / d², where d is the distance at which it is 1 / e.
    pub(crate) fn inverse_squared_width(&self) -> Option<f64> {
        match *self {
            Self::Rbf { gamma } => Some(gamma),
            Self::Exponential { gamma } => Some(gamma * gamma),
            _ => None,
        }
    }

    /// Whether it is a function of distance alone, and so lies between 0 and 1.
    pub(crate) fn is_radial(&self) -> bool {
        self.inverse_squared_width().is_some()
    }

    /// Whether every Gram matrix of this kernel is positive semidefinite.
    pub(crate) fn is_always_definite(&self) -> bool {
        match self {
            Self::Linear | Self::Rbf { .. } | Self::Exponential { .. } => true,
            Self::Polynomial { coef0, .. } => *coef0 >= 0.0,
            _ => false,
        }
    }
}
