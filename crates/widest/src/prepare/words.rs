//! TF-IDF: a word counts for more the fewer training rows have it, and a text has length 1.

use std::ops::Range;

use super::scale::WeightedRows;
use crate::data::{Kind, Schema};

/// Each feature's inverse document frequency, or nothing if no feature is a word. A word that no
/// row of the sample has gets 0, as if the words too had been collected from the sample alone.
pub(super) fn idf(sample: &WeightedRows, total_weight: f64) -> Vec<f64> {
    let kinds = &sample.data.schema.kinds;
    if !kinds.contains(&Kind::Word) {
        return Vec::new();
    }
    let mut shares = vec![0.0; kinds.len()];
    sample.scan(&mut shares, |sum, share, count| *sum += share * f64::from(count > 0.0));
    let of_word = |(share, &kind): (f64, &Kind)| match kind == Kind::Word && share > 0.0 {
        true => ((1.0 + total_weight) / (1.0 + share * total_weight)).ln() + 1.0,
        false => 0.0,
    };
    shares.into_iter().zip(kinds).map(of_word).collect()
}

/// The features of each column of text.
pub(super) fn texts(schema: &Schema) -> Vec<Range<usize>> {
    if !schema.kinds.contains(&Kind::Word) {
        return Vec::new();
    }
    let spans = schema.inputs().into_iter().map(|(_, span)| span);
    spans.filter(|span| schema.kinds[span.start] == Kind::Word).collect()
}

/// Gives length 1 to each text in a sparse row.
pub(super) fn normalise(texts: &[Range<usize>], features: &[u32], values: &mut [f64]) {
    for text in texts {
        let [start, end] = [text.start, text.end]
            .map(|bound| features.partition_point(|&feature| (feature as usize) < bound));
        let length = values[start..end].iter().map(|value| value * value).sum::<f64>().sqrt();
        values[start..end].iter_mut().for_each(|value| *value /= length);
    }
}
