//! Reading a model's file, and replacing any file safely.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// What `decode` makes of a file. Its complaints name the file.
pub(crate) fn read_file<T>(path: &Path, decode: fn(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(path, &error))?;
    decode(&bytes).map_err(|error| match error {
        Error::Model(cause) => Error::Model(format!("{}: {cause}", path.display())),
        other => other,
    })
}

/// What an output's path leads to.
#[derive(Debug, PartialEq, Eq)]
pub enum Destination {
    /// A file that the process was started with, such as `/dev/stdout`, by its number.
    Descriptor(u32),
    /// A device or a pipe.
    Device,
    /// A file to replace or create, at the end of any links.
    File(PathBuf),
}

impl Destination {
    /// Refuses a file that is protected against writing, which a rename would replace even so.
    pub fn of(path: &Path) -> io::Result<Self> {
        /// As many as Linux follows.
        const MAX_LINKS: usize = 40;
        let mut target = path.to_owned();
        for _ in 0..MAX_LINKS {
            if let Some(number) = descriptor(&target) {
                return Ok(Self::Descriptor(number));
            }
            let Ok(next) = target.read_link() else { break };
            target = folder_of(&target).join(next);
        }
        match path.metadata() {
            Ok(existing) if !existing.is_file() => return Ok(Self::Device),
            Ok(existing) if existing.permissions().readonly() => {
                let problem = "it is read-only; choose another name, or make it writable";
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
            }
            Ok(_) => drop(File::options().write(true).open(path)?),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
        Ok(Self::File(target))
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The number in a path such as `/dev/fd/3` or `/proc/self/fd/3`.
fn descriptor(path: &Path) -> Option<u32> {
    let number = path.file_name()?.to_str()?.parse().ok()?;
    (folder_of(path).canonicalize().ok()? == Path::new("/dev/fd").canonicalize().ok()?)
        .then_some(number)
}

/// Writes a file so that `path` holds either its old content or all of the new. A pipe, a device
/// or a descriptor cannot be replaced, and is added to.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    write_to(path, Box::new(write))
}

type Writer<'a> = Box<dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a>;

/// Not generic, so that it is compiled once.
fn write_to(path: &Path, write: Writer) -> Result<()> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|()| out.flush())
    };
    let written = Destination::of(path).and_then(|destination| match destination {
        // Opened anew, these would not share their position with what the process prints.
        Destination::Descriptor(1) => buffered(&mut io::stdout()),
        Destination::Descriptor(2) => buffered(&mut io::stderr()),
        Destination::Descriptor(_) => buffered(&mut File::options().append(true).open(path)?),
        Destination::Device => buffered(&mut File::create(path)?),
        Destination::File(target) => {
            let mut file = tempfile::Builder::new()
                .make_in(folder_of(&target), |name| File::create_new(name))?;
            buffered(&mut file)?;
            // Some file systems report a full disk only now, while the old file can be spared.
            if let Ok(old) = target.metadata() {
                _ = file.as_file().set_permissions(old.permissions());
                file.as_file().sync_data()?;
            }
            file.persist(&target).map(drop).map_err(|failure| failure.error)
        }
    });
    written.map_err(|error| Error::io(path, &error))
}
