//! Products, distances and kernel values against a model's stored rows.

use widest::Features;
use widest::Result;
use widest::models::svm::Kernel;

use super::proto::{Element, Tensor};
use super::refusal;
use super::value::Value;

/// Rows with a smaller share of non-zeros are written without their zeros.
const SPARSE_SHARE: f64 = 0.05;
/// The sparse values that one step multiplies, which bounds its memory for each row of input.
const STEP_VALUES: usize = 4096;

/// Rows as their (column, value) entries.
pub(super) struct Vectors {
    rows: Vec<Vec<(usize, f64)>>,
    width: usize,
}

impl Vectors {
    pub(super) fn new(features: &Features) -> Self {
        let entries = |row| {
            let mut entries = Vec::new();
            features.row(row).for_each_nonzero(|column, value| entries.push((column, value)));
            entries
        };
        Self { rows: (0..features.rows()).map(entries).collect(), width: features.columns() }
    }

    fn is_sparse(&self) -> bool {
        let stored: usize = self.rows.iter().map(Vec::len).sum();
        (stored as f64) < SPARSE_SHARE * (self.rows.len() * self.width) as f64
    }

    /// The values, with a column for each stored row.
    fn transposed(&self) -> Vec<f64> {
        let mut values = vec![0.0; self.width * self.rows.len()];
        for (row, entries) in self.rows.iter().enumerate() {
            entries.iter().for_each(|&(at, value)| values[at * self.rows.len() + row] = value);
        }
        values
    }

