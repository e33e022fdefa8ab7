//! The variables of the dual problem, and the optimality gap.

use std::ops::Range;

use crate::Context;
use crate::compute::simd::{Real, Simd, dispatch};

/// β with its bounds and gradient. Σβ is fixed within each of one or two groups.
#[derive(Clone, Default)]
pub(crate) struct Variables {
    /// Each variable's position in the kernel matrix. Regression has two variables at each.
    pub(crate) positions: Vec<u32>,
    pub(crate) low: Vec<f64>,
    pub(crate) high: Vec<f64>,
    pub(crate) beta: Vec<f64>,
    /// p − Kβ.
    pub(crate) gradient: Vec<f64>,
    /// The first variable of the second group, if there is one.
    pub(crate) second_group: Option<usize>,
}

/// The largest gradient among a group's variables that can rise, and the least among those that
/// can fall.
#[derive(Clone, Copy)]
pub(super) struct GradientExtremes {
    pub(super) rising: f64,
    pub(super) falling: f64,
}

impl GradientExtremes {
    const NONE: Self = Self { rising: f64::NEG_INFINITY, falling: f64::INFINITY };

    fn join(self, other: Self) -> Self {
        Self { rising: self.rising.max(other.rising), falling: self.falling.min(other.falling) }
    }

    pub(super) fn gap(self) -> f64 {
        (self.rising - self.falling).max(0.0)
    }

    /// The midpoint, or the one end that exists.
    pub(super) fn middle(self) -> f64 {
        match (self.rising.is_finite(), self.falling.is_finite()) {
            (true, true) => self.rising.midpoint(self.falling),
            (true, false) => self.rising,
            (false, true) => self.falling,
            (false, false) => 0.0,
        }
    }
}

/// How far β is from meeting the KKT conditions, found in one pass over the variables.
#[derive(Clone, Copy)]
pub(super) struct KktStatistics {
    pub(super) groups: [GradientExtremes; 2],
    /// How many variables lie strictly between their bounds.
    pub(super) free: usize,
    /// Σβ².
    pub(super) beta_squares: f64,
}

impl KktStatistics {
    /// Whether Σβ² has reached `limit`, or the arithmetic has overflowed.
    pub(super) fn has_diverged(&self, limit: f64) -> bool {
        self.beta_squares >= limit || self.beta_squares.is_nan()
    }

    pub(super) fn gap(&self) -> f64 {
        self.groups[0].gap().max(self.groups[1].gap())
    }
}

impl Variables {
    pub(crate) fn with_capacity(count: usize) -> Self {
        let [low, high, beta, gradient] = [(); 4].map(|()| Vec::with_capacity(count));
        Self { positions: Vec::with_capacity(count), low, high, beta, gradient, second_group: None }
    }

