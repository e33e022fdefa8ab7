//! The divisions of a node's categories that are worth trying. A blank is one more category.
//!
//! Categories are sorted by their Newton step, and each cut of that order is tried. For one output
//! and no penalty, the best of all divisions is among those (Fisher, 1958).

use super::gain::GainScorer;
use super::histogram::{Histogram, Line, minus};
use super::panels::{Group, LANES};
use crate::compute::bytes::ByteSet;

/// Added to a category's curvature for sorting, so that a small one is not taken for extreme.
const SMOOTHING: f32 = 10.0;

/// A category is sorted only if it has the curvature of this many of the node's rows, or else as
/// many rows as a leaf needs if those are fewer. The others stay together on one side.
const LEAST_SUPPORT: usize = 10;

/// Up to this many codes, comparing every pair in all lanes at once is faster than sorting.
const FEW_CODES: usize = 32;

/// The key of a category without support, above its code.
const UNSORTED: i32 = i32::MAX & !0xFF;

/// The cuts of a group's columns of categories in one node.
#[derive(Default)]
pub(super) struct Cuts {
    /// For each plane, a line for each code.
    sums: Vec<Line>,
    /// Numbers that order as the steps do, with the code in the lowest byte.
    keys: Vec<[i32; LANES]>,
    steps: Vec<[f32; LANES]>,
    ratios: Vec<[f32; LANES]>,
    /// The codes in sorted order, and how many of them have support.
    order: Vec<[u8; LANES]>,
    pub(super) sorted: [usize; LANES],
    /// For each plane, the sums on the left of each of `count` cuts.
    pub(super) lefts: Vec<Line>,
    pub(super) count: usize,
}

