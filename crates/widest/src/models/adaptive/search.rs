//! Chooses how far to trust the weights, the kernel's width and C, by held-out log loss.

use serde::{Deserialize, Serialize};

use super::calibration::{Calibration, HeldOut, MARGINS, margins};
use super::columns::scaled;
use super::machine::Solver;
use super::weights::{MOST_COLUMNS, Problem};
use crate::data::pick;
use crate::learn::{Fold, Settings, Split};
use crate::{Context, Matrix, Result};

/// Ties go to the first of each. The kernel is forgiving, so a few values far apart are enough.
const POWERS: &[f64] = &[0.5, 1.0, 0.0];
const WIDTHS: &[f64] = &[2.0, 0.6];
/// The smallest C suits labels that are mostly noise.
const COSTS: &[f64] = &[1.0, 6.0, 40.0, 0.15];
/// Where the rows are too few to hold any out.
const UNSEARCHED_COST: f64 = 6.0;

/// Only as many folds are fitted as it takes to hold out this many rows, and this many outside the
/// largest class.
const ENOUGH_ROWS: usize = 2_000;
const ENOUGH_OTHERS: usize = 200;
/// Candidates are compared on a sample of a fold that has more training rows than this.
const SEARCH_ROWS: usize = 4_000;
/// The most rows of a fold that are scored.
const MOST_HELD_OUT: usize = 20_000;
/// The samples that each round of the weights reads, over all folds.
const DRAWS: usize = 4;

/// One point of the search.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Candidate {
    pub(super) weight_power: f64,
    pub(super) width: f64,
    pub(super) c: f64,
}

/// What the search found.
#[derive(Serialize, Deserialize)]
pub(crate) struct Chosen {
    pub(super) candidate: Candidate,
    /// The mean of the folds' weights, before the candidate's power.
    pub(super) weights: Vec<f64>,
    pub(super) calibration: Calibration,
}

struct Scored {
    candidate: Candidate,
    rows: HeldOut,
    calibration: Calibration,
}

struct Search<'a> {
    problem: &'a Problem,
    folds: Vec<Split>,
    /// Each fold's weights, from its training rows alone. They read labels, so weights from all
    /// rows would flatter themselves and make the probabilities too sure.
    weights: Vec<Vec<f64>>,
}

/// The best candidate on these folds, and its margins on their test rows.
pub(super) fn choose(
    problem: &Problem,
    folds: Vec<Split>,
    settings: &Settings,
    solver: Solver,
    cx: &Context,
) -> Result<(Chosen, Matrix)> {
    let values =
        |name, grid: &[f64]| settings.optional_number(name).map_or(grid.to_vec(), |one| vec![one]);
    let mut powers = values("weight_power", POWERS);
    let widths = values("width", WIDTHS);
    let costs = values("C", COSTS);
    let columns = problem.variances.len();
    if folds.is_empty() || columns == 1 || columns > MOST_COLUMNS {
        powers = vec![0.0];
    }
    if folds.is_empty() {
        let c = settings.optional_number("C").unwrap_or(UNSEARCHED_COST);
        let chosen = Chosen {
            candidate: Candidate { weight_power: 0.0, width: widths[0], c },
            weights: vec![1.0; columns],
            calibration: Calibration::prior(problem.rows.class_count),
        };
        return Ok((chosen, Matrix::default()));
    }
    let quiet = cx.silent();
    let weights = cx.run_jobs(folds.len(), usize::MAX, |fold| match powers[..] {
        [0.0] => Ok(vec![1.0; columns]),
        _ => problem.learn_weights(&folds[fold].train, DRAWS.div_ceil(folds.len()), &quiet),
    })?;
    let search = Search { problem, folds, weights };

    let exact = Solver::Exact { tolerance: settings.number("tol") };
    let kernels = Vec::from_iter(powers.iter().map(|&power| (power, widths[0])));
    let mut best = search.best(exact, &kernels, &costs, SEARCH_ROWS, &cx.part(0.2, 0.6))?;
    if widths.len() > 1 {
        let kernels = Vec::from_iter(widths[1..].iter().map(|&w| (best.candidate.weight_power, w)));
        let other = search.best(exact, &kernels, &costs, SEARCH_ROWS, &cx.part(0.6, 0.75))?;
        if other.calibration.loss < best.calibration.loss {
            best = other;
        }
    }

    // The calibration must be for a model like the saved one, in its kind and its number of rows.
    let Candidate { weight_power, width, c } = best.candidate;
    let is_approximate = matches!(solver, Solver::Approximate { .. });
    if is_approximate || search.folds.iter().any(|fold| fold.train.len() > SEARCH_ROWS) {
        // The approximate SVM has another loss, so its C is chosen anew.
        let costs = if is_approximate { costs } else { vec![c] };
        let kernel = [(weight_power, width)];
        best = search.best(solver, &kernel, &costs, usize::MAX, &cx.part(0.75, 1.0))?;
    }
    let mean = |column: usize| {
        search.weights.iter().map(|fold| fold[column]).sum::<f64>() / search.weights.len() as f64
    };
    let chosen = Chosen {
        candidate: best.candidate,
        weights: (0..columns).map(mean).collect(),
        calibration: best.calibration.with_matrix(&best.rows, &quiet)?,
    };
    Ok((chosen, best.rows.margins))
}

