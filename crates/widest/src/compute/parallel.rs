//! Parallel loops on a context's own threads.
//!
//! Callers cut work into pieces whose bounds do not depend on the thread count and combine the
//! results in order, which is what makes every result independent of the thread count.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Context;
use super::team::Team;
use crate::Result;

/// Fewer operations than this do not repay handing them to another thread.
const LEAST_PIECE_COST: usize = 1 << 17;

impl Context {
    /// `work(0)`, `work(1)` … in parallel, for short pieces of similar size.
    pub(crate) fn map<R: Send>(&self, count: usize, work: impl Fn(usize) -> R + Sync) -> Vec<R> {
        let slots: Vec<Mutex<Option<R>>> = (0..count).map(|_| Mutex::new(None)).collect();
        self.for_each(count, &|index| {
            let result = work(index);
            *lock(&slots[index]) = Some(result);
        });
        slots.iter().filter_map(|slot| lock(slot).take()).collect()
    }

    /// Calls `work(index, chunk)` in parallel on each run of `size` items.
    pub(crate) fn for_each_chunk<T: Send>(
        &self,
        items: &mut [T],
        size: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        let chunks: Vec<_> = items.chunks_mut(size.max(1)).map(Mutex::new).collect();
        self.for_each(chunks.len(), &|index| work(index, &mut lock(&chunks[index])));
    }

    /// Not generic, so that the scheduler is compiled once.
    fn for_each(&self, count: usize, work: &(dyn Fn(usize) + Sync)) {
        if count < 2 || self.threads() < 2 {
            return (0..count).for_each(work);
        }
        self.team.get_or_init(|| Team::new(self.threads() - 1)).for_each(count, work);
    }

    /// Like [`Self::map`] for long, uneven jobs. They start in order, so put the longest first,
    /// and at most `at_once` run together. A failure or a cancellation stops the rest.
    pub(crate) fn run_jobs<R: Send>(
        &self,
        count: usize,
        at_once: usize,
        work: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let slots: Vec<Mutex<Option<R>>> = (0..count).map(|_| Mutex::new(None)).collect();
        self.try_for_each(count, at_once, &|index| {
            let result = work(index)?;
            *lock(&slots[index]) = Some(result);
            Ok(())
        })?;
        Ok(slots.iter().filter_map(|slot| lock(slot).take()).collect())
    }

    /// Fails with the error of the earliest job that failed.
    fn try_for_each(
        &self,
        count: usize,
        at_once: usize,
        work: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let next = AtomicUsize::new(0);
        let failures = Mutex::new(Vec::new());
        self.for_each(count.min(self.threads()).min(at_once.max(1)), &|_| {
            while lock(&failures).is_empty() {
                let index = next.fetch_add(1, Ordering::Relaxed);
                if index >= count {
                    break;
                }
                if let Err(error) = self.check().and_then(|()| work(index)) {
                    lock(&failures).push((index, error));
                }
            }
        });
        let earliest = lock(&failures).drain(..).min_by_key(|(index, _)| *index);
        earliest.map_or(Ok(()), |(_, error)| Err(error))
    }
}

/// [`Context::for_each_chunk`] or, without a context, the same on the calling thread.
pub(crate) fn for_each_chunk_on<T: Send>(
    cx: Option<&Context>,
    items: &mut [T],
    size: usize,
    work: &(dyn Fn(usize, &mut [T]) + Sync),
) {
    match cx.filter(|_| items.len() > size) {
        Some(cx) => cx.for_each_chunk(items, size, work),
        None => (0..).zip(items.chunks_mut(size.max(1))).for_each(|(at, chunk)| work(at, chunk)),
    }
}

/// Locks `mutex`. Poison is ignored: the panic that caused it is already on its way up.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// How many of `count` items, each of this cost, make one piece of parallel work.
pub(crate) fn piece_length(count: usize, cost: usize, most_pieces: usize) -> usize {
    count.div_ceil(most_pieces).max(LEAST_PIECE_COST.div_ceil(cost.max(1)))
}
