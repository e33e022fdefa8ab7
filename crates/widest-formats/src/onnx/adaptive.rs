//! The adaptive SVM: a curve for each column, an SVM's pair scores, margins and calibration.

use widest::internal::{AdaptiveMachine, Curve};
use widest::models::adaptive::AdaptiveModel;
use widest::{Predictor, Result};

use super::proto::Tensor;
use super::svm::{Pairs, pair_scores};
use super::value::Value;
use super::vectors::Vectors;
use super::{Answers, layers};

pub(super) fn answers<'g>(model: &AdaptiveModel, x: Value<'g>) -> Result<Answers<'g>> {
    let graph = x.graph;
    let (curves, machine, classes) = model.parts();
    let pairs = Pairs::new(classes);
    let x = along_curves(curves, x);
    let by_pair = match machine {
        AdaptiveMachine::Exact(svm) => pair_scores(svm.parts(), x)?,
        AdaptiveMachine::Approximate(svm) => {
            let values = Vectors::new(svm.landmarks()).kernel_values(x, svm.kernel())?;
            let by_class = layers::linear(&svm.describe(), "coefficients", false, values)?.values;
            if classes == 2 {
                -by_class
            } else {
                let firsts =
                    by_class.gather(1, graph.indices(pairs.list.iter().map(|pair| pair.0)));
                let seconds =
                    by_class.gather(1, graph.indices(pairs.list.iter().map(|pair| pair.1)));
                (firsts - seconds) * 0.5
            }
        }
    };

    // Each class's score against each of the others.
    let count = pairs.list.len();
    let mut places = vec![Vec::new(); classes];
    for (at, &(first, second)) in pairs.list.iter().enumerate() {
        places[first].push(at as i64);
        places[second].push((count + at) as i64);
    }
    let places = graph.constant(Tensor::integers(places.concat()).shaped(&[classes, classes - 1]));
    let scores = graph.concatenate(&[by_pair, -by_pair], 1).gather(1, places);
    let worst = scores.reduce("ReduceMin", 2, false);
    let mean = scores.reduce("ReduceSum", 2, false) / (classes - 1) as f64;
    let margins = graph.concatenate(&[worst, worst.with("Max", -1.0).with("Min", 1.0), mean], 1);
    layers::linear(&model.describe(), "calibration_slopes", true, margins)
}

/// A curve is its first height, plus the part of each segment that lies below the value.
fn along_curves<'g>(curves: &[Curve], x: Value<'g>) -> Value<'g> {
    let graph = x.graph;
    let x = x.gather(1, graph.indices(curves.iter().map(|curve| curve.column)));
    let mut heights = graph.doubles(curves.iter().map(|curve| curve.ys[0]));
    for end in 1..curves.iter().map(|curve| curve.xs.len()).max().unwrap_or(0) {
        // A curve that has no more segments gets a level one.
        let each = |of: &dyn Fn(&Curve) -> f64, otherwise: f64| {
            graph.doubles(curves.iter().map(|c| if end < c.xs.len() { of(c) } else { otherwise }))
        };
        let start = each(&|curve| curve.xs[end - 1], 0.0);
        let run = each(&|curve| curve.xs[end] - curve.xs[end - 1], 1.0);
        let rise = each(&|curve| curve.ys[end] - curve.ys[end - 1], 0.0);
        heights = heights + ((x - start) / run).with("Max", 0.0).with("Min", 1.0) * rise;
    }
    heights
}
