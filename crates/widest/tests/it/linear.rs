//! The linear models against their optimality conditions and against worked cases.

use std::ops::ControlFlow;
use std::sync::Mutex;

use rand::{RngExt, SeedableRng};
use widest::data::Target;
use widest::learn::{Split, Sweep, Value};
use widest::models::linear::{
    LinearModel, LinearSvm, Logistic, MarginLoss, Penalty, Perceptron, Start,
};
use widest::{Context, Error, Examples, Features, Learner, Predictor};

/// Rows whose class is the largest of some noisy linear scores.
pub fn noisy(rows: usize, columns: usize, classes: usize, density: f64) -> Examples<'static> {
    let mut random = rand_pcg::Pcg64::seed_from_u64((rows + columns) as u64);
    let truth: Vec<f64> = (0..columns * classes).map(|_| random.random_range(-1.0..1.0)).collect();
    let (mut starts, mut indices, mut values, mut codes) = (vec![0], vec![], vec![], vec![]);
    for _ in 0..rows {
        let mut scores: Vec<f64> = (0..classes).map(|_| random.random_range(-1.5..1.5)).collect();
        for column in 0..columns {
            if random.random_bool(density) {
                let value = random.random_range(-1.0..1.2);
                scores
                    .iter_mut()
                    .zip(&truth[column * classes..])
                    .for_each(|(s, w)| *s += w * value);
                indices.push(column as u32);
                values.push(value);
            }
        }
        starts.push(values.len());
        codes.push((0..classes).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap() as u32);
    }
    let features = match density {
        1.0 => Features::dense(values, columns),
        _ => Features::sparse(starts, indices, values, columns),
    };
    Examples::classified(features.unwrap(), codes).unwrap()
}

pub fn table(values: &[f64], columns: usize, codes: &[u32]) -> Examples<'static> {
    Examples::classified(Features::dense(values.to_vec(), columns).unwrap(), codes).unwrap()
}

pub fn array(model: &impl Predictor, name: &str) -> Vec<f64> {
    model.describe().array(name).unwrap().values.clone()
}

pub fn fact(model: &impl Predictor, name: &str) -> f64 {
    model.describe().fact(name).and_then(Value::as_number).unwrap()
}

pub fn codes<'a>(data: &'a Examples) -> &'a [u32] {
    let Target::Classes { codes, .. } = data.target() else { unreachable!() };
    codes
}

fn fit(learner: &impl Learner<Model = LinearModel>, data: &Examples) -> LinearModel {
    let model = learner.fit(data, &Context::new()).unwrap();
    assert_eq!(model.warnings(), []);
    model
}

/// Shapes that reach each layout and each preconditioner.
fn shapes(classes: usize) -> [Examples<'static>; 4] {
    [(150, 7, 1.0), (90, 170, 1.0), (300, 60, 0.06), (200, 900, 0.02)]
        .map(|(rows, columns, density)| noisy(rows, columns, classes, density))
}

/// How far zero is from the subdifferential of Σ loss + l2·½‖w‖² + l1·‖w‖₁, given each row's
/// derivatives by its scores.
fn stationarity(
    model: &LinearModel,
    data: &Examples,
    l2: f64,
    l1: f64,
    derivative: impl Fn(&[f64], usize, usize) -> f64,
) -> f64 {
    let (weights, columns) = (array(model, "weights"), data.features().columns());
    let scores = model.predict(data.features(), &Context::new()).unwrap().scores;
    let (mut gradient, mut by_intercept) = (vec![0.0; weights.len()], vec![0.0; scores.columns()]);
    for (row, &code) in codes(data).iter().enumerate() {
        for (output, total) in by_intercept.iter_mut().enumerate() {
            let derivative = derivative(scores.row(row), output, code as usize);
            *total += derivative;
            data.features()
                .row(row)
                .for_each_nonzero(|at, x| gradient[output * columns + at] += derivative * x);
        }
    }
    let distance = |(&w, g): (&f64, f64)| {
        if w == 0.0 { g.abs() - l1 } else { (g + l2 * w + l1 * w.signum()).abs() }
    };
    weights
        .iter()
        .zip(gradient)
        .map(distance)
        .chain(by_intercept.iter().map(|g| g.abs()))
        .fold(0.0, f64::max)
}

fn sign(scores: &[f64], output: usize, code: usize) -> f64 {
    if code == if scores.len() == 1 { 1 } else { output } { 1.0 } else { -1.0 }
}

