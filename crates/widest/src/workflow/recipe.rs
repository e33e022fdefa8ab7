//! A model and its parameters, as the user asks for them.

use std::fmt;
use std::str::FromStr;

use crate::catalog::{self, AnyLearner};
use crate::error::ensure;
use crate::learn::{Axis, Value};
use crate::wording::did_you_mean;
use crate::{Error, Learner, Result};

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
        let entry = catalog::find(model.trim()).map_err(|_| {
            let classifiers = catalog::entries().iter().filter(|entry| entry.classifies());
            let names = Vec::from_iter(classifiers.map(|entry| entry.name()));
            let nearest = did_you_mean(model, names.iter().copied());
            let names = names.join(", ");
            Error::Parameter(format!(
                "unknown model '{model}'{nearest}; the classifiers are {names}"
            ))
        })?;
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

impl fmt::Display for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.learner.name())?;
        self.given.iter().try_for_each(|Axis { name, values, .. }| {
            let values: Vec<_> = values.iter().map(Value::to_string).collect();
            write!(f, ":{name}={}", values.join(","))
        })
    }
}

impl fmt::Debug for Recipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recipe").field(&self.to_string()).finish()
    }
}
