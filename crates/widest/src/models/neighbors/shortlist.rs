//! The running top-k of one query, kept from bounds on distances.

use super::distance::Norm;

/// Past this many hits, all are measured, which bounds a list's memory where lower bounds tell
/// little.
const MOST_PENDING: usize = 1024;

/// How much each point counts towards the number of neighbours that is wanted.
pub(super) struct PointWeights {
    of_points: Vec<f64>,
    least: f64,
    mean: f64,
}

impl PointWeights {
    pub(super) fn new(of_points: Vec<f64>) -> Self {
        let least = of_points.iter().copied().fold(f64::INFINITY, f64::min);
        Self { least, mean: of_points.iter().sum::<f64>() / of_points.len() as f64, of_points }
    }

    /// How many points make up this weight, on average.
    pub(super) fn points_in(&self, weight: f64) -> usize {
        ((weight / self.mean).ceil() as usize).min(self.of_points.len())
    }
}

/// A point, and bounds on its reduced distance. They are equal once it is measured.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) lower_bound: f64,
    pub(super) upper_bound: f64,
    pub(super) point: u32,
}

/// The points that may still be among the nearest, up to a wanted weight, or tie with the last.
pub(super) struct Shortlist<'a> {
    point_weights: &'a PointWeights,
    norm: Norm,
    wanted: f64,
    /// So many points have the wanted weight even if all are the lightest. `None` if the weights
    /// are so uneven that this would keep far too many.
    enough: Option<usize>,
    /// About how many points are wanted.
    count: usize,
    /// The length at which to prune again.
    room: usize,
    hits: Vec<Hit>,
    /// No point with a larger reduced distance is wanted.
    pub(super) limit: f64,
}

impl<'a> Shortlist<'a> {
    pub(super) fn new(point_weights: &'a PointWeights, norm: Norm, wanted: f64) -> Self {
        let average_count = point_weights.points_in(wanted);
        let enough = ((wanted / point_weights.least).ceil() as usize).max(1);
        let enough = (enough <= 2 * average_count + 64).then_some(enough);
        let count = enough.unwrap_or(average_count);
        let room = 2 * count + 4;
        let hits = Vec::with_capacity(room);
        Self { point_weights, norm, wanted, enough, count, room, hits, limit: f64::INFINITY }
    }

    /// Adds a point, and says whether it is time to [`Self::tighten`].
    #[inline(always)]
    pub(super) fn add(&mut self, hit: Hit) -> bool {
        self.hits.push(hit);
        self.hits.len() >= self.room
    }

    /// Lowers the limit, and drops the points beyond it. `reduced_distance` measures a point.
    pub(super) fn tighten(&mut self, reduced_distance: &dyn Fn(u32) -> f64) {
        self.prune();
        // If this many are left, their bounds are too loose to tell them apart.
        if self.hits.len() > 2 * self.count + 32 {
            let all = self.hits.len() > MOST_PENDING + 4 * self.count;
            self.measure(if all { usize::MAX } else { self.count + 4 }, reduced_distance);
            self.prune();
        }
        self.room = self.hits.len() + self.hits.len() / 2 + 4;
    }

    /// The points by rising distance. Some may lie past the wanted weight.
    pub(super) fn finish(mut self, reduced_distance: &dyn Fn(u32) -> f64) -> Vec<Hit> {
        let mut batch = self.count + 4;
        self.prune();
        while !self.measure(batch, reduced_distance) {
            self.prune();
            batch += batch / 2;
        }
        self.hits.sort_unstable_by_key(|hit| (hit.lower_bound.to_bits(), hit.point));
        self.hits
    }

    /// Measures up to `most` unmeasured hits, lowest bound first. Returns whether none is left.
    fn measure(&mut self, most: usize, reduced_distance: &dyn Fn(u32) -> f64) -> bool {
        let is_open = |hit: &Hit| hit.lower_bound < hit.upper_bound;
        let key = |hit: &Hit| if is_open(hit) { hit.lower_bound.to_bits() } else { u64::MAX };
        let left =
            most < self.hits.len() && is_open(self.hits.select_nth_unstable_by_key(most, key).1);
        for hit in self.hits.iter_mut().take(most).filter(|hit| is_open(hit)) {
            hit.lower_bound = reduced_distance(hit.point);
            hit.upper_bound = hit.lower_bound;
        }
        !left
    }

    fn prune(&mut self) {
        // Numbers from zero up have the order of their bits.
        let key = |hit: &Hit| hit.upper_bound.to_bits();
        let last = match self.enough {
            Some(count) if count > self.hits.len() => None,
            Some(count) => Some(*self.hits.select_nth_unstable_by_key(count - 1, key).1),
            None => {
                self.hits.sort_unstable_by_key(key);
                let mut weight = 0.0;
                self.hits.iter().copied().find(|hit| {
                    weight += self.point_weights.of_points[hit.point as usize];
                    weight >= self.wanted
                })
            }
        };
        let Some(last) = last else { return };
        self.limit = self.limit.min(self.norm.tie_limit(last.upper_bound));
        self.hits.retain(|hit| hit.lower_bound <= self.limit);
    }
}
