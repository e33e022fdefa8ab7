//! Sequential minimal optimisation inside a block, with second-order pair selection
//! (Fan, Chen and Lin, 2005), in two SIMD passes a step.

use bytemuck::cast;

use super::variables::{KktStatistics, Variables};
use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, Real, Simd, dispatch};
use crate::kernel::{ROW_PADDING, RowReader, RowValues};

/// Added to a gradient to take it out of a search. [`Real::tag`] would turn infinity into NaN.
const MASKED: f64 = 1e30;

struct Smo<T> {
    /// Shifted by the group's middle and divided by `unit`, so that `f32` has digits where they
    /// count.
    gradient: Aligned<T>,
    diagonal: Aligned<T>,
    /// Whether all that can move have the same diagonal, as under a radial kernel. A large block's
    /// passes are bound by their reads, and this spares one.
    is_diagonal_constant: bool,
    /// For each group, 0 for its variables that can rise (or fall), and `MASKED` for the others.
    no_rise: Vec<Aligned<T>>,
    no_fall: Vec<Aligned<T>>,
    /// Stands in for a curvature that is zero or negative, like τ in LIBSVM.
    least_curvature: f64,
    /// The gap at the start.
    unit: f64,
}

/// Steps until the gap is below `target` or `limit` steps are taken, and returns the steps and
/// whether the target was reached. `rows` has the kernel values between the variables, of about
/// this `magnitude`. It changes β alone: the gradient in `subproblem` goes stale.
pub(super) fn run<T: Real>(
    level: Level,
    rows: &[RowValues<T>],
    magnitude: f64,
    subproblem: &mut Variables,
    kkt: &KktStatistics,
    target: f64,
    limit: u64,
) -> (u64, bool) {
    let size = subproblem.len();
    let padded = subproblem.len().next_multiple_of(ROW_PADDING);
    let masked =
        || subproblem.groups().map(|_| Aligned::filled(padded, T::narrow(MASKED))).collect();
    let mut smo = Smo {
        gradient: Aligned::zeros(padded),
        diagonal: Aligned::zeros(padded),
        is_diagonal_constant: false,
        no_rise: masked(),
        no_fall: masked(),
        least_curvature: 0.0,
        unit: kkt.gap().max(f64::MIN_POSITIVE),
    };
    for (variable, row) in rows.iter().enumerate() {
        let centred =
            subproblem.gradient[variable] - kkt.groups[subproblem.group_of(variable)].middle();
        smo.gradient[variable] = T::narrow((centred / smo.unit).clamp(-1e20, 1e20));
        smo.diagonal[variable] = row.get(variable);
        smo.update_masks(subproblem, variable);
    }
    let movable =
        (0..size).filter(|&variable| subproblem.low[variable] < subproblem.high[variable]);
    let mut diagonal = movable.map(|variable| smo.diagonal[variable]);
    smo.is_diagonal_constant = diagonal.next().is_some_and(|first| diagonal.all(|v| v == first));
    smo.least_curvature = if magnitude > 0.0 { magnitude * T::EPSILON } else { 1e-12 };
    let target = target / smo.unit;
    dispatch!(level, |simd| smo.iterate(simd, rows, subproblem, target, limit))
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
        rows: &[RowValues<T>],
        subproblem: &mut Variables,
        target: f64,
        limit: u64,
    ) -> (u64, bool) {
        let mut i = 0;
        let mut j = 0;
        let mut step = 0.0;
        let [mut rising, mut falling] = [(); 2].map(|()| RowReader::new(rows, self.gradient.len()));
        for steps in 0..limit {
            let mut best_gain = 0.0;
            let mut gap = 0.0;
            for group in 0..self.no_rise.len() {
                let moved = (rising.read(i), falling.read(j.min(rows.len() - 1)));
                let top =
                    self.update_and_find_rising(simd, group, moved, std::mem::take(&mut step));
                if top.widen() < -MASKED / 2.0 {
                    continue;
                }
                let row = rising.read(top.index());
                let (gain, group_gap) = match self.is_diagonal_constant {
                    true => self.find_partner::<S, true>(simd, group, top.index(), row),
                    false => self.find_partner::<S, false>(simd, group, top.index(), row),
                };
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
            let curvature = self.diagonal[i].widen() + self.diagonal[j].widen()
                - 2.0 * rising.read(i)[j].widen();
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
        let masks = self.no_rise[group].chunks_exact(lanes);
        let mut indices = Indices::new::<T>(simd);
        for ((gradient, (rose, fell)), mask) in
            self.gradient.chunks_exact_mut(lanes).zip(rows).zip(masks)
        {
            let change = T::minus(simd, T::load(simd, fell), T::load(simd, rose));
            let updated = T::fma(simd, step, change, T::load(simd, gradient));
            T::store(simd, gradient, updated);
            let open = T::minus(simd, updated, T::load(simd, mask));
            top = T::larger(simd, top, T::tag(simd, open, indices.next::<T>(simd)));
        }
        T::largest(simd, top)
    }

    /// The largest gain from a step with `i`, tagged with the partner, and the group's gap.
    #[inline(always)]
    fn find_partner<S: Simd, const CONSTANT_DIAGONAL: bool>(
        &self,
        simd: S,
        group: usize,
        i: usize,
        row: &[T],
    ) -> (T, T) {
        let lanes = T::lanes::<S>();
        let zero = T::splat(simd, T::ZERO);
        let top = T::splat(simd, self.gradient[i]);
        let top_diagonal = T::splat(simd, self.diagonal[i]);
        let least = T::splat(simd, T::narrow(self.least_curvature));
        let minus_two = T::splat(simd, T::narrow(-2.0));
        let mut best = zero;
        let mut gap = zero;
        let kernel = row.chunks_exact(lanes).zip(self.diagonal.chunks_exact(lanes));
        let masks = self.no_fall[group].chunks_exact(lanes);
        let mut indices = Indices::new::<T>(simd);
        for ((gradient, (cross, diagonal)), mask) in
            self.gradient.chunks_exact(lanes).zip(kernel).zip(masks)
        {
            let diagonal = if CONSTANT_DIAGONAL { top_diagonal } else { T::load(simd, diagonal) };
            let open = T::plus(simd, T::load(simd, gradient), T::load(simd, mask));
            let difference = T::larger(simd, zero, T::minus(simd, top, open));
            let curvature = T::fma(
                simd,
                minus_two,
                T::load(simd, cross),
                T::plus(simd, top_diagonal, diagonal),
            );
            let gain = T::over(
                simd,
                T::times(simd, difference, difference),
                T::larger(simd, curvature, least),
            );
            best = T::larger(simd, best, T::tag(simd, gain, indices.next::<T>(simd)));
            gap = T::larger(simd, gap, difference);
        }
        (T::largest(simd, best), T::largest(simd, gap))
    }
}

/// The variables' numbers, a vector at a time, in the form that [`Real::tag`] takes.
struct Indices<S: Simd> {
    numbers: S::u32s,
    step: S::u32s,
}

impl<S: Simd> Indices<S> {
    #[inline(always)]
    fn new<T: Real>(simd: S) -> Self {
        let mut first = [T::ZERO; ROW_PADDING];
        for (index, number) in first.iter_mut().enumerate() {
            *number = T::from_index(index);
        }
        let step = T::splat(simd, T::from_index(T::lanes::<S>()));
        Self { numbers: cast(T::load(simd, &first)), step: cast(step) }
    }

    #[inline(always)]
    fn next<T: Real>(&mut self, simd: S) -> T::Vector<S> {
        let numbers = self.numbers;
        self.numbers = simd.add_u32s(numbers, self.step);
        cast(numbers)
    }
}
