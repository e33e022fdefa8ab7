//! The engine against plain loops, at every SIMD level that the machine has.

use super::*;
use crate::compute::random::{RngExt, generator};
use crate::compute::simd::{Level, Real};
use crate::{Context, Features, Matrix};

fn plain(kernel: &Kernel, a: &[f64], b: &[f64]) -> f64 {
    let dot: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
    match *kernel {
        Kernel::Rbf { gamma } => {
            (-gamma * a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>()).exp()
        }
        Kernel::Exponential { gamma } => {
            (-gamma * a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt()).exp()
        }
        Kernel::Polynomial { gamma, coef0, degree } => (gamma * dot + coef0).powi(degree as i32),
        Kernel::Sigmoid { gamma, coef0 } => (gamma * dot + coef0).tanh(),
        _ => dot,
    }
}

fn check<T: Real>(source: &KernelSource, values: &[f64], rows: usize, columns: usize) {
    let expected = |i: usize, j: usize| {
        plain(&source.kernel, &values[i * columns..][..columns], &values[j * columns..][..columns])
    };
    let scale = (0..rows).map(|i| expected(i, i).abs()).fold(1.0, f64::max);
    let close = |got: f64, wanted: f64| {
        assert!(
            (got - wanted).abs() < 300.0 * T::EPSILON * scale,
            "{got} {wanted} {:?}",
            source.kernel
        )
    };
    let all: Vec<usize> = (0..rows).collect();
    let terms: Vec<(u32, f64)> =
        (0..rows as u32).step_by(2).map(|i| (i, f64::from(i).sin() / 8.0)).collect();
    let sums: Vec<f64> = all
        .iter()
        .map(|&j| terms.iter().map(|&(i, c)| c * expected(i as usize, j)).sum())
        .collect();
    let positions: Vec<u32> = (0..rows as u32).step_by(rows / 40 + 1).rev().collect();
    let blocks = [0, usize::MAX].map(|cache_up_to| {
        let matrix = KernelMatrix::<T>::new(source, &all, cache_up_to);
        matrix
            .product(&terms)
            .unwrap()
            .iter()
            .zip(&sums)
            .for_each(|(&got, &wanted)| close(got, wanted));
        let mut block = KernelBlock::default();
        let mut earlier = positions.clone();
        earlier.iter_mut().step_by(3).for_each(|position| *position /= 2);
        block.update(&matrix, &earlier).unwrap();
        block.update(&matrix, &positions).unwrap();
        (0..positions.len()).map(|i| block.row(i)[..positions.len()].to_vec()).collect::<Vec<_>>()
    });
    assert_eq!(blocks[0], blocks[1], "a cache changes no bit");
    let baseline = source.baseline::<T>();
    for (row, &i) in blocks[0].iter().zip(&positions) {
        row.iter()
            .zip(&positions)
            .for_each(|(got, &j)| close(got.widen() + baseline, expected(i as usize, j as usize)));
    }

    let scaled =
        (1..=4).flat_map(|output| terms.iter().map(move |term| term.1 / f64::from(output)));
    let terms = Terms {
        rows: terms.iter().map(|term| term.0 as usize).collect(),
        coefficients: Matrix::new(4, terms.len(), scaled.collect()).unwrap(),
        targets: vec![3, 2, 1, 0],
    };
    let expansion = Expansion::new(source, &[terms], 4, T::IS_SINGLE);
    let together = expansion.evaluate(source.features, &all);
    for &row in &all {
        (0..4).for_each(|target| close(together.row(row)[target], sums[row] / (4 - target) as f64));
    }
    assert_eq!(expansion.evaluate(source.features, &[rows / 2]).row(0), together.row(rows / 2));
}

#[test]
fn every_layout_and_level_matches_a_plain_loop() {
    let shapes = [
        (1, 1, 1.0),
        (7, 3, 1.0),
        (53, 17, 1.0),
        (601, 9, 1.0),
        (37, 130, 1.0),
        (131, 70, 0.1),
        (150, 900, 0.02),
    ];
    for (rows, columns, density) in shapes {
        let mut rng = generator(rows as u64, 0);
        let mut cell = || if rng.random_bool(density) { rng.random_range(-1.0..1.0) } else { 0.0 };
        let values: Vec<f64> = (0..rows * columns).map(|_| cell()).collect();
        let features = Features::dense(&values, columns).unwrap();
        let gamma = 1.0 / (columns as f64 * density);
        let custom = Kernel::custom(|a, b| plain(&Kernel::Linear, a, b));
        let kernels = [
            Kernel::Linear,
            Kernel::rbf(gamma),
            Kernel::rbf(20.0 * gamma),
            Kernel::rbf(70.0 * gamma),
            Kernel::exponential(gamma.sqrt()),
            Kernel::exponential(9.0 * gamma.sqrt()),
            Kernel::polynomial(gamma, 1.0, 5),
            Kernel::sigmoid(gamma, -0.5),
            custom,
        ];
        for (level, kernel) in
            Level::available().into_iter().flat_map(|level| kernels.clone().map(|k| (level, k)))
        {
            let mut cx = Context::new().with_threads(2);
            cx.simd = level;
            let source =
                KernelSource::new(&features, &(0..rows).collect::<Vec<_>>(), kernel, &cx).unwrap();
            check::<f32>(&source, &values, rows, columns);
            check::<f64>(&source, &values, rows, columns);
        }
    }
}

