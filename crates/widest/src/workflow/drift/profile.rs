//! What a model keeps of its training rows' distribution, and the same counts of new rows.

use serde::{Deserialize, Serialize};

use crate::compute::Order;
use crate::data::{Encoded, Kind, Role, Schema};
use crate::workflow::rows::sample;

/// The training rows that are summarised.
const MOST_ROWS: usize = 10_000;

/// Of a wider table, the features that are most often not zero are watched.
const MOST_FEATURES: usize = 500;

const QUANTILES: usize = 10;

/// Model files hold it under these fields' names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::workflow) struct Profile {
    /// By rising feature.
    pub(super) features: Vec<Watched>,
    pub(super) training: Counts,
    /// For each named column in use, the rows whose category or words hardly any other row has. As
    /// many new rows are expected to have unknown ones (Good, 1953).
    pub(super) nearly_unknown: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Watched {
    pub(super) feature: usize,
    /// Rising. A value's bin is the number of them that it is above.
    pub(super) cuts: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Counts {
    pub(super) rows: u64,
    /// For each named column in use, the rows in which it says nothing that the model knows.
    pub(super) blanks: Vec<u64>,
    /// The rows in each bin of each watched feature, one feature after another.
    pub(super) bins: Vec<u64>,
    /// Each watched feature's least and greatest value.
    pub(super) ranges: Vec<[f64; 2]>,
}

impl Profile {
    pub(in crate::workflow) fn of(table: &Encoded) -> Self {
        let rows = sample((0..table.rows()).collect(), MOST_ROWS, 0);
        let schema = &table.schema;
        let (fields, input_of) = (schema.input_fields(), schema.input_of_features());
        let mut columns = vec![Vec::new(); schema.width()];
        for &row in &rows {
            table.row(row).for_each_nonzero(|feature, value| columns[feature].push(value));
        }
        let nearly_unknown = nearly_unknown(table, &rows, |feature| columns[feature].len());
        // New rows are expected to have later dates.
        let is_watched = |&feature: &usize| {
            let role = fields.get(input_of[feature]).map(|field| &field.role);
            schema.kinds[feature] != Kind::Word && !matches!(role, Some(Role::Date { .. }))
        };
        let mut features = Vec::from_iter((0..schema.width()).filter(is_watched));
        features.order_by_key(|&feature| std::cmp::Reverse(columns[feature].len()));
        features.truncate(MOST_FEATURES);
        features.sort_unstable();
        let watched = |feature: usize| {
            let cuts = match schema.kinds[feature] {
                // Two categories share a feature, which is a half for neither.
                Kind::Indicator => vec![0.75],
                _ => cuts(std::mem::take(&mut columns[feature]), rows.len()),
            };
            Watched { feature, cuts }
        };
        let features = Vec::from_iter(features.into_iter().map(watched));
        let mut training = Counts::new(&features, fields.len());
        training.add(&features, table, rows.into_iter());
        Self { features, training, nearly_unknown }
    }

    /// Whether a stored profile fits these columns.
    pub(in crate::workflow) fn fits(&self, schema: &Schema) -> bool {
        let Counts { rows, blanks, bins, ranges } = &self.training;
        let empty = Counts::new(&self.features, schema.input_fields().len());
        (blanks.len(), bins.len(), ranges.len())
            == (empty.blanks.len(), empty.bins.len(), empty.ranges.len())
            && (1..=MOST_ROWS as u64).contains(rows)
            && self.nearly_unknown.len() == blanks.len()
            && blanks.iter().chain(bins).chain(&self.nearly_unknown).all(|count| count <= rows)
            && self.features.is_sorted_by(|a, b| a.feature < b.feature)
            && self.features.iter().all(|watched| watched.feature < schema.width())
    }
}

/// For each column, the `rows` that it would say nothing about had training lacked them. `uses` is
/// the number of rows in which a feature is not zero.
fn nearly_unknown(table: &Encoded, rows: &[usize], uses: impl Fn(usize) -> usize) -> Vec<u64> {
    let (fields, input_of) = (table.schema.input_fields(), table.schema.input_of_features());
    // A category is known from one row, and a word from two.
    let least_uses = |input: usize| match fields.get(input).map(|field| &field.role) {
        Some(Role::Category { .. }) => 1,
        Some(Role::Text { .. }) => 2,
        _ => 0,
    };
    let mut counts = vec![0; fields.len()];
    let mut features = Vec::new();
    for &row in rows {
        features.clear();
        table.row(row).for_each_nonzero(|feature, _| features.push(feature));
        for of_column in features.chunk_by(|&a, &b| input_of[a] == input_of[b]) {
            let input = input_of[of_column[0]];
            if of_column.iter().all(|&feature| uses(feature) <= least_uses(input)) {
                counts[input] += 1;
            }
        }
    }
    counts
}

/// The quantiles of a feature whose other values in so many `rows` are zero, and one cut below all.
fn cuts(mut values: Vec<f64>, rows: usize) -> Vec<f64> {
    values.resize(rows, 0.0);
    values.retain(|value| !value.is_nan());
    values.sort_unstable_by(f64::total_cmp);
    let Some(&least) = values.first() else { return Vec::new() };
    let quantiles = (0..=QUANTILES).map(|step| values[(values.len() - 1) * step / QUANTILES]);
    let mut cuts = Vec::from_iter([least.next_down().max(f64::MIN)].into_iter().chain(quantiles));
    cuts.dedup();
    cuts
}

impl Counts {
    pub(super) fn new(features: &[Watched], columns: usize) -> Self {
        Self {
            rows: 0,
            blanks: vec![0; columns],
            bins: vec![0; features.iter().map(|watched| watched.cuts.len() + 1).sum()],
            ranges: vec![[f64::MAX, f64::MIN]; features.len()],
        }
    }

    pub(super) fn add(
        &mut self,
        features: &[Watched],
        table: &Encoded,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
    ) {
        let count = rows.len() as u64;
        self.rows += count;
        self.add_blanks(table, rows.clone());
        let mut starts = vec![0];
        for watched in features {
            starts.push(starts[starts.len() - 1] + watched.cuts.len() + 1);
        }
        let mut enter = |at: usize, value: f64, times: u64| {
            if !value.is_nan() && times > 0 {
                let bin = features[at].cuts.iter().filter(|&&cut| value > cut).count();
                self.bins[starts[at] + bin] += times;
                let [least, greatest] = &mut self.ranges[at];
                (*least, *greatest) = (least.min(value), greatest.max(value));
            }
        };
        let mut zeros = vec![count; features.len()];
        for row in rows {
            let mut next = 0;
            table.row(row).for_each_nonzero(|feature, value| {
                if features.get(next).is_some_and(|watched| watched.feature < feature) {
                    next += features[next..].partition_point(|watched| watched.feature < feature);
                }
                if features.get(next).is_some_and(|watched| watched.feature == feature) {
                    zeros[next] -= 1;
                    enter(next, value, 1);
                    next += 1;
                }
            });
        }
        zeros.into_iter().enumerate().for_each(|(at, times)| enter(at, 0.0, times));
    }

    fn add_blanks(&mut self, table: &Encoded, rows: impl Iterator<Item = usize> + Clone) {
        let mut start = 0;
        for (field, blanks) in table.schema.input_fields().into_iter().zip(&mut self.blanks) {
            let span = start..start + field.role.width();
            start = span.end;
            let is_blank = |&row: &usize| match &field.role {
                Role::Category { levels, .. } if span.len() < levels.names().len() => {
                    table.row(row).get(span.start) == 0.5
                }
                Role::Category { levels, .. } => table
                    .row(row)
                    .first_nonzero(span.start..span.start + levels.names().len())
                    .is_none(),
                Role::Text { .. } => table.row(row).first_nonzero(span.clone()).is_none(),
                _ => table.incomplete[span.start] && table.row(row).get(span.start).is_nan(),
            };
            *blanks += rows.clone().filter(is_blank).count() as u64;
        }
    }
}
