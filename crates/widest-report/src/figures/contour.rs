//! Level lines of values on a square grid, by marching squares.

use super::svg::Point;

/// The segments along which `height(index)` crosses zero, in units of the grid's spacing. Indices
/// run along x first.
pub(super) fn zero_level(side: usize, height: impl Fn(usize) -> f64) -> Vec<[Point; 2]> {
    let mut segments = Vec::new();
    for (x, y) in (1..side).flat_map(|y| (1..side).map(move |x| (x, y))) {
        let corners = [(x - 1, y - 1), (x, y - 1), (x, y), (x - 1, y)]
            .map(|(x, y)| ([x as f64, y as f64], height(y * side + x)));
        let crossing = |edge: usize| {
            let ((from, a), (to, b)) = (corners[edge], corners[(edge + 1) % 4]);
            let along = |axis: usize| from[axis] + (to[axis] - from[axis]) * a / (a - b);
            ((a > 0.0) != (b > 0.0)).then(|| [along(0), along(1)])
        };
        let crossings: Vec<_> = (0..4).filter_map(crossing).collect();
        segments.extend_from_slice(crossings.as_chunks().0);
    }
    segments
}

#[cfg(test)]
mod tests {
    use super::zero_level;

    #[test]
    fn a_cone_is_cut_in_a_whole_circle() {
        let radius = |[x, y]: [f64; 2]| (x - 20.0).hypot(y - 15.0);
        let segments = zero_level(41, |at| radius([(at % 41) as f64, (at / 41) as f64]) - 9.5);
        assert!(segments.as_flattened().iter().all(|&end| (radius(end) - 9.5).abs() < 0.02));
        let length: f64 = segments.iter().map(|[a, b]| (a[0] - b[0]).hypot(a[1] - b[1])).sum();
        assert!((length - std::f64::consts::TAU * 9.5).abs() < 0.1);
    }
}
