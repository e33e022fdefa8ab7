//! What a fitted model tells about itself.

use widest::learn::{Array, Description, Fact, Value};
use widest::tune::Parameters;
use widest::workflow::ModelInspection;

use super::sheet::Sheet;
use super::{MOST_CLASSES, label};
use crate::column_weights::column_weights;
use crate::page::layout::{Table, numbers, words};
use crate::phrases::{count, number};
use crate::trees;

const MAX_WEIGHTS: usize = 20;
const WEIGHTS_PER_CLASS: usize = 4;
const MAX_SUPPORT_VECTORS: usize = 10;

pub(super) fn tables(sheet: &mut Sheet, model: &ModelInspection) {
    let facts = facts(&model.description);
    for table in [Some(facts), weights(model), column_weights(model), support_vectors(model)]
        .into_iter()
        .flatten()
    {
        table.if_any().iter().for_each(|table| sheet.table(table));
    }
    trees::importances(model).iter().for_each(|table| sheet.table(table));
    if let Some(rules) = trees::rules(model) {
        sheet.titled(&rules.title, &rules.lines.join("\n"), &rules.caption);
    }
}

pub(super) fn parameters(sheet: &mut Sheet, parameters: &Parameters) {
    let each = parameters.iter().map(|(name, value)| format!("{name}={}", precisely(value)));
    sheet.labelled(vec![("Parameters", each.collect::<Vec<_>>().join(", "))]);
}

pub(super) fn facts(description: &Description) -> Table {
    let mut rows = Vec::new();
    for Fact { name, value, .. } in &description.facts {
        // A fact that lists several things takes a line for each.
        let mut name = name.replace('_', " ");
        for part in precisely(value).split("; ") {
            rows.push(vec![std::mem::take(&mut name), part.to_owned()]);
        }
    }
    Table::new("The fit", [words("name"), numbers("value")], rows)
}

/// Seven significant digits, enough to compare an objective with another solver's.
pub(super) fn precisely(value: &Value) -> String {
    let is_short = |number: &f64| number.fract() == 0.0 && number.abs() < 1e15;
    let Some(exact) = value.as_number().filter(|n| n.is_finite() && !is_short(n)) else {
        return value.to_string();
    };
    let rounded: f64 = format!("{exact:.6e}").parse().unwrap_or(exact);
    if !(1e-4..1e15).contains(&rounded.abs()) {
        format!("{rounded:e}")
    } else {
        rounded.to_string()
    }
}

/// The positions of the values of largest magnitude, largest first.
fn largest(values: &[f64], most: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[b].abs().total_cmp(&values[a].abs()));
    order.truncate(most);
    order
}

fn weights(model: &ModelInspection) -> Option<Table> {
    let names = &model.feature_names;
    let classes = &model.summary.data.classes;
    let Array { shape, values, .. } = model.description.array("weights")?;
    if names.is_empty() || shape.last() != Some(&names.len()) {
        return None;
    }
    if values.len() == names.len() {
        let rows = largest(values, MAX_WEIGHTS);
        let rows = rows.into_iter().map(|at| vec![label(&names[at]), number(values[at])]);
        let caption = format!(
            "They apply to the prepared features, and a positive one speaks for {}.",
            label(classes.get(1)?)
        );
        let headings = [words("feature"), numbers("weight")];
        return Some(Table::new("Largest weights", headings, rows).captioned(&caption));
    }
    let subjects: Vec<String> = match model.description.array("support_counts") {
        None => classes.iter().map(|class| label(class)).collect(),
        Some(counts) => {
            let classes = classes.get(..counts.values.len())?;
            let against = |(at, first): (usize, &String)| {
                let pair = |second: &String| format!("{} against {}", label(first), label(second));
                classes[at + 1..].iter().map(pair).collect::<Vec<_>>()
            };
            classes.iter().enumerate().flat_map(against).take(MOST_CLASSES).collect()
        }
    };
    let rows = subjects.into_iter().zip(values.chunks(names.len())).map(|(subject, weights)| {
        let each = largest(weights, WEIGHTS_PER_CLASS).into_iter();
        let each = each.map(|at| format!("{} {}", label(&names[at]), number(weights[at])));
        vec![subject, each.collect::<Vec<_>>().join(", ")]
    });
    let headings = [words("for"), words("prepared feature and weight")];
    Some(Table::new("Largest weights", headings, rows.take(MOST_CLASSES)))
}

/// The support vectors with the most slack in any pair of classes.
fn support_vectors(model: &ModelInspection) -> Option<Table> {
    let array = |name| model.description.array(name).map(|array| &array.values);
    let rows = array("support_rows")?;
    let counts = array("support_counts")?;
    let most_in_a_pair = |values: &Vec<f64>| -> Vec<f64> {
        let sizes = |at| values.iter().skip(at).step_by(rows.len()).map(|value| value.abs());
        (0..rows.len()).map(|at| sizes(at).fold(0.0, f64::max)).collect()
    };
    let alphas = most_in_a_pair(array("coefficients")?);
    let slacks = most_in_a_pair(array("slacks")?);
    let class_of = |at: usize| {
        let mut before = 0.0;
        let class = counts.iter().position(|count| {
            before += count;
            (at as f64) < before
        });
        class.and_then(|class| model.summary.data.classes.get(class)).map(|name| label(name))
    };
    let shown = largest(&slacks, MAX_SUPPORT_VECTORS).into_iter().map(|at| {
        let row = count(rows[at] as usize + 1);
        vec![row, class_of(at).unwrap_or_default(), number(alphas[at]), number(slacks[at])]
    });
    let headings = [numbers("row"), words("class"), numbers("α"), numbers("slack")];
    let caption = format!(
        "A slack above 1 is on the wrong side. Rows count from 1 here; the JSON holds all {}, \
         counted from 0.",
        count(rows.len())
    );
    Some(Table::new("Support vectors with the most slack", headings, shown).captioned(&caption))
}
