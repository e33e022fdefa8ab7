//! k-means and mixtures against their definitions.

use std::ops::ControlFlow;
use std::sync::Mutex;

use rand::{RngExt, SeedableRng};
use widest::data::Target;
use widest::learn::{Split, Sweep, Trial};
use widest::models::cluster::{Covariance, KMeans, Mixture, MixtureStart, Seeding};
use widest::{Context, Error, Examples, Features, Learner, Matrix, Predictor};

const KINDS: [Covariance; 4] =
    [Covariance::Full, Covariance::Tied, Covariance::Diagonal, Covariance::Spherical];

/// Rows around `groups` points, which are `apart` times as far from each other as from their rows.
fn blobs(rows: usize, width: usize, groups: usize, apart: f64) -> Vec<f64> {
    let mut random = rand_pcg::Pcg64::seed_from_u64((rows + width) as u64);
    let mut draw = || random.random_range(-1.0..1.0);
    let centres = Vec::from_iter((0..groups * width).map(|_| apart * draw()));
    (0..rows * width).map(|at| centres[at % centres.len()] + draw()).collect()
}

fn examples(values: &[f64], width: usize) -> Examples<'_> {
    Examples::new(Features::dense(values, width).unwrap(), Target::None).unwrap()
}

fn sparse(values: &[f64], width: usize) -> Examples<'static> {
    let stored = Vec::from_iter((0..values.len()).filter(|&at| values[at] != 0.0));
    let start = |row: usize| stored.partition_point(|&at| at < row * width);
    let starts = Vec::from_iter((0..=values.len() / width).map(start));
    let indices = Vec::from_iter(stored.iter().map(|at| (at % width) as u32));
    let values = Vec::from_iter(stored.iter().map(|&at| values[at]));
    Examples::new(Features::sparse(starts, indices, values, width).unwrap(), Target::None).unwrap()
}

fn first_rows(values: &[f64], count: usize, width: usize) -> Matrix {
    Matrix::new(count, width, values[..count * width].into()).unwrap()
}