impl Cuts {
    /// Finds the cuts of the lanes that are `wanted`, in a node of so many `rows`.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        (histogram, group): (&Histogram, &Group),
        wanted: [bool; LANES],
        scorers: &[GainScorer],
        rows: usize,
    ) {
        let codes = group.category_lines;
        self.sums.resize(scorers.len() * codes, [0; LANES]);
        for (plane, sums) in self.sums.chunks_exact_mut(codes).enumerate() {
            let mut before = [0; LANES];
            for (sum, &line) in sums.iter_mut().zip(histogram.lines(plane, group)) {
                *sum = minus(line, &before);
                before = line;
            }
        }
        self.find_keys(codes, scorers, rows);
        self.sort(wanted);

        let most = self.sorted.iter().fold(0, |most, &sorted| most.max(sorted));
        self.count = if most > 1 { 2 * most.div_ceil(2) - 1 } else { 0 };
        self.lefts.clear();
        self.lefts.resize(scorers.len() * self.count, [0; LANES]);
        let planes = self.lefts.chunks_exact_mut(self.count.max(1)).zip(self.sums.chunks(codes));
        for (lefts, sums) in planes {
            for (lane, &sorted) in self.sorted.iter().enumerate().filter(|lane| *lane.1 > 1) {
                let sum = |place: usize| sums[usize::from(self.order[place][lane])][lane];
                // A set grows from each end to the middle, so the categories without support, and
                // those that the node lacks, go with the greater number.
                let half = sorted.div_ceil(2);
                let (mut first, mut last) = (0u64, 0u64);
                for (cut, lefts) in lefts[..half].iter_mut().enumerate() {
                    first = first.wrapping_add(sum(cut));
                    lefts[lane] = first;
                }
                for taken in 1..half {
                    last = last.wrapping_add(sum(sorted - taken));
                    lefts[half + taken - 1][lane] = last;
                }
            }
        }
    }

    /// The codes on the left of a cut.
    pub(super) fn left(&self, cut: usize, lane: usize) -> ByteSet {
        let sorted = self.sorted[lane];
        let half = sorted.div_ceil(2);
        let places = if cut < half { 0..cut + 1 } else { sorted - (cut + 1 - half)..sorted };
        self.order[places].iter().map(|codes| codes[lane]).collect()
    }

    /// Of several outputs, the one whose categories differ most gives a column's order.
    #[inline(always)]
    fn find_keys(&mut self, codes: usize, scorers: &[GainScorer], rows: usize) {
        self.keys.resize(codes, [0; LANES]);
        self.steps.resize(codes, [0.0; LANES]);
        self.ratios.resize(codes, [0.0; LANES]);
        let mut widest = [-1.0; LANES];
        for (&scorer, sums) in scorers.iter().zip(self.sums.chunks_exact(codes)) {
            let smoothing = SMOOTHING * scorer.scales.curvature;
            let unit = scorer.scales.curvature / scorer.scales.gradient;
            let cells =
                self.steps.as_flattened_mut().iter_mut().zip(self.ratios.as_flattened_mut());
            for ((step, ratio), &[a, b]) in cells.zip(bytemuck::cast_slice::<_, [u32; 2]>(sums)) {
                let sums = scorer.packing.unpack_halves(a, b);
                *step = sums.gradient as f32 / (sums.curvature as f32 + smoothing) * unit;
                *ratio = *step * sums.gradient as f32;
            }
            let mut spreads = [0.0; LANES];
            for ratios in &self.ratios {
                for lane in 0..LANES {
                    spreads[lane] += ratios[lane];
                }
            }
            let mut is_wider = [0; LANES];
            for lane in 0..LANES {
                let spread = spreads[lane] / scorer.scales.gradient;
                is_wider[lane] = -i32::from(spread > widest[lane]);
                widest[lane] = if spread > widest[lane] { spread } else { widest[lane] };
            }
            for (keys, steps) in self.keys.iter_mut().zip(&self.steps) {
                for lane in 0..LANES {
                    let bits = steps[lane].to_bits() as i32;
                    let key = bits ^ (bits >> 31 & i32::MAX);
                    keys[lane] = key & is_wider[lane] | keys[lane] & !is_wider[lane];
                }
            }
        }
        let scorer = scorers[0];
        let (least_curvature, least_count) = match scorer.least_rows as usize {
            LEAST_SUPPORT.. if scorers.len() == 1 => {
                let needed = LEAST_SUPPORT as u64 * scorer.total.curvature as u64;
                (needed.div_ceil(rows as u64) as i32, 1)
            }
            least => (0, least.min(LEAST_SUPPORT) as i32),
        };
        let cells = self.keys.as_flattened_mut().iter_mut();
        let cells = cells.zip(bytemuck::cast_slice::<_, [u32; 2]>(&self.sums));
        for ((key, &[a, b]), at) in cells.zip(0i32..) {
            let sums = scorer.packing.unpack_halves(a, b);
            let has_support = (sums.curvature >= least_curvature) & (sums.count >= least_count);
            *key = if has_support { *key & !0xFF } else { UNSORTED } | (at / LANES as i32);
        }
    }

    #[inline(always)]
    fn sort(&mut self, wanted: [bool; LANES]) {
        self.order.resize(self.keys.len(), [0; LANES]);
        if self.keys.len() <= FEW_CODES {
            for (code, keys) in self.keys.iter().enumerate() {
                let mut places = [0u32; LANES];
                for others in &self.keys {
                    for lane in 0..LANES {
                        places[lane] += u32::from(others[lane] < keys[lane]);
                    }
                }
                for (lane, place) in places.into_iter().enumerate() {
                    self.order[place as usize][lane] = code as u8;
                }
            }
        } else {
            for lane in (0..LANES).filter(|&lane| wanted[lane]) {
                let mut keys = Vec::from_iter(self.keys.iter().map(|keys| keys[lane]));
                keys.retain(|&key| key < UNSORTED);
                keys.sort_unstable();
                self.order.iter_mut().zip(keys).for_each(|(codes, key)| codes[lane] = key as u8);
            }
        }
        let mut sorted = [0u32; LANES];
        for keys in &self.keys {
            for lane in 0..LANES {
                sorted[lane] += u32::from(keys[lane] < UNSORTED);
            }
        }
        for lane in 0..LANES {
            self.sorted[lane] = if wanted[lane] { sorted[lane] as usize } else { 0 };
        }
    }
}
