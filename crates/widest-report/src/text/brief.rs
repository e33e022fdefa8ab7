//! The result of training, on one screen.

use widest::evaluate::{Evaluation, Metric};
use widest::workflow::{DataSummary, Summary, Training};

use super::sheet::Sheet;
use super::{Lines, label, learner, overview, results};
use crate::findings;
use crate::page::subjects;
use crate::phrases::{count, figure};

const MOST_NAMES: usize = 3;
const MOST_ASSUMPTIONS: usize = 3;
const MOST_DRIVERS: usize = 3;
/// A column that matters less than this share of the first is likely to be noise.
const LEAST_SHARE: f64 = 0.1;

/// What was read, how good the model is, and what drives it.
pub fn training(training: &Training, width: usize) -> String {
    let mut sheet = Sheet::new(width);
    let summary = training.model.summary();
    let Summary { data, logistic, .. } = summary;
    let mut lines = overview(data);
    lines.extend(columns(data));
    lines.push(("Assumed", assumptions(&data.assumptions)));
    let blend = findings::blend(&training.members).map(|blend| format!(": {blend}"));
    lines.push(("Model", learner(&summary.model, &summary.best) + &blend.unwrap_or_default()));
    lines.push(("Model", subjects::rule(&summary.rule)));
    sheet.labelled(lines);
    if let Some(members) = findings::members(&training.members) {
        sheet.table(&members);
        sheet.close_gap();
    }

    let mut lines = Lines::new();
    match &summary.evaluation {
        None => lines.push(("Result", "The model was not measured.".into())),
        Some(evaluation) => {
            let verdict = logistic.as_ref().and_then(|model| model.verdict.clone());
            // A verdict has the simpler model's figure in it.
            let beside = logistic.as_ref().filter(|_| verdict.is_none());
            let headline = results::headline(evaluation, &data.classes, summary.metric, beside);
            lines.push(("Result", format!("{headline} {}", verdict.unwrap_or_default())));
            lines.push(("Also", metrics(evaluation, summary.metric)));
        }
    }
    lines.extend(drivers(summary));
    sheet.labelled(lines);
    sheet.finish()
}

fn columns(data: &DataSummary) -> Lines {
    let of_kind =
        |kind: &str| Vec::from_iter(data.columns.iter().filter(|column| column.kind == kind));
    let kinds = [
        ("number", "numbers"),
        ("binary", "binary"),
        ("category", "categories"),
        ("date", "dates"),
        ("time", "times"),
        ("text", "texts"),
        ("weight", "weights"),
        ("group", "groups"),
        ("order", "orders"),
    ];
    let kind_in_words = |&(kind, plural): &(&str, &str)| match &of_kind(kind)[..] {
        [] => None,
        [only] if only.name == "features" => Some(only.detail.clone()),
        [only] => Some(format!("{} ({kind})", label(&only.name))),
        few if few.len() <= MOST_NAMES => {
            let names = Vec::from_iter(few.iter().map(|column| label(&column.name)));
            Some(format!("{} ({plural})", names.join(", ")))
        }
        many => Some(format!("{} {plural}", count(many.len()))),
    };
    let dropped = of_kind("dropped");
    let named =
        dropped.iter().take(MOST_NAMES).map(|c| format!("{} ({})", label(&c.name), c.detail));
    let rest = dropped.len().checked_sub(MOST_NAMES).filter(|&rest| rest > 0);
    let dropped = Vec::from_iter(named.chain(rest.map(|rest| format!("and {rest} more"))));
    vec![
        ("Columns", Vec::from_iter(kinds.iter().filter_map(kind_in_words)).join("; ")),
        ("Dropped", dropped.join(", ")),
    ]
}

/// Those about how the file was read come first.
fn assumptions(all: &[String]) -> String {
    let shown = all[..all.len().min(MOST_ASSUMPTIONS)].join("; ");
    match all.len().saturating_sub(MOST_ASSUMPTIONS) {
        0 => shown,
        rest => format!("{shown}; and {rest} more (see --verbose)"),
    }
}

/// A few beside the one that the headline has.
fn metrics(evaluation: &Evaluation, headline: Metric) -> String {
    use Metric::{Accuracy, BalancedAccuracy, LogLoss, Precision, Recall, RocAuc};
    let wanted: &[Metric] = match evaluation.positive {
        Some(_) => &[Accuracy, RocAuc, Precision, Recall, LogLoss],
        None => &[Accuracy, BalancedAccuracy, RocAuc, LogLoss],
    };
    let value = |&metric: &Metric| {
        let value = evaluation.estimate(metric).value.filter(|_| metric != headline)?;
        Some(format!("{} {}", metric.title(), figure(metric, Some(value))))
    };
    Vec::from_iter(wanted.iter().filter_map(value)).join(", ")
}

fn drivers(summary: &Summary) -> Lines {
    let positive = summary.rule.positive.as_deref();
    let least = summary.drivers.first().map_or(0.0, |first| LEAST_SHARE * first.importance);
    let main = summary.drivers.iter().take(MOST_DRIVERS).filter(|one| one.importance >= least);
    if positive.is_none() {
        return vec![("Drivers", Vec::from_iter(main.map(|one| label(&one.column))).join(", "))];
    }
    main.map(|driver| match findings::direction(driver, positive) {
        Some(direction) => ("Drivers", format!("{}: {direction}", label(&driver.column))),
        None => ("Drivers", label(&driver.column)),
    })
    .collect()
}
