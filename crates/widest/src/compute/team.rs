//! The threads that help with a context's parallel loops.
//!
//! A solver alternates between serial steps and parallel loops that last well under a millisecond,
//! and waking a thread takes a tenth of that. So a loop's caller starts on it at once, the others
//! join in when they can, and they stay awake for a moment in case another loop follows.
//!
//! Loops may nest. A caller that waits for its last pieces helps only with the loops inside them,
//! so it is never held up by unrelated work, and may safely hold a lock.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant};

use super::lock;

/// How long a thread without work stays awake: longer than most serial steps.
const AWAKE: Duration = Duration::from_millis(1);
/// An idle helper on a core of its own joins a loop within this time.
const JOINING: Duration = Duration::from_micros(60);

thread_local! {
    /// The loop whose piece this thread is running.
    static CURRENT: RefCell<Option<Arc<Loop>>> = const { RefCell::new(None) };
    /// When it last called [`leave_a_shared_core`] with effect.
    static LAST_NAP: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Its threads end when it is dropped.
pub(super) struct Team {
    board: Arc<Board>,
    helpers: usize,
}

/// Where loops are posted.
#[derive(Default)]
struct Board {
    /// Oldest first. Those with no piece left are removed when the next is posted.
    loops: RwLock<Vec<Arc<Loop>>>,
    posted: AtomicUsize,
    is_closed: AtomicBool,
    /// Loops that have begun and not ended.
    running: AtomicUsize,
    sleepers: AtomicUsize,
    bed: Mutex<()>,
    alarm: Condvar,
}

struct Loop {
    work: Work,
    count: usize,
    claimed: AtomicUsize,
    claimed_by_helpers: AtomicUsize,
    finished: AtomicUsize,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
    /// The loop in whose piece this one was started.
    outer: Option<Arc<Loop>>,
}

/// The caller's closure without its lifetime. It is valid while a piece is unfinished.
struct Work(*const (dyn Fn(usize) + Sync));

// SAFETY: it stands for a shared reference to a closure that is `Sync`.
#[allow(unsafe_code)]
unsafe impl Send for Work {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl Sync for Work {}

impl Team {
    /// With as many of the `helpers` as the system will start.
    pub(super) fn new(helpers: usize) -> Self {
        let board = Arc::<Board>::default();
        let mut started = 0;
        for _ in 0..helpers {
            let board = board.clone();
            let help = move || board.help_until(None, &|| board.is_closed.load(SeqCst));
            if std::thread::Builder::new().spawn(help).is_err() {
                break;
            }
            started += 1;
        }
        leave_a_shared_core();
        Self { board, helpers: started }
    }

    /// Calls `work` once for each index below `count`, and returns when all calls have.
    pub(super) fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        // SAFETY: only the lifetime changes. `Loop::run` calls the closure for a piece that is not
        // yet finished, and this function neither returns nor unwinds until all are.
        #[allow(unsafe_code)]
        let work: *const (dyn Fn(usize) + Sync) = unsafe { std::mem::transmute(work) };
        let own = Arc::new(Loop {
            work: Work(work),
            count,
            claimed: 0.into(),
            claimed_by_helpers: 0.into(),
            finished: 0.into(),
            panic: Mutex::new(None),
            outer: CURRENT.with_borrow(Clone::clone),
        });
        let is_only_loop = self.board.running.fetch_add(1, SeqCst) == 0;
        let start = Instant::now();
        self.board.post(own.clone());
        // The caller takes pieces from the front and helpers from the back, so that in repeated
        // loops it finds its pieces' data in its own cache.
        let mut front = 0..count;
        own.run(&mut || {
            let is_alone = self.helpers > 0 && own.claimed_by_helpers.load(SeqCst) == 0;
            if is_alone && is_only_loop && start.elapsed() > JOINING {
                leave_a_shared_core();
            }
            front.next().unwrap_or_default()
        });
        self.board.help_until(Some(&own), &|| own.is_finished());
        self.board.running.fetch_sub(1, SeqCst);
        if let Some(panic) = lock(&own.panic).take() {
            resume_unwind(panic);
        }
    }
}

/// Linux often puts a new thread on a busy core, and leaves another idle for some ten milliseconds.
/// A thread that has slept wakes on the idle one.
fn leave_a_shared_core() {
    if cfg!(target_os = "linux") && LAST_NAP.get().is_none_or(|last| last.elapsed() > AWAKE) {
        std::thread::sleep(Duration::from_micros(20));
        LAST_NAP.set(Some(Instant::now()));
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        self.board.is_closed.store(true, SeqCst);
        self.board.wake_sleepers();
    }
}

impl Board {
    fn post(&self, new: Arc<Loop>) {
        let mut loops = self.loops.write().unwrap_or_else(PoisonError::into_inner);
        loops.retain(|other| other.has_pieces());
        loops.push(new);
        drop(loops);
        self.posted.fetch_add(1, SeqCst);
        self.wake_sleepers();
    }

    /// Runs the pieces of any loop, or of those `within` one, until `is_done`.
    fn help_until(&self, within: Option<&Loop>, is_done: &dyn Fn() -> bool) {
        let is_open = |other: &&Arc<Loop>| {
            other.has_pieces() && within.is_none_or(|outer| other.lies_within(outer))
        };
        while !is_done() {
            let seen = self.posted.load(SeqCst);
            let loops = self.loops.read().unwrap_or_else(PoisonError::into_inner);
            let open = loops.iter().find(is_open).cloned();
            drop(loops);
            let Some(open) = open else {
                self.wait_until(&|| is_done() || self.posted.load(SeqCst) != seen);
                continue;
            };
            open.run(&mut || open.count - 1 - open.claimed_by_helpers.fetch_add(1, SeqCst));
            if open.is_finished() {
                self.wake_sleepers();
            }
        }
    }

    /// Whoever makes `is_ready` true must then call [`Self::wake_sleepers`].
    fn wait_until(&self, is_ready: &dyn Fn() -> bool) {
        let start = Instant::now();
        while start.elapsed() < AWAKE {
            if is_ready() {
                return;
            }
            // Where threads outnumber cores, this lets one with work run.
            std::thread::yield_now();
        }
        self.sleepers.fetch_add(1, SeqCst);
        drop(self.alarm.wait_while(lock(&self.bed), |()| !is_ready()));
        self.sleepers.fetch_sub(1, SeqCst);
    }

    fn wake_sleepers(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            // A thread that found nothing ready holds the lock until it can hear the alarm.
            drop(lock(&self.bed));
            self.alarm.notify_all();
        }
    }
}

