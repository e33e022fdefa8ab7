//! The best split of one node on one column.

use super::categories::best_set;
use super::columns::{BinnedColumn, Entry};
use super::gain::{Lanes, SplitScorer, add, plus};

/// A histogram of more vectors than this misses the cache so often that sorting is faster.
const HISTOGRAM_VECTORS: usize = 1 << 15;

/// With this many times more bins than rows, sorting the rows is faster than reading the bins.
const SORTING_RATIO: usize = 128;

/// Stands for all the rows that a sparse column does not list.
const UNLISTED: u32 = u32::MAX;

/// A row in a node.
#[derive(Clone, Copy, Default)]
pub(super) struct Sample {
    pub(super) row: u32,
    pub(super) class: u32,
    pub(super) weight: f64,
}

/// Which codes go left.
pub(super) enum BinSplit {
    /// Those up to `last`. The node's next code is `next`. The side of the missing values is known
    /// if the node has any.
    Below { last: u32, next: u32, missing_left: Option<bool> },
    /// These, which rise.
    Among { codes: Vec<u32>, saw_missing: bool },
}

/// The codes that a column has in a node.
pub(super) trait NodeCodes: Copy {
    /// Each listed sample's code, its position in the node, and the sample.
    fn each(self, samples: &[Sample]) -> impl ExactSizeIterator<Item = (u32, u32, &Sample)>;

    /// The code of the samples that are not listed.
    fn zero(self) -> Option<u32>;
}

/// A code for every row, and the distance from one row's to the next's.
impl<T: Copy + Into<u32>> NodeCodes for (&[T], usize) {
    #[inline(always)]
    fn each(self, samples: &[Sample]) -> impl ExactSizeIterator<Item = (u32, u32, &Sample)> {
        let code = move |sample: &Sample| self.0[sample.row as usize * self.1].into();
        samples.iter().enumerate().map(move |(at, sample)| (code(sample), at as u32, sample))
    }

    #[inline(always)]
    fn zero(self) -> Option<u32> {
        None
    }
}

/// Entries by position in the node, and the code of all other samples.
impl NodeCodes for (&[Entry], u32) {
    #[inline(always)]
    fn each(self, samples: &[Sample]) -> impl ExactSizeIterator<Item = (u32, u32, &Sample)> {
        self.0.iter().map(|entry| (entry.code, entry.at, &samples[entry.at as usize]))
    }

    #[inline(always)]
    fn zero(self) -> Option<u32> {
        Some(self.1)
    }
}

/// Like `for_each`, but it reads several items before it uses any. A processor may hold a load back
/// until it knows where every earlier store goes, and here that depends on the item before.
#[inline(always)]
pub(super) fn in_batches<T: Copy + Default>(
    mut items: impl ExactSizeIterator<Item = T>,
    mut use_item: impl FnMut(T),
) {
    for _ in 0..items.len() / 8 {
        let mut batch = [T::default(); 8];
        for slot in &mut batch {
            *slot = items.next().unwrap_or_default();
        }
        for item in batch {
            use_item(item);
        }
    }
    for item in items {
        use_item(item);
    }
}

/// The weight of each class at each code. It is all zero between searches.
#[derive(Default)]
pub(super) struct Histogram {
    pub(super) sums: Vec<Lanes>,
    /// Kept only if a leaf needs more than one row.
    pub(super) counts: Vec<u32>,
    /// A bit for each code that the node has.
    marks: Vec<u64>,
    codes: Vec<u32>,
}

/// Where [`SplitSearch::gather`] has put a column's codes.
#[derive(Clone, Copy)]
pub(super) enum Gathered {
    /// In the keys, of which [`UNLISTED`] stands for so many rows.
    Keys { unlisted_rows: u32 },
    /// In the histogram, which has found so many.
    Histogram { found: usize },
}

/// A node, and the working storage for searching it.
pub(super) struct SplitSearch {
    pub(super) scorer: SplitScorer,
    /// Classes are numbered among the node's own, and the weights add up to 1.
    pub(super) samples: Vec<Sample>,
    /// The best split so far, if a column has given one since it was last taken.
    pub(super) best_split: Option<BinSplit>,
    histogram: Histogram,
    left: Vec<Lanes>,
    unlisted: Vec<Lanes>,
    keys: Vec<u64>,
}

impl SplitSearch {
    pub(super) fn new(scorer: SplitScorer) -> Self {
        let (samples, left, unlisted, keys, histogram) = Default::default();
        Self { scorer, samples, best_split: None, histogram, left, unlisted, keys }
    }

