//! Nearest neighbours against a plain search, and learned metrics against their formulas.

use std::ops::ControlFlow;
use std::sync::Mutex;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;
use widest::learn::{Split, Splitter, Sweep, Trial};
use widest::models::neighbors::{Algorithm, Knn, KnnModel, Metric, Vote};
use widest::{Context, Error, Examples, Features, Learner, Matrix, Predictor};

type Rows = Vec<Vec<f64>>;

fn table(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> f64) -> Rows {
    (0..rows).map(|row| (0..columns).map(|column| cell(row, column)).collect()).collect()
}

/// Values from −1 to 1, of which the share `filled` is not zero.
fn random(rows: usize, columns: usize, filled: f64) -> Rows {
    let mut random = Pcg64::seed_from_u64((rows * columns) as u64);
    table(rows, columns, |_, _| {
        f64::from(random.random_bool(filled)) * random.random_range(-1.0..1.0)
    })
}

fn dense(rows: &[Vec<f64>]) -> Features<'static> {
    Features::dense(rows.concat(), rows[0].len()).unwrap()
}

fn sparse(rows: &[Vec<f64>]) -> Features<'static> {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in rows {
        for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
            indices.push(column);
            values.push(value);
        }
        starts.push(values.len());
    }
    Features::sparse(starts, indices, values, rows[0].len()).unwrap()
}

fn in_turn(features: Features<'static>, classes: usize) -> Examples<'static> {
    let codes = Vec::from_iter((0..features.rows()).map(|row| (row % classes) as u32));
    Examples::classified(features, codes).unwrap()
}

fn line(x: &[f64], codes: &[u32]) -> Examples<'static> {
    Examples::classified(Features::dense(x.to_vec(), 1).unwrap(), codes).unwrap()
}

fn fit(knn: &Knn, data: &Examples) -> KnnModel {
    knn.fit(data, &Context::new()).unwrap()
}

fn shares(knn: &Knn, data: &Examples, query: f64) -> Vec<f64> {
    let prediction = fit(knn, data).predict(&dense(&[vec![query]]), &Context::new());
    prediction.unwrap().probabilities.unwrap().into_values()
}

