//! The SVM against its mathematics, with kernels and gradients recomputed here by plain loops.

mod cases;
mod optimality;
mod sweep;

use rand::{RngExt, SeedableRng};
use widest::data::Target;
use widest::models::svm::{Kernel, SvmModel};
use widest::{Examples, Features, Learner, Predictor};

/// Overlapping classes around a circle, with a smooth target for regression.
struct Sample {
    values: Vec<f64>,
    columns: usize,
    codes: Vec<u32>,
    weights: Vec<f64>,
}

impl Sample {
    fn new(rows: usize, columns: usize, classes: u32, density: f64, seed: u64) -> Self {
        let mut rng = rand_pcg::Pcg64::seed_from_u64(seed);
        let codes: Vec<u32> = (0..rows as u32).map(|row| row % classes).collect();
        let mut values = Vec::new();
        for &code in &codes {
            let angle = std::f64::consts::TAU * f64::from(code) / f64::from(classes);
            for column in 0..columns {
                let centre = [angle.cos(), angle.sin(), 0.0][column.min(2)];
                let noise = rng.random_range(-1.0..1.0) + rng.random_range(-1.0..1.0);
                values.push(if column < 2 || rng.random_bool(density) {
                    centre + noise
                } else {
                    0.0
                });
            }
        }
        let weights =
            (0..rows).map(|_| [0.0, 0.5, 1.0, 1.0, 1.0, 2.0][rng.random_range(0..6)]).collect();
        Self { values, columns, codes, weights }
    }

    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }

    fn features(&self) -> Features<'_> {
        Features::dense(&self.values, self.columns).unwrap()
    }

    fn targets(&self) -> Vec<f64> {
        (0..self.codes.len())
            .map(|row| self.row(row)[0].sin() + 0.3 * f64::from(self.codes[row]))
            .collect()
    }

    fn classified(&self) -> Examples<'_> {
        Examples::classified(self.features(), self.codes.clone())
            .unwrap()
            .with_weights(self.weights.clone())
            .unwrap()
    }

    fn with_target(&self, target: Target) -> Examples<'_> {
        Examples::new(self.features(), target).unwrap().with_weights(self.weights.clone()).unwrap()
    }
}

fn plain(kernel: &Kernel, a: &[f64], b: &[f64]) -> f64 {
    let dot = || a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    match *kernel {
        Kernel::Rbf { gamma } => {
            (-gamma * a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp()
        }
        Kernel::Polynomial { gamma, coef0, degree } => (gamma * dot() + coef0).powi(degree as i32),
        Kernel::Sigmoid { gamma, coef0 } => (gamma * dot() + coef0).tanh(),
        _ => dot(),
    }
}

fn with<L: Learner>(mut learner: L, name: &str, value: impl Into<widest::learn::Value>) -> L {
    learner.settings_mut().set(name, value).unwrap();
    learner
}

fn fact(model: &SvmModel, name: &str) -> f64 {
    model.describe().fact(name).unwrap().as_number().unwrap()
}

fn array(model: &SvmModel, name: &str) -> Vec<f64> {
    model.describe().array(name).unwrap().values.clone()
}

#[track_caller]
fn assert_close(got: &[f64], wanted: &[f64], tolerance: f64) {
    assert_eq!(got.len(), wanted.len());
    for (got, wanted) in got.iter().zip(wanted) {
        assert!(got == wanted || (got - wanted).abs() <= tolerance, "{got} is not {wanted}");
    }
}
