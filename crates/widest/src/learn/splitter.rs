//! Ways to divide rows into training and test.

use super::{Split, forward};
use crate::compute::random::{Rng, RngExt, SliceRandom, generator};
use crate::data::Target;
use crate::error::ensure;
use crate::{Context, Examples, Result};

/// A recipe for splits. It is stratified and shuffled unless told otherwise, and it keeps each
/// group of rows on one side. On rows with [times](Examples::with_times), a holdout tests on the
/// latest, and folds divide the later half into periods, each predicted from all before it.
///
/// ```
/// use widest::{Context, Examples, Features, learn::Splitter};
///
/// let data = Examples::classified(Features::dense(vec![0.0; 6], 1)?, [0, 0, 0, 1, 1, 1])?;
/// let splits = Splitter::folds(3).repeats(2).split(&data, &Context::new())?;
/// assert_eq!(splits.len(), 6);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Splitter {
    pub(crate) scheme: Scheme,
    pub(crate) repeats: usize,
    stratified: bool,
    shuffled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scheme {
    Holdout(f64),
    Folds(usize),
    LeaveOneOut,
    Bootstrap,
}

/// The most row indices that all splits may hold together, which is 2 GiB of them.
const MOST_INDICES: usize = 1 << 28;

/// Rows that stay together: a group, or the copies of one row.
struct Unit {
    /// Positions in the list of rows that is being split.
    members: Vec<usize>,
    /// The stratum of each member.
    strata: Vec<usize>,
}

impl Splitter {
    fn new(scheme: Scheme) -> Self {
        Self { scheme, repeats: 1, stratified: true, shuffled: true }
    }

    /// One split that tests on this share of the rows.
    pub fn holdout(test_share: f64) -> Self {
        Self::new(Scheme::Holdout(test_share))
    }

    /// Cross-validation: each row is tested once, in one of `count` folds.
    pub fn folds(count: usize) -> Self {
        Self::new(Scheme::Folds(count))
    }

    /// A split for each row, or for each group if there are groups.
    pub fn leave_one_out() -> Self {
        Self::new(Scheme::LeaveOneOut)
    }

    /// `resamples` splits that each draw as many rows (or groups) as there are, with replacement
    /// and regardless of class, and test on those that were not drawn.
    pub fn bootstrap(resamples: usize) -> Self {
        Self::new(Scheme::Bootstrap).repeats(resamples)
    }

    /// Two folds, five times over: the splits of Dietterich's 5×2 test.
    pub fn five_by_two() -> Self {
        Self::folds(2).repeats(5)
    }

    /// Draws the splits this many times over. Leave-one-out ignores it.
    pub fn repeats(self, repeats: usize) -> Self {
        Self { repeats, ..self }
    }

    /// Whether each part keeps the classes' shares.
    pub fn stratified(self, stratified: bool) -> Self {
        Self { stratified, ..self }
    }

    /// Whether rows are taken in a random order. Without it, folds are runs of rows, and a holdout
    /// is the last rows.
    pub fn shuffled(self, shuffled: bool) -> Self {
        Self { shuffled, ..self }
    }

    /// The splits of `data`, repeat after repeat, drawn with the context's seed.
    pub fn split(&self, data: &Examples, cx: &Context) -> Result<Vec<Split>> {
        let classes = match data.target() {
            Target::Classes { codes, .. } => Some(codes.as_slice()),
            _ => None,
        };
        let rows: Vec<_> = (0..data.rows()).collect();
        self.split_rows(&rows, classes, data.groups(), data.times(), cx.seed())
    }

    pub(crate) fn is_bootstrap(&self) -> bool {
        self.scheme == Scheme::Bootstrap
    }

    /// The same with no more folds than these rows can fill, or `None` if they cannot be split.
    pub(crate) fn within(self, rows: &[usize], groups: Option<&[u32]>) -> Option<Self> {
        let mut keys = Vec::from_iter(rows.iter().map(|&row| unit_of(row, groups)));
        keys.sort_unstable();
        let units = keys.chunk_by(|a, b| a == b).count();
        let scheme = match self.scheme {
            Scheme::Folds(count) => Scheme::Folds(count.min(units)),
            other => other,
        };
        (units >= 2).then_some(Self { scheme, ..self })
    }

