//! Sequential minimal optimisation inside a block, with second-order pair selection
//! (Fan, Chen and Lin, 2005), in two SIMD passes a step.

use super::variables::{KktStatistics, Variables};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::kernel::KernelBlock;

/// Added to a gradient to take it out of a search. [`Real::tag`] would turn infinity into NaN.
const MASKED: f64 = 1e30;

struct Smo<T> {
    /// Shifted by the group's middle and divided by `unit`, so that `f32` has digits where they
    /// count.
    gradient: Aligned<T>,
    diagonal: Aligned<T>,
    /// Each variable's number, in the form that [`Real::tag`] takes.
    indices: Aligned<T>,
    /// For each group, 0 for its variables that can rise (or fall), and `MASKED` for the others.
    no_rise: Vec<Aligned<T>>,
    no_fall: Vec<Aligned<T>>,
    /// Stands in for a curvature that is zero or negative, like τ in LIBSVM.
    least_curvature: f64,
    /// The gap at the start.
    unit: f64,
}

/// Steps until the gap is below `target` or `limit` steps are taken, and returns the steps and
/// whether the target was reached. It changes β alone: the gradient in `subproblem` goes stale.
pub(super) fn run<T: Real>(
    level: Level,
    block: &KernelBlock<T>,
    subproblem: &mut Variables,
    kkt: &KktStatistics,
    target: f64,
    limit: u64,
) -> (u64, bool) {
    let size = subproblem.len();
    let padded = subproblem.len().next_multiple_of(16);
    let masked =
        || subproblem.groups().map(|_| Aligned::filled(padded, T::narrow(MASKED))).collect();
    let mut smo = Smo {
        gradient: Aligned::zeros(padded),
        diagonal: Aligned::zeros(padded),
        indices: Aligned::zeros(padded),
        no_rise: masked(),
        no_fall: masked(),
        least_curvature: 0.0,
        unit: kkt.gap().max(f64::MIN_POSITIVE),
    };
    for variable in 0..size {
        let centred =
            subproblem.gradient[variable] - kkt.groups[subproblem.group_of(variable)].middle();
        smo.gradient[variable] = T::narrow((centred / smo.unit).clamp(-1e20, 1e20));
        smo.diagonal[variable] = block.row(variable)[variable];
        smo.indices[variable] = T::from_index(variable);
        smo.update_masks(subproblem, variable);
    }
    let largest = block.magnitude();
    smo.least_curvature = if largest > 0.0 { largest * T::EPSILON } else { 1e-12 };
    let target = target / smo.unit;
    dispatch!(level, |simd| smo.iterate(simd, block, subproblem, target, limit))
}

impl<T: Real> Smo<T> {
    #[inline(always)]
    fn update_masks(&mut self, subproblem: &Variables, variable: usize) {
        let group = subproblem.group_of(variable);
        let mask = |open| if open { T::ZERO } else { T::narrow(MASKED) };
        self.no_rise[group][variable] = mask(subproblem.can_rise(variable));
        self.no_fall[group][variable] = mask(subproblem.can_fall(variable));
    }

