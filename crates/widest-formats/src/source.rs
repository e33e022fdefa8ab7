//! From a file's bytes to its text.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;
use widest::{Error, Result};

/// A compressed file may expand this many times, or to `ALWAYS_ALLOWED` bytes if that is more.
const MAX_EXPANSION: usize = 1000;
const ALWAYS_ALLOWED: usize = 256 << 20;
/// The bytes that the encoding is judged by, counted from the first that is not ASCII.
const ENCODING_SAMPLE: usize = 1 << 20;

/// A file's text, in which every line ends in `\n` or `\r\n`.
pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    /// The encoding's name, unless it is UTF-8.
    pub(crate) encoding: Option<&'static str>,
}

impl Source {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            let mut bytes = Vec::new();
            std::io::stdin().read_to_end(&mut bytes).map_err(|error| Error::io(path, &error))?;
            return Self::new("standard input".into(), bytes);
        }
        let bytes = std::fs::read(path).map_err(|error| Error::io(path, &error))?;
        Self::new(path.display().to_string(), bytes)
    }

    pub(crate) fn new(name: String, bytes: Vec<u8>) -> Result<Self> {
        let bytes = decompress(&name, bytes)?;
        let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
        let sample = bytes.len().min(Encoding::ascii_valid_up_to(&bytes) + ENCODING_SAMPLE);
        detector.feed(&bytes[..sample], sample == bytes.len());
        let (text, encoding, _) = detector.guess(None, Utf8Detection::Allow).decode(&bytes);
        let mut text = Cow::into_owned(text);
        if let Some(kind) = other_format(&text) {
            let remedy = "widest reads CSV, TSV and LIBSVM's sparse format, so save it as CSV";
            return Err(Error::Input(format!("{name} is {kind}; {remedy}")));
        }
        if text.matches('\r').count() > 2 * text.matches('\n').count() {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        // DOS programs end a file with this mark.
        text.truncate(text.trim_end_matches('\u{1a}').len());
        let encoding = (encoding != encoding_rs::UTF_8).then(|| encoding.name());
        Ok(Self { name, text, encoding })
    }

    /// An error about a line, counted from 1.
    pub(crate) fn error(&self, line: usize, problem: impl std::fmt::Display) -> Error {
        Error::Input(format!("{}, line {line}: {problem}", self.name))
    }

    pub(crate) fn no_rows(&self) -> Error {
        Error::Input(format!("{} has no rows of data", self.name))
    }
}

fn decompress(name: &str, bytes: Vec<u8>) -> Result<Vec<u8>> {
    let limit = ALWAYS_ALLOWED.max(bytes.len().saturating_mul(MAX_EXPANSION));
    let mut expanded = Vec::new();
    let result = match niffler::get_reader(Box::new(&bytes[..])) {
        Ok((_, niffler::Format::No)) | Err(niffler::Error::FileTooShort) => None,
        Ok((reader, _)) => Some(reader.take(limit as u64 + 1).read_to_end(&mut expanded)),
        Err(error) => Some(Err(std::io::Error::other(error))),
    };
    match result {
        None => Ok(bytes),
        Some(Ok(size)) if size <= limit => Ok(expanded),
        Some(Ok(_)) => Err(Error::Input(format!(
            "{name} expands to more than {MAX_EXPANSION} times its size; decompress it first"
        ))),
        Some(Err(error)) => Err(Error::Input(format!(
            "{name} cannot be decompressed ({error}); it is damaged or was cut short"
        ))),
    }
}

/// What a file is, if it is plainly not one that can be read.
fn other_format(text: &str) -> Option<&'static str> {
    let mut lines = text.lines().map(str::trim);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with('%'))?;
    let starts = |prefixes: &[&str]| {
        let has = |p: &&str| first.get(..p.len()).is_some_and(|s| s.eq_ignore_ascii_case(p));
        prefixes.iter().any(has)
    };
    let binary = text.contains('\0');
    match () {
        () if binary && starts(&["PK\u{3}\u{4}"]) => Some("a spreadsheet or a zip archive"),
        () if binary && starts(&["PAR1"]) => Some("a Parquet file"),
        () if binary => Some("a binary file, or UTF-16 text without a byte-order mark"),
        () if starts(&["@relation"]) => Some("an ARFF file"),
        () if starts(&["{\"", "[{", "[["]) || matches!(first, "{" | "[") => Some("JSON"),
        () if starts(&["<!doctype", "<html", "<?xml"]) => Some("HTML or XML"),
        () => None,
    }
}
