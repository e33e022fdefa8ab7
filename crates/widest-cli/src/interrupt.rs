//! Ctrl-C.

use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use widest::Cancel;

use crate::failure::INTERRUPTED;

/// How long cancelled work has to return by itself. A read from a pipe never would.
const GRACE: Duration = Duration::from_millis(500);

static WRITING: Mutex<()> = Mutex::new(());

/// Makes Ctrl-C set the returned flag, and end the process if that is not enough.
pub(crate) fn watch() -> Cancel {
    static CANCEL: OnceLock<Cancel> = OnceLock::new();
    let install = || {
        let cancel = Cancel::default();
        let flag = cancel.clone();
        // Without a handler Ctrl-C still ends the process, so a failure here is harmless.
        let _ = ctrlc::set_handler(move || {
            flag.cancel();
            std::thread::sleep(GRACE);
            let _no_write_in_progress = WRITING.lock();
            std::process::exit(INTERRUPTED.into());
        });
        cancel
    };
    CANCEL.get_or_init(install).clone()
}

/// Runs `write` to its end despite Ctrl-C, so that it leaves no temporary file.
pub(crate) fn shielded<T>(write: impl FnOnce() -> T) -> T {
    let _writing = WRITING.lock();
    write()
}
