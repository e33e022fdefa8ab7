//! The graph's inputs, and the preparation that makes them features.

use std::collections::BTreeMap;
use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use widest::data::{Field, Role, Schema, ValueType};
use widest::internal::{Key, ROBUST_LIMIT, category_codes, is_missing, listed, pooled_positions};
use widest::prepare::{Lift, Pipeline};
use widest::workflow::Encoder;
use widest::{Error, Result, Warning, WarningKind};

use super::graph::Graph;
use super::proto::{Element, Tensor};
use super::strings::{BLANKS, case_variants};
use super::value::Value;
use super::{OUTPUTS, dates, derived, words};

/// The one input of a model whose training table was sparse, and so had no named columns.
const SPARSE_INPUT: &str = "features";

/// The features that each of the `pipelines` makes, from one set of inputs.
pub(super) fn features<'g>(
    graph: &'g Graph,
    encoder: &Encoder,
    pipelines: &[&Pipeline],
) -> Result<Vec<Value<'g>>> {
    let schema = encoder.schema();
    Ok(match (encoder.kernel_columns(), schema.sparse_indices()) {
        (Some(columns), Some(_)) => vec![graph.input(SPARSE_INPUT, Element::Double, columns.len())],
        (Some(columns), None) => {
            let column = |&at: &u32| Some(input(graph, schema.fields().get(at as usize)?, false));
            let columns: Option<Vec<_>> = columns.iter().map(column).collect();
            let lacking = || Error::Model("its kernel reads a column that it lacks".into());
            vec![graph.concatenate(&columns.ok_or_else(lacking)?, 1)]
        }
        (None, Some(indices)) => {
            let first = schema.first_index().unwrap_or(0).min(indices[0]);
            let span = indices[indices.len() - 1] + 1 - first;
            let mut x = graph.input(SPARSE_INPUT, Element::Double, span);
            if span > indices.len() {
                x = x.gather(1, graph.integers(indices.iter().map(|index| (index - first) as i64)));
            }
            let prepare =
                |pipeline: &&Pipeline| lifted_by(pipeline, scaled(pipeline, x, 0..schema.width()));
            pipelines.iter().map(prepare).collect()
        }
        (None, None) => {
            let columns = Columns::new(graph, schema);
            pipelines.iter().map(|pipeline| of_columns(graph, pipeline, &columns)).collect()
        }
    })
}

fn lifted_by<'g>(pipeline: &Pipeline, x: Value<'g>) -> Value<'g> {
    pipeline.preparation().lift.map_or(x, |lift| lifted(x, pipeline.schema().width(), lift))
}

/// A column's input. Names must differ, so one that is named like an output gets an underscore.
fn input<'g>(graph: &'g Graph, field: &Field, is_text: bool) -> Value<'g> {
    let name = match field.name.as_str() {
        name if name.is_empty() || OUTPUTS.contains(&name) => graph.unreserved(name.into()),
        name => name.into(),
    };
    graph.input(&name, if is_text { Element::Text } else { Element::Double }, 1)
}

/// The inputs for the columns in use.
struct Columns<'g, 's> {
    used: Vec<&'s Field>,
    columns: Vec<Value<'g>>,
    /// The same with plain white space.
    tidied: Vec<Value<'g>>,
    /// The texts that are a blank category.
    blanks: Vec<&'static str>,
}

impl<'g, 's> Columns<'g, 's> {
    fn new(graph: &'g Graph, schema: &'s Schema) -> Self {
        let used = Vec::from_iter(schema.fields().iter().filter(|field| field.role.width() > 0));
        let given_blanks = schema.missing_words();
        let column = |field: &&Field| {
            let is_text = takes_text(field);
            without_words(input(graph, field, is_text), is_text, given_blanks.unwrap_or_default())
        };
        let columns = Vec::from_iter(used.iter().map(column));
        let is_blank = |text: &&str| given_blanks.map_or(is_missing(text), |_| text.is_empty());
        let blanks = BLANKS.into_iter().filter(is_blank).collect();
        Self { tidied: with_plain_spaces(graph, &used, &columns), used, columns, blanks }
    }
}

