//! Tables in which one subject, such as a patient, has several rows. A random split then puts some
//! of them on each side, and measures how well a model recognises subjects.

use super::job::Job;
use super::rows::{LabelledRows, sample};
use super::sketch::row_hash;
use crate::compute::Order;
use crate::compute::random::scramble;
use crate::data::{Cells, Column, Reason, Role, Row};
use crate::learn::Fingerprint;
use crate::prepare::{Preparation, Scale};
use crate::wording::{listed, quoted};
use crate::{Context, Result};

/// Columns are judged on a sample of about this many cells, within these numbers of rows.
const SAMPLE_CELLS: usize = 400_000;
const SAMPLE_ROWS: [usize; 2] = [1_000, 10_000];

/// A column names subjects if it has this many repeated values, none in over a tenth of the rows…
const LEAST_SUBJECTS: usize = 15;
/// …and rows with one value agree on the class by this share of what chance leaves (Cohen's κ),
/// and by this many standard errors.
const LEAST_AGREEMENT: f64 = 0.6;
const LEAST_STANDARD_ERRORS: f64 = 5.0;

/// Failing that, pairs are tried of the best few of so many columns, as age and height may tell patients apart.
/// A pair is weaker evidence, so its rows must agree more.
const PAIRED_COLUMNS: usize = 6;
const MOST_JUDGED_COLUMNS: usize = 200;
const LEAST_PAIR_AGREEMENT: f64 = 0.85;

/// Without such columns, so many rows are compared with the table's first rows, up to so many cells.
const QUERIES: usize = 64;
const COMPARED_VALUES: usize = 300_000;
/// A subject is taken to have fewer rows than this.
const NEIGHBOURS: usize = 40;
/// Rows form a clump if the next is this many times as far away as the last.
const GAP: f32 = 1.8;

pub(super) fn repeated_subjects(job: &Job, cx: &Context) -> Result<Option<String>> {
    if job.options.group.is_some() {
        return Ok(None);
    }
    let chance = chance_agreement(&job.data);
    let has_clumps = has_clumps(&job.data, chance, cx)?;
    let consequence = "a random split then tests on subjects that training saw, and the estimate \
                       is too high for new ones";
    let rows = sample_of(job);
    if let Some(name) = subject_column(job, &rows, chance, has_clumps) {
        return Ok(Some(format!(
            "rows with the same value in column {0} nearly always share their class, as the rows \
             of one subject would; {consequence}: use --group {0}",
            quoted(name)
        )));
    }
    let sign = match subject_pair(job, &rows, chance) {
        Some(names) => format!("rows with the same {} share their class", listed(names)),
        None if has_clumps => {
            "the rows come in small sets that are much alike and share their class".into()
        }
        None => return Ok(None),
    };
    Ok(Some(format!(
        "{sign}, as the rows of one subject would; {consequence}: name the subject's column with \
         --group"
    )))
}

/// How often two random rows have the same class.
fn chance_agreement(data: &LabelledRows) -> f64 {
    data.class_counts().iter().map(|&count| (count as f64 / data.count() as f64).powi(2)).sum()
}

fn sample_of(job: &Job) -> Vec<usize> {
    let size = SAMPLE_CELLS / job.data.table.columns().len();
    sample(job.data.all(), size.clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]), 0)
}

/// The column that best fits. An ignored one counts only if the features betray the subjects.
fn subject_column<'j>(
    job: &'j Job,
    rows: &[usize],
    chance: f64,
    with_ignored: bool,
) -> Option<&'j str> {
    let fields = job.encoder.schema().fields().iter().zip(job.data.table.columns());
    let possible = fields.filter(|(field, _)| match field.role {
        Role::Number | Role::Category { .. } | Role::Text { .. } => true,
        Role::Dropped(reason) => reason != Reason::Ignored || with_ignored,
        _ => false,
    });
    let judged = possible.filter_map(|(field, column)| {
        let numbers = column.as_numbers();
        // A measurement is no name to group by.
        if numbers.is_some_and(|all| rows.iter().any(|&row| all[row].fract().abs() > 0.0)) {
            return None;
        }
        let found = Agreement::of(&job.data, &[column], rows, chance)?;
        // Of equals, an identifier has more values than an age does.
        let merit = found.kappa + 1e-6 * found.repeated as f64;
        found.names_subjects(LEAST_AGREEMENT).then_some((merit, field.name.as_str()))
    });
    judged.min_by(|a, b| b.0.total_cmp(&a.0)).map(|best| best.1)
}

