//! The linear support vector machine.

use super::LinearModel;
use super::path::{self, Penalised};
use super::spec::{FIT_INTERCEPT, FitSpec, INTERCEPT_SCALING, Intercept, LossKind, MAX_ITER, TOL};
use crate::error::ensure;
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Report, Settings, Sweep, Value};
use crate::{Context, Examples, Learner, Result};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "C",
        help: "the weight of the loss against the penalty",
        ranges: &[Range::Positive],
        default: Value::Number(1.0),
        grid: &[0.001, 0.01, 0.1, 1.0, 10.0],
    },
    Parameter {
        name: "loss",
        help: "what a row inside the margin costs",
        ranges: &[Range::Words(MarginLoss::NAMES)],
        default: Value::word("squared_hinge"),
        grid: &[],
    },
    Parameter {
        name: "penalty",
        help: "the norm of the weights that is penalised; l1 sets many of them to zero",
        ranges: &[Range::Words(Penalty::NAMES)],
        default: Value::word("l2"),
        grid: &[],
    },
    FIT_INTERCEPT,
    INTERCEPT_SCALING,
    Parameter {
        name: "dual",
        help: "whether to solve the dual problem; auto goes by the data's shape",
        ranges: &[Range::Words(&["auto"]), Range::Flag],
        default: Value::word("auto"),
        grid: &[],
    },
    CLASS_WEIGHT,
    TOL,
    MAX_ITER,
];

/// A linear SVM: min ½‖w‖² + C Σ max(0, 1 − y·f(x))², in time linear in the non-zeros. Many classes
/// are each set against the rest. The intercept is not penalised unless it is given a scaling.
///
/// Use it for sparse text, or wherever the features are so many that a flat boundary will do.
#[derive(Clone, Debug)]
pub struct LinearSvm(Settings);

choices! {
    /// What a row inside the margin costs.
    MarginLoss {
        /// max(0, 1 − y·f(x))².
        SquaredHinge = "squared_hinge",
        /// max(0, 1 − y·f(x)).
        Hinge = "hinge",
    }
}

choices! {
    /// The norm of the weights that is penalised.
    Penalty {
        /// ½‖w‖².
        L2 = "l2",
        /// ‖w‖₁, which sets many weights to zero.
        L1 = "l1",
    }
}

builders! {
    LinearSvm, PARAMETERS;
    /// The weight of the loss against the penalty.
    c("C": f64);
    /// What a row inside the margin costs.
    loss("loss": MarginLoss);
    /// The norm of the weights that is penalised.
    penalty("penalty": Penalty);
    /// Whether scores have a constant term.
    fit_intercept("fit_intercept": bool);
    /// Penalises the intercept as the weight of a constant feature of this value.
    intercept_scaling("intercept_scaling": f64);
    /// Whether to solve the dual problem. Unless this is set, the data's shape decides.
    dual("dual": bool);
    /// How close to the optimum the solver must come.
    tol("tol": f64);
    /// The most iterations of the solver.
    max_iter("max_iter": usize);
}

impl Penalised for LinearSvm {
    fn spec(&self) -> Result<FitSpec> {
        let settings = &self.0;
        settings.check()?;
        let l1 = settings.word("penalty") == "l1";
        ensure!(
            !(l1 && settings.flag("dual")),
            Parameter,
            "the l1 penalty has no dual solver: leave dual at auto"
        );
        Ok(FitSpec {
            loss: if settings.word("loss") == "hinge" {
                LossKind::Hinge
            } else {
                LossKind::SquaredHinge
            },
            strength: 1.0 / settings.number("C"),
            l1_ratio: f64::from(l1),
            intercept: Intercept::of(settings),
            tol: settings.number("tol"),
            max_iter: settings.number("max_iter") as usize,
            dual: (l1 || settings.word("dual") != "auto").then(|| settings.flag("dual")),
        })
    }
}

impl Learner for LinearSvm {
    type Model = LinearModel;

    settings_in!(0);

    fn has_probabilities(&self) -> bool {
        false
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<LinearModel> {
        path::fit(self, data, cx)
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.0.equal_except(&other.0, &["C"])
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        super::sweep::sweep(request, cx, report)
    }
}
