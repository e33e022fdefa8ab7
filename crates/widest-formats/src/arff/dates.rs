//! The format of a date attribute, which is a pattern of Java's `SimpleDateFormat`.

use chrono::{Month, NaiveDate, NaiveTime, TimeDelta};
use widest::internal::{FIRST_SHORT_YEAR, quoted};

#[derive(Clone, Copy, PartialEq)]
enum PatternItem {
    /// A pattern letter, and how often it is repeated.
    Field(char, usize),
    Literal(char),
}

pub(super) struct DateFormat {
    pub(super) pattern: String,
    items: Vec<PatternItem>,
}

/// The parts of one date. Those that the pattern lacks stay at the start of 1970.
#[derive(Default)]
struct DateParts {
    year: Option<u32>,
    month: Option<u32>,
    day: Option<u32>,
    day_of_year: Option<u32>,
    hour: u32,
    afternoon: bool,
    minute: u32,
    second: u32,
    nanosecond: u32,
    /// How far the zone is ahead of UTC, in minutes.
    offset: i64,
}

impl DateFormat {
    pub(super) fn new(pattern: &str) -> Result<Self, String> {
        let mut items = Vec::new();
        let mut is_quoted = false;
        let mut letters = pattern.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '\'' if letters.next_if_eq(&'\'').is_some() => {
                    items.push(PatternItem::Literal('\''))
                }
                '\'' => is_quoted = !is_quoted,
                // Writers often forget the quotes around ISO 8601's T.
                _ if is_quoted || !letter.is_ascii_alphabetic() || letter == 'T' => {
                    items.push(PatternItem::Literal(letter));
                }
                _ if "yYMLdDEuaHkKhmsSzZX".contains(letter) => {
                    let repeats = std::iter::from_fn(|| letters.next_if_eq(&letter)).count();
                    items.push(PatternItem::Field(letter, 1 + repeats));
                }
                _ => {
                    let pattern = quoted(pattern);
                    return Err(format!(
                        "the date format {pattern} has {letter}, which is not read"
                    ));
                }
            }
        }
        Ok(Self { pattern: pattern.into(), items }.without_slips())
    }

    fn has(&self, letters: &str) -> bool {
        self.items
            .iter()
            .any(|item| matches!(item, PatternItem::Field(l, _) if letters.contains(*l)))
    }

    /// In `yyyy-mm-DD`, neither minutes nor a day of the year can be meant.
    fn without_slips(mut self) -> Self {
        let minutes_are_months = self.has("yY") && !self.has("MLHkKhs");
        let has_month = self.has("ML") || (minutes_are_months && self.has("m"));
        for item in &mut self.items {
            match item {
                PatternItem::Field(letter @ 'm', _) if minutes_are_months => *letter = 'M',
                PatternItem::Field(letter @ 'D', _) if has_month => *letter = 'd',
                _ => {}
            }
        }
        self
    }

    /// A value as ISO 8601 text, in UTC if it has a zone. `None` if it does not fit the pattern.
    pub(super) fn iso_8601(&self, text: &str) -> Option<String> {
        let parts = self.parts(text)?;
        let hour = parts.hour + if parts.afternoon && parts.hour < 12 { 12 } else { 0 };
        let time =
            NaiveTime::from_hms_nano_opt(hour, parts.minute, parts.second, parts.nanosecond)?;
        let year = parts.year.unwrap_or(1970) as i32;
        let date = match parts.day_of_year {
            Some(day) => NaiveDate::from_yo_opt(year, day)?,
            None => {
                NaiveDate::from_ymd_opt(year, parts.month.unwrap_or(1), parts.day.unwrap_or(1))?
            }
        };
        let moment = date.and_time(time).checked_sub_signed(TimeDelta::minutes(parts.offset))?;
        Some(match (self.has("yYMLdD"), moment.time()) {
            (false, time) => time.to_string(),
            (true, NaiveTime::MIN) => moment.date().to_string(),
            (true, _) => moment.to_string(),
        })
    }

    fn parts(&self, mut text: &str) -> Option<DateParts> {
        let mut parts = DateParts::default();
        for (at, &item) in self.items.iter().enumerate() {
            // A whole date may come without the time that the pattern goes on to.
            if text.is_empty() && parts.year.and(parts.month).and(parts.day).is_some() {
                break;
            }
            text = match item {
                PatternItem::Literal(' ') => text.trim_start(),
                PatternItem::Literal(letter) => text.strip_prefix(letter)?,
                PatternItem::Field('z' | 'Z' | 'X', _) => parts.read_zone(text)?,
                PatternItem::Field(letter, count) if is_word(letter, count) => {
                    parts.read_word(letter, text)?
                }
                PatternItem::Field(letter, count) => {
                    // The count of letters is a width only where nothing separates two numbers.
                    let next = self.items.get(at + 1);
                    let abuts = matches!(next, Some(&PatternItem::Field(l, n)) if !is_word(l, n));
                    let text = text.trim_start();
                    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
                    let (number, rest) =
                        text.split_at(if abuts { digits.min(count) } else { digits });
                    parts.read_number(letter, count, number)?;
                    rest
                }
            };
        }
        text.is_empty().then_some(parts)
    }
}

fn is_word(letter: char, count: usize) -> bool {
    "EazZX".contains(letter) || ("ML".contains(letter) && count >= 3)
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count())
}

impl DateParts {
    fn read_number(&mut self, letter: char, count: usize, digits: &str) -> Option<()> {
        let number: u32 = digits.parse().ok()?;
        match letter {
            'y' | 'Y' if count <= 2 && digits.len() == 2 => {
                self.year = Some(FIRST_SHORT_YEAR + (number + 100 - FIRST_SHORT_YEAR % 100) % 100);
            }
            'y' | 'Y' => self.year = Some(Some(number).filter(|&year| year < 10_000)?),
            'M' | 'L' => self.month = Some(number),
            'd' => self.day = Some(number),
            'D' => self.day_of_year = Some(number),
            'h' if number == 12 => self.hour = 0,
            'k' if number == 24 => self.hour = 0,
            'H' | 'k' | 'K' | 'h' => self.hour = number,
            'm' => self.minute = number,
            's' => self.second = number,
            // Java counts milliseconds, but longer runs of digits are always a fraction.
            'S' => {
                self.nanosecond =
                    number * 10u32.pow(9usize.checked_sub(digits.len().max(3))? as u32)
            }
            _ => {}
        }
        Some(())
    }

    fn read_word<'a>(&mut self, letter: char, text: &'a str) -> Option<&'a str> {
        let (word, rest) = split_word(text);
        match (letter, word.to_ascii_lowercase().as_str()) {
            ('a', half @ ("am" | "pm")) => self.afternoon = half == "pm",
            ('M' | 'L', name) => self.month = Some(name.parse::<Month>().ok()?.number_from_month()),
            ('E', _) => {}
            _ => return None,
        }
        Some(rest)
    }

    /// Reads `Z`, `UTC`, `GMT+01:00`, `-0800` or `+01`.
    fn read_zone<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        let (name, rest) = split_word(text);
        ["", "Z", "UTC", "GMT"].contains(&name).then_some(())?;
        let Some(offset) = rest.strip_prefix(['+', '-']) else { return Some(rest) };
        let length = offset.bytes().take_while(|&b| b.is_ascii_digit() || b == b':').count();
        let digits = offset[..length].replace(':', "");
        let number = i64::from(digits.parse::<u16>().ok()?);
        let minutes =
            if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
        self.offset = if rest.starts_with('-') { -minutes } else { minutes };
        Some(&offset[length..])
    }
}
