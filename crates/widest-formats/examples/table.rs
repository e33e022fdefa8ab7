//! From a CSV file to a measured model and its predictions. Run it from the top of the checkout.

use widest::Context;
use widest::evaluate::Metric;
use widest::workflow::{self, Options, Recipe, TableModel};

fn main() -> widest::Result<()> {
    let (table, cx) = (widest_formats::read_table("examples/penguins.csv")?, Context::new());
    let mut options = Options::default();
    options.target = Some("species".into());

    let training = workflow::train((&table).into(), &Recipe::new("svm")?, &options, &cx)?;
    let evaluation = training.model.summary().evaluation.as_ref();
    if let Some(accuracy) = evaluation.and_then(|found| found.estimate(Metric::Accuracy).value) {
        println!("accuracy {accuracy:.3}");
    }
    training.model.save("penguins.widest")?;

    let model = TableModel::load("penguins.widest")?;
    let predicted = model.predict(&table, &Options::default(), &cx)?.prediction.classes;
    println!("the first row is {}", model.classes()[predicted[0] as usize]);
    Ok(())
}