impl Loop {
    fn has_pieces(&self) -> bool {
        self.claimed.load(SeqCst) < self.count
    }

    fn is_finished(&self) -> bool {
        self.finished.load(SeqCst) == self.count
    }

    fn lies_within(&self, other: &Self) -> bool {
        self.outer.as_deref().is_some_and(|o| std::ptr::eq(o, other) || o.lies_within(other))
    }

    /// Runs pieces until none is left to claim. `index` gives each claim its piece.
    fn run(self: &Arc<Self>, index: &mut dyn FnMut() -> usize) {
        let previous = CURRENT.replace(Some(self.clone()));
        while self.claimed.fetch_add(1, SeqCst) < self.count {
            let index = index();
            // SAFETY: this piece is unfinished, so `Team::for_each` still borrows the closure.
            #[allow(unsafe_code)]
            let call = || unsafe { (*self.work.0)(index) };
            if let Err(panic) = catch_unwind(AssertUnwindSafe(call)) {
                lock(&self.panic).get_or_insert(panic);
            }
            self.finished.fetch_add(1, SeqCst);
        }
        CURRENT.set(previous);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, OnceLock};

    use super::*;

    #[test]
    fn every_piece_of_nested_loops_runs_once() {
        for helpers in [0, 1, 7] {
            let team = Team::new(helpers);
            for count in [0, 1, 2, 13, 40] {
                let calls = Vec::from_iter((0..count * count).map(|_| AtomicUsize::new(0)));
                team.for_each(count, &|outer| {
                    team.for_each(count, &|inner| {
                        calls[outer * count + inner].fetch_add(1, SeqCst);
                    });
                });
                assert!(calls.iter().all(|calls| calls.load(SeqCst) == 1));
            }
        }
    }

    #[test]
    fn sleepers_wake_for_a_loop_and_for_its_end() {
        let team = Team::new(3);
        let all_four = Barrier::new(4);
        let ended = AtomicUsize::new(0);
        std::thread::sleep(5 * AWAKE);
        team.for_each(4, &|piece| {
            all_four.wait();
            std::thread::sleep(3 * AWAKE * piece as u32);
            ended.fetch_add(1, SeqCst);
        });
        assert_eq!(ended.into_inner(), 4);
    }

    #[test]
    fn a_loop_may_run_under_a_lock_that_other_pieces_wait_for() {
        let team = Team::new(2);
        for _ in 0..50 {
            let (once, calls) = (OnceLock::new(), AtomicUsize::new(0));
            team.for_each(8, &|_| {
                once.get_or_init(|| team.for_each(20, &|_| _ = calls.fetch_add(1, SeqCst)));
            });
            assert_eq!(calls.into_inner(), 20);
        }
    }

    #[test]
    fn a_panic_reaches_the_caller_after_the_other_pieces() {
        let team = Team::new(2);
        let ended = AtomicUsize::new(0);
        let work = |piece: usize| {
            assert_ne!(piece, 9, "on purpose");
            ended.fetch_add(1, SeqCst);
        };
        assert!(catch_unwind(AssertUnwindSafe(|| team.for_each(10, &work))).is_err());
        assert_eq!(ended.load(SeqCst), 9);
        team.for_each(9, &work);
        assert_eq!(ended.load(SeqCst), 18);
    }
}
