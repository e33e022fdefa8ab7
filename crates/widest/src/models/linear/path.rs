//! Fits penalised linear models to one data set, each starting from the one before.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::design::Design;
use super::dual::Dual;
use super::model::{LinearModel, Training, check_size};
use super::plan::{Intercept, LossKind, Plan, Solution};
use super::primal::Primal;
use super::rows::Rows;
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
pub(crate) trait Penalised: Learner<Model: Linear> {
    /// Checks the settings and reads them.
    fn plan(&self) -> Result<Plan>;
}

/// A model that is linear in columns which it makes from the features.
pub(crate) trait Linear: Sized {
    /// What it needs to make them.
    type Basis: Send + Sync;

    /// Those columns for the given rows.
    fn columns<'a>(
        data: &'a Examples,
        rows: &[usize],
        settings: &Settings,
        plan: &Plan,
        cx: &'a Context,
    ) -> Result<(Form<'a>, Self::Basis)>;

    fn on(basis: &Self::Basis, linear: LinearModel) -> Self;
}

impl Linear for LinearModel {
    type Basis = UsedColumns;

    fn columns<'a>(
        data: &'a Examples,
        rows: &[usize],
        _: &Settings,
        plan: &Plan,
        cx: &'a Context,
    ) -> Result<(Form<'a>, UsedColumns)> {
        check_size(data.features().columns(), data.classes()?.1, cx)?;
        let used = UsedColumns::of(data.features());
        let features = used.narrow(data.features())?;
        let columns = features.columns();
        let may_centre = plan.intercept == Intercept::Free;
        // Coordinate descent crawls where many rows share few columns.
        let wide = columns > 160 && (plan.loss == LossKind::Hinge || 4 * columns > rows.len());
        let form = if plan.dual.unwrap_or(wide) {
            Form::Dual(Rows::new(features, rows, may_centre, cx)?)
        } else {
            Form::Primal(Design::new(features, rows, may_centre, plan.may_round(), cx))
        };
        Ok((form, used))
    }

    fn on(used: &UsedColumns, mut linear: Self) -> Self {
        linear.layer.weights = used.widen(linear.layer.weights);
        linear
    }
}

pub(crate) fn fit<L: Penalised>(learner: &L, data: &Examples, cx: &Context) -> Result<L::Model> {
    let plan = learner.plan()?;
    let (prepared, basis) = Prepared::new(learner, data, &plan, cx)?;
    Ok(Linear::on(&basis, Path::new(&prepared).fit(&plan, false, cx)?))
}

/// What all the fits of a path read.
pub(super) struct Prepared<'a> {
    labels: WeightedLabels,
    form: Form<'a>,
}

pub(crate) enum Form<'a> {
    Primal(Design<'a>),
    Dual(Rows<'a>),
}

impl<'a> Prepared<'a> {
    pub(super) fn new<L: Penalised>(
        learner: &L,
        data: &'a Examples,
        plan: &Plan,
        cx: &'a Context,
    ) -> Result<(Self, <L::Model as Linear>::Basis)> {
        let labels = WeightedLabels::new(data, learner.settings())?;
        let (form, basis) = L::Model::columns(data, &labels.rows, learner.settings(), plan, cx)?;
        Ok((Self { labels, form }, basis))
    }

    /// A problem's solver, with the best intercepts for zero weights where they are known.
    fn solver(&self, problem: usize, plan: &Plan, cx: &Context) -> Solver<'_> {
        let design = match &self.form {
            Form::Dual(rows) => return Solver::Dual(Dual::new(rows, problem as u64, cx)),
            Form::Primal(design) => design,
        };
        let totals = self.labels.totals();
        let log = |total: &f64| if plan.intercept == Intercept::Free { total.ln() } else { 0.0 };
        let intercepts = match (plan.loss, &totals[..]) {
            (LossKind::Logistic, [first, second]) => vec![log(second) - log(first)],
            (LossKind::Logistic, _) => totals.iter().map(log).collect(),
            _ => vec![0.0],
        };
        Solver::Primal(Primal::new(design, &intercepts, plan))
    }
}

