//! A nearest-neighbour classifier's stored form.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::learned::check_columns;
use super::metric::FittedMetric;
use super::model::TrainingRows;
use super::projection::Projection;
use super::vote::VoteRule;
use super::{KnnModel, Vote};
use crate::error::ensure;
use crate::learn::{Record, Stored};
use crate::{Error, Features, Result, Warning};

#[derive(Serialize, Deserialize)]
struct Header {
    n_neighbors: u32,
    vote: String,
    bandwidth: Option<f64>,
    metric: String,
    shrinkage: Option<f64>,
    tree: Option<bool>,
    warnings: Vec<Warning>,
}

impl Stored for KnnModel {
    fn to_record(&self) -> Result<Record> {
        let training = &self.training;
        let mut record = Record::default();
        let mut shrinkage = None;
        if let FittedMetric::Projected(_, projection) = &self.metric {
            record.put_array("centre", projection.centre.clone());
            record.put_array("projection", projection.matrix.clone());
            shrinkage = projection.shrinkage;
        }
        let header = Header {
            n_neighbors: self.rule.count as u32,
            vote: self.rule.vote.name().into(),
            bandwidth: self.rule.bandwidth,
            metric: self.metric.name().into(),
            shrinkage,
            tree: self.tree,
            warnings: self.warnings.clone(),
        };
        record.put("knn", header);
        record.put_part("rows", training.features.to_record()?);
        record.put_array(
            "positions",
            Vec::from_iter(training.positions.iter().map(|&row| row as u64)),
        );
        record.put_array("classes", training.codes.clone());
        record.put_array("weights", training.weights.clone());
        record.put_array("class_weights", self.class_weights.clone());
        Ok(record)
    }

    fn from_record(record: Record) -> Result<Self> {
        read(record).map_err(|error| match error {
            Error::Input(cause) | Error::Numerical(cause) => Error::Model(cause),
            other => other,
        })
    }
}

fn read(mut record: Record) -> Result<KnnModel> {
    let header: Header = record.take("knn")?;
    let features = Features::from_record(record.take_part("rows")?)?;
    let positions = record.take_indices("positions")?;
    let codes: Vec<u32> = record.take_array("classes")?;
    let weights: Vec<f64> = record.take_array("weights")?;
    let class_weights: Vec<f64> = record.take_array("class_weights")?;
    let lengths = [positions.len(), codes.len(), weights.len()];
    let shaped = features.rows() >= 2 && features.columns() > 0 && lengths == [features.rows(); 3];
    ensure!(shaped, Model, "its rows, classes and weights do not agree in number");
    let positive = |value: f64| value > 0.0 && value.is_finite();
    let sound = class_weights.len() >= 2
        && class_weights.iter().all(|weight| weight.is_finite())
        && codes.iter().all(|&code| class_weights.get(code as usize).is_some_and(|&w| positive(w)))
        && weights.iter().all(|&weight| positive(weight));
    ensure!(sound, Model, "its classes or weights are out of range");
    let votes = header.n_neighbors > 0 && header.bandwidth.is_none_or(positive);
    ensure!(votes, Model, "its number of neighbours or its bandwidth is not above 0");
    let unknown = || Error::Model(format!("its vote, '{}', needs a newer widest", header.vote));
    let vote = Vote::named(&header.vote).ok_or_else(unknown)?;
    Ok(KnnModel {
        metric: read_metric(&header, features.columns(), &mut record)?,
        training: TrainingRows::new(features, positions, (codes, class_weights.len()), weights)?,
        rule: VoteRule { count: header.n_neighbors as usize, vote, bandwidth: header.bandwidth },
        class_weights,
        tree: header.tree,
        warnings: header.warnings,
        index: Arc::default(),
    })
}

fn read_metric(header: &Header, columns: usize, record: &mut Record) -> Result<FittedMetric> {
    ensure!(columns < u32::MAX as usize, Model, "it has too many columns");
    let name = match header.metric.as_str() {
        "euclidean" => return Ok(FittedMetric::Euclidean),
        "manhattan" => return Ok(FittedMetric::Manhattan),
        "cosine" => return Ok(FittedMetric::Cosine),
        "mahalanobis" => "mahalanobis",
        "lda" => "lda",
        "matrix" => "matrix",
        name => return Err(Error::Model(format!("its metric, '{name}', needs a newer widest"))),
    };
    check_columns(columns)?;
    let centre: Vec<f64> = record.take_array("centre")?;
    let matrix: Vec<f64> = record.take_array("projection")?;
    let sound = centre.len() == columns
        && !matrix.is_empty()
        && matrix.len().is_multiple_of(columns)
        && centre.iter().chain(&matrix).all(|value| value.is_finite());
    ensure!(sound, Model, "its metric does not fit its rows");
    Ok(FittedMetric::Projected(name, Projection { centre, matrix, shrinkage: header.shrinkage }))
}
