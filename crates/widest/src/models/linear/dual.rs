//! Dual coordinate descent for the L2-penalised linear SVM (Hsieh and others, 2008).
//!
//! min ½‖Σ αᵢyᵢxᵢ‖² − Σ αᵢ, with αᵢ ≤ Cᵢ for the hinge, or plus Σ αᵢ² / (4Cᵢ) for the squared
//! hinge. The intercept is one more feature. Where it is free, its penalty is re-centred on it
//! after each pass, which is the method of multipliers for Σ αᵢyᵢ = 0.

use super::rows::DualRows;
use super::spec::{FitSpec, Intercept, LinearSolution, LossKind};
use crate::compute::quasi_newton::Stop;
use crate::compute::random::{Rng, SliceRandom, generator};
use crate::compute::simd::{Simd, dispatch};
use crate::compute::vector::dot;
use crate::{Context, Result};

/// How many rows ahead a pass fetches.
const AHEAD: usize = 2;

/// One problem's solver, which starts each solve where the last one ended.
pub(super) struct Dual<'a> {
    rows: &'a DualRows<'a>,
    alphas: Vec<f64>,
    /// The logarithm of the last solve's C.
    log_cost: f64,
    /// The alphas and the logarithm of C of the solve before that.
    earlier: (Vec<f64>, f64),
    /// Where the intercept's penalty is centred.
    intercept_centre: f64,
    order: Rng,
}

/// One row's variable.
struct Variable {
    row: usize,
    sign: f64,
    alpha: f64,
    upper: f64,
    /// What the squared hinge adds to the diagonal.
    ridge: f64,
    /// The inverse of the whole diagonal.
    step: f64,
}

impl Variable {
    /// The gradient at this score, and the size of the projected gradient: the KKT violation.
    #[inline(always)]
    fn gradient(&self, score: f64) -> (f64, f64) {
        let gradient = self.sign * score - 1.0 + self.ridge * self.alpha;
        let blocked = if gradient > 0.0 { self.alpha == 0.0 } else { self.alpha == self.upper };
        (gradient, if blocked { 0.0 } else { gradient.abs() })
    }
}

/// The primal solution that the variables imply.
struct Hyperplane {
    weights: Vec<f64>,
    /// Σ αᵢyᵢ.
    signed_sum: f64,
    intercept_centre: f64,
    /// The square of the intercept's feature.
    squared_scaling: f64,
}

impl Hyperplane {
    /// Becomes the solution that these variables imply at these values.
    fn recompute(&mut self, rows: &DualRows, free: &[&mut Variable], values: &[f64], cx: &Context) {
        self.weights.fill(0.0);
        self.signed_sum = 0.0;
        dispatch!(cx.simd, |simd| {
            for (variable, value) in free.iter().zip(values) {
                rows.add(simd, variable.row, variable.sign * value, &mut self.weights);
                self.signed_sum += variable.sign * value;
            }
        });
    }

    #[inline(always)]
    fn intercept(&self) -> f64 {
        self.intercept_centre + self.squared_scaling * self.signed_sum
    }
}

impl<'a> Dual<'a> {
    pub(super) fn new(rows: &'a DualRows<'a>, order: u64, cx: &Context) -> Self {
        Self {
            rows,
            alphas: vec![0.0; rows.squared_norms.len()],
            log_cost: f64::NAN,
            earlier: (Vec::new(), f64::NAN),
            intercept_centre: 0.0,
            order: generator(cx.seed(), order),
        }
    }

    pub(super) fn solve(
        &mut self,
        signed: &[f64],
        spec: &FitSpec,
        cx: &Context,
    ) -> Result<LinearSolution> {
        self.extrapolate(-spec.strength.ln());
        dispatch!(cx.simd, |simd| self.solve_with(simd, signed, spec, cx))
    }

    /// Continues the line through the last two solutions.
    fn extrapolate(&mut self, log_cost: f64) {
        let last = (self.alphas.clone(), std::mem::replace(&mut self.log_cost, log_cost));
        let reach = (log_cost - last.1) / (last.1 - self.earlier.1);
        let (earlier, _) = std::mem::replace(&mut self.earlier, last);
        if reach > 0.0 {
            for (alpha, earlier) in self.alphas.iter_mut().zip(earlier) {
                *alpha = (*alpha + reach.min(1.0) * (*alpha - earlier)).max(0.0);
            }
        }
    }

