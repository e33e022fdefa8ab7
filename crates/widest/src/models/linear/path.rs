//! Fits penalised linear models to one data set, each starting from the one before.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::design::Design;
use super::dual::Dual;
use super::model::{LinearHistory, LinearModel, check_size};
use super::primal::Primal;
use super::rows::DualRows;
use super::spec::{FitSpec, Intercept, LinearSolution, LossKind};
use crate::compute::linalg::transpose;
use crate::compute::lock;
use crate::compute::quasi_newton::Stop;
use crate::error::ensure;
use crate::kernel::UsedColumns;
use crate::learn::Settings;
use crate::models::shared::labels::WeightedLabels;
use crate::models::shared::loss::Loss;
use crate::{Context, Examples, Learner, Result, Warning, WarningKind};

/// A learner whose candidates that differ in strength alone lie on one path.
pub(crate) trait Penalised: Learner<Model: LinearInBasis> {
    /// Checks the settings and reads them.
    fn spec(&self) -> Result<FitSpec>;
}

/// A model that is linear in columns which it makes from the features.
pub(crate) trait LinearInBasis: Sized {
    /// What it needs to make them.
    type Basis: Send + Sync;

    /// Those columns for the given rows.
    fn columns<'a>(
        data: &'a Examples,
        rows: &[usize],
        settings: &Settings,
        spec: &FitSpec,
        cx: &'a Context,
    ) -> Result<(PrimalOrDual<'a>, Self::Basis)>;

    fn from_basis(basis: &Self::Basis, linear: LinearModel) -> Self;
}

impl LinearInBasis for LinearModel {
    type Basis = UsedColumns;

    fn columns<'a>(
        data: &'a Examples,
        rows: &[usize],
        _: &Settings,
        spec: &FitSpec,
        cx: &'a Context,
    ) -> Result<(PrimalOrDual<'a>, UsedColumns)> {
        check_size(data.features().columns(), data.classes()?.1, cx)?;
        let used = UsedColumns::of(data.features());
        let features = used.narrow(data.features())?;
        let columns = features.columns();
        let may_centre = spec.intercept == Intercept::Free;
        // Coordinate descent crawls where many rows share few columns.
        let wide = columns > 160 && (spec.loss == LossKind::Hinge || 4 * columns > rows.len());
        let form = if spec.dual.unwrap_or(wide) {
            PrimalOrDual::Dual(DualRows::new(features, rows, may_centre, cx)?)
        } else {
            PrimalOrDual::Primal(Design::new(features, rows, may_centre, spec.may_round(), cx))
        };
        Ok((form, used))
    }

    fn from_basis(used: &UsedColumns, mut linear: Self) -> Self {
        linear.layer.weights = used.widen(linear.layer.weights);
        linear
    }
}

pub(crate) fn fit<L: Penalised>(learner: &L, data: &Examples, cx: &Context) -> Result<L::Model> {
    let spec = learner.spec()?;
    let (prepared, basis) = PreparedData::new(learner, data, &spec, cx)?;
    Ok(LinearInBasis::from_basis(&basis, PenaltyPath::new(&prepared).fit(&spec, false, cx)?))
}

/// What all the fits of a path read.
pub(super) struct PreparedData<'a> {
    labels: WeightedLabels,
    form: PrimalOrDual<'a>,
}

pub(crate) enum PrimalOrDual<'a> {
    Primal(Design<'a>),
    Dual(DualRows<'a>),
}

impl<'a> PreparedData<'a> {
    pub(super) fn new<L: Penalised>(
        learner: &L,
        data: &'a Examples,
        spec: &FitSpec,
        cx: &'a Context,
    ) -> Result<(Self, <L::Model as LinearInBasis>::Basis)> {
        let labels = WeightedLabels::new(data, learner.settings())?;
        let (form, basis) = L::Model::columns(data, &labels.rows, learner.settings(), spec, cx)?;
        Ok((Self { labels, form }, basis))
    }

    /// A problem's solver, with the best intercepts for zero weights where they are known.
    fn solver(&self, problem: usize, spec: &FitSpec, cx: &Context) -> LinearSolver<'_> {
        let design = match &self.form {
            PrimalOrDual::Dual(rows) => {
                return LinearSolver::Dual(Dual::new(rows, problem as u64, cx));
            }
            PrimalOrDual::Primal(design) => design,
        };
        let totals = self.labels.totals();
        let log = |total: &f64| if spec.intercept == Intercept::Free { total.ln() } else { 0.0 };
        let intercepts = match (spec.loss, &totals[..]) {
            (LossKind::Logistic, [first, second]) => vec![log(second) - log(first)],
            (LossKind::Logistic, _) => totals.iter().map(log).collect(),
            _ => vec![0.0],
        };
        LinearSolver::Primal(Primal::new(design, &intercepts, spec))
    }
}

