//! Class offsets, which are to many classes what a threshold is to two.

use super::tally::Tally;
use super::{Answers, Metric};
use crate::learn::first_largest;

/// The powers of the class shares that are tried as divisors of the probabilities. For calibrated
/// probabilities, 0 is best by accuracy and 1 by balanced accuracy.
const POWERS: [f64; 8] = [0.0, 0.0625, 0.125, 0.25, 0.5, 0.75, 1.0, 1.25];

/// With more classes than this, an offset for each would be slow to tune, and would fit noise.
const MOST_TUNED_SINGLY: usize = 32;
const PASSES: usize = 2;

/// A number for each class which, added to the logarithms of the probabilities (or else to the
/// scores), makes the largest the best prediction by `metric`. The answers must not be the test
/// rows. `None` if nothing ranks the classes, or if the predictions are best as they are.
pub(crate) fn best_offsets(answers: &Answers, metric: Metric) -> Option<Vec<f64>> {
    let classes = answers.scoring.classes();
    let columns: Vec<_> =
        (0..classes).map(|class| answers.evidence(class)).collect::<Option<_>>()?;
    let are_probabilities = answers.probabilities().is_some();
    let cells = (0..answers.rows()).flat_map(|row| columns.iter().map(move |column| column(row)));
    let evidence = cells.map(|value| if are_probabilities { value.max(0.0).ln() } else { value });
    let tuner = OffsetTuner { answers, metric, evidence: evidence.collect(), classes };

    let unit = if are_probabilities { 1.0 } else { tuner.mean_lead() };
    let totals = answers.class_weights();
    let largest = totals.iter().copied().fold(0.0, f64::max);
    let by_shares = POWERS.map(|power| {
        let offset = |&total: &f64| if total > 0.0 { (largest / total).ln() } else { 0.0 };
        Vec::from_iter(totals.iter().map(|total| unit * power * offset(total)))
    });
    let values = by_shares.each_ref().map(|offsets| tuner.value(&tuner.tally(offsets)));
    let mut offsets = by_shares[first_largest(&values)].clone();
    if classes <= MOST_TUNED_SINGLY {
        for class in (0..PASSES).flat_map(|_| 0..classes) {
            offsets[class] = tuner.best_for(class, &offsets).unwrap_or(offsets[class]);
        }
    }
    offsets.iter().any(|&offset| offset != 0.0).then_some(offsets)
}

struct OffsetTuner<'a> {
    answers: &'a Answers<'a>,
    metric: Metric,
    /// Rows × classes.
    evidence: Vec<f64>,
    classes: usize,
}

impl OffsetTuner<'_> {
    fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.evidence.chunks_exact(self.classes)
    }

    /// By how much a row's best score leads its second, on average.
    fn mean_lead(&self) -> f64 {
        let zeros = vec![0.0; self.classes];
        let leads = self.rows().map(|row| {
            let first = first_largest(row);
            row[first] - best_class(row, &zeros, Some(first)).1
        });
        super::mean(leads.filter(|lead| lead.is_finite())).unwrap_or(0.0)
    }

    fn tally_of(&self, predicted: impl Iterator<Item = usize>) -> Tally {
        let predicted = Vec::from_iter(predicted.map(|class| class as u32));
        Tally::new(self.classes, &self.answers.truth, &predicted, |row| self.answers.weight(row))
    }

    fn tally(&self, offsets: &[f64]) -> Tally {
        self.tally_of(self.rows().map(|row| best_class(row, offsets, None).0))
    }

    fn value(&self, tally: &Tally) -> f64 {
        tally.value(self.metric, &self.answers.scoring).unwrap_or(0.0)
    }

    /// The best offset for one class while the others stay, if it gains more than chance would.
    /// As the offset rises, rows go over to the class one by one, each from its best other class.
    fn best_for(&self, class: usize, offsets: &[f64]) -> Option<f64> {
        let truth = &self.answers.truth;
        let rivals: Vec<_> = self.rows().map(|row| best_class(row, offsets, Some(class))).collect();
        let needed = self.rows().zip(&rivals).map(|(row, rival)| rival.1 - row[class]);
        let mut crossings = Vec::from_iter(needed.zip(0..).filter(|(offset, _)| !offset.is_nan()));
        crossings.sort_by(|a, b| a.0.total_cmp(&b.0));

        // The largest standard error of this class's recall, as a part of the mean over classes.
        let rows_of_class = truth.iter().filter(|&&code| code as usize == class).count();
        let noise = 0.5 / (rows_of_class as f64).sqrt() / self.classes as f64;
        let mut best_value = self.value(&self.tally(offsets)) + noise;
        let mut best_offset = None;
        let mut tally = self.tally_of(rivals.iter().map(|rival| rival.0));
        let mut gained_a_hit = false;
        for pair in crossings.windows(2) {
            let [(offset, row), (next_offset, _)] = [pair[0], pair[1]];
            let (weight, rival) = (self.answers.weight(row), rivals[row].0);
            let is_hit = truth[row] as usize == class;
            tally.called[rival] -= weight;
            tally.called[class] += weight;
            tally.right[rival] -= weight * f64::from(truth[row] as usize == rival);
            tally.right[class] += weight * f64::from(is_hit);
            gained_a_hit |= is_hit;
            let between = offset.midpoint(next_offset);
            if gained_a_hit && offset < next_offset && between.is_finite() {
                gained_a_hit = false;
                let value = self.value(&tally);
                if value > best_value {
                    (best_value, best_offset) = (value, Some(between));
                }
            }
        }
        best_offset
    }
}

/// The class of most evidence with its offset, and that evidence.
fn best_class(row: &[f64], offsets: &[f64], except: Option<usize>) -> (usize, f64) {
    let shifted = row.iter().zip(offsets).map(|(evidence, offset)| evidence + offset).enumerate();
    let allowed = shifted.filter(|&(class, _)| Some(class) != except);
    allowed.reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap_or_default()
}
