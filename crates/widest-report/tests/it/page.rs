//! The HTML report and its figures.

use widest::Context;
use widest::data::{Column, Table};
use widest::workflow::{self, Options, ScoreOptions};
use widest_report::Report;

const MARKUP: &str = "<script>\"&\u{1}";

/// Spread over 0 to 1 with no pattern that a classifier could use.
fn noise(row: usize, column: usize) -> f64 {
    ((row * 31 + column * 977) as f64).sin().mul_add(43758.5453, 5e4).fract()
}

/// Overlapping classes. Every name and label is markup.
fn table(rows: usize, features: usize, classes: usize) -> Table {
    let feature = |column: usize| {
        let value =
            |row: usize| (row % classes * (column + 1) % 7) as f64 + 4.0 * noise(row, column);
        Column::numbers(format!("{MARKUP}{column}"), (0..rows).map(value).collect::<Vec<_>>())
    };
    let labels = (0..rows).map(|row| Some(format!("{MARKUP}{}", row % classes)));
    Table::new((0..features).map(feature).chain([Column::text(MARKUP, labels)]).collect()).unwrap()
}

fn options() -> Options {
    let mut options = Options::default();
    (options.target, options.insights) = (Some(MARKUP.into()), true);
    options
}

fn trained(table: &Table, recipe: &str) -> Report {
    let recipe = recipe.parse().unwrap();
    let training = workflow::train(table.into(), &recipe, &options(), &Context::new()).unwrap();
    Report::of_training(&training, &training.model.inspect())
}

/// Checks what holds for every report, and returns the names of its figures.
#[track_caller]
fn checked(report: Report) -> Vec<String> {
    let report = report.with_command(MARKUP);
    for html in [report.page(), report.fragment()] {
        assert!(html.contains("&lt;script&gt;"));
        for absent in ["<script", " id=", "href", "src=", "url(", "NaN", "inf"] {
            assert!(!html.contains(absent), "{absent}");
        }
        assert!(html.len() < 2_000_000);
    }
    assert!(report.figures().all(|(_, svg)| !svg.contains(char::is_control)));
    report.figures().map(|(name, _)| name).collect()
}

const MODEL: &[&str] = &["weights", "loss-curve"];
const RESULTS: &[&str] = &["roc", "precision-recall", "calibration", "confusion"];

#[test]
fn training_draws_the_boundary_of_two_features_and_projects_more() {
    let flat = checked(trained(&table(60, 2, 2), "logistic"));
    assert_eq!(
        flat,
        [&["driver", "driver-2"], RESULTS, MODEL, &["validation-curve", "importance", "boundary"]]
            .concat()
    );
    let deep = checked(trained(&table(120, 4, 10), "logistic:C=1"));
    assert_eq!(deep, [&["drivers"], RESULTS, MODEL, &["importance", "projection"]].concat());
}

#[test]
fn a_saved_model_is_shown_alone_and_on_other_rows() {
    let (table, cx, recipe) = (table(60, 3, 3), Context::new(), "logistic:C=1".parse().unwrap());
    let model = workflow::train((&table).into(), &recipe, &options(), &cx).unwrap().model;
    assert_eq!(checked(Report::of_model(&model.inspect())), [RESULTS, MODEL].concat());
    let report = Report::of_assessment(&model.evaluate(&table, &options(), &cx).unwrap());
    assert!(report.page().contains("Worst mistakes"));
    assert_eq!(checked(report), [&["drivers"], RESULTS, &["importance", "projection"]].concat());
}

#[test]
fn a_comparison_overlays_its_models() {
    let names = ["logistic:C=1", "linear-svm:C=1"];
    let contenders = names.map(|name| name.parse::<workflow::Recipe>().unwrap().into());
    let table = table(90, 3, 3);
    let comparison = workflow::compare((&table).into(), &contenders, &options(), &Context::new());
    let report = Report::of_comparison(&comparison.unwrap());
    let roc = report.figures().find(|(name, _)| name == "roc").unwrap().1;
    assert!(names.iter().chain(&["random", "perfect"]).all(|name| roc.contains(name)));
    assert_eq!(checked(report)[0], "comparison");
}

#[test]
fn the_page_does_not_grow_with_the_rows() {
    let size = |rows| {
        let mut options = ScoreOptions::default();
        (options.truth, options.threshold) = (MARKUP.into(), Some(2.5));
        options.scores = vec![format!("{MARKUP}0")];
        let card = workflow::score(&table(rows, 1, 2), &options, &Context::new()).unwrap();
        let report = Report::of_scorecard(&card);
        assert_eq!(checked(report.clone()), ["confusion", "roc", "precision-recall"]);
        report.page().len()
    };
    assert!(size(20_000) < size(2_000) * 11 / 10);
}

#[test]
fn a_fragment_styles_nothing_but_itself() {
    let fragment = trained(&table(30, 2, 2), "logistic:C=1").fragment();
    assert!(
        fragment.trim().starts_with("<div class=\"widest-report") && !fragment.contains("<body")
    );
    let style = fragment.split_once("<style>").unwrap().1.split_once("</style>").unwrap().0;
    // What stands before an opening brace is a selector, unless it opens a media query.
    let before_braces = style.rsplit_once('{').unwrap().0.split('{');
    let heads = before_braces.filter_map(|text| text.rsplit('}').next());
    let selectors = heads.filter(|head| !head.trim().starts_with("@media"));
    assert!(
        selectors.flat_map(|list| list.split(',')).all(|s| s.trim().starts_with(".widest-report"))
    );
}

#[test]
fn an_svm_shows_its_search_its_margins_and_its_support_vectors() {
    let report = trained(&table(60, 2, 2), "svm:C=1,8:gamma=0.25,0.5,2");
    let figure = |wanted| report.figures().find(|(name, _)| name == wanted).unwrap().1;
    let scores = figure("search").matches(r#"font-size="10.5""#).count();
    assert_eq!(scores, 6);
    assert!(["support vector", "margins"].iter().all(|key| figure("boundary").contains(key)));
    checked(report);
}
