//! The held-out scores that an SVM's probabilities are fitted to, and what regression and
//! one-class models have in their place.

use super::formulation::{PairFit, Penalties};
use super::path::CostPath;
use super::solver::{Solution, Solver};
use super::{Formulation, Machine};
use crate::compute::random::scramble;
use crate::data::Target;
use crate::learn::{LabelledScore, fit_sigmoid, period_starts};
use crate::models::shared::held_out::LATEST_SHARE;
use crate::{Context, Result};

const FOLDS: usize = 5;
/// A sigmoid needs no more held-out rows than these, in all and of each class. Of a large
/// problem's folds, only as many are fitted as it takes to have them.
const ENOUGH_ROWS: usize = 3_000;
const ENOUGH_EACH: usize = 200;

/// How many solves from scratch a fit with its calibration is worth. A fold starts from the fit.
pub(super) fn solves_of(machine: &Machine) -> usize {
    if machine.settings.flag("probability") { 1 + FOLDS / 2 } else { 1 }
}

/// The fit that `whole` has solved, calibrated if its candidate asks for probabilities.
pub(super) fn calibrated(
    path: &CostPath,
    penalties: &Penalties,
    weights: &[f64],
    (whole, solution): (&Solver, &Solution),
    cx: &Context,
) -> Result<PairFit> {
    let mut fit = PairFit::read(penalties, whole, solution)?;
    let machine = penalties.machine;
    if !machine.settings.flag("probability") || machine.formulation == Formulation::OneClass {
        return Ok(fit);
    }
    let folds = match latest_rows(path, weights) {
        Some(latest) => vec![latest],
        None => assign_folds(path, weights, cx.seed()),
    };
    let quiet = cx.silent();
    let held_out = cx.run_jobs(folds.len(), usize::MAX, |fold| {
        let scores =
            path.held_out_scores(penalties, weights, (whole, solution), &folds[fold], &quiet);
        cx.report((fold + 1) as f64 / folds.len() as f64);
        scores
    });
    cx.check()?;
    let (positions, scores) = match held_out {
        Ok(scores) if !folds.is_empty() => (folds.concat(), scores.concat()),
        // With too few rows to hold any out, the training scores are all there is.
        _ => {
            let used =
                (0..weights.len() as u32).filter(|&position| weights[position as usize] > 0.0);
            let used = Vec::from_iter(used);
            let scores = path.gram.scores(&fit.terms, fit.intercept, &used, fit.single)?;
            (used, scores)
        }
    };
    let problem = &path.problem;
    let scored = positions.into_iter().map(|position| position as usize).zip(scores);
    fit.calibration = Some(match problem.data.target() {
        Target::Values(values) => {
            let errors = scored.map(|(position, score)| {
                ((values[problem.rows[position]] - score).abs(), weights[position])
            });
            [laplace_scale(&errors.collect::<Vec<_>>()), 0.0]
        }
        _ => {
            let class_weights = penalties.calibration_weights();
            let scored = scored.map(|(position, score)| {
                let is_first_class = position < problem.first_count;
                let class = if is_first_class { problem.classes.0 } else { problem.classes.1 };
                let weight = weights[position] / problem.data.weight_unit() * class_weights[class];
                LabelledScore { score, is_first_class, weight }
            });
            fit_sigmoid(&scored.collect::<Vec<_>>())
        }
    });
    Ok(fit)
}

/// If the rows have times, the positions of the latest ones, so that the probabilities suit rows
/// that come after the training rows. Both classes must be among them and before them.
fn latest_rows(path: &CostPath, weights: &[f64]) -> Option<Vec<u32>> {
    let problem = &path.problem;
    let times = problem.data.times()?;
    let time = |position: u32| times[problem.rows[position as usize]];
    let used = (0..weights.len() as u32).filter(|&position| weights[position as usize] > 0.0);
    let start = *period_starts(used.clone().map(time), LATEST_SHARE, 1).first()?;
    let (latest, earlier): (Vec<u32>, Vec<u32>) = used.partition(|&at| time(at) >= start);
    let has_both_classes = |positions: &[u32]| {
        let first = positions.partition_point(|&at| (at as usize) < problem.first_count);
        first.min(positions.len() - first) >= FOLDS
    };
    // A group on both sides would make the held-out scores look surer than they are.
    let is_sound = problem.data.groups().is_none();
    (is_sound && has_both_classes(&latest) && has_both_classes(&earlier)).then_some(latest)
}

