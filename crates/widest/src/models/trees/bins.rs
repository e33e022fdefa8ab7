//! One column's values as small whole numbers that keep their order.

/// Up to this many distinct values are found by hashing, which is much faster than sorting.
const HASHED_VALUES: usize = 512;
const HASH_BITS: u32 = 12;

/// The values that each code stands for. The code after the last is a missing value.
pub(crate) struct Bins {
    lows: Vec<f64>,
    /// Empty if each bin holds one value.
    highs: Vec<f64>,
    has_missing: bool,
}

impl Bins {
    /// The bins of `values`, at most `most` with that of the missing ones, and each value's code.
    pub(crate) fn of(values: &[f64], weights: &[f64], most: usize) -> (Self, Vec<u32>) {
        let (mut distinct, mut codes) = ranks_of_few(values).unwrap_or_else(|| ranks(values));
        let count = distinct.len();
        let has_missing = distinct.pop_if(|last| last.is_nan()).is_some();
        if count <= most {
            return (Self { lows: distinct, highs: Vec::new(), has_missing }, codes);
        }
        let mut masses = vec![0.0; count];
        codes.iter().zip(weights).for_each(|(&rank, weight)| masses[rank as usize] += weight);
        masses.truncate(distinct.len());
        let (mut lows, mut highs) = (Vec::new(), Vec::new());
        let mut bin_of = Vec::new();
        let mut last = None;
        for (&value, number) in
            distinct.iter().zip(bin_numbers(&distinct, masses, most - usize::from(has_missing)))
        {
            if last.replace(number) == Some(number) {
                highs.pop();
            } else {
                lows.push(value);
            }
            highs.push(value);
            bin_of.push(lows.len() as u32 - 1);
        }
        bin_of.push(lows.len() as u32);
        codes.iter_mut().for_each(|code| *code = bin_of[*code as usize]);
        (Self { lows, highs, has_missing }, codes)
    }

    /// The number of codes in use.
    pub(crate) fn count(&self) -> usize {
        self.lows.len() + usize::from(self.has_missing)
    }

    pub(crate) fn missing(&self) -> u32 {
        self.lows.len() as u32
    }

    /// The least value in a bin.
    pub(crate) fn low(&self, code: u32) -> f64 {
        self.lows[code as usize]
    }

    /// Halfway between two bins. Every number lies below the missing values.
    pub(crate) fn between(&self, lower: u32, upper: u32) -> f64 {
        let below = self.highs.get(lower as usize).copied().unwrap_or(self.low(lower));
        let Some(&above) = self.lows.get(upper as usize) else { return f64::INFINITY };
        Some(below.midpoint(above)).filter(|&middle| middle < above).unwrap_or(below)
    }
}

/// The bin of each of the rising values, out of at most `most`; some numbers are skipped.
/// Three quarters of the edges are quantiles. The rest divide the range evenly, so that a thin
/// tail, where a rare class may be, is not a single bin.
fn bin_numbers(values: &[f64], mut masses: Vec<f64>, most: usize) -> impl Iterator<Item = usize> {
    let widths = most / 4 + 1;
    let quantiles = most - most / 4;
    // A common value needs one bin, however many quantiles it spans.
    for _ in 0..8 {
        let cap = 2.0 * masses.iter().sum::<f64>() / quantiles.max(2) as f64;
        masses.iter_mut().for_each(|mass| *mass = mass.min(cap));
    }
    let total = masses.iter().sum::<f64>();
    // Values are halved so that their range cannot overflow.
    let low = values[0] / 2.0;
    let range = values[values.len() - 1] / 2.0 - low;
    let mut below = 0.0;
    // The nudge keeps rounding from deciding a share that falls on a step.
    let step = |share: f64, steps: usize| ((share * steps as f64 + 1e-7) as usize).min(steps - 1);
    values.iter().zip(masses).map(move |(value, mass)| {
        below += mass;
        step((below - mass / 2.0) / total, quantiles) + step((value / 2.0 - low) / range, widths)
    })
}

/// Bits that order as the numbers do, with one zero, and one NaN after all.
#[inline]
fn key(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if value.is_nan() { u64::MAX } else { bits ^ ((bits as i64 >> 63) as u64 | 1 << 63) }
}

/// The distinct values in order, and each value's position among them.
fn ranks(values: &[f64]) -> (Vec<f64>, Vec<u32>) {
    let mut order: Vec<(u64, u32)> = values.iter().map(|&value| key(value)).zip(0..).collect();
    order.sort_unstable_by_key(|&(key, _)| key);
    let mut distinct = Vec::new();
    let mut ranks = vec![0; values.len()];
    for equals in order.chunk_by(|a, b| a.0 == b.0) {
        equals.iter().for_each(|&(_, at)| ranks[at as usize] = distinct.len() as u32);
        distinct.push(values[equals[0].1 as usize] + 0.0);
    }
    (distinct, ranks)
}

/// Like [`ranks`], by hashing. It gives up once it has seen too many distinct values.
fn ranks_of_few(values: &[f64]) -> Option<(Vec<f64>, Vec<u32>)> {
    if values.len() <= HASHED_VALUES {
        return None;
    }
    let mut slots = [u16::MAX; 1 << HASH_BITS];
    let mut seen = Vec::<f64>::new();
    let mut codes = vec![0; values.len()];
    for (code, &value) in codes.iter_mut().zip(values) {
        let bits = value.to_bits();
        let mut slot =
            ((bits ^ bits >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - HASH_BITS)) as usize;
        loop {
            match seen.get(usize::from(slots[slot])) {
                Some(known) if known.to_bits() == bits => break,
                Some(_) => slot = (slot + 1) % slots.len(),
                None if seen.len() == HASHED_VALUES => return None,
                None => {
                    slots[slot] = seen.len() as u16;
                    seen.push(value);
                }
            }
        }
        *code = slots[slot].into();
    }
    let (distinct, rank_of) = ranks(&seen);
    codes.iter_mut().for_each(|code| *code = rank_of[*code as usize]);
    Some((distinct, codes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_keep_the_order_within_the_limit() {
        let value = |at: usize| match at % 7 {
            0 => f64::NAN,
            1 => -0.0,
            2 => 0.0,
            _ => ((at * 37 % 1009) as f64 - 400.0).powi(5),
        };
        for (rows, period) in [(50, 50), (3000, 90), (3000, 3000)] {
            let values = Vec::from_iter((0..rows).map(|at| value(at % period)));
            for most in [2, 3, 4, 5, 16, 256, usize::MAX] {
                let (bins, codes) = Bins::of(&values, &vec![1.0; rows], most);
                assert!(bins.count() <= most && codes[1] == codes[2]);
                for (&value, &code) in values.iter().zip(&codes) {
                    assert_eq!(value.is_nan(), code == bins.missing());
                    assert!(value.is_nan() || value <= bins.between(code, code + 1));
                    assert!(value.is_nan() || code == 0 || value > bins.between(code - 1, code));
                }
            }
        }
    }

    #[test]
    fn a_common_value_and_a_thin_tail_get_bins_of_their_own() {
        let value = |at: u32| match at {
            0..5 => 100.0 * f64::from(at + 1),
            5..5000 => f64::from(at) / 5000.0,
            _ => 0.5,
        };
        let values = Vec::from_iter((0..50_000).map(value));
        let (bins, codes) = Bins::of(&values, &vec![1.0; 50_000], 256);
        assert!(codes[..5].is_sorted_by(|a, b| a < b) && codes[4999] < codes[0]);
        assert!(codes[2499] < codes[2500] && codes[2500] < codes[2501] && bins.count() > 190);
    }
}
