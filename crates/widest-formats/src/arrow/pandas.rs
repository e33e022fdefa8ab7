//! What pandas adds to an Arrow schema: its index, and the types that Arrow or Parquet lack.

use std::collections::HashSet;

use arrow_schema::{Field, Schema};
use chrono::{DateTime, NaiveDate, NaiveDateTime};
use serde_json::Value;

/// The fields that the schema's `pandas` entry says something about, by name.
#[derive(Default)]
pub(super) struct Metadata {
    index: HashSet<String>,
    categorical: HashSet<String>,
    durations: HashSet<String>,
}

impl Metadata {
    pub(super) fn of(schema: &Schema) -> Self {
        let entry = schema.metadata().get("pandas");
        let entry: Value =
            entry.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let list = |key| entry[key].as_array().into_iter().flatten();
        let columns_with = |key: &str, prefix: &str| {
            let has = |column: &&Value| column[key].as_str().is_some_and(|t| t.starts_with(prefix));
            let names = list("columns").filter(has).filter_map(|c| c["field_name"].as_str());
            names.map(String::from).collect()
        };
        Self {
            index: list("index_columns").filter_map(Value::as_str).map(String::from).collect(),
            categorical: columns_with("pandas_type", "categorical"),
            durations: columns_with("numpy_type", "timedelta64"),
        }
    }

    pub(super) fn is_index(&self, name: &str) -> bool {
        self.index.contains(name)
    }

    pub(super) fn is_categorical(&self, name: &str) -> bool {
        self.categorical.contains(name)
    }

    /// Some writers store a duration as a time of day, since Parquet has no type for it.
    pub(super) fn is_duration(&self, name: &str) -> bool {
        self.durations.contains(name)
    }
}

/// The name outlives the metadata when another library passes the table on.
pub(super) fn is_unnamed_index(name: &str) -> bool {
    name.starts_with("__index_level_")
}

/// A period is stored as a count from 1970. It starts `count * length + offset` units after then.
#[derive(Clone, Copy)]
pub(crate) struct Period {
    unit: Unit,
    length: i64,
    offset: i64,
}

#[derive(Clone, Copy)]
enum Unit {
    Months,
    Seconds,
}

impl Period {
    /// The periods that a field holds, by their frequency, such as `M`, `Q-MAR` or `W-SUN`.
    pub(super) fn of(field: &Field) -> Option<Self> {
        const DAY: i64 = 86_400;
        field.extension_type_name().filter(|&name| name == "pandas.period")?;
        let metadata: Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let frequency = metadata["freq"].as_str()?.trim_start_matches(|c: char| c.is_ascii_digit());
        let (base, anchor) = frequency.split_once('-').unwrap_or((frequency, ""));
        // The anchor is the month or the weekday that a period ends with.
        let months_early = || Some(anchor.parse::<chrono::Month>().ok()? as i64 - 11);
        let (unit, length, offset) = match base {
            "Y" | "A" => (Unit::Months, 12, months_early()?),
            "Q" => (Unit::Months, 3, months_early()?),
            "M" => (Unit::Months, 1, 0),
            "W" => {
                let last_day = anchor.parse::<chrono::Weekday>().ok()?.num_days_from_sunday();
                (Unit::Seconds, 7 * DAY, (i64::from(last_day) - 10) * DAY)
            }
            "D" => (Unit::Seconds, DAY, 0),
            "h" | "H" => (Unit::Seconds, 3600, 0),
            "min" | "T" => (Unit::Seconds, 60, 0),
            "s" | "S" => (Unit::Seconds, 1, 0),
            _ => return None,
        };
        Some(Self { unit, length, offset })
    }

    pub(super) fn start(self, count: i64) -> Option<NaiveDateTime> {
        let units = count.checked_mul(self.length)?.checked_add(self.offset)?;
        match self.unit {
            Unit::Seconds => Some(DateTime::from_timestamp(units, 0)?.naive_utc()),
            Unit::Months => {
                let year = i32::try_from(1970 + units.div_euclid(12)).ok()?;
                Some(NaiveDate::from_ymd_opt(year, units.rem_euclid(12) as u32 + 1, 1)?.into())
            }
        }
    }
}
