//! The model loader. Most inputs get a valid checksum, so that the checks behind it are reached.

#[expect(dead_code, reason = "only the taking apart of a file is needed here")]
#[path = "../../../../widest/tests/it/damage.rs"]
mod damage;

use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use widest::Context;
use widest::workflow::{Options, SavedModel};

use super::mutate::{self, Random};
use super::{Outcome, Target};
use damage::Parts;

const WHOLE: [u64; 9] = [0, 1, 2, 3, 255, 1 << 16, 1 << 31, u32::MAX as u64, u64::MAX];
const REAL: [f64; 8] = [0.0, -1.0, 0.5, 1e-320, 1e38, -1e308, f64::INFINITY, f64::NAN];

/// A value somewhere in `value`, most often a leaf.
fn somewhere<'a>(value: &'a mut Value, random: &mut Random) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|all| all.len()));
    if count.unwrap_or(0) == 0 || random.one_in(10) {
        return value;
    }
    let at = random.below(count.unwrap_or(0));
    match value {
        Value::Array(items) => somewhere(&mut items[at], random),
        Value::Object(fields) => somewhere(fields.values_mut().nth(at).unwrap(), random),
        leaf => leaf,
    }
}

fn change_field(header: &mut Value, other: &mut Value, random: &mut Random) {
    let key = *random.pick(&[
        "model",
        "model",
        "preparation",
        "preparation",
        "summary",
        "parameters",
        "name",
    ]);
    let borrowed = somewhere(&mut other[key], random).clone();
    match somewhere(&mut header[key], random) {
        value if random.one_in(6) => *value = borrowed,
        value if random.one_in(12) => *value = Value::Null,
        Value::Array(items) if !items.is_empty() => {
            let (at, to) = (random.below(items.len()), random.below(items.len()));
            match random.below(4) {
                0 => items.truncate(at),
                1 => items.swap(at, to),
                2 => items.push(items[at].clone()),
                _ => _ = items.remove(at),
            }
        }
        Value::Bool(flag) => *flag = !*flag,
        Value::String(text) => {
            *text = String::from_utf8_lossy(&mutate::bytes(text.as_bytes(), b"", random)).into();
        }
        value => {
            let near = value.as_u64().map(|n| n.wrapping_add_signed(*random.pick(&[-1, 1])));
            *value = match (near, random.below(4)) {
                (Some(near), 0) => json!(near),
                (Some(_), 1 | 2) | (None, 0) => json!(random.pick(&WHOLE)),
                _ => json!(random.pick(&REAL)),
            };
        }
    }
}

fn change_array(dtype: Dtype, data: &mut Vec<u8>, random: &mut Random) {
    let size = dtype.bitsize() / 8;
    let at = random.below(data.len() / size) * size;
    let whole = if random.one_in(2) { *random.pick(&WHOLE) } else { random.below(40) as u64 };
    let item = match dtype {
        Dtype::F32 => (*random.pick(&REAL) as f32).to_le_bytes().to_vec(),
        Dtype::F64 => random.pick(&REAL).to_le_bytes().to_vec(),
        _ => whole.to_le_bytes()[..size].to_vec(),
    };
    match random.below(8) {
        0 => data.truncate(at),
        1 => data.extend(item),
        2 => *data = item.repeat(data.len() / size),
        _ => _ = data.splice(at..data.len().min(at + size), item),
    }
}

/// Whether a file can be taken apart, whatever its parts hold.
fn is_whole(bytes: &[u8]) -> bool {
    let Ok((_, found)) = SafeTensors::read_metadata(bytes) else { return false };
    let header = found.metadata().as_ref().and_then(|entries| entries.get("widest"));
    header.and_then(|text| serde_json::from_str(text).ok()).is_some_and(|v: Value| v.is_object())
        && found.tensors().values().all(|array| array.dtype.bitsize() >= 32)
}

fn mutated(input: &[u8], other: &[u8], random: &mut Random) -> Vec<u8> {
    if !is_whole(input) || !is_whole(other) {
        return mutate::bytes(input, other, random);
    }
    let (mut parts, mut other) = (Parts::of(input), Parts::of(other));
    for _ in 0..*random.pick(&[1, 1, 1, 2, 4]) {
        let at = random.below(2 * parts.arrays.len());
        match parts.arrays.values_mut().nth(at) {
            Some((dtype, data)) => change_array(*dtype, data, random),
            None => change_field(&mut parts.header, &mut other.header, random),
        }
    }
    let bytes = parts.bytes();
    if random.one_in(20) { mutate::bytes(&bytes, input, random) } else { bytes }
}

#[test]
fn model() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../widest-cli/tests/format-1");
    let entries =
        [&folder, &folder.with_file_name("format-2")].map(|each| each.read_dir().unwrap());
    let mut paths =
        Vec::from_iter(entries.into_iter().flatten().map(|entry| entry.unwrap().path()));
    paths.retain(|path| path.extension() == Some("widest".as_ref()));
    paths.sort_unstable();
    let seeds = paths.iter().map(|path| std::fs::read(path).unwrap()).collect();
    let tables = ["rows.csv", "columns-rows.csv"]
        .map(|name| widest_formats::read_table(folder.join(name)).unwrap());
    let (options, cx) = (Options::default(), Context::new().with_threads(1));
    Target { name: "model", seeds, quick: 300, mutate: mutated }.run(|path| -> Outcome {
        let model = SavedModel::load(path)?;
        let inspected = match &model {
            SavedModel::Classifier(model) => {
                tables.iter().for_each(|table| _ = model.evaluate(table, &options, &cx));
                serde_json::to_string(&model.inspect())
            }
            SavedModel::Clusters(model) => serde_json::to_string(&model.inspect()),
            _ => unreachable!("every kind of model is fuzzed"),
        };
        inspected.unwrap();
        _ = widest_formats::Reader::default()
            .with_schema(model.encoder().schema())
            .parse("", b"a,b\n1,2\n");
        let failures = tables.iter().filter_map(|table| model.predict(table, &options, &cx).err());
        Ok(format!("{} {}", model.name(), String::from_iter(failures.map(|e| e.to_string()))))
    });
}
