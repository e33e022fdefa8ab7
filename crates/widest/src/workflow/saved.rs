//! A model file for tables, of either kind.

use std::path::Path;

use super::{ClusterModel, Encoder, Options, Predictions, TableModel};
use crate::data::Table;
use crate::store::{holds, read_file};
use crate::{Context, Result};

/// Whatever a model file for tables holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum SavedModel {
    /// From [`train`](super::train()).
    Classifier(Box<TableModel>),
    /// From [`cluster`](super::cluster()).
    Clusters(Box<ClusterModel>),
}

impl SavedModel {
    /// Reads a model. It runs no code from the bytes, and checks all that it reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Ok(match holds(ClusterModel::KIND, bytes) {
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
            Self::Classifier(model) => model.model().name(),
            Self::Clusters(model) => model.model().name(),
        }
    }

    /// What turns a table into its features.
    pub fn encoder(&self) -> &Encoder {
        match self {
            Self::Classifier(model) => model.encoder(),
            Self::Clusters(model) => model.encoder(),
        }
    }

    /// The labels of its classes or clusters, in the order of their codes.
    pub fn classes(&self) -> &[String] {
        match self {
            Self::Classifier(model) => model.classes(),
            Self::Clusters(model) => &model.summary().data.classes,
        }
    }

    /// Predicts every row's class or cluster.
    pub fn predict(&self, table: &Table, options: &Options, cx: &Context) -> Result<Predictions> {
        match self {
            Self::Classifier(model) => model.predict(table, options, cx),
            Self::Clusters(model) => model.predict(table, options, cx),
        }
    }
}
