//! All that a model tells.

use super::formulation::PairStatistics;
use super::{Formulation, SvmParts};
use crate::kernel::{Expansion, Kernel};
use crate::learn::Description;

/// Weight vectors are left out of a description when they would hold more values than this.
const MOST_WEIGHTS: usize = 1 << 27;

/// What training found out, beyond the numbers that prediction needs.
#[derive(Clone)]
pub(super) struct Diagnostics {
    pub(super) pairs: Vec<PairStatistics>,
    /// Laid out as the coefficients.
    pub(super) slacks: Vec<f64>,
    pub(super) class_weights: Vec<f64>,
    pub(super) converged: bool,
    pub(super) kernel_values: u64,
}

type Field = fn(&mut PairStatistics) -> &mut f64;

/// The name of each figure's array, in descriptions and in model files.
pub(super) const STATISTICS: [(&str, Field); 10] = [
    ("dual_objectives", |pair| &mut pair.dual),
    ("primal_objectives", |pair| &mut pair.primal),
    ("gaps", |pair| &mut pair.gap),
    ("margins", |pair| &mut pair.margin),
    ("iterations", |pair| &mut pair.steps),
    ("pair_support", |pair| &mut pair.support),
    ("pair_bounded", |pair| &mut pair.bounded),
    ("pair_nu", |pair| &mut pair.nu),
    ("pair_c", |pair| &mut pair.cost),
    ("pair_epsilon", |pair| &mut pair.epsilon),
];

impl Diagnostics {
    pub(super) fn column(&self, field: Field) -> Vec<f64> {
        self.pairs.iter().map(|pair| *field(&mut pair.clone())).collect()
    }
}

pub(super) fn describe(parts: &SvmParts, diagnostics: Option<&Diagnostics>) -> Description {
    let mut out = Description::default();
    let vectors = parts.support_rows.len();
    let pairs = parts.intercepts.len();
    out.add_fact("kernel", parts.kernel.name());
    let (gamma, coef0, degree) = parts.kernel.numbers();
    for (name, value) in [
        ("gamma", gamma),
        ("coef0", coef0),
        ("degree", degree.map(f64::from)),
        ("laplace_scale", parts.laplace_scale),
    ] {
        value.inspect(|&value| out.add_fact(name, value));
    }
    out.add_fact("support_vectors", vectors);

    // With two classes, signs follow the reported score, which is positive for the second.
    let sign = if parts.classes.len() == 2 { -1.0 } else { 1.0 };
    let signed = |values: &[f64]| values.iter().map(|value| sign * value + 0.0).collect::<Vec<_>>();
    let counts = |values: &[usize]| values.iter().map(|&value| value as f64).collect::<Vec<_>>();
    let shape = [parts.coefficients.rows(), vectors];
    if pairs == 1 {
        out.add_fact("intercept", sign * parts.intercepts[0]);
    }
    out.add_array("support_rows", &[vectors], counts(&parts.support_rows));
    out.add_array("support_counts", &[parts.classes.len()], counts(&parts.support_counts));
    out.add_array("coefficients", &shape, signed(parts.coefficients.values()));
    out.add_array("intercepts", &[pairs], signed(&parts.intercepts));
    let columns = parts.support_vectors.columns();
    if parts.kernel == Kernel::Linear
        && pairs.saturating_mul(columns) <= MOST_WEIGHTS
        && let Ok(mut terms) = parts.terms()
    {
        // Signing the terms, not the weights, leaves the memory of unused columns untouched.
        for terms in &mut terms {
            terms.coefficients.values_mut().iter_mut().for_each(|value| *value *= sign);
        }
        let weights = Expansion::weights(&parts.support_vectors, &terms, pairs);
        out.add_array("weights", &[pairs, columns], weights.into_values());
    }

    let Some(diagnostics) = diagnostics else { return out };
    if let [pair] = diagnostics.pairs[..] {
        if parts.formulation.classifies() {
            out.add_fact("margin", pair.margin);
        } else if parts.formulation == Formulation::NuSvr {
            out.add_fact("epsilon", pair.epsilon);
        }
    }
    let statistics = || diagnostics.pairs.iter();
    out.add_fact("dual_objective", statistics().map(|pair| pair.dual).sum::<f64>());
    out.add_fact("primal_objective", statistics().map(|pair| pair.primal).sum::<f64>());
    out.add_fact("gap", statistics().map(|pair| pair.gap).fold(0.0, f64::max));
    out.add_fact("converged", diagnostics.converged);
    out.add_fact("kernel_values", diagnostics.kernel_values as f64);
    for (name, field) in STATISTICS.into_iter().filter(|(name, _)| *name != "pair_epsilon") {
        out.add_array(name, &[pairs], diagnostics.column(field));
    }
    out.add_array("slacks", &shape, diagnostics.slacks.clone());
    out.add_array(
        "class_weights",
        &[diagnostics.class_weights.len()],
        diagnostics.class_weights.clone(),
    );
    out
}
