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

/// For a name that is unknown: ` (did you mean 'Churn'?)` if one of `names` is like it.
pub fn did_you_mean<'a>(given: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    /// Two swapped letters in a word of four score above this, and unrelated words seldom do.
    const LEAST_LIKENESS: f64 = 0.8;
    let given = given.trim().to_lowercase();
    let likeness = |name: &'a str| (strsim::jaro_winkler(&given, &name.to_lowercase()), name);
    let alike = names.into_iter().map(likeness).filter(|found| found.0 >= LEAST_LIKENESS);
    let nearest = alike.min_by(|a, b| b.0.total_cmp(&a.0));
    nearest.map_or(String::new(), |(_, name)| format!(" (did you mean {}?)", quoted(name)))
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
