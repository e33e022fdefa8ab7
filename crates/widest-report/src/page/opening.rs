//! The sections that a page opens with, for the person who decides.

use widest::evaluate::{Evaluation, Metric};
use widest::workflow::{Driver, Insights, Rule, SimplerModel, Unit};

use super::layout::Section;
use super::measures;
use crate::phrases::shorten;
use crate::text::results::headline;
use crate::{figures, findings};

/// The drivers that are named in words, and those that get a curve.
const NAMED: usize = 3;
const DRAWN: usize = 6;

/// What is known of one model.
pub(super) struct Found<'a> {
    pub(super) evaluation: Option<&'a Evaluation>,
    pub(super) classes: &'a [String],
    pub(super) metric: Metric,
    pub(super) rule: &'a Rule,
    pub(super) logistic: Option<&'a SimplerModel>,
    /// Those from the insights, if there are any, are the better ones.
    pub(super) drivers: &'a [Driver],
    pub(super) insights: Option<&'a Insights>,
}

impl Found<'_> {
    fn drivers(&self) -> &[Driver] {
        self.insights
            .map(|found| &found.drivers[..])
            .filter(|all| !all.is_empty())
            .unwrap_or(self.drivers)
    }

    /// How good the model is and against what, what it catches, and what it goes by.
    pub(super) fn in_words(&self) -> Vec<String> {
        let Self { evaluation, classes, metric, rule, logistic, .. } = *self;
        let mut sentences =
            Vec::from_iter(evaluation.map(|e| headline(e, classes, metric, logistic)));
        sentences.extend(logistic.and_then(|simpler| simpler.verdict.clone()));
        sentences
            .extend(evaluation.and_then(|evaluation| findings::catch(rule, evaluation, classes)));
        let named = self.drivers().iter().take(NAMED).map(|driver| {
            let direction = findings::direction(driver, rule.positive.as_deref());
            shorten(&driver.column, 40)
                + &direction.map_or(String::new(), |text| format!(" ({text})"))
        });
        let named = Vec::from_iter(named);
        sentences
            .extend((!named.is_empty()).then(|| format!("It goes most by {}.", named.join("; "))));
        sentences
    }

    pub(super) fn drivers_section(&self) -> Section {
        let lead = "How far each column moves the answer from that for a typical row, with the \
                    strongest first. This is what the model goes by, and need not be a cause.";
        let section = Section::new("What drives it", lead);
        let Some((found, unit)) = self.insights.and_then(|found| Some((found, found.unit?))) else {
            return section;
        };
        let drawn = &found.drivers[..found.drivers.len().min(DRAWN)];
        match self.rule.positive.as_deref().filter(|_| drawn.iter().any(|one| one.curve.len() > 1))
        {
            Some(class) => Section { thirds: true, ..section }.with(curves(drawn, unit, class)),
            None => section.with(figures::driver_sizes(&found.drivers, unit)),
        }
    }

    /// The curves with the threshold on them, and the gains.
    pub(super) fn acting_section(&self, evaluation: &Evaluation) -> Section {
        let curves = measures::curves(&[("", evaluation)], self.classes);
        match findings::catch(self.rule, evaluation, self.classes) {
            Some(lead) => {
                Section { title: "What it catches, and at what cost".into(), lead, ..curves }
                    .with(findings::gains(evaluation, self.classes))
            }
            None => curves,
        }
    }
}

fn curves(drivers: &[Driver], unit: Unit, class: &str) -> Vec<figures::Figure> {
    drivers.iter().filter_map(|driver| figures::driver(driver, drivers, unit, class)).collect()
}