    /// The splits of some rows, which index `classes`, `groups` and `times`. A row may be listed more than
    /// once, and its copies then stay on one side.
    pub(crate) fn split_rows(
        &self,
        rows: &[usize],
        classes: Option<&[u32]>,
        groups: Option<&[u32]>,
        times: Option<&[f64]>,
        seed: u64,
    ) -> Result<Vec<Split>> {
        let units = units(rows, classes.filter(|_| self.stratified), groups);
        self.check(units.len(), rows.len(), if groups.is_some() { "groups" } else { "rows" })?;
        // Rows that all have one time have no past and future to keep apart.
        if let Some(times) = times.filter(|all| rows.iter().any(|&row| all[row] != all[rows[0]])) {
            return forward::splits(self.scheme, rows, times, groups);
        }
        let divide = |parts: &[usize], tested: usize| {
            let mut in_test = vec![false; rows.len()];
            for (unit, _) in units.iter().zip(parts).filter(|(_, part)| **part == tested) {
                unit.members.iter().for_each(|&member| in_test[member] = true);
            }
            let side = |test: bool| {
                rows.iter().zip(&in_test).filter(|(_, t)| **t == test).map(|(r, _)| *r).collect()
            };
            Split::new(side(false), side(true))
        };
        if self.scheme == Scheme::LeaveOneOut {
            let parts: Vec<_> = (0..units.len()).collect();
            return Ok(parts.iter().map(|&part| divide(&parts, part)).collect());
        }
        let mut splits = Vec::new();
        for repeat in 0..self.repeats {
            let mut random = generator(seed, repeat as u64);
            match self.scheme {
                Scheme::Holdout(share) => {
                    splits.push(divide(&self.deal(&units, &[1.0 - share, share], &mut random), 1));
                }
                Scheme::Folds(count) => {
                    let parts = self.deal(&units, &vec![1.0 / count as f64; count], &mut random);
                    splits.extend((0..count).map(|fold| divide(&parts, fold)));
                }
                _ => splits.push(resample(&units, rows, &mut random)),
            }
        }
        Ok(splits)
    }

    fn check(&self, units: usize, rows: usize, unit_name: &str) -> Result<()> {
        ensure!(self.repeats >= 1, Parameter, "the number of repeats must be 1 or more");
        let splits = match self.scheme {
            Scheme::Holdout(share) => {
                let proper = share > 0.0 && share < 1.0;
                ensure!(proper, Parameter, "the test size must lie between 0 and 1, not {share}");
                self.repeats
            }
            Scheme::Folds(count) => {
                ensure!(count >= 2, Parameter, "the number of folds must be 2 or more");
                let enough = count <= units;
                ensure!(enough, Input, "{units} {unit_name} are too few for {count} folds");
                self.repeats.saturating_mul(count)
            }
            Scheme::LeaveOneOut => units,
            Scheme::Bootstrap => self.repeats,
        };
        ensure!(units >= 2, Input, "it takes two {unit_name} or more to hold some out");
        ensure!(
            splits.saturating_mul(rows) <= MOST_INDICES,
            Parameter,
            "{splits} splits of {rows} rows are too many; use at most {} folds or repeats in all",
            MOST_INDICES / rows
        );
        Ok(())
    }

    /// The part of each unit, so that part `p` holds about `shares[p]` of every stratum, and no
    /// part is empty.
    fn deal(&self, units: &[Unit], shares: &[f64], random: &mut Rng) -> Vec<usize> {
        let mut order: Vec<usize> = (0..units.len()).collect();
        if self.shuffled {
            order.shuffle(random);
        }
        let mut parts = vec![0; units.len()];
        if units.iter().all(|unit| unit.members.len() == 1) {
            order.sort_by_key(|&unit| units[unit].strata[0]);
            deal_rows(units, &order, shares, &mut parts);
        } else {
            deal_groups(units, &order, shares, &mut parts);
        }
        let mut counts = vec![0; shares.len()];
        parts.iter().for_each(|&part| counts[part] += 1);
        while let Some(empty) = counts.iter().position(|&count| count == 0) {
            let spare = order.iter().rev().filter(|&&unit| counts[parts[unit]] > 1);
            let Some(&unit) = spare.min_by_key(|&&unit| units[unit].members.len()) else { break };
            counts[parts[unit]] -= 1;
            (parts[unit], counts[empty]) = (empty, 1);
        }
        parts
    }
}

