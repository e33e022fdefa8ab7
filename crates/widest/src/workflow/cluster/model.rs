//! A clustering that reads tables, and its file.

use std::fmt;
use std::path::Path;

use serde::{Serialize, Serializer};

use super::{ClusterInspection, ClusterRecipe, ClusterSummary};
use crate::catalog::AnyModel;
use crate::data::Table;
use crate::error::ensure;
use crate::learn::{Stored, Value};
use crate::store::{decode, encode, read_file, write_atomically};
use crate::tune::Parameters;
use crate::workflow::{Encoder, Options, Predictions};
use crate::{Context, Predictor, Result};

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

impl fmt::Debug for ClusterModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClusterModel").field("summary", &self.summary).finish_non_exhaustive()
    }
}

impl ClusterModel {
    pub(crate) const KIND: &str = "clusters";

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

    /// The model as bytes that [`Self::from_bytes`] reads, in this and every later version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut record = self.model.to_record()?;
        record.put_part("preparation", self.encoder.to_record()?);
        record.put("parameters", &self.parameters);
        record.put("summary", &self.summary);
        encode(Self::KIND, record)
    }

    /// Reads a model. It runs no code from the bytes, and checks all that it reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut record = decode(Self::KIND, bytes)?;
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

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }
}
