//! The memory budget, shared by everything that runs under one context.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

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
    /// The memory budget in bytes: as set, or half of what the process can still get, given
    /// the machine, its control groups and its limit on address space.
    pub fn memory(&self) -> usize {
        *self.budget.get_or_init(default_budget)
    }

    /// Whether the whole budget, ignoring what is in use, would hold `bytes`.
    pub(crate) fn could_hold(&self, bytes: usize) -> bool {
        (bytes <= SMALL && self.budget.get().is_none()) || bytes <= self.memory()
    }

    /// Takes `bytes` from the budget if that leaves an eighth for storage that must grow later.
    /// The answer depends on what other threads hold, so it may decide whether a value is kept, but
    /// never how the value is computed.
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
    let Some(free) = free_memory() else { return 1 << 30 };
    1 << usize::try_from(free / 2).unwrap_or(usize::MAX).max(SMALL).ilog2()
}

/// The bytes left under the tightest of the limits on this process.
fn free_memory() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let process = sysinfo::get_current_pid().ok().and_then(|pid| {
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        system.process(pid)
    });
    let address_space = process
        .and_then(|process| Some(address_space_limit()?.saturating_sub(process.virtual_memory())));
    // A container limits the root control group, and Slurm or systemd one that is nested in it.
    let cgroups = [process.and_then(|process| process.cgroup_limits()), system.cgroup_limits()];
    // The file cache gives way when memory is needed, so only resident memory counts as used.
    let in_cgroups = cgroups.iter().flatten().map(|c| c.total_memory.saturating_sub(c.rss));
    in_cgroups.chain(address_space).chain([system.available_memory()]).min()
}

/// What `ulimit -v` has set, on Linux. Some batch schedulers limit memory in this way.
fn address_space_limit() -> Option<u64> {
    let limits = std::fs::read_to_string("/proc/self/limits").ok()?;
    let line = limits.lines().find_map(|line| line.strip_prefix("Max address space"))?;
    line.split_whitespace().next()?.parse().ok()
}
