//! The value that fills each feature's blanks, and its centre and spread.

use serde::{Deserialize, Serialize};

use crate::compute::random::scramble;
use crate::data::{Encoded, Kind, Row};
use crate::{Error, Result};

/// How features are brought to a common scale. Sparse features are never centred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Scale {
    /// Dense numbers are standardised, 0/1 features stay, and sparse numbers are divided by
    /// their largest magnitude if it exceeds 1.
    #[default]
    Auto,
    /// Every feature gets variance 1, and mean 0 unless it is sparse.
    Standard,
    /// Dense numbers span −1 to 1, 0/1 features stay, and sparse numbers are divided by their
    /// largest magnitude.
    Range,
    /// Values stay as they are.
    None,
    /// Dense numbers are centred on their median, divided by their interquartile range, and bent
    /// smoothly into ±3, so that a wild value cannot decide a distance. The rest are as for `Auto`.
    Robust,
}

/// Robust scaling bends z into z / √(1 + (z / this)²), after Holzmüller and others (2024).
pub const ROBUST_LIMIT: f64 = 3.0;

/// Robust scaling takes its quartiles from about this many rows of a longer table.
const ROBUST_ROWS: usize = 50_000;

impl Scale {
    /// The name that [`str::parse`] reads: `auto`, `standard`, `robust`, `range` or `none`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Standard => "standard",
            Self::Range => "range",
            Self::None => "none",
            Self::Robust => "robust",
        }
    }
}

impl std::fmt::Display for Scale {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl std::str::FromStr for Scale {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let all = [Self::Auto, Self::Standard, Self::Range, Self::None, Self::Robust];
        all.into_iter().find(|scale| scale.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::Parameter(format!(
                "scale must be auto, standard, robust, range or none, not '{name}'"
            ))
        })
    }
}

/// For each feature, x becomes (x − centre) / spread, with `fill` in place of a missing x.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Scaling {
    pub(super) fills: Vec<f64>,
    pub(super) centres: Vec<f64>,
    pub(super) spreads: Vec<f64>,
    /// What the count of a word is multiplied by instead. Empty if no feature is a word.
    pub(super) idf: Vec<f64>,
    /// Whether each feature is then bent into ±[`ROBUST_LIMIT`]. Empty if none is.
    pub(super) bent: Vec<bool>,
}

/// The rows to fit on, each with its share of their total weight.
pub(super) struct WeightedRows<'a> {
    pub(super) data: &'a Encoded,
    pub(super) shares: Vec<(usize, f64)>,
    pub(super) weighted: bool,
}

impl Scaling {
    /// Fits the scaling. Medians are the slow part, so unless `all_fills` they are found only for
    /// the features that have a blank somewhere in the table.
    pub(super) fn fit(sample: &WeightedRows, scale: Scale, all_fills: bool) -> Self {
        let WeightedRows { data, .. } = sample;
        let (schema, width) = (&data.schema, data.schema.width());
        let wanted = |at: usize| all_fills || data.incomplete[at] || scale == Scale::Robust;
        let mut scaling = Self::identity(width);
        let thinned = (scale == Scale::Robust).then(|| sample.thinned(ROBUST_ROWS)).flatten();
        let for_quantiles = thinned.as_ref().unwrap_or(sample);
        if (0..width).any(wanted) {
            scaling.fills = for_quantiles.fills(wanted);
        }
        scaling.bent = bent_features(scale, &schema.kinds);
        let only_indicators = schema.kinds.iter().all(|&kind| kind == Kind::Indicator);
        if scale == Scale::None || (only_indicators && scale != Scale::Standard) {
            return scaling;
        }
        let summaries = sample.summaries(&scaling.fills);
        for (at, &Summary { low, high, mean, deviation }) in summaries.iter().enumerate() {
            let magnitude = high.max(-low);
            let (centre, spread) = match (scale, schema.kinds[at]) {
                (Scale::Auto | Scale::Range | Scale::Robust, Kind::Indicator)
                | (Scale::None, _)
                | (_, Kind::Word) => continue,
                (Scale::Auto | Scale::Robust, Kind::Sparse) => (0.0, magnitude.max(1.0)),
                (Scale::Robust, Kind::Dense) => {
                    let [lower, upper] = for_quantiles.quantiles(at, [0.25, 0.75]);
                    let spread = if upper > lower { upper - lower } else { high / 2.0 - low / 2.0 };
                    (scaling.fills[at], spread.min(f64::MAX))
                }
                (Scale::Range, Kind::Sparse) => (0.0, magnitude),
                (Scale::Range, Kind::Dense) => (low / 2.0 + high / 2.0, high / 2.0 - low / 2.0),
                (_, kind) if kind == Kind::Sparse || !schema.is_always_stored(at) => {
                    (0.0, deviation)
                }
                _ => (mean, deviation),
            };
            scaling.centres[at] = centre;
            scaling.spreads[at] = if spread > 0.0 { spread } else { 1.0 };
        }
        scaling
    }

