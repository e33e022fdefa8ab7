//! How a command fails: its message and exit code.

use std::io::ErrorKind;

use widest::Error;

use crate::output;

const OTHER: u8 = 1;
pub(crate) const BAD_INPUT: u8 = 2;
pub(crate) const INTERRUPTED: u8 = 130;

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

pub(crate) enum Failure {
    Error(Error),
    /// A panic, with its message and place.
    Bug(String),
}

impl Failure {
    /// A mistake in the arguments.
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Error(Error::Parameter(message.into()))
    }

    pub(crate) fn exit_code(&self) -> u8 {
        let Self::Error(error) = self else { return OTHER };
        match error {
            Error::Cancelled => INTERRUPTED,
            Error::Io { kind: ErrorKind::BrokenPipe, .. } => 0,
            Error::Input(_) | Error::Parameter(_) | Error::Model(_) | Error::Numerical(_) => {
                BAD_INPUT
            }
            Error::Io { kind, .. } if blames_the_input(*kind) => BAD_INPUT,
            _ => OTHER,
        }
    }

    /// Tells the user, unless it was Ctrl-C or a closed pipe, and returns the exit code.
    pub(crate) fn announce(&self) -> u8 {
        let code = self.exit_code();
        if matches!(code, OTHER | BAD_INPUT) {
            output::note(format_args!("error: {self}"));
        }
        code
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Error(error) => error.fmt(f),
            Self::Bug(panic) => write!(
                f,
                "widest {} has a bug ({panic}); please report it, with the command that you ran",
                env!("CARGO_PKG_VERSION")
            ),
        }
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
        Self::Error(error)
    }
}
