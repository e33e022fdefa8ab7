//! The best split of one node, from its histograms.

use std::f32::consts::FRAC_2_PI;

use super::categories::Cuts;
use super::columns::CodedColumn;
use super::gain::{Bounds, GainScorer};
use super::histogram::{Histogram, Line, minus};
use super::packing::mix;
use super::panels::{Group, LANES};
use super::parameters::TreeSettings;
use super::row_set::CodeRule;

/// A split of a node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    /// A position among the coded columns.
    pub(super) column: usize,
    pub(super) rule: CodeRule,
    pub(super) gain: f32,
    /// The children's steps for the first output, if there are monotonic constraints.
    pub(super) steps: [f64; 2],
    rank: Rank,
}

/// What decides between columns; the least wins. A column that was not drawn counts only if no
/// drawn one has a split, and ties go to the first.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
struct Rank {
    draw: f32,
    negated_score: f32,
    column: usize,
}

impl Candidate {
    pub(super) fn better(a: Option<Self>, b: Option<Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) => Some(if b.rank < a.rank { b } else { a }),
            _ => a.or(b),
        }
    }
}

/// What the search knows of a node, beside its histograms.
#[derive(Clone)]
pub(super) struct NodeFacts {
    /// Its rows in the tree's sample.
    pub(super) rows: usize,
    pub(super) depth: usize,
    pub(super) seed: u32,
    pub(super) bounds: Bounds,
    /// The distinct features that were split on above it, if interactions are limited.
    pub(super) path: Vec<u32>,
}

/// Working storage for searches.
#[derive(Default)]
pub(super) struct SearchScratch {
    gains: Vec<[f32; LANES]>,
    without_blanks: Vec<Line>,
    cuts: Cuts,
}

/// The search of one node in one panel.
pub(super) struct NodeSearch<'a> {
    pub(super) columns: &'a [CodedColumn],
    pub(super) settings: &'a TreeSettings,
    pub(super) node: &'a NodeFacts,
    /// One for each plane.
    pub(super) scorers: Vec<GainScorer>,
    /// The mean gain of a fixed split on a column that tells nothing.
    pub(super) chance_gain: f32,
    pub(super) best: Option<Candidate>,
}