    #[inline(always)]
    fn iterate<S: Simd>(
        &mut self,
        simd: S,
        block: &KernelBlock<T>,
        subproblem: &mut Variables,
        target: f64,
        limit: u64,
    ) -> (u64, bool) {
        let mut i = 0;
        let mut j = 0;
        let mut step = 0.0;
        for steps in 0..limit {
            let rows = (block.row(i), block.row(j));
            let mut best_gain = 0.0;
            let mut gap = 0.0;
            for group in 0..self.no_rise.len() {
                let top = self.update_and_find_rising(simd, group, rows, std::mem::take(&mut step));
                if top.widen() < -MASKED / 2.0 {
                    continue;
                }
                let (gain, group_gap) =
                    self.find_partner(simd, group, top.index(), block.row(top.index()));
                gap = group_gap.widen().max(gap);
                if gain.widen() > best_gain && group_gap > T::ZERO {
                    i = top.index();
                    j = gain.index();
                    best_gain = gain.widen();
                }
            }
            let difference =
                (self.gradient[i] - self.gradient[j.min(subproblem.len() - 1)]).widen();
            if gap < target || best_gain == 0.0 || j >= subproblem.len() || difference <= 0.0 {
                return (steps, true);
            }
            let curvature =
                self.diagonal[i].widen() + self.diagonal[j].widen() - 2.0 * block.row(i)[j].widen();
            let room = (subproblem.high[i] - subproblem.beta[i])
                .min(subproblem.beta[j] - subproblem.low[j]);
            let amount = (self.unit * difference / curvature.max(self.least_curvature)).min(room);
            subproblem.shift(i, amount);
            subproblem.shift(j, -amount);
            self.update_masks(subproblem, i);
            self.update_masks(subproblem, j);
            step = amount / self.unit;
        }
        (limit, false)
    }

    /// Applies the last step to the gradient, and returns the group's largest that can rise,
    /// tagged.
    #[inline(always)]
    fn update_and_find_rising<S: Simd>(
        &mut self,
        simd: S,
        group: usize,
        rows: (&[T], &[T]),
        step: f64,
    ) -> T {
        let lanes = T::lanes::<S>();
        let step = T::splat(simd, T::narrow(step));
        let mut top = T::splat(simd, T::narrow(-MASKED));
        let rows = rows.0.chunks_exact(lanes).zip(rows.1.chunks_exact(lanes));
        let marks = self.no_rise[group].chunks_exact(lanes).zip(self.indices.chunks_exact(lanes));
        for ((gradient, (rose, fell)), (mask, indices)) in
            self.gradient.chunks_exact_mut(lanes).zip(rows).zip(marks)
        {
            let change = T::minus(simd, T::load(simd, fell), T::load(simd, rose));
            let updated = T::fma(simd, step, change, T::load(simd, gradient));
            T::store(simd, gradient, updated);
            let open = T::minus(simd, updated, T::load(simd, mask));
            top = T::larger(simd, top, T::tag(simd, open, T::load(simd, indices)));
        }
        T::largest(simd, top)
    }

    /// The largest gain from a step with `i`, tagged with the partner, and the group's gap.
    #[inline(always)]
    fn find_partner<S: Simd>(&self, simd: S, group: usize, i: usize, row: &[T]) -> (T, T) {
        let lanes = T::lanes::<S>();
        let zero = T::splat(simd, T::ZERO);
        let top = T::splat(simd, self.gradient[i]);
        let top_diagonal = T::splat(simd, self.diagonal[i]);
        let least = T::splat(simd, T::narrow(self.least_curvature));
        let minus_two = T::splat(simd, T::narrow(-2.0));
        let mut best = zero;
        let mut gap = zero;
        let kernel = row.chunks_exact(lanes).zip(self.diagonal.chunks_exact(lanes));
        let marks = self.no_fall[group].chunks_exact(lanes).zip(self.indices.chunks_exact(lanes));
        for ((gradient, (cross, diagonal)), (mask, indices)) in
            self.gradient.chunks_exact(lanes).zip(kernel).zip(marks)
        {
            let open = T::plus(simd, T::load(simd, gradient), T::load(simd, mask));
            let difference = T::larger(simd, zero, T::minus(simd, top, open));
            let curvature = T::fma(
                simd,
                minus_two,
                T::load(simd, cross),
                T::plus(simd, top_diagonal, T::load(simd, diagonal)),
            );
            let gain = T::over(
                simd,
                T::times(simd, difference, difference),
                T::larger(simd, curvature, least),
            );
            best = T::larger(simd, best, T::tag(simd, gain, T::load(simd, indices)));
            gap = T::larger(simd, gap, difference);
        }
        (T::largest(simd, best), T::largest(simd, gap))
    }
}
