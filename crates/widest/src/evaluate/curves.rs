//! ROC, precision-recall and calibration curves.

use serde::{Deserialize, Serialize};

use super::Answers;
use super::ranking::{Ranking, Step};
use crate::learn::first_largest;

/// The curves of some answers: of the positive class or, if there is none, of every class against
/// the rest. A curve that is undefined is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Curves {
    /// ROC curves.
    pub roc: Vec<Roc>,
    /// Precision-recall curves.
    pub precision_recall: Vec<PrecisionRecall>,
    /// The calibration curve, if there are probabilities.
    pub calibration: Option<Calibration>,
}

/// A ROC curve, from the highest threshold, which is infinite, to the lowest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Roc {
    /// The class that is positive.
    pub class: u32,
    /// The share of the negative rows at or above each threshold.
    pub false_positive_rate: Vec<f64>,
    /// The share of the positive ones.
    pub true_positive_rate: Vec<f64>,
    /// The thresholds.
    #[serde(with = "maybe_infinite")]
    pub thresholds: Vec<f64>,
}

/// A precision-recall curve, from the highest threshold to the lowest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PrecisionRecall {
    /// The class that is positive.
    pub class: u32,
    /// The recall at each threshold.
    pub recall: Vec<f64>,
    /// The precision.
    pub precision: Vec<f64>,
    /// Their harmonic mean.
    pub f1: Vec<f64>,
    /// The thresholds.
    #[serde(with = "maybe_infinite")]
    pub thresholds: Vec<f64>,
}

/// Stated probability against observed frequency, in bins of equal width that are not empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The class whose probability this is, or `None` for each row's most probable class.
    pub class: Option<u32>,
    /// The mean probability in each bin.
    pub predicted: Vec<f64>,
    /// The share of the bin's rows that are of the class.
    pub observed: Vec<f64>,
    /// The weight of the bin's rows.
    pub weight: Vec<f64>,
}

impl Curves {
    /// Curves with a point at every distinct score, and calibration in the given number of bins.
    pub fn new(answers: &Answers, bins: u16) -> Self {
        let classes = answers.scoring.concerned();
        let rankings: Vec<_> = classes.filter_map(|class| Ranking::new(answers, class)).collect();
        Self::with_points(answers, &rankings, usize::MAX, bins)
    }

    /// Curves with few enough points to draw and to store.
    pub(super) fn thinned(answers: &Answers, rankings: &[Ranking]) -> Self {
        Self::with_points(answers, rankings, (1200 / rankings.len().max(1)).clamp(8, 300), 10)
    }

    fn with_points(answers: &Answers, rankings: &[Ranking], points: usize, bins: u16) -> Self {
        let mut curves = Self { calibration: calibration(answers, bins), ..Self::default() };
        for ranking in rankings {
            let steps = thin(ranking.steps(answers), points);
            let total = steps.last().filter(|total| total.hits > 0.0);
            let Some((total, evidence)) = total.zip(answers.evidence(ranking.class)) else {
                continue;
            };
            let along = |start: Option<f64>, figure: &dyn Fn(&Step) -> f64| {
                start.into_iter().chain(steps.iter().map(figure)).collect()
            };
            let class = ranking.class as u32;
            curves.precision_recall.push(PrecisionRecall {
                class,
                recall: along(None, &|step| step.hits / total.hits),
                precision: along(None, &|step| step.hits / (step.hits + step.false_alarms)),
                f1: along(None, &|s| 2.0 * s.hits / (s.hits + s.false_alarms + total.hits)),
                thresholds: along(None, &|step| evidence(step.row)),
            });
            if total.false_alarms > 0.0 {
                curves.roc.push(Roc {
                    class,
                    false_positive_rate: along(Some(0.0), &|s| s.false_alarms / total.false_alarms),
                    true_positive_rate: along(Some(0.0), &|step| step.hits / total.hits),
                    thresholds: along(Some(f64::INFINITY), &|step| evidence(step.row)),
                });
            }
        }
        curves
    }
}

/// About `points` of the steps, evenly spaced along the ROC and precision-recall curves together,
/// so that neither loses its bends.
fn thin(steps: Vec<Step>, points: usize) -> Vec<Step> {
    let Some(&total) = steps.last().filter(|_| steps.len() > points) else { return steps };
    let position = |step: &Step| {
        let share = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 0.0 };
        [
            share(step.hits, total.hits),
            share(step.false_alarms, total.false_alarms),
            share(step.hits, step.hits + step.false_alarms),
        ]
    };
    // Each coordinate travels about 1. Precision may wander further, so its stride grows.
    let mut stride = 2.5 / points as f64;
    loop {
        let mut kept = vec![steps[0]];
        for pair in steps[1..].windows(2) {
            let (last, next) = (position(&kept[kept.len() - 1]), position(&pair[1]));
            if last.iter().zip(next).any(|(last, next)| (last - next).abs() > stride) {
                kept.push(pair[0]);
            }
        }
        kept.push(total);
        if kept.len() <= points {
            return kept;
        }
        stride *= 1.25;
    }
}

fn calibration(answers: &Answers, bins: u16) -> Option<Calibration> {
    let class = answers.scoring.positive();
    let width = 1.0 / f64::from(bins.max(1));
    let edges: Vec<_> = (1..bins).map(|edge| f64::from(edge) * width).collect();
    let mut sums = vec![[0.0; 3]; edges.len() + 1];
    for (row, probabilities) in answers.probabilities()?.enumerate() {
        let class = class.map_or_else(|| first_largest(probabilities), |class| class as usize);
        let (stated, weight) = (probabilities[class], answers.weight(row));
        let sum = &mut sums[edges.partition_point(|&edge| edge < stated)];
        sum[0] += weight * stated;
        sum[1] += weight * f64::from(answers.truth[row] as usize == class);
        sum[2] += weight;
    }
    sums.retain(|sum| sum[2] > 0.0);
    Some(Calibration {
        class,
        predicted: sums.iter().map(|sum| sum[0] / sum[2]).collect(),
        observed: sums.iter().map(|sum| sum[1] / sum[2]).collect(),
        weight: sums.iter().map(|sum| sum[2]).collect(),
    })
}

/// Numbers that may be infinite, which JSON spells `"inf"`.
mod maybe_infinite {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::learn::Value;

    pub fn serialize<S: Serializer>(numbers: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(numbers.iter().map(|&number| Value::Number(number)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        let number = |value: &Value| value.as_number().ok_or(Error::custom("expected a number"));
        Vec::<Value>::deserialize(deserializer)?.iter().map(number).collect()
    }
}