/// Rows of `numeric` columns, then `indicators` columns of 0 and 1, then a column of zeros.
fn one_hot(rows: usize, numeric: usize, indicators: usize, density: f64) -> Vec<f64> {
    let mut rng = generator(rows as u64, 1);
    let mut values = Vec::new();
    for _ in 0..rows {
        values.extend((0..numeric).map(|_| rng.random_range(-1.0..1.0)));
        values.extend((0..indicators).map(|_| f64::from(rng.random_bool(density))));
        values.push(0.0);
    }
    values
}

fn as_sparse(values: &[f64], columns: usize) -> Features<'static> {
    let mut starts = vec![0];
    let mut indices = Vec::new();
    for row in values.chunks(columns) {
        indices.extend((0..columns as u32).filter(|&column| row[column as usize] != 0.0));
        starts.push(indices.len());
    }
    let nonzeros = Vec::from_iter(values.iter().copied().filter(|&value| value != 0.0));
    Features::sparse(starts, indices, nonzeros, columns).unwrap()
}

#[test]
fn indicator_columns_match_a_plain_loop() {
    // The last shape has rows with more ones than a byte can count.
    let shapes = [(5, 0, 40, 0.3), (300, 3, 30, 0.2), (140, 20, 200, 0.45), (30, 2, 300, 0.5)];
    for (shape, (rows, numeric, indicators, density)) in shapes.into_iter().enumerate() {
        let columns = numeric + indicators + 1;
        let values = one_hot(rows, numeric, indicators, density);
        let all = Vec::from_iter(0..rows);
        for features in [Features::dense(&values, columns).unwrap(), as_sparse(&values, columns)] {
            for level in Level::available() {
                let mut cx = Context::new().with_threads(2);
                cx.simd = level;
                let wide = 1.0 / columns as f64;
                for kernel in [Kernel::rbf(wide), Kernel::rbf(2.0), Kernel::exponential(0.3)] {
                    let source = KernelSource::new(&features, &all, kernel, &cx).unwrap();
                    assert_eq!(source.space.indicators.is_some(), shape < 3);
                    check::<f32>(&source, &values, rows, columns);
                    check::<f64>(&source, &values, rows, columns);
                }
            }
        }
    }
}

#[test]
fn a_query_may_hold_anything_in_an_indicator_column() {
    let cx = Context::new();
    let rows = 200;
    let kernels = [Kernel::rbf(0.01), Kernel::exponential(0.1)];
    for (kernel, numeric) in kernels.iter().flat_map(|kernel| [0, 2, 12, 20].map(|n| (kernel, n))) {
        let columns = numeric + 301;
        let values = one_hot(rows, numeric, 300, 0.1);
        let features = Features::dense(&values, columns).unwrap();
        let all = Vec::from_iter(0..rows);
        let source = KernelSource::new(&features, &all, kernel.clone(), &cx).unwrap();
        assert!(source.space.indicators.is_some());

        let with = |column: usize, value: f64| {
            let mut row = values[..columns].to_vec();
            row[column] = value;
            row
        };
        let queries = [
            with(numeric, 0.5),
            with(numeric + 1, -3.0),
            with(columns - 1, 2.0),
            with(numeric, 1e200),
            vec![1.0; columns],
            values[..columns].to_vec(),
        ]
        .concat();
        let dense = Features::dense(&queries, columns).unwrap();
        for (given, single) in
            [(&dense, true), (&dense, false), (&as_sparse(&queries, columns), false)]
        {
            let coefficients = Matrix::new(1, rows, vec![1.0 / rows as f64; rows]).unwrap();
            let terms = Terms { rows: all.clone(), coefficients, targets: vec![0] };
            let means = Expansion::new(&source, &[terms], 1, single).evaluate(given, &all[..6]);
            for (query, got) in queries.chunks(columns).zip(means.values()) {
                let sum: f64 = values.chunks(columns).map(|row| plain(kernel, query, row)).sum();
                let error = (got - sum / rows as f64).abs();
                assert!(error < if single { 1e-6 } else { 1e-14 }, "{error}");
            }
        }
    }
}

