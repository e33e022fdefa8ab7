//! Whether a split of one node is better than the best so far.

use super::parameters::Criterion;

/// The weights of four classes: one vector.
pub(super) type Lanes = [f64; 4];

/// A split must gain this much more than an earlier one, so that rounding never decides a tie.
const TIE: f64 = 1e-12;

/// Scores the splits of one node, and remembers the best gain. Weights are shares of the node's.
pub(super) struct SplitScorer {
    criterion: Criterion,
    /// The share of each class that the node has, padded with zeros.
    pub(super) totals: Vec<Lanes>,
    pub(super) classes: usize,
    /// They turn a sum of squares into the Gini gain, or into χ² for entropy.
    factors: Vec<Lanes>,
    pub(super) impurity: f64,
    rows: u32,
    pub(super) least_rows: u32,
    least_weight: f64,
    /// A cheap first test: only a split whose sum of squares is above this can be better.
    squares_to_beat: f64,
    /// Of the best split so far.
    pub(super) gain: f64,
    left_weight: f64,
}

impl SplitScorer {
    pub(super) fn new(criterion: Criterion, least_rows: u32) -> Self {
        Self {
            criterion,
            totals: Vec::new(),
            classes: 0,
            factors: Vec::new(),
            impurity: 0.0,
            rows: 0,
            least_rows,
            least_weight: 0.0,
            squares_to_beat: 0.0,
            gain: 0.0,
            left_weight: 0.0,
        }
    }

    /// Starts on a node with these shares of classes.
    pub(super) fn start(&mut self, shares: &[f64], rows: u32, least_weight: f64) {
        self.totals.clear();
        self.totals.resize(shares.len().div_ceil(4), [0.0; 4]);
        self.totals.as_flattened_mut()[..shares.len()].copy_from_slice(shares);
        self.factors.clear();
        self.impurity = match self.criterion {
            Criterion::Gini => {
                self.factors.resize(self.totals.len(), [1.0; 4]);
                shares.iter().map(|share| share * (1.0 - share)).sum()
            }
            Criterion::Entropy => {
                self.factors.extend(self.totals.iter().map(|t| t.map(|t| 1.0 / t.max(1e-200))));
                0.0 - shares.iter().map(|&share| p_log_p(share)).sum::<f64>()
            }
        };
        self.classes = shares.len();
        self.rows = rows;
        self.least_weight = least_weight - TIE;
        self.squares_to_beat = -1.0;
        self.gain = -1.0;
    }

    pub(super) fn limits_leaves(&self) -> bool {
        self.least_rows > 1 || self.least_weight > 0.0
    }

    /// Whether no split can be better than the best.
    #[inline(always)]
    pub(super) fn is_perfect(&self) -> bool {
        self.gain + TIE / 2.0 >= self.impurity
    }

    /// Whether the best split sends more weight to the left than to the right.
    pub(super) fn left_is_heavier(&self) -> bool {
        self.left_weight > 0.5 + TIE
    }

    /// Whether the split with these classes on its left is the best so far, which it then becomes.
    /// `rows` is the number on the left, and is read only if a leaf needs more than one.
    #[inline(always)]
    pub(super) fn accepts(&mut self, left: &[Lanes], rows: u32) -> bool {
        let (totals, factors) = (&self.totals[..left.len()], &self.factors[..left.len()]);
        let weight = sum(left[1..].iter().fold(left[0], |sum, &lanes| plus(sum, lanes)));
        let mut squares = [0.0; 4];
        for ((left, totals), factors) in left.iter().zip(totals).zip(factors) {
            for lane in 0..4 {
                let excess = left[lane] - totals[lane] * weight;
                squares[lane] += excess * excess * factors[lane];
            }
        }
        let squares = sum(squares);
        let balance = weight * (1.0 - weight);
        let balance = if balance > TIE { balance } else { TIE };
        squares > self.squares_to_beat * balance
            && self.keep_if_better(left, rows, weight, squares / balance)
    }

    #[inline(always)]
    fn keep_if_better(&mut self, left: &[Lanes], rows: u32, weight: f64, squares: f64) -> bool {
        let too_few = self.least_rows > 1 && rows.min(self.rows - rows) < self.least_rows;
        if too_few || weight.min(1.0 - weight) < self.least_weight {
            return false;
        }
        (self.gain, self.squares_to_beat) = match self.criterion {
            Criterion::Gini => (squares, squares + TIE),
            Criterion::Entropy => {
                let sides = left.as_flattened().iter().zip(self.totals.as_flattened());
                let cells = sides
                    .take(self.classes)
                    .map(|(&left, all)| p_log_p(left) + p_log_p(all - left));
                let gain =
                    self.impurity + cells.sum::<f64>() - p_log_p(weight) - p_log_p(1.0 - weight);
                if gain <= self.gain + TIE {
                    return false;
                }
                // The gain is at most log₂(1 + χ²), so most splits need no logarithm.
                (gain, (gain * std::f64::consts::LN_2).exp_m1())
            }
        };
        self.left_weight = weight;
        true
    }
}

#[inline(always)]
fn p_log_p(share: f64) -> f64 {
    if share > 0.0 { share * share.log2() } else { 0.0 }
}

#[inline(always)]
pub(super) fn plus(a: Lanes, b: Lanes) -> Lanes {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
}

#[inline(always)]
pub(super) fn add(sums: &mut [Lanes], more: &[Lanes]) {
    for (sum, &more) in sums.iter_mut().zip(more) {
        *sum = plus(*sum, more);
    }
}

#[inline(always)]
fn sum(lanes: Lanes) -> f64 {
    (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])
}
