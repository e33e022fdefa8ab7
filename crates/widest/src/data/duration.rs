//! Lengths of time as programs write them, as numbers of days.

const SECONDS_A_DAY: f64 = 86_400.0;

/// The days in a duration as pandas (`1 days 02:00:00`), Python (`1 day, 2:00:00`), a spreadsheet
/// (`26:00:00`) or ISO 8601 (`P1DT2H`) writes it.
pub(super) fn days(text: &str) -> Option<f64> {
    let seconds = match text.split_once(" day") {
        Some((count, rest)) => {
            let rest = rest.strip_prefix('s').unwrap_or(rest).trim_start_matches([',', ' ']);
            // Only the days have the sign: an hour ago is `-1 days +23:00:00`.
            let part = match rest {
                "" => 0.0,
                _ => clock(rest.strip_prefix('+').unwrap_or(rest))?,
            };
            signed(count, decimal)? * SECONDS_A_DAY + part
        }
        None => signed(text, |text| clock(text).or_else(|| iso_8601(text)))?,
    };
    Some(seconds / SECONDS_A_DAY)
}

fn signed(text: &str, read: impl Fn(&str) -> Option<f64>) -> Option<f64> {
    match text.strip_prefix('-') {
        Some(size) => read(size).map(|size| -size),
        None => read(text),
    }
}

/// A number of digits alone, perhaps with a fraction.
fn decimal(text: &str) -> Option<f64> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_plain.then(|| text.parse().ok()).flatten()
}

/// The seconds in `26:30` or `26:30:05.5`.
fn clock(text: &str) -> Option<f64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':').unwrap_or((rest, "00"));
    let whole_seconds = seconds.split('.').next()?;
    if hours.contains('.') || minutes.len() != 2 || whole_seconds.len() != 2 {
        return None;
    }
    let sixtieths = |text| decimal(text).filter(|&value| value < 60.0);
    Some((decimal(hours)? * 60.0 + sixtieths(minutes)?) * 60.0 + sixtieths(seconds)?)
}

/// The seconds in `P1DT2H3M4.5S`. Years and months have no fixed length, so they are not read.
fn iso_8601(text: &str) -> Option<f64> {
    let text = text.strip_prefix('P').filter(|rest| !matches!(*rest, "" | "T"))?;
    let (date, time) = text.split_once('T').unwrap_or((text, ""));
    let sum = |mut rest: &str, units: &[(char, f64)]| {
        let mut seconds = 0.0;
        for &(letter, length) in units {
            if let Some((count, after)) = rest.split_once(letter) {
                seconds += signed(count, decimal)? * length;
                rest = after;
            }
        }
        rest.is_empty().then_some(seconds)
    };
    let of_date = sum(date, &[('W', 7.0 * SECONDS_A_DAY), ('D', SECONDS_A_DAY)])?;
    Some(of_date + sum(time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])?)
}