/// The columns' own features, then those that they give by look-up.
fn of_columns<'g>(graph: &'g Graph, pipeline: &Pipeline, inputs: &Columns<'g, '_>) -> Value<'g> {
    let Columns { used, columns, tidied, blanks } = inputs;
    let (schema, raw) = (pipeline.schema(), pipeline.preparation().raw);
    let idf = pipeline.fills_and_idf().1;
    let mut derived = Vec::new();
    let mut parts = Vec::new();
    for (at, (_, span)) in schema.inputs().into_iter().enumerate() {
        let (field, column, tidy) = (used[at], columns[at], tidied[at]);
        let values = match &field.role {
            Role::Category { .. } => category(field, column, tidy, blanks, raw),
            Role::Date { order, .. } => dates::days(tidy, field, *order),
            Role::Time => dates::days(tidy, field, None),
            Role::Text { words, .. } => {
                let counts = words::counts(column, words);
                idf.get(span.clone()).map_or(counts, |idf| words::weighted(counts, idf))
            }
            _ => column,
        };
        for look_up in pipeline.look_ups().iter().filter(|look_up| look_up.input == at) {
            let cells = match look_up.key {
                Key::Category => category_keys(field, column, tidy, blanks, true),
                _ => values,
            };
            derived.push(derived::features(look_up, cells));
        }
        parts.push((values, span, matches!(field.role, Role::Text { .. })));
    }
    // Texts are wide and need no scaling, so the columns between them are scaled apart.
    let runs = parts.chunk_by(|a, b| !a.2 && !b.2).map(|run| {
        let values = graph.concatenate(&Vec::from_iter(run.iter().map(|part| part.0)), 1);
        let span = run[0].1.start..run[run.len() - 1].1.end;
        if run[0].2 { values } else { scaled(pipeline, values, span) }
    });
    let own = lifted_by(pipeline, graph.concatenate(&Vec::from_iter(runs), 1));
    if derived.is_empty() { own } else { graph.concatenate(&[vec![own], derived].concat(), 1) }
}

/// A column in which the `words` that training took for missing values are blank.
fn without_words<'g>(column: Value<'g>, is_text: bool, words: &[String]) -> Value<'g> {
    if !is_text {
        let numbers = words.iter().filter_map(|word| word.parse::<f64>().ok());
        return numbers.fold(column, |x, number| x.equals(number).choose(f64::NAN, x));
    }
    if words.is_empty() {
        return column;
    }
    let words = words.iter().map(|word| (word.to_ascii_lowercase(), 1)).collect();
    column.trimmed().lower_case().look_up_text(words, 0).equals(1).choose("", column)
}

/// The columns, with the white space of categories and dates made plain. They share one loop, which
/// has hundreds of nodes.
fn with_plain_spaces<'g>(
    graph: &'g Graph,
    fields: &[&Field],
    columns: &[Value<'g>],
) -> Vec<Value<'g>> {
    let needs_it = |field: &Field| takes_text(field) && !matches!(field.role, Role::Text { .. });
    let chosen = Vec::from_iter((0..fields.len()).filter(|&at| needs_it(fields[at])));
    let mut columns = columns.to_vec();
    if !chosen.is_empty() {
        let cells = graph.concatenate(&Vec::from_iter(chosen.iter().map(|&at| columns[at])), 1);
        let tidy = cells.reshape(&[-1, 1]).with_plain_spaces().reshape(&[-1, chosen.len() as i64]);
        chosen.iter().enumerate().for_each(|(place, &at)| columns[at] = tidy.column(place));
    }
    columns
}

/// Whether a column's input is text. Categories are numbers only if a double holds each exactly.
fn takes_text(field: &Field) -> bool {
    match &field.role {
        Role::Category { levels, .. } => {
            !(matches!(levels.value_type(), ValueType::Integer | ValueType::Float)
                && category_names(&field.role).iter().all(|name| exact_number(name).is_some()))
        }
        role => matches!(role, Role::Date { .. } | Role::Time | Role::Text { .. }),
    }
}

