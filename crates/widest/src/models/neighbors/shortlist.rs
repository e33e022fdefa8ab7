//! The running top-k of one query, kept from bounds on distances.

use super::distance::Norm;

/// Past this many hits, all are measured, which bounds a list's memory where floors tell little.
const MOST_PENDING: usize = 1024;

/// How much each point counts towards the number of neighbours that is wanted.
pub(super) struct Masses {
    of_points: Vec<f64>,
    least: f64,
    mean: f64,
}

impl Masses {
    pub(super) fn new(of_points: Vec<f64>) -> Self {
        let least = of_points.iter().copied().fold(f64::INFINITY, f64::min);
        Self { least, mean: of_points.iter().sum::<f64>() / of_points.len() as f64, of_points }
    }

    /// How many points make up this mass, on average.
    pub(super) fn points_in(&self, mass: f64) -> usize {
        ((mass / self.mean).ceil() as usize).min(self.of_points.len())
    }
}

/// A point, and bounds on its sum from the query. They are equal once the sum is known.
#[derive(Clone, Copy)]
pub(super) struct Hit {
    pub(super) floor: f64,
    pub(super) ceiling: f64,
    pub(super) point: u32,
}

/// The points that may still be among the nearest, up to a wanted mass, or tie with the last.
pub(super) struct Shortlist<'a> {
    masses: &'a Masses,
    norm: Norm,
    wanted: f64,
    /// A number of points that surely have the wanted mass, unless that is needlessly many.
    enough: Option<usize>,
    /// About how many points are wanted.
    count: usize,
    /// The length at which to prune again.
    room: usize,
    hits: Vec<Hit>,
    /// No point with a larger sum is wanted.
    pub(super) limit: f64,
}

impl<'a> Shortlist<'a> {
    pub(super) fn new(masses: &'a Masses, norm: Norm, wanted: f64) -> Self {
        let usual = masses.points_in(wanted);
        let enough = ((wanted / masses.least).ceil() as usize).max(1);
        let enough = (enough <= 2 * usual + 64).then_some(enough);
        let count = enough.unwrap_or(usual);
        let room = 2 * count + 4;
        let hits = Vec::with_capacity(room);
        Self { masses, norm, wanted, enough, count, room, hits, limit: f64::INFINITY }
    }

    /// Adds a point, and says whether it is time to [`Self::tighten`].
    #[inline(always)]
    pub(super) fn add(&mut self, hit: Hit) -> bool {
        self.hits.push(hit);
        self.hits.len() >= self.room
    }

    /// Lowers the limit, and drops the points beyond it. `sum` measures a point.
    pub(super) fn tighten(&mut self, sum: &dyn Fn(u32) -> f64) {
        self.prune();
        // So many hits have bounds that are too loose to tell them apart.
        if self.hits.len() > 2 * self.count + 32 {
            let all = self.hits.len() > MOST_PENDING + 4 * self.count;
            self.measure(if all { usize::MAX } else { self.count + 4 }, sum);
            self.prune();
        }
        self.room = self.hits.len() + self.hits.len() / 2 + 4;
    }

    /// The points by rising sum. Some may lie past the wanted mass.
    pub(super) fn finish(mut self, sum: &dyn Fn(u32) -> f64) -> Vec<Hit> {
        let mut batch = self.count + 4;
        self.prune();
        while !self.measure(batch, sum) {
            self.prune();
            batch += batch / 2;
        }
        self.hits.sort_unstable_by_key(|hit| (hit.floor.to_bits(), hit.point));
        self.hits
    }

    /// Measures the `most` likeliest of the hits that are not yet, and says whether that was all.
    fn measure(&mut self, most: usize, sum: &dyn Fn(u32) -> f64) -> bool {
        let is_open = |hit: &Hit| hit.floor < hit.ceiling;
        let key = |hit: &Hit| if is_open(hit) { hit.floor.to_bits() } else { u64::MAX };
        let left =
            most < self.hits.len() && is_open(self.hits.select_nth_unstable_by_key(most, key).1);
        for hit in self.hits.iter_mut().take(most).filter(|hit| is_open(hit)) {
            hit.floor = sum(hit.point);
            hit.ceiling = hit.floor;
        }
        !left
    }

    fn prune(&mut self) {
        // Numbers from zero up have the order of their bits.
        let key = |hit: &Hit| hit.ceiling.to_bits();
        let last = match self.enough {
            Some(count) if count > self.hits.len() => None,
            Some(count) => Some(*self.hits.select_nth_unstable_by_key(count - 1, key).1),
            None => {
                self.hits.sort_unstable_by_key(key);
                let mut mass = 0.0;
                self.hits.iter().copied().find(|hit| {
                    mass += self.masses.of_points[hit.point as usize];
                    mass >= self.wanted
                })
            }
        };
        let Some(last) = last else { return };
        self.limit = self.limit.min(self.norm.reach(last.ceiling));
        self.hits.retain(|hit| hit.floor <= self.limit);
    }
}