/// One or two columns of numbers whose values recur together, and with the same class.
fn subject_pair<'j>(job: &'j Job, rows: &[usize], chance: f64) -> Option<Vec<&'j str>> {
    let fields = job.encoder.schema().fields().iter().zip(job.data.table.columns());
    let numbers = fields.filter(|(field, _)| field.role == Role::Number).take(MOST_JUDGED_COLUMNS);
    let judged = numbers.filter_map(|(_, column)| {
        Some((Agreement::of(&job.data, &[column], rows, chance)?, column))
    });
    let mut columns = Vec::from_iter(judged.filter(|(found, _)| found.is_clear));
    columns.order_by(|a, b| b.0.kappa.total_cmp(&a.0.kappa));
    columns.truncate(PAIRED_COLUMNS);
    let mut pairs =
        (0..columns.len()).flat_map(|second| (0..=second).rev().map(move |first| (first, second)));
    pairs.find_map(|(first, second)| {
        let [(of_first, first), (of_second, second)] = [&columns[first], &columns[second]];
        let found = Agreement::of(&job.data, &[first, second], rows, chance)?;
        // Columns that vary apart would give many more combinations.
        let are_tied = 3 * found.values <= rows.len().min(of_first.values * of_second.values);
        let mut names = vec![first.name(), second.name()];
        names.dedup();
        (are_tied && found.names_subjects(LEAST_PAIR_AGREEMENT)).then_some(names)
    })
}

/// How far the rows that are equal in some columns share their class.
struct Agreement {
    /// The different values, and those that several rows have.
    values: usize,
    repeated: usize,
    kappa: f64,
    /// Whether many rows have such a partner, and chance cannot explain their agreement.
    is_clear: bool,
}

impl Agreement {
    fn names_subjects(&self, least_kappa: f64) -> bool {
        self.is_clear && self.kappa >= least_kappa
    }

    /// For one column or two. `None` if their values cannot be those of subjects.
    fn of(data: &LabelledRows, columns: &[&Column], rows: &[usize], chance: f64) -> Option<Self> {
        let (first, last) = (columns[0], columns[columns.len() - 1]);
        let present = rows.iter().filter(|&&row| !first.is_missing(row) && !last.is_missing(row));
        let keyed =
            present.map(|&row| ([key(first, row), key(last, row)], scramble(row as u64), row));
        let mut keyed = Vec::from_iter(keyed);
        keyed.sort_unstable();
        let sizes = || keyed.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len);
        let repeated = sizes().filter(|&size| size > 1).count();
        if repeated < LEAST_SUBJECTS || 10 * sizes().max()? > rows.len() {
            return None;
        }

        // Pairs and agreeing pairs, within a value and from one value to the next.
        let (mut within, mut across) = ([0.0; 2], [0.0; 2]);
        for pair in keyed.windows(2) {
            let ((key, _, row), (next_key, _, next)) = (pair[0], pair[1]);
            let agrees = data.labels.codes[row] == data.labels.codes[next];
            // Whole copies have a warning of their own.
            if key != next_key || !agrees || !are_copies(data, row, next) {
                let tally = if key == next_key { &mut within } else { &mut across };
                *tally = [tally[0] + 1.0, tally[1] + f64::from(agrees)];
            }
        }
        // In a quantity that predicts the class, neighbouring values agree as well.
        let is_ordered = first.as_numbers().is_some();
        let expected = if is_ordered { chance.max(across[1] / across[0]) } else { chance };
        if (expected - chance) / (1.0 - chance) >= LEAST_AGREEMENT {
            return None;
        }
        let excess = within[1] / within[0] - expected;
        let standard_error = (expected * (1.0 - expected) / within[0]).sqrt();
        let sampled_share = rows.len() as f64 / data.count() as f64;
        let is_common = within[0] >= 0.25 * sampled_share * rows.len() as f64;
        Some(Self {
            values: sizes().count(),
            repeated,
            kappa: excess / (1.0 - expected),
            is_clear: is_common && excess >= LEAST_STANDARD_ERRORS * standard_error,
        })
    }
}