#[test]
fn logistic_regression_is_stationary_under_every_penalty() {
    let derivative = |scores: &[f64], output: usize, code: usize| match scores {
        [score] => 1.0 / (1.0 + (-score).exp()) - code as f64,
        _ => {
            scores[output].exp() / scores.iter().map(|s| s.exp()).sum::<f64>()
                - f64::from(output == code)
        }
    };
    for data in [2, 5].into_iter().flat_map(shapes) {
        for ratio in [0.0, 0.5, 1.0] {
            let model =
                fit(&Logistic::new().c(2.0).l1_ratio(ratio).tol(1e-10).max_iter(5000), &data);
            let distance =
                stationarity(&model, &data, 0.5 * (1.0 - ratio), 0.5 * ratio, derivative);
            assert!(
                distance < 1e-6,
                "{distance} at {ratio}, {} columns",
                data.features().columns()
            );
        }
    }
}

fn squared_hinge_derivative(scores: &[f64], output: usize, code: usize) -> f64 {
    let y = sign(scores, output, code);
    -2.0 * y * (1.0 - y * scores[output]).max(0.0)
}

#[test]
fn the_squared_hinge_is_stationary_by_every_solver() {
    let svm = LinearSvm::new().c(0.5).tol(1e-10).max_iter(5000);
    for data in [2, 3].into_iter().flat_map(shapes) {
        for (learner, l2, l1) in [
            (svm.clone().dual(true), 2.0, 0.0),
            (svm.clone().dual(false), 2.0, 0.0),
            (svm.clone().penalty(Penalty::L1), 0.0, 2.0),
        ] {
            let distance =
                stationarity(&fit(&learner, &data), &data, l2, l1, squared_hinge_derivative);
            assert!(distance < 1e-6, "{distance} at {l1}, {} columns", data.features().columns());
        }
    }
}

#[test]
fn an_l1_penalty_converges_with_fewer_rows_than_columns() {
    for seed in 0..12 {
        let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
        let values: Vec<f64> = (0..15 * 30).map(|_| random.random()).collect();
        let data = table(&values, 30, &Vec::from_iter((0..15).map(|row| row % 2)));
        let model = fit(&LinearSvm::new().penalty(Penalty::L1).c(4.0).tol(1e-12), &data);
        assert!(stationarity(&model, &data, 0.0, 0.25, squared_hinge_derivative) < 1e-9);
    }
}

#[test]
fn both_hinge_solvers_reach_one_objective() {
    for data in shapes(2) {
        let svm = LinearSvm::new().loss(MarginLoss::Hinge).tol(1e-8).max_iter(100_000);
        for svm in [svm.clone(), svm.clone().intercept_scaling(2.0), svm.fit_intercept(false)] {
            let [dual, primal] =
                [true, false].map(|dual| fact(&fit(&svm.clone().dual(dual), &data), "objective"));
            assert!((dual / primal - 1.0).abs() < 1e-6, "{dual} {primal}");
        }
    }
}

#[test]
fn single_precision_reaches_the_objective_of_double() {
    let data = noisy(3000, 100, 3, 1.0);
    let [quick, exact] =
        [1e-4, 1e-9].map(|tol| fact(&fit(&Logistic::new().tol(tol), &data), "objective"));
    assert!((quick / exact - 1.0).abs() < 1e-5, "{quick} {exact}");
}

#[test]
fn an_offset_moves_only_the_intercept() {
    for offset in [1e3, 1e8] {
        let data = table(&[0.0, 1.0, 3.0, 4.0].map(|x| x + offset), 1, &[0, 0, 1, 1]);
        for dual in [true, false] {
            let model =
                fit(&LinearSvm::new().loss(MarginLoss::Hinge).c(10.0).tol(1e-8).dual(dual), &data);
            assert!((array(&model, "weights")[0] - 1.0).abs() < 1e-7);
            assert!((array(&model, "intercepts")[0] / (-offset - 2.0) - 1.0).abs() < 1e-7);
        }
        for model in [fit(&LinearSvm::new(), &data), fit(&Logistic::new(), &data)] {
            assert_eq!(
                model.predict(data.features(), &Context::new()).unwrap().classes,
                [0, 0, 1, 1]
            );
        }
    }
}

#[test]
fn unscaled_data_does_not_stall() {
    for scale in [1e3, 1e5] {
        let data = table(&[1.0, 2.0, 3.0, 4.0].map(|x| x * scale), 1, &[0, 1, 0, 1]);
        let model = fit(&LinearSvm::new().loss(MarginLoss::Hinge).tol(1e-8), &data);
        assert!((array(&model, "weights")[0] * scale - 2.0 / 3.0).abs() < 1e-6);
        assert!((array(&model, "intercepts")[0] + 5.0 / 3.0).abs() < 1e-6);
    }
}

