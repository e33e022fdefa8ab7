//! A single fit: solve each pair of classes, and gather the support vectors into a model.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::describe::Diagnostics;
use super::formulation::{PairFit, PairProblem, Penalties, pairs, rows_by_class};
use super::path::CostPath;
use super::probability::{calibrated, density_marks, solves_of};
use super::solver::{BYTES_PER_PAIR, Gram, Stop, TYPICAL_WORKING_SET};
use super::{Formulation, Machine, SvmModel, SvmParts};
use crate::compute::Order;
use crate::kernel::{Kernel, KernelSource, mercer_violation};
use crate::{Context, Examples, Features, Matrix, Result, Warning, WarningKind};

/// Below this many rows and this many values in all, threads cost more than they save.
const FEW_ROWS: usize = 600;
const FEW_VALUES: usize = 1 << 16;
/// Roughly what the solver's vectors take for each row.
const BYTES_PER_VARIABLE: usize = 200;

/// A kernel on a data set whose rows are sorted into classes: what all pairs of classes share.
pub(super) struct KernelData<'a> {
    pub(super) data: &'a Examples<'a>,
    pub(super) classes: Vec<Vec<usize>>,
    pub(super) source: KernelSource<'a>,
    definite: bool,
    mercer_warning: Option<Warning>,
}

impl<'a> KernelData<'a> {
    pub(super) fn new(machine: &Machine, data: &'a Examples<'a>, cx: &'a Context) -> Result<Self> {
        machine.settings.check()?;
        data.features().check_plain()?;
        let classes = rows_by_class(machine.formulation, data)?;
        let mut rows = classes.concat();
        rows.sort_unstable();
        let source =
            KernelSource::new(data.features(), &rows, machine.kernel(data)?, cx)?.with_baseline();
        let fault = if source.kernel.is_always_definite() {
            None
        } else {
            mercer_violation(&source, &rows)?
        };
        let supplied = matches!(source.kernel, Kernel::Precomputed | Kernel::Custom(_));
        let definite = source.kernel.is_always_definite() || (supplied && fault.is_none());
        let mercer_warning = fault.map(|fault| {
            let message = format!("the {} kernel's matrix is {fault} on this data, so it breaks Mercer's condition and the solution may be only a local optimum", source.kernel.name());
            Warning::new(WarningKind::Settings, message)
        });
        Ok(Self { data, classes, source, definite, mercer_warning })
    }

    /// Each class's total of `weight`.
    pub(super) fn totals(&self, weight: impl Fn(usize) -> f64) -> Vec<f64> {
        self.classes.iter().map(|rows| rows.iter().map(|&row| weight(row)).sum()).collect()
    }

    /// The data's row at a position of a pair's problem.
    pub(super) fn row_at(&self, (first, second): (usize, usize), position: u32) -> usize {
        let position = position as usize;
        let first = &self.classes[first];
        first.get(position).copied().unwrap_or_else(|| self.classes[second][position - first.len()])
    }

    /// Calls `work` with the problem of one pair of classes. Its kernel matrix lives that long,
    /// for about so many `solves`.
    pub(super) fn with_path<R>(
        &self,
        pair: (usize, usize),
        solves: usize,
        work: impl FnOnce(&CostPath) -> Result<R>,
    ) -> Result<R> {
        let mut rows = self.classes[pair.0].clone();
        let first_count = rows.len();
        if pair.0 != pair.1 {
            rows.extend(&self.classes[pair.1]);
        }
        let gram = Gram::new(&self.source, rows, solves.max(1))?;
        let problem = PairProblem { data: self.data, rows: &gram.rows, first_count, classes: pair };
        work(&CostPath { problem, gram: &gram, definite: self.definite })
    }

