//! A learner's parameter values, checked against its table.

use super::{Axis, Parameter, Value};
use crate::error::ensure;
use crate::wording::did_you_mean;
use crate::{Error, Examples, Result};

/// The parameter of a learner that can end its own fit in time, with the best that it has by then.
pub(crate) const MAX_SECONDS: &str = "max_seconds";

/// The values of a learner's parameters.
#[derive(Clone)]
pub struct Settings {
    table: &'static [Parameter],
    /// `None` until set, which tells a search to use the default grid.
    values: Vec<Option<Value>>,
}

impl Settings {
    /// These parameters, each at its default.
    pub fn new(table: &'static [Parameter]) -> Self {
        Self { table, values: vec![None; table.len()] }
    }

    /// Every parameter with its present value.
    pub fn iter(&self) -> impl Iterator<Item = (&'static Parameter, &Value)> {
        self.table
            .iter()
            .zip(&self.values)
            .map(|(p, value)| (p, value.as_ref().unwrap_or(&p.default)))
    }

    /// The value of a parameter, if the learner has it.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(parameter, _)| parameter.name == name).map(|(_, value)| value)
    }

    /// Sets a parameter, or says why it cannot be set.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let (at, value) = (self.position(name)?, value.into());
        check(&self.table[at], &value)?;
        self.values[at] = Some(value);
        Ok(())
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.table.iter().position(|parameter| parameter.name == name).ok_or_else(|| {
            let names: Vec<_> = self.table.iter().map(|parameter| parameter.name).collect();
            Error::Parameter(format!(
                "unknown parameter '{name}'{}; this model has {}",
                did_you_mean(name, names.iter().copied()),
                names.join(", ")
            ))
        })
    }

    /// Sets a declared parameter for a builder method, which cannot fail: `fit` checks it.
    pub(crate) fn put(&mut self, name: &str, value: impl Into<Value>) {
        let at = self.position(name).expect("builders name declared parameters");
        self.values[at] = Some(value.into());
    }

    /// Checks every value against its range. The readers below rely on it.
    pub(crate) fn check(&self) -> Result<()> {
        self.iter().try_for_each(|(parameter, value)| check(parameter, value))
    }

    /// Whether the parameter was given a value, even its default.
    pub(crate) fn is_set(&self, name: &str) -> bool {
        self.position(name).is_ok_and(|at| self.values[at].is_some())
    }

    /// The parameter's value if it is a number.
    pub(crate) fn optional_number(&self, name: &str) -> Option<f64> {
        self.get(name).and_then(Value::as_number)
    }

    pub(crate) fn number(&self, name: &str) -> f64 {
        self.optional_number(name).expect("a checked numeric parameter")
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Flag(true))
    }

    /// The parameter's value if it is a word, else the empty string.
    pub(crate) fn word(&self, name: &str) -> &str {
        match self.get(name) {
            Some(Value::Word(word)) => word,
            _ => "",
        }
    }

    /// Whether the two agree on everything but the named parameters.
    pub(crate) fn equal_except(&self, other: &Self, names: &[&str]) -> bool {
        let mut pairs = self.iter().zip(other.iter());
        self.table.len() == other.table.len()
            && pairs.all(|((p, a), (q, b))| p.name == q.name && (a == b || names.contains(&p.name)))
    }

    /// The declared grids, with C in the unit of the data's weights, since C multiplies them.
    pub(crate) fn default_grid_on(&self, data: &Examples) -> Vec<Axis> {
        let mut grid = self.default_grid();
        for value in grid.iter_mut().filter(|axis| axis.name == "C").flat_map(|a| &mut a.values) {
            *value = Value::Number(value.as_number().unwrap_or(1.0) / data.weight_unit());
        }
        grid
    }

    /// The declared grids of the parameters that are not set.
    pub(crate) fn default_grid(&self) -> Vec<Axis> {
        let open = self.table.iter().filter(|p| !p.grid.is_empty() && !self.is_set(p.name));
        open.map(|p| Axis { grows: true, ..Axis::new(p.name, p.grid.iter().copied()) }).collect()
    }
}

impl std::fmt::Debug for Settings {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map()
            .entries(self.iter().map(|(parameter, value)| (parameter.name, value)))
            .finish()
    }
}

fn check(parameter: &Parameter, value: &Value) -> Result<()> {
    let name = parameter.name;
    ensure!(
        parameter.allows(value),
        Parameter,
        "{name} cannot be {value}{}; it takes {}",
        did_you_mean(&value.to_string(), parameter.words()),
        parameter.allowed()
    );
    Ok(())
}
