//! The report: one HTML page with its figures inline, and no script or outside resource.

pub(crate) mod clusters;
pub(crate) mod layout;
pub(crate) mod measures;
mod opening;
pub(crate) mod subjects;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;
use widest::Warning;
use widest::tune::{Parameters, Tuning};
use widest::workflow::{Assessment, Comparison, Insights, ModelInspection, Scorecard, Training};

use crate::figures;
use crate::phrases::{self, count, method, shorten};
use layout::{Block, Headline, Section, sentences};
use opening::Found;

/// A result, laid out for people. Its size does not grow with the number of rows.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    kind: &'static str,
    title: String,
    lead: String,
    /// What was found, in a few plain sentences.
    findings: Vec<String>,
    verdict: Option<String>,
    headlines: Vec<Headline>,
    warnings: Vec<String>,
    sections: Vec<Section>,
    command: Option<String>,
    seed: u64,
}

impl Report {
    /// The report of a training run, given the inspection of its model.
    pub fn of_training(training: &Training, model: &ModelInspection) -> Self {
        Self::of_fit(model, training.search.as_ref(), training.insights.as_ref())
    }

    /// The report of a model alone, from what its file keeps.
    pub fn of_model(model: &ModelInspection) -> Self {
        Self::of_fit(model, None, None)
    }

    fn of_fit(model: &ModelInspection, search: Option<&Tuning>, found: Option<&Insights>) -> Self {
        let summary = &model.summary;
        let data = &model.summary.data;
        let lead = format!(
            "{}, fitted to {} rows of {} classes.",
            learner(&summary.model, &summary.best),
            count(data.rows),
            data.classes.len()
        );
        let mut report = Self::new("training", &data.target, lead, &summary.warnings, summary.seed);
        if summary.evaluation.is_none() {
            report.lead += " It was not measured.";
        }
        report.add_findings(&Found {
            evaluation: summary.evaluation.as_ref(),
            classes: &data.classes,
            metric: summary.metric,
            rule: &summary.rule,
            logistic: summary.logistic.as_ref(),
            drivers: &summary.drivers,
            insights: found,
        });
        report.add_mistakes(found, &data.classes);
        report.add(subjects::data(data));
        report.add(subjects::assumptions(&data.assumptions));
        report.add(subjects::model(model));
        report.add(subjects::behaviour(search, found, &data.classes));
        report
    }

    /// The report of a saved model on labelled rows.
    pub fn of_assessment(assessment: &Assessment) -> Self {
        let Assessment { evaluation, classes, target, warnings, seed, .. } = assessment;
        let lead = format!(
            "{}, on {} rows of {} classes. {}",
            learner(&assessment.model, &assessment.best),
            count(assessment.rows),
            classes.len(),
            subjects::rule(&assessment.rule)
        );
        let mut report = Self::new("evaluation", target, lead, warnings, *seed);
        let insights = assessment.insights.as_ref();
        report.add_findings(&Found {
            evaluation: Some(evaluation),
            classes,
            metric: measures::default_metric(evaluation),
            rule: &assessment.rule,
            logistic: None,
            drivers: &[],
            insights,
        });
        report.add_mistakes(insights, classes);
        report.add(subjects::behaviour(None, insights, classes));
        report
    }

    /// The report of several learners on the same splits.
    pub fn of_comparison(comparison: &Comparison) -> Self {
        let Comparison { data, models, metric, warnings, seed, .. } = comparison;
        let measured =
            models.iter().filter_map(|m| Some((m.name.as_str(), m.evaluation.as_ref()?)));
        let systems = measured.collect::<Vec<_>>();
        let classes = &data.classes;
        let lead = format!(
            "{} models, each tuned inside the same splits of {} rows of {} classes.",
            models.len(),
            count(data.rows),
            classes.len()
        );
        let mut report = Self::new("comparison", &data.target, lead, warnings, *seed);
        report.verdict = Some(comparison.verdict.clone());
        let measured = systems.first().map(|(_, best)| format!("Measured {}.", method(best)));
        let standings = Section::new("Standings", measured.unwrap_or_default())
            .with([measures::ranking(comparison)])
            .with(figures::intervals(*metric, &systems))
            .with(measures::side_by_side(&systems, classes));
        report.add(standings);
        report.add(measures::curves(&systems, classes));
        if let Some((name, best)) = systems.first() {
            let title = format!("The first in the ranking: {}", shorten(name, 60));
            report.add(measures::results(&title, best, classes, None));
        }
        let insights = comparison.winner.as_ref().and_then(|winner| winner.insights.as_ref());
        let search = comparison.winner.as_ref().and_then(|winner| winner.search.as_ref());
        report.add_mistakes(insights, classes);
        report.add(subjects::data(data));
        report.add(subjects::assumptions(&data.assumptions));
        report.add(subjects::behaviour(search, insights, classes));
        report
    }