    /// A variable at each position, held at zero.
    pub(super) fn fixed(count: usize) -> Self {
        let [low, high, beta, gradient] = [(); 4].map(|()| vec![0.0; count]);
        Self {
            positions: (0..count as u32).collect(),
            low,
            high,
            beta,
            gradient,
            second_group: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.beta.len()
    }

    pub(super) fn groups(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let all = self.len();
        std::iter::once(0..self.second_group.unwrap_or(all))
            .chain(self.second_group.map(|second| second..all))
    }

    pub(super) fn group_of(&self, variable: usize) -> usize {
        usize::from(self.second_group.is_some_and(|second| variable >= second))
    }

    pub(super) fn can_rise(&self, variable: usize) -> bool {
        self.beta[variable] < self.high[variable]
    }

    pub(super) fn can_fall(&self, variable: usize) -> bool {
        self.beta[variable] > self.low[variable]
    }

    pub(super) fn is_free(&self, variable: usize) -> bool {
        self.can_rise(variable) & self.can_fall(variable)
    }

    /// β, its two bounds and its gradient, for each variable of `span`.
    fn each(&self, span: Range<usize>) -> impl Iterator<Item = [f64; 4]> {
        let bounds = self.low[span.clone()].iter().zip(&self.high[span.clone()]);
        let values = self.beta[span.clone()].iter().zip(&self.gradient[span]);
        values.zip(bounds).map(|((&beta, &gradient), (&low, &high))| [beta, low, high, gradient])
    }

    /// Those of `span` that are free or in a violating pair, or would be if gradients moved by
    /// `slack`.
    pub(super) fn movable(
        &self,
        span: Range<usize>,
        extremes: GradientExtremes,
        slack: f64,
    ) -> Vec<u32> {
        let mut found = vec![0; span.len()];
        let mut count = 0;
        let (least, most) = (extremes.falling - slack, extremes.rising + slack);
        for (variable, [beta, low, high, gradient]) in span.clone().zip(self.each(span)) {
            found[count] = variable as u32;
            count += usize::from(
                ((beta < high) & (gradient >= least)) | ((beta > low) & (gradient <= most)),
            );
        }
        found.truncate(count);
        found
    }

    /// Adds `step`, and lands exactly on a bound that it reaches or all but reaches.
    #[inline]
    pub(super) fn shift(&mut self, variable: usize, step: f64) {
        let old = self.beta[variable];
        let new = old + step;
        let rounding = 4.0 * f64::EPSILON * (old.abs() + step.abs());
        self.beta[variable] = if step > 0.0 && new + rounding >= self.high[variable] {
            self.high[variable]
        } else if step < 0.0 && new - rounding <= self.low[variable] {
            self.low[variable]
        } else {
            new
        };
    }

    /// A copy of the chosen variables, among which the first group's must come first.
    pub(super) fn subset(&self, working_set: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], working_set: &[u32]) -> Vec<T> {
            working_set.iter().map(|&variable| values[variable as usize]).collect()
        }
        Self {
            positions: pick(&self.positions, working_set),
            low: pick(&self.low, working_set),
            high: pick(&self.high, working_set),
            beta: pick(&self.beta, working_set),
            gradient: pick(&self.gradient, working_set),
            second_group: self
                .second_group
                .map(|second| working_set.partition_point(|&v| (v as usize) < second)),
        }
    }

    /// How many variables one parallel task takes.
    pub(super) fn piece_size(&self) -> usize {
        self.len().div_ceil(64).max(8192)
    }

    /// `work(group, variables)` for each piece of each group, in parallel.
    pub(super) fn map_pieces<R: Send>(
        &self,
        cx: &Context,
        work: impl Fn(usize, Range<usize>) -> R + Sync,
    ) -> Vec<R> {
        let size = self.piece_size();
        let cut = |(group, span): (usize, Range<usize>)| {
            span.clone().step_by(size).map(move |start| (group, start..span.end.min(start + size)))
        };
        let pieces: Vec<_> = self.groups().enumerate().flat_map(cut).collect();
        let work = |piece: usize| work(pieces[piece].0, pieces[piece].1.clone());
        if self.len() <= size {
            (0..pieces.len()).map(work).collect()
        } else {
            cx.map(pieces.len(), work)
        }
    }

    /// The extremes, the number of free variables, and Σβ². That is NaN if any gradient is.
    #[inline(always)]
    fn scan<S: Simd>(&self, simd: S, span: Range<usize>) -> (GradientExtremes, usize, f64) {
        let [zero, one, none] =
            [f64::splat(simd, 0.0), f64::splat(simd, 1.0), f64::splat(simd, f64::NEG_INFINITY)];
        let mut rising = none;
        let mut falling = none;
        let mut free = zero;
        let mut beta_squares = zero;
        for start in span.clone().step_by(S::F64_LANES) {
            // Lanes past the end load zeros: a variable that cannot move.
            let part = start..span.end.min(start + S::F64_LANES);
            let beta = load(simd, &self.beta[part.clone()]);
            let gradient = load(simd, &self.gradient[part.clone()]);
            let low = load(simd, &self.low[part.clone()]);
            let high = load(simd, &self.high[part]);
            rising = f64::larger(simd, rising, f64::if_greater(simd, high, beta, gradient, none));
            falling = f64::larger(
                simd,
                falling,
                f64::if_greater(simd, beta, low, f64::minus(simd, zero, gradient), none),
            );
            let can_fall = f64::if_greater(simd, beta, low, one, zero);
            free = f64::plus(simd, free, f64::if_greater(simd, high, beta, can_fall, zero));
            beta_squares = f64::fma(simd, beta, f64::fma(simd, zero, gradient, beta), beta_squares);
        }
        let extremes = GradientExtremes {
            rising: f64::largest(simd, rising),
            falling: -f64::largest(simd, falling),
        };
        (extremes, <f64 as Real>::sum(simd, free) as usize, <f64 as Real>::sum(simd, beta_squares))
    }

    pub(super) fn kkt_statistics(&self, cx: &Context) -> KktStatistics {
        let pieces = self.map_pieces(cx, |group, span| {
            let (extremes, free, beta_squares) = dispatch!(cx.simd, |simd| self.scan(simd, span));
            (group, extremes, free, beta_squares)
        });
        let mut kkt =
            KktStatistics { groups: [GradientExtremes::NONE; 2], free: 0, beta_squares: 0.0 };
        for (group, extremes, free, beta_squares) in pieces {
            kkt.groups[group] = kkt.groups[group].join(extremes);
            kkt.free += free;
            kkt.beta_squares += beta_squares;
        }
        kkt
    }

    /// Each group's Lagrange multiplier: the mean gradient of its free variables or, without any,
    /// the middle of the interval that optimality allows.
    pub(super) fn multipliers(&self, kkt: &KktStatistics) -> [f64; 2] {
        let mut multipliers = kkt.groups.map(GradientExtremes::middle);
        for (multiplier, span) in multipliers.iter_mut().zip(self.groups()) {
            let free = span.filter(|&variable| self.is_free(variable));
            let (count, sum) =
                free.fold((0.0, 0.0), |(count, sum), v| (count + 1.0, sum + self.gradient[v]));
            if count > 0.0 {
                *multiplier = sum / count;
            }
        }
        multipliers
    }

    /// Takes `product`, which is K·Δ by position, from the gradient.
    pub(super) fn subtract(&mut self, product: &[f64], cx: &Context) {
        let size = self.piece_size();
        let at = &self.positions;
        cx.for_each_chunk(&mut self.gradient, size, |piece, gradient| {
            gradient
                .iter_mut()
                .zip(&at[piece * size..])
                .for_each(|(g, &at)| *g -= product[at as usize]);
        });
    }

    /// The position and the change of each variable that differs from `old`, by rising position.
    pub(crate) fn changes(&self, old: impl Fn(usize) -> f64) -> Vec<(u32, f64)> {
        let changes = (0..self.len())
            .map(|variable| (self.positions[variable], self.beta[variable] - old(variable)));
        let mut changes: Vec<_> = changes.filter(|change| change.1 != 0.0).collect();
        changes.sort_by_key(|change| change.0);
        changes.dedup_by(|duplicate, first| {
            first.1 += if duplicate.0 == first.0 { duplicate.1 } else { 0.0 };
            duplicate.0 == first.0
        });
        changes.retain(|change| change.1 != 0.0);
        changes
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f64]) -> S::f64s {
    if values.len() == S::F64_LANES {
        f64::load(simd, values)
    } else {
        simd.partial_load_f64s(values)
    }
}
