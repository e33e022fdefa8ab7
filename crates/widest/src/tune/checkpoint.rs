//! A file of finished scores, from which a search resumes.
//!
//! It is a header line, then a line for each piece of work: a CRC-32 and JSON. Lines are only ever
//! appended, so a process that dies can spoil none but the last.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::compute::lock;
use crate::learn::Split;
use crate::{Error, Features, Result};

const MARK: &str = "widest checkpoint";

/// An open checkpoint, which no other process can open meanwhile.
pub(crate) struct Checkpoint {
    path: PathBuf,
    file: Mutex<File>,
    /// What earlier runs finished.
    finished: HashMap<u64, serde_json::Value>,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    work: u64,
    result: T,
}

pub(crate) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Checkpoint {
    /// Starts the file, or reads it if it is from the `data` and `settings` with these fingerprints.
    pub(crate) fn open(path: &Path, data: u64, settings: u64) -> Result<Self> {
        let io = |error: std::io::Error| Error::io(path, &error);
        let refuse = |why: &str| {
            let path = path.display();
            Error::Input(format!("cannot use {path} as the checkpoint: {why}"))
        };
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(refuse("it is not a regular file"));
        }
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(io)?;
        // A file system without locks is no reason to go without a checkpoint.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(refuse("another search is using it"));
        }

        let version = env!("CARGO_PKG_VERSION");
        let header = format!("{MARK}\t{version}\t{data:016x}\t{settings:016x}\n");
        let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
        reader.by_ref().take(256).read_until(b'\n', &mut line).map_err(io)?;
        if !header.as_bytes().starts_with(&line) {
            let mut fields = line.split(|&byte| byte == b'\t').zip(header.split('\t'));
            let origin = match fields.position(|(found, own)| found != own.as_bytes()) {
                Some(0) => return Err(refuse("it is some other file; choose another name")),
                Some(1) => "another version of widest",
                Some(2) => "other data, or other columns or scaling",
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
        if sound == 0 {
            file.write_all(header.as_bytes()).map_err(io)?;
        }
        Ok(Self { path: path.into(), file: Mutex::new(file), finished })
    }

    /// The result that an earlier run recorded for this work.
    pub(crate) fn recall<T: DeserializeOwned>(&self, work: u64) -> Option<T> {
        T::deserialize(self.finished.get(&work)?).ok()
    }

    /// Adds a result to the file.
    pub(crate) fn record(&self, work: u64, result: impl Serialize) -> Result<()> {
        let write = || {
            let json = serde_json::to_string(&Line { work, result })?;
            let line = format!("{:08x} {json}\n", crc32fast::hash(json.as_bytes()));
            lock(&self.file).write_all(line.as_bytes())
        };
        write().map_err(|error| Error::io(&self.path, &error))
    }
}

fn parse(line: &[u8]) -> Option<Line<serde_json::Value>> {
    let (sum, json) = str::from_utf8(line).ok()?.strip_suffix('\n')?.split_once(' ')?;
    let intact = u32::from_str_radix(sum, 16) == Ok(crc32fast::hash(json.as_bytes()));
    serde_json::from_str(json).ok().filter(|_| intact)
}

impl Dataset<'_> {
    /// Of all the rows that a search can see.
    pub(crate) fn fingerprint(&self) -> Result<u64> {
        let mut hasher = DefaultHasher::new();
        let mut add = |features: &Features| {
            for row in 0..features.rows() {
                features.row(row).for_each_nonzero(|column, value| {
                    (row, column, value.to_bits()).hash(&mut hasher);
                });
            }
        };
        let fold = self.fold(&Split::new(self.all_rows(), self.validation.clone().collect()))?;
        add(fold.train.features());
        add(&fold.test);
        let (labels, seen) = (&self.labels, self.rows.max(self.validation.end));
        (self.rows, &labels.codes[..seen]).hash(&mut hasher);
        labels.groups.as_ref().map(|groups| &groups[..seen]).hash(&mut hasher);
        labels.weights.iter().flat_map(|all| &all[..seen]).for_each(|weight| {
            weight.to_bits().hash(&mut hasher);
        });
        Ok(hasher.finish())
    }
}
