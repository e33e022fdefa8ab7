//! Rosenblatt's perceptron, plain or averaged (Freund and Schapire, 1999).

use super::LinearModel;
use super::model::{LinearHistory, check_size};
use super::path::LinearInBasis;
use super::spec::FIT_INTERCEPT;
use crate::compute::linalg::transpose;
use crate::compute::random::{RngExt, SliceRandom, generator};
use crate::compute::simd::{Simd, dispatch};
use crate::error::ensure;
use crate::kernel::UsedColumns;
use crate::learn::{Axis, CLASS_WEIGHT, Parameter, Range, Settings, Value};
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::plateau::{Plateau, SHUFFLE, n_iter_no_change};
use crate::models::shared::rows::{add_row, row_dot};
use crate::{Context, Examples, Features, Learner, Result, Warning, WarningKind};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "eta0",
        help: "a mistake adds eta0 · y · x to the weights",
        ranges: &[Range::Positive],
        default: Value::Number(1.0),
        grid: &[],
    },
    Parameter {
        name: "average",
        help: "whether to keep the mean of the weights over all steps, which is steadier",
        ranges: &[Range::Flag],
        default: Value::Flag(false),
        grid: &[],
    },
    Parameter {
        name: "init",
        help: "the starting weights: zero, or seeded draws between -0.5 and 0.5",
        ranges: &[Range::Words(Start::NAMES)],
        default: Value::word("zero"),
        grid: &[],
    },
    SHUFFLE,
    FIT_INTERCEPT,
    CLASS_WEIGHT,
    Parameter {
        name: "tol",
        help: "the fall in mean loss that counts as progress; none goes on until no mistake is made",
        ranges: &[Range::None, Range::NotNegative],
        default: Value::Number(1e-3),
        grid: &[],
    },
    n_iter_no_change(5.0),
    Parameter {
        name: "max_iter",
        help: "the most passes over the rows",
        ranges: &[Range::Whole(1)],
        default: Value::Number(1000.0),
        grid: &[],
    },
];

/// The perceptron: row by row, w ← w + η(y − z)x and b ← b + η(y − z), where z is the sign of the
/// score and a score of 0 is a mistake. Many classes are each set against the rest.
///
/// Use it for the cheapest linear fit, or to watch the mistakes fall pass by pass.
#[derive(Clone, Debug)]
pub struct Perceptron(Settings);

choices! {
    /// The weights that a perceptron starts from.
    Start {
        /// All zero.
        Zero = "zero",
        /// Drawn evenly from −0.5 to 0.5, by the context's seed.
        Random = "random",
    }
}

builders! {
    Perceptron, PARAMETERS;
    /// The size of an update, which is 2η.
    eta0("eta0": f64);
    /// Whether to keep the mean of the weights over all steps.
    average("average": bool);
    /// The starting weights.
    init("init": Start);
    /// Whether each pass takes the rows in a new order.
    shuffle("shuffle": bool);
    /// Whether scores have a constant term.
    fit_intercept("fit_intercept": bool);
    /// The passes without progress after which to stop.
    n_iter_no_change("n_iter_no_change": usize);
    /// The most passes over the rows.
    max_iter("max_iter": usize);
}

impl Perceptron {
    /// The fall in mean loss that counts as progress. `None` goes on until no mistake is made.
    pub fn tol(mut self, tol: impl Into<Option<f64>>) -> Self {
        self.0.put("tol", tol.into().map_or(Value::None, Value::Number));
        self
    }
}

impl Learner for Perceptron {
    type Model = LinearModel;

    settings_in!(0);

