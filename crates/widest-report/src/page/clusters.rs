//! The report of a clustering, and the tables that the terminal shows too.

use widest::workflow::{Centre, ClusterCandidate, ClusterInspection, ClusterSummary, Map};

use super::layout::{Section, Table, numbers, words};
use super::{Report, learner, subjects};
use crate::figures;
use crate::phrases::{count, number, parameters, shorten};

impl Report {
    /// The report of a clustering, from the inspection of its model and any map of its rows.
    pub fn of_clustering(model: &ClusterInspection, map: Option<&Map>) -> Self {
        let summary = &model.summary;
        let data = &model.summary.data;
        let lead = format!(
            "{}, fitted to {} rows.",
            learner(&summary.model, &summary.best),
            count(data.rows)
        );
        let mut report = Self::new("clustering", "", lead, &summary.warnings, summary.seed);
        report.title = format!(
            "{} cluster{}",
            count(summary.clusters),
            if summary.clusters == 1 { "" } else { "s" }
        );
        report.verdict = Some(verdict(summary));
        let overview = Section::new("The clusters", "")
            .with(map.map(|map| figures::cluster_map(map, &data.classes)))
            .with([centres(summary, 12, 40).wide()])
            .with(figures::cluster_sizes(summary))
            .with(figures::cluster_choice(summary));
        report.add(overview);
        let tried = Section::new("The model", "")
            .with(candidates(summary))
            .with(subjects::parameters(&model.parameters))
            .with(subjects::facts(&model.description));
        report.add(tried);
        let lead =
            format!("{} rows, prepared as {} features.", count(data.rows), count(data.features));
        report.add(Section::new("The data", lead).with(subjects::columns(data).map(Table::wide)));
        report.add(subjects::assumptions(&data.assumptions));
        report
    }
}

/// How the number of clusters came about, and how distinct they are.
pub(crate) fn verdict(summary: &ClusterSummary) -> String {
    let best = if summary.criterion == "bic" { "lowest BIC" } else { "highest silhouette" };
    let choice = match summary.candidates.len() {
        1 => String::new(),
        tried => format!("Of {tried} candidates, {} has the {best}. ", parameters(&summary.best)),
    };
    let Some(silhouette) = summary.silhouette else { return choice + "The rows form one cluster." };
    let reading = match silhouette {
        0.5.. => "are well apart",
        0.25.. => "are distinct, but touch",
        _ => "run into each other, so they may be slices of one mass",
    };
    let sample = match summary.silhouette_rows < summary.data.rows {
        true => format!(" on {} of the rows", count(summary.silhouette_rows)),
        false => String::new(),
    };
    format!(
        "{choice}The silhouette is {}{sample}: the clusters {reading}.",
        decimals(silhouette, 2)
    )
}

fn decimals(value: f64, places: usize) -> String {
    format!("{value:.places$}").replace('-', "−")
}

fn percentage(share: f64) -> String {
    format!("{:.0}%", 100.0 * share.abs())
}

/// With enough decimals to tell the clusters apart, even in a year or an account balance.
fn written(centre: &Centre) -> Vec<String> {
    let values = centre.values.iter().copied().chain([centre.overall]);
    if centre.dates.len() == centre.values.len() + 1 {
        return centre.dates.clone();
    }
    if centre.is_share {
        return values.map(percentage).collect();
    }
    let reach = values.clone().map(|value| (value - centre.overall).abs()).fold(0.0, f64::max);
    if !(1e-4..1e9).contains(&reach) || centre.overall.abs() > 1e12 {
        return values.map(number).collect();
    }
    let places = (1.5 - reach.log10()).ceil().max(0.0) as usize;
    // One far cluster must not round the others to zero.
    let of_value = |value: f64| match 2.0 - value.abs().log10().floor() {
        wanted @ ..8.0 => places.max(wanted as usize),
        _ => places,
    };
    values.map(|value| decimals(value, of_value(value))).collect()
}

/// The sizes and centres. Up to `across` clusters each have a column, beside `most` features. More
/// clusters each have a row, beside as many features as fit.
pub(crate) fn centres(summary: &ClusterSummary, across: usize, most: usize) -> Table {
    let ClusterSummary { data, sizes, majorities, .. } = summary;
    let total: f64 = sizes.iter().sum();
    let line = |name: &str, cells: Vec<String>| [vec![shorten(name, 40)], cells].concat();
    let mut lines = vec![
        line("cluster", data.classes.iter().cloned().chain(["all".into()]).collect()),
        line("rows", data.class_counts.iter().chain([&data.rows]).map(|&n| count(n)).collect()),
        line("share", sizes.iter().chain([&total]).map(|size| percentage(size / total)).collect()),
    ];
    if !majorities.is_empty() {
        let label = |majority: &Option<_>| {
            majority.as_ref().map(|majority: &widest::workflow::Majority| {
                (shorten(&majority.label, 12), percentage(majority.share))
            })
        };
        let (labels, shares) =
            majorities.iter().map(label).chain([None]).map(Option::unwrap_or_default).unzip();
        lines.extend([
            line(&format!("commonest {}", data.target), labels),
            line("its share", shares),
        ]);
    }
    let upright = summary.clusters <= across;
    let shown = summary.centres.len().min(if upright { most } else { across / 2 });
    lines.extend(
        summary.centres[..shown].iter().map(|centre| line(&centre.feature, written(centre))),
    );
    if !upright {
        let turned = |at: usize| lines.iter().map(|line| line[at].clone()).collect();
        lines = (0..summary.clusters + 2).map(turned).collect();
    }
    let names = lines.remove(0);
    let headings = names
        .iter()
        .enumerate()
        .map(|(at, name)| if at == 0 { words(name) } else { numbers(name) });
    let which = match shown < data.features {
        true => format!(
            "the {shown} of {} features that separate the clusters most",
            count(data.features)
        ),
        false => "first the features that separate the clusters most".into(),
    };
    Table::new("Sizes and centres", headings, lines)
        .captioned(&format!("In the table's own units; {which}."))
}

/// The candidates that were compared, or `None` if there was only one.
pub(crate) fn candidates(summary: &ClusterSummary) -> Option<Table> {
    let row = |candidate: &ClusterCandidate| {
        let fit = candidate
            .bic
            .or(candidate.inertia)
            .map(|fit| if fit.abs() < 100.0 { number(fit) } else { decimals(fit, 0) });
        let note = if candidate.parameters == summary.best {
            "chosen"
        } else {
            candidate.error.as_ref().map_or("", |_| "failed")
        };
        let figures = [candidate.silhouette.map(|score| decimals(score, 3)), fit]
            .map(|text| text.unwrap_or("–".into()));
        [parameters(&candidate.parameters)]
            .into_iter()
            .chain(figures)
            .chain([note.into()])
            .collect()
    };
    let fit = if summary.criterion == "bic" { "BIC" } else { "inertia" };
    let headings = [words("parameters"), numbers("silhouette"), numbers(fit), words("")];
    (summary.candidates.len() > 1)
        .then(|| Table::new("Candidates", headings, summary.candidates.iter().map(row)))
}
