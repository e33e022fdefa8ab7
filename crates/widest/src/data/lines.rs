//! The line that each row of a table came from.

/// A line for each row, stored as runs of rows on successive lines.
#[derive(Clone, Debug, Default)]
pub struct Lines {
    /// The first row of each run, and its line.
    runs: Vec<(usize, usize)>,
    rows: usize,
}

impl Lines {
    /// Adds a row.
    #[inline]
    pub fn push(&mut self, line: usize) {
        self.push_run(line, 1);
    }

    /// Adds rows on successive lines.
    #[inline]
    pub fn push_run(&mut self, line: usize, rows: usize) {
        if self.runs.last().is_none_or(|&(row, first)| first + (self.rows - row) != line) {
            self.runs.push((self.rows, line));
        }
        self.rows += rows;
    }

    /// Adds the rows of `other`.
    pub fn append(&mut self, other: Self) {
        let ends = other.runs.iter().skip(1).map(|&(row, _)| row).chain([other.rows]);
        other.runs.iter().zip(ends).for_each(|(&(row, line), end)| self.push_run(line, end - row));
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    pub(super) fn get(&self, row: usize) -> Option<usize> {
        let run = self.runs.partition_point(|&(first, _)| first <= row).checked_sub(1)?;
        let (first, line) = self.runs[run];
        (row < self.rows).then(|| line + (row - first))
    }
}
