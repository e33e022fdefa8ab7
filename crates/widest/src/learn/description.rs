//! What a model tells about itself, in one shape for every model.

use serde::{Serialize, Serializer};

use super::Value;

/// A model's single figures and its arrays, by name.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Description {
    /// Single figures, in the order in which to show them.
    pub facts: Vec<Fact>,
    /// Arrays. Where a model has them, `weights` is scores × features, `intercepts` has one value
    /// for each row of `weights`, and `loss_curve` one for each pass over the data.
    pub arrays: Vec<Array>,
}

/// One figure about a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Fact {
    /// Its key, in snake case.
    pub name: &'static str,
    /// Its value.
    pub value: Value,
}

/// One array of a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Array {
    /// Its key, in snake case.
    pub name: String,
    /// Its length along each axis.
    pub shape: Vec<usize>,
    /// Its values, with the last axis varying fastest.
    pub values: Vec<f64>,
}

/// As `{"facts": {name: value}, "arrays": {name: {"shape": …, "values": …}}}`.
impl Serialize for Description {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde_json::{Map, json};
        let facts = self.facts.iter().map(|fact| (fact.name.into(), json!(fact.value)));
        let arrays = self.arrays.iter().map(|Array { name, shape, values }| {
            (name.clone(), json!({"shape": shape, "values": values}))
        });
        let parts = [("facts", Map::from_iter(facts)), ("arrays", Map::from_iter(arrays))];
        serializer.collect_map(parts)
    }
}

impl Description {
    /// The fact of that name.
    pub fn fact(&self, name: &str) -> Option<&Value> {
        self.facts.iter().find(|fact| fact.name == name).map(|fact| &fact.value)
    }

    /// The array of that name.
    pub fn array(&self, name: &str) -> Option<&Array> {
        self.arrays.iter().find(|array| array.name == name)
    }

    pub(crate) fn add_fact(&mut self, name: &'static str, value: impl Into<Value>) {
        self.facts.push(Fact { name, value: value.into() });
    }

    pub(crate) fn add_array(&mut self, name: &str, shape: &[usize], values: Vec<f64>) {
        debug_assert_eq!(shape.iter().product::<usize>(), values.len());
        self.arrays.push(Array { name: name.into(), shape: shape.into(), values });
    }
}
