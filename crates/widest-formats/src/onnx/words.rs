//! Free text as counts of words, and as TF-IDF.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;
use widest::internal::{WORD_ENDS, is_missing};

use super::proto::{Attribute, Tensor};
use super::strings::{BLANKS, case_variants};
use super::value::Value;

/// Pieces of text in one flat list, each with its row.
#[derive(Clone, Copy)]
struct Pieces<'g> {
    texts: Value<'g>,
    rows: Value<'g>,
}

impl<'g> Pieces<'g> {
    fn only(self, kept: Value<'g>) -> Self {
        Self { texts: self.texts.with("Compress", kept), rows: self.rows.with("Compress", kept) }
    }

    fn split(self, separator: char) -> Self {
        let table = self.texts.split(Some(&separator.to_string()), None);
        let texts = table.reshape(&[-1]);
        let rows = self.rows.unsqueeze(1).expand_like(table).reshape(&[-1]);
        Self { texts, rows }.only(!texts.equals(""))
    }
}

/// How often each of the `known` words is in each row of a column.
pub(super) fn counts<'g>(column: Value<'g>, known: &[String]) -> Value<'g> {
    let (graph, width) = (column.graph, known.len() as i64 + 1);
    // `N/A` is a blank, and not the words `n` and `a`.
    let text = column.lower_case().trimmed();
    let blanks = BLANKS.into_iter().filter(|text| is_missing(text)).map(|text| (text.into(), 1));
    let text = text.look_up_text(blanks.collect(), 0).equals(1).choose("", text);
    // One more row, of a word that is not plain, keeps every list from being empty.
    let extra = graph.constant(Tensor::texts(["a é"]));
    let texts = graph.concatenate(&[text.reshape(&[-1]), extra], 0);
    let count = texts.map("Size");
    #[expect(clippy::erasing_op, reason = "it adds a node that has the shape of the count")]
    let zero = count * 0;
    let pieces = Pieces { texts, rows: zero.apply("Range", &[count, zero + 1], []) }.split(' ');
    // Most pieces are words already, and are spared a pass for each other separator.
    let plain = pieces.texts.matches("[a-z0-9]+");
    let both = [pieces.only(plain), WORD_ENDS.chars().fold(pieces.only(!plain), Pieces::split)];
    let words = graph.concatenate(&both.map(|terms| terms.texts), 0);
    let rows = graph.concatenate(&both.map(|terms| terms.rows), 0);

    let mut table = BTreeMap::new();
    for (code, word) in (0..).zip(known) {
        let cases = case_variants(word)
            .into_iter()
            .filter(|case| case.to_lowercase().nfc().eq(word.chars()));
        table.extend(cases.map(|case| (case, code)));
    }
    let places = rows * width + words.look_up_text(table, width - 1);
    let zeros = graph.doubles([0.0]).with("Expand", (count * width).unsqueeze(0));
    let ones = graph.doubles([1.0]).expand_like(places);
    let counts =
        zeros.apply("ScatterElements", &[places, ones], [Attribute::text("reduction", "add")]);
    // Without the extra row, and the column of unknown words.
    counts.reshape(&[-1, width]).apply(
        "Slice",
        &[[0, 0], [-1, -1]].map(|at| graph.integers(at)),
        [],
    )
}

/// The counts times each word's rarity, with each row brought to length 1.
pub(super) fn weighted<'g>(counts: Value<'g>, idf: &[f64]) -> Value<'g> {
    let values = counts * counts.graph.doubles(idf.iter().copied());
    let length = values.reduce("ReduceSumSquare", 1, true).map("Sqrt");
    values / length.above(0.0).choose(length, 1.0)
}
