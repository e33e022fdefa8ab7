//! Operations on text, made of the few that ONNX has.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use super::proto::{Attribute, Element, Tensor};
use super::value::{Operand, Value};

impl<'g> Value<'g> {
    /// A column of text with its ASCII letters in lower case. Only the locale `C`, which knows no
    /// other letters, is on every system.
    pub(super) fn lower_case(self) -> Self {
        let how = [Attribute::text("case_change_action", "LOWER"), Attribute::text("locale", "C")];
        self.reshape(&[-1]).apply("StringNormalizer", &[], how).reshape(&[-1, 1])
    }

    /// A row of pieces for each text, filled up with empty ones. Without a separator, it splits
    /// at runs of spaces.
    pub(super) fn split(self, separator: Option<&str>, most_cuts: Option<i64>) -> Self {
        let separator = separator.map(|text| Attribute::text("delimiter", text));
        let most_cuts = most_cuts.map(|cuts| Attribute::integer("maxsplit", cuts));
        let how = Vec::from_iter(separator.into_iter().chain(most_cuts));
        self.graph.node::<2>("StringSplit", &[self.reshape(&[-1])], how)[0]
    }

    /// A column of text without spaces at its ends.
    pub(super) fn trimmed(self) -> Self {
        self.split(None, Some(0)).padded(1, "").column(0)
    }

    /// The text before the first `separator`, and the text after it.
    pub(super) fn cut(self, separator: impl ToString) -> (Self, Self) {
        let pieces = self.split(Some(&separator.to_string()), Some(1)).padded(2, "");
        (pieces.column(0), pieces.column(1))
    }

    /// The text with a space in place of the first `separator`, or else at its end.
    pub(super) fn spaced_at(self, separator: impl ToString) -> Self {
        let (before, after) = self.cut(separator);
        before.with("StringConcat", " ").with("StringConcat", after)
    }

    /// A column of text with one plain space for each run of white space, and none at its ends.
    pub(super) fn with_plain_spaces(self) -> Self {
        /// ONNX cannot replace text, so each pass mends one place of each kind in every row.
        const MAX_PASSES: usize = 10_000;
        let others =
            String::from_iter(('\0'..='\u{3000}').filter(|&c| c.is_whitespace() && c != ' '));
        let is_untidy = |text: Self| text.matches(&format!("(?s).*([{others}]|  ).*")).any();
        let text = self.trimmed();
        let pass = |_, [text]: [Self; 1]| {
            let text = others.chars().fold(text, Self::spaced_at).spaced_at("  ").trimmed();
            ([text], Some(is_untidy(text)))
        };
        self.graph.repeat_if(is_untidy(text), MAX_PASSES, Element::Text, [text], pass)[0]
    }

    pub(super) fn preceded_by(self, start: &str) -> Self {
        start.into_value(self.graph).with("StringConcat", self)
    }

    pub(super) fn matches(self, pattern: &str) -> Self {
        self.apply("RegexFullMatch", &[], [Attribute::text("pattern", pattern)])
    }

    pub(super) fn look_up_text(self, table: BTreeMap<String, i64>, otherwise: i64) -> Self {
        let values = table.values().copied().collect();
        self.look_up(Tensor::texts(table.into_keys()), values, otherwise)
    }
}

/// What [`Value::lower_case`] makes of text as it is, in lower case, capitalised, and in capitals,
/// each with its accents joined to their letters and apart from them.
pub(super) fn case_variants(text: &str) -> Vec<String> {
    let lower = text.to_lowercase();
    let mut letters = lower.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    let capitalised = first.chain(letters).collect();
    let cases: [String; 4] = [text.into(), capitalised, text.to_uppercase(), lower];
    let forms =
        cases.into_iter().flat_map(|case| [case.nfc().collect(), case.nfd().collect(), case]);
    forms.map(|form: String| form.to_ascii_lowercase()).collect()
}

/// What may stand for no value, in lower case. The library says which do in a kind of column.
pub(super) const BLANKS: [&str; 15] =
    ["", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "none", "-", "--", ".", "–", "—"];
