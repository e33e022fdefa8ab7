//! Keeping the best of several starts.

use crate::{Context, Result};

/// The result of the start with the least cost, the earliest among equals. One start has `pieces`
/// parallel pieces; if those would leave threads idle, several starts run side by side.
pub(super) fn best_start<R: Send>(
    starts: usize,
    pieces: usize,
    cx: &Context,
    run: impl Fn(usize, &Context) -> Result<(f64, R)> + Sync,
) -> Result<R> {
    let together = if pieces < 4 * cx.threads() { cx.threads() } else { 1 };
    let share = |index: usize| index as f64 / starts as f64;
    let one = |index: usize| run(index, &cx.part(share(index), share(index + 1)));
    let mut best: Option<(f64, R)> = None;
    for first in (0..starts).step_by(together) {
        for found in cx.map(together.min(starts - first), |at| one(first + at)) {
            // The margin keeps rounding from choosing between two numberings of one result.
            let (cost, result) = found?;
            if best.as_ref().is_none_or(|(least, _)| cost < least - 1e-12 * least.abs()) {
                best = Some((cost, result));
            }
        }
    }
    Ok(best.expect("n_init is at least 1").1)
}
