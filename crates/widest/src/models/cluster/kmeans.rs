//! k-means: the settings and the starts.

use super::checks::{check_start, checked_weights, counts_grid, empty_clusters};
use super::lloyd::{LloydResult, WeightedPoints};
use super::restarts::best_start;
use super::{KMeansModel, seeds};
use crate::compute::random::generator;
use crate::error::ensure;
use crate::learn::{Axis, Parameter, Range, Settings, Value};
use crate::{Context, Examples, Learner, Matrix, Result, Warning, WarningKind};

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "n_clusters",
        help: "the number of clusters",
        ranges: &[Range::Whole(1)],
        default: Value::Number(8.0),
        grid: &[2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0],
    },
    Parameter {
        name: "init",
        help: "how the rows that start the centres are drawn",
        ranges: &[Range::Words(Seeding::NAMES)],
        default: Value::word("k-means++"),
        grid: &[],
    },
    Parameter {
        name: "n_init",
        help: "the number of starts, of which the best is kept; auto is 1, or 10 for random ones",
        ranges: &[Range::Whole(1), Range::Words(&["auto"])],
        default: Value::word("auto"),
        grid: &[],
    },
    Parameter {
        name: "max_iter",
        help: "the most rounds of one start",
        ranges: &[Range::Whole(1)],
        default: Value::Number(300.0),
        grid: &[],
    },
    Parameter {
        name: "tol",
        help: "stop when the centres' squared moves add up to this share of the mean variance",
        ranges: &[Range::NotNegative],
        default: Value::Number(1e-4),
        grid: &[],
    },
];

choices! {
    /// How the rows that start the centres are drawn.
    Seeding {
        /// Greedy k-means++, which favours rows far from those already drawn.
        KMeansPlusPlus = "k-means++",
        /// By weight alone.
        Random = "random",
    }
}

/// k-means: the centres that leave the least inertia, Σ weight × ‖row − nearest centre‖².
///
/// Use it for round clusters of similar spread, in scaled features.
///
/// ```
/// use widest::data::Target;
/// use widest::models::cluster::KMeans;
/// use widest::{Context, Examples, Features, Learner};
///
/// let data = Examples::new(Features::dense(vec![0.0, 1.0, 8.0, 9.0], 1)?, Target::None)?;
/// let model = KMeans::new().n_clusters(2).fit(&data, &Context::new())?;
/// assert_eq!(model.inertia(), 1.0);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KMeans {
    settings: Settings,
    start: Option<Matrix>,
}

constructor!(KMeans, Self { settings: Settings::new(PARAMETERS), start: None });

impl KMeans {
    setters! {
        /// The number of clusters.
        n_clusters("n_clusters": usize);
        /// How the rows that start the centres are drawn.
        init("init": Seeding);
        /// The number of starts, of which the one with the least inertia is kept.
        n_init("n_init": usize);
        /// The most rounds of one start.
        max_iter("max_iter": usize);
        /// Stops when the centres' squared moves add up to this share of the mean variance.
        tol("tol": f64);
    }

    /// Starts once, from these centres: a row for each cluster.
    pub fn starting_at(self, centres: Matrix) -> Self {
        Self { start: Some(centres), ..self }
    }
}

impl Learner for KMeans {
    type Model = KMeansModel;

    settings_in!(settings);

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        counts_grid(&self.settings, data)
    }

    fn has_probabilities(&self) -> bool {
        false
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<KMeansModel> {
        let settings = &self.settings;
        let width = data.features().columns();
        settings.check()?;
        let [count, most_rounds] = ["n_clusters", "max_iter"].map(|n| settings.number(n) as usize);
        let weights = checked_weights(data, "n_clusters", count)?;
        self.start.iter().try_for_each(|start| check_start("centres", start, count, width))?;
        let bytes = (48 * count).saturating_mul(width);
        let remedy = "ask for fewer clusters, or raise the memory budget";
        ensure!(cx.could_hold(bytes), Input, "{count} centres of {width} do not fit; {remedy}");
        let is_random = settings.word("init") == "random";
        let starts = match settings.optional_number("n_init") {
            _ if self.start.is_some() => 1,
            Some(starts) => starts as usize,
            None if is_random => 10,
            None => 1,
        };
        let weighted = WeightedPoints::new(data.features(), &weights, cx)?;
        let run = |index: usize, cx: &Context| {
            let random = &mut generator(cx.seed(), index as u64);
            let start = match &self.start {
                Some(start) => start.clone(),
                None if is_random => {
                    weighted.points.rows(&seeds::random_rows(&weighted, count, random))
                }
                None => {
                    weighted.points.rows(&seeds::kmeans_plus_plus(&weighted, count, random, cx)?)
                }
            };
            let run = weighted.run(start, most_rounds, settings.number("tol"), cx)?;
            Ok((run.inertia, run))
        };
        let LloydResult { centres, clusters, inertia, rounds, converged } =
            best_start(starts, weighted.blocks.len(), cx, run)?;
        ensure!(inertia.is_finite(), Numerical, "the inertia overflows: scale the data or weights");

        let mut sizes = vec![0.0; count];
        clusters
            .iter()
            .zip(&weights)
            .for_each(|(&cluster, weight)| sizes[cluster as usize] += weight);
        let mut warnings = Vec::from_iter(empty_clusters(&sizes));
        if !converged {
            let message = format!("k-means was still moving after {rounds} rounds; raise max_iter");
            warnings.push(Warning::new(WarningKind::Convergence, message));
        }
        Ok(KMeansModel { centres, sizes, inertia, rounds, clusters, warnings })
    }
}
