//! Refuses a target with too many values before anything is sized by their number.

use std::collections::HashSet;

use super::column::Values;
use super::{Column, Table};
use crate::wording::quoted;
use crate::{Error, Result};

/// Reports hold a count for every pair of classes.
const MAX_CLASSES: usize = 4096;
/// More different numbers than this are far likelier to be a measurement.
const MAX_NUMBERED_CLASSES: usize = 1024;

/// The end of a message about a target that may be a quantity.
pub(crate) const TO_REGRESSION: &str =
    "; to predict a quantity, use SVR in Python, or `widest svm-train -s 3`";

/// Checks the number of classes in `target`. It is `categorical` if the user said so.
pub fn check_class_count(table: &Table, target: &Column, categorical: bool) -> Result<()> {
    let numbered = target.as_numbers().is_some() && !categorical && !target.categorical;
    let limit = if numbered { MAX_NUMBERED_CLASSES } else { MAX_CLASSES };
    let too_many = match &target.values {
        Values::Text(levels) => levels.names.len() > limit,
        Values::Numbers(numbers) => {
            let mut seen = HashSet::new();
            let mut present = numbers.iter().filter(|number| !number.is_nan());
            present.any(|number| seen.insert((number + 0.0).to_bits()) && seen.len() > limit)
        }
    };
    if !too_many {
        return Ok(());
    }
    let remedy = match numbered {
        true => format!(
            "if they are classes, `widest train --categorical` allows {MAX_CLASSES}{TO_REGRESSION}"
        ),
        false => "merge rare classes, or choose another target".into(),
    };
    Err(Error::Input(format!(
        "{}: the target, column {}, has more different values than the limit of {limit}, so it \
         looks like a measurement or an identifier and not a class; {remedy}",
        table.title(),
        quoted(target.name())
    )))
}