impl NodeSearch<'_> {
    /// Tries the columns of a group, whose lines are cumulated.
    #[inline(always)]
    pub(super) fn try_group(
        &mut self,
        histogram: &Histogram,
        group: &Group,
        scratch: &mut SearchScratch,
    ) {
        // Which lanes are columns of numbers that the node may use, and which of categories.
        let mut lanes = [[false; LANES]; 2];
        for (lane, &column) in group.columns.iter().enumerate() {
            let column = &self.columns[column];
            let is_allowed = self.settings.interactions.allow(&self.node.path, column.feature);
            lanes[usize::from(column.is_category())][lane] = is_allowed;
        }
        let [numbers, categories] = lanes;
        if categories.contains(&true) {
            self.try_categories(histogram, group, categories, scratch);
        }
        let mut with_blanks = numbers;
        for (wanted, &blanks) in with_blanks.iter_mut().zip(&histogram.lines(0, group)[0]) {
            *wanted &= blanks != 0;
        }
        for (wanted, missing_left) in [(with_blanks, false), (numbers, true)] {
            if wanted.contains(&true) {
                self.try_numbers(histogram, group, (wanted, missing_left), scratch);
            }
        }
    }

    #[inline(always)]
    fn try_categories(
        &mut self,
        histogram: &Histogram,
        group: &Group,
        wanted: [bool; LANES],
        scratch: &mut SearchScratch,
    ) {
        let SearchScratch { gains, cuts, .. } = scratch;
        cuts.find((histogram, group), wanted, &self.scorers, self.node.rows);
        if cuts.count == 0 {
            return;
        }
        gains.resize(gains.len().max(cuts.count), [0.0; LANES]);
        let gains = &mut gains[..cuts.count];
        for (plane, lefts) in cuts.lefts.chunks_exact(cuts.count).enumerate() {
            self.add_gains(plane, lefts, group, gains);
        }
        let chosen = best_lines(gains);
        for (lane, &column) in group.columns.iter().enumerate() {
            let cut = chosen[lane] as usize;
            let gain = gains[cut][lane];
            // Sorting lets a column that tells nothing gain more than a fixed split would: cutting
            // normal noise at its mean explains 2/π of its variance.
            let freedom = (cuts.sorted[lane] as f32 - 2.0) / self.scorers.len() as f32;
            let penalty = self.settings.category_penalty * FRAC_2_PI * freedom * self.chance_gain;
            if let Some(rank) = self.rank_if_best(column, gain, penalty) {
                let (mut set, mut left) = (cuts.left(cut, lane), cuts.lefts[cut][lane]);
                // A tree sends a category that it does not know to the right, and blanks with it.
                if set.contains(0) {
                    (set, left) = (set.complement(), histogram.totals[0].wrapping_sub(left));
                }
                self.keep(rank, CodeRule::Among(set), left, gain);
            }
        }
    }

    /// Tries the edges of the `wanted` lanes, with blanks on one side.
    #[inline(always)]
    fn try_numbers(
        &mut self,
        histogram: &Histogram,
        group: &Group,
        (wanted, missing_left): ([bool; LANES], bool),
        scratch: &mut SearchScratch,
    ) {
        let lines = histogram.lines(0, group);
        let drawn = self.settings.draws_edges.then(|| self.draw_lines(lines, group, missing_left));
        let edges = if drawn.is_some() { 1 } else { group.number_lines - 1 };
        scratch.gains.resize(scratch.gains.len().max(edges), [0.0; LANES]);
        let gains = &mut scratch.gains[..edges];
        let mut drawn_sums = [[0; LANES]];
        for plane in 0..self.scorers.len() {
            let lines = histogram.lines(plane, group);
            let mut lefts = &lines[1..=edges];
            if let Some(drawn) = drawn {
                for lane in 0..LANES {
                    drawn_sums[0][lane] = lines[1 + drawn[lane] as usize][lane];
                }
                lefts = &drawn_sums;
            }
            if !missing_left {
                scratch.without_blanks.resize(edges, [0; LANES]);
                for (without, &line) in scratch.without_blanks.iter_mut().zip(lefts) {
                    *without = minus(line, &lines[0]);
                }
                lefts = &scratch.without_blanks;
            }
            self.add_gains(plane, lefts, group, gains);
        }
        let best = best_lines(gains);
        let chosen = drawn.unwrap_or(best);
        for (lane, &column) in group.columns.iter().enumerate() {
            let gain = gains[best[lane] as usize][lane];
            if wanted[lane]
                && let Some(rank) = self.rank_if_best(column, gain, 0.0)
            {
                // Lines past a column's last code repeat it.
                let last = (chosen[lane] as usize + 1).min(self.columns[column].coding.bins() - 1);
                let blanks = lines[0][lane];
                let left = lines[last][lane].wrapping_sub(if missing_left { 0 } else { blanks });
                // If the node has no blank, one will go with most of its rows.
                let missing_left = match blanks {
                    0 => self.scorers[0].left_is_larger(left, self.node.rows),
                    _ => missing_left,
                };
                self.keep(rank, CodeRule::UpTo { last: last as u8, missing_left }, left, gain);
            }
        }
    }

    /// Adds one plane's gains for the splits with these sums on their left. The first plane's
    /// overwrite what was there.
    #[inline(always)]
    fn add_gains(&self, plane: usize, lefts: &[Line], group: &Group, gains: &mut [[f32; LANES]]) {
        let scorer = self.scorers[plane];
        let halves: &[[u32; 2]] = bytemuck::cast_slice(lefts);
        if !self.settings.signs.is_empty() {
            let mut signs = [0.0; LANES];
            for (sign, &column) in signs.iter_mut().zip(&group.columns) {
                *sign = self.settings.sign(self.columns[column].feature).into();
            }
            for (gains, lefts) in gains.iter_mut().zip(lefts) {
                for lane in 0..LANES {
                    gains[lane] = scorer.bounded_gain(lefts[lane], self.node.bounds, signs[lane]);
                }
            }
        } else if plane == 0 {
            for (gain, &[a, b]) in gains.as_flattened_mut().iter_mut().zip(halves) {
                *gain = scorer.gain(scorer.packing.unpack_halves(a, b));
            }
        } else {
            for (gain, &[a, b]) in gains.as_flattened_mut().iter_mut().zip(halves) {
                *gain += scorer.gain(scorer.packing.unpack_halves(a, b));
            }
        }
    }

    /// In each lane, a random one of the edges that leave enough rows on both sides.
    #[inline(always)]
    fn draw_lines(&self, lines: &[Line], group: &Group, missing_left: bool) -> [u32; LANES] {
        let scorer = self.scorers[0];
        let rows = self.node.rows;
        // Counts that wrap do not rise with the code, so a very large node goes by curvature.
        let by_count = scorer.packing.counts(rows);
        let (least, most) = match by_count {
            true => (scorer.least_rows, rows as i32 - scorer.least_rows),
            false => (1, scorer.total.curvature - 1),
        };
        let size = |sum: u64| match by_count {
            true => scorer.packing.unpack(sum).count,
            false => scorer.packing.unpack(sum).curvature,
        };
        let edges = &lines[1..group.number_lines];
        let mut drawn = [0; LANES];
        for (lane, &column) in group.columns.iter().enumerate() {
            let edges = &edges[..edges.len().min(self.columns[column].coding.bins() - 1)];
            let blanks = if missing_left { 0 } else { size(lines[0][lane]) };
            let first = edges.partition_point(|line| size(line[lane]) < least + blanks);
            let end = edges.partition_point(|line| size(line[lane]) <= most + blanks);
            let offset =
                (u64::from(self.random(column, 0)) * end.saturating_sub(first) as u64) >> 32;
            drawn[lane] = (first + offset as usize).min(edges.len() - 1) as u32;
        }
        drawn
    }

    /// Random bits that depend on the node and the feature, and not on the layout of the panels.
    #[inline(always)]
    fn random(&self, column: usize, purpose: u32) -> u32 {
        mix(self.node.seed ^ (self.columns[column].feature << 1 | purpose))
    }

    /// The rank of a column's split, if it gains anything and is the best so far.
    #[inline(always)]
    fn rank_if_best(&self, column: usize, gain: f32, penalty: f32) -> Option<Rank> {
        let share = self.settings.column_share;
        let draw =
            if share < 1.0 { (self.random(column, 1) >> 8) as f32 / 16_777_216.0 } else { 0.0 };
        let rank = Rank { draw: draw.max(share), negated_score: penalty - gain, column };
        (gain > 0.0 && self.best.as_ref().is_none_or(|best| rank < best.rank)).then_some(rank)
    }

    /// Makes a split the best so far. `left` is its sum in the first plane.
    #[inline(always)]
    fn keep(&mut self, rank: Rank, rule: CodeRule, left: u64, gain: f32) {
        let steps = match self.settings.signs.is_empty() {
            true => [0.0; 2],
            false => self.scorers[0].steps(left, self.node.bounds),
        };
        self.best = Some(Candidate { column: rank.column, rule, gain, steps, rank });
    }
}

/// In each lane, the first line with the highest gain.
#[inline(always)]
fn best_lines(gains: &[[f32; LANES]]) -> [u32; LANES] {
    let mut highest = [f32::NEG_INFINITY; LANES];
    let mut best = [0; LANES];
    for (gains, line) in gains.iter().zip(0..) {
        for lane in 0..LANES {
            best[lane] = if gains[lane] > highest[lane] { line } else { best[lane] };
            highest[lane] = if gains[lane] > highest[lane] { gains[lane] } else { highest[lane] };
        }
    }
    best
}
