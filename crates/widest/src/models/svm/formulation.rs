//! How each formulation becomes the solver's one problem, and how its solution is read back.
//! The problems and their scaling are LIBSVM's (Chang and Lin, 2011), so `tol` means the same.

use serde::{Deserialize, Serialize};

use super::Machine;
use super::parameters::BALANCED_MARGIN;
use super::solver::{Solution, Solver, Stop, Variables};
use crate::data::Target;
use crate::error::ensure;
use crate::learn::class_weights;
pub(super) use crate::learn::pairs;
use crate::{Error, Examples, Result};

/// The kind of problem that an SVM solves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Formulation {
    /// Classification with a penalty C on the hinge loss.
    CSvc,
    /// Classification with a share ν of margin errors.
    NuSvc,
    /// Novelty detection.
    OneClass,
    /// Regression with a tube of half-width ε.
    EpsilonSvr,
    /// Regression with a share ν of rows outside the tube.
    NuSvr,
}

impl Formulation {
    pub(super) fn classifies(self) -> bool {
        matches!(self, Self::CSvc | Self::NuSvc)
    }

    pub(super) fn regresses(self) -> bool {
        matches!(self, Self::EpsilonSvr | Self::NuSvr)
    }
}

/// The rows of a data set by class. Formulations without classes have one.
pub(super) fn rows_by_class(formulation: Formulation, data: &Examples) -> Result<Vec<Vec<usize>>> {
    let weighted = (0..data.rows()).filter(|&row| data.weight(row) > 0.0);
    if !formulation.classifies() {
        let has_values = matches!(data.target(), Target::Values(_));
        ensure!(
            has_values || !formulation.regresses(),
            Input,
            "regression needs a number for each row"
        );
        return Ok(vec![weighted.collect()]);
    }
    let (codes, count) = data.classes()?;
    let mut classes = vec![Vec::new(); count];
    weighted.for_each(|row| classes[codes[row] as usize].push(row));
    Ok(classes)
}

/// One candidate's C and class weights, on one set of training rows. With a row's weight they
/// bound its α.
#[derive(Clone)]
pub(super) struct Penalties<'a> {
    pub(super) machine: &'a Machine,
    /// C.
    pub(super) cost: f64,
    pub(super) class_weights: Vec<f64>,
    /// The classes that have weight.
    pub(super) present: Vec<u32>,
}

impl<'a> Penalties<'a> {
    /// Checks that the problem can be solved, given each class's total row weight.
    pub(super) fn new(machine: &'a Machine, totals: &[f64]) -> Result<Self> {
        machine.settings.check()?;
        let class_weights = class_weights(&machine.settings, totals)?;
        let weighted: Vec<f64> =
            totals.iter().zip(&class_weights).map(|(total, weight)| total * weight).collect();
        let present: Vec<u32> =
            (0..totals.len() as u32).filter(|&class| weighted[class as usize] > 0.0).collect();
        ensure!(!present.is_empty(), Input, "all weights are zero");
        let enough = present.len() > 1 || !machine.formulation.classifies();
        ensure!(
            enough,
            Input,
            "the training rows have only one class; a classifier needs two or more"
        );
        if machine.formulation == Formulation::NuSvc {
            let weights = || present.iter().map(|&class| weighted[class as usize]);
            let least = weights().fold(f64::INFINITY, f64::min);
            let most = weights().fold(0.0, f64::max);
            let nu = machine.settings.number("nu");
            let limit = 2.0 * least / (least + most);
            ensure!(
                nu <= limit * (1.0 + 1e-12),
                Parameter,
                "the specified nu is infeasible: with these class sizes nu can be at most {}, not {nu}",
                (limit * 1e12 + 1e-3).floor() / 1e12
            );
        }
        Ok(Self { machine, cost: machine.cost(totals.iter().sum()), class_weights, present })
    }

    /// How much a row of each class counts in fitting probabilities.
    pub(super) fn calibration_weights(&self) -> Vec<f64> {
        match self.machine.settings.word("class_weight") {
            BALANCED_MARGIN => vec![1.0; self.class_weights.len()],
            _ => self.class_weights.clone(),
        }
    }

