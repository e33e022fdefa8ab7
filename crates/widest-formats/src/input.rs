//! A file's bytes, decompressed as they are read.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use widest::{Error, Result};

use crate::compression::{self, Stream};
use crate::limits::check_expansion;

/// Enough bytes to tell every format by.
const SIGNATURE: usize = 8;

pub(crate) struct Input {
    pub(crate) name: String,
    stream: Stream,
    /// The first bytes, which have not been given out yet.
    start: Vec<u8>,
    compressed: bool,
    /// The file's size, or 0 for a pipe.
    size: u64,
    /// The bytes taken from the file, and those that they expanded to.
    taken: Arc<AtomicU64>,
    expanded: u64,
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| _ = self.1.fetch_add(count as u64, Ordering::Relaxed))
    }
}

impl Input {
    /// Opens a file, or standard input if `path` is `-`.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::new("standard input".into(), io::stdin(), 0);
        }
        let file = File::open(path).map_err(|error| Error::io(path, &error))?;
        let size = file.metadata().ok().filter(|found| found.is_file()).map_or(0, |f| f.len());
        Self::new(path.display().to_string(), file, size)
    }

    pub(crate) fn of_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len() as u64;
        Self::new(name.into(), Cursor::new(bytes), size)
    }

    fn new(name: String, file: impl Read + Send + 'static, size: u64) -> Result<Self> {
        let taken = Arc::new(AtomicU64::new(0));
        let stream = Box::new(Counted(file, taken.clone()));
        let mut input =
            Self { name, stream, start: Vec::new(), compressed: false, size, taken, expanded: 0 };
        let mut head = Vec::new();
        if !input.read(compression::HEAD, &mut head)? {
            // A terminal would wait for its end of input a second time.
            input.stream = Box::new(io::empty());
        }
        let decoder = compression::decoder(&head);
        input.stream = Box::new(Cursor::new(head).chain(input.stream));
        input.expanded = 0;
        if let Some(decoder) = decoder {
            input.stream = decoder(input.stream).map_err(|error| damaged(&input.name, &error))?;
            input.compressed = true;
        }
        let mut start = Vec::new();
        input.read(SIGNATURE, &mut start)?;
        Ok(Self { start, ..input })
    }

    pub(crate) fn starts_with(&self, signature: &[u8]) -> bool {
        self.start.starts_with(signature)
    }

    /// The number of bytes, if it is known before they are read.
    pub(crate) fn length(&self) -> Option<u64> {
        (!self.compressed && self.size > 0).then_some(self.size)
    }

    /// The file's size as it is stored, or as much of it as is known.
    pub(crate) fn stored(&self) -> u64 {
        self.size.max(self.taken.load(Ordering::Relaxed))
    }

    /// Adds the next `count` bytes to `bytes`. It returns false if the file ended before them.
    pub(crate) fn read(&mut self, count: usize, bytes: &mut Vec<u8>) -> Result<bool> {
        bytes.append(&mut self.start);
        bytes.reserve(count);
        let read = self.stream.by_ref().take(count as u64).read_to_end(bytes);
        let found = read.map_err(|error| match self.compressed {
            true => damaged(&self.name, &error),
            false => Error::io(&self.name, &error),
        })?;
        self.expanded += found as u64;
        check_expansion(&self.name, self.stored(), self.expanded)?;
        Ok(found == count)
    }

    /// All the bytes, for a format that is not read from start to end.
    #[cfg(any(feature = "parquet", feature = "spreadsheets"))]
    pub(crate) fn read_all(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while self.read(1 << 20, &mut bytes)? {}
        Ok(bytes)
    }
}

fn damaged(name: &str, error: &dyn std::error::Error) -> Error {
    Error::Input(format!("{name} cannot be decompressed ({error}); it is damaged or was cut short"))
}
