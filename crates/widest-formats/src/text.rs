//! From a file's bytes to its text, a block of lines at a time.

use std::fmt::Display;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult};
use memchr::{memchr, memchr_iter};
use widest::{Error, Result};

use crate::input::Input;
use crate::limits::MAX_LINE;

/// The bytes that are read at once. A block of about this size stays in the processor's cache.
pub(crate) const BLOCK: usize = 256 << 10;
/// The bytes that the layout is judged by, and the encoding from the first that is not ASCII.
const SAMPLE: usize = 1 << 20;
/// The layout needs some rows, however long they are.
const SAMPLE_LINES: usize = 8;

/// A file's text, in which every line ends in `\n` or `\r\n`.
pub(crate) struct Text {
    pub(crate) input: Input,
    bytes: Vec<u8>,
    /// `None` while all is ASCII.
    decoder: Option<Decoder>,
    /// Whether lines end in `\r` alone, once a line has ended.
    ends_lines_in_cr: Option<bool>,
    after_cr: bool,
    tabs_are_spaces: bool,
    /// The text that has not been given out, and the line that it starts on.
    pending: String,
    line: usize,
    ended: bool,
}

/// Whole rows of text.
#[derive(Default)]
pub(crate) struct Block {
    pub(crate) text: String,
    /// The line that it starts on, from 1.
    pub(crate) line: usize,
}

impl Block {
    pub(crate) fn lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (self.line..).zip(self.text.lines())
    }
}

/// The length of the lines that have ended.
pub(crate) fn whole_lines(text: &str) -> usize {
    text.rfind('\n').map_or(0, |last| last + 1)
}

pub(crate) fn line_ends(text: &str) -> usize {
    memchr_iter(b'\n', text.as_bytes()).count()
}

/// An error about a line, counted from 1.
pub(crate) fn line_error(name: &str, line: usize, problem: impl Display) -> Error {
    Error::Input(format!("{name}, line {line}: {problem}"))
}

pub(crate) fn no_rows(name: &str) -> Error {
    Error::Input(format!("{name} has no rows of data"))
}

impl Text {
    pub(crate) fn new(input: Input) -> Result<Self> {
        let mut text = Self {
            input,
            bytes: Vec::new(),
            decoder: None,
            ends_lines_in_cr: None,
            after_cr: false,
            tabs_are_spaces: false,
            pending: String::new(),
            line: 1,
            ended: false,
        };
        text.fill(SAMPLE)?;
        while !text.ended && line_ends(&text.pending) < SAMPLE_LINES {
            if text.pending.len() > MAX_LINE {
                return if text.head().is_empty() { Err(text.too_long()) } else { Ok(text) };
            }
            text.fill((2 * text.pending.len()).min(MAX_LINE + 1))?;
        }
        Ok(text)
    }

    pub(crate) fn name(&self) -> &str {
        &self.input.name
    }

    /// The line that the next block starts on.
    pub(crate) fn line(&self) -> usize {
        self.line
    }

    pub(crate) fn error(&self, line: usize, problem: impl Display) -> Error {
        line_error(self.name(), line, problem)
    }

    /// A note of the encoding, unless it is UTF-8.
    pub(crate) fn encoding_note(&self) -> Option<String> {
        let encoding = self.decoder.as_ref()?.encoding();
        (encoding != encoding_rs::UTF_8).then(|| format!("the encoding is {}", encoding.name()))
    }

    /// The next lines, which stay to be read. At first they are a sample of the file.
    pub(crate) fn head(&self) -> &str {
        if self.ended { &self.pending } else { &self.pending[..whole_lines(&self.pending)] }
    }

    /// Whether [`Self::head`] reaches the file's end.
    pub(crate) fn is_complete(&self) -> bool {
        self.ended
    }

    /// Gives a space for every tab from here on.
    pub(crate) fn read_tabs_as_spaces(&mut self) {
        self.tabs_are_spaces = true;
        self.replace_tabs(0);
    }

    fn replace_tabs(&mut self, start: usize) {
        if self.tabs_are_spaces && self.pending[start..].contains('\t') {
            let spaced = self.pending[start..].replace('\t', " ");
            self.pending.replace_range(start.., &spaced);
        }
    }