fn exact_number(name: &str) -> Option<f64> {
    name.parse().ok().filter(|number: &f64| number.abs() < 9e15)
}

/// A column's categories, with the pooled ones in place of `(other)`.
fn category_names(role: &Role) -> Vec<String> {
    let Role::Category { levels, pooled, .. } = role else { return Vec::new() };
    let unpooled = levels.names().len().saturating_sub(pooled.len().min(1));
    [&levels.names()[..unpooled], pooled].concat()
}

/// Names the columns in which the graph reads fewer spellings than widest does. A model does not
/// record how its training table spelled them.
pub(super) fn warnings(schema: &Schema) -> Vec<Warning> {
    let of_columns = |concerns: fn(&Role) -> bool, limit: &str| {
        let fields = schema.fields().iter().filter(|field| concerns(&field.role));
        let names = Vec::from_iter(fields.map(|field| field.name.as_str()));
        let message = format!("in {}, the ONNX graph {limit}", listed(names.iter().copied()));
        (!names.is_empty()).then(|| Warning::new(WarningKind::Data, message))
    };
    let dates = of_columns(
        |role| matches!(role, Role::Date { .. } | Role::Time),
        "reads ISO 8601 and other common dates and times, but stops at spellings such as \
         05MAR2024 or 2:05 p.m.; give it ISO 8601",
    );
    let has_other_letters = |role: &Role| {
        let is_cased = |c: char| !c.is_ascii() && (c.is_lowercase() || c.is_uppercase());
        match role {
            Role::Text { words, .. } => words.iter().any(|word| word.contains(is_cased)),
            _ => category_names(role).iter().any(|name| name.contains(is_cased)),
        }
    };
    let letters = of_columns(
        has_other_letters,
        "matches letters outside ASCII as in training, in lower case, capitalised or in capitals, \
         but takes a mixture such as élÈve for unknown",
    );
    dates.into_iter().chain(letters).collect()
}

/// Some features with their blanks filled, and scaled.
fn scaled<'g>(pipeline: &Pipeline, x: Value<'g>, span: Range<usize>) -> Value<'g> {
    if pipeline.preparation().raw {
        return x;
    }
    let in_span = |all: &[f64]| x.graph.doubles(all[span.clone()].iter().copied());
    let x = x.map("IsNaN").choose(in_span(pipeline.fills_and_idf().0), x);
    let x = pipeline
        .scaling()
        .map_or(x, |(centres, spreads)| (x - in_span(centres)) / in_span(spreads));
    let Some(bent) = pipeline.bent().get(span.clone()) else { return x };
    // A feature that is not bent has no limit.
    let inverse_limits =
        x.graph.doubles(bent.iter().map(|&is_bent| f64::from(is_bent) / ROBUST_LIMIT));
    let x = x.with("Max", -1e100).with("Min", 1e100);
    let ratio = x * inverse_limits;
    x / (ratio * ratio + 1.0).map("Sqrt")
}

