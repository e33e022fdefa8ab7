//! One evaluation: its headline, metrics and confusion matrix.

use widest::evaluate::{Evaluation, Metric};
use widest::workflow::SimplerModel;

use super::sheet::{Fit, Sheet, columns};
use super::{MOST_CLASSES, label};
use crate::findings;
use crate::page::layout::{Table, numbers, words};
use crate::page::measures;
use crate::phrases::{amount, capitalised, count, figure, interval, method};

const MAX_CONFUSIONS: usize = 10;

/// The figure that the user goes by, beside the trivial answer's and the simpler model's.
pub(crate) fn headline(
    evaluation: &Evaluation,
    classes: &[String],
    metric: Metric,
    logistic: Option<&SimplerModel>,
) -> String {
    let estimate = evaluation.estimate(metric);
    let title = capitalised(metric.title());
    let measured = method(evaluation);
    if estimate.value.is_none() {
        return format!("{title} is undefined, measured {measured}.");
    }
    let mut text = format!("{title} is {}", figure(metric, estimate.value));
    if estimate.low.is_some() {
        text += &format!(" (95% interval {})", interval(metric, estimate));
    }
    text += &format!(", measured {measured}.");
    if let Some(&baseline @ Some(_)) = evaluation.baseline.get(&metric) {
        let answer = match metric {
            Metric::Accuracy => {
                format!("Always answering {}", label(&classes[evaluation.majority as usize]))
            }
            _ => "The best constant answer".into(),
        };
        text += &format!(" {answer} gets {}", figure(metric, baseline));
        if let Some(&simpler @ Some(_)) = logistic.and_then(|model| model.metrics.get(&metric)) {
            text += &format!(", and logistic regression {}", figure(metric, simpler));
        }
        text.push('.');
    }
    text
}

pub(super) fn tables(
    sheet: &mut Sheet,
    evaluation: &Evaluation,
    classes: &[String],
    logistic: Option<&SimplerModel>,
) {
    sheet.table(&measures::metrics(evaluation, classes, logistic));
    let occasional = [
        measures::cost(evaluation, classes),
        measures::bootstrap(evaluation),
        findings::gains(evaluation, classes),
    ];
    occasional.iter().flatten().for_each(|table| sheet.table(table));
    match evaluation.confusion.len() {
        0 => {}
        1..=MOST_CLASSES => matrix(sheet, &evaluation.confusion, classes),
        _ => commonest_confusions(sheet, &evaluation.confusion, classes),
    }
}

/// The whole matrix. Columns go by number if names are too wide, and then in several bands.
fn matrix(sheet: &mut Sheet, confusion: &[Vec<f64>], classes: &[String]) {
    let cell = |weight: &f64| if *weight == 0.0 { "·".into() } else { amount(*weight) };
    let names: Vec<_> = classes.iter().map(|class| label(class)).collect();
    let band = |heads: &[String], sides: &[String], shown: std::ops::Range<usize>, gap| {
        let header = [String::new()].into_iter().chain(heads[shown.clone()].to_vec()).collect();
        let rows = sides.iter().zip(confusion).map(|(side, row)| {
            [side.clone()].into_iter().chain(row[shown.clone()].iter().map(cell)).collect()
        });
        let fits = [vec![Fit::Left], vec![Fit::Right; shown.len()]].concat();
        columns([header].into_iter().chain(rows), &fits, gap, sheet.width)
    };
    let fits = |text: &String| text.lines().all(|line| line.chars().count() + 2 <= sheet.width);
    let all = 0..classes.len();
    let roomy = Some(band(&names, &names, all.clone(), 2)).filter(fits);
    let body = roomy.unwrap_or_else(|| {
        let mut heads = names.clone();
        let mut sides = names.clone();
        if names.iter().any(|name| name.chars().count() > 3) {
            heads = all.clone().map(|class| format!("#{}", class + 1)).collect();
            sides = heads.iter().zip(&names).map(|(n, name)| format!("{n:>3} {name}")).collect();
        }
        let in_bands = |bands: usize| {
            let size = all.end.div_ceil(bands);
            let shown = all.clone().step_by(size).map(|start| start..all.end.min(start + size));
            shown.map(|shown| band(&heads, &sides, shown, 1)).collect::<Vec<_>>().join("\n\n")
        };
        (1..all.end).map(in_bands).find(fits).unwrap_or_else(|| in_bands(1))
    });
    sheet.titled("Confusion matrix (rows are true, columns predicted)", &body, "");
}

fn commonest_confusions(sheet: &mut Sheet, confusion: &[Vec<f64>], classes: &[String]) {
    let mut wrong = Vec::new();
    for (truth, row) in confusion.iter().enumerate() {
        let mistaken = row.iter().enumerate().filter(|&(said, &n)| said != truth && n > 0.0);
        wrong.extend(mistaken.map(|(said, &weight)| (truth, said, weight)));
    }
    wrong.sort_by(|a, b| b.2.total_cmp(&a.2));
    let rows = wrong.into_iter().take(MAX_CONFUSIONS).map(|(truth, said, weight)| {
        vec![label(&classes[truth]), label(&classes[said]), amount(weight)]
    });
    let headings = [words("true class"), words("predicted"), numbers("rows")];
    let caption = format!("The JSON holds the whole matrix of {} classes.", count(classes.len()));
    let table = Table::new("Commonest confusions", headings, rows).captioned(&caption);
    table.if_any().iter().for_each(|table| sheet.table(table));
}
