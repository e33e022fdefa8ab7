//! What the text of one cell means.

use std::borrow::Cow;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

/// The words that stand for no value unless the user names others, in lower case.
pub(super) const MISSING_WORDS: [&str; 9] =
    ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"];

fn is_one_of(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether trimmed text stands for no value, in a column of any kind.
pub fn is_missing(text: &str) -> bool {
    is_one_of(text, &MISSING_WORDS)
}

/// The number in trimmed text, or NaN if it stands for none. `None` and `-` are missing among
/// numbers only, because they are ordinary categories.
pub fn number(text: &str) -> Option<f64> {
    let missing = || is_missing(text) || is_one_of(text, &["none", "-", "--", ".", "–", "—"]);
    text.parse().ok().or_else(|| missing().then_some(f64::NAN))
}

/// Whether a file without types may have this word for a blank, at least among numbers.
pub(super) fn is_blank_word(text: &str) -> bool {
    number(text).is_some_and(f64::is_nan)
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

/// Whether text is a number such as `071` or `04.5`, whose zero no program prints for a quantity.
pub(super) fn has_leading_zero(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]) && text.parse::<f64>().is_ok()
}

/// Equal for the ways in which programs print one number: `1`, `+1`, `1.0` and `1.0e+00`. It keeps
/// the zeros by which codes differ, as in `071` and `4.10`.
pub(super) fn plain_spelling(text: &str) -> Cow<'_, str> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let is_printed = if fraction.bytes().chain(whole.bytes()).all(|byte| byte.is_ascii_digit()) {
        let is_padded = fraction.ends_with('0') && fraction.contains(|digit| digit != '0');
        !is_padded && !has_leading_zero(unsigned)
    } else {
        // An exponent has its sign, unlike the code `1E3`.
        unsigned.contains(['+', '-'])
    };
    if is_printed && text.parse::<f64>().is_ok() { identity(text) } else { text.into() }
}

/// Whether two spellings of one number differ as codes do.
pub(super) fn differ_as_codes(first: &str, second: &str) -> bool {
    plain_spelling(first) != plain_spelling(second)
}

/// The first two of some different texts that are one number, and for which `matters` holds.
pub(super) fn two_spellings(
    texts: &[String],
    matters: impl Fn(&str, &str) -> bool,
) -> Option<[&str; 2]> {
    let mut first_spelling = HashMap::new();
    let mut numbers = texts.iter().filter(|text| text.parse::<f64>().is_ok_and(f64::is_finite));
    numbers.find_map(|text| {
        let first: &str = first_spelling.entry(identity(text)).or_insert(text.as_str());
        (first != text && matters(first, text)).then_some([first, text])
    })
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
