//! The messages and fields of ONNX's protocol buffers that an export uses.

use std::collections::HashSet;

use prost::Message;

/// The type of a tensor's elements, by ONNX's number for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Element {
    Integer = 7,
    Text = 8,
    Boolean = 9,
    Double = 11,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Model {
    #[prost(int64, tag = "1")]
    pub(super) ir_version: i64,
    #[prost(string, tag = "2")]
    pub(super) producer_name: String,
    #[prost(string, tag = "3")]
    pub(super) producer_version: String,
    #[prost(message, optional, tag = "7")]
    pub(super) graph: Option<Graph>,
    #[prost(message, repeated, tag = "8")]
    pub(super) opset_import: Vec<OperatorSet>,
    #[prost(message, repeated, tag = "14")]
    pub(super) metadata_props: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct OperatorSet {
    #[prost(string, tag = "1")]
    pub(super) domain: String,
    #[prost(int64, tag = "2")]
    pub(super) version: i64,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Entry {
    #[prost(string, tag = "1")]
    pub(super) key: String,
    #[prost(string, tag = "2")]
    pub(super) value: String,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub(super) node: Vec<Node>,
    #[prost(string, tag = "2")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) initializer: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub(super) input: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub(super) output: Vec<ValueInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub(super) input: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(super) output: Vec<String>,
    #[prost(string, tag = "3")]
    pub(super) name: String,
    #[prost(string, tag = "4")]
    pub(super) op_type: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) attribute: Vec<Attribute>,
    #[prost(string, tag = "7")]
    pub(super) domain: String,
}

impl Node {
    /// Adds the names that it reads, in any loop's body too.
    pub(super) fn add_inputs_to(&self, names: &mut HashSet<String>) {
        names.extend(self.input.iter().cloned());
        let bodies = self.attribute.iter().filter_map(|attribute| attribute.g.as_ref());
        bodies.flat_map(|body| &body.node).for_each(|node| node.add_inputs_to(names));
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(int64, optional, tag = "3")]
    i: Option<i64>,
    #[prost(string, optional, tag = "4")]
    s: Option<String>,
    #[prost(message, optional, tag = "5")]
    t: Option<Tensor>,
    #[prost(message, optional, tag = "6")]
    g: Option<Graph>,
    #[prost(int32, tag = "20")]
    kind: i32,
}

impl Attribute {
    pub(super) fn integer(name: &str, value: i64) -> Self {
        Self { name: name.into(), kind: 2, i: Some(value), ..Self::default() }
    }

    pub(super) fn text(name: &str, value: &str) -> Self {
        Self { name: name.into(), kind: 3, s: Some(value.into()), ..Self::default() }
    }

    pub(super) fn tensor(name: &str, value: Tensor) -> Self {
        Self { name: name.into(), kind: 4, t: Some(value), ..Self::default() }
    }

    pub(super) fn graph(name: &str, value: Graph) -> Self {
        Self { name: name.into(), kind: 5, g: Some(value), ..Self::default() }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(string, repeated, tag = "6")]
    string_data: Vec<String>,
    #[prost(int64, repeated, tag = "7")]
    int64_data: Vec<i64>,
    #[prost(string, tag = "8")]
    pub(super) name: String,
    #[prost(double, repeated, tag = "10")]
    double_data: Vec<f64>,
}

impl Tensor {
    fn empty(element: Element, length: usize) -> Self {
        Self { dims: vec![length as i64], data_type: element as i32, ..Self::default() }
    }

    pub(super) fn doubles(values: impl IntoIterator<Item = f64>) -> Self {
        let double_data = Vec::from_iter(values);
        let empty = Self::empty(Element::Double, double_data.len());
        Self { double_data, ..empty }
    }

    pub(super) fn integers(values: impl IntoIterator<Item = i64>) -> Self {
        let int64_data = Vec::from_iter(values);
        let empty = Self::empty(Element::Integer, int64_data.len());
        Self { int64_data, ..empty }
    }

    pub(super) fn texts(values: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let string_data = Vec::from_iter(values.into_iter().map(Into::into));
        let empty = Self::empty(Element::Text, string_data.len());
        Self { string_data, ..empty }
    }

    pub(super) fn shaped(self, shape: &[usize]) -> Self {
        Self { dims: shape.iter().map(|&length| length as i64).collect(), ..self }
    }
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, optional, tag = "2")]
    kind: Option<Type>,
}

impl ValueInfo {
    /// In `shape`, `None` stands for the number of rows.
    pub(super) fn new(name: String, element: Element, shape: Option<&[Option<usize>]>) -> Self {
        let dimension = |length: &Option<usize>| Dimension {
            dim_value: length.map(|length| length as i64),
            dim_param: length.is_none().then(|| "rows".into()),
        };
        let shape = shape.map(|shape| Shape { dim: shape.iter().map(dimension).collect() });
        let tensor_type = Some(TensorType { elem_type: element as i32, shape });
        Self { name, kind: Some(Type { tensor_type }) }
    }

    /// The name, and the type in words such as `double [rows, 1]`.
    pub(super) fn described(&self) -> (String, String) {
        let tensor = self.kind.clone().and_then(|kind| kind.tensor_type).unwrap_or_default();
        let names =
            [(Element::Integer, "int64"), (Element::Text, "string"), (Element::Boolean, "bool")];
        let element = names.iter().find(|entry| entry.0 as i32 == tensor.elem_type);
        let length =
            |size: Dimension| size.dim_param.unwrap_or(size.dim_value.unwrap_or(0).to_string());
        let shape = Vec::from_iter(tensor.shape.unwrap_or_default().dim.into_iter().map(length));
        (
            self.name.clone(),
            format!("{} [{}]", element.map_or("double", |entry| entry.1), shape.join(", ")),
        )
    }
}

#[derive(Clone, PartialEq, Message)]
struct Type {
    #[prost(message, optional, tag = "1")]
    tensor_type: Option<TensorType>,
}

#[derive(Clone, PartialEq, Message)]
struct TensorType {
    #[prost(int32, tag = "1")]
    elem_type: i32,
    #[prost(message, optional, tag = "2")]
    shape: Option<Shape>,
}

#[derive(Clone, PartialEq, Message)]
struct Shape {
    #[prost(message, repeated, tag = "1")]
    dim: Vec<Dimension>,
}

#[derive(Clone, PartialEq, Message)]
struct Dimension {
    #[prost(int64, optional, tag = "1")]
    dim_value: Option<i64>,
    #[prost(string, optional, tag = "2")]
    dim_param: Option<String>,
}
