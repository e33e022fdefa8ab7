//! The active-set method inside a block, for when SMO zigzags: Newton steps on the free variables
//! under the equality constraints, each cut at the first bound.
//!
//! The matrix that is factored is K + ridge·I + a constant within each group. The ridge makes it
//! definite and only shortens steps. The constant changes no step, since steps sum to zero in each
//! group, but keeps the factor well conditioned when K is singular along that sum.

use super::variables::{KktStatistics, Variables};
use crate::compute::Order;
use crate::compute::cholesky::Cholesky;
use crate::compute::simd::{Real, dispatch};
use crate::compute::vector::{add_rows, add_scaled, columns_per_task, dot};
use crate::kernel::KernelBlock;
use crate::{Context, Result};

/// Removing a variable from the factor costs about as much as adding this many.
const REMOVAL_COST: usize = 8;
/// The factor is compacted once more than one slot in this many is empty.
const SLOTS_PER_GAP: usize = 8;
/// The ridge is at least this share of the largest diagonal entry, which `f64` can still factor.
const LEAST_RIDGE: f64 = 1e-12;
/// A factorisation that fails is tried so many times in all, each with this many times the ridge.
const FACTOR_ATTEMPTS: usize = 4;
const RIDGE_GROWTH: f64 = 8.0;
/// One violator enters for so many free variables, but at least so many. If too many enter at
/// once, most leave again, each at the cost of a step.
const FREE_PER_ENTERING: usize = 8;
const LEAST_ENTERING: usize = 12;
/// A step that admits no variable has stalled if it leaves over this share of the gap, and so many
/// in a row end the block's solve.
const STALLED_SHARE: f64 = 0.9;
const MOST_STALLS: usize = 3;
/// Variables that enter the factor between checks for cancellation.
const ENTERING_BATCH: usize = 96;

/// A factorisation that lives from block to block, and from one C to the next.
pub(super) struct ActiveSet {
    factor: Cholesky,
    /// The variable in each slot of the factor, by its place in the present block.
    members: Vec<Option<usize>>,
    /// The variables of the present block.
    block_variables: Vec<u32>,
    /// What is added to the diagonal, and to all entries within a group.
    ridge: f64,
    constant: f64,
}

/// Brings the gradient up to date with the change in β since `old`, and `old` with β.
pub(super) fn refresh<T: Real>(
    block: &KernelBlock<T>,
    subproblem: &mut Variables,
    old: &mut [f64],
    cx: &Context,
) {
    let moved =
        (0..subproblem.len()).filter(|&variable| subproblem.beta[variable] != old[variable]);
    let rows: Vec<_> = moved.map(|v| (block.row(v), old[v] - subproblem.beta[v])).collect();
    let columns = columns_per_task(rows.len());
    cx.for_each_chunk(&mut subproblem.gradient, columns, |task, out| {
        dispatch!(cx.simd, |simd| add_rows(simd, &rows, task * columns, out));
    });
    old.copy_from_slice(&subproblem.beta);
}

impl ActiveSet {
    pub(super) fn new(cx: &Context) -> Self {
        Self {
            factor: Cholesky::new(cx.simd),
            members: vec![],
            block_variables: vec![],
            ridge: 0.0,
            constant: 0.0,
        }
    }

    fn clear(&mut self) {
        self.factor.clear();
        self.members.clear();
    }

    /// Solves the block, whose variables are those of `working_set`, down to `target`. Returns the
    /// steps taken, or `None` if its matrix is not definite.
    pub(super) fn run<T: Real>(
        &mut self,
        block: &KernelBlock<T>,
        subproblem: &mut Variables,
        working_set: &[u32],
        limits: BlockLimits,
        cx: &Context,
    ) -> Result<Option<u64>> {
        self.keep_free_members(subproblem, working_set, cx)?;
        if self.members.is_empty() {
            let diagonal = |v: usize| block.row(v)[v].widen() + block.baseline();
            let largest = (0..subproblem.len()).map(diagonal).fold(1e-150, f64::max);
            let noise = limits.noise.max(block.with_rows(|_, size| size) * T::EPSILON / 8.0);
            let rounding = noise * (subproblem.len() as f64).sqrt();
            self.ridge = (4.0 * rounding).max(LEAST_RIDGE * largest);
            self.constant = largest;
        }
        let mut old = subproblem.beta.clone();
        let mut steps = 0;
        let mut stalls = 0;
        let mut best = f64::INFINITY;
        let mut settled = false;
        while steps < limits.steps && stalls < MOST_STALLS {
            let kkt = subproblem.kkt_statistics(cx);
            if kkt.gap() < limits.target || kkt.has_diverged(limits.beta_squares) {
                break;
            }
            let entering = self.entering(subproblem, &kkt, limits.target, settled);
            // If no variable enters, a further step only refines the last one, down to rounding.
            stalls = if entering.is_empty() && kkt.gap() > STALLED_SHARE * best {
                stalls + 1
            } else {
                0
            };
            best = if entering.is_empty() { best.min(kkt.gap()) } else { f64::INFINITY };
            if !self.admit(block, subproblem, entering, cx)? {
                return Ok(None);
            }
            steps += self.descend(subproblem, &kkt, cx)?;
            if settled && subproblem.beta == old {
                break;
            }
            settled = true;
            refresh(block, subproblem, &mut old, cx);
        }
        Ok(Some(steps))
    }

