//! The network on problems that no linear model can learn, and on those that go wrong.

use widest::models::linear::Logistic;
use widest::models::neural::{Activation, LearningRate, Mlp, Solver};
use widest::{Context, Error, Examples, Learner, Predictor};

use crate::linear::{array, codes, fact, noisy, table};

fn accuracy(model: &impl Predictor, data: &Examples) -> f64 {
    let predicted = model.predict(data.features(), &Context::new()).unwrap().classes;
    predicted.iter().zip(codes(data)).filter(|(a, b)| a == b).count() as f64 / data.rows() as f64
}

/// Two arms of one and a half turns. `phase` moves the points along them.
fn spirals(count: u32, phase: f64) -> Examples<'static> {
    let point = |at: u32| {
        let along = (f64::from(at / 2) + phase) / 100.0;
        let (angle, radius) = (3.0 * std::f64::consts::PI * along, 0.3 + 2.0 * along);
        [angle.cos(), angle.sin()]
            .map(|x| if at.is_multiple_of(2) { radius * x } else { -radius * x })
    };
    let labels: Vec<u32> = (0..count).map(|at| at % 2).collect();
    table(&(0..count).flat_map(point).collect::<Vec<_>>(), 2, &labels)
}

#[test]
fn every_solver_learns_xor_with_every_nonlinear_unit() {
    let xor = table(&[-1.0, -1.0, -1.0, 1.0, 1.0, -1.0, 1.0, 1.0], 2, &[0, 1, 1, 0]);
    for activation in [Activation::Relu, Activation::Tanh, Activation::Logistic] {
        for (solver, rate) in [(Solver::Adam, 0.05), (Solver::Sgd, 0.5), (Solver::Lbfgs, 1.0)] {
            let mlp = Mlp::new().hidden_layer_sizes(&[12]).activation(activation).solver(solver);
            let model = mlp.learning_rate_init(rate).tol(1e-7).fit(&xor, &Context::new()).unwrap();
            assert_eq!(accuracy(&model, &xor), 1.0, "{activation:?} {solver:?}");
            assert!(fact(&model, "loss") < 0.05);
        }
    }
}

#[test]
fn two_spirals_are_learnt_between_the_training_points_too() {
    for solver in [Solver::Adam, Solver::Lbfgs] {
        let mlp =
            Mlp::new().hidden_layer_sizes(&[24, 24]).activation(Activation::Tanh).solver(solver);
        let model = mlp.learning_rate_init(0.02).fit(&spirals(200, 0.0), &Context::new()).unwrap();
        assert_eq!(accuracy(&model, &spirals(198, 0.5)), 1.0, "{solver:?}");
    }
}

#[test]
fn without_hidden_layers_it_is_logistic_regression() {
    for data in [noisy(1500, 4, 2, 1.0), noisy(100, 30, 4, 0.2)] {
        let cx = Context::new();
        let mlp = Mlp::new().hidden_layer_sizes(&[]).solver(Solver::Lbfgs).alpha(2.0).tol(1e-10);
        let ours = mlp.fit(&data, &cx).unwrap().predict(data.features(), &cx).unwrap();
        let exact = Logistic::new().alpha(2.0).tol(1e-10).fit(&data, &cx).unwrap();
        let exact = exact.predict(data.features(), &cx).unwrap().probabilities.unwrap();
        let ours = ours.probabilities.unwrap();
        assert!(ours.values().iter().zip(exact.values()).all(|(a, b)| (a - b).abs() < 1e-7));
    }
}

#[test]
fn early_stopping_keeps_the_weights_of_the_best_pass() {
    let (data, cx) = (noisy(300, 20, 3, 1.0), Context::new());
    let mlp = Mlp::new().early_stopping(true).validation_fraction(0.3).learning_rate_init(0.01);
    let model = mlp.fit(&data, &cx).unwrap();
    let scores = array(&model, "validation_scores");
    let best = scores.iter().position(|score| scores.iter().all(|other| other <= score)).unwrap();
    assert_eq!(scores.len(), best + 12);
    let cut_short = mlp.max_iter(best + 1).fit(&data, &cx).unwrap();
    assert_eq!(array(&model, "layer_weights_0"), array(&cut_short, "layer_weights_0"));

    let few = Mlp::new().early_stopping(true).fit(&table(&[0.0, 1.0], 1, &[0, 1]), &cx);
    assert!(few.unwrap_err().to_string().contains("validation_fraction"));
}

#[test]
fn schedules_shrink_the_step() {
    let (data, cx) = (noisy(100, 3, 2, 1.0), Context::new());
    let sgd =
        Mlp::new().hidden_layer_sizes(&[4]).solver(Solver::Sgd).learning_rate_init(0.1).tol(1e-2);
    let [constant, adaptive, shrinking] =
        [LearningRate::Constant, LearningRate::Adaptive, LearningRate::InverseScaling].map(
            |schedule| {
                array(&sgd.clone().learning_rate(schedule).fit(&data, &cx).unwrap(), "loss_curve")
            },
        );
    // Eight divisions by five bring 0.1 below 1e-6, and each takes eleven idle passes.
    assert_eq!(adaptive[..constant.len()], constant);
    assert_eq!(adaptive.len(), constant.len() + 8 * 11);
    assert_eq!(shrinking[..2], constant[..2]);
    assert!(shrinking[2] > constant[2]);
}

#[test]
fn dropout_and_threads_leave_the_result_to_the_seed() {
    for data in [noisy(500, 100, 3, 1.0), noisy(500, 300, 2, 0.05)] {
        let mlp = Mlp::new().hidden_layer_sizes(&[96, 16]).max_iter(2);
        let fit = |dropout: f64, threads: usize| {
            mlp.clone()
                .dropout(dropout)
                .fit(&data, &Context::new().with_threads(threads))
                .unwrap()
                .describe()
        };
        assert_eq!(fit(0.2, 1), fit(0.2, 3));
        assert_ne!(fit(0.2, 1), fit(0.0, 1));
    }
}

#[test]
fn trouble_is_named_with_its_remedy() {
    let (data, cx) = (noisy(200, 5, 3, 1.0), Context::new());
    let said = |mlp: Mlp, data: &Examples| match mlp.fit(data, &cx) {
        Ok(model) => {
            assert!(model.describe().arrays.iter().flat_map(|a| &a.values).all(|v| v.is_finite()));
            model.warnings()[0].message.clone()
        }
        Err(error) => error.to_string(),
    };
    for rate in [1e2, 1e6, 1e30] {
        for solver in [Solver::Sgd, Solver::Adam] {
            let mlp = Mlp::new().solver(solver).learning_rate_init(rate).max_iter(30);
            assert!(said(mlp, &data).contains("Lower learning_rate_init"), "{solver:?} {rate}");
        }
    }
    for solver in [Solver::Adam, Solver::Lbfgs] {
        assert!(said(Mlp::new().solver(solver).max_iter(2), &data).contains("raise max_iter"));
        let huge = table(&[-1e300, 1e300, 3e299, -2e299], 1, &[0, 1, 0, 1]);
        assert!(said(Mlp::new().solver(solver), &huge).contains("scale the features"));
    }
    assert!(said(Mlp::new().solver(Solver::Lbfgs).dropout(0.5), &data).contains("adam or sgd"));
    let vast = Mlp::new().hidden_layer_sizes(&[2_000_000_000; 2]).fit(&data, &cx);
    assert!(matches!(vast, Err(Error::Parameter(_))));
}
