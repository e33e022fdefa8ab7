//! The model file: safetensors arrays, with a JSON header that holds the other fields.

mod file;

use std::collections::HashMap;

use safetensors::tensor::{Dtype, SafeTensors, TensorView};

use crate::catalog::AnyModel;
use crate::error::ensure;
use crate::learn::{Record, Stored, Tensor};
use crate::{Error, Result};

pub(crate) use file::read_file;
pub use file::{Destination, write_atomically};

const FORMAT_VERSION: u32 = 2;
const HEADER_KEY: &str = "widest";

/// The bytes of a file that holds `record`, which is a thing of the named `kind`.
pub(crate) fn encode(kind: &str, mut record: Record) -> Result<Vec<u8>> {
    record.put("format", FORMAT_VERSION);
    record.put("kind", kind);
    record.put("checksum", checksum(&record));
    let header = serde_json::Value::from(record.fields).to_string();
    let views = record.tensors.iter().map(|(name, tensor)| {
        let (dtype, bytes) = raw(tensor);
        Ok((name, TensorView::new(dtype, vec![bytes.len() * 8 / dtype.bitsize()], bytes)?))
    });
    let views: Vec<_> =
        views.collect::<Result<_, safetensors::SafeTensorError>>().map_err(damaged)?;
    safetensors::serialize(views, Some(HashMap::from([(HEADER_KEY.into(), header)])))
        .map_err(damaged)
}

/// The record in a file's bytes, which must be of the named `kind`.
pub(crate) fn decode(kind: &str, bytes: &[u8]) -> Result<Record> {
    let unreadable = |_| Error::Model("it is another kind of file, or it was cut short".into());
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(unreadable)?;
    let header = metadata.metadata().as_ref().and_then(|entries| entries.get(HEADER_KEY));
    let header = header.ok_or_else(|| Error::Model("another program wrote it".into()))?;
    let mut record =
        Record { fields: serde_json::from_str(header).map_err(damaged)?, ..Record::default() };
    let version = record.fields.get("format").and_then(serde_json::Value::as_u64).unwrap_or(0);
    ensure!(version <= FORMAT_VERSION.into(), Model, "its format, {version}, needs a newer widest");
    for (name, view) in SafeTensors::deserialize(bytes).map_err(unreadable)?.iter() {
        let tensor = match view.dtype() {
            Dtype::F32 => Tensor::F32(bytemuck::pod_collect_to_vec(view.data())),
            Dtype::F64 => Tensor::F64(bytemuck::pod_collect_to_vec(view.data())),
            Dtype::U32 => Tensor::U32(bytemuck::pod_collect_to_vec(view.data())),
            Dtype::U64 => Tensor::U64(bytemuck::pod_collect_to_vec(view.data())),
            other => return Err(Error::Model(format!("its array '{name}' has the type {other}"))),
        };
        record.tensors.insert(name.into(), tensor);
    }
    let stated: u32 = record.take("checksum")?;
    ensure!(stated == checksum(&record), Model, "it is damaged: its checksum does not match");
    let found: String = record.take("kind")?;
    ensure!(
        found == kind,
        Model,
        "it holds {}, and this needs {}",
        in_words(&found),
        in_words(kind)
    );
    Ok(record)
}

fn in_words(kind: &str) -> String {
    match kind {
        "table" => "a classifier of tables".into(),
        "features" => "a model of bare features".into(),
        "clusters" => kind.into(),
        _ => format!("a model of the kind '{kind}'"),
    }
}

/// Whether a file's header names this `kind`. [`decode`] checks all the rest.
pub(crate) fn holds(kind: &str, bytes: &[u8]) -> bool {
    let fields = || -> Option<serde_json::Value> {
        let (_, metadata) = SafeTensors::read_metadata(bytes).ok()?;
        serde_json::from_str(metadata.metadata().as_ref()?.get(HEADER_KEY)?).ok()
    };
    fields().is_some_and(|fields| fields["kind"] == kind)
}

fn raw(tensor: &Tensor) -> (Dtype, &[u8]) {
    match tensor {
        Tensor::F32(values) => (Dtype::F32, bytemuck::cast_slice(values)),
        Tensor::F64(values) => (Dtype::F64, bytemuck::cast_slice(values)),
        Tensor::U32(values) => (Dtype::U32, bytemuck::cast_slice(values)),
        Tensor::U64(values) => (Dtype::U64, bytemuck::cast_slice(values)),
    }
}

/// CRC-32 of the fields as compact JSON, then of the arrays by name. A flipped bit in a
/// coefficient passes every other check.
fn checksum(record: &Record) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(serde_json::to_string(&record.fields).unwrap_or_default().as_bytes());
    record.tensors.values().for_each(|tensor| hasher.update(raw(tensor).1));
    hasher.finalize()
}

fn damaged(error: impl std::fmt::Display) -> Error {
    Error::Model(format!("it is damaged ({error})"))
}

impl AnyModel {
    /// The model as bytes that [`Self::from_bytes`] reads, in this and every later version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode("features", self.to_record()?)
    }

    /// Reads a model. It runs no code from the bytes, and checks all that it reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        Self::from_record(decode("features", bytes)?)
    }
}
