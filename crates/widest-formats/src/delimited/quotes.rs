//! Finds the quoted cells of delimited text without reading the others.

use memchr::{memchr, memchr2, memrchr};

/// How a line is cut into cells.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) quoting: bool,
    /// Whether a quote inside a quoted cell may be written `\"`, as MySQL and R do.
    pub(super) backslash: bool,
}

/// A cell that starts with a quote.
struct QuotedCell {
    start: usize,
    /// The position after the quote that closes it.
    end: Option<usize>,
    /// Whether the cell ends there too.
    well_formed: bool,
    multiline: bool,
}

impl Dialect {
    pub(super) fn of(separator: u8, quoting: bool) -> Self {
        Self { separator, quoting, backslash: false }
    }

    /// The way that `text` is quoted. Unless it is `complete`, it may end within a cell.
    pub(super) fn detect(text: &str, separator: u8, complete: bool) -> Self {
        let standard = Self::of(separator, true);
        let escaped = Self { backslash: true, ..standard };
        let suits = |dialect: Self| {
            dialect.cells(text).all(|cell| cell.well_formed || (cell.end.is_none() && !complete))
        };
        match () {
            () if suits(standard) => standard,
            () if text.contains("\\\"") && suits(escaped) => escaped,
            // Many programs write tab-separated text without any quoting.
            () => Self::of(separator, separator != b'\t'),
        }
    }

    #[inline]
    pub(super) fn ends_cell(self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    fn closing_quote(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        loop {
            at += memchr2(b'"', if self.backslash { b'\\' } else { b'"' }, bytes.get(at..)?)?;
            if bytes[at] == b'"' && bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    fn cells(self, text: &str) -> impl Iterator<Item = QuotedCell> {
        let bytes = text.as_bytes();
        let mut at = if self.quoting { 0 } else { text.len() };
        std::iter::from_fn(move || {
            let start = loop {
                let quote = at + memchr(b'"', &bytes[at..])?;
                at = quote + 1;
                if quote == 0 || self.ends_cell(bytes[quote - 1]) {
                    break quote;
                }
            };
            let end = self.closing_quote(bytes, at).map(|quote| quote + 1);
            let (inside, after) = bytes[start..].split_at(end.unwrap_or(bytes.len()) - start);
            let next = after.iter().find(|&&byte| byte != b' ' || byte == self.separator);
            let well_formed = end.is_some() && next.is_none_or(|&byte| self.ends_cell(byte));
            let multiline = memchr(b'\n', inside).is_some();
            // A stray quote must not hide the rows after it.
            if well_formed || !multiline || end.is_none() {
                at = start + inside.len();
            }
            Some(QuotedCell { start, end, well_formed, multiline })
        })
    }

    pub(super) fn has_quotes(self, text: &str) -> bool {
        self.cells(text).next().is_some()
    }

    /// Whether every quote that opens a cell is closed at the cell's end.
    pub(super) fn is_well_formed(self, text: &str) -> bool {
        self.cells(text).all(|cell| cell.well_formed)
    }

    /// Whether a stray quote has swallowed a line end.
    pub(super) fn is_broken(self, row: &str) -> bool {
        self.cells(row).any(|cell| cell.multiline && !cell.well_formed)
    }

    /// The length of the rows that end within `text`.
    pub(super) fn whole_rows(self, text: &str) -> usize {
        let lines = &text[..crate::text::whole_lines(text)];
        let mut length = 0;
        let mut outside = 0;
        for cell in self.cells(lines).filter(|c| c.multiline && (c.well_formed || c.end.is_none()))
        {
            let last = memrchr(b'\n', &lines.as_bytes()[outside..cell.start]);
            length = last.map_or(length, |last| outside + last + 1);
            let Some(end) = cell.end else { return length };
            outside = end;
        }
        lines.len()
    }
}
