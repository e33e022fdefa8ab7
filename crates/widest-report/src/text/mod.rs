//! Results as plain text, for a terminal that is `width` characters wide.
//!
//! Warnings are left out, because callers show them apart from results.

mod brief;
mod clusters;
mod explanation;
mod internals;
pub(crate) mod results;
mod sheet;

use widest::evaluate::{Evaluation, Metric};
use widest::models::auto::Member;
use widest::tune::{Parameters, Strategy, Tuning};
use widest::workflow::{
    Assessment, ColumnSummary, Comparison, DataInspection, DataSummary, ModelInspection, Scorecard,
    Summary, Training,
};

use crate::findings;
use crate::page::layout::{Table, numbers, words};
use crate::page::{measures, subjects};
use crate::phrases::{self, capitalised, count, figure, interval, method, shorten};
pub use brief::training;
pub use clusters::{cluster_model, clustering};
pub use explanation::{MOST_REASONS, drivers, reasons};
use sheet::Sheet;

/// Tables with a row for each class stop at this many.
const MOST_CLASSES: usize = 30;
const MOST_NAMES: usize = 8;

/// All that training assumed and chose, and every figure of how good the model is.
pub fn training_in_full(training: &Training, width: usize) -> String {
    let mut sheet = Sheet::new(width);
    summary(&mut sheet, training.model.summary(), training.search.as_ref(), &training.members);
    sheet.finish()
}

/// How a model was made, how good it is, and what it tells about itself.
pub fn model(model: &ModelInspection, width: usize) -> String {
    let mut sheet = Sheet::new(width);
    summary(&mut sheet, &model.summary, None, &model.members);
    internals::parameters(&mut sheet, &model.parameters);
    internals::tables(&mut sheet, model);
    sheet.finish()
}

/// A table as training would read it.
pub fn data(inspection: &DataInspection, width: usize) -> String {
    let (mut sheet, data) = (Sheet::new(width), &inspection.data);
    sheet.labelled([overview(data), assumed(&data.assumptions)].concat());
    let columns = data.columns.iter().map(|column| {
        vec![label(&column.name), column.kind.clone(), count(column.missing), column.detail.clone()]
    });
    let headings = [words("name"), words("read as"), numbers("missing"), words("values")];
    sheet.table(&Table::new("Columns", headings, columns));
    sheet.finish()
}

/// How a saved model does on labelled rows.
pub fn assessment(assessment: &Assessment, width: usize) -> String {
    let (mut sheet, Assessment { evaluation, classes, .. }) = (Sheet::new(width), assessment);
    sheet.labelled(vec![
        ("Target", label(&assessment.target)),
        ("Model", learner(&assessment.model, &assessment.best)),
        ("Model", subjects::rule(&assessment.rule)),
    ]);
    let metric = measures::default_metric(evaluation);
    one_system(&mut sheet, evaluation, classes, metric);
    sheet.finish()
}

/// The ranking of several learners, and whether the best is really better.
pub fn comparison(comparison: &Comparison, width: usize) -> String {
    let (mut sheet, Comparison { data, metric, models, .. }) = (Sheet::new(width), comparison);
    let chosen = models.iter().map(|model| match &model.error {
        Some(error) => format!("{} failed: {error}", model.name),
        None => learner(model.name.split(':').next().unwrap_or_default(), &model.best),
    });
    let mut chosen: Lines = chosen.map(|line| ("Models", line)).collect();
    if models.iter().filter_map(|model| model.evaluation.as_ref()).any(|one| one.splits > 1) {
        chosen.push(("Models", "(each with the parameters that it chose in most splits)".into()));
    }
    let refitted = comparison.winner.iter().map(|winner| winner.model.summary());
    chosen.extend(refitted.map(|winner| ("Refitted", learner(&winner.model, &winner.best))));
    sheet.labelled([overview(data), columns(data), assumed(&data.assumptions), chosen].concat());
    let mut ranking = measures::ranking(comparison);
    // The parameters stand above, where there is room for them.
    ranking.columns.pop();
    ranking.rows.iter_mut().for_each(|row| row.truncate(ranking.columns.len()));
    if let Some(best) = models.first().and_then(|model| model.evaluation.as_ref()) {
        ranking.title = format!("Ranking, measured {}", method(best));
        let baseline = figure(*metric, best.baseline.get(metric).copied().flatten());
        ranking.rows.push(vec!["(best constant)".into(), baseline]);
    }
    sheet.table(&ranking);
    sheet.paragraph(&comparison.verdict);
    sheet.finish()
}

