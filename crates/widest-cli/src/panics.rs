//! What the user sees of a panic: one line that asks for a report.

use std::panic::{AssertUnwindSafe, PanicHookInfo, catch_unwind};
use std::sync::{Mutex, PoisonError};

use crate::failure::{Failure, Outcome};

/// The first panic on any thread. Later ones are mostly its consequences.
static FIRST: Mutex<Option<String>> = Mutex::new(None);

/// Runs `work` with the process's panic messages silenced, and makes a panic its failure.
///
/// A library's panic on a damaged file is caught by the reader, whose error then stands.
pub(crate) fn caught(work: impl FnOnce() -> Outcome) -> Outcome {
    std::panic::set_hook(Box::new(record));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    let panic = FIRST.lock().unwrap_or_else(PoisonError::into_inner).take();
    match (outcome, panic) {
        (Ok(Ok(())), None) => Ok(()),
        (Ok(Err(failure)), _) => Err(failure),
        (_, panic) => Err(Failure::Bug(panic.unwrap_or_default())),
    }
}

fn record(panic: &PanicHookInfo) {
    let message = panic.payload_as_str().unwrap_or("a panic").replace(char::is_control, " ");
    let place = panic.location().map(|at| format!(", at {}:{}", at.file(), at.line()));
    let mut first = FIRST.lock().unwrap_or_else(PoisonError::into_inner);
    first.get_or_insert(message + &place.unwrap_or_default());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_on_any_thread_is_one_line_and_exit_code_1() {
        let fail = || panic!("two\nlines");
        let in_pool = || {
            let cx = widest::Context::new().with_threads(2);
            widest::internal::for_each(&cx, &mut [0; 8], |_| fail());
        };
        let unjoined = || _ = std::thread::spawn(fail).join();
        let ways: [&dyn Fn(); 3] = [&fail, &in_pool, &unjoined];
        let hook = std::panic::take_hook();
        let outcomes = ways.map(|way| {
            caught(|| {
                way();
                Ok(())
            })
        });
        let afterwards = caught(|| Ok(()));
        std::panic::set_hook(hook);
        assert!(afterwards.is_ok());
        for failure in outcomes.map(Result::unwrap_err) {
            let line = failure.to_string();
            assert!(line.contains("two lines, at ") && line.contains("panics.rs:"), "{line}");
            assert!(line.contains("please report") && !line.contains('\n'), "{line}");
            assert_eq!(failure.exit_code(), 1);
        }
    }
}
