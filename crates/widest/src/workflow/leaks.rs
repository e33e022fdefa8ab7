//! Columns that give away the target, or most of one class.

use super::job::Job;
use super::rows::sample;
use super::warnings::FEW_ROWS;
use crate::compute::Order;
use crate::data::Kind;
use crate::wording::{listed, quoted};

/// A column gives the target away if it alone avoids all but this share of the mistakes of always
/// answering the largest class. Honest columns come near: a mushroom's odour leaves 3%.
const LEAK: f64 = 0.02;

/// A column gives a class away if it is set in this share of its rows, and this many at least…
const SET_SHARE: f64 = 0.6;
const LEAST_SET_ROWS: usize = 15;
/// …while the other classes have no more than this share of the rows in which it is set.
const STRAY_SHARE: f64 = 0.02;

/// The rows on which columns are checked.
const LEAK_ROWS: usize = 5_000;

/// A column's values that are not zero, each with its row's class. A value is a number, infinity
/// for a blank, a category counted from 1, or 1 for a text with a known word.
type Values = Vec<(f64, u32)>;

pub(super) fn leaks(job: &Job) -> Vec<String> {
    let rows = sample(job.data.all(), LEAK_ROWS, 0);
    let (codes, classes) = (&job.data.labels.codes, &job.data.classes);
    let mut counts = vec![0; classes.len()];
    rows.iter().for_each(|&row| counts[codes[row] as usize] += 1);
    let by_guessing = rows.len() - counts.iter().max().unwrap_or(&0);
    if by_guessing < FEW_ROWS {
        return Vec::new();
    }
    let allowed = (LEAK * by_guessing as f64) as usize;
    let inputs = job.encoder.schema().inputs();
    let mut whole = Vec::new();
    let mut partial = Vec::new();
    for ((name, _), values) in inputs.iter().zip(columns(job, &rows)) {
        // A sparse file's features are words and the like, of which many belong to one class.
        let class = job.data.table.sparse_features().is_none().then(|| set_class(&values, &counts));
        // The zeros can stand for one class only.
        if values.len() + allowed >= by_guessing && mistakes_by(values, &counts) <= allowed {
            whole.push(name.as_str());
        } else if let Some((class, share)) = class.flatten() {
            partial.push((name, &classes[class], share));
        }
    }

    let advice =
        "if it is derived from the target, or will not be known when you predict, ignore it";
    let subject = match whole[..] {
        [] => None,
        [only] => Some(format!("column {} alone gives", quoted(only))),
        _ => Some(format!("each of the columns {} gives", listed(whole))),
    };
    let of_target = subject.map(|who| format!("{who} away the target almost perfectly; {advice}"));
    partial.order_by(|a, b| b.2.total_cmp(&a.2));
    let of_class = partial.first().map(|(name, class, share)| {
        let others = match &partial[1..] {
            [] => String::new(),
            rest => format!(", and likewise {}", listed(rest.iter().map(|one| one.0.as_str()))),
        };
        format!(
            "column {} gives away {:.0}% of class {}: it is set there and almost nowhere \
             else{others}; {advice}",
            quoted(name),
            100.0 * share,
            quoted(class)
        )
    });
    of_target.into_iter().chain(of_class).collect()
}

fn columns(job: &Job, rows: &[usize]) -> Vec<Values> {
    let schema = job.encoder.schema();
    let (inputs, input_of) = (schema.inputs(), schema.input_of_features());
    let mut columns = vec![Vec::new(); inputs.len()];
    for &row in rows {
        let mut last = None;
        job.data.encoded.row(row).for_each_nonzero(|feature, value| {
            let input = input_of[feature];
            let value = match schema.kinds[feature] {
                Kind::Word if last == Some(input) => return,
                Kind::Word => 1.0,
                _ if value.is_nan() => f64::INFINITY,
                _ => value * (feature - inputs[input].1.start + 1) as f64,
            };
            last = Some(input);
            columns[input].push((value, job.data.labels.codes[row]));
        });
    }
    columns
}

/// The class that a column gives away, and how much of it. The column is "set" where it has not the
/// one value, such as a blank or a zero, that nearly all rows of the other classes have.
fn set_class(values: &Values, counts: &[usize]) -> Option<(usize, f64)> {
    let rows: usize = counts.iter().sum();
    // That value is a majority among the other classes' rows, and so in one of the largest two.
    let mut by_size = Vec::from_iter(0..counts.len());
    by_size.order_by_key(|&class| std::cmp::Reverse(counts[class]));
    by_size[..2].iter().find_map(|&large| {
        let of_large = values.iter().filter(|value| value.1 as usize == large).map(|value| value.0);
        let usual = match 2 * of_large.clone().count() > counts[large] {
            true => majority(of_large),
            false => 0.0,
        };
        let mut set = if usual == 0.0 { vec![0; counts.len()] } else { counts.to_vec() };
        for &(value, class) in values {
            match usual == 0.0 {
                true => set[class as usize] += 1,
                false => set[class as usize] -= usize::from(value == usual),
            }
        }
        let class = (0..counts.len()).max_by_key(|&class| set[class])?;
        let strays = set.iter().sum::<usize>() - set[class];
        let share = set[class] as f64 / counts[class] as f64;
        let most_strays = STRAY_SHARE * set[class].min(rows - counts[class]) as f64;
        let is_telling = set[class].min(rows - counts[class]) >= LEAST_SET_ROWS;
        (is_telling && share >= SET_SHARE && strays as f64 <= most_strays).then_some((class, share))
    })
}

/// The value that more than half of them have, if there is one (Boyer and Moore's vote).
fn majority(values: impl Iterator<Item = f64>) -> f64 {
    let vote = |(leader, lead): (f64, usize), value: f64| match lead {
        0 => (value, 1),
        _ if value == leader => (leader, lead + 1),
        _ => (leader, lead - 1),
    };
    values.fold((0.0, 0), vote).0
}

/// The mistakes of a rule that looks up one column, plus the size of that rule, so that a column of
/// distinct values gets no credit for memorising. Rows that are not in `values` are zero.
fn mistakes_by(mut values: Values, counts: &[usize]) -> usize {
    let mut zeros = counts.to_vec();
    values.iter().for_each(|&(_, class)| zeros[class as usize] -= 1);
    values.extend((0..).zip(zeros).flat_map(|(class, n)| std::iter::repeat_n((0.0, class), n)));
    values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut wrong = 0;
    // How often the rule's answer changes along the column, and how many values are nearly unique.
    let (mut changes, mut rare_values) = (0usize, 0);
    let mut previous = None;
    for equal in values.chunk_by(|a, b| a.0 == b.0) {
        let largest = equal.chunk_by(|a, b| a.1 == b.1).max_by_key(|class| class.len());
        let (size, class) = largest.map_or((0, 0), |rows| (rows.len(), rows[0].1));
        wrong += equal.len() - size;
        changes += usize::from(previous.replace(class).is_some_and(|before| before != class));
        rare_values += usize::from(equal.len() <= 2);
    }
    wrong + changes.saturating_sub(counts.len() - 1).min(rare_values)
}