/// How the predictions of one or several systems do.
pub fn scorecard(scorecard: &Scorecard, width: usize) -> String {
    let (mut sheet, Scorecard { classes, models, .. }) = (Sheet::new(width), scorecard);
    // Names of columns can be too long for a table, so there the systems go by number.
    let tag = |name: &str| format!("#{}", models.iter().take_while(|m| m.name != name).count() + 1);
    let scored = models.iter().map(|system| match models.len() {
        1 => ("Scored", system.name.clone()),
        _ => ("Scored", format!("{} is {}", tag(&system.name), system.name)),
    });
    let truth = vec![("Truth", label(&scorecard.target))];
    sheet.labelled([truth, scored.collect(), assumed(&scorecard.assumptions)].concat());
    if let [only] = &models[..] {
        one_system(&mut sheet, &only.evaluation, classes, scorecard.metric);
        return sheet.finish();
    }
    let rows = Metric::ALL.iter().flat_map(|&metric| {
        let has_it = move |one: &Evaluation| one.shown().any(|shown| shown.0 == metric);
        let systems = models.iter().filter(move |system| has_it(&system.evaluation)).enumerate();
        systems.map(move |(at, system)| {
            let (one, estimate) = (&system.evaluation, system.evaluation.estimate(metric));
            vec![
                if at == 0 { capitalised(metric.title()) } else { String::new() },
                tag(&system.name),
                figure(metric, estimate.value),
                interval(metric, estimate),
                figure(metric, one.baseline.get(&metric).copied().flatten()),
            ]
        })
    });
    let headings = (["metric", "system"].map(words).into_iter())
        .chain(["value", "95% interval", "baseline"].map(numbers));
    let title = format!("Metrics, measured {}", method(&scorecard.evaluation));
    let positive =
        scorecard.positive.as_ref().map(|c| format!("The positive class is {}.", label(c)));
    sheet.table(&Table::new(&title, headings, rows).captioned(&positive.unwrap_or_default()));
    if let Some(mut tests) = measures::paired_tests(scorecard) {
        for (row, pair) in tests.rows.iter_mut().zip(&scorecard.tests) {
            row[0] = format!("{} less {}", tag(&pair.first), tag(&pair.second));
        }
        sheet.table(&tests);
    }
    sheet.paragraph(scorecard.verdict.as_deref().unwrap_or_default());
    sheet.finish()
}

/// A sentence, broken between words.
pub fn paragraph(text: &str, width: usize) -> String {
    let mut sheet = Sheet::new(width);
    sheet.paragraph(text);
    sheet.finish()
}

fn one_system(sheet: &mut Sheet, evaluation: &Evaluation, classes: &[String], metric: Metric) {
    results::tables(sheet, evaluation, classes, None);
    if classes.len() <= MOST_CLASSES {
        sheet.table(&measures::per_class(evaluation, classes));
    }
    sheet.paragraph(&results::headline(evaluation, classes, metric, None));
}

fn summary(sheet: &mut Sheet, summary: &Summary, search: Option<&Tuning>, members: &[Member]) {
    let (data, logistic) = (&summary.data, summary.logistic.as_ref());
    let model = vec![
        ("Model", learner(&summary.model, &summary.best)),
        ("Model", findings::blend(members).unwrap_or_default()),
        ("Model", search.map(searched).unwrap_or_default()),
        ("Model", subjects::rule(&summary.rule)),
    ];
    sheet.labelled([overview(data), columns(data), assumed(&data.assumptions), model].concat());
    search.and_then(subjects::race).iter().for_each(|rounds| sheet.table(rounds));
    findings::members(members).iter().for_each(|members| sheet.table(members));
    let drivers = summary.drivers.iter().map(|driver| {
        let direction = findings::direction(driver, summary.rule.positive.as_deref());
        ("Drivers", label(&driver.column) + &direction.map_or(String::new(), |d| format!(": {d}")))
    });
    sheet.labelled(drivers.collect());
    let Some(evaluation) = &summary.evaluation else {
        return sheet.paragraph("The model was not measured.");
    };
    results::tables(sheet, evaluation, &data.classes, logistic);
    // The conclusion comes last, where it is still on the screen.
    sheet.paragraph(&results::headline(evaluation, &data.classes, summary.metric, logistic));
    sheet.paragraph(logistic.and_then(|model| model.verdict.as_deref()).unwrap_or_default());
}

