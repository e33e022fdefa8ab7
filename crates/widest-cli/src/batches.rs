//! Reads a file's next rows while the last are being worked on.

use std::path::Path;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use widest::data::Table;
use widest::{Context, Result};
use widest_formats::Reader;

/// How soon a wait for input notices Ctrl-C.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The batches of a file. A thread of their own reads them, since a pipe may never answer.
pub(crate) fn read_ahead(
    reader: Reader,
    path: &Path,
    cx: &Context,
) -> impl Iterator<Item = Result<Table>> + use<> {
    let (sender, receiver) = sync_channel(0);
    let path = path.to_owned();
    let cx = cx.clone();
    let mut thread = Some(std::thread::spawn(move || match reader.batches(path) {
        Ok(mut batches) => _ = batches.try_for_each(|batch| sender.send(batch).ok()),
        Err(error) => _ = sender.send(Err(error)),
    }));
    std::iter::from_fn(move || {
        while cx.check().is_ok() {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Ok(batch) => return Some(batch),
                Err(RecvTimeoutError::Timeout) => {}
                // A reader that died must not pass for the end of the file.
                Err(RecvTimeoutError::Disconnected) => {
                    return thread
                        .take()?
                        .join()
                        .err()
                        .map(|panic| std::panic::resume_unwind(panic));
                }
            }
        }
        cx.check().err().map(Err)
    })
}