    /// Whether leave-one-out can start from `other`'s solution on all rows. The bounds must be the
    /// same, and the solution must not depend on rows that are no support vectors.
    pub(super) fn allows_leaving_out(&self, other: &Self) -> bool {
        let machine = self.machine;
        let settings = &self.machine.settings;
        let plain = !settings.flag("probability")
            && settings.number("max_iter") < 0.0
            && self.cost.is_finite();
        let same = std::ptr::eq(machine, other.machine)
            && self.cost == other.cost
            && self.class_weights == other.class_weights;
        machine.formulation == Formulation::CSvc && plain && same
    }
}

/// The rows of one problem: for a classifier, a pair of classes.
pub(super) struct PairProblem<'a> {
    pub(super) data: &'a Examples<'a>,
    /// The data's row at each position. The first class's come first.
    pub(super) rows: &'a [usize],
    pub(super) first_count: usize,
    pub(super) classes: (usize, usize),
}

impl PairProblem<'_> {
    /// The problem at its starting point, given the weight at each position.
    pub(super) fn variables(&self, penalties: &Penalties, weights: &[f64]) -> Variables {
        let settings = &penalties.machine.settings;
        let formulation = penalties.machine.formulation;
        let mut variables = Variables::with_capacity(self.rows.len());
        let mut first_side = 0;
        // A classifier has one variable for each row, signed by its class. Regression has two, one
        // of each sign.
        let sides: &[f64] =
            if formulation == Formulation::OneClass { &[1.0] } else { &[1.0, -1.0] };
        let epsilon = settings.optional_number("epsilon").unwrap_or(0.0);
        // ν-SVC has no C to make up for the unit of the weights.
        let unit = if formulation == Formulation::NuSvc { self.data.weight_unit() } else { 1.0 };
        let cost = penalties.cost / unit;
        for &sign in sides {
            first_side = variables.len();
            let (positions, class) = match (formulation.classifies(), sign > 0.0) {
                (true, true) => (0..self.first_count, self.classes.0),
                (true, false) => (self.first_count..self.rows.len(), self.classes.1),
                (false, _) => (0..self.rows.len(), 0),
            };
            let first = variables.len();
            let used = positions.filter(|&position| weights[position] > 0.0);
            variables.positions.extend(used.map(|position| position as u32));
            let Variables { positions, low, high, beta, gradient, .. } = &mut variables;
            let added = positions[first..].iter().map(|&position| position as usize);
            let class_cost = cost * penalties.class_weights[class];
            let (outer, zero) = if sign > 0.0 { (high, low) } else { (low, high) };
            outer.extend(added.clone().map(|position| sign * class_cost * weights[position]));
            zero.resize(positions.len(), 0.0);
            beta.resize(positions.len(), 0.0);
            match (formulation, self.data.target()) {
                (Formulation::CSvc, _) => gradient.resize(positions.len(), sign),
                (_, Target::Values(values)) if formulation.regresses() => {
                    gradient
                        .extend(added.map(|position| values[self.rows[position]] - sign * epsilon));
                }
                _ => gradient.resize(positions.len(), 0.0),
            }
        }
        if let Some(nu) = settings.optional_number("nu") {
            variables.second_group = (sides.len() == 2).then_some(first_side);
            let total_bound: f64 =
                variables.high.iter().zip(&variables.low).map(|(high, low)| high - low).sum();
            // Each sign gets an equal part of ν times the rows' bounds, which regression counts
            // twice.
            let shares = match formulation {
                Formulation::OneClass => 1.0,
                Formulation::NuSvc => 2.0,
                _ => 4.0,
            };
            let mut rise = nu * total_bound / shares;
            let mut fall = nu * total_bound / shares;
            // As in LIBSVM, the first variables are filled to their bounds until the sum is
            // reached.
            for ((beta, &low), &high) in
                variables.beta.iter_mut().zip(&variables.low).zip(&variables.high)
            {
                let up = high.min(rise);
                let down = (-low).min(fall);
                *beta = up - down;
                rise -= up;
                fall -= down;
            }
        }
        variables
    }
}

