//! The stored form of a fitted thing: JSON fields and flat arrays, by name.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Something that can go into a model file. Records come from files, so `from_record` checks every
/// length and index that later code relies on.
pub(crate) trait Stored: Sized {
    fn to_record(&self) -> Result<Record>;
    fn from_record(record: Record) -> Result<Self>;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    pub(crate) fields: serde_json::Map<String, serde_json::Value>,
    pub(crate) tensors: BTreeMap<String, Tensor>,
}

#[derive(Clone, Debug)]
pub(crate) enum Tensor {
    F32(Vec<f32>),
    F64(Vec<f64>),
    U32(Vec<u32>),
    U64(Vec<u64>),
}

macro_rules! tensor_of {
    ($($variant:ident: $element:ty),+) => {$(
        impl From<Vec<$element>> for Tensor {
            fn from(values: Vec<$element>) -> Self {
                Self::$variant(values)
            }
        }

        impl TryFrom<Tensor> for Vec<$element> {
            type Error = ();

            fn try_from(tensor: Tensor) -> Result<Self, ()> {
                if let Tensor::$variant(values) = tensor { Ok(values) } else { Err(()) }
            }
        }
    )+};
}
tensor_of!(F32: f32, F64: f64, U32: u32, U64: u64);

impl Record {
    /// Stores a small value as JSON. Numbers that may not be finite belong in arrays.
    pub(crate) fn put(&mut self, name: &str, value: impl Serialize) {
        let json = serde_json::to_value(value).expect("stored fields are plain data");
        self.fields.insert(name.into(), json);
    }

    /// Takes a field. A missing one reads as `null`, so an `Option` may be added to a format.
    pub(crate) fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        serde_json::from_value(self.fields.shift_remove(name).unwrap_or_default())
            .map_err(|error| Error::Model(format!("its field '{name}' is damaged ({error})")))
    }

    pub(crate) fn put_array(&mut self, name: &str, values: impl Into<Tensor>) {
        self.tensors.insert(name.into(), values.into());
    }

    pub(crate) fn take_array<T>(&mut self, name: &str) -> Result<Vec<T>>
    where
        Vec<T>: TryFrom<Tensor>,
    {
        let values = self.tensors.remove(name).and_then(|tensor| tensor.try_into().ok());
        values.ok_or_else(|| {
            Error::Model(format!("its array '{name}' is missing or of another type"))
        })
    }

    /// Like [`Self::take_array`], for an array that a file may lack.
    pub(crate) fn take_optional_array<T>(&mut self, name: &str) -> Result<Option<Vec<T>>>
    where
        Vec<T>: TryFrom<Tensor>,
    {
        self.tensors.contains_key(name).then(|| self.take_array(name)).transpose()
    }

    /// Stores another record inside this one.
    pub(crate) fn put_part(&mut self, name: &str, part: Self) {
        self.fields.insert(name.into(), part.fields.into());
        self.tensors.extend(part.tensors.into_iter().map(|(key, t)| (format!("{name}.{key}"), t)));
    }

    pub(crate) fn put_list(
        &mut self,
        name: &str,
        parts: impl Iterator<Item = Result<Self>>,
    ) -> Result<()> {
        let mut count = 0;
        for part in parts {
            self.put_part(&format!("{name} {count}"), part?);
            count += 1;
        }
        self.put(name, count);
        Ok(())
    }

    pub(crate) fn take_list<T>(
        &mut self,
        name: &str,
        read: impl Fn(Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let count = self.take::<Option<usize>>(name)?.unwrap_or(0);
        (0..count).map(|at| read(self.take_part(&format!("{name} {at}"))?)).collect()
    }

    pub(crate) fn take_part(&mut self, name: &str) -> Result<Self> {
        let prefix = format!("{name}.");
        let inside = self.tensors.extract_if(.., |key, _| key.starts_with(&prefix));
        let tensors =
            inside.map(|(key, tensor)| (key[prefix.len()..].to_owned(), tensor)).collect();
        Ok(Self { fields: self.take(name)?, tensors })
    }
}
