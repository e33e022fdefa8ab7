//! Fitting, tuning and measuring an SVM on numbers that are already in memory.

use widest::evaluate::Metric;
use widest::learn::{Axis, Splitter};
use widest::models::svm::{Kernel, Svm};
use widest::tune::{Dataset, Search};
use widest::{Context, Examples, Features, Learner, Predictor};

fn main() -> widest::Result<()> {
    // Points in a square, row after row. Class 1 is a disc.
    let points = Vec::from_iter((0..400).map(|at| f64::from(at * at).sin()));
    let classes = Vec::from_iter(points.chunks(2).map(|p| u32::from(p[0].hypot(p[1]) < 0.9)));
    let examples = Examples::classified(Features::dense(&points[..], 2)?, classes)?;
    let cx = Context::new().with_seed(1);

    let model = Svm::new().kernel(Kernel::rbf(0.5)).c(8.0).fit(&examples, &cx)?;
    let centre = model.predict(&Features::dense(vec![0.0, 0.0], 2)?, &cx)?;
    assert_eq!(centre.classes, [1]);

    let data = Dataset::new(&examples)?;
    let search = Search::new(Svm::new()).axis(Axis::new("C", [1.0, 10.0, 100.0]));
    let tuned = search.run(&data, &cx)?.learner.fit(&examples, &cx)?;
    assert_eq!(tuned.predict(examples.features(), &cx)?.classes.len(), 200);

    // The search runs again inside each fold, so its own choices cannot inflate this.
    let nested = search.measure(&data, &Splitter::folds(5), &cx)?.evaluation;
    println!("accuracy {:.3}", nested.estimate(Metric::Accuracy).value.unwrap_or(f64::NAN));
    Ok(())
}