/// In order of their first row.
fn units(rows: &[usize], classes: Option<&[u32]>, groups: Option<&[u32]>) -> Vec<Unit> {
    let key = |at: usize| unit_of(rows[at], groups);
    let stratum = |&at: &usize| classes.map_or(0, |classes| classes[rows[at]] as usize);
    let mut positions: Vec<usize> = (0..rows.len()).collect();
    positions.sort_by_key(|&at| key(at));
    let unit =
        |run: &[usize]| Unit { members: run.into(), strata: run.iter().map(stratum).collect() };
    let mut units: Vec<_> = positions.chunk_by(|&a, &b| key(a) == key(b)).map(unit).collect();
    units.sort_by_key(|unit| unit.members[0]);
    units
}

/// What a row has in common with the others of its unit.
fn unit_of(row: usize, groups: Option<&[u32]>) -> usize {
    groups.map_or(row, |groups| groups[row] as usize)
}

/// Deals single rows, sorted by stratum, each to the part that is furthest behind its share. That
/// keeps both the parts and their strata within a row of their shares.
fn deal_rows(units: &[Unit], order: &[usize], shares: &[f64], parts: &mut [usize]) {
    let (mut sizes, mut dealt) = (vec![0.0; shares.len()], 0.0);
    for stratum in order.chunk_by(|&a, &b| units[a].strata[0] == units[b].strata[0]) {
        let mut turns = Vec::with_capacity(stratum.len());
        for _ in stratum {
            dealt += 1.0;
            let part = least(shares.len(), |part| sizes[part] - shares[part] * dealt);
            sizes[part] += 1.0;
            turns.push(part);
        }
        // Sorted, so that unshuffled folds are runs of rows.
        turns.sort_unstable();
        stratum.iter().zip(turns).for_each(|(&unit, part)| parts[unit] = part);
    }
}

/// Deals each group to the part where its strata are furthest behind their shares. Groups are not
/// sorted by size: that would give every repeat the same splits, and a holdout only small groups.
fn deal_groups(units: &[Unit], order: &[usize], shares: &[f64], parts: &mut [usize]) {
    let strata = units.iter().flat_map(|unit| &unit.strata).max().map_or(1, |last| last + 1);
    let (mut totals, mut dealt) = (vec![0.0; strata], vec![0.0; strata]);
    units.iter().flat_map(|unit| &unit.strata).for_each(|&stratum| totals[stratum] += 1.0);
    let mut held = vec![vec![0.0; strata]; shares.len()];
    let mut sizes = vec![0.0; shares.len()];
    for &at in order {
        let unit = &units[at];
        unit.strata.iter().for_each(|&stratum| dealt[stratum] += 1.0);
        let part = least(shares.len(), |part| {
            let lead = |&s: &usize| (held[part][s] - shares[part] * dealt[s]) / totals[s];
            // The second term only settles ties, in favour of the emptier part.
            unit.strata.iter().map(lead).sum::<f64>() + 1e-12 * sizes[part] / shares[part]
        });
        unit.strata.iter().for_each(|&stratum| held[part][stratum] += 1.0);
        sizes[part] += unit.members.len() as f64;
        parts[at] = part;
    }
}

/// The index below `count` with the least cost, the earliest among equals.
fn least(count: usize, cost: impl Fn(usize) -> f64) -> usize {
    (0..count).map(|at| (at, cost(at))).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |best| best.0)
}

/// One bootstrap split. A draw that leaves nothing out cannot be tested, and is drawn again.
fn resample(units: &[Unit], rows: &[usize], random: &mut Rng) -> Split {
    loop {
        let mut copies = vec![0; units.len()];
        (0..units.len()).for_each(|_| copies[random.random_range(0..units.len())] += 1);
        let (mut train, mut test) = (Vec::new(), Vec::new());
        for (unit, &copies) in units.iter().zip(&copies) {
            for row in unit.members.iter().map(|&member| rows[member]) {
                train.extend(std::iter::repeat_n(row, copies));
                test.extend((copies == 0).then_some(row));
            }
        }
        if !test.is_empty() {
            return Split::new(train, test);
        }
    }
}