    /// Rounds of passes over the variables that still move, each ended by a check of every row.
    #[inline(always)]
    fn solve_with<S: Simd>(
        &mut self,
        simd: S,
        signed: &[f64],
        spec: &FitSpec,
        cx: &Context,
    ) -> Result<LinearSolution> {
        let rows = self.rows;
        let count = signed.len();
        let squared_scaling = match spec.intercept {
            Intercept::None => 0.0,
            Intercept::Scaled(scale) => scale * scale,
            Intercept::Free => {
                (0.1 * rows.squared_norms.iter().sum::<f64>() / count as f64).max(1e-6)
            }
        };
        let weights = vec![0.0; rows.slots()];
        let mut plane = Hyperplane {
            weights,
            signed_sum: 0.0,
            intercept_centre: self.intercept_centre,
            squared_scaling,
        };
        let mut variables = Vec::with_capacity(count);
        for (row, signed) in signed.iter().enumerate() {
            let cost = signed.abs() / spec.strength;
            let (upper, ridge) = if spec.loss == LossKind::Hinge {
                (cost, 0.0)
            } else {
                (f64::INFINITY, 0.5 / cost)
            };
            let sign = signed.signum();
            let alpha = self.alphas[row].min(upper);
            let step = 1.0 / (rows.squared_norms[row] + squared_scaling + ridge);
            variables.push(Variable { row, sign, alpha, upper, ridge, step });
            if alpha > 0.0 {
                rows.add(simd, row, sign * alpha, &mut plane.weights);
                plane.signed_sum += sign * alpha;
            }
        }

        // From a warm start, the rows with α = 0 wait for the first check.
        let mut moving = 0;
        for at in 0..count {
            if variables[at].alpha > 0.0 {
                variables.swap(moving, at);
                moving += 1;
            }
        }
        let mut active = if moving > 0 { moving } else { count };
        let tol = spec.tol.max(1e-14);
        let budget = spec.max_iter.saturating_mul(count);
        let mut visits = 0;
        let mut curve = Vec::new();
        let mut goal = 0.03f64.max(tol);
        let stop = loop {
            let mut violation = f64::INFINITY;
            let mut earlier = f64::INFINITY;
            let mut passes = 0;
            // A variable set aside too early can keep the others from settling, so rounds are cut.
            let round_end = budget.min(2 * visits + 10 * count);
            while violation > goal && visits < round_end {
                cx.check()?;
                visits += active.max(count / 64).max(1);
                variables[..active].shuffle(&mut self.order);
                (active, violation) =
                    coordinate_pass(simd, rows, &mut variables[..active], &mut plane, violation);
                if spec.intercept == Intercept::Free {
                    violation = violation.max((squared_scaling * plane.signed_sum).abs());
                    plane.intercept_centre = plane.intercept();
                }
                passes += 1;
                if passes % 4 == 0 {
                    let slow = violation > (0.4 * earlier).max(2.0 * goal);
                    if slow && spec.loss == LossKind::SquaredHinge {
                        visits += active
                            * conjugate_gradient_step(
                                rows,
                                &mut variables[..active],
                                &mut plane,
                                cx,
                            )?;
                    }
                    earlier = violation;
                }
            }
            let value;
            (active, violation, value) = check_all_rows(simd, rows, &mut variables, &plane, spec);
            curve.push(value);
            if !(value.is_finite() && variables.iter().all(|variable| variable.step > 0.0)) {
                break Stop::Overflow;
            } else if violation <= tol {
                break Stop::Solved;
            } else if visits >= budget {
                break Stop::OutOfSteps;
            }
            cx.report(violation.ln() / tol.ln());
            goal = (0.001 * violation).max(0.5 * tol);
        };

        variables.iter().for_each(|variable| self.alphas[variable.row] = variable.alpha);
        self.intercept_centre = plane.intercept_centre;
        let intercept = plane.intercept();
        let (weights, intercept) = rows.restore(plane.weights, intercept);
        let iterations = visits.div_ceil(count).min(spec.max_iter);
        Ok(LinearSolution {
            weights,
            intercepts: vec![intercept],
            curve,
            iterations,
            stop,
            separable: false,
        })
    }
}

/// Solves for each variable in turn. It shrinks away those at a bound whose gradient exceeds a
/// tenth of the last pass's violation; [`check_all_rows`] brings back any that were needed. Returns
/// how many are left, at the front, and the largest violation.
#[inline(always)]
fn coordinate_pass<S: Simd>(
    simd: S,
    rows: &DualRows,
    variables: &mut [Variable],
    plane: &mut Hyperplane,
    last_violation: f64,
) -> (usize, f64) {
    let mut kept = 0;
    let mut worst = 0.0f64;
    for at in 0..variables.len() {
        if let Some(later) = variables.get(at + AHEAD) {
            rows.prefetch(later.row);
        }
        let variable = &mut variables[at];
        let (gradient, violation) =
            variable.gradient(rows.dot(simd, variable.row, &plane.weights) + plane.intercept());
        if violation > 0.0 {
            let alpha = (variable.alpha - gradient * variable.step).max(0.0).min(variable.upper);
            let change = variable.sign * (alpha - variable.alpha);
            rows.add(simd, variable.row, change, &mut plane.weights);
            plane.signed_sum += change;
            variable.alpha = alpha;
            worst = worst.max(violation);
        } else if gradient.abs() > 0.1 * last_violation {
            continue;
        }
        variables.swap(kept, at);
        kept += 1;
    }
    (kept, worst)
}

