//! A decision tree's rules.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use widest::models::trees::{Rules, TreeModel};

use crate::model::Model;

#[pyfunction]
pub(crate) fn tree_rules(
    model: &Model,
    features: Vec<String>,
    categories: Vec<(usize, Vec<String>)>,
    classes: Vec<String>,
    depth: Option<usize>,
) -> PyResult<String> {
    let categories = Vec::from_iter(categories.iter().map(|(at, names)| (*at, &names[..])));
    let tree = model.model.downcast::<TreeModel>();
    outline(tree.and_then(|tree| tree.rules(&features, &categories, &classes)), depth)
}

pub(crate) fn outline(rules: Option<Rules>, depth: Option<usize>) -> PyResult<String> {
    let rules = rules.ok_or_else(|| PyValueError::new_err("only a decision tree has rules"))?;
    Ok(rules.to_depth(depth.unwrap_or(usize::MAX)).to_string())
}
