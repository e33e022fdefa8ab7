//! Every way of damaging a model file, for the tests of those who load one.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};

use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde_json::{Value, json};
use widest::Error;

/// A model file taken apart, to be changed and put together under a valid checksum.
#[derive(Clone)]
pub struct Parts {
    pub header: Value,
    pub arrays: BTreeMap<String, (Dtype, Vec<u8>)>,
}

impl Parts {
    pub fn of(bytes: &[u8]) -> Self {
        let (_, metadata) = SafeTensors::read_metadata(bytes).unwrap();
        let header =
            serde_json::from_str(&metadata.metadata().as_ref().unwrap()["widest"]).unwrap();
        let arrays = SafeTensors::deserialize(bytes).unwrap().tensors().into_iter();
        Self {
            header,
            arrays: arrays.map(|(name, a)| (name, (a.dtype(), a.data().into()))).collect(),
        }
    }

    pub fn bytes(mut self) -> Vec<u8> {
        self.header.as_object_mut().unwrap().shift_remove("checksum");
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.header.to_string().as_bytes());
        self.arrays.values().for_each(|(_, data)| hasher.update(data));
        self.header["checksum"] = hasher.finalize().into();
        let views = self.arrays.iter().map(|(name, (dtype, data))| {
            (name, TensorView::new(*dtype, vec![data.len() * 8 / dtype.bitsize()], data).unwrap())
        });
        let metadata = HashMap::from([("widest".into(), self.header.to_string())]);
        safetensors::serialize(views, Some(metadata)).unwrap()
    }

    /// Copies with one field or array changed, each with a note of what.
    fn variants(&self) -> Vec<(String, Self)> {
        let mut variants = Vec::new();
        let mut pointers = Vec::new();
        find_pointers(&self.header, "", &mut pointers);
        for pointer in pointers {
            let replacements = match self.header.pointer(&pointer).unwrap() {
                Value::Number(n) => {
                    let next = n.as_u64().unwrap_or(0) + 1;
                    vec![json!(0), json!(next), json!(u32::MAX), json!(u64::MAX)]
                }
                Value::Bool(flag) => vec![json!(!flag)],
                Value::String(_) => vec![json!("?")],
                Value::Array(all) => {
                    vec![json!([]), json!(all.get(1..)), json!([&all[..], all].concat())]
                }
                Value::Null | Value::Object(_) => vec![json!(1)],
            };
            for replacement in replacements.into_iter().chain([Value::Null]) {
                let (mut copy, note) = (self.clone(), format!("{pointer} = {replacement}"));
                *copy.header.pointer_mut(&pointer).unwrap() = replacement;
                variants.push((note, copy));
            }
        }
        for (name, (dtype, data)) in &self.arrays {
            let size = dtype.bitsize() / 8;
            let (head, tail) =
                (&data[..data.len().saturating_sub(size)], data.get(size..).unwrap_or(&[]));
            let (zero, full) = (&vec![0; size][..], &vec![0xff; size][..]);
            let changes = [
                ("emptied", Vec::new()),
                ("shortened", head.into()),
                ("lengthened", [data, zero].concat()),
                ("zeroed", vec![0; data.len()]),
                ("first bits set", [full, tail].concat()),
                ("last bits set", [head, full].concat()),
            ];
            for (how, changed) in changes {
                let mut copy = self.clone();
                copy.arrays.insert(name.clone(), (*dtype, changed));
                variants.push((format!("{name} {how}"), copy));
            }
        }
        variants
    }
}

/// Of a list, the first item stands for all.
fn find_pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, own)| (key.as_str(), own)).collect(),
        Value::Array(items) => items.first().map(|first| ("0", first)).into_iter().collect(),
        _ => Vec::new(),
    };
    for (key, child) in children {
        found.push(format!("{pointer}/{key}"));
        find_pointers(child, &format!("{pointer}/{key}"), found);
    }
}

/// Checks that `load` refuses every cut or flipped copy of `bytes`, and that whatever it accepts
/// among copies with a matching checksum survives `exercise`.
pub fn check<M>(bytes: &[u8], load: impl Fn(&[u8]) -> widest::Result<M>, exercise: impl Fn(M)) {
    for at in (0..bytes.len()).step_by(bytes.len() / 97 + 1) {
        let mut flipped = bytes.to_vec();
        flipped[at] ^= 0x40;
        assert!(matches!(load(&bytes[..at]), Err(Error::Model(_))), "cut at {at}");
        assert!(matches!(load(&flipped), Err(Error::Model(_))), "flipped at {at}");
    }
    let parts = Parts::of(bytes);
    assert!(load(&parts.clone().bytes()).is_ok());
    for (note, variant) in parts.variants() {
        let survives = catch_unwind(AssertUnwindSafe(|| _ = load(&variant.bytes()).map(&exercise)));
        assert!(survives.is_ok(), "{} panics with {note}", parts.header["name"]);
    }
}