    /// Carries the factor over to a new block, without the variables that are no longer free.
    fn keep_free_members(
        &mut self,
        subproblem: &Variables,
        working_set: &[u32],
        cx: &Context,
    ) -> Result<()> {
        let mut places: Vec<(u32, usize)> =
            working_set.iter().copied().zip(0..).filter(|&(_, v)| subproblem.is_free(v)).collect();
        places.sort_unstable();
        let place = |old: usize| {
            Some(places[places.binary_search_by_key(&self.block_variables[old], |p| p.0).ok()?].1)
        };
        let kept: Vec<_> = self.members.iter().map(|member| member.and_then(place)).collect();
        let leaving: Vec<_> = (0..kept.len())
            .filter(|&slot| self.members[slot].is_some() && kept[slot].is_none())
            .collect();
        self.block_variables = working_set.into();
        if REMOVAL_COST * leaving.len() > kept.iter().flatten().count() {
            self.clear();
            return Ok(());
        }
        for &slot in leaving.iter().rev() {
            cx.check()?;
            self.factor.remove(slot, &mut []);
        }
        self.members = kept;
        Ok(())
    }

    /// The variables to add to the factor: the free ones that it lacks and, once a first step has
    /// `settled` those, the worst violators among the bounded ones.
    fn entering(
        &self,
        subproblem: &Variables,
        kkt: &KktStatistics,
        target: f64,
        settled: bool,
    ) -> Vec<usize> {
        let mut outside = vec![true; subproblem.len()];
        self.members.iter().flatten().for_each(|&member| outside[member] = false);
        let mut entering: Vec<_> =
            (0..subproblem.len()).filter(|&v| outside[v] && subproblem.is_free(v)).collect();
        // Those near a bound go last, where leaving is cheap.
        let room = |v: usize| {
            (subproblem.high[v] - subproblem.beta[v]).min(subproblem.beta[v] - subproblem.low[v])
        };
        entering.order_by(|&a, &b| room(b).total_cmp(&room(a)));
        if !settled {
            return entering;
        }
        let most = (kkt.free / FREE_PER_ENTERING).max(LEAST_ENTERING);
        for (span, multiplier) in subproblem.groups().zip(subproblem.multipliers(kkt)) {
            let violation = |v: usize| {
                if subproblem.can_rise(v) {
                    subproblem.gradient[v] - multiplier
                } else {
                    multiplier - subproblem.gradient[v]
                }
            };
            let bound =
                span.filter(|&v| outside[v] && subproblem.can_rise(v) != subproblem.can_fall(v));
            let mut violators: Vec<_> = bound.filter(|&v| violation(v) > target / 4.0).collect();
            violators.order_by(|&a, &b| violation(b).total_cmp(&violation(a)));
            // A step needs one variable that can rise and one that can fall.
            let opposite = violators
                .iter()
                .position(|&v| subproblem.can_rise(v) != subproblem.can_rise(violators[0]));
            if let Some(opposite) = opposite.filter(|&place| place >= most) {
                violators.swap(most - 1, opposite);
            }
            entering.extend(violators.into_iter().take(most));
        }
        entering
    }

    /// Extends the factor, with a larger ridge if rounding has made the matrix indefinite.
    fn admit<T: Real>(
        &mut self,
        block: &KernelBlock<T>,
        subproblem: &Variables,
        mut entering: Vec<usize>,
        cx: &Context,
    ) -> Result<bool> {
        let gaps = self.members.iter().filter(|member| member.is_none()).count();
        if SLOTS_PER_GAP * gaps > self.members.len() {
            self.factor.compact();
            self.members.retain(Option::is_some);
        }
        for _ in 0..FACTOR_ATTEMPTS {
            self.members.extend(entering.iter().map(|&variable| Some(variable)));
            let fill = |slot: usize, out: &mut [f64]| {
                let Some(variable) = self.members[slot] else { return };
                let row = block.row(variable);
                let group = subproblem.group_of(variable);
                for (out, other) in out.iter_mut().zip(&self.members) {
                    let other = other.unwrap_or(variable);
                    *out = row[other].widen()
                        + block.baseline()
                        + if subproblem.group_of(other) == group { self.constant } else { 0.0 };
                }
                out[slot] += self.ridge;
            };
            let mut definite = true;
            for batch in entering.chunks(ENTERING_BATCH) {
                cx.check()?;
                definite = definite && self.factor.append(batch.len(), self.ridge / 4.0, &fill, cx);
            }
            if definite {
                return Ok(true);
            }
            entering = self.members.iter().flatten().copied().collect();
            self.clear();
            self.ridge *= RIDGE_GROWTH;
        }
        Ok(false)
    }