/// The positions that each fold holds out, or no folds if a class has too few distinct rows.
/// A row's fold follows its group or else its content, so that copies stay together, and so that
/// neither the order of the rows nor a weight in place of copies changes the folds.
fn assign_folds(path: &CostPath, weights: &[f64], seed: u64) -> Vec<Vec<u32>> {
    let problem = &path.problem;
    let key = |position: usize| {
        let row = problem.rows[position];
        let mut hash = scramble(seed ^ 0x5EED);
        match problem.data.groups() {
            Some(groups) => hash = scramble(hash ^ u64::from(groups[row])),
            None => problem.data.features().row(row).for_each_nonzero(|column, value| {
                hash = scramble(
                    hash.wrapping_add(column as u64) ^ u64::from((value as f32).to_bits()) << 32,
                );
            }),
        }
        hash
    };
    let mut keyed: Vec<_> =
        (0..weights.len()).filter(|&p| weights[p] > 0.0).map(|p| (key(p), p as u32)).collect();
    keyed.sort_unstable();
    let side = |position: u32| usize::from(position as usize >= problem.first_count);
    let sides = if problem.first_count < weights.len() { 2 } else { 1 };
    let together = problem.data.groups().is_some() || !mostly_repeats(&keyed, side);

    let mut folds = vec![Vec::new(); FOLDS];
    // Sets of copies are dealt in turn, by the class of their first row.
    let mut turns = [0; 2];
    let mut sets_with_class = [0; 2];
    let mut has_class = [[false; FOLDS]; 2];
    for copies in keyed.chunk_by(|a, b| together && a.0 == b.0) {
        let first = side(copies[0].1);
        let last = side(copies[copies.len() - 1].1);
        let fold = turns[first] % FOLDS;
        turns[first] += 1;
        folds[fold].extend(copies.iter().map(|&(_, position)| position));
        for class in first..=last {
            has_class[class][fold] = true;
            sets_with_class[class] += 1;
        }
    }
    if !has_class[..sides].iter().flatten().all(|&has| has) {
        return Vec::new();
    }
    let for_all = (FOLDS * ENOUGH_ROWS).div_ceil(turns[0] + turns[1]);
    let for_each = sets_with_class[..sides].iter().map(|&n| (FOLDS * ENOUGH_EACH).div_ceil(n));
    folds.truncate(for_each.fold(for_all, usize::max));
    folds
}

/// Whether most rows of each class occur often enough to be in every fold, as in a table of a few
/// categories. New rows will then be repeats too, and a fold that held out all the copies of a row
/// would calibrate for a harder task than the model has.
fn mostly_repeats(keyed: &[(u64, u32)], side: impl Fn(u32) -> usize) -> bool {
    let mut excess = [0isize; 2];
    for copies in keyed.chunk_by(|a, b| a.0 == b.0) {
        let vote = if copies.len() >= FOLDS { 1 } else { -1 };
        copies.iter().for_each(|&(_, position)| excess[side(position)] += vote);
    }
    excess.iter().all(|&excess| excess >= 0)
}

/// The weighted mean error, without those past five standard deviations of a Laplace law.
fn laplace_scale(errors: &[(f64, f64)]) -> f64 {
    let mean_below = |limit: f64| {
        let kept = errors.iter().filter(|(error, _)| *error <= limit);
        let (sum, total) = kept.fold((0.0, 0.0), |(sum, total), (error, weight)| {
            (sum + error * weight, total + weight)
        });
        sum / total
    };
    mean_below(5.0 * std::f64::consts::SQRT_2 * mean_below(f64::INFINITY))
}

/// LIBSVM's ten marks on a one-class model's training scores: five among the outliers and five
/// among the inliers. Empty if either kind has fewer than five rows.
pub(super) fn density_marks(mut scores: Vec<f64>) -> Vec<f64> {
    scores.sort_unstable_by(f64::total_cmp);
    let outside = scores.partition_point(|&score| score < 0.0);
    let inside = scores.len() - outside;
    if outside < 5 || inside < 5 {
        return Vec::new();
    }
    let below = (0..5).map(|step| scores[step * (outside - 1) / 5]);
    let edges: Vec<f64> = below
        .chain([0.0])
        .chain((1..=5).map(|step| scores[outside - 1 + step * inside / 5]))
        .collect();
    edges.windows(2).map(|edge| edge[0].midpoint(edge[1])).collect()
}

/// The probability of an inlier, from the marks.
pub(super) fn density(score: f64, marks: &[f64]) -> f64 {
    (marks.partition_point(|&mark| mark <= score) as f64 / marks.len() as f64).clamp(0.001, 0.999)
}
