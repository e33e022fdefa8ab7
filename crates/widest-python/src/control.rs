//! Running work without the GIL, while the calling thread watches for Ctrl-C and shows progress.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use widest::{Cancel, Context, Error};

use crate::error::exception;

/// How often the calling thread wakes during long work.
const TICK: Duration = Duration::from_millis(50);
/// How long calls share a context. A new one looks at the free memory again.
const CONTEXT_LIFE: Duration = Duration::from_secs(10);

/// Threads, memory budget in bytes, seed, and a callable that takes a stage and a share done.
#[derive(FromPyObject)]
pub(crate) struct Control<'py>(usize, Option<usize>, u64, Option<Bound<'py, PyAny>>);

impl Control<'_> {
    fn context(&self, py: Python<'_>) -> Context {
        let Self(threads, memory, seed, _) = *self;
        let cx = shared_context(py, threads).with_seed(seed);
        if let Some(bytes) = memory { cx.with_memory(bytes) } else { cx }
    }

    /// Runs work that ends too soon to need interrupting, on this thread.
    pub(crate) fn run_briefly<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context) -> widest::Result<R> + Send,
    ) -> PyResult<R> {
        let cx = self.context(py);
        py.detach(|| work(&cx)).map_err(exception)
    }

    /// Runs work of any length.
    pub(crate) fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context) -> widest::Result<R> + Send,
    ) -> PyResult<R> {
        self.run_attended(py, |cx, _| work(cx), || Ok(()))
    }

    /// Runs `work` on another thread, because Python handles signals on this one, and calls `tick`
    /// here now and then. An exception from a signal handler or from `tick` cancels the work.
    pub(crate) fn run_attended<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context, &Caller) -> widest::Result<R> + Send,
        mut tick: impl FnMut() -> PyResult<()>,
    ) -> PyResult<R> {
        let cancel = Cancel::default();
        let mut cx = self.context(py).with_cancel(cancel.clone());
        let latest = Arc::new(Mutex::new((String::new(), 0.0)));
        if self.3.is_some() {
            let latest = latest.clone();
            cx = cx.with_progress(move |now| *lock(&latest) = (now.stage.into(), now.done));
        }
        let (warn, warnings) = channel();
        cx = cx.with_early_warning(move |warning| _ = warn.send(warning.message));
        let mut attend = || {
            py.check_signals()?;
            if let Ok(message) = warnings.try_recv() {
                py.import("warnings")?.call_method1("warn", (message,))?;
            }
            if let Some(progress) = &self.3 {
                let latest = lock(&latest).clone();
                progress.call1(latest)?;
            }
            tick()
        };
        std::thread::scope(|scope| {
            // The channel closes when the work returns or panics.
            let (sender, mut errands) = channel();
            let worker = std::thread::Builder::new()
                .spawn_scoped(scope, move || work(&cx, &Caller(sender)))?;
            let mut attended = Ok(());
            while attended.is_ok() {
                let errands = &mut errands;
                attended = match py.detach(move || errands.recv_timeout(TICK)) {
                    Ok(errand) => errand(py).and_then(|()| attend()),
                    Err(RecvTimeoutError::Timeout) => attend(),
                    Err(RecvTimeoutError::Disconnected) => break,
                };
            }
            cancel.cancel();
            drop(errands);
            let joined = py.detach(|| worker.join());
            let result = joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            attended.and_then(|()| result.map_err(exception))
        })
    }
}

type Errand = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// The way back to the calling thread, where Ctrl-C can interrupt Python code.
pub(crate) struct Caller(Sender<Errand>);

impl Caller {
    /// Runs `errand` there and waits. An exception cancels the work, and is what it raises.
    pub(crate) fn call<R: Send + 'static>(
        &self,
        errand: impl FnOnce(Python<'_>) -> PyResult<R> + Send + 'static,
    ) -> widest::Result<R> {
        let (reply, answer) = channel();
        let errand: Errand = Box::new(move |py| errand(py).map(|result| _ = reply.send(result)));
        self.0.send(errand).map_err(|_| Error::Cancelled)?;
        answer.recv().map_err(|_| Error::Cancelled)
    }
}

/// A context whose threads and budget are shared by calls that follow each other closely.
///
/// Holding the GIL, as `os.fork` does, keeps a child from inheriting the lock while it is held.
fn shared_context(_gil: Python<'_>, threads: usize) -> Context {
    static SHARED: Mutex<(u32, Vec<(Instant, Context)>)> = Mutex::new((0, Vec::new()));
    let (owner, contexts) = &mut *lock(&SHARED);
    let process = std::process::id();
    if std::mem::replace(owner, process) != process {
        // A fork copies no threads, so the parent's pools can be neither used nor shut down.
        std::mem::forget(std::mem::take(contexts));
    }
    contexts.retain(|(made, _)| made.elapsed() < CONTEXT_LIFE);
    if let Some((_, cx)) = contexts.iter().find(|(_, cx)| cx.threads() == threads) {
        return cx.clone();
    }
    let cx = Context::new().with_threads(threads);
    contexts.push((Instant::now(), cx.clone()));
    cx
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The number of cores that this process may use.
#[pyfunction]
pub(crate) fn cores() -> usize {
    Context::new().threads()
}

/// The default memory budget, in bytes.
#[pyfunction]
pub(crate) fn default_memory() -> usize {
    Context::new().memory()
}

/// The size of the pool that this process works in: how many processes, itself included, have its
/// parent and run its interpreter. `multiprocessing` does not tell its workers.
#[pyfunction]
pub(crate) fn pool_size() -> usize {
    let count = || {
        let mut system = System::new().ok()?;
        let wanted = ProcessRefreshKind::nothing().without_tasks();
        let wanted = wanted.with_exe(UpdateKind::Always).with_cmd(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, false, wanted);
        let this = system.process(sysinfo::get_current_pid().ok()?)?;
        let is_worker = |other: &&Process| {
            // Python starts one such helper beside a pool, to clean up after it.
            let is_tracker =
                other.cmd().iter().any(|word| word.to_string_lossy().contains("resource_tracker"));
            other.parent() == this.parent() && other.exe() == this.exe() && !is_tracker
        };
        Some(system.processes().values().filter(is_worker).count())
    };
    count().unwrap_or(1).max(1)
}