    /// Takes Newton steps until one is not cut short by a bound. A variable that reaches its bound
    /// leaves the factor. Returns the steps taken.
    fn descend(
        &mut self,
        subproblem: &mut Variables,
        kkt: &KktStatistics,
        cx: &Context,
    ) -> Result<u64> {
        let column = |value: &dyn Fn(usize) -> f64| {
            self.members.iter().map(|m| m.map_or(0.0, value)).collect()
        };
        // L⁻¹ of the gradient, then of each group's indicator.
        let mut solved: Vec<Vec<f64>> =
            vec![column(&|v| subproblem.gradient[v] - kkt.groups[subproblem.group_of(v)].middle())];
        solved.extend(subproblem.groups().map(|span| column(&|v| f64::from(span.contains(&v)))));
        self.factor.solve_forward(&mut solved);
        let mut direction = Vec::new();
        for steps in 1.. {
            cx.check()?;
            self.find_direction(subproblem, &mut solved, &mut direction, cx);
            let moving = || {
                self.members
                    .iter()
                    .zip(&direction)
                    .enumerate()
                    .filter_map(|(slot, (m, &d))| Some((slot, (*m)?, d)))
            };
            let room = |v: usize, d: f64| {
                if d > 0.0 {
                    subproblem.high[v] - subproblem.beta[v]
                } else {
                    subproblem.beta[v] - subproblem.low[v]
                }
            };
            let mut length = 1.0;
            for (_, variable, d) in moving() {
                if room(variable, d) < length * d.abs() {
                    length = room(variable, d) / d.abs();
                }
            }
            let mut leaving = Vec::new();
            for (slot, variable, d) in moving() {
                subproblem.shift(variable, length * d);
                if (d > 0.0 && !subproblem.can_rise(variable))
                    || (d < 0.0 && !subproblem.can_fall(variable))
                {
                    leaving.push(slot);
                }
            }
            solved[0].iter_mut().for_each(|value| *value *= 1.0 - length);
            for &slot in leaving.iter().rev() {
                self.factor.remove(slot, &mut solved);
                self.members[slot] = None;
            }
            if length == 1.0 || leaving.is_empty() {
                return Ok(steps);
            }
        }
        unreachable!("each cut step removes a member")
    }

    fn find_direction(
        &self,
        subproblem: &Variables,
        solved: &mut [Vec<f64>],
        direction: &mut Vec<f64>,
        cx: &Context,
    ) {
        let mut counts = [0.0; 2];
        self.members
            .iter()
            .flatten()
            .for_each(|&variable| counts[subproblem.group_of(variable)] += 1.0);
        // Gram-Schmidt takes the constraints' directions out of the solved gradient.
        for group in (0..solved.len() - 1).filter(|&group| counts[group] > 0.0) {
            let (gradient, indicators) = solved.split_at_mut(1);
            let mut normal = indicators[group].clone();
            dispatch!(cx.simd, |simd| {
                if group == 1 && counts[0] > 0.0 {
                    let along = dot(simd, &normal, &indicators[0])
                        / dot(simd, &indicators[0], &indicators[0]);
                    add_scaled(simd, &mut normal, -along, &indicators[0]);
                }
                let along = dot(simd, &gradient[0], &normal) / dot(simd, &normal, &normal);
                add_scaled(simd, &mut gradient[0], -along, &normal);
            });
        }
        direction.clone_from(&solved[0]);
        self.factor.solve_backward_in_parallel(direction, cx);
        // Rounding in an ill-conditioned solve must not leak into Σβ.
        let mut sums = [0.0; 2];
        let group = |member: &Option<usize>| member.map(|variable| subproblem.group_of(variable));
        self.members.iter().zip(&*direction).for_each(|(m, d)| sums[group(m).unwrap_or(0)] += d);
        let means = [sums[0] / counts[0], sums[1] / counts[1]];
        self.members
            .iter()
            .zip(direction)
            .for_each(|(m, d)| *d -= group(m).map_or(0.0, |g| means[g]));
    }
}

/// Where a block's solve stops.
#[derive(Clone, Copy)]
pub(super) struct BlockLimits {
    pub(super) target: f64,
    pub(super) steps: u64,
    /// From this Σβ² on, the problem is unbounded.
    pub(super) beta_squares: f64,
    /// The rounding error of a kernel value.
    pub(super) noise: f64,
}
