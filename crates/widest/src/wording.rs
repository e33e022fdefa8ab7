//! Names, lists and numbers as they stand in messages.

/// Text for a message: quoted, on one line, and cut if it is long.
pub fn quoted(text: &str) -> String {
    let shown = text.chars().take(40).map(|c| if c.is_control() { ' ' } else { c });
    let cut = if text.chars().nth(40).is_some() { "…" } else { "" };
    format!("'{}{cut}'", shown.collect::<String>())
}

/// The first few of `items`, quoted, for a message.
pub fn listed<'a>(items: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 12;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(quoted).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A count with its noun: "1 row", "2 rows".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Rounded for a message, unless it is whole.
pub(crate) fn four_digits(number: f64) -> f64 {
    let rounded = format!("{number:.3e}").parse().unwrap_or(number);
    if number.fract() == 0.0 { number } else { rounded }
}