/// Moves the squared hinge's positive variables together, by conjugate gradients. At large C, rows
/// that are nearly alike take hundreds of passes to settle one at a time. Returns the passes made.
fn conjugate_gradient_step(
    rows: &DualRows,
    variables: &mut [Variable],
    plane: &mut Hyperplane,
    cx: &Context,
) -> Result<usize> {
    let mut free: Vec<_> = variables.iter_mut().filter(|variable| variable.alpha > 0.0).collect();
    free.sort_unstable_by_key(|variable| variable.row);
    let product = |a: &[f64], b: &[f64]| dispatch!(cx.simd, |simd| dot(simd, a, b));
    let mut shift =
        Hyperplane { weights: vec![0.0; plane.weights.len()], intercept_centre: 0.0, ..*plane };
    let alphas: Vec<f64> = free.iter().map(|variable| variable.alpha).collect();
    let negative_gradient: Vec<f64> =
        margins_with_ridge(rows, &free, plane, &alphas, cx).iter().map(|p| 1.0 - p).collect();
    let (mut residual, mut direction) = (negative_gradient.clone(), negative_gradient.clone());
    let mut step = vec![0.0; free.len()];
    let mut size = product(&residual, &residual);
    let enough = 1e-3 * size;
    let mut passes = 1;
    while size > enough && passes < 48 {
        cx.check()?;
        shift.recompute(rows, &free, &direction, cx);
        let hessian_product = margins_with_ridge(rows, &free, &shift, &direction, cx);
        let length = size / product(&direction, &hessian_product);
        step.iter_mut().zip(&direction).for_each(|(step, d)| *step += length * d);
        residual.iter_mut().zip(&hessian_product).for_each(|(residual, b)| *residual -= length * b);
        let before = std::mem::replace(&mut size, product(&residual, &residual));
        direction.iter_mut().zip(&residual).for_each(|(d, r)| *d = r + size / before * *d);
        passes += 1;
    }
    // The step is cut off at zero, and taken only if the objective still falls.
    for share in [1.0, 0.5, 0.25, 0.1] {
        let change: Vec<f64> = step.iter().zip(&alphas).map(|(s, a)| (share * s).max(-a)).collect();
        shift.recompute(rows, &free, &change, cx);
        let from_ridge: f64 =
            free.iter().zip(&change).map(|(variable, c)| variable.ridge * c * c).sum();
        let curvature = product(&shift.weights, &shift.weights)
            + shift.signed_sum * shift.intercept()
            + from_ridge;
        if 0.5 * curvature < product(&negative_gradient, &change) {
            free.iter_mut().zip(change).for_each(|(variable, change)| variable.alpha += change);
            plane.weights.iter_mut().zip(&shift.weights).for_each(|(weight, s)| *weight += s);
            plane.signed_sum += shift.signed_sum;
            break;
        }
    }
    Ok(passes)
}

/// Each variable's margin on `plane`, plus its ridge times its value in `values`.
fn margins_with_ridge(
    rows: &DualRows,
    free: &[&mut Variable],
    plane: &Hyperplane,
    values: &[f64],
    cx: &Context,
) -> Vec<f64> {
    let mut margins = Vec::with_capacity(free.len());
    dispatch!(cx.simd, |simd| {
        for (variable, value) in free.iter().zip(values) {
            let score = rows.dot(simd, variable.row, &plane.weights) + plane.intercept();
            margins.push(variable.sign * score + variable.ridge * value);
        }
    });
    margins
}

/// Scores every row and moves to the front the variables that may move. Returns their number, the
/// largest violation, and the primal objective.
#[inline(always)]
fn check_all_rows<S: Simd>(
    simd: S,
    rows: &DualRows,
    variables: &mut [Variable],
    plane: &Hyperplane,
    spec: &FitSpec,
) -> (usize, f64, f64) {
    let intercept = plane.intercept();
    let penalised = intercept * spec.intercept.penalty();
    let mut value = 0.5 * (dot(simd, &plane.weights, &plane.weights) + penalised * penalised);
    let free = spec.intercept == Intercept::Free;
    let mut worst = if free { (plane.squared_scaling * plane.signed_sum).abs() } else { 0.0 };
    // In the order of the rows, their storage is read straight through.
    for at in 0..variables.len() {
        while variables[at].row != at {
            variables.swap(at, variables[at].row);
        }
    }
    let mut gradients = Vec::with_capacity(variables.len());
    for variable in &*variables {
        let score = rows.dot(simd, variable.row, &plane.weights) + intercept;
        let slack = (1.0 - variable.sign * score).max(0.0);
        value += if variable.ridge > 0.0 {
            0.5 * slack * slack / variable.ridge
        } else {
            variable.upper * slack
        };
        let (gradient, violation) = variable.gradient(score);
        worst = worst.max(violation);
        gradients.push(gradient.abs());
    }
    let mut kept = 0;
    for (at, gradient) in gradients.into_iter().enumerate() {
        if gradient <= worst {
            variables.swap(kept, at);
            kept += 1;
        }
    }
    (kept, worst, value * spec.strength)
}