/// Each cell's category as a code. A blank's follows the categories'. With `apart`, each pooled
/// category has a code of its own after that. The last code is for an unknown category, if that
/// has no feature or is kept `apart`.
fn category_keys<'g>(
    field: &Field,
    column: Value<'g>,
    tidy: Value<'g>,
    blanks: &[&str],
    apart: bool,
) -> Value<'g> {
    let Role::Category { levels, pooled, .. } = &field.role else { return column };
    let count = levels.names().len();
    let blank = count as i64;
    let unknown =
        if apart || pooled.is_empty() { blank + 1 + pooled.len() as i64 } else { blank - 1 };
    let names = category_names(&field.role);
    let coded = |texts: Vec<String>| {
        let mut codes = category_codes(&field.role, &texts);
        if apart {
            for (code, position) in codes.iter_mut().zip(pooled_positions(&field.role, &texts)) {
                *code = position.map(|position| count as u32 + 1 + position).or(*code);
            }
        }
        texts.into_iter().zip(codes).filter_map(|(text, code)| Some((text, i64::from(code?))))
    };

    if !takes_text(field) {
        let (keys, codes): (Vec<f64>, _) =
            coded(names).filter_map(|(name, code)| Some((exact_number(&name)?, code))).unzip();
        column.map("IsNaN").choose(blank, column.look_up(Tensor::doubles(keys), codes, unknown))
    } else {
        let mut alike =
            BTreeMap::from_iter(coded(names.iter().flat_map(|n| spellings(n)).collect()));
        // A declared category such as `NA` is no blank.
        blanks.iter().for_each(|&text| _ = alike.entry(text.into()).or_insert(blank));
        // Categories may differ in spacing or case alone, so the closest match counts.
        let exact = BTreeMap::from_iter(coded(names));
        let closer = |code: Value<'g>, text: Value<'g>| {
            let found = text.look_up_text(exact.clone(), -1);
            found.at_least(0).choose(found, code)
        };
        [tidy, column.trimmed()]
            .into_iter()
            .fold(tidy.lower_case().look_up_text(alike, unknown), closer)
    }
}

/// A column of categories as 0/1 features, or if `raw` as one feature of codes.
fn category<'g>(
    field: &Field,
    column: Value<'g>,
    tidy: Value<'g>,
    blanks: &[&str],
    raw: bool,
) -> Value<'g> {
    let Role::Category { levels, missing, .. } = &field.role else { return column };
    let graph = column.graph;
    let count = levels.names().len();
    let codes = category_keys(field, column, tidy, blanks, false);
    let (width, by_code) = (field.role.width(), |table| graph.doubles(table).gather(0, codes));
    if raw {
        let (known, unseen) = ((0..count).map(|code| code as f64), count as f64);
        by_code(known.chain([if *missing { f64::NAN } else { unseen }, unseen]).collect())
    } else if width < count {
        by_code(vec![0.0, 1.0, 0.5, 0.5])
    } else {
        codes.equals(graph.indices(0..width)).double()
    }
}

/// Other ways to write a category, with ASCII letters in lower case. The library says which match.
fn spellings(name: &str) -> Vec<String> {
    let name = Vec::from_iter(name.split_whitespace()).join(" ");
    let bare = name.strip_suffix('.').unwrap_or(&name);
    let mut all = case_variants(bare);
    all.extend(case_variants(&String::from_iter(bare.nfkc())));
    match (all[0].as_str(), bare.parse::<f64>()) {
        ("true" | "1", _) => all.extend(["true", "1", "1.0"].map(String::from)),
        ("false" | "0", _) => all.extend(["false", "0", "0.0"].map(String::from)),
        (_, Ok(number)) => all.extend([format!("{number}"), format!("{number:?}")]),
        _ => {}
    }
    all.into_iter().flat_map(|text| [format!("{text}."), text]).collect()
}

fn lifted(x: Value<'_>, width: usize, lift: Lift) -> Value<'_> {
    let (graph, mut terms) = (x.graph, vec![x]);
    let Lift::Polynomial(degree) = lift else {
        return graph.concatenate(&[x, (x * x).row_sums()], 1);
    };
    // A term is a feature times a term of one degree less that has no earlier feature.
    let (mut last, mut leading) = (x, Vec::from_iter(0..width));
    for _ in 2..=degree {
        let first = |feature| leading.partition_point(|&other| other < feature);
        let with = |feature| (first(feature)..leading.len()).map(move |rest| (feature, rest));
        let (features, rests): (Vec<_>, Vec<_>) = (0..width).flat_map(with).unzip();
        last = x.gather(1, graph.indices(features.clone())) * last.gather(1, graph.indices(rests));
        leading = features;
        terms.push(last);
    }
    graph.concatenate(&terms, 1)
}
