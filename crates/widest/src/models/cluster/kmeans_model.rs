//! The centres that k-means found.

use super::assignment::Assignment;
use super::centres::{PointSet, norms, squared_distance};
use super::checks::{MOST_CLUSTERS, stored_points};
use crate::compute::simd::dispatch;
use crate::error::ensure;
use crate::learn::{Description, Record, Stored};
use crate::models::shared::rows::check_width;
use crate::{Context, Features, Matrix, Prediction, Predictor, Result, Warning};

/// Centres. A row belongs to the nearest, and its score is minus its squared distance from it.
#[derive(Clone, Debug)]
pub struct KMeansModel {
    pub(super) centres: Matrix,
    /// Each cluster's weight.
    pub(super) sizes: Vec<f64>,
    pub(super) inertia: f64,
    pub(super) rounds: usize,
    pub(super) clusters: Vec<u32>,
    pub(super) warnings: Vec<Warning>,
}

impl KMeansModel {
    /// A row for each cluster.
    pub fn cluster_centers(&self) -> &Matrix {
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
        features.check_plain()?;
        check_width(features, self.centres.columns())?;
        let count = self.centres.rows();
        let norms = norms(&self.centres, cx);
        let mut distances = Matrix::zeros(features.rows(), count);
        cx.for_each_chunk(distances.values_mut(), 240 * count, |block, out| {
            // A few rows at a time meet each centre while it is in the first-level cache.
            let runs = (240 * block..).step_by(8).zip(out.chunks_mut(8 * count));
            dispatch!(cx.simd, |simd| {
                for (first, out) in runs.take_while(|_| cx.check().is_ok()) {
                    for (centre, &norm) in norms.iter().enumerate() {
                        for (row, out) in (first..).zip(out.chunks_exact_mut(count)) {
                            let row = features.row(row);
                            let point = self.centres.row(centre);
                            out[centre] = squared_distance(simd, row, point, norm).sqrt();
                        }
                    }
                }
            })
        });
        cx.check().map(|()| distances)
    }
}

impl Predictor for KMeansModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        features.check_plain()?;
        check_width(features, self.centres.columns())?;
        let mut classes = Vec::new();
        let mut scores = Vec::new();
        if features.rows() > 0 {
            let points = PointSet::new(features, cx)?;
            let centres = points.centres(self.centres.clone(), cx)?;
            let answer = |index: usize| -> Result<_> {
                let block = points.block(index, cx)?;
                let clusters = Assignment::new(&points, &block, &centres, 1, cx).clusters;
                let mut scores = Vec::with_capacity(clusters.len());
                dispatch!(cx.simd, |simd| {
                    for (row, &cluster) in (block.first..).zip(&clusters) {
                        scores.push(0.0 - centres.exact(simd, features.row(row), cluster as usize));
                    }
                });
                Ok((clusters, scores))
            };
            for answered in cx.map(points.block_count(), answer) {
                let (block_clusters, block_scores) = answered?;
                classes.extend(block_clusters);
                scores.extend(block_scores);
            }
        }
        Ok(Prediction {
            scores: Matrix::new(classes.len(), 1, scores)?,
            classes,
            probabilities: None,
        })
    }

    fn describe(&self) -> Description {
        let count = self.centres.rows();
        let mut description = Description::default();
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
            centres: stored_points(&mut record, "centres", sizes.len())?,
            sizes,
            inertia: record.take("inertia")?,
            rounds: record.take("iterations")?,
            clusters: Vec::new(),
            warnings: record.take("warnings")?,
        })
    }
}
