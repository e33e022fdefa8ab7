//! The progress of work whose parts run side by side.

use std::sync::{Arc, Mutex};

use crate::Context;
use crate::compute::lock;

/// Adds up the progress of parts that run side by side.
pub(crate) struct SharedProgress {
    cx: Context,
    shares: Vec<f64>,
    /// What each part has added to the whole, and last their sum.
    done: Arc<Mutex<Vec<f64>>>,
}

impl SharedProgress {
    pub(crate) fn new(costs: impl Iterator<Item = f64> + Clone, cx: &Context) -> Self {
        let total: f64 = costs.clone().sum();
        let shares = Vec::from_iter(costs.map(|cost| cost / total));
        let done = Arc::new(Mutex::new(vec![0.0; shares.len() + 1]));
        Self { cx: cx.clone(), shares, done }
    }

    pub(crate) fn part(&self, at: usize) -> Context {
        let whole = self.cx.clone();
        let done = self.done.clone();
        let share = self.shares[at];
        self.cx.clone().with_progress(move |progress| {
            let mut done = lock(&done);
            let gain = (share * progress.done - done[at]).max(0.0);
            let sum = done.len() - 1;
            done[at] += gain;
            done[sum] += gain;
            whole.report(done[sum]);
        })
    }
}
