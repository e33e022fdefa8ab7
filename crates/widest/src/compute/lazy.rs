//! Values that are made on first use, without a lock.

use once_cell::race::OnceBox;

use crate::Result;

/// A value that is made on first use, for whatever outlives one call: a model's or a static's.
///
/// Unlike `OnceLock` it never waits. Threads that arrive together each make the value, and one
/// is kept. So a forked child cannot inherit it locked by a thread that the fork left behind,
/// and making the value may start parallel work that comes back to it.
pub(crate) struct Lazy<T>(OnceBox<T>);

impl<T> Lazy<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub(crate) fn get(&self) -> Option<&T> {
        self.0.get()
    }

    pub(crate) fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(|| Box::new(make()))
    }

    /// A failure, such as a cancellation, is not kept: the next call tries again.
    pub(crate) fn get_or_try_init(&self, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        self.0.get_or_try_init(|| make().map(Box::new))
    }
}

impl<T> Default for Lazy<T> {
    fn default() -> Self {
        Self::new()
    }
}
