//! Shapley values of any model, from its answers for mixtures of a row and each background row.
//!
//! For each background row, the columns go over to the row's values in a random order and in its
//! reverse (Štrumbelj and Kononenko, 2010; Mitchell and others, 2022). The steps add up to the
//! whole difference, so the values add up to the answer even though they are sampled.

use super::trees::share_of_orders;
use crate::Result;
use crate::compute::random::{SliceRandom, generator};
use crate::data::{Encoded, Row};
use crate::learn::Fingerprint;

/// With no more columns than this, every mixture is tried, and the values are exact.
pub(super) const MOST_EXACT_COLUMNS: usize = 6;

/// A background row and the columns in which the row differs from it.
struct Pair {
    donor: usize,
    /// Rising.
    columns: Vec<usize>,
    /// Each column's place in the random order.
    places: Vec<usize>,
    /// Where its mixtures start among all.
    first: usize,
}

/// Which of a pair's columns come from the row.
#[derive(Clone, Copy)]
enum Mixture {
    /// Those before this place in the order, or those from it on.
    Before(usize),
    From(usize),
    /// Those whose bit is set.
    Bits(usize),
}

pub(super) struct Mixtures<'a> {
    pub(super) table: &'a Encoded,
    pub(super) background: &'a Encoded,
    /// The column of each encoded feature.
    pub(super) column_of: &'a [usize],
    pub(super) is_exact: bool,
    /// The random orders for each background row.
    pub(super) orders: usize,
    pub(super) seed: u64,
}

impl Mixtures<'_> {
    /// Adds `factor` times each column's contribution to a row's answer, which is `own`.
    /// `of_background` are the background rows' answers, and `answers` gives those of any rows.
    pub(super) fn add(
        &self,
        row: usize,
        (own, of_background): (f64, &[f64]),
        answers: &dyn Fn(&Encoded) -> Result<Vec<f64>>,
        factor: f64,
        sums: &mut [f64],
    ) -> Result<()> {
        // By the row's content, so that its reasons do not depend on where it stands.
        let mut random = generator(self.seed, Fingerprint::default().row(self.table.row(row)).0);
        let mut pairs = Vec::new();
        let mut mixtures = Vec::new();
        let orders = if self.is_exact { 1 } else { self.orders };
        for pair in 0..orders * self.background.rows() {
            let donor = pair / orders;
            let columns = self.differing(row, donor);
            let count = columns.len();
            let mut places = Vec::from_iter(0..count);
            places.shuffle(&mut random);
            pairs.push(Pair { donor, columns, places, first: mixtures.len() });
            match self.is_exact {
                true => {
                    mixtures.extend((1..(1 << count) - 1).map(|bits| (pair, Mixture::Bits(bits))))
                }
                false => mixtures.extend(
                    (1..count)
                        .flat_map(|at| [(pair, Mixture::Before(at)), (pair, Mixture::From(at))]),
                ),
            }
        }
        let is_own = |at: usize, feature: usize| {
            let (pair, mixture) = mixtures[at];
            let Pair { columns, places, .. } = &pairs[pair];
            columns.binary_search(&self.column_of[feature]).map_or(true, |position| match mixture {
                Mixture::Before(place) => places[position] < place,
                Mixture::From(place) => places[position] >= place,
                Mixture::Bits(bits) => bits >> position & 1 == 1,
            })
        };
        let mut found = Vec::new();
        if !mixtures.is_empty() {
            let sources = |at: usize| (row, pairs[mixtures[at].0].donor);
            found =
                answers(&self.table.spliced(self.background, mixtures.len(), &sources, &is_own))?;
        }
        for pair in &pairs {
            let ends = [of_background[pair.donor], own];
            let contribution = if self.is_exact { of_all_orders } else { of_two_orders };
            for (position, &column) in pair.columns.iter().enumerate() {
                let found = contribution(pair, position, ends, &found[pair.first..]);
                sums[column] += factor * found / pairs.len() as f64;
            }
        }
        Ok(())
    }

    fn differing(&self, row: usize, donor: usize) -> Vec<usize> {
        let (own, other) = (self.table.row(row), self.background.row(donor));
        let mut columns = Vec::new();
        let mut add = |first: Row, second: Row| {
            first.for_each_nonzero(|feature, value| {
                let other = second.get(feature);
                let is_same = value == other || (value.is_nan() && other.is_nan());
                columns.extend((!is_same).then_some(self.column_of[feature]));
            });
        };
        add(own, other);
        add(other, own);
        for (own, other) in self.table.pooled.iter().zip(&self.background.pooled) {
            let is_same = own.positions[row] == other.positions[donor];
            columns.extend((!is_same).then_some(self.column_of[own.feature]));
        }
        columns.sort_unstable();
        columns.dedup();
        columns
    }
}

/// A column's mean step in the order and in its reverse. `ends` are the answers of the background
/// row and of the row, and `found` those of the pair's mixtures.
fn of_two_orders(pair: &Pair, position: usize, ends: [f64; 2], found: &[f64]) -> f64 {
    let answer = |place: usize, is_reverse: bool| match place {
        0 => ends[usize::from(is_reverse)],
        _ if place == pair.columns.len() => ends[usize::from(!is_reverse)],
        _ => found[2 * (place - 1) + usize::from(is_reverse)],
    };
    let place = pair.places[position];
    let forward = answer(place + 1, false) - answer(place, false);
    0.5 * (forward + answer(place, true) - answer(place + 1, true))
}

fn of_all_orders(pair: &Pair, position: usize, ends: [f64; 2], found: &[f64]) -> f64 {
    let count = pair.columns.len();
    let answer = |bits: usize| match bits {
        0 => ends[0],
        _ if bits + 1 == 1 << count => ends[1],
        _ => found[bits - 1],
    };
    let step = |bits: usize| {
        let before = bits.count_ones() as usize;
        share_of_orders(before, count - 1 - before) * (answer(bits | 1 << position) - answer(bits))
    };
    (0..1 << count).filter(|bits| bits >> position & 1 == 0).map(step).sum()
}
