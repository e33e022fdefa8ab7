//! Answers made ready to be measured many times, under the weights of resamples.

use super::ranking::{Areas, Ranking};
use super::tally::Tally;
use super::{Answers, Metric, mean, ratio};
use crate::compute::random::{RngExt, generator};
use crate::{Context, Result};

/// About how many rows the resamples of one interval may visit, in all.
const RESAMPLING_BUDGET: usize = 20_000_000;

/// Holds the sorting and the logarithms that `metrics` need, and no others.
pub(super) struct MetricCache<'a> {
    pub answers: &'a Answers<'a>,
    pub metrics: &'a [Metric],
    pub rankings: Vec<Ranking>,
    /// Each row's log loss and Brier score.
    losses: Vec<[f64; 2]>,
}

impl<'a> MetricCache<'a> {
    pub fn new(answers: &'a Answers<'a>, metrics: &'a [Metric]) -> Self {
        let mut cache = Self { answers, metrics, rankings: Vec::new(), losses: Vec::new() };
        if metrics.iter().any(|metric| metric.needs_ranking()) {
            let classes = answers.scoring.concerned();
            cache.rankings = classes.filter_map(|class| Ranking::new(answers, class)).collect();
        }
        if metrics.iter().any(|metric| metric.needs_probabilities())
            && let Some(rows) = answers.probabilities()
        {
            cache.losses = rows.zip(answers.truth.iter()).map(|(p, &t)| losses(p, t)).collect();
        }
        cache
    }

    /// The value of each metric.
    pub fn read(&self) -> Vec<Option<f64>> {
        match &self.answers.weights {
            Some(weights) => self.read_weighted(weights),
            None => self.read_by(|_| 1.0),
        }
    }

    /// The value of each metric, with these weights in place of the answers' own.
    pub fn read_weighted(&self, weights: &[f64]) -> Vec<Option<f64>> {
        self.read_by(|row| weights[row])
    }

    fn read_by(&self, weight: impl Fn(usize) -> f64 + Copy) -> Vec<Option<f64>> {
        let Answers { scoring, truth, predicted, .. } = self.answers;
        let decides = self.metrics.iter().any(|m| m.needs_classes());
        let tally = (predicted.as_ref().filter(|_| decides))
            .map(|predicted| Tally::new(scoring.classes(), truth, predicted, weight));
        let areas: Vec<Areas> = self.rankings.iter().map(|ranking| ranking.areas(weight)).collect();
        let (mut log_loss, mut brier, mut total) = (0.0, 0.0, 0.0);
        for (row, losses) in self.losses.iter().enumerate() {
            let weight = weight(row);
            log_loss += weight * losses[0];
            brier += weight * losses[1];
            total += weight;
        }
        let value = |&metric| match metric {
            Metric::RocAuc => mean(areas.iter().filter_map(|areas| areas.roc_auc)),
            Metric::AveragePrecision => mean(areas.iter().filter_map(|a| a.average_precision)),
            Metric::LogLoss => ratio(log_loss, total),
            Metric::Brier => ratio(brier, total),
            _ => tally.as_ref()?.value(metric, scoring),
        };
        self.metrics.iter().map(value).collect()
    }

    /// How many readings fit the budget.
    pub fn affordable_readings(&self) -> usize {
        RESAMPLING_BUDGET / (self.answers.rows() * (1 + self.rankings.len()))
    }

    /// Each row's share of the error of the AUC, or `None` if too few rows define it.
    pub fn delong_errors(&self) -> Option<Vec<f64>> {
        if self.rankings.iter().all(|r| r.sides(self.answers).iter().any(|&rows| rows < 2)) {
            return None;
        }
        let mut errors = vec![0.0; self.answers.rows()];
        let rankings = self.rankings.iter();
        let defined = rankings.filter(|r| r.add_delong_errors(self.answers, &mut errors)).count();
        errors.iter_mut().for_each(|error| *error /= defined.max(1) as f64);
        Some(errors)
    }
}

fn losses(probabilities: &[f64], truth: u32) -> [f64; 2] {
    let of_truth = probabilities[truth as usize].clamp(f64::EPSILON, 1.0 - f64::EPSILON);
    let error = |(class, p): (usize, &f64)| (p - f64::from(class == truth as usize)).powi(2);
    let squares: f64 = probabilities.iter().enumerate().map(error).sum();
    [-of_truth.ln(), if probabilities.len() == 2 { squares / 2.0 } else { squares }]
}

/// What the bootstrap draws: each row's unit, which is its group or itself, and their number.
pub(super) fn units(answers: &Answers) -> (Vec<u32>, usize) {
    match &answers.groups {
        Some(groups) => {
            let (distinct, codes) = crate::data::Classes::encode(groups);
            (codes, distinct.labels().len())
        }
        None => ((0..answers.rows() as u32).collect(), answers.rows()),
    }
}

/// `measure(weights)` for each of `count` bootstrap resamples of the rows, or of their groups.
pub(super) fn bootstrap<R: Send>(
    answers: &Answers,
    count: usize,
    cx: &Context,
    measure: impl Fn(&[f64]) -> R + Sync,
) -> Result<Vec<R>> {
    let (unit_of_row, units) = units(answers);
    cx.run_jobs(count, usize::MAX, |resample| {
        let mut random = generator(cx.seed(), resample as u64);
        let mut draws = vec![0u32; units];
        for _ in 0..units {
            draws[random.random_range(0..units as u32) as usize] += 1;
        }
        let weight =
            |(row, &unit): (usize, &u32)| answers.weight(row) * f64::from(draws[unit as usize]);
        Ok(measure(&unit_of_row.iter().enumerate().map(weight).collect::<Vec<_>>()))
    })
}
