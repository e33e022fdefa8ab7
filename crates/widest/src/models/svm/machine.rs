//! The one learner behind the five formulations.

use super::parameters::{BALANCED_MARGIN, table};
use super::solver::SolverOptions;
use super::{Formulation, SvmModel, fit, sweep};
use crate::kernel::Kernel;
use crate::learn::{Axis, Report, Settings, Sweep, Value};
use crate::models::shared::kernel_parameters::{self, follows_data, kernel_of, put_kernel};
use crate::{Context, Examples, Learner, Result};

/// The parameters that do not change the kernel matrix.
const NON_KERNEL_PARAMETERS: &[&str] = &[
    "C",
    "lam",
    "nu",
    "epsilon",
    "class_weight",
    "tol",
    "max_iter",
    "shrinking",
    "probability",
    "break_ties",
    "solver",
];

/// Some class is rare if the largest has more than this share of the weight, or if the smallest has
/// less than this part of an even share.
const DOMINANT_SHARE: f64 = 0.7;
const RARE_PART: f64 = 0.15;

/// What a model holds while it is fitted, as measured: for each pair of classes, and for each row
/// against each other class, where every row may be a support vector.
const BYTES_PER_CLASS_PAIR: usize = 400;
const BYTES_PER_COEFFICIENT: usize = 56;

/// The settings of any of the five learners.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub(super) formulation: Formulation,
    pub(super) settings: Settings,
    /// A user-supplied kernel, which holds unless `kernel` is set afterwards.
    custom: Option<Kernel>,
}

impl Machine {
    pub(super) fn new(formulation: Formulation) -> Self {
        Self { formulation, settings: Settings::new(table(formulation)), custom: None }
    }

    pub(super) fn set_kernel(&mut self, kernel: Kernel) {
        put_kernel(&mut self.settings, &kernel);
        self.custom = matches!(kernel, Kernel::Custom(_)).then_some(kernel);
        if self.custom.is_some() {
            self.settings.put("kernel", "precomputed");
        }
    }

    fn custom(&self) -> Option<&Kernel> {
        self.custom.as_ref().filter(|_| self.settings.word("kernel") == "precomputed")
    }

    pub(super) fn has_custom_kernel(&self) -> bool {
        self.custom().is_some()
    }

    pub(super) fn shares_kernel_with(&self, other: &Self) -> bool {
        let linear = |machine: &Self| machine.settings.word("kernel") == "linear";
        (linear(self) && linear(other))
            || self.custom == other.custom
                && self.settings.equal_except(&other.settings, NON_KERNEL_PARAMETERS)
    }

    /// Whether a solution for these settings is a warm start for the other's.
    pub(super) fn differs_only_in_cost(&self, other: &Self) -> bool {
        self.settings
            .equal_except(&other.settings, &["C", "lam", "gamma", "sigma", "degree", "coef0"])
    }

    /// Whether the kernel function changes with the training rows.
    pub(super) fn kernel_follows_data(&self) -> bool {
        follows_data(&self.settings)
    }

    /// The kernel function for this data. The settings must have been checked.
    pub(super) fn kernel(&self, data: &Examples) -> Result<Kernel> {
        self.custom().cloned().map_or_else(|| kernel_of(&self.settings, data), Ok)
    }

    /// C, for a fit whose rows weigh `total` in all; 1 for a formulation that has none.
    pub(super) fn cost(&self, total: f64) -> f64 {
        let from_lam = self.settings.optional_number("lam").map(|lam| 0.5 / (lam * total));
        from_lam.or(self.settings.optional_number("C")).unwrap_or(1.0)
    }

    pub(super) fn options(&self, definite: bool) -> SolverOptions {
        let most_steps = self.settings.number("max_iter");
        SolverOptions {
            tolerance: self.settings.number("tol"),
            most_steps: (most_steps >= 0.0).then_some(most_steps as u64),
            definite,
            shrinking: self.settings.flag("shrinking"),
            projected_gradient: self.settings.word("solver") == "projected-gradient",
        }
    }
}

impl Learner for Machine {
    type Model = SvmModel;

    settings_in!(settings);

    fn fit(&self, data: &Examples, cx: &Context) -> Result<SvmModel> {
        fit::fit(self, data, cx)
    }

    /// Where a class is rare, a search also tries a balanced margin. That takes probabilities,
    /// which bring the predictions back to the true class shares.
    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        let mut grid = kernel_parameters::default_grid(&self.settings, data);
        let is_open = self.settings.flag("probability") && !self.settings.is_set("class_weight");
        if self.formulation == Formulation::CSvc
            && is_open
            && !grid.is_empty()
            && has_rare_class(data)
        {
            grid.insert(0, Axis::new("class_weight", [Value::word(BALANCED_MARGIN), Value::None]));
        }
        grid
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        let others = classes.saturating_sub(1);
        classes * others / 2 * BYTES_PER_CLASS_PAIR + rows * others * BYTES_PER_COEFFICIENT
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.shares_kernel_with(other)
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        sweep::sweep(request, cx, report)
    }
}

fn has_rare_class(data: &Examples) -> bool {
    let Ok((codes, count)) = data.classes() else { return false };
    let mut totals = vec![0.0; count];
    codes.iter().enumerate().for_each(|(row, &code)| totals[code as usize] += data.weight(row));
    totals.retain(|&total| total > 0.0);
    let all: f64 = totals.iter().sum();
    let rare = RARE_PART * all / totals.len() as f64;
    totals.iter().any(|&total| total < rare || total > DOMINANT_SHARE * all)
}
