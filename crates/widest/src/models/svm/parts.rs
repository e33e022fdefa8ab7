//! The numbers that make a model, in LIBSVM's layout.

use super::Formulation;
use super::formulation::pairs;
use crate::compute::Order;
use crate::compute::random::scramble;
use crate::error::ensure;
use crate::kernel::{Kernel, Terms};
use crate::{Features, Matrix, Result};

/// A prediction has a column for each class, so a file must not claim any number of absent ones.
const MOST_ABSENT: usize = 4096;

/// All that an [`SvmModel`](super::SvmModel) predicts from.
///
/// Pairs run (0, 1), (0, 2) … (1, 2) … over the classes present, and a pair's score is positive
/// for its first class. Regression and one-class models count as one class and one pair.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SvmParts {
    /// The problem that was solved.
    pub formulation: Formulation,
    /// The kernel.
    pub kernel: Kernel,
    /// The support vectors, class by class. With a precomputed kernel the rows are empty.
    pub support_vectors: Features<'static>,
    /// Each support vector's row in the training data.
    pub support_rows: Vec<usize>,
    /// The number of classes, with those that training lacked.
    pub class_count: usize,
    /// The codes of the classes present, rising.
    pub classes: Vec<u32>,
    /// How many support vectors each of those has.
    pub support_counts: Vec<usize>,
    /// yα, with a column for each support vector, and a row for each other class in order.
    pub coefficients: Matrix,
    /// Each pair's b.
    pub intercepts: Vec<f64>,
    /// Each pair's A and B in P(first) = 1 / (1 + exp(A·score + B)); empty without probabilities.
    pub sigmoids: Vec<[f64; 2]>,
    /// For regression, the scale of a Laplace law fitted to held-out errors.
    pub laplace_scale: Option<f64>,
    /// For one class, the scores at which the probability of an inlier steps up.
    pub density_marks: Vec<f64>,
    /// Scores may be off by a small part of this, which lets prediction use `f32`; 0 forbids it.
    #[doc(hidden)]
    pub tolerance: f64,
    /// Whether a tied vote goes to the highest score, not to the first class.
    pub break_ties: bool,
}

impl SvmParts {
    /// Parts with one class and no coefficients, to be filled in.
    #[doc(hidden)]
    pub fn new(
        formulation: Formulation,
        kernel: Kernel,
        support_vectors: Features<'static>,
    ) -> Self {
        let count = support_vectors.rows();
        Self {
            formulation,
            kernel,
            support_vectors,
            support_rows: (0..count).collect(),
            class_count: 1,
            classes: vec![0],
            support_counts: vec![count],
            coefficients: Matrix::default(),
            intercepts: Vec::new(),
            sigmoids: Vec::new(),
            laplace_scale: None,
            density_marks: Vec::new(),
            tolerance: 0.0,
            break_ties: false,
        }
    }

    pub(super) fn check(&mut self) -> Result<()> {
        if !self.formulation.classifies() {
            self.class_count = 1;
            self.classes = vec![0];
        }
        let vectors = self.support_vectors.rows();
        let present = self.classes.len();
        let rising = self.classes.is_sorted_by(|a, b| a < b)
            && self.classes.iter().all(|&c| (c as usize) < self.class_count);
        let enough = present > usize::from(self.formulation.classifies())
            && self.class_count <= present + MOST_ABSENT;
        ensure!(rising && enough, Model, "its classes are out of order or out of range");
        let counted =
            self.support_counts.iter().try_fold(0usize, |sum, &count| sum.checked_add(count));
        let counts_agree = self.support_counts.len() == present && counted == Some(vectors);
        ensure!(
            counts_agree && self.support_rows.len() == vectors,
            Model,
            "its support vectors do not match their counts"
        );
        let shape = (self.coefficients.rows(), self.coefficients.columns());
        ensure!(
            shape == (present.max(2) - 1, vectors),
            Model,
            "its coefficients do not match its support vectors"
        );
        let pair_count = (present * (present - 1) / 2).max(1);
        ensure!(
            self.intercepts.len() == pair_count,
            Model,
            "it needs {pair_count} intercepts, one for each pair of classes"
        );
        let sigmoids_fit = self.sigmoids.is_empty()
            || (self.formulation.classifies() && self.sigmoids.len() == pair_count);
        let marks_fit = self.density_marks.is_empty() || self.formulation == Formulation::OneClass;
        ensure!(
            sigmoids_fit && marks_fit,
            Model,
            "its probability parameters do not match its classes"
        );
        let (gamma, coef0, _) = self.kernel.numbers();
        let arrays = [
            self.coefficients.values(),
            &self.intercepts,
            self.sigmoids.as_flattened(),
            &self.density_marks,
        ];
        let mut numbers = arrays
            .into_iter()
            .flatten()
            .copied()
            .chain(gamma)
            .chain(coef0)
            .chain(self.laplace_scale);
        ensure!(
            numbers.all(f64::is_finite) && gamma.is_none_or(|gamma| gamma >= 0.0),
            Model,
            "it holds a number that is out of range"
        );
        let in_range = self.support_rows.iter().all(|&row| row < self.support_vectors.columns());
        ensure!(
            in_range || self.kernel != Kernel::Precomputed,
            Model,
            "a support vector is past the kernel matrix's end"
        );
        Ok(())
    }

    /// The pairs' kernel sums, over the support vectors numbered from zero.
    pub(super) fn terms(&self) -> Result<Vec<Terms>> {
        let pairs = pairs(self.classes.len());
        let mut start = 0;
        // Two classes are summed together and in mixed order, which keeps partial sums small.
        if pairs.len() == 1 {
            let mut rows: Vec<usize> = (0..self.support_rows.len()).collect();
            rows.order_by_key(|&row| scramble(row as u64));
            let coefficients = Matrix::new(
                1,
                rows.len(),
                rows.iter().map(|&row| self.coefficients.row(0)[row]).collect(),
            )?;
            return Ok(vec![Terms { rows, coefficients, targets: vec![0] }]);
        }
        let of_class = |(class, &count): (usize, &usize)| {
            let span = start..start + count;
            start += count;
            let values = (0..self.coefficients.rows())
                .flat_map(|other| &self.coefficients.row(other)[span.clone()]);
            let coefficients =
                Matrix::new(self.coefficients.rows(), count, values.copied().collect())?;
            let targets = (0..pairs.len())
                .filter(|&pair| pairs[pair].0 == class || pairs[pair].1 == class)
                .collect();
            Ok(Terms { rows: span.collect(), coefficients, targets })
        };
        self.support_counts.iter().enumerate().map(of_class).collect()
    }
}
