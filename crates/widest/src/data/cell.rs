//! What the text of one cell means.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether trimmed text stands for no value, in a column of any kind.
pub fn is_missing(text: &str) -> bool {
    is_one_of(text, &["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"])
}

/// The number in trimmed text, or NaN if it stands for none. `None` and `-` are missing among
/// numbers only, because they are ordinary categories.
pub fn number(text: &str) -> Option<f64> {
    let missing = || is_missing(text) || is_one_of(text, &["none", "-", "--", ".", "–", "—"]);
    text.parse().ok().or_else(|| missing().then_some(f64::NAN))
}

/// Equal for two spellings of one value: `1` and `+1.0`, or `TRUE` and `true`.
pub(super) fn identity(text: &str) -> Cow<'_, str> {
    // Whole numbers come first, since long codes that differ may round to one float.
    if let Ok(whole) = text.parse::<i128>() {
        return whole.to_string().into();
    }
    match text.parse::<f64>() {
        Ok(value) if value.is_finite() => (value + 0.0).to_string().into(),
        _ if is_one_of(text, &["true", "false", "yes", "no"]) => text.to_ascii_lowercase().into(),
        _ => text.into(),
    }
}

/// Text in lower case and in one Unicode form, with single spaces.
pub(super) fn folded(text: &str) -> String {
    let text: String = if text.is_ascii() { text.into() } else { text.nfkc().collect() };
    text.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// Like [`identity`], but also blind to what [`folded`] hides and to a final full stop.
pub(super) fn likeness(text: &str) -> String {
    let text = folded(text);
    match identity(text.strip_suffix('.').unwrap_or(&text)).as_ref() {
        "true" => "1".into(),
        "false" => "0".into(),
        other => other.into(),
    }
}