    /// Passes over the first bytes of [`Self::head`].
    pub(crate) fn skip(&mut self, bytes: usize) {
        self.line += line_ends(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    /// Puts the next `size` bytes or so in `block`, or returns false at the end. `whole_rows` gives
    /// the length of the rows that end within a text.
    pub(crate) fn next_block(
        &mut self,
        block: &mut Block,
        mut size: usize,
        whole_rows: impl Fn(&str) -> usize,
    ) -> Result<bool> {
        let length = loop {
            self.fill(size)?;
            match if self.ended { self.pending.len() } else { whole_rows(&self.pending) } {
                0 if self.ended => return Ok(false),
                0 if self.pending.len() > MAX_LINE => return Err(self.too_long()),
                0 => size = (2 * self.pending.len()).min(MAX_LINE + 1),
                length => break length,
            }
        };
        block.text.clear();
        block.text.push_str(&self.pending[length..]);
        self.pending.truncate(length);
        std::mem::swap(&mut block.text, &mut self.pending);
        block.line = self.line;
        self.line += line_ends(&block.text);
        Ok(true)
    }

    /// Like [`Self::next_block`], where each line is a row.
    pub(crate) fn next_lines(&mut self, block: &mut Block) -> Result<bool> {
        self.next_block(block, BLOCK, whole_lines)
    }

    fn too_long(&self) -> Error {
        let problem = format!("this row is longer than the limit of {} MiB", MAX_LINE >> 20);
        self.error(self.line, format!("{problem}; is a line end or a closing quote missing?"))
    }

    fn fill(&mut self, size: usize) -> Result<()> {
        while !self.ended && self.pending.len() < size {
            let start = self.pending.len();
            self.decode()?;
            if memchr(0, &self.pending.as_bytes()[start..]).is_some() {
                let kind = "a binary file, or UTF-16 text without a byte-order mark";
                return Err(crate::unreadable(self.name(), kind));
            }
            self.normalise_line_ends(start);
            self.replace_tabs(start);
        }
        if self.ended {
            // DOS programs end a file with this mark.
            self.pending.truncate(self.pending.trim_end_matches('\u{1a}').len());
        }
        Ok(())
    }

    fn decode(&mut self) -> Result<()> {
        self.bytes.clear();
        self.ended = !self.input.read(BLOCK, &mut self.bytes)?;
        if self.decoder.is_none() && !self.bytes.is_ascii() {
            self.ended = self.ended || !self.input.read(SAMPLE, &mut self.bytes)?;
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&self.bytes, self.ended);
            self.decoder = Some(detector.guess(None, Utf8Detection::Allow).new_decoder());
        }
        let Some(decoder) = &mut self.decoder else {
            self.pending.push_str(std::str::from_utf8(&self.bytes).unwrap_or_default());
            return Ok(());
        };
        self.pending.reserve(decoder.max_utf8_buffer_length(self.bytes.len()).unwrap_or_default());
        let (result, _) = decoder.decode_to_string_without_replacement(
            &self.bytes,
            &mut self.pending,
            self.ended,
        );
        if result == DecoderResult::InputEmpty {
            return Ok(());
        }
        let encoding = decoder.encoding().name();
        let problem =
            format!("this is not {encoding}, as the text before it is; save the file as UTF-8");
        Err(self.error(self.line + line_ends(&self.pending), problem))
    }

    /// Makes the lines from `start` on end in `\n`, in a file that ends them in `\r`.
    fn normalise_line_ends(&mut self, start: usize) {
        let new = &self.pending[start..];
        if self.ends_lines_in_cr.is_none() && new.contains(['\r', '\n']) {
            self.ends_lines_in_cr =
                Some(memchr_iter(b'\r', new.as_bytes()).count() > 2 * line_ends(new));
        }
        if self.ends_lines_in_cr == Some(true) {
            let rest = new.strip_prefix('\n').filter(|_| self.after_cr).unwrap_or(new);
            let normalised = rest.replace("\r\n", "\n").replace('\r', "\n");
            self.after_cr = new.ends_with('\r');
            self.pending.replace_range(start.., &normalised);
        }
    }
}

/// The whole text of a file.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut text = Text::new(Input::open(path)?)?;
        text.fill(usize::MAX)?;
        Ok(Self { name: text.input.name, text: text.pending })
    }

    pub(crate) fn error(&self, line: usize, problem: impl Display) -> Error {
        line_error(&self.name, line, problem)
    }
}