    pub(super) fn identity(width: usize) -> Self {
        let (fills, centres) = (vec![0.0; width], vec![0.0; width]);
        Self { fills, centres, spreads: vec![1.0; width], idf: Vec::new(), bent: Vec::new() }
    }

    pub(super) fn is_identity(&self) -> bool {
        !self.bent.contains(&true)
            && self.centres.iter().all(|&c| c == 0.0)
            && self.spreads.iter().all(|&s| s == 1.0)
    }

    /// Appends a dense row, prepared.
    pub(super) fn extend_dense(&self, prepared: &mut Vec<f64>, row: &[f64]) {
        let steps = self.fills.iter().zip(&self.centres).zip(&self.spreads);
        let scale = |(&x, ((&fill, &centre), &spread))| scaled(filled(x, fill), centre, spread);
        let start = prepared.len();
        prepared.extend(row.iter().zip(steps).map::<f64, _>(scale));
        for (value, &is_bent) in prepared[start..].iter_mut().zip(&self.bent) {
            *value = if is_bent { bend(*value) } else { *value };
        }
    }

    /// One value, prepared. A feature that training lacked stays as it is.
    #[inline]
    pub(super) fn apply(&self, feature: usize, value: f64) -> f64 {
        self.fills.get(feature).map_or(value, |&fill| {
            let value = scaled(filled(value, fill), self.centres[feature], self.spreads[feature]);
            if self.bent.get(feature) == Some(&true) { bend(value) } else { value }
        })
    }

    /// An error that names the first value in these rows that scaling takes out of range.
    pub(super) fn overflow(&self, data: &Encoded, rows: &[usize]) -> Option<Error> {
        let (feature, value) = rows.iter().find_map(|&row| {
            let mut first = None;
            data.row(row).for_each_nonzero(|feature, value| {
                if first.is_none() && !self.apply(feature, value).is_finite() {
                    first = Some((feature, value));
                }
            });
            first
        })?;
        let name = data.schema.feature_names().into_iter().nth(feature)?;
        Some(Error::Input(format!(
            "column '{name}' has the value {value:e}, which lies so far from the training rows \
             that it overflows when scaled; if it stands for a missing value, leave it blank"
        )))
    }
}

pub(super) fn bent_features(scale: Scale, kinds: &[Kind]) -> Vec<bool> {
    match scale {
        Scale::Robust => kinds.iter().map(|&kind| kind == Kind::Dense).collect(),
        _ => Vec::new(),
    }
}

#[inline(always)]
fn bend(value: f64) -> f64 {
    // Past this the result is the limit anyway, and the square could overflow.
    let value = value.clamp(-1e100, 1e100);
    value / (1.0 + (value / ROBUST_LIMIT).powi(2)).sqrt()
}

/// The inverse of the bend, for a value between the limits.
pub(super) fn unbend(value: f64) -> f64 {
    value / (1.0 - (value / ROBUST_LIMIT).powi(2)).max(f64::EPSILON).sqrt()
}

#[inline(always)]
fn filled(value: f64, fill: f64) -> f64 {
    if value.is_nan() { fill } else { value }
}

/// (value − centre) / spread. Halving is exact, and keeps the difference of any two numbers finite.
#[inline(always)]
fn scaled(value: f64, centre: f64, spread: f64) -> f64 {
    (0.5 * value - 0.5 * centre) / spread * 2.0
}

#[derive(Clone, Copy)]
struct Summary {
    low: f64,
    high: f64,
    mean: f64,
    deviation: f64,
}

