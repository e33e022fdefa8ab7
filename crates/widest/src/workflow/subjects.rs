//! Tables in which one subject, such as a patient, has several rows. A random split then puts some
//! of them on each side, and measures how well a model recognises subjects.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::job::Job;
use super::rows::{LabelledRows, sample};
use super::sketch::row_hash;
use crate::compute::Order;
use crate::compute::random::scramble;
use crate::data::{Cells, Column, Reason, Role, Row};
use crate::prepare::{Preparation, Scale};
use crate::wording::quoted;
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

/// Without such a column, so many rows are compared with as many others as hold so many values.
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
    Ok(match subject_column(job, chance, has_clumps) {
        Some(name) => Some(format!(
            "rows with the same value in column {0} nearly always share their class, as the rows \
             of one subject would; {consequence}: use --group {0}",
            quoted(name)
        )),
        None => has_clumps.then(|| {
            format!(
                "the rows come in small sets that are much alike and share their class, as the \
                 rows of one subject would; {consequence}: name the subject's column with --group"
            )
        }),
    })
}

/// How often two random rows have the same class.
fn chance_agreement(data: &LabelledRows) -> f64 {
    data.class_counts().iter().map(|&count| (count as f64 / data.count() as f64).powi(2)).sum()
}

/// The column that best fits. An ignored one counts only if the features betray the subjects.
fn subject_column<'j>(job: &'j Job, chance: f64, with_ignored: bool) -> Option<&'j str> {
    let columns = job.data.table.columns();
    let size = (SAMPLE_CELLS / columns.len()).clamp(SAMPLE_ROWS[0], SAMPLE_ROWS[1]);
    let rows = sample(job.data.all(), size, 0);
    let fields = job.encoder.schema().fields().iter().zip(columns);
    let possible = fields.filter(|(field, _)| match field.role {
        Role::Number | Role::Category { .. } | Role::Text { .. } => true,
        Role::Dropped(reason) => reason != Reason::Ignored || with_ignored,
        _ => false,
    });
    let judged = possible.filter_map(|(field, column)| {
        Some((agreement(&job.data, column, &rows, chance)?, field.name.as_str()))
    });
    judged.min_by(|a, b| b.0.total_cmp(&a.0)).map(|best| best.1)
}

/// If the column names subjects, a figure that is higher the better it does.
fn agreement(data: &LabelledRows, column: &Column, rows: &[usize], chance: f64) -> Option<f64> {
    let numbers = column.as_numbers();
    let key = |row: usize| match numbers {
        Some(numbers) => (numbers[row].fract() == 0.0).then_some(numbers[row] as i64),
        None => {
            let mut hasher = DefaultHasher::new();
            column.cell(row).hash(&mut hasher);
            Some(hasher.finish() as i64)
        }
    };
    let present = rows.iter().filter(|&&row| !column.is_missing(row));
    let keyed = present.map(|&row| Some((key(row)?, scramble(row as u64), row)));
    let mut keyed: Vec<_> = keyed.collect::<Option<_>>()?;
    keyed.sort_unstable();
    let sizes = || keyed.chunk_by(|a, b| a.0 == b.0).map(<[_]>::len);
    let subjects = sizes().filter(|&size| size > 1).count();
    if subjects < LEAST_SUBJECTS || 10 * sizes().max()? > rows.len() {
        return None;
    }

    // Pairs and agreeing pairs, within a value and from one value to the next.
    let (mut within, mut across) = ([0.0; 2], [0.0; 2]);
    for pair in keyed.windows(2) {
        let ((key, _, row), (next_key, _, next)) = (pair[0], pair[1]);
        let agrees = data.labels.codes[row] == data.labels.codes[next];
        // Whole copies have a warning of their own.
        if key != next_key || !agrees || row_hash(data, row) != row_hash(data, next) {
            let tally = if key == next_key { &mut within } else { &mut across };
            *tally = [tally[0] + 1.0, tally[1] + f64::from(agrees)];
        }
    }
    // In a quantity that predicts the class, neighbouring values agree as well.
    let expected = if numbers.is_some() { chance.max(across[1] / across[0]) } else { chance };
    if (expected - chance) / (1.0 - chance) >= LEAST_AGREEMENT {
        return None;
    }
    let excess = within[1] / within[0] - expected;
    let kappa = excess / (1.0 - expected);
    let standard_error = (expected * (1.0 - expected) / within[0]).sqrt();
    let sampled_share = rows.len() as f64 / data.count() as f64;
    let is_common = within[0] >= 0.25 * sampled_share * rows.len() as f64;
    let is_clear = kappa >= LEAST_AGREEMENT && excess >= LEAST_STANDARD_ERRORS * standard_error;
    // Of equals, an identifier has more values than an age does.
    (is_common && is_clear).then_some(kappa + 1e-6 * subjects as f64)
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
