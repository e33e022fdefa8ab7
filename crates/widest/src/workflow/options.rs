//! What the user asks of a workflow.

use std::fmt::Debug;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::data::{Roles, Table};
use crate::evaluate::Metric;
use crate::learn::{Fingerprint, Split};
use crate::prepare::{Derive, Lift, Scale};
use crate::tune::{Strategy, Threshold};
use crate::{Error, Result};

/// The tables of one job.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Tables<'a> {
    /// The rows that build the model.
    pub data: &'a Table,
    /// Rows that choose the parameters and the threshold, in place of cross-validation.
    pub validation: Option<&'a Table>,
    /// Rows that measure the model and influence nothing.
    pub test: Option<&'a Table>,
}

impl<'a> From<&'a Table> for Tables<'a> {
    fn from(data: &'a Table) -> Self {
        Self { data, validation: None, test: None }
    }
}

/// The options of every workflow, each named as its flag. Start from the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The column to predict.
    pub target: Option<String>,
    /// Patterns of columns to leave out.
    pub ignore: Vec<String>,
    /// Patterns of columns to use as categories, whatever they look like.
    pub categorical: Vec<String>,
    /// Patterns of columns to use as numbers, even if they look like identifiers.
    pub numeric: Vec<String>,
    /// Patterns of columns to use as dates or times.
    pub date: Vec<String>,
    /// Patterns of columns to use as free text.
    pub text: Vec<String>,
    /// The most categories that a column keeps, by default 100. The rarest are pooled as one.
    pub max_categories: Option<usize>,
    /// The column of row weights.
    pub weight: Option<String>,
    /// The column whose equal values stay on one side of every split.
    pub group: Option<String>,
    /// The column of dates or numbers by which every split trains on earlier rows and measures on
    /// later ones. It is no feature, unless `date` or `numeric` names it too.
    pub time: Option<String>,
    /// How numbers are scaled.
    pub scale: Scale,
    /// Terms to add to the features after scaling.
    pub lift: Option<Lift>,
    /// Features to derive from the columns. By default those that suit the model.
    pub derive: Option<Derive>,
    /// How the model is measured when there is no test table.
    pub evaluate: Resampling,
    /// The splits to measure on, by row of the data from 0, in place of `evaluate`. If each trains
    /// only on rows before those that it tests, the rows' order counts as their `time`.
    pub splits: Option<Vec<Split>>,
    /// The number of folds, in tuning and in measuring by cross-validation.
    pub folds: Option<usize>,
    /// How many times the holdout or the folds are drawn, or the number of bootstrap resamples.
    pub repeats: Option<usize>,
    /// The share of rows that a holdout tests on.
    pub test_size: Option<f64>,
    /// Splits without regard to class.
    pub no_stratify: bool,
    /// What tuning and ranking go by: accuracy, or cost-sensitive accuracy if there are costs.
    pub metric: Option<Metric>,
    /// The class that precision, recall and thresholds concern: by default the rarer of two.
    pub positive: Option<String>,
    /// The cost of getting a row of each class wrong; 1 for classes that are not named.
    pub costs: Vec<(String, f64)>,
    /// Where the positive class begins. A saved model takes only a number.
    pub threshold: Option<Threshold>,
    /// Whether tuning tries the whole grid, or races.
    pub search: Strategy,
    /// Ends after about this long with the best model so far, and warns of what was left out.
    pub time_limit: Option<Duration>,
    /// A file that keeps the searches' finished scores, so that a run that was stopped can resume.
    pub checkpoint: Option<PathBuf>,
    /// Makes a category that training never saw an error.
    pub strict: bool,
    /// Also computes the [`Insights`](super::Insights) that a report shows.
    pub insights: bool,
    /// Makes a comparison refit its winner on all rows.
    pub refit: bool,
}

impl Options {
    /// What they say about the columns.
    pub fn roles(&self) -> Roles {
        let Self { target, weight, group, mut ignore, categorical, numeric, .. } = self.clone();
        let Self { date, text, max_categories, .. } = self.clone();
        let is_feature = |time: &String| date.contains(time) || numeric.contains(time);
        ignore.extend(self.time.clone().filter(|time| !is_feature(time)));
        Roles { target, weight, group, ignore, categorical, numeric, date, text, max_categories }
    }

    /// Of those that were given and can change what a search finds.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        // These types are public, so their variants keep their names.
        fn unless_default<T: Debug + Default + PartialEq>(value: T) -> Option<String> {
            (value != T::default()).then(|| format!("{value:?}"))
        }
        Fingerprint::default()
            .given("target", &self.target)
            .given("ignore", &self.ignore)
            .given("categorical", &self.categorical)
            .given("numeric", &self.numeric)
            .given("date", &self.date)
            .given("text", &self.text)
            .given("max-categories", self.max_categories)
            .given("weight", &self.weight)
            .given("group", &self.group)
            .given("time", &self.time)
            .given("splits", self.splits.iter().flatten().map(|split| format!("{:?}", split.test)))
            .given("scale", unless_default(self.scale))
            .given("lift", unless_default(self.lift))
            .given("derive", self.derive)
            .given("evaluate", unless_default(self.evaluate))
            .given("folds", self.folds)
            .given("repeats", self.repeats)
            .given("test-size", self.test_size)
            .given("no-stratify", unless_default(self.no_stratify))
            .given("metric", self.metric.map(Metric::key))
            .given("positive", &self.positive)
            .given("cost", self.costs.iter().map(|(label, cost)| format!("{label}={cost}")))
            .given("threshold", unless_default(self.threshold))
            .given("search", unless_default(self.search))
    }
}

/// How rows are held out to measure a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resampling {
    /// Cross-validation for a small table, and a holdout for a large one.
    #[default]
    Auto,
    /// One share of the rows, or several with `repeats`.
    Holdout,
    /// Cross-validation, with any tuning nested inside.
    CrossValidation,
    /// Each row, or each group, in turn.
    LeaveOneOut,
    /// The rows that each bootstrap resample leaves out.
    Bootstrap,
    /// Two folds five times over, which a comparison tests with the 5×2 test.
    FiveByTwo,
    /// No measurement.
    None,
}

impl Resampling {
    /// The spellings that [`str::parse`] reads.
    const NAMES: &[&str] = &["auto", "holdout", "cv", "loo", "bootstrap", "5x2", "none"];
}

impl FromStr for Resampling {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.trim().to_lowercase().as_str() {
            "auto" => Self::Auto,
            "holdout" => Self::Holdout,
            "cv" => Self::CrossValidation,
            "loo" => Self::LeaveOneOut,
            "bootstrap" => Self::Bootstrap,
            "5x2" => Self::FiveByTwo,
            "none" => Self::None,
            _ => {
                let names = Self::NAMES.join(", ");
                return Err(Error::Parameter(format!("cannot evaluate by '{text}'; use {names}")));
            }
        })
    }
}
