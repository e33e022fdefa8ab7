//! What the terminal and the page show of the adaptive SVM.

use widest::workflow::{ColumnWeight, ModelInspection};

use crate::page::layout::{Table, numbers, words};
use crate::phrases::shorten;

const MOST_COLUMNS: usize = 20;

pub(crate) fn column_weights(model: &ModelInspection) -> Option<Table> {
    let row = |one: &ColumnWeight| {
        vec![shorten(&one.column, 40), format!("{:.3}", one.weight), format!("{:.3}", one.share)]
    };
    let rows = model.column_weights.iter().take(MOST_COLUMNS).map(row);
    let headings = [words("column"), numbers("weight"), numbers("share of distance")];
    let caption = match model.description.fact("weight_power").and_then(|power| power.as_number()) {
        Some(0.0) => "The weights are equal, so the shares follow only the columns' spread.",
        _ => "A column with several features shows the largest of their weights.",
    };
    Table::new("Column weights", headings, rows).captioned(caption).if_any()
}