fn searched(search: &Tuning) -> String {
    let (candidates, metric) = (count(search.candidates.len()), search.metric.title());
    let how = match search.strategy {
        Strategy::Race => "in a race".into(),
        _ => format!("on {}", counted(search.splits, "validation split", "validation splits")),
    };
    let resumed = match search.resumed {
        0 => String::new(),
        scores => format!(", with {} from the checkpoint", counted(scores, "score", "scores")),
    };
    let ties = search
        .tie_breaker
        .map_or(String::new(), |by| format!(", with near ties settled by {}", by.title()));
    format!("the best of {candidates} candidates by {metric} {how}{ties}{resumed}")
}

type Lines = Vec<(&'static str, String)>;

fn overview(data: &DataSummary) -> Lines {
    let features = counted(data.features, "feature", "features");
    if data.classes.is_empty() {
        let rows = counted(data.rows, "row", "rows");
        return vec![("Data", format!("{rows}, prepared as {features}"))];
    }
    let rows = counted(data.rows, "labelled row", "labelled rows");
    let classes = data.classes.iter().zip(&data.class_counts);
    let classes = classes.map(|(class, &rows)| format!("{} ({})", label(class), count(rows)));
    vec![
        ("Data", format!("{rows}, prepared as {features}")),
        ("Target", format!("{}: {}", label(&data.target), listed(classes))),
    ]
}

/// The columns by kind, and each dropped one with its reason.
fn columns(data: &DataSummary) -> Lines {
    let of_kind =
        |kind: &'static str| data.columns.iter().filter(move |column| column.kind == kind);
    let kinds = [
        ("Numbers", "number"),
        ("Binary", "binary"),
        ("Categories", "category"),
        ("Dates", "date"),
        ("Times", "time"),
        ("Text", "text"),
        ("Weight", "weight"),
        ("Group", "group"),
        ("Order", "order"),
    ];
    // A lone entry may be all of a sparse file's features, which its detail tells.
    let names = |kind| match of_kind(kind).collect::<Vec<_>>()[..] {
        [only] if matches!(kind, "number" | "date" | "text") => {
            format!("{} ({})", label(&only.name), only.detail)
        }
        _ => listed(of_kind(kind).map(|column| label(&column.name))),
    };
    let mut lines: Lines = kinds.map(|(title, kind)| (title, names(kind))).into();
    let mut reasons: Vec<_> = of_kind("dropped").map(|column| &column.detail).collect();
    reasons.sort();
    reasons.dedup();
    lines.extend(reasons.into_iter().take(MOST_NAMES).map(|reason| {
        let names = of_kind("dropped").filter(|column| column.detail == *reason);
        ("Dropped", format!("{}: {reason}", listed(names.map(|column| label(&column.name)))))
    }));
    let has_gaps = |column: &&ColumnSummary| column.missing > 0 && column.kind != "dropped";
    let gaps = data.columns.iter().filter(has_gaps);
    lines.push((
        "Missing",
        listed(gaps.map(|c| format!("{} ({})", label(&c.name), count(c.missing)))),
    ));
    lines
}

fn assumed(assumptions: &[String]) -> Lines {
    assumptions.iter().map(|assumption| ("Assumed", assumption.clone())).collect()
}

fn learner(name: &str, best: &Parameters) -> String {
    match phrases::parameters(best) {
        none if none.is_empty() => name.into(),
        parameters => format!("{name} with {parameters}"),
    }
}

/// A class's or a column's name.
fn label(name: &str) -> String {
    shorten(name, 40)
}

fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", count(number), if number == 1 { one } else { many })
}

fn listed(mut items: impl Iterator<Item = String>) -> String {
    let shown = items.by_ref().take(MOST_NAMES).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {} more", count(rest)),
    }
}
