//! What the user asks of a clustering.

use std::str::FromStr;

use crate::catalog::{self, AnyLearner};
use crate::error::ensure;
use crate::learn::Value;
use crate::tune::Parameters;
use crate::workflow::Recipe;
use crate::{Error, Examples, Learner, Result};

/// Every candidate's model is kept until the best is known.
const MOST_CANDIDATES: usize = 1_000;

/// `kmeans` or `mixture`, with the parameters that the user fixed or asked to choose among. It
/// parses from `mixture` or `mixture:covariance_type=full,diag`.
#[derive(Clone, Debug)]
pub struct ClusterRecipe(Recipe);

impl ClusterRecipe {
    /// The names of the models that cluster.
    pub const MODELS: &[&str] = &["kmeans", "mixture"];

    /// The named model, with its default numbers of clusters.
    pub fn new(model: &str) -> Result<Self> {
        let name = model.trim();
        ensure!(
            Self::MODELS.contains(&name),
            Parameter,
            "cannot cluster by '{name}'; use kmeans or mixture"
        );
        let mut recipe =
            Self(Recipe { learner: catalog::find(name)?.learner(), given: Vec::new() });
        // Candidates are compared, so none should lose by one unlucky start.
        let starts: usize = if recipe.is_mixture() { 3 } else { 10 };
        recipe.0.learner.settings_mut().set("n_init", starts)?;
        Ok(recipe)
    }

    /// The numbers of clusters to choose among.
    pub fn clusters(&mut self, counts: impl IntoIterator<Item = usize>) -> Result<()> {
        let mut counts = Vec::from_iter(counts.into_iter().take(MOST_CANDIDATES + 1));
        ensure!(
            counts.len() <= MOST_CANDIDATES,
            Parameter,
            "give at most {MOST_CANDIDATES} numbers of clusters"
        );
        counts.sort_unstable();
        counts.dedup();
        self.set(self.count_name(), counts.into_iter().map(Value::from).collect())
    }

    /// Fixes a parameter at one value, or chooses among several.
    pub fn set(&mut self, name: &str, values: Vec<Value>) -> Result<()> {
        self.0.set(name, values)
    }

    /// Like [`Self::set`], from `NAME=VALUE` or `NAME=VALUE,VALUE`.
    pub fn set_text(&mut self, assignment: &str) -> Result<()> {
        self.0.set_text(assignment)
    }

    pub(super) fn is_mixture(&self) -> bool {
        self.0.has("n_components")
    }

    pub(super) fn count_name(&self) -> &'static str {
        if self.is_mixture() { "n_components" } else { "n_clusters" }
    }

    /// Every combination of the values, with the number of clusters varying slowest.
    pub(super) fn candidates(&self, data: &Examples) -> Result<Vec<(Parameters, AnyLearner)>> {
        let Recipe { learner, given, .. } = &self.0;
        let is_count = |name: &str| name == self.count_name();
        let usual = learner.default_grid(data);
        let counts = given.iter().chain(&usual).find(|axis| is_count(&axis.name));
        let mut candidates = vec![(Parameters::default(), learner.clone())];
        for axis in counts.into_iter().chain(given.iter().filter(|axis| !is_count(&axis.name))) {
            let few = candidates.len() * axis.values.len() <= MOST_CANDIDATES;
            ensure!(
                few,
                Parameter,
                "there are over {MOST_CANDIDATES} candidates; give fewer values"
            );
            for candidate in std::mem::take(&mut candidates) {
                for value in &axis.values {
                    let (mut parameters, mut learner) = candidate.clone();
                    learner.settings_mut().set(&axis.name, value.clone())?;
                    parameters.0.push((axis.name.clone(), value.clone()));
                    candidates.push((parameters, learner));
                }
            }
        }
        Ok(candidates)
    }
}

impl FromStr for ClusterRecipe {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.split(':');
        let mut recipe = Self::new(parts.next().unwrap_or_default())?;
        parts.try_for_each(|assignment| recipe.set_text(assignment))?;
        Ok(recipe)
    }
}