    /// Reads a column's codes in the node. Only this step is compiled for each way to store them.
    #[inline(always)]
    pub(super) fn gather(&mut self, column: &BinnedColumn, cells: impl NodeCodes) -> Gathered {
        let width = self.scorer.totals.len();
        let bins = column.bins.count();
        let listed = cells.each(&self.samples).len();
        let rest = (self.samples.len() - listed) as u32;
        let zero = cells.zero().filter(|_| rest > 0);
        if zero.is_some() {
            self.unlisted.clone_from(&self.scorer.totals);
            let unlisted = self.unlisted.as_flattened_mut();
            cells.each(&self.samples).for_each(|(_, _, s)| unlisted[s.class as usize] -= s.weight);
        }
        self.left.resize(width, [0.0; 4]);
        let zero = zero.map(|code| (code, rest));
        if !column.is_category
            && (bins * width > HISTOGRAM_VECTORS || bins > SORTING_RATIO * listed)
        {
            let key = |code, at| u64::from(code) << 32 | u64::from(at);
            self.keys.clear();
            self.keys.extend(cells.each(&self.samples).map(|(code, at, _)| key(code, at)));
            self.keys.extend(zero.map(|(code, _)| key(code, UNLISTED)));
            return Gathered::Keys { unlisted_rows: rest };
        }
        Gathered::Histogram { found: self.fill_histogram(cells, zero, bins) }
    }

    /// Looks for a better split, and tells whether the column varies in the node.
    #[inline(always)]
    pub(super) fn try_column(&mut self, column: &BinnedColumn, gathered: Gathered) -> bool {
        let missing = column.bins.missing();
        let found = match gathered {
            Gathered::Keys { unlisted_rows } => return self.by_sorting(unlisted_rows, missing),
            Gathered::Histogram { found } => found,
        };
        if column.is_category {
            self.by_sets(found, missing);
        } else {
            // Constant widths keep the running sums in registers.
            match self.left.len() {
                1 => self.by_bins(found, missing, &mut [[0.0; 4]; 1]),
                2 => self.by_bins(found, missing, &mut [[0.0; 4]; 2]),
                3 => self.by_bins(found, missing, &mut [[0.0; 4]; 3]),
                _ => {
                    let mut left = std::mem::take(&mut self.left);
                    self.by_bins(found, missing, &mut left);
                    self.left = left;
                }
            }
        }
        found > 1
    }

    /// Fills the histogram, lists the node's codes in order, and returns their number. `zero` is
    /// the code and the number of the unlisted samples.
    #[inline(always)]
    fn fill_histogram(
        &mut self,
        cells: impl NodeCodes,
        zero: Option<(u32, u32)>,
        bins: usize,
    ) -> usize {
        let Histogram { sums, counts, marks, codes } = &mut self.histogram;
        let width = self.left.len();
        if sums.len() < bins * width || counts.len() < bins {
            sums.resize(sums.len().max(bins * width), [0.0; 4]);
            counts.resize(counts.len().max(bins), 0);
            codes.resize(counts.len(), 0);
            marks.resize(counts.len().div_ceil(64), 0);
        }
        if self.scorer.least_rows > 1 {
            in_batches(cells.each(&self.samples).map(|(code, ..)| code), |code| {
                counts[code as usize] += 1
            });
            zero.iter().for_each(|&(code, rows)| counts[code as usize] += rows);
        }
        let flat = sums.as_flattened_mut();
        let mut found = 0;
        if cells.zero().is_none() && self.samples.len() > 2 * bins {
            let slot = |(code, _, sample): (u32, u32, &Sample)| {
                (code as usize * 4 * width + sample.class as usize, sample.weight)
            };
            in_batches(cells.each(&self.samples).map(slot), |(slot, weight)| flat[slot] += weight);
            for (bin, code) in sums.chunks_exact(width).zip(0..bins as u32) {
                let [a, b, c, d] = bin.iter().fold([0.0; 4], |sum, &lanes| plus(sum, lanes));
                codes[found] = code;
                found += usize::from((a + c) + (b + d) > 0.0);
            }
            return found;
        }
        let read = cells.each(&self.samples).map(|(code, _, s)| (code, s.class, s.weight));
        in_batches(read, |(code, class, weight)| {
            flat[code as usize * 4 * width + class as usize] += weight;
            marks[code as usize / 64] |= 1 << (code % 64);
        });
        if let Some((code, _)) = zero {
            add(&mut sums[code as usize * width..], &self.unlisted);
            marks[code as usize / 64] |= 1 << (code % 64);
        }
        for (word, first) in marks[..bins.div_ceil(64)].iter_mut().zip((0..).step_by(64)) {
            let mut word = std::mem::take(word);
            while word != 0 {
                codes[found] = first + word.trailing_zeros();
                found += 1;
                word &= word - 1;
            }
        }
        found
    }

