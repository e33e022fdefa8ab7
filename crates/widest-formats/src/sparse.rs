//! LIBSVM's sparse format: a label, then `index:value` for each feature that is not zero.

use widest::data::Table;
use widest::internal::{ColumnBuilder, Lines, Origin, quoted};
use widest::{Context, Features, Result};

use crate::reader::{Amount, Format};
use crate::text::{Block, Text};

const MAX_INDEX: u32 = i32::MAX as u32;

/// The lines that hold something, numbered from `first` and without comments.
fn content(text: &str, first: usize) -> impl Iterator<Item = (usize, &str)> {
    let uncommented = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    (first..).zip(uncommented).filter(|(_, line)| !line.is_empty())
}

/// Whether most of the first lines that are more than a label are in this format. If it is
/// `expected`, labels alone will do.
pub(crate) fn recognises(text: &str, expected: bool) -> bool {
    let is_entry = |word: &&str| {
        word.split_once(':').is_some_and(|(index, value)| {
            let one_value = !value.contains([':', ';']) && value.matches(',').count() < 2;
            (index == "qid" || index.parse::<i64>().is_ok()) && one_value
        })
    };
    let with_features =
        content(text, 1).filter(|(_, line)| line.contains([' ', '\t', ',', ';', ':', '|']));
    let vote = |(_, line): (usize, &str)| {
        let words: Vec<_> = line.split_whitespace().take(50).collect();
        let listed_labels = words[0].split(',').all(|label| label.parse::<u32>().is_ok());
        let labelled = listed_labels || !words[0].contains([',', ';', '/', ':']);
        let entries = &words[usize::from(labelled)..];
        // A line that is only `10:30,5` is a time and a number in CSV.
        let is_time_and_number = !labelled && words.len() == 1 && line.contains(',');
        if !is_time_and_number
            && entries.iter().copied().filter(is_entry).count() * 2 > entries.len()
        {
            1
        } else {
            -1
        }
    };
    let votes: Vec<i32> = with_features.take(100).map(vote).collect();
    (votes.contains(&1) || expected) && votes.iter().sum::<i32>() >= 0
}

/// Compressed sparse rows in the making.
pub(crate) struct CsrBuilder {
    starts: Vec<usize>,
    indices: Vec<u32>,
    values: Vec<f64>,
}

impl CsrBuilder {
    pub(crate) fn new() -> Self {
        Self { starts: vec![0], indices: Vec::new(), values: Vec::new() }
    }

    /// Adds a row from its `index:value` words, or says what is wrong with one.
    pub(crate) fn push<'a>(&mut self, words: impl Iterator<Item = &'a str>) -> Result<(), String> {
        let start = self.indices.len();
        for word in words {
            let (index, value) = entry(word).ok_or_else(|| complaint(word))?;
            self.indices.push(index);
            self.values.push(value);
        }
        let (indices, values) = (&mut self.indices[start..], &mut self.values[start..]);
        if !indices.is_sorted_by(|a, b| a < b) {
            let mut entries: Vec<_> = indices.iter().copied().zip(values.iter().copied()).collect();
            entries.sort_by_key(|entry| entry.0);
            if let Some(pair) = entries.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(format!("feature {} is given twice; keep one", pair[0].0));
            }
            for (at, entry) in entries.into_iter().enumerate() {
                (indices[at], values[at]) = entry;
            }
        }
        self.starts.push(self.indices.len());
        Ok(())
    }

    /// The rows, with each feature in the column of its index.
    pub(crate) fn finish(self) -> Result<Features<'static>> {
        let columns = self.indices.iter().max().map_or(1, |&last| last as usize + 1);
        Features::sparse(self.starts, self.indices, self.values, columns)
    }
}

#[inline]
fn entry(word: &str) -> Option<(u32, f64)> {
    let colon = word.bytes().position(|byte| byte == b':')?;
    let index = word[..colon].parse().ok().filter(|&index| index <= MAX_INDEX)?;
    Some((index, word[colon + 1..].parse().ok().filter(|value: &f64| value.is_finite())?))
}

#[cold]
fn complaint(word: &str) -> String {
    let shown = quoted(word);
    let Some((index, value)) = word.split_once(':') else {
        return format!("{shown} is not of the form index:value, such as 3:0.25");
    };
    if !index.parse().is_ok_and(|index: u32| index <= MAX_INDEX) {
        return format!("the index in {shown} must be a whole number from 0 to {MAX_INDEX}");
    }
    let remedy = match value.contains(',') {
        true => "write it with a decimal point, and put spaces between features",
        false => "correct it, or leave the feature out to make it zero",
    };
    format!(
        "feature {index} has the value {}, which is not a finite number; {remedy}",
        quoted(value)
    )
}

pub(crate) struct Sparse {
    text: Text,
    /// Whether the first line had a label.
    labelled: Option<bool>,
}

impl Sparse {
    pub(crate) fn new(text: Text) -> Self {
        Self { text, labelled: None }
    }
}

impl Format for Sparse {
    fn read(&mut self, amount: Amount, cx: &Context) -> Result<Table> {
        let Self { text, labelled } = self;
        let mut rows = CsrBuilder::new();
        let mut labels = ColumnBuilder::new("label");
        let mut lines = Lines::default();
        let mut block = Block::default();
        let mut bytes = 0;
        let mut numeric = 0;
        let mut first_word = None;
        while !amount.is_met(lines.rows(), bytes) && text.next_lines(&mut block)? {
            cx.check()?;
            bytes += block.text.len();
            for (line, row) in content(&block.text, block.line) {
                let mut words = row.split_ascii_whitespace().peekable();
                let label = words.next_if(|word| !word.contains(':'));
                if *labelled.get_or_insert(label.is_some()) != label.is_some() {
                    return Err(
                        text.error(line, "only some lines start with a label; give each one")
                    );
                }
                if let Some(label) = label {
                    if label.contains(',') {
                        let remedy = "a row has one label, and a number has a decimal point";
                        return Err(
                            text.error(line, format!("the label is {}; {remedy}", quoted(label)))
                        );
                    }
                    match label.parse::<f64>() {
                        Ok(_) => numeric += 1,
                        Err(_) => _ = first_word.get_or_insert_with(|| (line, quoted(label))),
                    }
                    labels.push(label);
                }
                words.next_if(|word| word.starts_with("qid:"));
                rows.push(words).map_err(|problem| text.error(line, problem))?;
                lines.push(line);
            }
        }
        if let Some((line, label)) = first_word.filter(|_| numeric * 2 >= lines.rows()) {
            let problem =
                format!("the label {label} is not a number as the others are; correct it");
            return Err(text.error(line, problem));
        }
        let table =
            Table::sparse(rows.finish()?, (*labelled == Some(true)).then(|| labels.finish()))?;
        let file = Some(text.name().into());
        let notes = vec!["LIBSVM's sparse format".into()];
        Ok(table.read_from(Origin { file, notes, ..Origin::default() }, lines))
    }
}