fn matrix_of(model: &KnnModel) -> Option<Rows> {
    let array = model.describe().array("metric_matrix")?.clone();
    Some(array.values.chunks(array.shape[0]).map(Vec::from).collect())
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn times(a: &Rows, b: &Rows) -> Rows {
    table(a.len(), b[0].len(), |i, j| a[i].iter().zip(b).map(|(a, b)| a * b[j]).sum())
}

#[track_caller]
fn assert_close(found: &[f64], right: &[f64], tolerance: f64) {
    assert_eq!(found.len(), right.len());
    let scale = right.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    for (found, right) in found.iter().zip(right) {
        assert!((found - right).abs() <= tolerance * scale, "{found} against {right}");
    }
}

/// Checks the model's neighbours against every distance, each computed by its definition.
#[track_caller]
fn assert_exact(model: &KnnModel, train: &[Vec<f64>], test: &[Vec<f64>], given: &Features) {
    let (metric, matrix) = (model.describe().fact("metric").unwrap().to_string(), matrix_of(model));
    let distance = |x: &[f64], z: &[f64]| {
        let gap = Vec::from_iter(x.iter().zip(z.iter().chain([&0.0; 9])).map(|(x, z)| x - z));
        match (metric.as_str(), &matrix) {
            ("manhattan", _) => gap.iter().map(|gap| gap.abs()).sum(),
            ("cosine", _) if dot(x, x) == 0.0 || dot(z, z) == 0.0 => {
                f64::from(dot(&gap, &gap) > 0.0)
            }
            ("cosine", _) => 1.0 - dot(x, z) / dot(x, x).sqrt() / dot(z, z).sqrt(),
            (_, Some(matrix)) => {
                matrix.iter().zip(&gap).map(|(row, own)| own * dot(row, &gap)).sum::<f64>().sqrt()
            }
            _ => dot(&gap, &gap).sqrt(),
        }
    };
    let count = 11;
    let found = model.neighbors(given, count, &Context::new()).unwrap();
    for (at, query) in test.iter().enumerate() {
        let all = Vec::from_iter(train.iter().map(|row| distance(query, row)));
        let mut rows = found.rows[at * count..][..count].to_vec();
        let (own, mut least) = (Vec::from_iter(rows.iter().map(|&row| all[row])), all);
        least.sort_by(f64::total_cmp);
        // The definition of the cosine cancels, where the search's form does not.
        let slack = if metric == "cosine" { 1e-15 } else { 0.0 };
        for ((own, told), least) in own.iter().zip(found.distances.row(at)).zip(&least) {
            let near = |value: f64| (value - least).abs() <= 1e-7 * own.max(*told) + slack;
            assert!(near(*own) && near(*told), "{metric}, row {at}: {own}, {told}, {least}");
        }
        rows.sort_unstable();
        assert!(rows.is_sorted_by(|a, b| a < b), "{metric}, row {at}: a row is found twice");
    }
}

#[test]
fn neighbours_equal_a_plain_search_under_every_metric() {
    for (rows, columns, filled) in [(2100, 3, 1.0), (100, 21, 0.9), (130, 400, 0.03)] {
        let mut all = random(rows + 13, columns, filled);
        [0, 13, 14].into_iter().for_each(|row| all[row].fill(0.0));
        // A few columns are frequent even in sparse text.
        all[15..].iter_mut().zip(1..).for_each(|(row, at)| row[1] = f64::from(at % 7) / 3.0 - 1.0);
        let (test, train) = all.split_at(13);
        let mut learners = Vec::from(
            [Metric::Euclidean, Metric::Manhattan, Metric::Cosine].map(|m| Knn::new().metric(m)),
        );
        if columns < 100 {
            let factor = random(columns, 2, 1.0);
            let low_rank = table(columns, columns, |i, j| dot(&factor[i], &factor[j])).concat();
            learners.extend([
                Knn::new().metric(Metric::Mahalanobis),
                Knn::new().metric(Metric::Discriminant),
                Knn::new().metric(Metric::Discriminant).epsilon(0.1),
                Knn::new().metric_matrix(&Matrix::new(columns, columns, low_rank).unwrap()),
            ]);
        }
        for knn in learners {
            for algorithm in [Algorithm::Brute, Algorithm::KdTree] {
                for features in [dense(train), sparse(train)] {
                    let model = fit(&knn.clone().algorithm(algorithm), &in_turn(features, 3));
                    assert_exact(&model, train, &test[..7], &dense(test));
                    assert_exact(&model, train, &test[7..], &sparse(&test[7..]));
                }
            }
        }
    }
}

#[test]
fn offsets_far_clusters_and_extreme_scales_do_not_change_the_neighbours() {
    let base = random(310, 20, 1.0);
    let changes: [fn(usize, f64) -> f64; 5] = [
        |_, value| value + 1e8,
        |row, value| value + 1e7 * (row % 2) as f64,
        |row, value| if row % 100 == 0 { 1e30 * value } else { value },
        |_, value| 1e-30 * value,
        |_, value| 1e100 * value,
    ];
    for change in changes {
        let all = table(310, 20, |row, column| change(row, base[row][column]));
        let (test, train) = all.split_at(10);
        for metric in [Metric::Euclidean, Metric::Manhattan] {
            let model = fit(&Knn::new().metric(metric), &in_turn(dense(train), 2));
            assert_exact(&model, train, test, &dense(test));
        }
    }
    let (model, cx) = (fit(&Knn::new(), &in_turn(dense(&base), 2)), Context::new());
    assert!(matches!(model.predict(&dense(&[vec![1e200; 20]]), &cx), Err(Error::Numerical(_))));
}

#[test]
fn skipping_cells_and_reading_a_sketch_lose_no_neighbour() {
    let (hidden, cx) = (random(4700, 6, 1.0), Context::new());
    // Few causes behind many columns, and a category among them.
    for (columns, metric) in
        [(20, Metric::Euclidean), (20, Metric::Manhattan), (260, Metric::Euclidean)]
    {
        let (mixing, noise) = (random(columns, 6, 1.0), random(4700, columns, 1.0));
        let all = table(4700, columns, |row, column| match column {
            0..4 => 5.0 * f64::from(row % 4 == column),
            _ => 1e6 + dot(&hidden[row], &mixing[column]) + 0.2 * noise[row][column],
        });
        let (test, train) = all.split_at(520);
        let model = || fit(&Knn::new().metric(metric), &in_turn(dense(train), 3));
        assert_exact(&model(), train, &test[..12], &dense(test));
        // A few queries repay no sketch.
        let [few, many] =
            [&test[..90], test].map(|rows| model().neighbors(&dense(rows), 7, &cx).unwrap());
        assert!(many.rows.starts_with(&few.rows));
        assert!(many.distances.values().starts_with(few.distances.values()));
    }
}

#[test]
fn a_feature_that_training_never_saw_counts_in_the_distance() {
    for (columns, filled) in [(4, 1.0), (60, 0.1)] {
        let (train, test) = (random(80, columns, filled), random(6, columns + 2, 0.9));
        for metric in [Metric::Euclidean, Metric::Manhattan, Metric::Cosine] {
            for algorithm in [Algorithm::Brute, Algorithm::KdTree] {
                let knn = Knn::new().metric(metric).algorithm(algorithm);
                assert_exact(
                    &fit(&knn, &in_turn(sparse(&train), 2)),
                    &train,
                    &test,
                    &sparse(&test),
                );
            }
        }
    }
}

#[test]
fn votes_follow_their_definitions() {
    let (data, three) = (line(&[0.0, 1.0, 3.0, 9.0], &[0, 0, 1, 1]), Knn::new().n_neighbors(3));
    let split = |first: f64, second: f64| [first / (first + second), second / (first + second)];
    let bell = |distance: f64, width: f64| (-(distance / width).powi(2)).exp();
    let gaussian = three.clone().weights(Vote::Gaussian);
    for (knn, right) in [
        (three.clone(), split(2.0, 1.0)),
        (three.clone().class_weight([1.0, 5.0]), split(2.0, 5.0)),
        (three.clone().weights(Vote::Distance), split(1.0 / 2.5 + 1.0 / 1.5, 2.0)),
        (gaussian.clone().bandwidth(2.0), split(bell(2.5, 2.0) + bell(1.5, 2.0), bell(0.5, 2.0))),
        (gaussian.clone(), split(bell(2.5, 2.5) + bell(1.5, 2.5), bell(0.5, 2.5))),
        // Every exp(−δ²/t²) underflows.
        (gaussian.clone().bandwidth(1e-3), [0.0, 1.0]),
        (gaussian.bandwidth(1e-320), [0.0, 1.0]),
    ] {
        assert_close(&shares(&knn, &data, 2.5), &right, 1e-14);
    }
    assert_eq!(shares(&three.weights(Vote::Distance), &data, 3.0), [0.0, 1.0]);
}

#[test]
fn rows_that_tie_for_the_last_place_share_it() {
    // In floating point 0.3 − 0.2 is not 0.4 − 0.3.
    let data = line(&[0.3, 0.2, 0.4, 0.4, 0.4, 7.0], &[0, 0, 1, 1, 1, 0]);
    assert_close(&shares(&Knn::new().n_neighbors(2), &data, 0.3), &[0.625, 0.375], 1e-14);
    let found = fit(&Knn::new(), &data).neighbors_of_training(2, &Context::new()).unwrap();
    assert_eq!(found.rows, [1, 2, 0, 2, 3, 4, 2, 4, 2, 3, 2, 3]);

    let tied = fit(&Knn::new().n_neighbors(2), &line(&[0.0, 3.0], &[1, 0]));
    assert_eq!(tied.predict(&dense(&[vec![1.0]]), &Context::new()).unwrap().classes, [0]);
}

#[test]
fn the_order_of_rows_has_no_effect_on_a_lattice_of_ties() {
    let mut random = Pcg64::seed_from_u64(1);
    let rows = table(600, 5, |_, _| f64::from(random.random_range(0..3)));
    let codes = Vec::from_iter((0..600).map(|row| u32::from(row >= 300)));
    let queries = table(40, 5, |row, column| (row >> column & 1) as f64 * 1.5);
    let answer = |order: Vec<usize>, algorithm| {
        let features = dense(&Vec::from_iter(order.iter().map(|&row| rows[row].clone())));
        let data = Examples::classified(features, Vec::from_iter(order.iter().map(|&r| codes[r])));
        let model = fit(&Knn::new().algorithm(algorithm), &data.unwrap());
        model.predict(&dense(&queries), &Context::new()).unwrap()
    };
    let forward = answer((0..600).collect(), Algorithm::Brute);
    assert!(forward == answer((0..600).rev().collect(), Algorithm::Brute));
    assert!(forward == answer((0..600).rev().collect(), Algorithm::KdTree));
}

#[test]
fn a_row_counts_as_its_weight_and_the_last_counts_in_part() {
    let data = line(&[0.0, 1.0, 2.0, 3.0], &[0, 1, 1, 0]).with_weights([0.5, 0.001, 4.0, 1.0]);
    assert_close(&shares(&Knn::new().n_neighbors(2), &data.unwrap(), 0.0), &[0.25, 0.75], 1e-14);

    let light = in_turn(dense(&random(40, 2, 1.0)), 2).with_weights(vec![0.025; 40]).unwrap();
    assert!(fit(&Knn::new(), &light).warnings()[0].message.contains("spans about 40 rows"));
    let few = fit(&Knn::new(), &line(&[0.0, 1.0], &[0, 1]));
    assert!(few.warnings()[0].message.contains("all of them vote"));
    assert!(matches!(few.neighbors_of_training(2, &Context::new()), Err(Error::Parameter(_))));
}

fn mean(rows: &Rows) -> Vec<f64> {
    let of = |column: usize| rows.iter().map(|row| row[column]).sum::<f64>() / rows.len() as f64;
    (0..rows[0].len()).map(of).collect()
}

/// The mean of (x − centre)ᵀ(x − centre), where row `at` has the centre `centre(at)`.
fn scatter(rows: &Rows, centre: impl Fn(usize) -> Vec<f64>) -> Rows {
    let (count, size) = (rows.len(), rows[0].len());
    let centres = Vec::from_iter((0..count).map(centre));
    let gaps = table(count, size, |row, column| rows[row][column] - centres[row][column]);
    table(size, size, |i, j| gaps.iter().map(|gap| gap[i] * gap[j]).sum::<f64>() / count as f64)
}

#[test]
fn learned_matrices_equal_their_formulas() {
    for size in [2, 53] {
        let (noise, class) = (random(700, size, 1.0), |row: usize| (row % 7).min(2));
        let rows = table(700, size, |row, column| {
            let shift = f64::from(column % 3 == class(row));
            (noise[row][column] + 0.5 * noise[row][0] + shift) * (1 + column % 4) as f64 + 1000.0
        });
        let codes = Vec::from_iter((0..700).map(|row| class(row) as u32));
        let data = Examples::classified(dense(&rows), codes).unwrap();
        let members = |own| (0..700).filter(move |&row| class(row) == own).map(|r| rows[r].clone());
        let (means, centre) = ([0, 1, 2].map(|own| mean(&members(own).collect())), mean(&rows));
        let total = scatter(&rows, |_| centre.clone());
        let within = scatter(&rows, |row| means[class(row)].clone());
        let between =
            scatter(&table(700, size, |row, at| means[class(row)][at]), |_| centre.clone());

        let matrix = |knn: Knn| matrix_of(&fit(&knn, &data)).unwrap();
        let identity = table(size, size, |i, j| f64::from(i == j)).concat();
        let mahalanobis = Knn::new().metric(Metric::Mahalanobis);
        assert_close(&times(&matrix(mahalanobis.clone()), &total).concat(), &identity, 1e-9);
        let shrunk = table(size, size, |i, j| total[i][j] * if i == j { 1.0 } else { 0.75 });
        assert_close(
            &times(&matrix(mahalanobis.shrinkage(0.25)), &shrunk).concat(),
            &identity,
            1e-9,
        );
        for epsilon in [0.0, 0.3] {
            // A = S_w⁻¹ S_b S_w⁻¹ + ε S_w⁻¹ is S_w A S_w = S_b + ε S_w.
            let found = matrix(Knn::new().metric(Metric::Discriminant).epsilon(epsilon));
            let right = table(size, size, |i, j| between[i][j] + epsilon * within[i][j]);
            assert_close(&times(&within, &times(&found, &within)).concat(), &right.concat(), 1e-9);
        }
    }
}

/// The errors on the last 100 rows, of a model of the rest. Classes alternate.
fn errors(knn: &Knn, rows: &Rows) -> usize {
    let (train, test) = rows.split_at(rows.len() - 100);
    let found = fit(knn, &in_turn(dense(train), 2)).predict(&dense(test), &Context::new());
    (0..).zip(found.unwrap().classes).filter(|(row, class)| row % 2 != *class).count()
}

#[test]
fn the_discriminant_metric_sees_through_loud_noise() {
    let noise = random(400, 7, 1.0);
    // The one informative direction is the difference of the first two columns.
    let rows = table(400, 7, |row, column| match column {
        0 => 50.0 * noise[row][1] + 0.6 * noise[row][0] + (row % 2) as f64,
        _ => 50.0 * noise[row][column],
    });
    let [euclidean, discriminant] =
        [Metric::Euclidean, Metric::Discriminant].map(|m| errors(&Knn::new().metric(m), &rows));
    assert!(discriminant + 25 < euclidean, "{discriminant} errors against {euclidean}");
}

#[test]
fn a_singular_covariance_keeps_the_direction_that_separates() {
    let noise = random(300, 8, 1.0);
    let rows = table(300, 8, |row, column| match column {
        0 | 1 => f64::from(row % 2 == column),
        2 => 0.1,
        _ => 1000.0 * noise[row][column],
    });
    assert_eq!(errors(&Knn::new().metric(Metric::Discriminant), &rows), 0);
    let knn = Knn::new().metric(Metric::Mahalanobis);
    let [few, many] = [6, 200].map(|count| {
        let data = in_turn(dense(&rows[..count]), 2);
        let refused = knn.clone().shrinkage(0.0).fit(&data, &Context::new());
        assert!(matches!(refused, Err(Error::Numerical(text)) if text.contains("singular")));
        fit(&knn, &data).describe().fact("shrinkage").unwrap().as_number().unwrap()
    });
    assert!(many == 1e-4 && few > 0.1, "{many} and {few}");
}

#[test]
fn a_given_matrix_is_kept_or_refused_with_the_cause() {
    let data = in_turn(dense(&random(10, 2, 1.0)), 2);
    let with = |values: &[f64]| {
        let matrix = Matrix::new(values.len().isqrt(), values.len().isqrt(), values.into());
        Knn::new().metric_matrix(&matrix.unwrap()).fit(&data, &Context::new())
    };
    for values in [[2.0, -1.0, -1.0, 3.0], [1.0, 2.0, 2.0, 4.0], [0.0, 0.0, 0.0, 1e-20], [0.0; 4]] {
        assert_close(&matrix_of(&with(&values).unwrap()).unwrap().concat(), &values, 1e-14);
    }
    for (values, cause) in [
        (&[1.0, 2.0, 2.0, 1.0][..], "semidefinite"),
        (&[0.0, 1.0, 1.0, 0.0], "semidefinite"),
        (&[1.0, 0.0, 0.0, -1e-9], "semidefinite"),
        (&[1.0, 0.5, 0.0, 1.0], "symmetric"),
        (&[1.0], "2 features"),
    ] {
        assert!(matches!(with(values), Err(Error::Parameter(text)) if text.contains(cause)));
    }
}

fn sweep(candidates: &[Knn], data: &Examples, splits: &[Split], cx: &Context) -> Vec<Trial> {
    let trials = Mutex::new(Vec::new());
    let keep = |trial| {
        trials.lock().unwrap().push(trial);
        ControlFlow::Continue(())
    };
    Knn::sweep(&Sweep::new(candidates, data, splits).unwrap(), cx, &keep).unwrap();
    let mut trials = trials.into_inner().unwrap();
    trials.sort_by_key(|trial| (trial.split, trial.candidate));
    trials
}

#[test]
fn leave_one_out_equals_refitting() {
    let noise = random(40, 2, 1.0);
    let rows = table(40, 2, |row, column| (3.0 * noise[row][column]).round());
    // The last class has one row, which leaves it absent from that row's split.
    let codes = Vec::from_iter((0..40).map(|row| if row == 39 { 2 } else { row % 2 }));
    let weights = Vec::from_iter((0..40).map(|row| f64::from(row % 5) / 2.0));
    let examples = |own: &[usize]| {
        let features = dense(&Vec::from_iter(own.iter().map(|&row| rows[row].clone())));
        let codes = own.iter().map(|&row| codes[row]).collect();
        let data = Examples::new(features, widest::data::Target::Classes { codes, count: 3 });
        data.unwrap().with_weights(Vec::from_iter(own.iter().map(|&row| weights[row]))).unwrap()
    };
    let mut candidates = Vec::new();
    for knn in [Knn::new(), Knn::new().balanced(), Knn::new().metric(Metric::Discriminant)] {
        for (count, vote) in [(1, Vote::Uniform), (4, Vote::Distance), (9, Vote::Gaussian)] {
            candidates.push(knn.clone().n_neighbors(count).weights(vote));
        }
    }
    let (data, cx) = (examples(&Vec::from_iter(0..40)), Context::new());
    let splits = Splitter::leave_one_out().split(&data, &cx).unwrap();
    // Without memory for the ballots, each candidate searches for itself.
    for cx in [cx.clone(), cx.with_memory(1)] {
        let trials = sweep(&candidates, &data, &splits, &cx);
        assert_eq!(trials.len(), candidates.len() * splits.len());
        for trial in trials {
            let Split { train, test, .. } = &splits[trial.split];
            let model = fit(&candidates[trial.candidate], &examples(train));
            let right = model.predict(&dense(&rows[test[0]..=test[0]]), &cx).unwrap();
            let [found, right] = [trial.outcome.unwrap().test, right].map(|p| p.probabilities);
            assert_close(found.unwrap().values(), right.unwrap().values(), 1e-12);
        }
    }
}

#[test]
fn a_fold_that_lacks_a_class_keeps_its_column() {
    let data = line(&[0.0, 1.0, 4.0, 5.0, 8.0, 9.0], &[0, 0, 1, 1, 2, 2]);
    let fold = |at: usize| {
        let (test, train) = (0..6).partition(|row| row / 2 == at);
        Split::new(train, test)
    };
    let trials = sweep(&[Knn::new().n_neighbors(1)], &data, &[0, 1, 2].map(fold), &Context::new());
    let answers = trials.into_iter().map(|trial| trial.outcome.unwrap().test);
    let found = Vec::from_iter(answers.flat_map(|own| own.probabilities.unwrap().into_values()));
    assert_eq!(
        found,
        [1, 1, 0, 2, 1, 1].map(|class| [0, 1, 2].map(|c| f64::from(c == class))).concat()
    );
}

#[test]
fn the_largest_count_of_neighbours_is_an_error() {
    let model = fit(&Knn::new(), &line(&[0.0, 1.0], &[0, 1]));
    let error = model.neighbors_of_training(usize::MAX, &Context::new()).unwrap_err();
    assert!(error.to_string().contains("from 1 to 1"), "{error}");
}
