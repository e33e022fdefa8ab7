//! Free text as counts of words.

use std::cmp::Reverse;
use std::collections::HashMap;

use unicode_normalization::UnicodeNormalization;

use super::{Reason, Role};
use crate::data::column::Levels;
use crate::data::{Column, cell};

/// Beyond this many, the rarest words are left out.
const MOST_WORDS: usize = 50_000;

/// What ends a word: spaces, ASCII punctuation, and the usual marks of other scripts. An export
/// splits at each in turn, so this is a list and not a Unicode class.
pub const WORD_ENDS: &str = " \t\n\r!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~\u{a0}\u{202f}\u{3000}\
                             ‘’“”„«»–—…·•¡¿£€¥。，、！？：；（）،؟।";

fn ends_word(c: char) -> bool {
    !c.is_ascii_alphanumeric() && WORD_ENDS.contains(c)
}

/// In lower case, with each accent joined to its letter: macOS saves them apart.
fn lowered(text: &str) -> String {
    // Declared text has not lost its `N/A`, which says nothing.
    let lower = if cell::is_missing(text) { String::new() } else { text.to_lowercase() };
    if lower.is_ascii() { lower } else { lower.nfc().collect() }
}

fn words(lower: &str) -> impl Iterator<Item = &str> {
    lower.split(ends_word).filter(|word| !word.is_empty())
}

/// Whether the values have three words or more, on average.
pub(super) fn holds_phrases(levels: &Levels) -> bool {
    let words: usize = levels.names.iter().map(|name| name.split_whitespace().count()).sum();
    words >= 3 * levels.names.len()
}

pub(super) fn text_role(column: &Column) -> Role {
    let levels = column.levels();
    // For each word, the rows that have it, and the last level that was counted.
    let mut found = HashMap::<String, (usize, usize)>::new();
    for (level, (text, rows)) in levels.names.iter().zip(levels.counts()).enumerate() {
        for word in words(&lowered(text)) {
            match found.get_mut(word) {
                Some(seen) if seen.1 == level => {}
                Some(seen) => *seen = (seen.0 + rows, level),
                None => _ = found.insert(word.into(), (rows, level)),
            }
        }
    }
    let mut ranked = Vec::from_iter(found.into_iter().map(|(word, seen)| (Reverse(seen.0), word)));
    ranked.sort_unstable();
    let mut words = Vec::from_iter(ranked.into_iter().take(MOST_WORDS).map(|(_, word)| word));
    words.sort_unstable();
    if words.is_empty() { Role::Dropped(Reason::Empty) } else { Role::Text { words } }
}

/// How often each known word occurs in each row of a column.
pub(super) struct WordCounts {
    /// Each row's level.
    codes: Vec<u32>,
    /// For each level, its words and their counts.
    of_level: Vec<Vec<(u32, u32)>>,
}

impl WordCounts {
    pub(super) fn new(column: &Column, known: &[String]) -> Self {
        let codes: HashMap<&str, u32> = known.iter().map(String::as_str).zip(0..).collect();
        let count = |text: &String| {
            let lower = lowered(text);
            let mut found = Vec::from_iter(words(&lower).filter_map(|w| codes.get(w).copied()));
            found.sort_unstable();
            found.chunk_by(u32::eq).map(|run| (run[0], run.len() as u32)).collect()
        };
        let levels = column.levels();
        Self { codes: levels.codes.clone(), of_level: levels.names.iter().map(count).collect() }
    }

    pub(super) fn row(&self, row: usize) -> &[(u32, u32)] {
        self.of_level.get(self.codes[row] as usize).map_or(&[], Vec::as_slice)
    }
}
