//! The resources and controls of one piece of work.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use super::simd::Level;
use super::team::Team;
use super::{Lazy, lock};
use crate::{Error, Result, Warning};

/// Threads, memory budget, seed, cancellation and progress. Clones share threads and budget.
#[derive(Clone)]
pub struct Context {
    threads: usize,
    seed: u64,
    cancel: Cancel,
    deadline: Option<Instant>,
    observer: Option<Observer>,
    /// Receives the first early warning, and is then gone.
    listener: Option<Arc<Mutex<Option<Listener>>>>,
    pub(super) budget: Arc<OnceLock<usize>>,
    pub(super) reserved: Arc<AtomicUsize>,
    /// Started on first use, so that small jobs pay for no threads.
    pub(super) team: Arc<OnceLock<Team>>,
    pub(crate) simd: Level,
}

/// A flag that stops the work of every [`Context`] that holds it, from any thread.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// Asks the work to stop. It then fails with [`Error::Cancelled`].
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// How far the work has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// What is being done, in a few words.
    pub stage: &'a str,
    /// The estimated share of the whole job that is done, from 0 to 1.
    pub done: f64,
}

type Listener = Box<dyn FnOnce(Warning) + Send>;

#[derive(Clone)]
struct Observer {
    callback: Arc<dyn Fn(Progress<'_>) + Send + Sync>,
    stage: Arc<str>,
    start: f64,
    width: f64,
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Context {
    /// All cores, half of the free memory, and seed 0.
    pub fn new() -> Self {
        Self {
            threads: 0,
            seed: 0,
            cancel: Cancel::default(),
            deadline: None,
            observer: None,
            listener: None,
            budget: Arc::default(),
            reserved: Arc::default(),
            team: Arc::default(),
            simd: Level::best(),
        }
    }

    /// Uses this many threads; 0 means all cores. Results do not depend on it.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { threads, team: Arc::default(), ..self }
    }

    /// Keeps caches and working storage within this many bytes.
    pub fn with_memory(self, bytes: usize) -> Self {
        Self { budget: Arc::new(bytes.into()), reserved: Arc::default(), ..self }
    }

    /// Seeds every random choice.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Stops the work once `cancel` is set.
    pub fn with_cancel(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Calls `callback`, from any thread, as the work advances.
    pub fn with_progress(self, callback: impl Fn(Progress<'_>) + Send + Sync + 'static) -> Self {
        let observer =
            Observer { callback: Arc::new(callback), stage: "".into(), start: 0.0, width: 1.0 };
        Self { observer: Some(observer), ..self }
    }

    /// Calls `callback`, from any thread, if the work turns out to need a warning that cannot wait
    /// for its end: that it is projected to take very long.
    pub fn with_early_warning(self, callback: impl FnOnce(Warning) + Send + 'static) -> Self {
        Self { listener: Some(Arc::new(Mutex::new(Some(Box::new(callback))))), ..self }
    }

    /// The number of threads that work may use.
    pub fn threads(&self) -> usize {
        // Asking the system reads cgroup files, which takes longer than predicting a row.
        static CORES: Lazy<usize> = Lazy::new();
        match self.threads {
            0 => *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from)),
            threads => threads,
        }
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The name of the instruction set in use: `avx512`, `avx2`, `neon` or `portable`.
    pub fn simd(&self) -> &'static str {
        self.simd.name()
    }

    /// Fails with [`Error::Cancelled`] once the work is cancelled. Long loops call it.
    pub fn check(&self) -> Result<()> {
        let late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if late || self.cancel.0.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// A context whose work is also cancelled at `end`.
    pub(crate) fn until(&self, end: Instant) -> Self {
        Self {
            deadline: Some(self.deadline.map_or(end, |earlier| earlier.min(end))),
            ..self.clone()
        }
    }

    /// Reports that the share `done` of this context's work is finished.
    pub(crate) fn report(&self, done: f64) {
        if let Some(Observer { callback, stage, start, width }) = &self.observer {
            callback(Progress { stage, done: start + width * done.clamp(0.0, 1.0) });
        }
    }

    /// Gives the early warning that `find` returns, unless nobody is listening any more.
    pub(crate) fn warn_early(&self, find: &dyn Fn(&Self) -> Option<Warning>) {
        let Some(listener) = self.listener.as_ref().filter(|listener| lock(listener).is_some())
        else {
            return;
        };
        if let Some(warning) = find(&Self { listener: None, ..self.silent() }) {
            let callback = lock(listener).take();
            callback.into_iter().for_each(|callback| callback(warning.clone()));
        }
    }

    /// A context for the part of this one's work that runs from the share `from` to `to`.
    pub(crate) fn stage(&self, name: &str, from: f64, to: f64) -> Self {
        let observer = self.observer.as_ref().map(|outer| Observer {
            callback: outer.callback.clone(),
            stage: name.into(),
            start: outer.start + outer.width * from,
            width: outer.width * (to - from),
        });
        let staged = Self { observer, ..self.clone() };
        staged.report(0.0);
        staged
    }

    /// Like [`Self::stage`], under the present stage's name.
    pub(crate) fn part(&self, from: f64, to: f64) -> Self {
        self.stage(self.observer.as_ref().map_or("", |observer| &observer.stage), from, to)
    }

    /// A context that reports no progress, for parts that run side by side.
    pub(crate) fn silent(&self) -> Self {
        Self { observer: None, ..self.clone() }
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context")
            .field("threads", &self.threads())
            .field("seed", &self.seed)
            .field("simd", &self.simd())
            .finish_non_exhaustive()
    }
}
