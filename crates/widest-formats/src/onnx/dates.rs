//! Dates and times, from text to days since 1970. Text in any other spelling stops the run.

use std::collections::BTreeMap;

use widest::data::{DateOrder, Field, Role};
use widest::internal::{FIRST_SHORT_YEAR, MONTHS, NO_DATES, number, quoted};

use super::proto::Element;
use super::strings::BLANKS;
use super::value::Value;

const WEEKDAY: &str = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? .*";
const PART: &str = r"(\d\d?(st|nd|rd|th)?|\d{4}|[a-z]{3,9})";
const GAP: &str = r"([-/.]|[.,]? +)";
const CLOCK: &str = concat!(
    r"([01]?\d|2[0-3]):[0-5]\d(:([0-5]\d|60)(\.\d+)?)? *([ap]m)? *(z|utc|gmt)?",
    r" *([-+][01]\d(:?[0-5]\d)?( utc)?)?"
);
const EPOCH: &str = "1970-01-01";

/// `column` has plain, single spaces, and none at its ends.
pub(super) fn days<'g>(column: Value<'g>, field: &Field, order: Option<DateOrder>) -> Value<'g> {
    let text = column.lower_case();
    let blanks = BLANKS.into_iter().filter(|text| number(text).is_some_and(f64::is_nan));
    let blanks = blanks.chain(NO_DATES).map(|text| (text.into(), 1)).collect();
    let blank = text.look_up_text(blanks, 0).equals(1);
    let text = match field.role {
        Role::Time => text.preceded_by(&format!("{EPOCH} ")),
        _ => text.matches(WEEKDAY).choose(text.cut(' ').1.trimmed(), text),
    };
    let legible =
        text.matches(&format!(r"(\d{{8}}|{PART}({GAP}{PART}){{1,2}})(([-/.t]|,? +){CLOCK})?"));
    let text = (legible & !blank).choose(text, EPOCH);
    let text = text.matches(r"[-/.\d]+t\d.*").choose(text.spaced_at('t'), text);
    let text = text.matches(".*:.*").choose(text, text.with("StringConcat", " 0:00"));

    // The date's parts and the hour come before the first colon.
    let (start, rest) = text.cut(':');
    let parts = "---///...,,".chars().fold(start, Value::spaced_at).split(None, None);
    let parts = parts.padded(4, "").columns(0..4);
    let values = part_values(parts);
    let count = (!parts.equals("")).double().row_sums() - 1.0;
    let (date, exists) = date(parts, values, count, order);
    let hour = values.gather_in_rows(count.cast(Element::Integer));
    let days = date + seconds(hour, rest) / 86_400.0;

    let name = quoted(&field.name);
    let complaint = format!("column {name} has a date or time that cannot be read; use ISO 8601");
    blank.choose(f64::NAN, days.checked(blank | (legible & exists), complaint))
}

/// The number in each part: in digits, as an ordinal, or as a month's name. Otherwise 0.
fn part_values(parts: Value<'_>) -> Value<'_> {
    let mut words = BTreeMap::new();
    for (month, name) in (1..).zip(MONTHS) {
        words.extend((3..=name.len()).map(|length| (name[..length].into(), month)));
    }
    for (day, ending) in (1..=31).flat_map(|day| ["st", "nd", "rd", "th"].map(|end| (day, end))) {
        words.extend([(format!("{day}{ending}"), day), (format!("{day:02}{ending}"), day)]);
    }
    parts.matches(r"\d+").choose(parts, "0").double() + parts.look_up_text(words, 0).double()
}

/// Days since 1970 from one, two or three parts, and whether there is such a day.
fn date<'g>(
    parts: Value<'g>,
    values: Value<'g>,
    count: Value<'g>,
    order: Option<DateOrder>,
) -> (Value<'g>, Value<'g>) {
    let each = |all: Value<'g>| [0, 1, 2].map(|at| all.column(at));
    let ([a, b, c], long, named) =
        (each(values), each(parts.matches(r"\d{4}")), each(parts.matches("[a-z]+")));
    let (compact, monthly, whole) = (count.equals(1.0), count.equals(2.0), count.equals(3.0));

    let open = whole & !(long[0] | named[0] | named[1]);
    let (year_first, month_first, settled) = match order {
        Some(DateOrder::YearFirst) => {
            (long[0] | !(named[0] | long[2]), named[0], !(open & long[2]))
        }
        Some(DateOrder::MonthFirst) => (long[0], !named[1], open | !open),
        Some(_) => (long[0], named[0], open | !open),
        None => (long[0], named[0], !open),
    };
    let year = year_first.choose(a, c);
    let first = f64::from(FIRST_SHORT_YEAR);
    let year = (long[0] | long[2]).choose(year, remainder(year - first, 100.0) + first);
    let month = (month_first & !year_first).choose(a, b);
    let day = year_first.choose(c, month_first.choose(b, a));

    let of_month = long[0].choose(a, long[1].choose(b, remainder(b - first, 100.0) + first));
    let year = compact.choose(floor(a, 10_000.0), monthly.choose(of_month, year));
    let month = monthly.choose(long[0].choose(b, a), month);
    let month = compact.choose(remainder(floor(a, 100.0), 100.0), month);
    let day = compact.choose(remainder(a, 100.0), monthly.choose(1.0, day));

    let days = first_day(year, month) + day - 1.0;
    let in_range = month.above(0.0) & !month.above(12.0) & day.above(0.0);
    let has_year = !monthly | long[0] | long[1] | (named[0] & !named[1]);
    let misplaced = whole & (long[1] | named[2] | (named[0] & named[1]));
    (days, settled & in_range & has_year & !misplaced & first_day(year, month + 1.0).above(days))
}

/// Days from 1970 to a month's first day. Years counted from March end with their leap day.
fn first_day<'g>(year: Value<'g>, month: Value<'g>) -> Value<'g> {
    let early = (!month.above(2.0)).double();
    let (year, month) = (year - early, month - 3.0 + early * 12.0);
    let leap_days = floor(year, 4.0) - floor(year, 100.0) + floor(year, 400.0);
    year * 365.0 + leap_days + floor(month * 153.0 + 2.0, 5.0) - 719_468.0
}

/// Seconds from midnight in UTC, from the hour and the text after its colon.
fn seconds<'g>(hour: Value<'g>, rest: Value<'g>) -> Value<'g> {
    let read = |digits: Value<'g>| digits.preceded_by("0").double();
    let afternoon = rest.matches(".*pm.*").double() * 12.0;
    let hour = rest.matches(".*[ap]m.*").choose(remainder(hour, 12.0) + afternoon, hour);
    let (clock, ahead) = rest.cut('+');
    let (clock, behind) = clock.cut('-');
    let (minutes, seconds) = " apzug".chars().fold(clock, |text, end| text.cut(end).0).cut(':');

    let (zone, zone_minutes) = ahead.with("StringConcat", behind).cut(' ').0.cut(':');
    let joined = floor(read(zone), 100.0) * 60.0 + remainder(read(zone), 100.0);
    let offset = zone.matches(r"\d{4}").choose(joined, read(zone) * 60.0 + read(zone_minutes));
    let offset = behind.equals("").choose(offset, -offset);
    (hour * 60.0 + read(minutes) - offset) * 60.0 + read(seconds)
}

pub(super) fn floor(value: Value<'_>, divisor: f64) -> Value<'_> {
    (value / divisor).map("Floor")
}

pub(super) fn remainder(value: Value<'_>, divisor: f64) -> Value<'_> {
    value - floor(value, divisor) * divisor
}
