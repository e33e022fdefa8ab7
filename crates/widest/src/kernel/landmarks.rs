//! Kernel values between a few fixed rows and any others.

use super::KernelSource;
use super::points::Points;
use crate::compute::simd::Real;

pub(crate) struct Landmarks<'a, T> {
    source: KernelSource<'a>,
    points: Points<'a, T>,
}

impl<'a, T: Real> Landmarks<'a, T> {
    pub(crate) fn new(source: &KernelSource<'a>, rows: &[usize]) -> Self {
        Self { source: source.clone(), points: source.points(rows) }
    }

    /// Writes a line of `out` for each landmark, `stride` apart, with its value for each of `rows`.
    pub(crate) fn write(&self, rows: &[usize], out: &mut [T], stride: usize) {
        let others = self.source.points(rows);
        let mut lines: Vec<_> =
            out.chunks_exact_mut(stride).map(|line| &mut line[..rows.len()]).collect();
        let panels = self.source.panels(&others, &others.ids());
        panels.write_rows(&self.points, &self.points.ids(), &mut lines);
    }
}