    fn has_probabilities(&self) -> bool {
        false
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<LinearModel> {
        self.0.check()?;
        let mut labels = WeightedLabels::new(data, &self.0)?;
        labels.weights.iter_mut().for_each(|weight| *weight /= data.weight_unit());
        check_size(data.features().columns(), labels.class_weights.len(), cx)?;
        let used = UsedColumns::of(data.features());
        let features = &used.narrow(data.features())?;
        let runs = cx.run_jobs(labels.outputs(), usize::MAX, |output| {
            let run =
                dispatch!(cx.simd, |simd| train(simd, &self.0, features, &labels, output, cx));
            cx.report((output + 1) as f64 / labels.outputs() as f64);
            run
        })?;

        let passes = runs.iter().map(|run| run.passes.len()).max().unwrap_or(0);
        let total = |figure: usize| {
            let at = |pass: usize| {
                runs.iter().map(|run| run.passes[pass.min(run.passes.len() - 1)][figure]).sum()
            };
            (0..passes).map(at).collect()
        };
        let converged = runs.iter().all(|run| run.converged);
        let mut warnings = Vec::new();
        if !converged && self.0.optional_number("tol").is_some() {
            let message =
                format!("the perceptron did not converge in {passes} passes: raise max_iter");
            warnings.push(Warning::new(WarningKind::Convergence, message));
        }
        let history = LinearHistory {
            iterations: passes,
            converged,
            objective: None,
            loss_curve: total(0),
            mistakes: total(1),
            warnings,
        };
        let weights: Vec<f64> = runs.iter().flat_map(|run| &run.weights).copied().collect();
        let intercepts = runs.iter().map(|run| run.intercept).collect();
        let weights = transpose(&weights, features.columns());
        Ok(LinearModel::from_basis(
            &used,
            LinearModel::new(&labels, weights, intercepts, false, history),
        ))
    }

    /// From a zero start the size of an update changes no prediction, so only averaging is tried.
    fn default_grid(&self, _: &Examples) -> Vec<Axis> {
        if self.0.is_set("average") {
            Vec::new()
        } else {
            vec![Axis::new("average", [true, false])]
        }
    }
}

/// The training of one output.
struct BinaryFit {
    weights: Vec<f64>,
    intercept: f64,
    /// The mean loss and the number of mistakes of each pass.
    passes: Vec<[f64; 2]>,
    converged: bool,
}

#[inline(always)]
fn train<S: Simd>(
    simd: S,
    settings: &Settings,
    features: &Features,
    labels: &WeightedLabels,
    output: usize,
    cx: &Context,
) -> Result<BinaryFit> {
    let rate = settings.number("eta0");
    let average = settings.flag("average");
    let constant = f64::from(settings.flag("fit_intercept"));
    let max_iter = settings.number("max_iter");
    let mut random = generator(cx.seed(), output as u64);
    let drawn = settings.word("init") == "random";
    let mut start = || if drawn { random.random_range(-0.5..0.5) } else { 0.0 };
    let mut weights: Vec<f64> = (0..features.columns()).map(|_| start()).collect();
    let mut intercept = if constant > 0.0 { start() } else { 0.0 };
    // The sum of each update times the number of steps before it. The mean weights follow from that
    // at the end, so a step costs only its row's non-zeros.
    let mut delayed = vec![0.0; if average { weights.len() } else { 0 }];
    let mut delayed_intercept = 0.0;
    let mut rows: Vec<_> = labels.rows.iter().copied().zip(labels.signed_weights(output)).collect();
    let mut plateau = settings
        .optional_number("tol")
        .map(|tol| Plateau::new(tol, settings.number("n_iter_no_change")));
    let mut passes = Vec::new();
    let mut steps = 0.0;
    let mut converged = false;
    while !converged && (passes.len() as f64) < max_iter {
        if settings.flag("shuffle") {
            rows.shuffle(&mut random);
        }
        let mut loss = 0.0;
        let mut mistakes = 0.0;
        for rows in rows.chunks(1024) {
            cx.check()?;
            for &(row, signed) in rows {
                let row = features.row(row);
                let margin = signed.signum() * (row_dot(simd, row, &weights) + intercept);
                if margin.is_nan() || margin <= 0.0 {
                    loss -= margin;
                    mistakes += 1.0;
                    add_row(simd, &mut weights, rate * signed, row);
                    intercept += rate * signed * constant;
                    if average {
                        add_row(simd, &mut delayed, steps * rate * signed, row);
                        delayed_intercept += steps * rate * signed * constant;
                    }
                }
                steps += 1.0;
            }
        }
        ensure!(loss.is_finite(), Numerical, "{OVERFLOW}");
        let loss = loss / rows.len() as f64;
        passes.push([loss, mistakes]);
        // The mean still moves after the last mistake, towards the weights that make none.
        converged =
            (mistakes == 0.0 && !average) || plateau.as_mut().is_some_and(|p| p.is_reached(loss));
    }
    converged |= passes.last().is_some_and(|&[_, mistakes]| mistakes == 0.0);
    weights.iter_mut().zip(delayed).for_each(|(weight, delayed)| *weight -= delayed / steps);
    intercept -= delayed_intercept / steps;
    ensure!(weights.iter().chain([&intercept]).all(|w| w.is_finite()), Numerical, "{OVERFLOW}");
    Ok(BinaryFit { weights, intercept, passes, converged })
}

const OVERFLOW: &str = "the perceptron's weights overflowed: scale the features, or lower eta0";
