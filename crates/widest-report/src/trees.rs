//! What the terminal and the page show of trees, forests and boosted trees.

use widest::workflow::ModelInspection;

use crate::page::layout::{Listing, Table, numbers, words};
use crate::phrases::{count, shorten};

const MOST_LINES: usize = 62;
const MOST_COLUMNS: usize = 15;

/// As many whole levels of a tree's rules as can be read at a glance.
pub(crate) fn rules(model: &ModelInspection) -> Option<Listing> {
    let rules = model.rules.as_ref()?;
    let mut depths = Vec::from_iter(rules.branches().iter().map(|branch| branch.depth));
    depths.sort_unstable();
    let depth = depths.get(MOST_LINES + 1).map(|first_hidden| first_hidden - 1);
    let lines = Vec::from_iter(rules.to_depth(depth.unwrap_or(usize::MAX)).lines());
    let mut caption = "Each rule ends in its class, with that class's share of the training rows \
                       that reach it."
        .to_owned();
    if let (Some(depth), Some(&all)) = (depth, depths.last()) {
        let all = count(all);
        caption += &format!(" These are {depth} of {all} levels; inspect --rules prints them all.");
    }
    let lines = lines.iter().map(|line| shorten(line, 400)).collect();
    Some(Listing { title: "Rules".into(), lines, caption })
}

pub(crate) fn importances(model: &ModelInspection) -> Option<Table> {
    let shares = &model.description.array("feature_importances")?.values;
    let mut used =
        Vec::from_iter(model.feature_names.iter().zip(shares).filter(|feature| *feature.1 > 0.0));
    used.sort_by_key(|feature| !feature.1.to_bits());
    let row = |(name, share): &(&String, &f64)| vec![shorten(name, 40), format!("{share:.3}")];
    let rows = used.iter().take(MOST_COLUMNS).map(row);
    let caption = "Measured on the training rows, which favours columns with many values.";
    let title = if model.summary.model == "boosting" { "Fall in loss" } else { "Fall in impurity" };
    let table = Table::new(title, [words("feature"), numbers("share")], rows);
    table.captioned(caption).if_any()
}
