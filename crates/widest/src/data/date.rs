//! Dates and times as people write them, and as days since 1970.

use chrono::{DateTime, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The months' names. Each may be cut after its third letter or later.
pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// A year of two digits is one of the hundred from this one on.
pub const FIRST_SHORT_YEAR: u32 = 1950;
/// Without a day or without separators, other numbers are not taken for years.
const LIKELY_YEARS: std::ops::Range<u32> = 1900..2100;
const LONGEST: usize = 64;
const SECONDS_A_DAY: f64 = 86_400.0;

/// The order of the parts in a date such as `03/04/05`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DateOrder {
    /// Day, month, year.
    #[serde(rename = "dmy")]
    DayFirst,
    /// Month, day, year.
    #[serde(rename = "mdy")]
    MonthFirst,
    /// Year, month, day.
    #[serde(rename = "ymd")]
    YearFirst,
}

impl DateOrder {
    pub(crate) const ALL: [Self; 3] = [Self::DayFirst, Self::MonthFirst, Self::YearFirst];

    /// The name that [`str::parse`] reads: `dmy`, `mdy` or `ymd`.
    pub fn name(self) -> &'static str {
        ["dmy", "mdy", "ymd"][self as usize]
    }
}

impl std::fmt::Display for DateOrder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["day first", "month first", "year first"][*self as usize])
    }
}

impl std::str::FromStr for DateOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|order| order.name().eq_ignore_ascii_case(name)).ok_or_else(
            || Error::Parameter(format!("a date order is dmy, mdy or ymd, not '{name}'")),
        )
    }
}

/// A date or a time of day as it was written, before the order of its parts is settled.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ParsedDate {
    day: Day,
    /// Seconds from midnight, in UTC if a zone was given.
    seconds: f64,
}

#[derive(Clone, Copy, Debug)]
enum Day {
    Absent,
    /// Year, month and day.
    Known([u32; 3]),
    /// `03/04/2024`, with its year in full.
    Numbers([u32; 3]),
    /// `03/04/24`.
    ShortNumbers([u32; 3]),
    /// `03-Apr-24`.
    ShortNamed([u32; 3]),
    /// `Apr-24`, as a spreadsheet shows a month: its number, and the year's last two digits.
    ShortMonth([u32; 2]),
}

#[derive(Clone, Copy)]
enum Part {
    /// One or two digits.
    Short(u32),
    Year(u32),
    Month(u32),
    /// Eight digits.
    Compact(u32),
}

impl ParsedDate {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        if text.len() > LONGEST || !text.contains(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let text = text.to_lowercase();
        let Some(colon) = text.find(':') else {
            return Some(Self { day: day(&text)?, seconds: 0.0 });
        };
        let before = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
        let (seconds, after) = clock(&text[before.len()..])?;
        // The T of ISO 8601, or the word before a time.
        let before = before.strip_suffix('t').or(before.strip_suffix(" at ")).unwrap_or(before);
        let day = match (before, after) {
            ("", "") => Day::Absent,
            _ => day(&format!("{before} {after}"))?,
        };
        Some(Self { day, seconds })
    }

    /// Whether it is a time without a date.
    pub(crate) fn is_time(self) -> bool {
        matches!(self.day, Day::Absent)
    }

    /// Whether only an order tells its day from its month.
    pub(crate) fn needs_order(self) -> bool {
        matches!(self.day, Day::Numbers(_) | Day::ShortNumbers(_))
    }

    /// Whether it is a month such as `Apr-24`, which may also have meant a day without its year.
    pub(crate) fn year_could_be_day(self) -> bool {
        matches!(self.day, Day::ShortMonth([_, 1..=31]))
    }

    /// Days since 1970, or for a time without a date, since midnight. `None` if there is no such day.
    pub(crate) fn days(self, order: DateOrder) -> Option<f64> {
        use DateOrder::{DayFirst, MonthFirst, YearFirst};
        let [year, month, day] = match (self.day, order) {
            (Day::Absent, _) => [1970, 1, 1],
            (Day::Known(parts), _) => parts,
            (Day::ShortMonth([m, y]), _) => [in_full(y), m, 1],
            (Day::Numbers([d, m, y]), DayFirst) | (Day::Numbers([m, d, y]), MonthFirst) => {
                [y, m, d]
            }
            (Day::Numbers(_), YearFirst) => return None,
            (Day::ShortNumbers([y, m, d]) | Day::ShortNamed([y, m, d]), YearFirst)
            | (Day::ShortNumbers([m, d, y]), MonthFirst)
            | (Day::ShortNumbers([d, m, y]) | Day::ShortNamed([d, m, y]), _) => [in_full(y), m, d],
        };
        let days = NaiveDate::from_ymd_opt(year as i32, month, day)?.to_epoch_days();
        Some(f64::from(days) + self.seconds / SECONDS_A_DAY)
    }
}

fn in_full(year: u32) -> u32 {
    FIRST_SHORT_YEAR + (year + 100 - FIRST_SHORT_YEAR % 100) % 100
}