#[test]
fn the_exponential_kernel_is_exact_for_duplicates_and_near_duplicates() {
    for (columns, density) in [(3, 1.0), (40, 1.0), (70, 0.1), (900, 0.02)] {
        let mut rng = generator(columns as u64, 0);
        let mut values = Vec::new();
        for _ in 0..12 {
            let cell = |_| if rng.random_bool(density) { rng.random_range(-1.0..1.0) } else { 0.0 };
            let row = Vec::from_iter((0..columns).map(cell));
            for gap in [0.0, 0.0, 1e-12, 1e-8, 1e-6, 1e-4, 1e-3, 0.03, 0.1, 0.3] {
                values.extend(row.iter().map(|x| x * (1.0 + gap * rng.random_range(-1.0..1.0))));
                // One column that the original may lack.
                *values.last_mut().unwrap() += gap;
            }
        }
        let features = Features::dense(&values, columns).unwrap();
        let rows = features.rows();
        for level in Level::available() {
            let mut cx = Context::new().with_threads(1);
            cx.simd = level;
            let kernel = Kernel::exponential((columns as f64 * density).sqrt().recip());
            let source =
                KernelSource::new(&features, &Vec::from_iter(0..rows), kernel, &cx).unwrap();
            check::<f32>(&source, &values, rows, columns);
            check::<f64>(&source, &values, rows, columns);
        }
    }
}

#[test]
fn a_few_far_rows_keep_their_distances_to_each_other() {
    let (rows, columns) = (200, 60);
    let mut rng = generator(7, 0);
    let mut values = Vec::from_iter((0..rows * columns).map(|_| rng.random_range(-1.0..1.0)));
    values.iter_mut().step_by(25 * columns).for_each(|value| *value += 150.0);
    let features = Features::dense(&values, columns).unwrap();
    let all = Vec::from_iter(0..rows);
    let positions = Vec::from_iter(0..rows as u32);
    for level in Level::available() {
        let mut cx = Context::new().with_threads(2);
        cx.simd = level;
        let source = KernelSource::new(&features, &all, Kernel::rbf(0.02), &cx).unwrap();
        assert!(!source.space.uses_differences::<f32>(&source.kernel));
        check::<f32>(&source, &values, rows, columns);
        check::<f64>(&source, &values, rows, columns);

        let matrix = KernelMatrix::<f32>::new(&source, &all, 0);
        let square = matrix.rectangle(&positions, &positions).unwrap();
        assert!((0..rows * rows).all(|at| square[at] == square[at % rows * rows + at / rows]));
    }
}

#[test]
fn a_mirrored_square_has_the_bits_of_a_computed_one() {
    let (rows, columns) = (250, 400);
    let mut rng = generator(8, 0);
    let values = Vec::from_iter((0..rows * columns).map(|_| rng.random_range(-1.0..1.0)));
    let features = Features::dense(&values, columns).unwrap();
    let (all, cx) = (Vec::from_iter(0..rows), Context::new());
    let source = KernelSource::new(&features, &all, Kernel::rbf(0.003), &cx).unwrap();
    let matrix = KernelMatrix::<f32>::new(&source, &all, 0);
    let positions = Vec::from_iter(0..rows as u32);
    let mirrored = matrix.rectangle(&positions, &positions).unwrap();
    assert!(matrix.computed() < (rows * rows) as u64 * 2 / 3);
    assert_eq!(mirrored[rows..], matrix.rectangle(&positions[1..], &positions).unwrap());
}

#[test]
fn a_wide_kernel_keeps_the_digits_below_its_baseline() {
    let rows = 150;
    for (numeric, indicators) in [(4, 0), (30, 0), (3, 60)] {
        let columns = numeric + indicators + 1;
        let values = one_hot(rows, numeric, indicators, 0.2);
        let features = Features::dense(&values, columns).unwrap();
        let all = Vec::from_iter(0..rows);
        let positions = Vec::from_iter(0..rows as u32);
        for level in Level::available() {
            let mut cx = Context::new().with_threads(1);
            cx.simd = level;
            for kernel in [Kernel::rbf(1e-5), Kernel::exponential(1e-5)] {
                let source =
                    KernelSource::new(&features, &all, kernel, &cx).unwrap().with_baseline();
                check::<f32>(&source, &values, rows, columns);
                let matrix = KernelMatrix::<f32>::new(&source, &all, 0);
                let first_row = matrix.rectangle(&[0], &positions).unwrap();
                for (&got, other) in first_row.iter().zip(values.chunks(columns)) {
                    let wanted = plain(&source.kernel, &values[..columns], other) - 1.0;
                    assert!((f64::from(got) - wanted).abs() < 1e-9, "{got} {wanted}");
                }
            }
        }
    }
}