    /// The report of predictions from any system.
    pub fn of_scorecard(scorecard: &Scorecard) -> Self {
        let Scorecard { target, classes, evaluation, warnings, seed, .. } = scorecard;
        let systems: Vec<_> = scorecard.models.iter().map(|m| (&*m.name, &m.evaluation)).collect();
        let names: Vec<_> = systems.iter().map(|(name, _)| shorten(name, 40)).collect();
        let rows = count(scorecard.rows);
        let columns = names.join(", ");
        let lead =
            format!("Predictions in {columns}, on {rows} rows of {} classes.", classes.len());
        let mut report = Self::new("scoring", target, lead, warnings, *seed);
        report.verdict = scorecard.verdict.clone();
        if systems.len() == 1 {
            report.headlines = measures::headlines(evaluation, scorecard.metric);
            report.add(measures::results("Results", evaluation, classes, None));
            report.add(measures::curves(&systems, classes));
        } else {
            let standings = Section::new("Standings", "")
                .with(measures::paired_tests(scorecard))
                .with(figures::intervals(scorecard.metric, &systems))
                .with(measures::side_by_side(&systems, classes));
            report.add(standings);
            report.add(measures::curves(&systems, classes));
            for (name, (_, evaluation)) in names.iter().zip(&systems) {
                report.add(measures::results(
                    &format!("Results of {name}"),
                    evaluation,
                    classes,
                    None,
                ));
            }
        }
        let mut mistakes =
            measures::mistakes(&scorecard.mistakes, &scorecard.mistake_columns, classes);
        if let [first, _, ..] = &names[..] {
            mistakes.title += &format!(" of {first}");
        }
        report.add(mistakes);
        report.add(subjects::assumptions(&scorecard.assumptions));
        report
    }

    fn new(
        kind: &'static str,
        target: &str,
        lead: String,
        warnings: &[Warning],
        seed: u64,
    ) -> Self {
        Self {
            kind,
            title: format!("Predicting {}", shorten(target, 60)),
            lead,
            findings: Vec::new(),
            verdict: None,
            headlines: Vec::new(),
            warnings: sentences(warnings.iter().map(|warning| &warning.message)),
            sections: Vec::new(),
            command: None,
            seed,
        }
    }

    fn add(&mut self, section: Section) {
        if !section.blocks.is_empty() {
            self.sections.push(section);
        }
    }

    fn add_findings(&mut self, found: &Found) {
        self.findings = found.in_words();
        self.add(found.drivers_section());
        if let Some(evaluation) = found.evaluation {
            self.headlines = measures::headlines(evaluation, found.metric);
            self.add(found.acting_section(evaluation));
            self.add(measures::results("Results", evaluation, found.classes, found.logistic));
        }
    }

    fn add_mistakes(&mut self, found: Option<&Insights>, classes: &[String]) {
        if let Some(Insights { mistakes, mistake_columns, .. }) = found {
            self.add(measures::mistakes(mistakes, mistake_columns, classes));
        }
    }

    /// The same without anything that shows single rows of the data: the mistakes, the maps, and
    /// the cells that warnings quote.
    pub fn without_rows(mut self) -> Self {
        for section in &mut self.sections {
            section.blocks.retain(|block| !matches!(block, Block::Figure(f) if f.shows_rows));
        }
        self.sections.retain(|section| !section.quotes_rows && !section.blocks.is_empty());
        for warning in &mut self.warnings {
            warning.truncate(warning.find(" (the first: ").unwrap_or(warning.len()));
        }
        self
    }

    /// Shows the command, or the call, that repeats the result.
    pub fn with_command(self, command: impl Into<String>) -> Self {
        Self { command: Some(command.into()), ..self }
    }

    /// A whole HTML document.
    pub fn page(&self) -> String {
        self.render(true)
    }

    /// One element to put in another page, such as a notebook. Its styles apply to it alone.
    pub fn fragment(&self) -> String {
        self.render(false)
    }

    fn render(&self, whole: bool) -> String {
        let context = minijinja::context! {
            report => Serde(self),
            style => include_str!("report.css"),
            version => env!("CARGO_PKG_VERSION"),
            whole,
        };
        // minijinja escapes HTML in a template whose name ends in .html.
        Environment::new()
            .render_named_str("report.html", include_str!("report.html"), context)
            .expect("the template is fixed, and reads only what every report has")
    }

    /// Each figure as an SVG document, with a name for its file that no other has.
    pub fn figures(&self) -> impl Iterator<Item = (String, &str)> {
        let mut seen = std::collections::HashMap::new();
        self.sections.iter().flat_map(|section| &section.blocks).filter_map(move |block| {
            let Block::Figure(figure) = block else { return None };
            let name = match *seen.entry(figure.name).and_modify(|uses| *uses += 1).or_insert(1) {
                1 => figure.name.to_owned(),
                uses => format!("{}-{uses}", figure.name),
            };
            Some((name, figure.svg.as_str()))
        })
    }
}

fn learner(name: &str, best: &Parameters) -> String {
    match phrases::parameters(best) {
        none if none.is_empty() => format!("The model is {name}"),
        parameters => format!("The model is {name} with {parameters}"),
    }
}
