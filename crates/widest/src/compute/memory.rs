//! The memory budget, shared by everything that runs under one context.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Context;

/// Bytes taken from the budget, and given back on drop.
pub(crate) struct Reservation {
    bytes: usize,
    reserved: Arc<AtomicUsize>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.reserved.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// The least default budget. Needs below it are met without asking the system.
const SMALL: usize = 32 << 20;

impl Context {
    /// The memory budget in bytes: as set, or half of what the machine or container has free.
    pub fn memory(&self) -> usize {
        *self.budget.get_or_init(default_budget)
    }

    /// Whether the whole budget, ignoring what is in use, would hold `bytes`.
    pub(crate) fn could_hold(&self, bytes: usize) -> bool {
        (bytes <= SMALL && self.budget.get().is_none()) || bytes <= self.memory()
    }

    /// Takes `bytes` from the budget if that leaves an eighth for storage that must grow later.
    /// The answer depends on timing, so it may
    /// decide whether a value is kept, but never how the value is computed.
    pub(crate) fn try_reserve(&self, bytes: usize) -> Option<Reservation> {
        let take =
            |used: usize| Some(used + bytes).filter(|&total| self.could_hold(total + total / 7));
        self.reserved.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Reservation { bytes, reserved: self.reserved.clone() })
    }

    /// Counts `bytes` that the work cannot do without, which leaves less for caches.
    pub(crate) fn reserve(&self, bytes: usize) -> Reservation {
        self.reserved.fetch_add(bytes, Ordering::Relaxed);
        Reservation { bytes, reserved: self.reserved.clone() }
    }
}

/// Rounded down to a power of two, so that runs on one machine nearly always agree on it.
fn default_budget() -> usize {
    let Ok(mut system) = sysinfo::System::new() else { return 1 << 30 };
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    let container = system.cgroup_limits().map(|c| c.total_memory.saturating_sub(c.rss));
    let free = system.available_memory().min(container.unwrap_or(u64::MAX));
    1 << usize::try_from(free / 2).unwrap_or(usize::MAX).max(SMALL).ilog2()
}
