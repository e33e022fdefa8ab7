//! The sections that show evaluations, of one model or of several.

use widest::evaluate::{Evaluation, Metric};
use widest::workflow::{Comparison, Mistake, Scorecard, SimplerModel};

use super::layout::{Headline, Section, Table, numbers, words};
use crate::figures;
use crate::phrases::{
    amount, capitalised, count, figure, interval, method, number, p_value, parameters, range,
    shorten,
};

/// Up to four figures, starting with the one that the user goes by.
pub(super) fn headlines(evaluation: &Evaluation, first: Metric) -> Vec<Headline> {
    use Metric::{Accuracy, AveragePrecision, BalancedAccuracy, F1, RocAuc};
    let others = [Accuracy, BalancedAccuracy, RocAuc, F1, AveragePrecision];
    let wanted = std::iter::once(first).chain(others.into_iter().filter(|&other| other != first));
    let headline = |wanted: Metric| {
        let (metric, estimate, baseline) = evaluation.shown().find(|shown| shown.0 == wanted)?;
        estimate.value.map(|value| Headline {
            name: capitalised(metric.title()),
            value: figure(metric, Some(value)),
            interval: interval(metric, estimate),
            baseline: figure(metric, baseline),
        })
    };
    wanted.filter_map(headline).take(4).collect()
}

/// The metrics, the confusion matrix and the figures of each class.
pub(super) fn results(
    title: &str,
    evaluation: &Evaluation,
    classes: &[String],
    logistic: Option<&SimplerModel>,
) -> Section {
    let confusion = figures::confusion(&evaluation.confusion, classes);
    let section = Section::new(title, format!("Measured {}.", method(evaluation)))
        .with([metrics(evaluation, classes, logistic)]);
    let tables = [cost(evaluation, classes), bootstrap(evaluation)].into_iter().flatten();
    let section = section.with(tables);
    let per_class = per_class(evaluation, classes);
    if !confusion.as_ref().is_some_and(|figure| figure.wide) {
        return section.with(confusion).with([per_class]);
    }
    (section.with(commonest_mistakes(&evaluation.confusion, classes)).with(confusion))
        .with(per_class.halves())
}

fn commonest_mistakes(matrix: &[Vec<f64>], classes: &[String]) -> Option<Table> {
    let cells = matrix.iter().enumerate().flat_map(|(truth, row)| {
        row.iter().enumerate().map(move |(predicted, &weight)| (truth, predicted, weight))
    });
    let mut wrong: Vec<_> = cells.filter(|cell| cell.0 != cell.1 && cell.2 > 0.0).collect();
    wrong.sort_by(|a, b| b.2.total_cmp(&a.2));
    let rows = wrong.into_iter().take(10).map(|(truth, predicted, weight)| {
        let share = figure(Metric::Recall, Some(weight / matrix[truth].iter().sum::<f64>()));
        vec![shorten(&classes[truth], 40), shorten(&classes[predicted], 40), amount(weight), share]
    });
    let columns =
        [words("true class"), words("predicted"), numbers("rows"), numbers("of the class")];
    Table::new("Commonest mistakes", columns, rows).if_any()
}

pub(crate) fn metrics(
    evaluation: &Evaluation,
    classes: &[String],
    logistic: Option<&SimplerModel>,
) -> Table {
    let mut methods: Vec<_> = evaluation.shown().filter_map(|shown| shown.1.interval).collect();
    methods.dedup();
    let mut columns = vec![words("metric"), numbers("value"), numbers("95% interval")];
    columns.extend((methods.len() > 1).then(|| words("by")));
    columns.push(numbers("baseline"));
    columns.extend(logistic.map(|_| numbers("logistic")));
    let rows = evaluation.shown().map(|(metric, estimate, baseline)| {
        let mut row = vec![capitalised(metric.title()), figure(metric, estimate.value)];
        row.push(interval(metric, estimate));
        let by = estimate.interval.map(|method| method.to_string()).unwrap_or_default();
        row.extend((methods.len() > 1).then_some(by));
        row.push(figure(metric, baseline));
        row.extend(logistic.map(|l| figure(metric, l.metrics.get(&metric).copied().flatten())));
        row
    });
    let mut caption = "The baseline is the best that one answer for all rows reaches. ".to_owned();
    if let [only] = methods[..] {
        caption += &format!("The intervals are by the {only} method. ");
    }
    Table::new("Metrics", columns, rows).captioned(&(caption + &concern(evaluation, classes)))
}

fn concern(evaluation: &Evaluation, classes: &[String]) -> String {
    match evaluation.positive {
        Some(class) => format!("The positive class is {}.", shorten(&classes[class as usize], 40)),
        None => "Precision, recall, F1 and the areas are means over the classes.".into(),
    }
}

pub(crate) fn per_class(evaluation: &Evaluation, classes: &[String]) -> Table {
    let metrics = [Metric::Precision, Metric::Recall, Metric::F1, Metric::RocAuc];
    let columns =
        [words("class"), numbers("rows")].into_iter().chain(metrics.map(|m| numbers(m.title())));
    let rows = classes.iter().zip(&evaluation.per_class).map(|(name, class)| {
        let values = [class.precision, class.recall, class.f1, class.roc_auc];
        let values = metrics.into_iter().zip(values).map(|(metric, value)| figure(metric, value));
        [shorten(name, 40), amount(class.support)].into_iter().chain(values).collect()
    });
    let pooled = if evaluation.splits > 1 { "Of all the splits' rows together." } else { "" };
    Table::new("Each class against the rest", columns, rows).captioned(pooled)
}

