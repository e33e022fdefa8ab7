//! Derived features: a key for each cell, and a look-up by it.

use widest::internal::{DatePart, Key, LookUp};

use super::dates::{floor, remainder};
use super::proto::{Element, Tensor};
use super::value::Value;

/// `cells` is one column: of numbers or days with NaN for a blank, or of a category's keys.
pub(super) fn features<'g>(look_up: &LookUp, cells: Value<'g>) -> Value<'g> {
    let width = look_up.names.len();
    let count = look_up.table.len() / width;
    let last = count as i64 - 1;
    let keys = match &look_up.key {
        Key::Blank => cells.map("IsNaN").cast(Element::Integer),
        Key::Date(part) => {
            let is_blank = cells.map("IsNaN");
            let part = date_part(*part, is_blank.choose(0.0, cells));
            is_blank.choose(last, part.cast(Element::Integer))
        }
        Key::Category => cells,
        Key::Number(values) => {
            let values = Tensor::doubles(values.iter().map(|&value| value as f64));
            // Adding zero turns −0 into 0.
            (cells + 0.0).look_up(values, (0..last).collect(), last)
        }
    };
    let table = cells.graph.matrix(look_up.table.iter().copied(), &[count, width]);
    table.gather(0, keys.reshape(&[-1]))
}

fn date_part(part: DatePart, days: Value<'_>) -> Value<'_> {
    let seconds = (days * 86_400.0 + 0.5).map("Floor");
    let day = floor(seconds, 86_400.0);
    match part {
        DatePart::Hour => remainder(floor(seconds, 3_600.0), 24.0),
        // 1970 began on a Thursday.
        DatePart::Weekday => remainder(day + 3.0, 7.0),
        DatePart::Month => {
            // The calendar repeats every 400 years. Years counted from March end with their leap day.
            let day = remainder(day + 719_468.0, 146_097.0);
            let leap_days = floor(day, 1_460.0) - floor(day, 36_524.0) + floor(day, 146_096.0);
            let year = floor(day - leap_days, 365.0);
            let day_of_year = day - (year * 365.0 + floor(year, 4.0) - floor(year, 100.0));
            remainder(floor(day_of_year * 5.0 + 2.0, 153.0) + 2.0, 12.0)
        }
    }
}
