//! The names of a file's columns.

use std::collections::HashSet;

use widest::internal::{listed, quoted};
use widest::{Warning, WarningKind};

/// A name for each column. One without a name is numbered, and a repeated name gets a suffix.
pub(crate) fn unique_names(
    given: Option<&[String]>,
    width: usize,
    notes: &mut Vec<String>,
) -> Vec<String> {
    let given = given.unwrap_or_default();
    let written: HashSet<_> = given.iter().collect();
    let mut taken = HashSet::new();
    let mut repeated = None;
    let name = |at: usize| {
        let header_cell = given.get(at).filter(|name| !name.is_empty());
        let mut name = match header_cell {
            Some(name) => name.split_whitespace().collect::<Vec<_>>().join(" "),
            None => format!("column{}", at + 1),
        };
        while taken.contains(&name) || (header_cell != Some(&name) && written.contains(&name)) {
            repeated = repeated.or(header_cell);
            name = format!("{name}_{}", at + 1);
        }
        taken.insert(name.clone());
        name
    };
    let names = (0..width).map(name).collect();
    notes.extend(repeated.map(|name| {
        format!(
            "the name {} is repeated, so its repeats end in their column's number",
            quoted(name)
        )
    }));
    names
}

/// The warning for columns whose cells are lists.
pub(crate) fn lists_left_out<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> Option<Warning> {
    (names.len() > 0).then(|| {
        let message = format!(
            "left out the lists in {}; to use them, make each item a column",
            listed(names)
        );
        Warning::new(WarningKind::Data, message)
    })
}
