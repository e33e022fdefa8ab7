//! Standard output, standard error and output files.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use widest::Error;
use widest::internal::write_atomically;

use crate::failure::{Failure, Outcome};
use crate::interrupt;

/// Endings that would make another program misread what we write.
const FOREIGN: [&str; 7] = ["xlsx", "xls", "ods", "parquet", "pdf", "docx", "png"];

/// Prints a line of results. Unlike `println!`, it does not panic on a closed pipe.
pub(crate) fn print(line: impl Display) -> Outcome {
    to_stdout(|out| writeln!(out, "{line}"))
}

/// Prints a line to standard error.
pub(crate) fn note(line: impl Display) {
    // There is nowhere left to report a failure.
    let _ = writeln!(io::stderr(), "{line}");
}

pub(crate) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Outcome {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = write(&mut out).and_then(|()| out.flush());
    Ok(written.map_err(|error| Error::io("standard output", &error))?)
}

/// Replaces the file whole or not at all.
pub(crate) fn to_file(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Outcome {
    // A pipe can block for ever, and has no temporary file to clean up.
    if is_stream(path) {
        return Ok(write_atomically(path, write)?);
    }
    Ok(interrupt::shielded(|| write_atomically(path, write))?)
}

/// Writes to a file, or else to standard output, while the work that may fail goes on. A failure
/// of either kind leaves a file as it was.
pub(crate) fn streamed(
    path: Option<&Path>,
    work: impl FnOnce(&mut dyn Write) -> Outcome<io::Result<()>>,
) -> Outcome {
    let mut failure = None;
    let write = |out: &mut dyn Write| {
        work(out).unwrap_or_else(|found| {
            failure = Some(found);
            Err(io::ErrorKind::Other.into())
        })
    };
    let written = match path {
        Some(path) => to_file(path, write),
        None => to_stdout(write),
    };
    failure.map_or(written, Err)
}

fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Refuses, before any long work, outputs that cannot be written, that would replace an input,
/// or that would replace each other.
pub(crate) fn check_paths(outputs: &[&Path], inputs: &[&Path]) -> Outcome {
    let inputs: Vec<_> = inputs.iter().filter_map(|input| input.canonicalize().ok()).collect();
    let mut taken = Vec::new();
    for &path in outputs.iter().filter(|path| !is_stream(path)) {
        let refuse = |why: &str| Failure::usage(format!("cannot write {}: {why}", path.display()));
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        let name = path.file_name().filter(|_| !names_a_folder && !path.is_dir());
        let name = name.ok_or_else(|| refuse("it is a folder; name a file in it"))?;
        if path.extension().is_some_and(|own| FOREIGN.iter().any(|e| own.eq_ignore_ascii_case(e))) {
            return Err(refuse("widest does not write that format; see --help for this flag's"));
        }
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(".".as_ref());
        let folder = folder.canonicalize().map_err(|_| refuse("its folder does not exist"))?;
        let target = path.canonicalize().unwrap_or_else(|_| folder.join(name));
        if inputs.contains(&target) {
            return Err(refuse("it is also an input; choose another name"));
        }
        if taken.contains(&target) {
            return Err(refuse("two outputs have that name; choose another for one of them"));
        }
        tempfile::tempfile_in(target.parent().unwrap_or(&folder))
            .map_err(|error| refuse(&error.kind().to_string()))?;
        taken.push(target);
    }
    Ok(())
}
