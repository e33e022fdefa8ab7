//! A clustering that reads tables, and its file.

use std::path::Path;

use serde::{Serialize, Serializer};

use super::{ClusterInspection, ClusterRecipe, ClusterSummary};
use crate::catalog::AnyModel;
use crate::data::Table;
use crate::error::ensure;
use crate::learn::{Stored, Value};
use crate::store::{decode, encode, holds, write_atomically};
use crate::tune::Parameters;
use crate::workflow::model::read_file;
use crate::workflow::{Encoder, Options, Predictions, TableModel};
use crate::{Context, Predictor, Result};

const KIND: &str = "clusters";

/// Fitted clusters, with the columns and preparation of their table.
#[derive(Clone)]
pub struct ClusterModel {
    pub(super) encoder: Encoder,
    pub(super) model: AnyModel,
    pub(super) parameters: Parameters,
    pub(super) summary: ClusterSummary,
}

/// As its [`ClusterSummary`].
impl Serialize for ClusterModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.summary.serialize(serializer)
    }
}

impl ClusterModel {
    /// How it was made, and what its clusters are like.
    pub fn summary(&self) -> &ClusterSummary {
        &self.summary
    }

    /// What turns a table into its features.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The model of those features.
    pub fn model(&self) -> &AnyModel {
        &self.model
    }

    /// Assigns every row to a cluster. Of the options it reads `strict`.
    pub fn predict(&self, table: &Table, options: &Options, cx: &Context) -> Result<Predictions> {
        let reason = "a threshold divides two classes, and this model has clusters";
        ensure!(options.threshold.is_none(), Parameter, "{reason}");
        let (features, unseen) = self.encoder.features(table, options.strict)?;
        let prediction = self.model.predict(&features, cx)?;
        Ok(Predictions { prediction, warnings: [table.warnings(), &unseen].concat() })
    }

    /// All that the model can tell about itself.
    pub fn inspect(&self) -> ClusterInspection {
        ClusterInspection {
            summary: self.summary.clone(),
            parameters: self.parameters.clone(),
            feature_names: self.encoder.feature_names(),
            description: self.model.describe(),
        }
    }

    /// The model as bytes that [`SavedModel::from_bytes`] reads, in this and every later version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut record = self.model.to_record()?;
        record.put_part("preparation", self.encoder.to_record()?);
        record.put("parameters", &self.parameters);
        record.put("summary", &self.summary);
        encode(KIND, record)
    }

    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut record = decode(KIND, bytes)?;
        let model = Self {
            encoder: Encoder::from_record(record.take_part("preparation")?)?,
            parameters: record.take("parameters")?,
            summary: record.take("summary")?,
            model: AnyModel::from_record(record)?,
        };
        let ClusterSummary { data, clusters, sizes, centres, majorities, .. } = &model.summary;
        let mut lengths = vec![data.classes.len(), data.class_counts.len(), sizes.len()];
        lengths.extend(centres.iter().map(|centre| centre.values.len()));
        lengths.extend(Some(majorities.len()).filter(|&length| length > 0));
        let agrees = ClusterRecipe::MODELS.contains(&model.model.name())
            && model.model.describe().fact("clusters") == Some(&Value::from(*clusters))
            && lengths.iter().all(|length| length == clusters);
        ensure!(agrees, Model, "its summary and its clusters do not agree");
        Ok(model)
    }

    /// Writes the model's file. Any file that is there stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes()?;
        write_atomically(path.as_ref(), |file| file.write_all(&bytes))
    }
}

/// Whatever a model file for tables holds.
#[derive(Clone)]
#[non_exhaustive]
pub enum SavedModel {
    /// From [`train`](crate::workflow::train).
    Classifier(Box<TableModel>),
    /// From [`cluster`](super::cluster).
    Clusters(Box<ClusterModel>),
}

impl SavedModel {
    /// Reads a model. It runs no code from the bytes, and checks all that it reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(match holds(KIND, bytes) {
            true => Self::Clusters(ClusterModel::from_bytes(bytes)?.into()),
            false => Self::Classifier(TableModel::from_bytes(bytes)?.into()),
        })
    }

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }

    /// The model's name in the catalog.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Classifier(own) => own.model().name(),
            Self::Clusters(own) => own.model.name(),
        }
    }

    /// What turns a table into its features.
    pub fn encoder(&self) -> &Encoder {
        match self {
            Self::Classifier(own) => own.encoder(),
            Self::Clusters(own) => own.encoder(),
        }
    }

    /// The labels of its classes or clusters, in the order of their codes.
    pub fn classes(&self) -> &[String] {
        match self {
            Self::Classifier(own) => own.classes(),
            Self::Clusters(own) => &own.summary.data.classes,
        }
    }

    /// Predicts every row's class or cluster.
    pub fn predict(&self, table: &Table, options: &Options, cx: &Context) -> Result<Predictions> {
        match self {
            Self::Classifier(own) => own.predict(table, options, cx),
            Self::Clusters(own) => own.predict(table, options, cx),
        }
    }
}
