//! Projected gradient ascent: a gradient step, then the exact projection onto the box and the
//! hyperplane. Nesterov's momentum, restarted whenever it stops pointing uphill, speeds it up.
//! It shares no logic with the main solver, and so checks it.

use super::decomposition::{SolveState, Stop};
use super::variables::Variables;
use crate::Result;
use crate::compute::simd::dispatch;
use crate::compute::vector::dot;
use crate::error::ensure;
use crate::kernel::KernelMatrix;

/// It holds the whole matrix, and reads it at every step.
const MOST_ROWS: usize = 4000;
/// Kernel values to read before giving up, which takes about a minute.
const MOST_READS: u64 = 200_000_000_000;

pub(super) fn run(
    matrix: &KernelMatrix<f64>,
    variables: &mut Variables,
    target: f64,
    state: &mut SolveState,
) -> Result<Stop> {
    let size = variables.len();
    ensure!(
        size <= MOST_ROWS,
        Parameter,
        "the projected-gradient solver takes up to {MOST_ROWS} rows for a pair of classes, not {size}; use solver=smo"
    );
    let gram = matrix.rectangle(&variables.positions, &variables.positions)?;
    let level = state.cx.simd;
    let times = |vector: &[f64]| -> Vec<f64> {
        gram.chunks_exact(size).map(|row| dispatch!(level, |simd| dot(simd, row, vector))).collect()
    };
    let linear: Vec<f64> =
        times(&variables.beta).iter().zip(&variables.gradient).map(|(k, g)| g + k).collect();
    let rate = 1.0 / curvature_bound(&gram, size);
    let mut last_beta = variables.beta.clone();
    let mut last_gradient = variables.gradient.clone();
    let mut steps_since_restart = 0.0;
    for _step in 0..MOST_READS / (size * size + 20_000) as u64 {
        state.cx.check()?;
        let kkt = variables.kkt_statistics(state.cx);
        if kkt.gap() < target {
            return Ok(Stop::Converged);
        } else if kkt.has_diverged(state.max_beta_squares) {
            return Ok(Stop::Unbounded);
        } else if state.steps_left == 0 {
            break;
        }
        state.count_steps(1, 1);
        let momentum = steps_since_restart / (steps_since_restart + 3.0);
        let ahead = |now: &[f64], last: &[f64], v: usize| now[v] + momentum * (now[v] - last[v]);
        let from: Vec<f64> = (0..size).map(|v| ahead(&variables.beta, &last_beta, v)).collect();
        let mut beta: Vec<f64> = (0..size)
            .map(|v| from[v] + rate * ahead(&variables.gradient, &last_gradient, v))
            .collect();
        project(&mut beta, &variables.low, &variables.high);
        let uphill: f64 =
            (0..size).map(|v| (beta[v] - from[v]) * (beta[v] - variables.beta[v])).sum();
        steps_since_restart = if uphill < 0.0 { 0.0 } else { steps_since_restart + 1.0 };
        let gradient = linear.iter().zip(times(&beta)).map(|(p, k)| p - k).collect();
        last_beta = std::mem::replace(&mut variables.beta, beta);
        last_gradient = std::mem::replace(&mut variables.gradient, gradient);
    }
    Ok(Stop::Limit)
}

/// The Frobenius norm of the doubly centred matrix, which bounds its curvature along Σβ = 0.
fn curvature_bound(gram: &[f64], size: usize) -> f64 {
    let means: Vec<f64> =
        gram.chunks_exact(size).map(|row| row.iter().sum::<f64>() / size as f64).collect();
    let mean = means.iter().sum::<f64>() / size as f64;
    let centred = gram
        .iter()
        .enumerate()
        .map(|(at, value)| value - means[at / size] - means[at % size] + mean);
    centred.map(|value| value * value).sum::<f64>().sqrt().max(1e-12)
}

/// Moves `point` to the nearest one in the box whose sum is zero. That is clamp(point − shift) for
/// one shift, and the sum is piecewise linear in it.
fn project(point: &mut [f64], low: &[f64], high: &[f64]) {
    let all = || point.iter().zip(low.iter().zip(high));
    let sum =
        |shift: f64| all().map(|(x, (&low, &high))| (x - shift).clamp(low, high)).sum::<f64>();
    let mut breakpoints: Vec<f64> =
        all().flat_map(|(x, (low, high))| [x - high, x - low]).filter(|k| k.is_finite()).collect();
    breakpoints.sort_unstable_by(f64::total_cmp);
    let after = breakpoints
        .partition_point(|&breakpoint| sum(breakpoint) > 0.0)
        .clamp(1, breakpoints.len() - 1);
    let (left, right) = (breakpoints[after - 1], breakpoints[after]);
    let above = sum(left);
    let below = sum(right);
    let shift = if above > below { left + (right - left) * above / (above - below) } else { left };
    for (x, (&low, &high)) in point.iter_mut().zip(low.iter().zip(high)) {
        *x = (*x - shift).clamp(low, high);
    }
}
