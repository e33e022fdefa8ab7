//! Standard output, standard error and output files.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use same_file::Handle;
use widest::Error;
use widest::internal::{Destination, write_atomically};

use crate::failure::{Failure, Outcome};
use crate::interrupt;

/// Endings that would make another program misread what we write.
const FOREIGN: [&str; 8] = ["xlsx", "xlsb", "xls", "ods", "parquet", "pdf", "docx", "png"];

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
    if !matches!(Destination::of(path), Ok(Destination::File(_))) {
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

pub(crate) fn is_stdout(path: &Path) -> bool {
    matches!(Destination::of(path), Ok(Destination::Descriptor(1)))
}

/// What tells a plain file from all others, under any name. Opening a pipe could block.
fn identity(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok())?
}

/// Whether `output` is a plain file among the `inputs`, of which `-` is standard input.
fn is_input(output: Option<Handle>, inputs: &[&Path]) -> bool {
    let of_input = |&path: &&Path| if path == "-" { Handle::stdin().ok() } else { identity(path) };
    output.is_some_and(|output| {
        output.as_file().metadata().is_ok_and(|found| found.is_file())
            && inputs.iter().filter_map(of_input).any(|input| input == output)
    })
}

/// Refuses to print into an input, as `>> DATA` would.
pub(crate) fn check_stdout(inputs: &[&Path]) -> Outcome {
    if is_input(Handle::stdout().ok(), inputs) {
        return Err(Failure::usage("standard output is also an input; send it to another file"));
    }
    Ok(())
}

/// Refuses, before any long work, outputs that cannot be written, that would replace an input,
/// or that would replace each other.
pub(crate) fn check_paths(outputs: &[&Path], inputs: &[&Path]) -> Outcome {
    let mut taken = Vec::new();
    for &path in outputs {
        let refuse = |why: &str| Failure::usage(format!("cannot write {}: {why}", path.display()));
        let names_a_folder = path.to_string_lossy().ends_with(std::path::is_separator);
        if names_a_folder || path.is_dir() || path.file_name().is_none() {
            return Err(refuse("it is a folder; name a file in it"));
        }
        if is_input(identity(path), inputs) {
            return Err(refuse("it is also an input; choose another name"));
        }
        let destination = Destination::of(path).map_err(|error| refuse(&error.to_string()))?;
        let Destination::File(target) = destination else { continue };
        let ending = path.extension().unwrap_or_default();
        if FOREIGN.iter().any(|foreign| ending.eq_ignore_ascii_case(foreign)) {
            return Err(refuse("widest does not write that format; see --help for this flag's"));
        }
        let folder = Path::new(".").join(target.parent().unwrap_or(&target));
        let folder = folder.canonicalize().map_err(|_| refuse("its folder does not exist"))?;
        let target = folder.join(target.file_name().unwrap_or_default());
        if taken.contains(&target) {
            return Err(refuse("two outputs have that name; choose another for one of them"));
        }
        tempfile::tempfile_in(folder).map_err(|error| refuse(&error.kind().to_string()))?;
        taken.push(target);
    }
    Ok(())
}