fn are_copies(data: &LabelledRows, row: usize, other: usize) -> bool {
    let cells = |row: usize| data.encoded.row(row);
    // Hashing is slow on a wide table, and most rows differ in their first or last feature.
    let is_alike = |at: usize| cells(row).get(at).to_bits() == cells(other).get(at).to_bits();
    is_alike(0) && is_alike(data.encoded.width - 1) && row_hash(data, row) == row_hash(data, other)
}

/// Equal for equal cells, and in the order of numbers.
fn key(column: &Column, row: usize) -> i64 {
    match column.as_numbers().map(|numbers| numbers[row]) {
        Some(number) => number.abs().to_bits() as i64 * if number < 0.0 { -1 } else { 1 },
        None => Fingerprint::default().text(&column.cell(row)).0 as i64,
    }
}

/// Whether a row's very nearest neighbours share its class, while those just beyond hardly do.
fn has_clumps(data: &LabelledRows, chance: f64, cx: &Context) -> Result<bool> {
    let width = data.encoded.width;
    // The first rows, since a random sample would thin the subjects out.
    let rows = Vec::from_iter(0..data.count().min(COMPARED_VALUES / width));
    let is_dense = matches!(data.encoded.cells, Cells::Dense(_));
    if !is_dense || rows.len() < 2 * NEIGHBOURS * data.classes.len() {
        return Ok(false);
    }
    let preparation = Preparation { scale: Scale::Robust, ..Preparation::default() };
    let features = preparation.fit(&data.encoded, &rows, None)?.transform(&data.encoded, &rows)?;
    let Some(Row::Double(values)) = features.dense_from(0) else { return Ok(false) };
    // By column, so that the distances to all rows add up in vector lanes.
    let columns = (0..width).flat_map(|column| values[column..].iter().step_by(width));
    let columns = Vec::from_iter(columns.map(|&value| value as f32));
    let queries = sample(rows.clone(), QUERIES, 0);
    let neighbours = cx.map(queries.len(), |at| {
        let query = queries[at];
        let mut squares = vec![0.0; rows.len()];
        for column in columns.chunks_exact(rows.len()) {
            let own = column[query];
            squares.iter_mut().zip(column).for_each(|(sum, x)| *sum += (x - own) * (x - own));
        }
        let agreeing = data.labels.codes.iter().map(|&code| code == data.labels.codes[query]);
        let mut nearest = Vec::from_iter(squares.into_iter().zip(agreeing).filter(|n| n.0 > 0.0));
        if nearest.len() > NEIGHBOURS {
            nearest.select_nth_unstable_by(NEIGHBOURS, |a, b| a.0.total_cmp(&b.0));
            nearest.truncate(NEIGHBOURS);
        }
        nearest.order_by(|a, b| a.0.total_cmp(&b.0));
        nearest
    });
    if neighbours.iter().any(|nearest| nearest.len() < NEIGHBOURS) {
        return Ok(false);
    }

    let kappa = |agreements: &mut dyn Iterator<Item = &(f32, bool)>| {
        let (all, agreeing) =
            agreements.fold((0.0, 0.0), |sum, n| (sum.0 + 1.0, sum.1 + f64::from(n.1)));
        (agreeing / all - chance) / (1.0 - chance)
    };
    // Loose clumps show only where the features say nothing else about the class.
    let near = kappa(&mut neighbours.iter().map(|nearest| &nearest[0]));
    let far = kappa(&mut neighbours.iter().flat_map(|nearest| &nearest[NEIGHBOURS / 2..]));
    let is_balanced = chance < 0.7;
    let clumps = Vec::from_iter(neighbours.iter().filter_map(|nearest| {
        let gap = nearest.windows(2).rposition(|pair| pair[1].0 > GAP * GAP * pair[0].0)?;
        Some(nearest.split_at(gap + 1))
    }));
    let inside = kappa(&mut clumps.iter().flat_map(|clump| clump.0));
    let outside = kappa(&mut clumps.iter().flat_map(|clump| clump.1));
    let are_tight =
        3 * clumps.len() >= 2 * queries.len() && inside >= 0.85 && outside <= inside - 0.3;
    Ok(are_tight || (is_balanced && near >= 0.8 && far <= 0.2))
}
