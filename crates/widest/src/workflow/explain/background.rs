//! The made-up rows that stand for the training table in explanations.
//!
//! A sample is divided into equal sets of similar rows. Each set gives one row, whose cells come
//! from different members. The columns keep their distributions and roughly their relations, and no
//! training row is kept.

use crate::compute::Order;
use crate::compute::random::scramble;
use crate::data::{Encoded, Kind, PooledColumn};
use crate::prepare::{Preparation, Scale};
use crate::workflow::rows::sample;
use crate::{Features, Result};

/// As many as a word has bits, which is how trees are explained.
pub(super) const ROWS: usize = 64;

/// The rows in a set: the fewest that hide a member, and the most that are worth reading.
const LEAST_MEMBERS: usize = 4;
const MOST_MEMBERS: usize = 16;

/// How often the direction of a split moves to that between its halves' means.
const STEPS: usize = 2;

/// Whether stored rows can serve as a background.
pub(in crate::workflow) fn is_background(rows: &Encoded) -> bool {
    let width = rows.schema.width();
    (1..=ROWS).contains(&rows.rows())
        && rows.width == width
        && rows.pooled.iter().all(|column| column.feature < width)
}

/// Of these `rows` of a table that has no features beyond its schema's.
pub(in crate::workflow) fn summarise(table: &Encoded, rows: Vec<usize>) -> Result<Encoded> {
    let rows = sample(rows, ROWS * MOST_MEMBERS, 0);
    let preparation = Preparation { scale: Scale::Robust, ..Preparation::default() };
    let features = preparation.fit(table, &rows, None)?.transform(table, &rows)?;
    let mut order = Vec::from_iter(0..rows.len());
    order.order_by_key(|&at| scramble(at as u64));
    let mut sets = Vec::new();
    divide(&features, &mut order, (rows.len() / LEAST_MEMBERS).clamp(1, ROWS), &mut sets);

    // Neighbouring columns, and the words of a text, take the members in turn.
    let input_of = table.schema.input_of_features();
    let source = |set: usize, feature: usize| {
        let is_word = table.schema.kinds[feature] == Kind::Word;
        let turn = if is_word { feature } else { input_of[feature] };
        rows[sets[set][turn % sets[set].len()]]
    };
    let mut made =
        Encoded::from_rows(table.schema.clone(), sets.len(), table.width, |set, entries| {
            for row in sets[set].iter().map(|&at| rows[at]) {
                table.row(row).for_each_nonzero(|feature, value| {
                    entries.extend((source(set, feature) == row).then_some((feature, value)));
                });
            }
        });
    for &PooledColumn { feature, ref positions } in &table.pooled {
        let positions = (0..sets.len()).map(|set| positions[source(set, feature)]).collect();
        made.pooled.push(PooledColumn { feature, positions });
    }
    Ok(made)
}

/// Adds `count` sets of similar `rows`, each in a random order.
fn divide(features: &Features, rows: &mut [usize], count: usize, sets: &mut Vec<Vec<usize>>) {
    if count == 1 {
        rows.order_by_key(|&row| scramble(!(row as u64)));
        return sets.push(rows.into());
    }
    let middle = rows.len() * (count / 2) / count;
    for _ in 0..=STEPS {
        let mut direction = vec![0.0; features.columns()];
        for (at, &row) in rows.iter().enumerate() {
            let share =
                if at < middle { -1.0 / middle as f64 } else { 1.0 / (rows.len() - middle) as f64 };
            features.row(row).for_each_nonzero(|column, value| direction[column] += share * value);
        }
        let along = |&row: &usize| {
            let mut sum = 0.0;
            features.row(row).for_each_nonzero(|column, value| sum += direction[column] * value);
            (sum, row)
        };
        let mut placed = Vec::from_iter(rows.iter().map(along));
        placed.order_by(|a, b| a.0.total_cmp(&b.0));
        rows.iter_mut().zip(placed).for_each(|(slot, (_, row))| *slot = row);
    }
    let (first, second) = rows.split_at_mut(middle);
    divide(features, first, count / 2, sets);
    divide(features, second, count - count / 2, sets);
}
