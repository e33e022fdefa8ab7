//! A file of finished scores, from which a search resumes.
//!
//! It is a header line, then a line for each piece of work: a CRC-32 and JSON. Lines are only ever
//! appended, so a process that dies can spoil none but the last.
//!
//! The header stands for what the user gave. A line's key stands for all that its scores depend
//! on, so a version that prepares or splits in another way opens the file, and does that work anew.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::compute::lock;
use crate::learn::{Fingerprint, Memo};
use crate::{Error, Result};

const MARK: &str = "widest checkpoint";
const FORMAT: u32 = 1;

/// An open checkpoint, which no other process can open meanwhile.
pub(crate) struct Checkpoint {
    path: PathBuf,
    file: Mutex<File>,
    /// Of the prepared data. Every key starts from it.
    pub(super) prepared: Fingerprint,
    /// What earlier runs finished.
    finished: HashMap<u64, serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    work: u64,
    result: T,
}

impl Checkpoint {
    /// Starts the file, or reads it if it is from the `data` and `settings` with these fingerprints.
    pub(crate) fn open(
        path: &Path,
        [Fingerprint(data), Fingerprint(settings)]: [Fingerprint; 2],
        prepared: Fingerprint,
    ) -> Result<Self> {
        let io = |error: std::io::Error| Error::io(path, &error);
        let refuse = |why: &str| {
            let path = path.display();
            Error::Input(format!("cannot use {path} as the checkpoint: {why}"))
        };
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(refuse("it is not a regular file"));
        }
        // Not opened to append: Windows would then refuse to cut off a spoilt last line.
        let opened = File::options().read(true).write(true).create(true).truncate(false).open(path);
        let mut file = opened.map_err(io)?;
        // A file system without locks is no reason to go without a checkpoint.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(refuse("another search is using it"));
        }

        let header = format!("{MARK}\t{FORMAT}\t{data:016x}\t{settings:016x}\n");
        let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
        reader.by_ref().take(256).read_until(b'\n', &mut line).map_err(io)?;
        if !header.as_bytes().starts_with(&line) {
            let mut fields = line.split(|&byte| byte == b'\t').zip(header.split('\t'));
            let origin = match fields.position(|(found, expected)| found != expected.as_bytes()) {
                Some(0) => return Err(refuse("it is some other file; choose another name")),
                Some(1) => "a later version of widest",
                Some(2) => "other data",
                _ => "other settings",
            };
            let remedy = "to start afresh, remove it or choose another name";
            return Err(refuse(&format!("it was made with {origin}; {remedy}")));
        }

        let mut sound = if line == header.as_bytes() { line.len() } else { 0 };
        let mut finished = HashMap::new();
        loop {
            line.clear();
            reader.read_until(b'\n', &mut line).map_err(io)?;
            let Some(Line { work, result }) = parse(&line) else { break };
            finished.insert(work, result);
            sound += line.len();
        }
        file.set_len(sound as u64).map_err(io)?;
        file.seek(SeekFrom::End(0)).map_err(io)?;
        if sound == 0 {
            file.write_all(header.as_bytes()).map_err(io)?;
        }
        Ok(Self { path: path.into(), file: Mutex::new(file), prepared, finished })
    }

    /// The result that an earlier run recorded for this work.
    pub(crate) fn recall<T: DeserializeOwned>(&self, Fingerprint(work): Fingerprint) -> Option<T> {
        T::deserialize(self.finished.get(&work)?).ok()
    }

    /// Adds a result to the file.
    pub(crate) fn record(
        &self,
        Fingerprint(work): Fingerprint,
        result: impl Serialize,
    ) -> Result<()> {
        let write = || {
            let json = serde_json::to_string(&Line { work, result })?;
            let line = format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
            lock(&self.file).write_all(line.as_bytes())
        };
        write().map_err(|error| Error::io(&self.path, &error))
    }
}

impl Memo for Checkpoint {
    fn recall(&self, key: u64) -> Option<serde_json::Value> {
        Self::recall(self, self.prepared.word(key))
    }

    fn record(&self, key: u64, result: serde_json::Value) -> Result<()> {
        Self::record(self, self.prepared.word(key), result)
    }
}

fn parse(line: &[u8]) -> Option<Line<serde_json::Value>> {
    let (sum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    let intact = u32::from_str_radix(sum, 16) == Ok(crc32fast::hash(json.as_bytes()));
    serde_json::from_str(json).ok().filter(|_| intact)
}
