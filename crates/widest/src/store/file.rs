//! Reading a model's file, and replacing any file safely.

use std::io::Write;
use std::path::Path;

use crate::{Error, Result};

/// What `decode` makes of a file. Its complaints name the file.
pub(crate) fn read_file<T>(path: &Path, decode: fn(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(path, &error))?;
    decode(&bytes).map_err(|error| match error {
        Error::Model(cause) => Error::Model(format!("{}: {cause}", path.display())),
        other => other,
    })
}

/// Writes a file so that `path` holds either its old content or all of the new.
pub fn write_atomically(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>,
) -> Result<()> {
    let replace = || {
        // A device or a pipe cannot be replaced, and a link should keep pointing at the file.
        if path.metadata().is_ok_and(|existing| !existing.is_file()) {
            let mut stream = std::io::BufWriter::new(std::fs::File::create(path)?);
            return write(&mut stream).and_then(|()| stream.flush());
        }
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder =
            target.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut file =
            tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        let mut stream = std::io::BufWriter::new(&mut file);
        write(&mut stream).and_then(|()| stream.flush())?;
        drop(stream);
        // Some file systems report a full disk only now, while the old file can still be spared.
        if let Ok(old) = target.metadata() {
            _ = file.as_file().set_permissions(old.permissions());
            file.as_file().sync_data()?;
        }
        file.persist(&target).map(drop).map_err(|failure| failure.error)
    };
    replace().map_err(|error| Error::io(path, &error))
}