    /// How many problems fit in the memory budget at once: each holds its rows in up to two
    /// precisions, and a working set's block and factor.
    pub(super) fn problems_at_once(&self) -> usize {
        let rows = 2 * self.classes.iter().map(Vec::len).max().unwrap_or(0);
        let bytes = rows * (self.source.space.bytes_per_row() + BYTES_PER_VARIABLE)
            + BYTES_PER_PAIR * rows.min(TYPICAL_WORKING_SET).pow(2);
        let cx = self.source.cx;
        (1..=cx.threads()).rfind(|&count| cx.could_hold(count * bytes)).unwrap_or(1)
    }

    pub(super) fn warnings(&self, machine: &Machine, fits: &[&PairFit]) -> Vec<Warning> {
        let worst = fits
            .iter()
            .filter(|fit| fit.stop != Stop::Converged)
            .max_by(|a, b| a.statistics.gap.total_cmp(&b.statistics.gap));
        let unconverged = worst.map(|fit| {
            let gap = fit.statistics.gap;
            let steps = fit.statistics.steps;
            let tol = machine.settings.number("tol");
            let (kind, message) = match fit.stop {
                Stop::Unbounded => (WarningKind::Settings, "nu is too small for classes that overlap this much: the margin has no width, so raise nu".into()),
                Stop::Limit => (WarningKind::Convergence, format!("the solver did not converge in {steps} steps (gap {gap:.1e}, tol {tol:e}): scale the features, lower C, or raise max_iter")),
                _ => (WarningKind::Convergence, format!("the solver did not converge: rounding stopped it at a gap of {gap:.1e} (tol {tol:e}); scale the features, lower C, or raise tol")),
            };
            Warning::new(kind, message)
        });
        self.mercer_warning.iter().cloned().chain(unconverged).collect()
    }
}

pub(super) fn fit(machine: &Machine, data: &Examples, cx: &Context) -> Result<SvmModel> {
    cx.check()?;
    if data.rows() < FEW_ROWS && data.rows() * data.features().columns() < FEW_VALUES {
        return fit_pairs(machine, data, &cx.clone().with_threads(1));
    }
    fit_pairs(machine, data, cx)
}

fn fit_pairs(machine: &Machine, data: &Examples, cx: &Context) -> Result<SvmModel> {
    let kernel_data = KernelData::new(machine, data, cx)?;
    let penalties = Penalties::new(machine, &kernel_data.totals(|row| data.weight(row)))?;
    let class = |place: usize| penalties.present[place] as usize;
    let pairs: Vec<_> =
        pairs(penalties.present.len()).into_iter().map(|(i, j)| (class(i), class(j))).collect();
    let mut order: Vec<usize> = (0..pairs.len()).collect();
    order.order_by_key(|&pair| {
        std::cmp::Reverse(
            kernel_data.classes[pairs[pair].0].len() + kernel_data.classes[pairs[pair].1].len(),
        )
    });

    let calibrates = machine.settings.flag("probability");
    let (kernel_values, finished) = (AtomicU64::new(0), AtomicUsize::new(0));
    let inner = if pairs.len() == 1 { cx.clone() } else { cx.silent() };
    let fits = cx.run_jobs(pairs.len(), kernel_data.problems_at_once(), |job| {
        kernel_data.with_path(pairs[order[job]], solves_of(machine), |path| {
            let weights: Vec<f64> = path.problem.rows.iter().map(|&row| data.weight(row)).collect();
            let share = if calibrates { 0.5 } else { 1.0 };
            let fitting = inner.stage("fitting", 0.0, share);
            let mut fits =
                path.solve_each(&[&penalties], &weights, true, &fitting, |_, solver, solution| {
                    kernel_values.fetch_add(path.gram.computed(), Ordering::Relaxed);
                    if !calibrates {
                        return PairFit::read(&penalties, solver, solution);
                    }
                    let cx = inner.stage("fitting probabilities", share, 1.0);
                    calibrated(path, &penalties, &weights, (solver, solution), &cx)
                })?;
            cx.report((finished.fetch_add(1, Ordering::Relaxed) + 1) as f64 / pairs.len() as f64);
            Ok((order[job], fits.remove(0)?))
        })
    });
    let mut fits = fits?;
    fits.order_by_key(|(pair, _)| *pair);
    let fits: Vec<&PairFit> = fits.iter().map(|(_, fit)| fit).collect();

    let (parts, slacks) = gather(&kernel_data, &penalties, &pairs, &fits)?;
    let mut model = SvmModel::from_parts(parts)?;
    model.warnings = kernel_data.warnings(machine, &fits);
    model.diagnostics = Some(Diagnostics {
        pairs: fits.iter().map(|fit| fit.statistics).collect(),
        slacks,
        class_weights: penalties.class_weights,
        converged: fits.iter().all(|fit| matches!(fit.stop, Stop::Converged | Stop::Unbounded)),
        kernel_values: kernel_values.into_inner(),
    });
    if calibrates && machine.formulation == Formulation::OneClass {
        let scores = model.pair_scores(data.features(), cx)?;
        model.parts.density_marks =
            density_marks(kernel_data.classes[0].iter().map(|&row| scores.row(row)[0]).collect());
        if model.parts.density_marks.is_empty() {
            let message = "there are no probabilities: they need five training rows on each side of the boundary";
            model.warnings.push(Warning::new(WarningKind::Data, message));
        }
    }
    Ok(model)
}

