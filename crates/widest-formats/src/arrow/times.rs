//! Arrow's counts of ticks as dates, times and durations.

use arrow_schema::TimeUnit;
use chrono::{DateTime, NaiveDateTime, NaiveTime};

const NANOSECONDS: i64 = 1_000_000_000;
pub(super) const SECONDS_A_DAY: i64 = 86_400;

/// Whole seconds and the nanoseconds after them, which are the same whatever the unit was.
fn split(ticks: i64, unit: TimeUnit) -> (i64, u32) {
    let per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOSECONDS,
    };
    let nanoseconds = ticks.rem_euclid(per_second) * (NANOSECONDS / per_second);
    (ticks.div_euclid(per_second), nanoseconds as u32)
}

/// The moment so many ticks after 1970, in UTC.
pub(super) fn moment(ticks: i64, unit: TimeUnit) -> Option<NaiveDateTime> {
    let (seconds, nanoseconds) = split(ticks, unit);
    Some(DateTime::from_timestamp(seconds, nanoseconds)?.naive_utc())
}

/// ISO 8601 text, without the time if that is midnight.
pub(super) fn iso_8601(moment: NaiveDateTime) -> String {
    if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() }
}

pub(super) fn days(ticks: i64, unit: TimeUnit) -> f64 {
    let (seconds, nanoseconds) = split(ticks, unit);
    (seconds as f64 + f64::from(nanoseconds) / NANOSECONDS as f64) / SECONDS_A_DAY as f64
}