#[test]
fn the_logistic_intercept_is_not_penalised() {
    let model = fit(&Logistic::new().c(1e-9), &table(&[0.0, 1.0, 3.0, 4.0], 1, &[0, 1, 1, 1]));
    assert!((array(&model, "intercepts")[0] - 3f64.ln()).abs() < 1e-7);
}

#[test]
fn maximum_likelihood_is_found_or_said_not_to_exist() {
    let plain = Logistic::new().c(f64::INFINITY);
    // The odds are 1 : 2 at x = 0 and 3 : 1 at x = 1.
    let mixed = table(&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0], 1, &[0, 0, 1, 0, 1, 1, 1]);
    assert!(
        (array(&fit(&plain.clone().tol(1e-10), &mixed), "weights")[0] - 6f64.ln()).abs() < 1e-8
    );
    for separable in [
        table(&[0.0, 1.0, 3.0, 4.0], 1, &[0, 0, 1, 1]),
        table(&[0.0, 1.0, 1.0, 1.0, 4.0], 1, &[0, 0, 1, 1, 1]),
        table(&[0.0, 1.0, 4.0, 5.0, 8.0, 9.0], 1, &[0, 0, 1, 1, 2, 2]),
        table(&[0.0, 1.0, 0.5, 2.0, 8.0, 9.0], 1, &[0, 0, 1, 1, 2, 2]),
    ] {
        let model = plain.fit(&separable, &Context::new()).unwrap();
        assert!(model.warnings()[0].message.contains("separable"), "{:?}", model.warnings());
        assert!(array(&model, "weights").iter().all(|weight| weight.is_finite()));
    }
}

#[test]
fn alpha_is_the_inverse_of_c() {
    let data = noisy(80, 3, 3, 1.0);
    assert_eq!(
        fit(&Logistic::new().alpha(4.0), &data).describe(),
        fit(&Logistic::new().c(0.25), &data).describe()
    );
    assert!(matches!(
        Logistic::new().alpha(4.0).c(2.0).fit(&data, &Context::new()),
        Err(Error::Parameter(_))
    ));
}

#[test]
fn trouble_is_named_with_its_remedy() {
    let (data, cx) = (noisy(200, 5, 2, 1.0), Context::new());
    let svm = LinearSvm::new().max_iter(1);
    for model in [
        Logistic::new().max_iter(1).fit(&data, &cx),
        svm.clone().dual(true).fit(&data, &cx),
        svm.loss(MarginLoss::Hinge).fit(&data, &cx),
        Perceptron::new().max_iter(1).fit(&data, &cx),
    ] {
        assert!(model.unwrap().warnings()[0].message.contains("raise max_iter"));
    }
    let huge = table(&[-1e300, 1e300, 3e299, -2e299], 1, &[0, 1, 0, 1]);
    for result in [
        Logistic::new().fit(&huge, &cx),
        LinearSvm::new().fit(&huge, &cx),
        LinearSvm::new().dual(true).fit(&huge, &cx),
        Perceptron::new().fit(&huge, &cx),
    ] {
        assert!(result.unwrap_err().to_string().contains("scale the features"));
    }
    let wide =
        Features::sparse(vec![0, 1, 1], vec![2_000_000_000], vec![1.0], 2_000_000_001).unwrap();
    let result =
        Logistic::new().fit(&Examples::classified(wide, [0, 1]).unwrap(), &cx.with_memory(1 << 30));
    assert!(result.unwrap_err().to_string().contains("memory budget"));
}

