//! The graph's inputs, and the preparation that makes them features.

use std::collections::BTreeMap;
use std::ops::Range;

use widest::data::{Field, Role, ValueType};
use widest::internal::{category_codes, is_missing};
use widest::prepare::{Lift, Pipeline};
use widest::workflow::Encoder;
use widest::{Error, Result};

use super::graph::Graph;
use super::proto::{Element, Tensor};
use super::strings::{BLANKS, usual_cases};
use super::value::Value;
use super::{OUTPUTS, dates, words};

/// The one input of a model whose training table was sparse, and so had no named columns.
const SPARSE_INPUT: &str = "features";

pub(super) fn features<'g>(graph: &'g Graph, encoder: &Encoder) -> Result<Value<'g>> {
    let (schema, pipeline) = (encoder.schema(), encoder.pipeline());
    let prepared = match (encoder.kernel_columns(), schema.first_index()) {
        (Some(columns), Some(_)) => graph.input(SPARSE_INPUT, Element::Double, columns.len()),
        (Some(columns), None) => {
            let column = |&at: &u32| Some(input(graph, schema.fields().get(at as usize)?, false));
            let columns: Option<Vec<_>> = columns.iter().map(column).collect();
            let lacking = || Error::Model("its kernel reads a column that it lacks".into());
            graph.concatenate(&columns.ok_or_else(lacking)?, 1)
        }
        (None, Some(_)) => {
            let x = graph.input(SPARSE_INPUT, Element::Double, schema.width());
            scaled(pipeline, x, 0..schema.width())
        }
        (None, None) => of_columns(graph, pipeline),
    };
    Ok(match pipeline.preparation().lift {
        Some(lift) => lifted(prepared, schema.width(), lift),
        None => prepared,
    })
}

/// A column's input. Names must differ, so one that is named like an output gets an underscore.
fn input<'g>(graph: &'g Graph, field: &Field, is_text: bool) -> Value<'g> {
    let name = match field.name.as_str() {
        name if name.is_empty() || OUTPUTS.contains(&name) => graph.unreserved(name.into()),
        name => name.into(),
    };
    graph.input(&name, if is_text { Element::Text } else { Element::Double }, 1)
}

fn of_columns<'g>(graph: &'g Graph, pipeline: &Pipeline) -> Value<'g> {
    let (schema, raw) = (pipeline.schema(), pipeline.preparation().raw);
    let rarities = pipeline.fills_and_rarities().1;
    let used = schema.fields().iter().filter(|field| field.role.width() > 0);
    let mut parts = Vec::new();
    for (field, (_, span)) in used.zip(schema.inputs()) {
        let values = match &field.role {
            Role::Category { .. } => category(graph, field, raw),
            Role::Date { order, .. } => dates::days(input(graph, field, true), field, *order),
            Role::Time => dates::days(input(graph, field, true), field, None),
            Role::Text { words, .. } => {
                let counts = words::counts(input(graph, field, true), words);
                rarities.get(span.clone()).map_or(counts, |own| words::weighted(counts, own))
            }
            _ => input(graph, field, false),
        };
        parts.push((values, span, matches!(field.role, Role::Text { .. })));
    }
    // Texts are wide and need no scaling, so the columns between them are scaled apart.
    let runs = parts.chunk_by(|a, b| !a.2 && !b.2).map(|run| {
        let values = graph.concatenate(&Vec::from_iter(run.iter().map(|part| part.0)), 1);
        let span = run[0].1.start..run[run.len() - 1].1.end;
        if run[0].2 { values } else { scaled(pipeline, values, span) }
    });
    graph.concatenate(&Vec::from_iter(runs), 1)
}

/// Some features with their blanks filled, and scaled.
fn scaled<'g>(pipeline: &Pipeline, x: Value<'g>, span: Range<usize>) -> Value<'g> {
    if pipeline.preparation().raw {
        return x;
    }
    let own = |all: &[f64]| x.graph.doubles(all[span.clone()].iter().copied());
    let x = x.map("IsNaN").choose(own(pipeline.fills_and_rarities().0), x);
    pipeline.scaling().map_or(x, |(centres, spreads)| (x - own(centres)) / own(spreads))
}

/// A column of categories as 0/1 features, or if `raw` as one feature of codes.
fn category<'g>(graph: &'g Graph, field: &Field, raw: bool) -> Value<'g> {
    let Role::Category { levels, missing, pooled, .. } = &field.role else {
        return input(graph, field, false);
    };
    // After the categories' codes come a blank's, and a code that has no feature.
    let count = levels.names().len();
    let (blank, featureless) = (count as i64, count as i64 + 1);
    let unknown = if pooled.is_empty() { featureless } else { blank - 1 };
    let names = [&levels.names()[..count.saturating_sub(pooled.len().min(1))], pooled].concat();
    let coded = |texts: Vec<String>| {
        let codes = category_codes(&field.role, &texts);
        texts.into_iter().zip(codes).filter_map(|(text, code)| Some((text, i64::from(code?))))
    };

    let exact = |name: &String| name.parse().ok().filter(|number: &f64| number.abs() < 9e15);
    let numeric = matches!(levels.value_type(), ValueType::Integer | ValueType::Float);
    let codes = if numeric && names.iter().all(|name| exact(name).is_some()) {
        let (keys, codes): (Vec<f64>, _) =
            coded(names).filter_map(|(name, code)| Some((exact(&name)?, code))).unzip();
        let x = input(graph, field, false);
        x.map("IsNaN").choose(blank, x.look_up(Tensor::doubles(keys), codes, unknown))
    } else {
        let mut alike =
            BTreeMap::from_iter(coded(names.iter().flat_map(|n| spellings(n)).collect()));
        let blanks = BLANKS.into_iter().filter(|text| is_missing(text));
        alike.extend(blanks.map(|text| (text.into(), blank)));
        let text = input(graph, field, true).trimmed();
        let code = text.look_up_text(coded(names).collect(), -1);
        code.at_least(0).choose(code, text.lower_case().look_up_text(alike, unknown))
    };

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
    let bare = name.strip_suffix('.').unwrap_or(name);
    let mut all = usual_cases(bare).to_vec();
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
