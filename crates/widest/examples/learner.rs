//! A learner from outside the crate, tuned and measured by widest: a simple form of nearest
//! shrunken centroids, for two classes whose features are centred on zero.
//!
//! `cargo run --example learner`

use rand::{RngExt, SeedableRng};
use widest::data::Target;
use widest::evaluate::Metric;
use widest::learn::{Axis, Description, Parameter, Settings, Splitter, Value};
use widest::tune::{Dataset, Search};
use widest::{Context, Error, Examples, Features, Learner, Matrix, Prediction, Predictor};
use widest::{Result, Warning};

static PARAMETERS: [Parameter; 1] =
    [Parameter::custom("threshold", "centroid values this small become 0", Value::Number(0.0))];

#[derive(Clone)]
struct ShrunkenCentroids(Settings);

impl Learner for ShrunkenCentroids {
    type Model = Centroids;

    fn settings(&self) -> &Settings {
        &self.0
    }

    fn settings_mut(&mut self) -> &mut Settings {
        &mut self.0
    }

    fn has_probabilities(&self) -> bool {
        false
    }

    fn fit(&self, data: &Examples, _: &Context) -> Result<Centroids> {
        let threshold = self.0.get("threshold").and_then(Value::as_number).unwrap_or(0.0);
        Centroids::of(data, threshold)
    }
}

/// The shrunken mean of each class's rows.
struct Centroids([Vec<f64>; 2]);

impl Centroids {
    fn of(data: &Examples, threshold: f64) -> Result<Self> {
        let Target::Classes { codes, count: 2 } = data.target() else {
            return Err(Error::Input("shrunken centroids need two classes".into()));
        };
        let mut sums = [0, 1].map(|_| vec![0.0; data.features().columns()]);
        let mut totals = [0.0; 2];
        for (row, &class) in codes.iter().enumerate() {
            let weight = data.weights().map_or(1.0, |weights| weights[row]);
            let sum = &mut sums[class as usize];
            data.features().row(row).for_each_nonzero(|column, x| sum[column] += weight * x);
            totals[class as usize] += weight;
        }
        let shrink = |mean: f64| if mean.abs() > threshold { mean } else { 0.0 };
        let centroid =
            |class: usize| sums[class].iter().map(|s| shrink(s / totals[class])).collect();
        Ok(Self([0, 1].map(centroid)))
    }
}

impl Predictor for Centroids {
    fn predict(&self, features: &Features, _: &Context) -> Result<Prediction> {
        let distance = |row: usize, centroid: &[f64]| {
            let gaps = centroid.iter().enumerate().map(|(at, c)| features.row(row).get(at) - c);
            gaps.map(|gap| gap * gap).sum::<f64>()
        };
        // With two classes, a positive score means the second.
        let score = |row: usize| distance(row, &self.0[0]) - distance(row, &self.0[1]);
        let scores = Matrix::new(features.rows(), 1, (0..features.rows()).map(score).collect())?;
        Ok(Prediction::decide(scores, None))
    }

    fn describe(&self) -> Description {
        Description::default()
    }

    fn warnings(&self) -> &[Warning] {
        &[]
    }
}

fn main() -> Result<()> {
    // Only the first of many columns tells the classes apart.
    const COLUMNS: usize = 2000;
    let mut random = rand_pcg::Pcg64::seed_from_u64(0);
    let classes = Vec::from_iter((0..100).map(|row| row % 2));
    let mut values = Vec::from_iter((0..100 * COLUMNS).map(|_| random.random_range(-1.0..1.0)));
    for (row, &class) in values.chunks_mut(COLUMNS).zip(&classes) {
        row[0] += if class == 1 { 0.8 } else { -0.8 };
    }
    let examples = Examples::classified(Features::dense(values, COLUMNS)?, classes)?;
    let data = Dataset::new(&examples)?;
    let cx = Context::new();

    let learner = ShrunkenCentroids(Settings::new(&PARAMETERS));
    let search = Search::new(learner).axis(Axis::new("threshold", [0.0, 0.5, 5.0]));
    let best = search.run(&data, &cx)?.learner;
    // A threshold of 0 keeps the noise, and one of 5 drops the signal too.
    assert_eq!(best.settings().get("threshold"), Some(&Value::Number(0.5)));

    let nested = search.measure(&data, &Splitter::folds(5), &cx)?.evaluation;
    println!("accuracy {:.3}", nested.estimate(Metric::Accuracy).value.unwrap_or(f64::NAN));
    Ok(())
}