    /// Tries a threshold between each two of the histogram's codes, and empties it.
    #[inline(always)]
    fn by_bins(&mut self, found: usize, missing: u32, left: &mut [Lanes]) {
        let Histogram { sums, counts, codes, .. } = &mut self.histogram;
        let width = left.len();
        let codes = &codes[..found];
        let mut best = None;
        let end = codes[found - 1] as usize;
        let saw_missing = codes[found - 1] == missing;
        if saw_missing {
            left.copy_from_slice(&sums[end * width..][..width]);
            let mut rows = counts[end];
            for pair in codes[..found - 1].windows(2) {
                add(left, &sums[pair[0] as usize * width..][..width]);
                rows += counts[pair[0] as usize];
                if self.scorer.accepts(left, rows) {
                    best = Some((pair[0], pair[1], Some(true)));
                }
            }
        }
        left.fill([0.0; 4]);
        let mut rows = 0;
        for pair in codes.windows(2) {
            let bin = &mut sums[pair[0] as usize * width..][..width];
            for (left, lanes) in left.iter_mut().zip(bin) {
                *left = plus(*left, std::mem::take(lanes));
            }
            rows += std::mem::take(&mut counts[pair[0] as usize]);
            if self.scorer.accepts(left, rows) {
                best = Some((pair[0], pair[1], saw_missing.then_some(false)));
            }
        }
        sums[end * width..][..width].fill([0.0; 4]);
        counts[end] = 0;
        if let Some((last, next, missing_left)) = best {
            self.best_split = Some(BinSplit::Below { last, next, missing_left });
        }
    }

    #[inline(always)]
    fn by_sets(&mut self, found: usize, missing: u32) {
        let histogram = &mut self.histogram;
        let width = self.left.len();
        let all = &histogram.codes[..found];
        if let Some(codes) = best_set(histogram, all, &mut self.scorer, &mut self.left) {
            self.best_split =
                Some(BinSplit::Among { codes, saw_missing: all[found - 1] == missing });
        }
        for &code in all {
            histogram.sums[code as usize * width..][..width].fill([0.0; 4]);
            histogram.counts[code as usize] = 0;
        }
    }

    /// For a column with far more values than the node has rows.
    #[inline(always)]
    fn by_sorting(&mut self, unlisted_rows: u32, missing: u32) -> bool {
        let code = |key| (key >> 32) as u32;
        self.keys.sort_unstable();
        let keys = &self.keys[..];
        let left = &mut self.left[..];
        let (present, blanks) = keys.split_at(keys.partition_point(|&key| code(key) < missing));
        let take = |left: &mut [Lanes], key: u64| match self.samples.get(key as u32 as usize) {
            Some(sample) => {
                // A whole vector is added, because reading one just after writing a lane stalls.
                let mut lanes = [0.0; 4];
                for (lane, class) in lanes.iter_mut().zip(0..) {
                    *lane = if sample.class % 4 == class { sample.weight } else { 0.0 };
                }
                add(&mut left[sample.class as usize / 4..], &[lanes]);
                1
            }
            None => {
                add(left, &self.unlisted);
                unlisted_rows
            }
        };
        let sides: &[_] = if blanks.is_empty() { &[None] } else { &[Some(true), Some(false)] };
        for &missing_left in sides {
            let (first, rest) =
                if missing_left == Some(true) { (blanks, present) } else { (&[][..], keys) };
            left.fill([0.0; 4]);
            let mut rows = first.iter().map(|&key| take(left, key)).sum::<u32>();
            let mut best = None;
            for pair in rest.windows(2) {
                rows += take(left, pair[0]);
                if code(pair[0]) != code(pair[1]) && self.scorer.accepts(left, rows) {
                    best = Some((code(pair[0]), code(pair[1])));
                }
            }
            if let Some((last, next)) = best {
                self.best_split = Some(BinSplit::Below { last, next, missing_left });
            }
        }
        code(keys[0]) != code(keys[keys.len() - 1])
    }
}