/// The text's leading run of the characters that `belongs` takes, and the rest.
fn run(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

fn digits(text: &str) -> (&str, &str) {
    run(text, |c| c.is_ascii_digit())
}

/// The seconds of a time such as `2:05:09.5 pm +01:00` at the text's start, and the rest.
fn clock(text: &str) -> Option<(f64, &str)> {
    fn sixtieths(text: &str) -> Option<(f64, &str)> {
        let (value, rest) = digits(text);
        Some((value.parse().ok().filter(|&v| value.len() == 2 && v <= 60.0)?, rest))
    }
    fn without<'a>(text: &'a str, words: &[&str]) -> Option<&'a str> {
        words.iter().find_map(|word| text.trim_start().strip_prefix(word))
    }
    let (hours, rest) = digits(text);
    let mut hours: f64 = hours.parse().ok().filter(|&h| hours.len() <= 2 && h < 24.0)?;
    let (minutes, mut rest) = sixtieths(rest.strip_prefix(':')?)?;
    let mut seconds = 0.0;
    if let Some(more) = rest.strip_prefix(':') {
        (seconds, rest) = sixtieths(more)?;
        if let Some((fraction, more)) = rest.strip_prefix(['.', ',']).map(digits) {
            (seconds, rest) = (seconds + format!("0.{fraction}").parse::<f64>().ok()?, more);
        }
    }
    for (words, start) in [(["am", "a.m."], 0.0), (["pm", "p.m."], 12.0)] {
        if let Some(more) = without(rest, &words).filter(|_| hours <= 12.0) {
            (hours, rest) = (hours % 12.0 + start, more);
        }
    }
    rest = without(rest, &["z", "utc", "gmt"]).unwrap_or(rest).trim_start();
    let mut offset = 0.0;
    if let Some(zone) = rest.strip_prefix(['+', '-']) {
        let sign = if rest.starts_with('-') { -1.0 } else { 1.0 };
        let (ahead, more) = zone.split_at_checked(2)?;
        let more = more.strip_prefix(':').unwrap_or(more);
        let (part, more) = sixtieths(more).unwrap_or((0.0, more));
        offset = sign * (sixtieths(ahead).filter(|h| h.0 <= 14.0)?.0 * 60.0 + part);
        rest = without(more, &["utc"]).unwrap_or(more);
    }
    Some(((hours * 60.0 + minutes - offset) * 60.0 + seconds, rest.trim_start()))
}

fn day(text: &str) -> Option<Day> {
    use Part::{Compact, Month, Short, Year};
    const MARKS: [char; 9] = ['-', '/', '.', '年', '月', '日', '년', '월', '일'];
    let mut parts = Vec::new();
    let mut rest = text;
    // A sign or a mark in front makes it a number or a code.
    text.chars().next().filter(char::is_ascii_alphanumeric)?;
    while !rest.is_empty() {
        let (number, after_number) = digits(rest);
        let (word, after_word) = run(rest, |c| c.is_ascii_alphabetic());
        let shortens = |name: &&str| word.len() >= 3 && name.starts_with(word);
        match (number.len(), MONTHS.iter().position(shortens)) {
            (1 | 2, _) => parts.push(Short(number.parse().ok()?)),
            (4, _) => parts.push(Year(number.parse().ok()?)),
            (8, _) => parts.push(Compact(number.parse().ok()?)),
            (0, Some(month)) => parts.push(Month(month as u32 + 1)),
            (0, _) if WEEKDAYS.iter().any(shortens) => {}
            (0, _) if !parts.is_empty() && matches!(word, "st" | "nd" | "rd" | "th" | "of") => {}
            _ => return None,
        }
        rest = if number.is_empty() { after_word } else { after_number };
        rest =
            rest.trim_start_matches(|c: char| c.is_whitespace() || c == ',' || MARKS.contains(&c));
    }
    let marked = text.contains(MARKS);
    let dashed = text.contains(['-', '/', '年', '년']);
    Some(match parts[..] {
        [Year(y), Month(m), Short(d)] | [Short(d), Month(m), Year(y)] => Day::Known([y, m, d]),
        [Month(m), Short(d), Year(y)] => Day::Known([y, m, d]),
        [Month(m), Short(d), Short(y)] => Day::Known([in_full(y), m, d]),
        [Short(a), Month(m), Short(c)] => Day::ShortNamed([a, m, c]),
        [Year(y), Short(m), Short(d)] if marked => Day::Known([y, m, d]),
        [Short(a), Short(b), Year(y)] if marked => Day::Numbers([a, b, y]),
        [Short(a), Short(b), Short(c)] if marked => Day::ShortNumbers([a, b, c]),
        [Month(m), Year(y)] | [Year(y), Month(m)] => Day::Known([y, m, 1]),
        [Month(m), Short(y)] if text.ends_with(&format!("-{y:02}")) => Day::ShortMonth([m, y]),
        [Short(m), Year(y)] | [Year(y), Short(m)] if dashed && LIKELY_YEARS.contains(&y) => {
            Day::Known([y, m, 1])
        }
        [Compact(all)] if LIKELY_YEARS.contains(&(all / 10_000)) => {
            Day::Known([all / 10_000, all / 100 % 100, all % 100])
        }
        _ => return None,
    })
}

/// Days since 1970 as `2024-03-05`, or else as the time of day, `14:30:00`.
pub(crate) fn shown(days: f64, as_time: bool) -> String {
    let moment = DateTime::from_timestamp((days * SECONDS_A_DAY).round() as i64, 0);
    let moment = moment.unwrap_or_default().naive_utc();
    if as_time { moment.time().to_string() } else { moment.date().to_string() }
}
