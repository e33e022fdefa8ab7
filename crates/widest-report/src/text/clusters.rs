//! A clustering as text.

use widest::workflow::{ClusterInspection, ClusterSummary};

use super::sheet::Sheet;
use super::{assumed, columns, counted, internals, label, learner};
use crate::page::clusters::{candidates, centres, verdict};

const MAX_FEATURES: usize = 15;

/// What clustering assumed and chose, and what the clusters are like.
pub fn clustering(summary: &ClusterSummary, width: usize) -> String {
    sheet(summary, width).finish()
}

/// The same, and what the model tells about itself.
pub fn cluster_model(model: &ClusterInspection, width: usize) -> String {
    let mut sheet = sheet(&model.summary, width);
    internals::parameters(&mut sheet, &model.parameters);
    sheet.table(&internals::facts(&model.description));
    sheet.finish()
}

fn sheet(summary: &ClusterSummary, width: usize) -> Sheet {
    let mut sheet = Sheet::new(width);
    let data = &summary.data;
    let rows = counted(data.rows, "row", "rows");
    let features = counted(data.features, "feature", "features");
    let overview = vec![
        ("Data", format!("{rows}, prepared as {features}")),
        ("Left out", label(&data.target)),
    ];
    let model = vec![("Model", learner(&summary.model, &summary.best))];
    sheet.labelled([overview, columns(data), assumed(&data.assumptions), model].concat());
    candidates(summary).iter().for_each(|table| sheet.table(table));
    sheet.table(&centres(summary, (sheet.width - 30) / 8, MAX_FEATURES));
    sheet.paragraph(&verdict(summary));
    sheet
}
