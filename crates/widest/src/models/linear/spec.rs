//! The problem that a penalised linear model solves, and a solver's answer to it.

use crate::compute::quasi_newton::Stop;
use crate::learn::{Parameter, Range, Settings, Value};

pub(crate) const FIT_INTERCEPT: Parameter = Parameter {
    name: "fit_intercept",
    help: "whether scores have a constant term",
    ranges: &[Range::Flag],
    default: Value::Flag(true),
    grid: &[],
};

pub(crate) const INTERCEPT_SCALING: Parameter = Parameter {
    name: "intercept_scaling",
    help: "penalises the intercept as the weight of a constant feature of this value",
    ranges: &[Range::None, Range::Positive],
    default: Value::None,
    grid: &[],
};

pub(crate) const TOL: Parameter = Parameter {
    name: "tol",
    help: "how close to the optimum the solver must come",
    ranges: &[Range::NotNegative],
    default: Value::Number(1e-4),
    grid: &[],
};

pub(crate) const MAX_ITER: Parameter = Parameter {
    name: "max_iter",
    help: "the most iterations of the solver",
    ranges: &[Range::Whole(0)],
    default: Value::Number(1000.0),
    grid: &[],
};

/// min Σ weight · loss + strength · (l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ½‖w‖²).
#[derive(Clone, Copy)]
pub(crate) struct FitSpec {
    pub(crate) loss: LossKind,
    /// 1 / C.
    pub(crate) strength: f64,
    pub(crate) l1_ratio: f64,
    pub(crate) intercept: Intercept,
    pub(crate) tol: f64,
    pub(crate) max_iter: usize,
    /// Whether to solve the dual; `None` chooses by the data's shape.
    pub(crate) dual: Option<bool>,
}

impl FitSpec {
    /// Whether the tolerance is far above the rounding error of `f32`.
    pub(crate) fn may_round(&self) -> bool {
        self.tol >= 1e-5 && self.loss != LossKind::Hinge
    }

    /// The primal solvers stop when a step promises less than this share of the objective.
    pub(crate) fn least_gain(&self) -> f64 {
        (10.0 * self.tol * self.tol).clamp(1e-26, 1e-2)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LossKind {
    Logistic,
    SquaredHinge,
    Hinge,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Intercept {
    None,
    Free,
    /// The penalised weight of a constant feature of this value, as in LIBLINEAR.
    Scaled(f64),
}

impl Intercept {
    pub(crate) fn of(settings: &Settings) -> Self {
        match settings.optional_number(INTERCEPT_SCALING.name) {
            _ if !settings.flag(FIT_INTERCEPT.name) => Self::None,
            Some(scale) => Self::Scaled(scale),
            None => Self::Free,
        }
    }

    /// What multiplies the intercept inside the penalty.
    pub(crate) fn penalty(self) -> f64 {
        if let Self::Scaled(scale) = self { 1.0 / scale } else { 0.0 }
    }
}

pub(super) struct LinearSolution {
    /// Features × outputs.
    pub(super) weights: Vec<f64>,
    pub(super) intercepts: Vec<f64>,
    /// The objective as the solver went on. Never empty.
    pub(super) curve: Vec<f64>,
    pub(super) iterations: usize,
    pub(super) stop: Stop,
    /// Whether the likelihood has no maximum.
    pub(super) separable: bool,
}
