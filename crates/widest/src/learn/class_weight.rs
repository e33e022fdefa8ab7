//! The `class_weight` parameter, which every classifier shares.

use super::{Parameter, Range, Settings, Value};
use crate::Result;
use crate::error::ensure;

pub(crate) const CLASS_WEIGHT: Parameter = Parameter {
    name: "class_weight",
    help: "multiplies the weight of each class's rows; balanced gives every class the same total",
    ranges: &[Range::None, Range::Words(&["balanced"]), Range::Weights],
    default: Value::None,
    grid: &[],
};

/// The multiplier of each class, given the total row weight of each.
pub(crate) fn class_weights(settings: &Settings, totals: &[f64]) -> Result<Vec<f64>> {
    match settings.get(CLASS_WEIGHT.name) {
        Some(Value::List(weights)) => {
            let (given, classes) = (weights.len(), totals.len());
            ensure!(
                given == classes,
                Parameter,
                "class_weight has {given} values for {classes} classes"
            );
            Ok(weights.clone())
        }
        Some(Value::Word(_)) => {
            let present = totals.iter().filter(|&&total| total > 0.0).count();
            let share = totals.iter().sum::<f64>() / present as f64;
            Ok(totals.iter().map(|&total| if total > 0.0 { share / total } else { 1.0 }).collect())
        }
        _ => Ok(vec![1.0; totals.len()]),
    }
}
