//! The parts of a date that repeat: its weekday, month and hour.

use std::f64::consts::TAU;

use chrono::{DateTime, Datelike, Timelike};
use serde::{Deserialize, Serialize};

const SECONDS_A_DAY: f64 = 86_400.0;
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// A part of a date. Each counts from 0: Monday, January, midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum DatePart {
    Weekday,
    Month,
    Hour,
}

impl DatePart {
    pub(super) const ALL: [Self; 3] = [Self::Weekday, Self::Month, Self::Hour];

    /// The number of values that it takes.
    pub(super) fn period(self) -> usize {
        match self {
            Self::Weekday => 7,
            Self::Month => 12,
            Self::Hour => 24,
        }
    }

    /// This part of a moment in days since 1970, unless that is blank.
    pub(super) fn of(self, days: f64) -> Option<usize> {
        // An hour is no exact fraction of a day, so 7:00 could fall just short of its hour.
        let seconds = (!days.is_nan()).then(|| (days * SECONDS_A_DAY + 0.5).floor())?;
        let moment = DateTime::from_timestamp(seconds as i64, 0)?;
        Some(match self {
            Self::Weekday => moment.weekday().num_days_from_monday(),
            Self::Month => moment.month0(),
            Self::Hour => moment.hour(),
        } as usize)
    }

    /// Its features' names, and their values for each value of the part and then for a blank.
    ///
    /// Trees take the plain number. For distances and weights, a weekday is a category, and months
    /// and hours lie on a circle, so that December is beside January.
    pub(super) fn features(self, raw: bool) -> (Vec<String>, Vec<f64>) {
        let (name, first) = match self {
            Self::Weekday => ("weekday", 1),
            Self::Month => ("month", 1),
            Self::Hour => ("hour", 0),
        };
        let values = 0..self.period();
        if raw {
            let numbers = values.map(|value| (first + value) as f64);
            return (vec![name.into()], numbers.chain([f64::NAN]).collect());
        }
        if self == Self::Weekday {
            let indicators = |day| (0..WEEKDAYS.len()).map(move |at| f64::from(at == day));
            let table = (0..=WEEKDAYS.len()).flat_map(indicators);
            return (WEEKDAYS.map(String::from).into(), table.collect());
        }
        let on_circle =
            |value| <[f64; 2]>::from((TAU * value as f64 / self.period() as f64).sin_cos());
        let names = ["sine", "cosine"].map(|function| format!("{function} of {name}"));
        (names.into(), values.flat_map(on_circle).chain([0.0; 2]).collect())
    }
}
