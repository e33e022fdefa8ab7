//! Features with their targets, weights and groups.

use super::Features;
use crate::error::ensure;
use crate::{Error, Result};

/// What a learner is asked to predict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Target {
    /// A class for each row. Some of the `count` classes may have no rows, as in a small fold.
    Classes {
        /// Each row's class, below `count`.
        codes: Vec<u32>,
        /// The number of classes.
        count: usize,
    },
    /// A number for each row.
    Values(Vec<f64>),
    /// Nothing: one-class models and clustering.
    None,
}

/// Rows to learn from.
#[derive(Clone, Debug)]
pub struct Examples<'a> {
    features: Features<'a>,
    target: Target,
    weights: Option<Vec<f64>>,
    weight_unit: f64,
    groups: Option<Vec<u32>>,
    times: Option<Vec<f64>>,
}

impl<'a> Examples<'a> {
    /// Rows with a target of any kind.
    pub fn new(features: Features<'a>, target: Target) -> Result<Self> {
        ensure!(features.rows() > 0, Input, "the data has no rows");
        let examples =
            Self { features, target, weights: None, weight_unit: 1.0, groups: None, times: None };
        match &examples.target {
            Target::Classes { codes, count } => {
                examples.check_length(codes.len(), "labels")?;
                let known = codes.iter().all(|&code| (code as usize) < *count);
                ensure!(known, Input, "class codes must be below the number of classes, {count}");
            }
            Target::Values(values) => {
                examples.check_length(values.len(), "targets")?;
                ensure!(values.iter().all(|v| v.is_finite()), Input, "targets must be finite");
            }
            Target::None => {}
        }
        Ok(examples)
    }

    /// Rows with class codes 0, 1, 2 …, such as [`Classes::encode`](super::Classes::encode) gives.
    pub fn classified(features: Features<'a>, codes: impl Into<Vec<u32>>) -> Result<Self> {
        let codes = codes.into();
        let count = codes.iter().max().map_or(0, |&last| last as usize + 1);
        Self::new(features, Target::Classes { codes, count })
    }

    /// Weights the rows. A weight of 2 gives the model that two copies of the row would.
    pub fn with_weights(self, weights: impl Into<Vec<f64>>) -> Result<Self> {
        let weights = weights.into();
        self.check_length(weights.len(), "weights")?;
        let valid = weights.iter().all(|weight| weight.is_finite() && *weight >= 0.0);
        ensure!(valid, Input, "weights must be finite and not negative");
        ensure!(weights.iter().any(|&weight| weight > 0.0), Input, "all weights are zero");
        Ok(Self { weights: Some(weights), ..self })
    }

    /// Groups the rows. Splits keep each group on one side.
    pub fn with_groups(self, groups: impl Into<Vec<u32>>) -> Result<Self> {
        let groups = groups.into();
        self.check_length(groups.len(), "groups")?;
        Ok(Self { groups: Some(groups), ..self })
    }

    /// Gives each row a time, in any unit. Splits then train on earlier rows and test on later ones.
    pub fn with_times(self, times: impl Into<Vec<f64>>) -> Result<Self> {
        let times = times.into();
        self.check_length(times.len(), "times")?;
        ensure!(times.iter().all(|time| time.is_finite()), Input, "times must be finite");
        Ok(Self { times: Some(times), ..self })
    }

    pub(crate) fn times(&self) -> Option<&[f64]> {
        self.times.as_deref()
    }

    /// The same rows, borrowed, with their [scaled](Features::scaled) features.
    pub(crate) fn scaled(&self) -> Examples<'_> {
        Examples {
            features: self.features.scaled().view(),
            target: self.target.clone(),
            weights: self.weights.clone(),
            weight_unit: self.weight_unit,
            groups: self.groups.clone(),
            times: self.times.clone(),
        }
    }

    fn check_length(&self, length: usize, what: &str) -> Result<()> {
        let rows = self.rows();
        ensure!(length == rows, Input, "there are {rows} rows but {length} {what}");
        Ok(())
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.features.rows()
    }

    /// The features.
    pub fn features(&self) -> &Features<'a> {
        &self.features
    }

    /// The target.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The weights, if any were given.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// The groups, if any were given.
    pub fn groups(&self) -> Option<&[u32]> {
        self.groups.as_deref()
    }

    pub(crate) fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    /// The weight of an ordinary row. It is 1 where weights count copies. A table's weights may be
    /// in any unit, and whatever is chosen by default, such as a grid of C, follows it.
    pub(crate) fn weight_unit(&self) -> f64 {
        self.weight_unit
    }

    /// How many rows a row stands for: its weight, unless the weights are too small or too large to
    /// be counts.
    pub(crate) fn copies(&self, row: usize) -> f64 {
        let may_be_counts = (1.0..=1e4).contains(&self.weight_unit);
        if may_be_counts { self.weight(row) } else { self.weight(row) / self.weight_unit }
    }

    pub(crate) fn with_weight_unit(self, weight_unit: f64) -> Self {
        Self { weight_unit, ..self }
    }

    /// The class codes and the number of classes, for a learner that needs them.
    pub(crate) fn classes(&self) -> Result<(&[u32], usize)> {
        match &self.target {
            Target::Classes { codes, count } => Ok((codes, *count)),
            _ => Err(Error::Input("a classifier needs a class for each row".into())),
        }
    }

    /// A copy of the given rows, to train on. Panics if one does not exist.
    pub(crate) fn select(&self, rows: &[usize]) -> Examples<'static> {
        Examples {
            features: self.features.select_against(rows, rows),
            target: match &self.target {
                Target::Classes { codes, count } => {
                    Target::Classes { codes: pick(codes, rows), count: *count }
                }
                Target::Values(values) => Target::Values(pick(values, rows)),
                Target::None => Target::None,
            },
            weights: self.weights.as_ref().map(|weights| pick(weights, rows)),
            weight_unit: self.weight_unit,
            groups: self.groups.as_ref().map(|groups| pick(groups, rows)),
            times: self.times.as_ref().map(|times| pick(times, rows)),
        }
    }
}

/// The values of the given rows.
pub(crate) fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
    rows.iter().map(|&row| values[row]).collect()
}
