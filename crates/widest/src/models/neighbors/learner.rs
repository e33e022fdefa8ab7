//! The settings of a nearest-neighbour classifier.

use super::{KnnModel, sweep};
use crate::learn::{Axis, CLASS_WEIGHT, Parameter, Range, Report, Settings, Sweep, Value};
use crate::{Context, Examples, Learner, Matrix, Result};

/// The parameters that leave the search as it is, and only change how its result is counted.
const VOTE_PARAMETERS: &[&str] = &["n_neighbors", "weights", "bandwidth"];

/// The default grid tries the discriminant metric on up to this many dense columns.
const FEW_COLUMNS: usize = 256;

static PARAMETERS: &[Parameter] = &[
    Parameter {
        name: "n_neighbors",
        help: "how many of the nearest rows vote",
        ranges: &[Range::Whole(1)],
        default: Value::Number(5.0),
        grid: &[75.0, 45.0, 25.0, 15.0, 9.0, 5.0, 3.0, 1.0],
    },
    Parameter {
        name: "weights",
        help: "a vote counts 1, or 1/distance, or exp(-distance²/bandwidth²)",
        ranges: &[Range::Words(Vote::NAMES)],
        default: Value::word("uniform"),
        grid: &[],
    },
    Parameter {
        name: "bandwidth",
        help: "the width of Gaussian votes; auto is the distance of the farthest voter",
        ranges: &[Range::Words(&["auto"]), Range::Positive],
        default: Value::word("auto"),
        grid: &[],
    },
    Parameter {
        name: "metric",
        help: "the distance; mahalanobis and lda are learned from the training rows",
        ranges: &[Range::Words(&[
            "euclidean",
            "manhattan",
            "cosine",
            "mahalanobis",
            "lda",
            "matrix",
        ])],
        default: Value::word("euclidean"),
        grid: &[],
    },
    Parameter {
        name: "metric_matrix",
        help: "the positive semidefinite A of metric=matrix, which is √((x - z) A (x - z)ᵀ)",
        ranges: &[Range::None, Range::NotNegative, Range::Square],
        default: Value::None,
        grid: &[],
    },
    Parameter {
        name: "epsilon",
        help: "adds this much of the inverse within-class covariance to the lda metric",
        ranges: &[Range::NotNegative],
        default: Value::Number(0.0),
        grid: &[],
    },
    Parameter {
        name: "shrinkage",
        help: "moves a learned covariance towards the identity; auto only moves a singular one",
        ranges: &[Range::Words(&["auto"]), Range::Fraction { zero: true, one: true }],
        default: Value::word("auto"),
        grid: &[],
    },
    Parameter {
        name: "algorithm",
        help: "how neighbours are found; all find the same ones",
        ranges: &[Range::Words(Algorithm::NAMES)],
        default: Value::word("auto"),
        grid: &[],
    },
    CLASS_WEIGHT,
];

/// Nearest neighbours, by an exact search.
///
/// Use it when the features are few and scaled, or to explain an answer by similar rows.
///
/// A row of weight 2 counts as two rows. Rows that tie for the last place share it, so the order
/// of the training rows has no effect. A tied vote goes to the first class.
///
/// ```
/// use widest::models::neighbors::{Knn, Vote};
/// use widest::{Context, Examples, Features, Learner, Predictor};
///
/// let data = Examples::classified(Features::dense(vec![0.0, 1.0, 3.0, 4.0], 1)?, [0, 0, 1, 1])?;
/// let (query, cx) = (Features::dense(vec![2.5], 1)?, Context::new());
/// let model = Knn::new().n_neighbors(3).weights(Vote::Distance).fit(&data, &cx)?;
/// assert_eq!(model.predict(&query, &cx)?.classes, [1]);
/// assert_eq!(model.neighbors(&query, 2, &cx)?.rows, [2, 1]);
/// # Ok::<(), widest::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Knn(pub(super) Settings);