    /// `factor` × x·z for each row x of the input and each stored row z.
    pub(super) fn products<'g>(&self, x: Value<'g>, factor: f64) -> Value<'g> {
        if !self.is_sparse() {
            let values = self.transposed().into_iter().map(|value| factor * value);
            return x.times_matrix(x.graph.matrix(values, &[self.width, self.rows.len()]));
        }
        let sums = self.over_entries(x, |inputs, stored| stored.times_matrix(inputs), factor);
        sums.map("Transpose")
    }

    /// A row for each stored row, from `combine(the input at its columns, its values × factor)`,
    /// which are shaped [stored, entries, rows] and [stored, 1, entries]. Stored rows of like
    /// length go together, and are filled up with zeros.
    fn over_entries<'g>(
        &self,
        x: Value<'g>,
        combine: impl Fn(Value<'g>, Value<'g>) -> Value<'g>,
        factor: f64,
    ) -> Value<'g> {
        let graph = x.graph;
        let by_column = x.map("Transpose");
        let mut order = Vec::from_iter(0..self.rows.len());
        order.sort_by_key(|&row| std::cmp::Reverse(self.rows[row].len()));
        let mut rest = &order[..];
        let mut parts = Vec::new();
        while let Some(&longest) = rest.first() {
            let length = self.rows[longest].len().max(1);
            let step;
            (step, rest) = rest.split_at((STEP_VALUES / length).clamp(1, rest.len()));
            let filled = |&row: &usize| {
                self.rows[row].iter().copied().chain(std::iter::repeat((0, 0.0))).take(length)
            };
            let entries = || step.iter().flat_map(filled);
            let columns = Tensor::integers(entries().map(|entry| entry.0 as i64));
            let inputs = by_column.gather(0, graph.constant(columns.shaped(&[step.len(), length])));
            let values = entries().map(|entry| factor * entry.1);
            let stored = graph.matrix(values, &[step.len(), 1, length]);
            parts.push(combine(inputs, stored).reshape(&[0, -1]));
        }
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
        graph.concatenate(&parts, 0).gather(0, graph.indices(places))
    }

    /// ‖x − z‖², and the size of x as it enters the sum, which bounds the rounding. Dense rows are
    /// centred first, so that a large offset does not cancel.
    pub(super) fn squared_distances<'g>(&self, x: Value<'g>) -> (Value<'g>, Value<'g>) {
        let graph = x.graph;
        let count = self.rows.len();
        let (x, products, norms) = if self.is_sparse() || count == 0 {
            let norm = |entries: &Vec<(usize, f64)>| entries.iter().map(|e| e.1 * e.1).sum();
            (x, self.products(x, -2.0), self.rows.iter().map(norm).collect())
        } else {
            let (mut values, mut norms) = (self.transposed(), vec![0.0; count]);
            let centre = |column: &mut [f64]| {
                let mean = column.iter().sum::<f64>() / count as f64;
                for (value, norm) in column.iter_mut().zip(&mut norms) {
                    *norm += (*value - mean).powi(2);
                    *value = -2.0 * (*value - mean);
                }
                mean
            };
            let x = x - graph.doubles(values.chunks_exact_mut(count).map(centre));
            (x, x.times_matrix(graph.matrix(values, &[self.width, count])), norms)
        };
        let size = x.reduce("ReduceSumSquare", 1, true);
        ((products + graph.doubles(norms) + size).with("Max", 0.0), size)
    }

    /// Σ|xᵢ − zᵢ|, and the size of x.
    pub(super) fn absolute_distances<'g>(&self, x: Value<'g>) -> (Value<'g>, Value<'g>) {
        let graph = x.graph;
        let count = self.rows.len();
        let size = x.map("Abs").row_sums();
        if self.is_sparse() {
            let changes = |inputs: Value<'g>, stored: Value<'g>| {
                let each = (inputs - stored.reshape(&[0, -1, 1])).map("Abs") - inputs.map("Abs");
                each.reduce("ReduceSum", 1, true)
            };
            return (self.over_entries(x, changes, 1.0).map("Transpose") + size, size);
        }
        let stored = graph.matrix(self.transposed(), &[self.width, count]);
        let zeros = size * graph.doubles(vec![0.0; count]);
        let [sums] = graph.repeat(self.width, Element::Double, [zeros], |at, [sums]| {
            ([sums + (x.gather(1, at.unsqueeze(0)) - stored.gather(0, at)).map("Abs")], None)
        });
        (sums, size)
    }

    /// Each row at length 1, with one more column that is 1 for a row of zeros.
    pub(super) fn directions(mut self) -> Self {
        for entries in &mut self.rows {
            let length = entries.iter().map(|entry| entry.1 * entry.1).sum::<f64>().sqrt();
            entries.iter_mut().for_each(|entry| entry.1 /= length);
            entries.extend(entries.is_empty().then_some((self.width, 1.0)));
        }
        Self { width: self.width + 1, ..self }
    }

    /// Each row as (z − centre) × matrix.
    pub(super) fn projected(self, centre: &[f64], matrix: &[f64]) -> Self {
        let width = matrix.len() / centre.len();
        let project = |entries: Vec<(usize, f64)>| {
            let mut centred = Vec::from_iter(centre.iter().map(|mean| -mean));
            entries.into_iter().for_each(|(at, value)| centred[at] += value);
            let mut sums = vec![0.0; width];
            for (value, row) in centred.into_iter().zip(matrix.chunks_exact(width)) {
                sums.iter_mut().zip(row).for_each(|(sum, factor)| *sum += value * factor);
            }
            sums.into_iter().enumerate().collect()
        };
        Self { rows: self.rows.into_iter().map(project).collect(), width }
    }

    pub(super) fn kernel_values<'g>(&self, x: Value<'g>, kernel: &Kernel) -> Result<Value<'g>> {
        Ok(match *kernel {
            Kernel::Linear => self.products(x, 1.0),
            Kernel::Rbf { gamma } => (self.squared_distances(x).0 * -gamma).map("Exp"),
            Kernel::Exponential { gamma } => {
                (self.squared_distances(x).0.map("Sqrt") * -gamma).map("Exp")
            }
            Kernel::Polynomial { gamma, coef0, degree } => {
                (self.products(x, gamma) + coef0).with("Pow", f64::from(degree))
            }
            Kernel::Sigmoid { gamma, coef0 } => (self.products(x, gamma) + coef0).map("Tanh"),
            _ => return Err(refusal("its kernel is a function that the user supplied")),
        })
    }
}