fn nearest(row: &[f64], centres: &[f64]) -> u32 {
    let distance = |centre: &[f64]| row.iter().zip(centre).map(|(a, b)| (a - b).powi(2)).sum();
    let distances: Vec<f64> = centres.chunks(row.len()).map(distance).collect();
    (0..distances.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap() as u32
}

/// The clusters after Lloyd's rounds from the first rows, in plain loops.
fn plain_lloyd(values: &[f64], width: usize, count: usize, rounds: usize) -> Vec<u32> {
    let assign =
        |centres: &[f64]| Vec::from_iter(values.chunks(width).map(|r| nearest(r, centres)));
    let mut clusters = assign(&values[..count * width]);
    for _ in 0..rounds {
        let (mut sums, mut sizes) = (vec![0.0; count * width], vec![0.0; count]);
        for (row, &own) in values.chunks(width).zip(&clusters) {
            sizes[own as usize] += 1.0;
            sums[own as usize * width..].iter_mut().zip(row).for_each(|(sum, v)| *sum += v);
        }
        clusters = assign(&Vec::from_iter((0..sums.len()).map(|at| sums[at] / sizes[at / width])));
    }
    clusters
}

#[test]
fn k_means_takes_the_steps_of_a_plain_search() {
    // Far groups cancel in f32, and the extreme scales are outside its range.
    let cases = [(0.4, 1.0), (1e7, 1.0), (0.4, 1e-30), (0.4, 1e30)];
    for (rows, width, count) in [(3500, 2, 5), (500, 13, 20), (900, 40, 35)] {
        for (apart, scale) in cases {
            let values = Vec::from_iter(blobs(rows, width, 3, apart).iter().map(|v| v * scale));
            let learner = KMeans::new().n_clusters(count).tol(0.0).max_iter(12);
            let learner = learner.starting_at(first_rows(&values, count, width));
            let (data, cx) = (examples(&values, width), Context::new());
            let (model, expected) =
                (learner.fit(&data, &cx).unwrap(), plain_lloyd(&values, width, count, 12));
            assert!(model.training_clusters() == expected, "{width} {apart} {scale}");
            assert!(model.predict(data.features(), &cx).unwrap().classes == expected);
        }
    }
}

#[test]
fn sparse_rows_are_clustered_exactly_even_with_an_offset() {
    for offset in [0.0, 1e8] {
        let thin = |(at, value): (usize, f64)| match at % 400 {
            7 => value + offset,
            _ => value * f64::from(value.abs() > 1.2),
        };
        let values = Vec::from_iter(blobs(300, 400, 4, 0.6).into_iter().enumerate().map(thin));
        let learner = KMeans::new().n_clusters(6).tol(0.0).max_iter(8);
        let learner = learner.starting_at(first_rows(&values, 6, 400));
        for data in [sparse(&values, 400), examples(&values, 400)] {
            let model = learner.fit(&data, &Context::new()).unwrap();
            assert!(model.training_clusters() == plain_lloyd(&values, 400, 6, 8), "{offset}");
        }
    }
}

#[test]
fn large_fits_have_the_same_bits_on_any_threads_and_memory() {
    let values = blobs(2000, 33, 5, 0.5);
    let data = examples(&values, 33);
    let [one, three] = [1, 3].map(|threads| Context::new().with_threads(threads));
    // This budget has no room for a bound on each centre.
    let cramped = Context::new().with_memory(100_000);
    let learner = KMeans::new().n_clusters(20).n_init(3);
    let found = [&one, &three, &cramped].map(|cx| learner.fit(&data, cx).unwrap().describe());
    assert!(found[0] == found[1] && found[0] == found[2]);
    for kind in KINDS {
        let learner = Mixture::new().n_components(3).covariance_type(kind).n_init(2).max_iter(4);
        let [a, b] = [&one, &three].map(|cx| learner.fit(&data, cx).unwrap().describe());
        assert!(a == b, "{kind:?}");
    }
}

#[test]
fn spread_seeds_find_every_group_and_more_starts_never_do_worse() {
    let (values, cx) = (blobs(600, 4, 12, 300.0), Context::new());
    let data = examples(&values, 4);
    let model = KMeans::new().n_clusters(12).fit(&data, &cx).unwrap();
    assert_eq!(model.describe().array("sizes").unwrap().values, [50.0; 12]);
    let random = KMeans::new().n_clusters(12).init(Seeding::Random);
    let inertias = [1, 4, 40].map(|n| random.clone().n_init(n).fit(&data, &cx).unwrap().inertia());
    assert!(inertias.is_sorted_by(|a, b| a >= b) && inertias[2] < inertias[0], "{inertias:?}");
}

#[test]
fn an_empty_cluster_takes_the_farthest_row() {
    let start = Matrix::new(3, 1, vec![0.0, 10.0, 1000.0]).unwrap();
    let data = examples(&[0.0, 1.0, 10.0, 11.0, 30.0], 1);
    let model = KMeans::new().n_clusters(3).starting_at(start).fit(&data, &Context::new()).unwrap();
    assert_eq!(model.cluster_centers().values(), [0.5, 10.5, 30.0]);
    assert!(model.warnings().is_empty());
}

#[test]
fn a_huge_row_that_passes_through_a_cluster_leaves_no_trace() {
    // The row at 1e17 starts with the small ones, and then joins the large one.
    let start = Matrix::new(2, 1, vec![0.0, 9e17]).unwrap();
    let mut values = Vec::from_iter((0..99).map(|row| f64::from(row) + 0.25));
    values.extend([4e17, 5e17]);
    let learner = KMeans::new().n_clusters(2).tol(0.0).starting_at(start);
    let model = learner.fit(&examples(&values, 1), &Context::new()).unwrap();
    assert_eq!(model.cluster_centers().values(), [49.25, 4.5e17]);
}

#[test]
fn duplicates_constant_columns_and_too_many_clusters_give_a_result_or_an_error() {
    let values = Vec::from_iter((0..60).flat_map(|row| [0.1 * f64::from(row % 3), 1e9 + 0.7]));
    let (data, cx) = (examples(&values, 2), Context::new());
    for seeding in [Seeding::KMeansPlusPlus, Seeding::Random] {
        let model = KMeans::new().n_clusters(5).init(seeding).tol(0.0).fit(&data, &cx).unwrap();
        assert!(model.inertia() < 1e-9, "{}", model.inertia());
        let [only] = model.warnings() else { panic!("{:?}", model.warnings()) };
        assert!(only.message.contains("only 3 of the 5"), "{only}");
    }
    for kind in KINDS {
        let learner = Mixture::new().n_components(5).covariance_type(kind);
        let model = learner.fit(&data, &cx).unwrap();
        let clusters = model.predict(data.features(), &cx).unwrap().classes;
        assert!(
            clusters[0] != clusters[1] && clusters[1] != clusters[2] && clusters[2] != clusters[0]
        );
        assert!(model.warnings()[0].message.contains("only 3 of the 5"));
        let error = learner.reg_covar(0.0).fit(&data, &cx).unwrap_err();
        assert!(matches!(&error, Error::Numerical(text) if text.contains("reg_covar")), "{error}");
    }
    let error = KMeans::new().n_clusters(61).fit(&data, &cx).unwrap_err().to_string();
    assert_eq!(error, "n_clusters is 61, but the data has only 60 rows");
    let huge = examples(&[1e200, -1e200, 0.0], 1);
    assert!(matches!(KMeans::new().n_clusters(2).fit(&huge, &cx), Err(Error::Numerical(_))));
    assert!(matches!(Mixture::new().fit(&huge, &cx), Err(Error::Numerical(_))));
}

#[test]
fn the_likelihood_never_falls_and_is_that_of_the_model() {
    let (values, cx) = (blobs(400, 3, 4, 1.0), Context::new());
    let data = examples(&values, 3);
    for (kind, ridge) in KINDS.into_iter().flat_map(|kind| [(kind, 0.0), (kind, 0.05)]) {
        let learner = Mixture::new().n_components(4).covariance_type(kind).reg_covar(ridge);
        let model = learner.tol(0.0).max_iter(30).fit(&data, &cx).unwrap();
        let description = model.describe();
        let curve = &description.array("likelihood_curve").unwrap().values;
        // Without the ridge it is the steps themselves that rise, and nothing cuts them short.
        assert!(curve.is_sorted() && (ridge > 0.0 || curve.len() == 31), "{kind:?}: {curve:?}");
        let densities = model.predict(data.features(), &cx).unwrap().scores;
        let mean = densities.values().iter().sum::<f64>() / 400.0;
        assert!((mean - model.log_likelihood()).abs() < 1e-12, "{kind:?}");
    }
}

#[test]
fn one_gaussian_has_the_moments_and_density_of_its_formula() {
    let (data, cx) = (examples(&[0.0, 0.0, 2.0, 2.0, 1.0, 4.0], 2), Context::new());
    let data = data.with_weights([1.0, 1.0, 2.0]).unwrap();
    let model = Mixture::new().reg_covar(0.0).fit(&data, &cx).unwrap();
    assert_eq!(model.means().values(), [1.0, 2.5]);
    let mut pairs = model.covariances().iter().zip([0.5, 0.5, 0.5, 2.75]);
    assert!(pairs.all(|(found, expected)| (found - expected).abs() < 1e-14));
    let expected = -1.0 - std::f64::consts::TAU.ln() - 0.5 * 1.125_f64.ln();
    assert!((model.log_likelihood() - expected).abs() < 1e-14);
    assert!((model.bic() - (5.0 * 4_f64.ln() - 8.0 * expected)).abs() < 1e-12);
    let far = model.predict(&Features::dense(vec![1e200, -1e200], 2).unwrap(), &cx).unwrap();
    assert_eq!(far.probabilities.unwrap().values(), [1.0]);
}

#[test]
fn an_offset_does_not_change_a_mixture() {
    let (values, cx) = (blobs(300, 27, 3, 1.0), Context::new());
    for kind in KINDS {
        let [near, far] = [0.0, 1e8].map(|offset| {
            let values = Vec::from_iter(values.iter().map(|value| value + offset));
            let mut start = MixtureStart::default();
            start.means = Some(first_rows(&values, 3, 27));
            let learner = Mixture::new().n_components(3).covariance_type(kind).starting_at(start);
            learner.fit(&examples(&values, 27), &cx).unwrap().log_likelihood()
        });
        assert!((near - far).abs() < 1e-6, "{kind:?}: {near} against {far}");
    }
}

#[test]
fn sparse_rows_may_end_before_the_last_feature() {
    let (values, cx) = (blobs(60, 3, 3, 5.0), Context::new());
    let data = examples(&values, 3);
    let (short, padded) = (sparse(&[1.0, 2.0, -3.0, 0.0], 2), [1.0, 2.0, 0.0, -3.0, 0.0, 0.0]);
    let kmeans = KMeans::new().n_clusters(3).fit(&data, &cx).unwrap();
    let mixture = Mixture::new().n_components(3).fit(&data, &cx).unwrap();
    for model in [&kmeans as &dyn Predictor, &mixture] {
        let found = model.predict(short.features(), &cx).unwrap();
        let expected = model.predict(examples(&padded, 3).features(), &cx).unwrap();
        assert_eq!(found.classes, expected.classes);
        let mut pairs = found.scores.values().iter().zip(expected.scores.values());
        assert!(pairs.all(|(a, b)| (a - b).abs() <= 1e-9 * b.abs()));
    }
}

#[test]
fn a_split_whose_training_rows_have_no_weight_is_an_error() {
    let data = examples(&[0.0, 1.0, 2.0], 1).with_weights([0.0, 0.0, 1.0]).unwrap();
    let splits = [Split::new(vec![0, 1], vec![2])];
    let candidates = [KMeans::new().n_clusters(2).init(Seeding::Random)];
    let outcomes = Mutex::new(Vec::new());
    let keep = |trial: Trial| {
        outcomes.lock().unwrap().push(trial.outcome);
        ControlFlow::Continue(())
    };
    let request = Sweep::new(&candidates, &data, &splits).unwrap();
    KMeans::sweep(&request, &Context::new(), &keep).unwrap();
    let error = outcomes.into_inner().unwrap().remove(0).unwrap_err();
    assert_eq!(error.to_string(), "all weights are zero");
}