pub(crate) fn cost(evaluation: &Evaluation, classes: &[String]) -> Option<Table> {
    let cost = evaluation.cost?;
    let constant = shorten(&classes[cost.constant_class as usize], 40);
    let rows = [
        vec!["These predictions".into(), number(cost.per_row)],
        vec![format!("Always {constant}, the cheapest constant"), number(cost.constant_per_row)],
    ];
    Some(Table::new("Cost", [words("answer"), numbers("cost per row")], rows))
}

pub(crate) fn bootstrap(evaluation: &Evaluation) -> Option<Table> {
    let found = evaluation.bootstrap?;
    let rows = [
        ("On the training rows", found.apparent),
        ("Out of bag", found.out_of_bag),
        (".632", found.point_632),
        (".632+", found.point_632_plus),
    ];
    let rows = rows.map(|(name, value)| vec![name.into(), figure(Metric::Accuracy, Some(value))]);
    let table = Table::new("Bootstrap", [words("estimate"), numbers("accuracy")], rows);
    Some(table.captioned("The .632 estimate flatters a model that memorises; .632+ allows for it."))
}

pub(super) fn curves(systems: &[(&str, &Evaluation)], classes: &[String]) -> Section {
    Section { thirds: true, ..Section::new("Curves", "") }.with(figures::curves(systems, classes))
}

/// Every metric of several systems, a row for each.
pub(super) fn side_by_side(systems: &[(&str, &Evaluation)], classes: &[String]) -> Option<Table> {
    let shown = |metric| systems.iter().any(|(_, one)| one.shown().any(|shown| shown.0 == metric));
    let metrics: Vec<_> = Metric::ALL.iter().copied().filter(|&metric| shown(metric)).collect();
    let row = |name: &str, value: &dyn Fn(Metric) -> Option<f64>| {
        let values = metrics.iter().map(|&metric| figure(metric, value(metric)));
        std::iter::once(name.to_owned()).chain(values).collect()
    };
    let first = systems.first()?.1;
    let rows = systems.iter().map(|(name, one)| row(name, &|metric| one.estimate(metric).value));
    let baseline = row("baseline", &|metric| first.baseline.get(&metric).copied().flatten());
    let columns = std::iter::once(words("")).chain(metrics.iter().map(|m| numbers(m.title())));
    let table = Table::new("Every metric", columns, rows.chain([baseline]));
    Some(table.wide().captioned(&concern(first, classes)))
}

pub(crate) fn ranking(comparison: &Comparison) -> Table {
    let metric = comparison.metric;
    let rows = comparison.models.iter().map(|model| {
        let estimate =
            model.evaluation.as_ref().map(|one| one.estimate(metric)).unwrap_or_default();
        vec![
            model.name.clone(),
            figure(metric, estimate.value),
            interval(metric, estimate),
            figure(metric, model.test.as_ref().map(|test| test.difference.abs())),
            model.p_value.map_or("–".into(), p_value),
            format!("{:.2}", model.seconds),
            model
                .error
                .as_ref()
                .map_or_else(|| parameters(&model.best), |e| format!("failed: {e}")),
        ]
    });
    let figures = [metric.title(), "95% interval", "behind the best", "p-value", "seconds"];
    let columns =
        [words("model")].into_iter().chain(figures.map(numbers)).chain([words("usual parameters")]);
    let test = comparison.models.iter().find_map(|model| model.test.as_ref());
    let caption = test.map(|test| {
        format!("Each p-value is against the best model: {}, with Holm's correction.", test.name)
    });
    Table::new("Ranking", columns, rows).wide().captioned(&caption.unwrap_or_default())
}

pub(crate) fn paired_tests(scorecard: &Scorecard) -> Option<Table> {
    let rows = scorecard.tests.iter().map(|pair| {
        vec![
            format!("{} less {}", shorten(&pair.first, 40), shorten(&pair.second, 40)),
            pair.metric.title().into(),
            pair.test.name.clone(),
            figure(pair.metric, Some(pair.test.difference)),
            range(pair.metric, pair.test.low, pair.test.high),
            p_value(pair.corrected_p_value),
        ]
    });
    let columns = (["systems", "metric", "test"].map(words).into_iter())
        .chain(["difference", "95% interval", "p-value"].map(numbers));
    let caption = "Where there are several pairs, each metric's p-values have Holm's correction.";
    let table = Table::new("Paired tests", columns, rows).wide();
    table.captioned(if scorecard.models.len() > 2 { caption } else { "" }).if_any()
}

pub(super) fn mistakes(mistakes: &[Mistake], shown: &[String], classes: &[String]) -> Section {
    let confident = mistakes.iter().any(|mistake| mistake.confidence.is_some());
    let mut columns = vec![numbers("row")];
    columns.extend(mistakes.first().and_then(|first| first.line).map(|_| numbers("line")));
    columns.extend([words("true class"), words("predicted")]);
    columns.extend(confident.then(|| numbers("with probability")));
    columns.extend(shown.iter().map(|name| words(name)));
    let rows = mistakes.iter().map(|mistake| {
        let class = |code: u32| shorten(&classes[code as usize], 40);
        let mut row: Vec<_> = [mistake.row].into_iter().chain(mistake.line).map(count).collect();
        row.extend([class(mistake.truth), class(mistake.predicted)]);
        row.extend(mistake.confidence.map(|p| format!("{:.1}%", 100.0 * p)));
        row.extend(mistake.cells.iter().cloned());
        row
    });
    let lead = "The answers furthest from the truth come first, and wrong labels often hide among them. \
                Rows count from 1, without the header, in the table that was predicted.";
    Section { quotes_rows: true, ..Section::new("Worst mistakes", lead) }
        .with(Table::new("", columns, rows).wide().if_any())
}

/// What to lead with when no tuning named a metric.
pub(crate) fn default_metric(evaluation: &Evaluation) -> Metric {
    if evaluation.cost.is_some() { Metric::CostAccuracy } else { Metric::Accuracy }
}