enum Solver<'a> {
    Primal(Primal<'a>),
    Dual(Dual<'a>),
}

pub(super) struct Path<'a> {
    prepared: &'a Prepared<'a>,
    /// One for each class that is set against the rest, or one for all.
    solvers: Vec<Mutex<Option<Solver<'a>>>>,
}

impl<'a> Path<'a> {
    pub(super) fn new(prepared: &'a Prepared<'a>) -> Self {
        Self {
            prepared,
            solvers: (0..prepared.labels.outputs()).map(|_| Mutex::new(None)).collect(),
        }
    }

    pub(super) fn fit(&mut self, plan: &Plan, goes_on: bool, cx: &Context) -> Result<LinearModel> {
        let labels = &self.prepared.labels;
        let problems = if plan.loss == LossKind::Logistic { 1 } else { labels.outputs() };
        let (inner, finished) =
            (if problems > 1 { cx.silent() } else { cx.clone() }, AtomicUsize::new(0));
        let solutions = cx.run_jobs(problems, usize::MAX, |problem| {
            let earlier = lock(&self.solvers[problem]).take();
            let mut solver = earlier.unwrap_or_else(|| self.prepared.solver(problem, plan, cx));
            let solution = solve(&mut solver, labels, problem, plan, &inner)?;
            cx.check()?;
            ensure!(
                solution.stop != Stop::Overflow
                    && solution.weights.iter().chain(&solution.intercepts).all(|v| v.is_finite()),
                Numerical,
                "the fit overflowed: scale the features, or bring C and the weights closer to 1"
            );
            *lock(&self.solvers[problem]) = goes_on.then_some(solver);
            cx.report((finished.fetch_add(1, Ordering::Relaxed) + 1) as f64 / problems as f64);
            Ok(solution)
        })?;

        let scale = if plan.strength > 0.0 { 1.0 / plan.strength } else { 1.0 };
        let total_at = |step: usize| {
            solutions.iter().map(|s| s.curve[step.min(s.curve.len() - 1)]).sum::<f64>()
        };
        let steps = solutions.iter().map(|solution| solution.curve.len()).max().unwrap_or(0);
        let total_weight: f64 = labels.weights.iter().sum();
        let warnings: Vec<_> =
            solutions.iter().find_map(|solution| warning(solution, plan)).into_iter().collect();
        let training = Training {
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
        Ok(LinearModel::new(labels, weights, intercepts, plan.loss == LossKind::Logistic, training))
    }
}

fn solve(
    solver: &mut Solver,
    labels: &WeightedLabels,
    problem: usize,
    plan: &Plan,
    cx: &Context,
) -> Result<Solution> {
    let signed = &labels.signed_weights(problem);
    let WeightedLabels { codes, weights, .. } = labels;
    match (solver, plan.loss, labels.outputs()) {
        (Solver::Dual(dual), ..) => dual.solve(signed, plan, cx),
        (Solver::Primal(primal), LossKind::Hinge, _) => primal.solve_hinge(signed, plan, cx),
        (Solver::Primal(primal), LossKind::SquaredHinge, _) => {
            primal.solve(Loss::SquaredHinge { signed }, plan, cx)
        }
        (Solver::Primal(primal), LossKind::Logistic, 1) => {
            primal.solve(Loss::Logistic { signed }, plan, cx)
        }
        (Solver::Primal(primal), LossKind::Logistic, classes) => {
            primal.solve(Loss::Softmax { codes, weights, classes }, plan, cx)
        }
    }
}

fn warning(solution: &Solution, plan: &Plan) -> Option<Warning> {
    let message = match solution.stop {
        _ if solution.separable => "without a penalty the likelihood has no maximum, because the \
            classes are separable, wholly or in part: the size of the weights is arbitrary, so set \
            a finite C"
            .into(),
        Stop::OutOfSteps => format!(
            "the solver did not converge in {} iterations: scale the features, lower C or raise \
             max_iter",
            plan.max_iter
        ),
        Stop::Stalled => "the solver did not converge, because rounding hides the way on: scale \
            the features, lower C or raise tol"
            .into(),
        Stop::Solved | Stop::Overflow => return None,
    };
    Some(Warning::new(WarningKind::Convergence, message))
}