/// One solved problem, in the scale of its decision function.
#[derive(Clone)]
pub(super) struct PairFit {
    /// Positions and their coefficients, by rising position.
    pub(super) terms: Vec<(u32, f64)>,
    /// For each term, by how much its row misses the margin or the tube.
    pub(super) slacks: Vec<f64>,
    pub(super) intercept: f64,
    /// Whether `f32` kernel values were precise enough for it.
    pub(super) single: bool,
    pub(super) stop: Stop,
    pub(super) statistics: PairStatistics,
    /// The sigmoid's slope and offset. For regression, the scale of its errors and a zero.
    pub(super) calibration: Option<[f64; 2]>,
}

/// The figures that describe one solved problem.
#[derive(Clone, Copy, Default)]
pub(super) struct PairStatistics {
    /// With LIBSVM's sign: the value that it minimises.
    pub(super) dual: f64,
    pub(super) primal: f64,
    pub(super) gap: f64,
    pub(super) margin: f64,
    pub(super) steps: f64,
    /// The number of support vectors, and of those at their bound.
    pub(super) support: f64,
    pub(super) bounded: f64,
    pub(super) nu: f64,
    /// The C that gives the same model.
    pub(super) cost: f64,
    /// The half-width of ν-SVR's tube.
    pub(super) epsilon: f64,
}

impl PairFit {
    /// Reads the decision function and its statistics from a finished solver.
    pub(super) fn read(
        penalties: &Penalties,
        solver: &Solver,
        solution: &Solution,
    ) -> Result<Self> {
        if solution.stop == Stop::Unbounded {
            return Err(Error::Numerical(match penalties.cost.is_infinite() {
                true if penalties.machine.formulation.regresses() => "no function of this kernel comes within epsilon of every target: use a finite C, or raise epsilon".into(),
                true => "the classes cannot be separated with this kernel, so there is no hard margin: use a finite C (or scale the features, if they lie far from zero)".into(),
                false => "the solution overflows: scale the features, or lower C".into(),
            }));
        }
        let variables = &solver.variables;
        let formulation = penalties.machine.formulation;
        let [first, second] = solution.multipliers;
        let (multiplier, half_gap) = if variables.second_group.is_some() {
            (first.midpoint(second), (first - second) / 2.0)
        } else {
            (first, 0.0)
        };
        let mut stop = solution.stop;
        let mut scale = 1.0;
        if formulation == Formulation::NuSvc {
            // Its margins lie at ±ρ, which dividing by ρ moves to ±1. Where the two classes'
            // reduced hulls meet, ρ and w vanish, and what is left of them is rounding.
            let rho = -half_gap;
            let least = 1e-12 * (first.abs() + second.abs()) + 1e-100;
            scale = 1.0 / rho.abs().max(least).max(if rho > 0.0 { 0.0 } else { solution.gap });
            if rho <= least {
                stop = Stop::Unbounded;
            }
        }
        let mut terms = variables.changes(|_| 0.0);
        let mut slacks = vec![0.0; terms.len()];
        let mut bounded = 0.0;
        let mut term_at =
            vec![None; variables.positions.iter().max().map_or(0, |&last| last as usize + 1)];
        (0u32..).zip(&terms).for_each(|(place, term)| term_at[term.0 as usize] = Some(place));
        for (variable, slack) in solver.slacks(solution) {
            if let Some(term) = term_at[variables.positions[variable] as usize] {
                slacks[term as usize] = scale * slack;
                bounded += 1.0;
            }
        }
        let total_bound: f64 =
            variables.high.iter().zip(&variables.low).map(|(high, low)| high - low).sum();
        let used: f64 = terms.iter().map(|term| term.1.abs()).sum();
        terms.iter_mut().for_each(|term| term.1 *= scale);
        let statistics = PairStatistics {
            dual: -solution.dual * scale * scale,
            primal: solution.primal * scale * scale,
            gap: solution.gap,
            margin: 2.0 / (scale * solution.squared_norm.max(0.0).sqrt()),
            steps: solution.steps as f64,
            support: terms.len() as f64,
            bounded,
            nu: used / total_bound * if formulation.regresses() { 2.0 } else { 1.0 },
            cost: penalties.cost * scale,
            epsilon: if formulation == Formulation::NuSvr { half_gap } else { 0.0 },
        };
        let single = solver.is_single() && scale <= 1.0;
        Ok(Self {
            terms,
            slacks,
            intercept: (multiplier + solution.offset) * scale,
            single,
            stop,
            statistics,
            calibration: None,
        })
    }
}
