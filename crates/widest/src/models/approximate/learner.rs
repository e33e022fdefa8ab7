//! The approximate SVM's settings.

use super::ApproximateModel;
use crate::kernel::Kernel;
use crate::learn::{Axis, CLASS_WEIGHT, Parameter, Range, Report, Settings, Sweep, Value};
use crate::models::linear::{self, FitSpec, Intercept, LossKind, MAX_ITER, Penalised, TOL};
use crate::models::shared::kernel_parameters::{self, DEGREE, GAMMA, SIGMA, put_kernel};
use crate::{Context, Examples, Learner, Result};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "C",
        help: "the weight of the squared hinge loss against the penalty",
        ranges: &[Range::Positive],
        default: Value::Number(1.0),
        grid: &[0.25, 1.0, 4.0, 16.0, 64.0],
    },
    Parameter {
        name: "n_components",
        help: "the rank of the approximation: how many rows stand for all",
        ranges: &[Range::Whole(1)],
        default: Value::Number(500.0),
        grid: &[],
    },
    Parameter {
        name: "kernel",
        help: "the similarity between rows",
        ranges: &[Range::Words(&["rbf", "poly", "exponential"])],
        default: Value::word("rbf"),
        grid: &[],
    },
    GAMMA,
    SIGMA,
    DEGREE,
    Parameter {
        name: "coef0",
        help: "the constant in the polynomial kernel",
        ranges: &[Range::NotNegative],
        default: Value::Number(0.0),
        grid: &[],
    },
    CLASS_WEIGHT,
    TOL,
    MAX_ITER,
];

/// A kernel SVM whose functions are sums over a random sample of the rows, the landmarks (Nyström's
/// method). It minimises ½‖f‖² + C Σ max(0, 1 − y·f(x))², with each class set against the rest.
///
/// Use it when a boundary is curved and there are too many rows for an exact
/// [`Svm`](crate::models::svm::Svm).
#[derive(Clone, Debug)]
pub struct ApproximateSvm(Settings);

builders! {
    ApproximateSvm, PARAMETERS;
    /// The weight of the loss against the penalty.
    c("C": f64);
    /// The rank of the approximation, which is the number of landmarks.
    n_components("n_components": usize);
    /// The kernel's sharpness γ. Unless this is set, it follows the data's variance.
    gamma("gamma": f64);
    /// The RBF kernel's width σ, in place of γ = 1 / (2σ²).
    sigma("sigma": f64);
    /// How close to the optimum the solver must come.
    tol("tol": f64);
    /// The most iterations of the solver.
    max_iter("max_iter": usize);
}

impl ApproximateSvm {
    /// The kernel, which must be RBF, exponential or polynomial.
    pub fn kernel(mut self, kernel: Kernel) -> Self {
        put_kernel(&mut self.0, &kernel);
        self
    }
}

impl Penalised for ApproximateSvm {
    fn spec(&self) -> Result<FitSpec> {
        self.0.check()?;
        Ok(FitSpec {
            loss: LossKind::SquaredHinge,
            strength: 1.0 / self.0.number("C"),
            l1_ratio: 0.0,
            intercept: Intercept::Free,
            tol: self.0.number("tol"),
            max_iter: self.0.number("max_iter") as usize,
            dual: Some(false),
        })
    }
}

impl Learner for ApproximateSvm {
    type Model = ApproximateModel;

    settings_in!(0);

    fn has_probabilities(&self) -> bool {
        false
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<ApproximateModel> {
        linear::fit(self, data, cx)
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        kernel_parameters::default_grid(&self.0, data)
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.0.equal_except(&other.0, &["C"])
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        linear::sweep(request, cx, report)
    }
}
