//! The adaptive SVM's settings, and its fit.

use super::AdaptiveModel;
use super::columns::{Curves, scaled};
use super::machine::Solver;
use super::rows::TrainingRows;
use super::search::{Chosen, choose};
use super::weights::Problem;
use crate::learn::{CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::layer::Layer;
use crate::models::svm::Svm;
use crate::{Context, Examples, Learner, Result, Warning, WarningKind};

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

impl AdaptiveSvm {
    fn fit_on_these_threads(&self, data: &Examples, cx: &Context) -> Result<AdaptiveModel> {
        let labels = WeightedLabels::new(data, &self.0)?;
        let rows = TrainingRows::new(data, &labels, cx.seed());
        let (curves, variances) = Curves::fit(data.features(), &rows.positions);
        let features = curves.apply(data.features(), &rows.positions)?;
        let problem = Problem { rows, features, variances };

        let count = problem.rows.count();
        let limit = self.0.number("max_exact_rows") as usize;
        let mut warnings = Vec::new();
        let mut solver = Solver::Exact { tolerance: self.0.number("tol") };
        if count > limit {
            let rank = count.min(self.0.number("n_components") as usize);
            solver = Solver::Approximate { rank };
            let message = format!(
                "with {count} distinct rows, which is over max_exact_rows={limit}, the adaptive \
                 SVM is approximate, of rank {rank}; an exact one may be better, and is slower"
            );
            warnings.push(Warning::new(WarningKind::Settings, message));
        }

        let Chosen { candidate, weights, calibration } =
            choose(&problem, &self.0, solver, &cx.stage("tuning", 0.0, 0.7))?;
        let weights = problem.kernel_weights(&weights, candidate.weight_power, candidate.width);
        let all = problem.rows.all();
        let examples = problem.rows.examples(&all, scaled(&problem.features, &all, &weights)?)?;
        let machine = solver.fit(candidate.c, &examples, &cx.part(0.7, 1.0))?;
        warnings.extend_from_slice(machine.warnings());
        let (slopes, intercepts) = calibration.linear();
        Ok(AdaptiveModel {
            curves: curves.weighted(&weights),
            weights,
            variances: problem.variances,
            machine,
            calibration: Layer::scoring(&labels, slopes, intercepts),
            candidate,
            warnings,
        })
    }
}

impl Learner for AdaptiveSvm {
    type Model = AdaptiveModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<AdaptiveModel> {
        self.0.check()?;
        cx.check()?;
        cx.install(|| self.fit_on_these_threads(data, cx))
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
