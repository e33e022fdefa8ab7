//! What clustering returns. Each result serialises to the object that `--json` prints.

use serde::{Deserialize, Serialize};

use super::ClusterModel;
use crate::learn::Description;
use crate::tune::Parameters;
use crate::workflow::{DataSummary, Map};
use crate::{Prediction, Warning};

/// How a table was clustered, and what its clusters are like. The model file keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterSummary {
    /// The table. Its classes are the clusters, named from `0`, and its target is empty unless a
    /// column of known labels was left out.
    #[serde(flatten)]
    pub data: DataSummary,
    /// `kmeans` or `mixture`.
    pub model: String,
    /// The parameters that were chosen or fixed.
    pub best: Parameters,
    /// The number of clusters.
    pub clusters: usize,
    /// What the choice went by: `silhouette` or `bic`.
    pub criterion: String,
    /// The mean silhouette, from −1 to 1, unless there is only one cluster.
    pub silhouette: Option<f64>,
    /// The number of rows that silhouettes were measured on.
    pub silhouette_rows: usize,
    /// The weight of each cluster's rows; without weights, their number.
    pub sizes: Vec<f64>,
    /// Up to 500 features, first those that separate the clusters most.
    pub centres: Vec<Centre>,
    /// The commonest known label in each cluster; empty without a target.
    pub majorities: Vec<Option<Majority>>,
    /// All that was tried, in order.
    pub candidates: Vec<ClusterCandidate>,
    /// The seed.
    pub seed: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

/// Where the clusters' centres lie in one feature, in the table's own units.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Centre {
    /// The feature, such as `age` or `colour=red`.
    pub feature: String,
    /// Whether the feature is 0 or 1, which makes the values shares of rows.
    pub is_share: bool,
    /// One for each cluster.
    pub values: Vec<f64>,
    /// Their mean, weighted by the clusters' sizes.
    pub overall: f64,
    /// For dates and times, whose values are days: the values and their mean, written out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dates: Vec<String>,
}

/// The commonest known label in a cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Majority {
    /// The label.
    pub label: String,
    /// Its share of the cluster's labelled rows.
    pub share: f64,
}

/// One clustering that was tried.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClusterCandidate {
    /// Its number of clusters.
    pub clusters: usize,
    /// Its parameters that were given or searched.
    pub parameters: Parameters,
    /// Its mean silhouette.
    pub silhouette: Option<f64>,
    /// For k-means, Σ weight × squared distance to the centre, in prepared features.
    pub inertia: Option<f64>,
    /// For a mixture, the Bayesian information criterion, in prepared features.
    pub bic: Option<f64>,
    /// Why it failed.
    pub error: Option<String>,
}

/// The result of [`cluster`](super::cluster).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Clustering {
    /// The model. It serialises as its [`ClusterSummary`].
    #[serde(flatten)]
    pub model: ClusterModel,
    /// Each row's cluster and score, and a mixture's responsibilities.
    #[serde(skip)]
    pub assignments: Prediction,
    /// The rows in a plane, if insights were asked for.
    #[serde(skip)]
    pub map: Option<Map>,
    /// The time that it all took.
    pub seconds: f64,
}

/// The result of [`ClusterModel::inspect`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClusterInspection {
    /// How the table was clustered.
    #[serde(flatten)]
    pub summary: ClusterSummary,
    /// Every parameter, chosen or not.
    pub parameters: Parameters,
    /// The names of the prepared features, which index the description's arrays.
    pub feature_names: Vec<String>,
    /// What the model tells about itself, in prepared features.
    pub description: Description,
}
