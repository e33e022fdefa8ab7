//! Logistic regression.

use super::LinearModel;
use super::path::{self, Penalised};
use super::spec::{FIT_INTERCEPT, FitSpec, INTERCEPT_SCALING, Intercept, LossKind, MAX_ITER, TOL};
use crate::error::ensure;
use crate::learn::{Axis, CLASS_WEIGHT, Parameter, Range, Report, Settings, Sweep, Value};
use crate::{Context, Examples, Learner, Result};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "C",
        help: "the weight of the loss against the penalty; inf is plain maximum likelihood",
        ranges: &[Range::Positive, Range::Infinity],
        default: Value::Number(1.0),
        grid: &[0.001, 0.01, 0.1, 1.0, 10.0, 100.0, 1000.0],
    },
    Parameter {
        name: "alpha",
        help: "the weight of the penalty, 1 / C, in place of C",
        ranges: &[Range::None, Range::NotNegative],
        default: Value::None,
        grid: &[],
    },
    Parameter {
        name: "l1_ratio",
        help: "the L1 share of the penalty: 0 is ridge, 1 is lasso, between is the elastic net",
        ranges: &[Range::Fraction { zero: true, one: true }],
        default: Value::Number(0.0),
        grid: &[],
    },
    FIT_INTERCEPT,
    INTERCEPT_SCALING,
    CLASS_WEIGHT,
    TOL,
    MAX_ITER,
];

/// Logistic regression: min ½‖w‖² + C Σ log(1 + e^(−y·f(x))), multinomial for many classes. The
/// intercept is not penalised unless it is given a scaling.
///
/// Use it for a quick baseline, for probabilities, or for weights that can be read.
///
/// ```
/// use widest::models::linear::Logistic;
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// let data = Examples::classified(Features::dense(vec![0.0, 1.0, 3.0, 4.0], 1)?, [0, 0, 1, 1])?;
/// let cx = Context::new();
/// let model = Logistic::new().c(10.0).fit(&data, &cx)?;
/// assert_eq!(model.predict(data.features(), &cx)?.classes, [0, 0, 1, 1]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Logistic(Settings);

builders! {
    Logistic, PARAMETERS;
    /// The weight of the loss against the penalty. Infinity is plain maximum likelihood.
    c("C": f64);
    /// The weight of the penalty, 1 / C, in place of C.
    alpha("alpha": f64);
    /// The L1 share of the penalty, from 0 to 1.
    l1_ratio("l1_ratio": f64);
    /// Whether scores have a constant term.
    fit_intercept("fit_intercept": bool);
    /// Penalises the intercept as the weight of a constant feature of this value.
    intercept_scaling("intercept_scaling": f64);
    /// How close to the optimum the solver must come.
    tol("tol": f64);
    /// The most iterations of the solver.
    max_iter("max_iter": usize);
}

impl Penalised for Logistic {
    fn spec(&self) -> Result<FitSpec> {
        let settings = &self.0;
        settings.check()?;
        let c = settings.number("C");
        let alpha = settings.optional_number("alpha");
        ensure!(
            alpha.is_none() || c == 1.0,
            Parameter,
            "set C or alpha, which is 1 / C, but not both"
        );
        Ok(FitSpec {
            loss: LossKind::Logistic,
            strength: alpha.unwrap_or(1.0 / c),
            l1_ratio: settings.number("l1_ratio"),
            intercept: Intercept::of(settings),
            tol: settings.number("tol"),
            max_iter: settings.number("max_iter") as usize,
            dual: Some(false),
        })
    }
}

impl Learner for Logistic {
    type Model = LinearModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<LinearModel> {
        path::fit(self, data, cx)
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        if self.0.optional_number("alpha").is_some() {
            Vec::new()
        } else {
            self.0.default_grid_on(data)
        }
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.0.equal_except(&other.0, &["C", "alpha"])
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        super::sweep::sweep(request, cx, report)
    }
}