impl WeightedRows<'_> {
    /// Calls `visit(state, share, value)` with each stored value and its feature's state. Over
    /// dense rows the loop is vectorised.
    #[inline(always)]
    pub(super) fn scan<T>(&self, states: &mut [T], visit: impl Fn(&mut T, f64, f64)) {
        for &(row, share) in &self.shares {
            match self.data.row(row) {
                Row::Double(values) => {
                    states.iter_mut().zip(values).for_each(|(state, &x)| visit(state, share, x));
                }
                sparse => sparse.for_each_nonzero(|feature, x| {
                    states.get_mut(feature).into_iter().for_each(|state| visit(state, share, x));
                }),
            }
        }
    }

    /// About `count` of the rows, if there are over twice as many.
    fn thinned(&self, count: usize) -> Option<Self> {
        let step = Some(self.shares.len() / count).filter(|&step| step > 1)?;
        // Evenly spaced rows could fall in step with a period in the table.
        let is_kept = |&(row, _): &(usize, f64)| scramble(row as u64).is_multiple_of(step as u64);
        let mut shares = Vec::from_iter(self.shares.iter().copied().filter(is_kept));
        let total: f64 = shares.iter().map(|&(_, share)| share).sum();
        shares.iter_mut().for_each(|(_, share)| *share /= total);
        total.is_normal().then_some(Self { shares, ..*self })
    }

    /// The median of each wanted feature. It is taken as 0 for a sparse one.
    fn fills(&self, wanted: impl Fn(usize) -> bool) -> Vec<f64> {
        let kinds = &self.data.schema.kinds;
        // The share of ones, less half the share of the rows with a value.
        let mut excess = vec![-0.5; kinds.len()];
        self.scan(&mut excess, |excess, share, x| *excess += share * filled(x, 0.5));
        let fill = |(at, kind): (usize, &Kind)| match kind {
            Kind::Indicator => f64::from(excess[at] > 1e-9),
            Kind::Dense if wanted(at) => self.quantiles(at, [0.5])[0],
            _ => 0.0,
        };
        kinds.iter().enumerate().map(fill).collect()
    }

    /// The values below which these parts of the weight lie. Where a part ends between two rows,
    /// it is their midpoint.
    fn quantiles<const N: usize>(&self, feature: usize, parts: [f64; N]) -> [f64; N] {
        let cells =
            self.shares.iter().map(|&(row, share)| (self.data.row(row).get(feature), share));
        let mut present: Vec<_> = cells.filter(|(value, _)| !value.is_nan()).collect();
        let count = present.len();
        let by_value = |a: &(f64, f64), b: &(f64, f64)| a.0.total_cmp(&b.0);
        if count == 0 {
            return [0.0; N];
        }
        if !self.weighted {
            return parts.map(|part| {
                let rank = part * count as f64;
                let (below, &mut (upper, _), _) =
                    present.select_nth_unstable_by(rank as usize, by_value);
                let lower = below.iter().map(|cell| cell.0).reduce(f64::max);
                lower.filter(|_| rank.fract() == 0.0).unwrap_or(upper).midpoint(upper)
            });
        }
        present.sort_by(by_value);
        let total = present.iter().map(|cell| cell.1).sum::<f64>();
        let reaching = |goal: f64| {
            let mut sum = 0.0;
            let passes = |cell: &&(f64, f64)| {
                sum += cell.1;
                sum >= goal
            };
            present.iter().find(passes).unwrap_or(&present[count - 1]).0
        };
        // The margin keeps an exact part from falling to either side by rounding.
        parts.map(|part| {
            let goal = part * total;
            reaching(goal * (1.0 - 1e-12)).midpoint(reaching(goal * (1.0 + 1e-12)))
        })
    }

    /// Each feature's extremes and moments, with its blanks filled.
    fn summaries(&self, fills: &[f64]) -> Vec<Summary> {
        #[derive(Clone, Copy)]
        struct Sums {
            fill: f64,
            low: f64,
            high: f64,
            mean: f64,
            /// The share and the number of the rows that the scan visits.
            share: f64,
            rows: f64,
            unit: f64,
            squares: f64,
        }
        let (low, high) = (f64::INFINITY, f64::NEG_INFINITY);
        let start = |&fill| Sums {
            fill,
            low,
            high,
            mean: 0.0,
            share: 0.0,
            rows: 0.0,
            unit: 1.0,
            squares: 0.0,
        };
        let mut sums: Vec<_> = fills.iter().map(start).collect();
        self.scan(&mut sums, |sums, share, x| {
            let x = filled(x, sums.fill);
            sums.low = if x < sums.low { x } else { sums.low };
            sums.high = if x > sums.high { x } else { sums.high };
            sums.mean += share * x;
            sums.share += share;
            sums.rows += 1.0;
        });
        for sums in &mut sums {
            if sums.rows < self.shares.len() as f64 {
                (sums.low, sums.high) = (sums.low.min(0.0), sums.high.max(0.0));
            } else {
                sums.share = 1.0;
            }
            // A constant's mean is then exact, and deviations in this unit cannot overflow.
            sums.mean = sums.mean.clamp(sums.low, sums.high);
            sums.unit = 1.0 / (sums.high / 2.0 - sums.low / 2.0).max(f64::MIN_POSITIVE);
        }
        self.scan(&mut sums, |sums, share, x| {
            let distance = (0.5 * filled(x, sums.fill) - 0.5 * sums.mean) * (2.0 * sums.unit);
            sums.squares += share * distance * distance;
        });
        let summary = |&Sums { low, high, mean, share, unit, squares, .. }| {
            let zeros = if share < 1.0 { (1.0 - share) * (mean * unit).powi(2) } else { 0.0 };
            let deviation = ((squares + zeros).sqrt() / unit).min(f64::MAX);
            Summary { low, high, mean, deviation }
        };
        sums.iter().map(summary).collect()
    }
}
