//! The parameters of the five formulations, and their checked values.

use super::Formulation;
use super::sharpness::{follows_data, kernel_of};
use super::solver::Controls;
use crate::kernel::Kernel;
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::{Examples, Result};

const fn parameter(
    name: &'static str,
    ranges: &'static [Range],
    default: Value,
    help: &'static str,
) -> Parameter {
    Parameter { name, help, ranges, default, grid: &[] }
}

const fn cost(ranges: &'static [Range], help: &'static str) -> Parameter {
    Parameter {
        name: "C",
        help,
        ranges,
        default: Value::Number(1.0),
        grid: &[0.25, 1.0, 4.0, 16.0, 64.0, 256.0],
    }
}

const C_OR_HARD: Parameter = cost(
    &[Range::Positive, Range::Infinity],
    "the price of missing the margin; inf is the hard margin",
);
const C: Parameter = cost(&[Range::Positive], "the price of an error outside the tube");
const LAM: Parameter = parameter(
    "lam",
    &[Range::None, Range::Positive],
    Value::None,
    "the penalty on ‖w‖² beside the mean hinge loss; replaces C by 1 / (2 · lam · rows)",
);
const NU: Parameter = parameter(
    "nu",
    &[Range::Fraction { zero: false, one: true }],
    Value::Number(0.5),
    "at most this share of rows miss the margin, and at least this share are support vectors",
);
const EPSILON: Parameter = parameter(
    "epsilon",
    &[Range::NotNegative],
    Value::Number(0.1),
    "errors up to this size cost nothing",
);
const KERNEL: Parameter = parameter(
    "kernel",
    &[Range::Words(&["rbf", "linear", "poly", "sigmoid", "precomputed"])],
    Value::word("rbf"),
    "the similarity between rows",
);
pub(crate) const GAMMA: Parameter = parameter(
    "gamma",
    &[Range::NotNegative, Range::Words(&["scale", "auto"])],
    Value::word("scale"),
    "the kernel's sharpness; scale is 1 / (columns · variance), auto is 1 / columns",
);
pub(crate) const SIGMA: Parameter = parameter(
    "sigma",
    &[Range::None, Range::Positive],
    Value::None,
    "the RBF kernel's width; replaces gamma by 1 / (2 · sigma²)",
);
pub(crate) const DEGREE: Parameter =
    parameter("degree", &[Range::Whole(0)], Value::Number(3.0), "the polynomial kernel's power");
const COEF0: Parameter = parameter(
    "coef0",
    &[Range::Finite],
    Value::Number(0.0),
    "the constant in the polynomial and sigmoid kernels",
);
const TOL: Parameter = parameter(
    "tol",
    &[Range::Positive],
    Value::Number(1e-3),
    "the optimality gap at which the solver stops",
);
const MAX_ITER: Parameter = parameter(
    "max_iter",
    &[Range::Whole(-1)],
    Value::Number(-1.0),
    "the most solver steps for each pair of classes; -1 sets it by the data's size",
);
const SHRINKING: Parameter = parameter(
    "shrinking",
    &[Range::Flag],
    Value::Flag(true),
    "whether the solver sets settled rows aside; it changes the time, not the optimum",
);
const PROBABILITY: Parameter = parameter(
    "probability",
    &[Range::Flag],
    Value::Flag(false),
    "whether to fit probabilities, from up to five more fits; classes then follow them",
);
const BREAK_TIES: Parameter = parameter(
    "break_ties",
    &[Range::Flag],
    Value::Flag(false),
    "whether a tied vote goes to the highest score, not to the first class",
);
const SOLVER: Parameter = parameter(
    "solver",
    &[Range::Words(&["smo", "projected-gradient"])],
    Value::word("smo"),
    "the dual solver; projected-gradient is a slow, independent check for small data",
);

macro_rules! table {
    ($($own:expr),+) => {
        const { &[$($own,)+ KERNEL, GAMMA, SIGMA, DEGREE, COEF0, TOL, MAX_ITER, SHRINKING, PROBABILITY] }
    };
}

fn table(formulation: Formulation) -> &'static [Parameter] {
    match formulation {
        Formulation::CSvc => table![C_OR_HARD, LAM, CLASS_WEIGHT, BREAK_TIES, SOLVER],
        Formulation::NuSvc => table![NU, CLASS_WEIGHT, BREAK_TIES],
        Formulation::OneClass => table![NU],
        Formulation::EpsilonSvr => table![C, EPSILON],
        Formulation::NuSvr => table![C, NU],
    }
}

/// The parameters that do not change the kernel matrix.
const APART_FROM_KERNEL: &[&str] = &[
    "C",
    "lam",
    "nu",
    "epsilon",
    "class_weight",
    "tol",
    "max_iter",
    "shrinking",
    "probability",
    "break_ties",
    "solver",
];

/// The settings of any of the five learners.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) formulation: Formulation,
    pub(super) settings: Settings,
    /// A user-supplied kernel, which holds unless `kernel` is set afterwards.
    custom: Option<Kernel>,
}

impl Machine {
    pub(super) fn new(formulation: Formulation) -> Self {
        Self { formulation, settings: Settings::new(table(formulation)), custom: None }
    }

    pub(super) fn set_kernel(&mut self, kernel: Kernel) {
        let (gamma, coef0, degree) = kernel.numbers();
        for (name, value) in [("gamma", gamma), ("coef0", coef0), ("degree", degree.map(f64::from))]
        {
            value.inspect(|&value| self.settings.put(name, value));
        }
        self.custom = matches!(kernel, Kernel::Custom(_)).then(|| kernel.clone());
        self.settings
            .put("kernel", if self.custom.is_some() { "precomputed" } else { kernel.name() });
    }

    fn custom(&self) -> Option<&Kernel> {
        self.custom.as_ref().filter(|_| self.settings.word("kernel") == "precomputed")
    }

    pub(super) fn has_custom_kernel(&self) -> bool {
        self.custom().is_some()
    }

    pub(super) fn shares_kernel_with(&self, other: &Self) -> bool {
        let linear = |machine: &Self| machine.settings.word("kernel") == "linear";
        (linear(self) && linear(other))
            || self.custom == other.custom
                && self.settings.equal_except(&other.settings, APART_FROM_KERNEL)
    }

    /// Whether a solution for these settings is a warm start for the other's.
    pub(super) fn differs_only_in_cost(&self, other: &Self) -> bool {
        self.settings
            .equal_except(&other.settings, &["C", "lam", "gamma", "sigma", "degree", "coef0"])
    }

    /// Whether the kernel function changes with the training rows.
    pub(super) fn kernel_follows_data(&self) -> bool {
        follows_data(&self.settings)
    }

    /// The kernel function for this data. The settings must have been checked.
    pub(super) fn kernel(&self, data: &Examples) -> Result<Kernel> {
        self.custom().cloned().map_or_else(|| kernel_of(&self.settings, data), Ok)
    }

    /// C, for a fit whose rows weigh `total` in all; 1 for a formulation that has none.
    pub(super) fn cost(&self, total: f64) -> f64 {
        let from_lam = self.settings.optional_number("lam").map(|lam| 0.5 / (lam * total));
        from_lam.or(self.settings.optional_number("C")).unwrap_or(1.0)
    }

    pub(super) fn controls(&self, definite: bool) -> Controls {
        let most_steps = self.settings.number("max_iter");
        Controls {
            tolerance: self.settings.number("tol"),
            most_steps: (most_steps >= 0.0).then_some(most_steps as u64),
            definite,
            shrinking: self.settings.flag("shrinking"),
            projected_gradient: self.settings.word("solver") == "projected-gradient",
        }
    }
}
