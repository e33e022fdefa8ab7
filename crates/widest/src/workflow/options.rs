//! What the user asks of a workflow.

use std::fmt::Debug;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::catalog::{self, AnyLearner};
use crate::data::Table;
use crate::error::ensure;
use crate::evaluate::Metric;
use crate::learn::{Axis, Value};
use crate::prepare::{Lift, Scale};
use crate::tune::{Fingerprint, Strategy, Threshold};
use crate::{Error, Learner, Result};

/// The tables of one job.
#[derive(Clone, Copy)]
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
    /// How numbers are scaled.
    pub scale: Scale,
    /// Terms to add to the features after scaling.
    pub lift: Option<Lift>,
    /// How the model is measured when there is no test table.
    pub evaluate: Resampling,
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
    /// Of those that were given and can change what a search finds.
    pub(super) fn fingerprint(&self) -> Fingerprint {
        // These types are public, so their variants keep their names.
        fn unusual<T: Debug + Default + PartialEq>(value: T) -> Option<String> {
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
            .given("scale", unusual(self.scale))
            .given("lift", unusual(self.lift))
            .given("evaluate", unusual(self.evaluate))
            .given("folds", self.folds)
            .given("repeats", self.repeats)
            .given("test-size", self.test_size)
            .given("no-stratify", unusual(self.no_stratify))
            .given("metric", self.metric.map(Metric::key))
            .given("positive", &self.positive)
            .given("cost", self.costs.iter().map(|(label, cost)| format!("{label}={cost}")))
            .given("threshold", unusual(self.threshold))
            .given("search", unusual(self.search))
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
    pub const NAMES: &[&str] = &["auto", "holdout", "cv", "loo", "bootstrap", "5x2", "none"];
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

/// A model of the catalog, with the parameters that the user fixed or asked to search. It parses
/// from `svm` or `svm:kernel=poly:degree=2,3`.
#[derive(Clone)]
pub struct Recipe {
    pub(super) learner: AnyLearner,
    /// As given, with one value or several.
    pub(super) given: Vec<Axis>,
}

impl Recipe {
    /// The named model, with its default grid.
    pub fn new(model: &str) -> Result<Self> {
        let entry = catalog::find(model.trim())?;
        let instead = match super::ClusterRecipe::MODELS.contains(&entry.name()) {
            true => "use cluster",
            false => "use it through svm-train, Python or Rust",
        };
        ensure!(entry.classifies(), Parameter, "{model} is not a classifier; {instead}");
        Ok(Self { learner: entry.learner(), given: Vec::new() })
    }

    /// Fixes a parameter at one value, or searches several.
    pub fn set(&mut self, name: &str, values: Vec<Value>) -> Result<()> {
        ensure!(!values.is_empty(), Parameter, "{name} needs a value");
        let again = self.given.iter().any(|axis| axis.name == name);
        ensure!(!again, Parameter, "{name} is set twice; to search it, list its values together");
        let mut trial = self.learner.settings().clone();
        values.iter().try_for_each(|value| trial.set(name, value.clone()))?;
        self.given.push(Axis::new(name, values));
        Ok(())
    }

    /// Like [`Self::set`], from `NAME=VALUE` or `NAME=VALUE,VALUE`.
    pub fn set_text(&mut self, assignment: &str) -> Result<()> {
        let (name, values) = assignment.split_once('=').ok_or_else(|| {
            Error::Parameter(format!("'{assignment}' should be NAME=VALUE, such as C=1 or C=1,10"))
        })?;
        self.set(name.trim(), values.split(',').map(Value::parse).collect())
    }

    /// Whether the model has a parameter of this name.
    pub fn has(&self, name: &str) -> bool {
        self.learner.settings().get(name).is_some()
    }

    /// Whether the table is to be read as a Gram matrix.
    pub(super) fn is_precomputed(&self) -> Result<bool> {
        let kernels = self.given.iter().filter(|axis| axis.name == "kernel");
        let is_gram = |kernel: &Value| *kernel == Value::from("precomputed");
        all_or_none(kernels.flat_map(|axis| &axis.values).map(is_gram))
    }
}

/// Whether every kernel is precomputed, given that either all are or none is.
pub(super) fn all_or_none(precomputed: impl IntoIterator<Item = bool>) -> Result<bool> {
    let precomputed: Vec<_> = precomputed.into_iter().collect();
    ensure!(
        precomputed.windows(2).all(|pair| pair[0] == pair[1]),
        Parameter,
        "kernel=precomputed reads the table as a Gram matrix, so it cannot be tried beside others"
    );
    Ok(precomputed.contains(&true))
}

impl FromStr for Recipe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let mut recipe = Self::new(parts.next().unwrap_or_default())?;
        parts.try_for_each(|assignment| recipe.set_text(assignment))?;
        Ok(recipe)
    }
}

impl std::fmt::Display for Recipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.learner.name())?;
        self.given.iter().try_for_each(|Axis { name, values, .. }| {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            write!(f, ":{name}={}", values.join(","))
        })
    }
}
