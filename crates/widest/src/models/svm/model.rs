//! A fitted SVM, and prediction.

use std::sync::Arc;

use super::SvmParts;
use super::decision::ScoreDecoder;
use super::describe::Diagnostics;
use crate::compute::Lazy;
use crate::kernel::{Expansion, Kernel, KernelSource};
use crate::learn::Description;
use crate::{Context, Features, Matrix, Prediction, Predictor, Result, Warning};

/// With fewer support vectors, `f32` would save too little to be worth checking.
const FEW_VECTORS: usize = 256;

/// A fitted support vector machine, of any formulation.
#[derive(Clone)]
pub struct SvmModel {
    pub(super) parts: SvmParts,
    pub(super) diagnostics: Option<Diagnostics>,
    pub(super) warnings: Vec<Warning>,
    /// The support vectors, packed at the first prediction.
    expansion: Arc<Lazy<Expansion>>,
}

impl std::fmt::Debug for SvmModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("SvmModel").field("parts", &self.parts).finish_non_exhaustive()
    }
}

impl SvmModel {
    /// A model from its numbers, which are checked against each other.
    #[doc(hidden)]
    pub fn from_parts(mut parts: SvmParts) -> Result<Self> {
        parts.check()?;
        Ok(Self { parts, diagnostics: None, warnings: Vec::new(), expansion: Arc::default() })
    }

    /// The numbers that it predicts from.
    pub fn parts(&self) -> &SvmParts {
        &self.parts
    }

    /// Each row's score for each pair of classes, positive for the pair's first class. Regression
    /// and one-class models have one column.
    pub fn pair_scores(&self, features: &Features, cx: &Context) -> Result<Matrix> {
        let blocks = self.map_sums(features, cx, Matrix::into_values)?;
        let intercepts = &self.parts.intercepts;
        let scores = blocks.iter().flatten().zip(intercepts.iter().cycle()).map(|(sum, b)| sum + b);
        Matrix::new(features.rows(), intercepts.len(), scores.collect())
    }

    fn map_sums<R: Send>(
        &self,
        features: &Features,
        cx: &Context,
        take: impl Fn(Matrix) -> R + Sync,
    ) -> Result<Vec<R>> {
        cx.check()?;
        self.expansion.get_or_try_init(|| self.pack(cx))?.map_rows(features, cx, take)
    }

    /// Packs the support vectors in `f32` if, on a sample of them, that is measured to change the
    /// scores by much less than the solver's tolerance.
    fn pack(&self, cx: &Context) -> Result<Expansion> {
        let parts = &self.parts;
        let vectors = &self.parts.support_vectors;
        let all: Vec<usize> = (0..vectors.rows()).collect();
        let source = KernelSource::new(vectors, &all, parts.kernel.clone(), cx)?;
        let mut terms = parts.terms()?;
        let width = parts.intercepts.len();
        if parts.kernel == Kernel::Precomputed {
            terms
                .iter_mut()
                .flat_map(|terms| &mut terms.rows)
                .for_each(|row| *row = parts.support_rows[*row]);
        }
        let bounded = parts.kernel.is_radial() && source.space.fits_single(&parts.kernel);
        if bounded && parts.tolerance > 0.0 && all.len() >= FEW_VECTORS {
            let single = Expansion::new(&source, &terms, width, true);
            let sample: Vec<usize> = all.iter().copied().step_by(all.len() / 16).take(16).collect();
            let rounded = single.evaluate(vectors, &sample);
            let exact = Expansion::evaluate_once(&source, &terms, width, &sample)?;
            if rounded
                .values()
                .iter()
                .zip(exact.values())
                .all(|(a, b)| (a - b).abs() < parts.tolerance / 4.0)
            {
                return Ok(single);
            }
        }
        Ok(Expansion::new(&source, &terms, width, false))
    }
}

impl Predictor for SvmModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        let parts = &self.parts;
        let decoder = ScoreDecoder {
            formulation: parts.formulation,
            class_count: parts.class_count,
            present: parts.classes.clone(),
            intercepts: parts.intercepts.clone(),
            sigmoids: parts.sigmoids.clone(),
            density_marks: parts.density_marks.clone(),
            break_ties: parts.break_ties,
            // Only a model that was read from LIBSVM's format has no tolerance.
            zero_is_second: parts.tolerance == 0.0,
        };
        let blocks = self.map_sums(features, cx, |sums| decoder.decide(&sums, 0))?;
        Ok(decoder.join(blocks))
    }

    fn describe(&self) -> Description {
        super::describe::describe(&self.parts, self.diagnostics.as_ref())
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
