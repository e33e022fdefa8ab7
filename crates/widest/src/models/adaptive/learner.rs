//! The adaptive SVM's settings.

use super::{AdaptiveFit, AdaptiveModel};
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::models::svm::Svm;
use crate::{Context, Examples, Learner, Result};

const AUTO: Range = Range::Words(&["auto"]);

static PARAMETERS: &[Parameter] = &[
    Parameter::new(
        "C",
        "the price of missing the margin; auto chooses it by held-out log loss",
        &[Range::Positive, AUTO],
        Value::word("auto"),
    ),
    Parameter::new(
        "width",
        "the kernel's width, in typical distances between rows",
        &[Range::Positive, AUTO],
        Value::word("auto"),
    ),
    Parameter::new(
        "weight_power",
        "the power of the learned column weights: 1 takes them whole, and 0 makes them equal",
        &[Range::Fraction { zero: true, one: true }, AUTO],
        Value::word("auto"),
    ),
    Parameter::new(
        "max_exact_rows",
        "with more distinct rows than this, the approximate SVM takes over",
        &[Range::Whole(0)],
        Value::Number(50_000.0),
    ),
    Parameter::new(
        "n_components",
        "the rank of the approximate SVM",
        &[Range::Whole(1)],
        Value::Number(1_000.0),
    ),
    Parameter::new(
        "tol",
        "the optimality gap at which the exact solver stops",
        &[Range::Positive],
        Value::Number(1e-3),
    ),
    CLASS_WEIGHT,
];

/// An SVM with the kernel exp(−‖w ∘ (x − z)‖), which learns the column weights w, chooses its width
/// and C by cross-validation, and has calibrated probabilities.
///
/// Use it on tables of up to some tens of thousands of rows, above all where the boundary is smooth
/// or some columns are idle. It needs neither scaled features nor a search.
///
/// ```
/// use widest::models::adaptive::AdaptiveSvm;
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// // The first column decides the class, and the second is idle.
/// let rows = (0..60).flat_map(|row| [f64::from(row), f64::from(row * 37 % 60)]);
/// let classes = Vec::from_iter((0..60).map(|row| u32::from(row >= 30)));
/// let data = Examples::classified(Features::dense(Vec::from_iter(rows), 2)?, classes)?;
/// let model = AdaptiveSvm::new().fit(&data, &Context::new())?;
/// assert!(model.feature_weights()[0] > model.feature_weights()[1]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct AdaptiveSvm(Settings);

builders! {
    AdaptiveSvm, PARAMETERS;
    /// The price of missing the margin. Unless this is set, the fit chooses it.
    c("C": f64);
    /// The kernel's width, in typical distances between rows. Unless set, the fit chooses it.
    width("width": f64);
    /// The power of the learned column weights, from 0 to 1. Unless set, the fit chooses it.
    weight_power("weight_power": f64);
    /// With more distinct rows than this, the approximate SVM takes over.
    max_exact_rows("max_exact_rows": usize);
    /// The rank of the approximate SVM.
    n_components("n_components": usize);
    /// The optimality gap at which the exact solver stops.
    tol("tol": f64);
}

impl Learner for AdaptiveSvm {
    type Model = AdaptiveModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<AdaptiveModel> {
        self.0.check()?;
        cx.check()?;
        let fit = AdaptiveFit::new(&self.0, data, &[], cx)?;
        let chosen = fit.choose(&cx.stage("tuning", 0.0, 0.7))?;
        fit.finish(&chosen, &cx.part(0.7, 1.0))
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        let exact_rows =
            self.0.optional_number("max_exact_rows").map_or(rows, |most| most as usize);
        Svm::new().least_memory(rows.min(exact_rows), classes)
    }

    fn prefers_full_preparation(&self) -> bool {
        true
    }
}
