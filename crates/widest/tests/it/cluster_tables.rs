//! Clustering a table, and its model file.

use widest::data::{Column, Table};
use widest::workflow::{ClusterRecipe, Options, SavedModel, cluster};
use widest::{Cancel, Context, Error};

use crate::damage;

fn table() -> Table {
    let size = (0..30).map(|row| f64::from(row % 3 * 10) + f64::from(row) / 37.0);
    let colour = (0..30).map(|row| Some(["red", "green", "blue"][row % 3]).filter(|_| row > 0));
    let size = Column::numbers("size", Vec::from_iter(size));
    Table::new(vec![size, Column::text("colour", colour)]).unwrap()
}

#[test]
fn a_model_file_returns_whole_or_is_refused_or_harmless() {
    let (table, options, cx) = (table(), Options::default(), Context::new().with_threads(1));
    for model in ClusterRecipe::MODELS {
        let mut recipe = ClusterRecipe::new(model).unwrap();
        recipe.clusters([3]).unwrap();
        let found = cluster(&table, &recipe, &options, &cx).unwrap();
        let bytes = found.model.to_bytes().unwrap();
        let reloaded = SavedModel::from_bytes(&bytes).unwrap().predict(&table, &options, &cx);
        assert_eq!(reloaded.unwrap().prediction, found.assignments);
        damage::check(&bytes, SavedModel::from_bytes, |model| {
            let clusters = model.predict(&table, &options, &cx).map(|own| own.prediction.classes);
            assert!(clusters.iter().flatten().all(|&own| (own as usize) < model.classes().len()));
        });
    }
}

#[test]
fn a_cancellation_is_not_taken_for_a_failed_candidate() {
    let cancel = Cancel::default();
    let cx = Context::new().with_cancel(cancel.clone()).with_progress(move |progress| {
        if progress.done > 0.3 {
            cancel.cancel();
        }
    });
    let found = cluster(&table(), &"kmeans".parse().unwrap(), &Options::default(), &cx);
    assert!(matches!(found, Err(Error::Cancelled)));
}