/// Stores each support vector once, however many pairs use it. Also returns the slacks.
fn gather(
    kernel_data: &KernelData,
    penalties: &Penalties,
    class_pairs: &[(usize, usize)],
    fits: &[&PairFit],
) -> Result<(SvmParts, Vec<f64>)> {
    let machine = penalties.machine;
    let features = kernel_data.data.features();
    let mut places = vec![None; features.rows()];
    for (&pair, fit) in class_pairs.iter().zip(fits) {
        fit.terms.iter().for_each(|term| places[kernel_data.row_at(pair, term.0)] = Some(0));
    }
    let mut rows = Vec::new();
    let mut counts = Vec::new();
    for &class in &penalties.present {
        let before = rows.len();
        for &row in &kernel_data.classes[class as usize] {
            if let Some(place) = &mut places[row] {
                *place = rows.len();
                rows.push(row);
            }
        }
        counts.push(rows.len() - before);
    }
    let mut coefficients = Matrix::zeros(penalties.present.len().max(2) - 1, rows.len());
    let mut slacks = coefficients.clone();
    for ((&pair, fit), (i, j)) in class_pairs.iter().zip(fits).zip(pairs(penalties.present.len())) {
        for (&(position, coefficient), &slack) in fit.terms.iter().zip(&fit.slacks) {
            // In LIBSVM's layout a vector has a row for each other class, skipping its own.
            let other = if (position as usize) < kernel_data.classes[pair.0].len() {
                j.saturating_sub(1)
            } else {
                i
            };
            let place = places[kernel_data.row_at(pair, position)].unwrap_or(0);
            coefficients.row_mut(other)[place] = coefficient;
            slacks.row_mut(other)[place] = slack;
        }
    }
    let kernel = kernel_data.source.kernel.clone();
    let vectors = match kernel {
        Kernel::Precomputed => {
            Features::sparse(vec![0; rows.len() + 1], vec![], vec![], features.columns())?
        }
        _ => features.select(&rows),
    };
    let calibrations = fits.iter().filter_map(|fit| fit.calibration);
    let regresses = machine.formulation.regresses();
    let parts = SvmParts {
        support_rows: rows,
        class_count: kernel_data.classes.len(),
        classes: penalties.present.clone(),
        support_counts: counts,
        coefficients,
        intercepts: fits.iter().map(|fit| fit.intercept).collect(),
        sigmoids: calibrations.clone().filter(|_| !regresses).collect(),
        laplace_scale: calibrations.filter(|_| regresses).map(|[scale, _]| scale).next(),
        tolerance: machine.settings.number("tol").min(1e-3),
        break_ties: machine.settings.flag("break_ties"),
        ..SvmParts::new(machine.formulation, kernel, vectors)
    };
    Ok((parts, slacks.into_values()))
}
