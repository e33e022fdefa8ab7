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
    for (row, &i) in blocks[0].iter().zip(&positions) {
        row.iter()
            .zip(&positions)
            .for_each(|(got, &j)| close(got.widen(), expected(i as usize, j as usize)));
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
