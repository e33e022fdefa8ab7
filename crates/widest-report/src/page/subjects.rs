//! The sections that describe the model and the data.

use widest::learn::Description;
use widest::tune::{Parameters, Strategy, Tuning};
use widest::workflow::{DataSummary, Insights, ModelInspection, Rule};

use super::layout::{Block, Section, Table, numbers, sentences, words};
use crate::column_weights::column_weights;
use crate::phrases::{capitalised, count, number, shorten, value};
use crate::{figures, findings, trees};

/// The search, and what the model goes by.
pub(super) fn behaviour(
    search: Option<&Tuning>,
    insights: Option<&Insights>,
    classes: &[String],
) -> Section {
    let map = insights.and_then(|insights| insights.map.as_ref());
    let section = Section::new("How the model behaves", "")
        .with(search.and_then(figures::search))
        .with(search.and_then(race))
        .with(insights.and_then(figures::importance));
    let alone = section.blocks.len().is_multiple_of(2);
    section.with(map.map(|map| figures::map(map, classes, alone)))
}

/// The rounds of a search, if it was a race.
pub(crate) fn race(search: &Tuning) -> Option<Table> {
    let rows = (1..).zip(&search.rounds).map(|(number, round)| {
        let candidates = match round.neighbors {
            0 => count(round.candidates),
            added => format!("{} + {}", count(round.candidates - added), count(added)),
        };
        vec![count(number), candidates, count(round.rows), count(round.splits)]
    });
    let headings = ["round", "candidates", "training rows", "splits"].map(numbers);
    let refined = search.rounds.iter().any(|round| round.neighbors > 0);
    let caption =
        if refined { "Those after the + were added as neighbours of the best." } else { "" };
    let table = Table::new("The race", headings, rows).captioned(caption);
    (search.strategy == Strategy::Race).then_some(table)
}

pub(super) fn model(model: &ModelInspection) -> Section {
    let (summary, description) = (&model.summary, &model.description);
    let classes = &summary.data.classes;
    // With many classes a kernel SVM's weights are for pairs of classes, and not for each class.
    let by_pairs = classes.len() > 2 && description.array("support_counts").is_some();
    let weights = description.array("weights").filter(|_| !by_pairs);
    let losses = description.array("loss_curve").filter(|curve| !curve.values.is_empty());
    let blend = findings::blend(&model.members).map(|blend| format!("It is {blend}. "));
    Section::new("The model", blend.unwrap_or_default() + &rule(&summary.rule))
        .with(findings::members(&model.members))
        .with(weights.and_then(|w| figures::weights(&w.values, &model.feature_names, classes)))
        .with(column_weights(model))
        .with(trees::rules(model).map(Block::Listing))
        .with(losses.map(|curve| figures::loss_curve(&curve.values)))
        .with(parameters(&model.parameters))
        .with(facts(description))
        .with(trees::importances(model))
}

pub(super) fn parameters(parameters: &Parameters) -> Option<Table> {
    let rows = parameters.iter().map(|(name, one)| vec![name.into(), value(one)]);
    Table::new("Parameters", [words("name"), numbers("value")], rows).if_any()
}

pub(super) fn facts(description: &Description) -> Option<Table> {
    let rows = (description.facts.iter()).map(|fact| {
        vec![capitalised(&fact.name.replace('_', " ")).replace("Bic", "BIC"), value(&fact.value)]
    });
    Table::new("The fit", [words("name"), numbers("value")], rows).if_any()
}

/// How scores become a class, where that is not simply the likeliest one.
pub(crate) fn rule(rule: &Rule) -> String {
    match (&rule.positive, rule.threshold, &rule.costs) {
        (Some(class), Some(threshold), _) => {
            let (class, threshold) = (shorten(class, 40), number(threshold));
            format!("It predicts {class} from a threshold of {threshold} up.")
        }
        (_, _, Some(_)) => "It predicts the class of least expected cost.".into(),
        _ if rule.offsets.is_some() => {
            "It predicts by class offsets that were tuned for the metric, not the likeliest class."
                .into()
        }
        _ => String::new(),
    }
}

pub(super) fn columns(data: &DataSummary) -> Option<Table> {
    let columns = data.columns.iter().map(|column| {
        let (name, missing) = (shorten(&column.name, 40), count(column.missing));
        vec![name, column.kind.clone(), missing, column.detail.clone()]
    });
    let headings = [words("column"), words("read as"), numbers("missing"), words("")];
    Table::new("Columns", headings, columns).if_any()
}

pub(super) fn data(data: &DataSummary) -> Section {
    let classes = data.classes.iter().zip(&data.class_counts).map(|(class, &rows)| {
        let share = format!("{:.1}%", 100.0 * rows as f64 / data.rows.max(1) as f64);
        vec![shorten(class, 40), count(rows), share]
    });
    let lead = format!(
        "{} labelled rows, prepared as {} features.",
        count(data.rows),
        count(data.features)
    );
    Section::new("The data", lead).with(columns(data)).with([Table::new(
        "Classes",
        [words("class"), numbers("rows"), numbers("share")],
        classes,
    )])
}

pub(super) fn assumptions(assumptions: &[String]) -> Section {
    let notes = (!assumptions.is_empty()).then(|| Block::Notes(sentences(assumptions)));
    Section::new("What was assumed", "").with(notes)
}
