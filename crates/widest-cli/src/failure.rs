//! How a command fails: its message and exit code.

use std::io::ErrorKind;

use widest::Error;

use crate::output;

const OTHER: u8 = 1;
pub(crate) const BAD_INPUT: u8 = 2;
pub(crate) const INTERRUPTED: u8 = 130;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) struct Failure(Error);

impl Failure {
    /// A mistake in the arguments.
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self(Error::Parameter(message.into()))
    }

    /// Tells the user, and returns the exit code.
    pub(crate) fn announce(&self) -> u8 {
        let code = match &self.0 {
            Error::Cancelled => return INTERRUPTED,
            Error::Io { kind: ErrorKind::BrokenPipe, .. } => return 0,
            Error::Input(_) | Error::Parameter(_) | Error::Model(_) | Error::Numerical(_) => {
                BAD_INPUT
            }
            Error::Io { kind, .. } if blames_the_input(*kind) => BAD_INPUT,
            _ => OTHER,
        };
        output::note(format_args!("error: {}", self.0));
        code
    }
}

/// A wrong path or a damaged archive is the caller's to fix; a full disk is not.
fn blames_the_input(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        NotFound
            | PermissionDenied
            | IsADirectory
            | NotADirectory
            | InvalidFilename
            | InvalidInput
            | InvalidData
            | UnexpectedEof
    )
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error)
    }
}
