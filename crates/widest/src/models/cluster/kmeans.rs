//! k-means: its settings and its model.

use super::assignment::Assignment;
use super::centres::{Cloud, norms, squared_distance};
use super::lloyd::{Run, Sample};
use super::{MOST_CLUSTERS, check_start, check_width, checked_weights, empty_clusters, seeds};
use crate::compute::random::generator;
use crate::compute::simd::dispatch;
use crate::error::ensure;
use crate::learn::{Axis, Description, Parameter, Range, Record, Settings, Stored, Value};
use crate::{
    Context, Examples, Features, Learner, Matrix, Prediction, Predictor, Result, Warning,
    WarningKind,
};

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
        ranges: &[Range::Words(&["k-means++", "random"])],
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
        Spread = "k-means++",
        /// By weight alone.
        Random = "random",
    }
}

/// k-means: the centres that leave the least inertia, Σ weight × ‖row − nearest centre‖².
///
/// ```
/// use widest::data::Target;
/// use widest::models::cluster::KMeans;
/// use widest::{Context, Examples, Features, Learner};
///
/// let data = Examples::new(Features::dense(vec![0.0, 1.0, 8.0, 9.0], 1)?, Target::None)?;
/// let model = KMeans::new().clusters(2).fit(&data, &Context::new())?;
/// assert_eq!(model.inertia(), 1.0);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KMeans {
    settings: Settings,
    start: Option<Matrix>,
}

impl Default for KMeans {
    fn default() -> Self {
        Self::new()
    }
}

impl KMeans {
    /// A learner with the default settings.
    pub fn new() -> Self {
        Self { settings: Settings::new(PARAMETERS), start: None }
    }

    setters! {
        /// The number of clusters.
        clusters("n_clusters": usize);
        /// How the rows that start the centres are drawn.
        seeding("init": Seeding);
        /// The number of starts, of which the one with the least inertia is kept.
        starts("n_init": usize);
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

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        super::counts_grid(&self.settings, data)
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<KMeansModel> {
        let (settings, width) = (&self.settings, data.features().columns());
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
        let sample = Sample::new(data.features(), &weights, cx)?;
        let run = |index: usize, cx: &Context| {
            let random = &mut generator(cx.seed(), index as u64);
            let start = match &self.start {
                Some(start) => start.clone(),
                None if is_random => sample.cloud.rows(&seeds::random_rows(&sample, count, random)),
                None => sample.cloud.rows(&seeds::spread_rows(&sample, count, random, cx)?),
            };
            let run = sample.run(start, most_rounds, settings.number("tol"), cx)?;
            Ok((run.inertia, run))
        };
        let Run { centres, clusters, inertia, rounds, converged } =
            super::best_start(starts, sample.blocks.len(), cx, run)?;
        ensure!(inertia.is_finite(), Numerical, "the inertia overflows: scale the data or weights");

        let mut sizes = vec![0.0; count];
        clusters.iter().zip(&weights).for_each(|(&own, weight)| sizes[own as usize] += weight);
        let mut warnings = Vec::from_iter(empty_clusters(&sizes));
        if !converged {
            let message = format!("k-means was still moving after {rounds} rounds; raise max_iter");
            warnings.push(Warning::new(WarningKind::Convergence, message));
        }
        Ok(KMeansModel { centres, sizes, inertia, rounds, clusters, warnings })
    }
}

/// Centres. A row belongs to the nearest, and its score is minus its squared distance from it.
#[derive(Clone, Debug)]
pub struct KMeansModel {
    centres: Matrix,
    /// Each cluster's weight.
    sizes: Vec<f64>,
    inertia: f64,
    rounds: usize,
    clusters: Vec<u32>,
    warnings: Vec<Warning>,
}

impl KMeansModel {
    /// A row for each cluster.
    pub fn centres(&self) -> &Matrix {
        &self.centres
    }

    /// Σ weight × squared distance to the nearest centre, over the training rows.
    pub fn inertia(&self) -> f64 {
        self.inertia
    }

    /// The cluster of each training row. A model file does not keep them.
    pub fn training_clusters(&self) -> &[u32] {
        &self.clusters
    }

    /// The distance from each row to each centre.
    pub fn distances(&self, features: &Features, cx: &Context) -> Result<Matrix> {
        check_width(features, self.centres.columns())?;
        let (count, norms) = (self.centres.rows(), norms(&self.centres, cx));
        let mut distances = Matrix::zeros(features.rows(), count);
        cx.for_each_chunk(distances.values_mut(), 240 * count, |block, out| {
            // A few rows at a time meet each centre while it is in the first-level cache.
            let runs = (240 * block..).step_by(8).zip(out.chunks_mut(8 * count));
            dispatch!(cx.simd, |simd| for (first, out) in runs.take_while(|_| cx.check().is_ok()) {
                for (centre, &norm) in norms.iter().enumerate() {
                    for (row, out) in (first..).zip(out.chunks_exact_mut(count)) {
                        let (row, point) = (features.row(row), self.centres.row(centre));
                        out[centre] = squared_distance(simd, row, point, norm).sqrt();
                    }
                }
            })
        });
        cx.check().map(|()| distances)
    }
}

impl Predictor for KMeansModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        check_width(features, self.centres.columns())?;
        let (mut classes, mut scores) = (Vec::new(), Vec::new());
        if features.rows() > 0 {
            let cloud = Cloud::new(features, cx)?;
            let centres = cloud.centres(self.centres.clone(), cx)?;
            let answer = |index: usize| -> Result<_> {
                let block = cloud.block(index, cx)?;
                let clusters = Assignment::new(&cloud, &block, &centres, 1, cx).clusters;
                let mut scores = Vec::with_capacity(clusters.len());
                dispatch!(cx.simd, |simd| for (row, &own) in (block.first..).zip(&clusters) {
                    scores.push(0.0 - centres.exact(simd, features.row(row), own as usize));
                });
                Ok((clusters, scores))
            };
            for answered in cx.map(cloud.block_count(), answer) {
                let (own_clusters, own_scores) = answered?;
                classes.extend(own_clusters);
                scores.extend(own_scores);
            }
        }
        Ok(Prediction {
            scores: Matrix::new(classes.len(), 1, scores)?,
            classes,
            probabilities: None,
        })
    }

    fn describe(&self) -> Description {
        let (count, mut description) = (self.centres.rows(), Description::default());
        description.add_fact("clusters", count);
        description.add_fact("inertia", self.inertia);
        description.add_fact("iterations", self.rounds);
        let shape = [count, self.centres.columns()];
        description.add_array("centres", &shape, self.centres.values().into());
        description.add_array("sizes", &[count], self.sizes.clone());
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Stored for KMeansModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put("inertia", self.inertia);
        record.put("iterations", self.rounds);
        record.put("warnings", &self.warnings);
        record.put_array("centres", self.centres.values().to_vec());
        record.put_array("sizes", self.sizes.clone());
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let sizes: Vec<f64> = record.take_array("sizes")?;
        ensure!(sizes.len() <= MOST_CLUSTERS, Model, "it has too many clusters");
        Ok(Self {
            centres: super::stored_points(&mut record, "centres", sizes.len())?,
            sizes,
            inertia: record.take("inertia")?,
            rounds: record.take("iterations")?,
            clusters: Vec::new(),
            warnings: record.take("warnings")?,
        })
    }
}