enum LinearSolver<'a> {
    Primal(Primal<'a>),
    Dual(Dual<'a>),
}

pub(super) struct PenaltyPath<'a> {
    prepared: &'a PreparedData<'a>,
    /// The solvers of the last fit, for warm starts: one for each class that is set against the
    /// rest, or one for all.
    solvers: Vec<Mutex<Option<LinearSolver<'a>>>>,
}

impl<'a> PenaltyPath<'a> {
    pub(super) fn new(prepared: &'a PreparedData<'a>) -> Self {
        Self {
            prepared,
            solvers: (0..prepared.labels.outputs()).map(|_| Mutex::new(None)).collect(),
        }
    }

    pub(super) fn fit(
        &mut self,
        spec: &FitSpec,
        keep_solvers: bool,
        cx: &Context,
    ) -> Result<LinearModel> {
        let labels = &self.prepared.labels;
        let problems = if spec.loss == LossKind::Logistic { 1 } else { labels.outputs() };
        let inner = if problems > 1 { cx.silent() } else { cx.clone() };
        let finished = AtomicUsize::new(0);
        let solutions = cx.run_jobs(problems, usize::MAX, |problem| {
            let earlier = lock(&self.solvers[problem]).take();
            let mut solver = earlier.unwrap_or_else(|| self.prepared.solver(problem, spec, cx));
            let solution = solve(&mut solver, labels, problem, spec, &inner)?;
            cx.check()?;
            ensure!(
                solution.stop != Stop::Overflow
                    && solution.weights.iter().chain(&solution.intercepts).all(|v| v.is_finite()),
                Numerical,
                "the fit overflowed: scale the features, or bring C and the weights closer to 1"
            );
            *lock(&self.solvers[problem]) = keep_solvers.then_some(solver);
            cx.report((finished.fetch_add(1, Ordering::Relaxed) + 1) as f64 / problems as f64);
            Ok(solution)
        })?;

        let scale = if spec.strength > 0.0 { 1.0 / spec.strength } else { 1.0 };
        let total_at = |step: usize| {
            solutions.iter().map(|s| s.curve[step.min(s.curve.len() - 1)]).sum::<f64>()
        };
        let steps = solutions.iter().map(|solution| solution.curve.len()).max().unwrap_or(0);
        let total_weight: f64 = labels.weights.iter().sum();
        let warnings: Vec<_> =
            solutions.iter().find_map(|solution| warning(solution, spec)).into_iter().collect();
        let history = LinearHistory {
            iterations: solutions.iter().map(|solution| solution.iterations).max().unwrap_or(0),
            converged: warnings.is_empty(),
            objective: Some(scale * total_at(usize::MAX)).filter(|value| value.is_finite()),
            loss_curve: (0..steps).map(|step| total_at(step) / total_weight).collect(),
            mistakes: Vec::new(),
            warnings,
        };
        let intercepts =
            solutions.iter().flat_map(|solution| solution.intercepts.clone()).collect();
        let columns = solutions[0].weights.len();
        let mut weights = Vec::with_capacity(columns * problems);
        solutions.into_iter().for_each(|solution| weights.extend(solution.weights));
        let weights = if problems > 1 { transpose(&weights, columns) } else { weights };
        Ok(LinearModel::new(labels, weights, intercepts, spec.loss == LossKind::Logistic, history))
    }
}

fn solve(
    solver: &mut LinearSolver,
    labels: &WeightedLabels,
    problem: usize,
    spec: &FitSpec,
    cx: &Context,
) -> Result<LinearSolution> {
    let signed = &labels.signed_weights(problem);
    let WeightedLabels { codes, weights, .. } = labels;
    match (solver, spec.loss, labels.outputs()) {
        (LinearSolver::Dual(dual), ..) => dual.solve(signed, spec, cx),
        (LinearSolver::Primal(primal), LossKind::Hinge, _) => primal.solve_hinge(signed, spec, cx),
        (LinearSolver::Primal(primal), LossKind::SquaredHinge, _) => {
            primal.solve(Loss::SquaredHinge { signed }, spec, cx)
        }
        (LinearSolver::Primal(primal), LossKind::Logistic, 1) => {
            primal.solve(Loss::Logistic { signed }, spec, cx)
        }
        (LinearSolver::Primal(primal), LossKind::Logistic, classes) => {
            primal.solve(Loss::Softmax { codes, weights, classes }, spec, cx)
        }
    }
}

fn warning(solution: &LinearSolution, spec: &FitSpec) -> Option<Warning> {
    let message = match solution.stop {
        _ if solution.separable => "without a penalty the likelihood has no maximum, because the \
            classes are separable, wholly or in part: the size of the weights is arbitrary, so set \
            a finite C"
            .into(),
        Stop::OutOfSteps => format!(
            "the solver did not converge in {} iterations: scale the features, lower C or raise \
             max_iter",
            spec.max_iter
        ),
        Stop::Stalled => "the solver did not converge, because rounding hides the way on: scale \
            the features, lower C or raise tol"
            .into(),
        Stop::Solved | Stop::Overflow => return None,
    };
    Some(Warning::new(WarningKind::Convergence, message))
}
