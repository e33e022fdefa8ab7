//! The parameters of the five formulations.

use super::{DualSolver, Formulation};
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Value};
use crate::models::shared::kernel_parameters::{DEGREE, GAMMA, SIGMA};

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
const C_OR_HARD_TUBE: Parameter = cost(
    &[Range::Positive, Range::Infinity],
    "the price of an error outside the tube; inf allows none",
);
const LAM: Parameter = Parameter::new(
    "lam",
    "the penalty on ‖w‖² beside the mean hinge loss; replaces C by 1 / (2 · lam · total weight)",
    &[Range::None, Range::Positive],
    Value::None,
);
const NU: Parameter = Parameter::new(
    "nu",
    "at most this share of rows miss the margin, and at least this share are support vectors",
    &[Range::Fraction { zero: false, one: true }],
    Value::Number(0.5),
);
const EPSILON: Parameter = Parameter::new(
    "epsilon",
    "errors up to this size cost nothing",
    &[Range::NotNegative],
    Value::Number(0.1),
);
const KERNEL: Parameter = Parameter::new(
    "kernel",
    "the similarity between rows",
    &[Range::Words(&["rbf", "linear", "poly", "sigmoid", "precomputed", "exponential"])],
    Value::word("rbf"),
);
const COEF0: Parameter = Parameter::new(
    "coef0",
    "the constant in the polynomial and sigmoid kernels",
    &[Range::Finite],
    Value::Number(0.0),
);
const TOL: Parameter = Parameter::new(
    "tol",
    "the optimality gap at which the solver stops",
    &[Range::Positive],
    Value::Number(1e-3),
);
const MAX_ITER: Parameter = Parameter::new(
    "max_iter",
    "the most solver steps for each pair of classes; -1 sets it by the data's size",
    &[Range::Whole(-1)],
    Value::Number(-1.0),
);
const SHRINKING: Parameter = Parameter::new(
    "shrinking",
    "whether the solver sets settled rows aside; it changes the time, not the optimum",
    &[Range::Flag],
    Value::Flag(true),
);
const PROBABILITY: Parameter = Parameter::new(
    "probability",
    "whether to fit probabilities, from up to five more fits; classes then follow them",
    &[Range::Flag],
    Value::Flag(false),
);
const BREAK_TIES: Parameter = Parameter::new(
    "break_ties",
    "whether a tied vote goes to the highest score, not to the first class",
    &[Range::Flag],
    Value::Flag(false),
);
/// On a rare class, an unweighted SVM is nearly constant, and ranks rows no better than chance.
pub(super) const BALANCED_MARGIN: &str = "balanced_margin";
const CLASS_WEIGHT_OR_MARGIN: Parameter = Parameter {
    help: "multiplies the weight of each class's rows; balanced gives every class the same total, \
           and balanced_margin does so while probabilities keep the true class shares",
    ranges: &[Range::None, Range::Words(&["balanced", BALANCED_MARGIN]), Range::Weights],
    default: Value::None,
    ..CLASS_WEIGHT
};
const SOLVER: Parameter = Parameter::new(
    "solver",
    "the dual solver; projected-gradient is a slow, independent check for small data",
    &[Range::Words(DualSolver::NAMES)],
    Value::word("smo"),
);

macro_rules! table {
    ($($specific:expr),+) => {
        const { &[$($specific,)+ KERNEL, GAMMA, SIGMA, DEGREE, COEF0, TOL, MAX_ITER, SHRINKING, PROBABILITY] }
    };
}

pub(super) fn table(formulation: Formulation) -> &'static [Parameter] {
    match formulation {
        Formulation::CSvc => table![C_OR_HARD, LAM, CLASS_WEIGHT_OR_MARGIN, BREAK_TIES, SOLVER],
        Formulation::NuSvc => table![NU, CLASS_WEIGHT, BREAK_TIES],
        Formulation::OneClass => table![NU],
        Formulation::EpsilonSvr => table![C_OR_HARD_TUBE, EPSILON],
        Formulation::NuSvr => table![C, NU],
    }
}