#[test]
fn a_warm_path_gives_what_cold_fits_give() {
    fn check<L: Learner<Model = LinearModel>>(at: impl Fn(f64) -> L, data: &Examples) {
        let (candidates, cx) = ([1.0, 0.01, 10.0, 0.1].map(at), Context::new());
        let splits = [Split::new((0..data.rows()).collect(), (0..data.rows()).collect())];
        let trials = Mutex::new(Vec::new());
        let keep = |trial| {
            trials.lock().unwrap().push(trial);
            ControlFlow::Continue(())
        };
        L::sweep(&Sweep::new(&candidates, data, &splits).unwrap(), &cx, &keep).unwrap();
        assert_eq!(trials.lock().unwrap().len(), 4);
        for trial in trials.into_inner().unwrap() {
            let cold = fit(&candidates[trial.candidate], data)
                .predict(data.features(), &cx)
                .unwrap()
                .scores;
            let warm = trial.outcome.unwrap().test.scores;
            assert!(cold.values().iter().zip(warm.values()).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
    for data in shapes(3) {
        check(|c| Logistic::new().c(c).tol(1e-9), &data);
        check(|c| LinearSvm::new().c(c).tol(1e-9), &data);
    }
}

#[test]
fn work_in_many_pieces_has_the_same_bits_at_any_thread_count() {
    for data in [noisy(3000, 100, 3, 1.0), noisy(4000, 400, 3, 0.04)] {
        let [one, three] = [1, 3].map(|threads| {
            Logistic::new().fit(&data, &Context::new().with_threads(threads)).unwrap().describe()
        });
        assert_eq!(one, three);
    }
}

#[test]
fn the_perceptron_follows_a_worked_trace() {
    // With η = ½, a mistake adds y·(x, 1) to (w, b).
    //   pass 1: (2, 1) + scores 0 → (2, 1, 1);   (1, 2) − scores 5 → (1, −1, 0);
    //           (0, 1) + scores −1 → (1, 0, 1)
    //   pass 2: 3 is right;   (1, 2) − scores 2 → (0, −2, 0);   (0, 1) + scores −2 → (0, −1, 1)
    //   pass 3: (2, 1) + scores 0 → (2, 0, 2);   (1, 2) − scores 4 → (1, −2, 1);
    //           (0, 1) + scores −1 → (1, −1, 2)
    //   pass 4: 3 is right;   (1, 2) − scores 1 → (0, −3, 1);   (0, 1) + scores −2 → (0, −2, 2)
    //   pass 5: (2, 1) + scores 0 → (2, −1, 3);   (1, 2) − scores 3 → (1, −3, 2);
    //           (0, 1) + scores −1 → (1, −2, 3)
    //   pass 6: 3 is right;   (1, 2) − scores 0 → (0, −4, 2);   (0, 1) + scores −2 → (0, −3, 3)
    //   pass 7: (2, 1) + scores 0 → (2, −2, 4);   (1, 2) − scores 2 → (1, −4, 3);
    //           (0, 1) + scores −1 → (1, −3, 4)
    //   pass 8: 3, −1 and 1 are right
    let data = table(&[2.0, 1.0, 1.0, 2.0, 0.0, 1.0], 2, &[1, 0, 1]);
    let in_order = Perceptron::new().shuffle(false).tol(None);
    let model = fit(&in_order, &data);
    assert_eq!(array(&model, "mistakes"), [3.0, 2.0, 3.0, 2.0, 3.0, 2.0, 3.0, 0.0]);
    assert_eq!([array(&model, "weights"), array(&model, "intercepts")].concat(), [1.0, -3.0, 4.0]);

    // The six steps of two passes sum to (5, −3, 4).
    let mean = fit(&in_order.average(true).max_iter(2), &data);
    let found = [array(&mean, "weights"), array(&mean, "intercepts")].concat();
    assert!(
        found.iter().zip([5.0, -3.0, 4.0]).all(|(a, b)| (a - b / 6.0).abs() < 1e-15),
        "{found:?}"
    );
}

#[test]
fn the_perceptron_keeps_novikoffs_bound() {
    // Rows in the unit square, at least `margin` from the plane with the unit normal below.
    let (normal, margin, squared_radius) = ([0.6, -0.64, 0.48], 0.05, 3.0);
    for seed in 0..20 {
        let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
        let (mut values, mut labels) = (vec![], vec![]);
        while labels.len() < 200 {
            let [x, y] = [(); 2].map(|()| random.random_range(-1.0..1.0));
            let distance: f64 = normal[0] * x + normal[1] * y + normal[2];
            if distance.abs() >= margin {
                values.extend([x, y]);
                labels.push(u32::from(distance > 0.0));
            }
        }
        let (data, cx) = (table(&values, 2, &labels), Context::new().with_seed(seed));
        let [zero, drawn] = [Start::Zero, Start::Random]
            .map(|start| Perceptron::new().init(start).tol(None).fit(&data, &cx).unwrap());
        assert!(array(&zero, "mistakes").iter().sum::<f64>() <= squared_radius / (margin * margin));
        assert_ne!(array(&zero, "weights"), array(&drawn, "weights"));
        for model in [zero, drawn] {
            assert_eq!(model.predict(data.features(), &cx).unwrap().classes, labels);
        }
    }
}