choices! {
    /// What the vote of a neighbour at distance δ counts.
    Vote {
        /// 1.
        Uniform = "uniform",
        /// 1/δ. Neighbours at distance zero decide alone.
        Distance = "distance",
        /// exp(−δ²/t²), for the bandwidth t.
        Gaussian = "gaussian",
    }
}

choices! {
    /// The distance between two rows.
    Metric {
        /// √Σ(xᵢ − zᵢ)².
        Euclidean = "euclidean",
        /// Σ|xᵢ − zᵢ|.
        Manhattan = "manhattan",
        /// 1 − cos of their angle. A row of zeros is at 0 from another, and at 1 from the rest.
        Cosine = "cosine",
        /// By the matrix Σ⁻¹, the inverse covariance of the training rows.
        Mahalanobis = "mahalanobis",
        /// By the matrix S_w⁻¹ S_b S_w⁻¹ + ε S_w⁻¹, of the covariances within and between classes.
        Discriminant = "lda",
    }
}

choices! {
    /// How neighbours are found. All find the same ones.
    Algorithm {
        /// A tree in few dimensions, and otherwise a scan.
        Auto = "auto",
        /// A scan of all rows.
        Brute = "brute",
        /// A k-d tree, for up to 256 dimensions.
        KdTree = "kd_tree",
    }
}

builders! {
    Knn, PARAMETERS;
    /// How many of the nearest rows vote.
    n_neighbors("n_neighbors": usize);
    /// What a vote counts.
    weights("weights": Vote);
    /// The width of Gaussian votes. By default it is the distance of the farthest voter.
    bandwidth("bandwidth": f64);
    /// The distance.
    metric("metric": Metric);
    /// The ε of [`Metric::Discriminant`].
    epsilon("epsilon": f64);
    /// How far a learned covariance moves towards the identity, from 0 to 1. By default only a
    /// singular one moves.
    shrinkage("shrinkage": f64);
    /// How neighbours are found.
    algorithm("algorithm": Algorithm);
}

impl Knn {
    /// Measures distance as √((x − z) A (x − z)ᵀ), for a positive semidefinite A.
    pub fn metric_matrix(mut self, matrix: &Matrix) -> Self {
        self.0.put("metric", "matrix");
        self.0.put("metric_matrix", matrix.values().to_vec());
        self
    }
}

impl Learner for Knn {
    type Model = KnnModel;

    settings_in!(0);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<KnnModel> {
        KnnModel::fit(&self.0, data, cx)
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        let settings = &self.0;
        let features = data.features();
        let mut axes = Vec::new();
        if let Some(Axis { name, values, .. }) = settings.default_grid().pop() {
            // A row counts as its weight, so heavy rows need more neighbours to span as many.
            let total: f64 = (0..data.rows()).map(|row| data.copies(row)).sum();
            let mean = total / data.rows() as f64;
            let counts = values.iter().filter_map(Value::as_number);
            let counts = counts.filter(|&count| count == 1.0 || 4.0 * count <= data.rows() as f64);
            let mut counts = Vec::from_iter(counts.map(|k| (k * mean).round().clamp(1.0, 1e9)));
            counts.dedup();
            axes.push(Axis { grows: counts.len() > 2, ..Axis::new(&name, counts) });
        }
        if !settings.is_set("weights") {
            let votes: &[Vote] = match settings.is_set("bandwidth") {
                true => &[Vote::Gaussian],
                false => &[Vote::Uniform, Vote::Distance],
            };
            axes.push(Axis::new("weights", votes.iter().copied()));
        }
        if !settings.is_set("metric") {
            let metrics: &[&str] = match features.columns() {
                _ if settings.get("metric_matrix") != Some(&Value::None) => &["matrix"],
                _ if settings.is_set("epsilon") => &["lda"],
                _ if settings.is_set("shrinkage") => &["mahalanobis", "lda"],
                ..=FEW_COLUMNS => &["euclidean", "manhattan", "lda"],
                _ => &["euclidean", "cosine"],
            };
            axes.push(Axis::new("metric", metrics.iter().copied()));
        }
        axes
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.0.equal_except(&other.0, VOTE_PARAMETERS)
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        sweep::run(request, cx, report)
    }
}