pub(super) fn enough_folds(Problem { rows, .. }: &Problem, seed: u64) -> Result<Vec<Split>> {
    let mut folds = Vec::new();
    let mut counts = vec![0; rows.class_count];
    for mut fold in rows.folds(seed)? {
        let held_out: usize = counts.iter().sum();
        let others = held_out - counts.iter().max().unwrap_or(&0);
        if held_out >= MOST_HELD_OUT || (held_out >= ENOUGH_ROWS && others >= ENOUGH_OTHERS) {
            break;
        }
        fold.test.truncate(MOST_HELD_OUT);
        fold.test.iter().for_each(|&row| counts[rows.codes[row] as usize] += 1);
        folds.push(fold);
    }
    Ok(folds)
}

impl Search<'_> {
    /// The best of these (power, width) kernels and values of C, trained on at most `size` rows.
    fn best(
        &self,
        solver: Solver,
        kernels: &[(f64, f64)],
        costs: &[f64],
        size: usize,
        cx: &Context,
    ) -> Result<Scored> {
        let Problem { rows, features, .. } = self.problem;
        let fold_count = self.folds.len();
        let prepare = |job: usize| {
            let (power, width) = kernels[job / fold_count];
            let Split { train, test } = &self.folds[job % fold_count];
            let weights =
                self.problem.kernel_weights(&self.weights[job % fold_count], power, width);
            let train = rows.even_sample(train, size, 0);
            let examples = rows.examples(&train, scaled(features, &train, &weights)?)?;
            Ok(Fold::new(examples, scaled(features, test, &weights)?))
        };
        let jobs = kernels.len() * fold_count;
        let scores = solver.sweep(costs, rows.class_count, jobs, &prepare, cx)?;

        let held_out = Vec::from_iter(self.folds.iter().flat_map(|fold| &fold.test).copied());
        let quiet = cx.silent();
        let scored = cx.run_jobs(kernels.len() * costs.len(), usize::MAX, |at| {
            let (kernel, cost) = (at / costs.len(), at % costs.len());
            let mut all = Matrix::zeros(0, MARGINS * rows.class_count);
            for job in kernel * fold_count..(kernel + 1) * fold_count {
                all.append_rows(&margins(&scores[job * costs.len() + cost], rows.class_count));
            }
            let rows = HeldOut {
                margins: all,
                codes: pick(&rows.codes, &held_out),
                weights: pick(&rows.weights, &held_out),
            };
            let (weight_power, width) = kernels[kernel];
            let candidate = Candidate { weight_power, width, c: costs[cost] };
            Ok(Scored { candidate, calibration: Calibration::fit(&rows, &quiet)?, rows })
        })?;
        let best =
            scored.into_iter().min_by(|a, b| a.calibration.loss.total_cmp(&b.calibration.loss));
        Ok(best.expect("a search has a kernel and a value of C"))
    }
}
