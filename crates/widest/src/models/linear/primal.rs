//! Solves for the weights directly: min Σ loss + strength · penalty.

use super::design::Design;
use super::preconditioner::{Preconditioner, Ridge};
use super::spec::{FitSpec, Intercept, LinearSolution};
use crate::compute::quasi_newton::{
    Iterate, MinimizeOptions, Minimum, Objective, Stop, dot, minimize,
};
use crate::models::shared::loss::Loss;
use crate::{Context, Result};

/// With an L1 penalty, the share by which the Hessian's diagonal is raised at first.
const DAMPING: f64 = 0.01;

/// One problem's solver, which starts each solve where the last one ended.
pub(super) struct Primal<'a> {
    design: &'a Design<'a>,
    outputs: usize,
    /// The weights of the centred columns, then the intercepts.
    point: Vec<f64>,
    preconditioner: Preconditioner,
    /// For the hinge loss, each row's Lagrange multiplier as a share of its weight.
    multipliers: Vec<f64>,
}

impl<'a> Primal<'a> {
    /// Starts from zero weights and these intercepts, one for each output.
    pub(super) fn new(design: &'a Design<'a>, intercepts: &[f64], spec: &FitSpec) -> Self {
        let outputs = intercepts.len();
        let mut point = vec![0.0; design.columns * outputs];
        point.extend(intercepts);
        let preconditioner = Preconditioner::new(design, outputs, spec.l1_ratio > 0.0);
        Self { design, outputs, point, preconditioner, multipliers: Vec::new() }
    }

    /// For a loss that has a gradient everywhere.
    pub(super) fn solve(
        &mut self,
        loss: Loss,
        spec: &FitSpec,
        cx: &Context,
    ) -> Result<LinearSolution> {
        let (minimum, _) = self.descend(loss, spec, spec.least_gain(), spec.max_iter, cx)?;
        // Without a penalty there is no optimum if the weights, or the next step, separate the
        // rows.
        let separable = spec.strength == 0.0
            && (self.is_separating_direction(loss, &self.point, 0.0, cx)
                || self.is_separating_direction(loss, &minimum.direction, 1e-2, cx));
        let solution = self.solution(minimum.values.len() - 1, minimum.values, minimum.stop);
        Ok(LinearSolution { separable, ..solution })
    }

    /// For the hinge, by the method of multipliers: each round solves a smoothed problem, and then
    /// moves the smoothing so that the limit is the hinge's own optimum.
    pub(super) fn solve_hinge(
        &mut self,
        signed: &[f64],
        spec: &FitSpec,
        cx: &Context,
    ) -> Result<LinearSolution> {
        let mut multipliers = std::mem::take(&mut self.multipliers);
        multipliers.resize(signed.len(), 0.0);
        let mut curve = Vec::new();
        let mut iterations = 0;
        let mut rho = 1.0;
        let mut gap = 1.0f64;
        let stop = loop {
            let loss = Loss::SmoothHinge { signed, multipliers: &multipliers, rho };
            let least_gain = (1e-2 * gap * gap).clamp(spec.least_gain().min(1e-4), 1e-4);
            let (minimum, derivatives) =
                self.descend(loss, spec, least_gain, spec.max_iter - iterations, cx)?;
            iterations += (minimum.values.len() - 1).max(1);
            let mut value = self.penalty(spec);
            let mut slackness = 0.0;
            for (row, score) in self.design.scores(&self.point, cx).into_iter().enumerate() {
                let weight = signed[row].abs();
                let slack = 1.0 - score * signed[row].signum();
                multipliers[row] = derivatives[row].abs() / weight;
                value += weight * slack.max(0.0);
                slackness += weight * (slack.max(0.0) - multipliers[row] * slack);
            }
            curve.push(value);
            // At the smoothed problem's optimum this is the duality gap.
            gap = slackness / value;
            let settled = least_gain <= spec.least_gain().max(1e-2 * gap * gap);
            match minimum.stop {
                Stop::Solved if settled && gap <= spec.tol.max(1e-13) => break Stop::Solved,
                Stop::Solved if iterations >= spec.max_iter => break Stop::OutOfSteps,
                Stop::Solved => rho = (2.0 * rho).min(1e3),
                stop => break stop,
            }
        };
        self.multipliers = multipliers;
        Ok(self.solution(iterations.min(spec.max_iter), curve, stop))
    }

    /// Returns the search, and the loss's derivatives where it ended.
    fn descend(
        &mut self,
        loss: Loss,
        spec: &FitSpec,
        least_gain: f64,
        max_steps: usize,
        cx: &Context,
    ) -> Result<(Minimum, Vec<f64>)> {
        let design = self.design;
        let size = self.point.len();
        let mut l1 = Vec::new();
        if spec.strength * spec.l1_ratio > 0.0 {
            l1.resize(size - self.outputs, spec.strength * spec.l1_ratio);
            l1.resize(size, spec.strength * spec.l1_ratio * spec.intercept.penalty());
        }
        // L-BFGS keeps as many steps as it can apply in less time than a pass over the data takes.
        let memory = (design.matrix.costs(self.outputs).0 / (100.0 * size as f64)).clamp(4.0, 30.0);
        let memory = if size <= 4096 { 30 } else { memory as usize };
        let _memory = cx.reserve(8 * size * (2 * memory + 6));
        let options = MinimizeOptions {
            l1: &l1,
            memory,
            max_steps,
            noise: (4.0 * design.epsilon).max(1e-12),
        };
        let l2 = spec.strength * (1.0 - spec.l1_ratio);
        let intercept =
            (spec.intercept != Intercept::None).then(|| l2 * spec.intercept.penalty().powi(2));
        let mut problem = PrimalObjective {
            design,
            loss,
            ridge: Ridge {
                weights: l2,
                intercept,
                damping: if l1.is_empty() { 0.0 } else { DAMPING },
            },
            has_l1: !l1.is_empty(),

            preconditioner: &mut self.preconditioner,
            derivatives: vec![0.0; design.rows * self.outputs],
            least_gain,
            floor: if spec.strength == 0.0 {
                spec.tol.clamp(1e-10, 0.1) * least_weight(loss)
            } else {
                0.0
            },
            first_gain: 0.0,
        };
        let minimum = minimize(&mut problem, &mut self.point, &options, cx)?;
        Ok((minimum, problem.derivatives))
    }

    fn penalty(&self, spec: &FitSpec) -> f64 {
        let (weights, intercepts) = self.point.split_at(self.point.len() - self.outputs);
        let scaled = intercepts.iter().map(|intercept| intercept * spec.intercept.penalty());
        let term = |w: f64| spec.l1_ratio * w.abs() + (1.0 - spec.l1_ratio) * 0.5 * w * w;
        spec.strength * weights.iter().copied().chain(scaled).map(term).sum::<f64>()
    }

    /// Whether moving along `direction` widens some row's margin and narrows none by more than the
    /// share `slack` of that. If so, the likelihood rises along it for ever.
    fn is_separating_direction(
        &self,
        loss: Loss,
        direction: &[f64],
        slack: f64,
        cx: &Context,
    ) -> bool {
        let (mut least, mut most) = (0.0f64, 0.0f64);
        let mut note = |margin: f64| (least, most) = (least.min(margin), most.max(margin));
        for (row, scores) in
            self.design.scores(direction, cx).chunks_exact(self.outputs).enumerate()
        {
            match loss {
                Loss::Softmax { codes, .. } => {
                    scores.iter().for_each(|s| note(scores[codes[row] as usize] - s))
                }
                Loss::Logistic { signed } => note(scores[0] * signed[row].signum()),
                _ => {}
            }
        }
        most > 0.05 && least >= -slack * most
    }

    fn solution(&self, iterations: usize, curve: Vec<f64>, stop: Stop) -> LinearSolution {
        let mut weights = self.point.clone();
        let mut intercepts = weights.split_off(weights.len() - self.outputs);
        for (centre, row) in self.design.centre.iter().zip(weights.chunks_exact(self.outputs)) {
            intercepts
                .iter_mut()
                .zip(row)
                .for_each(|(intercept, weight)| *intercept -= centre * weight);
        }
        if self.outputs > 1 {
            remove_mean(&mut intercepts);
        }
        LinearSolution { weights, intercepts, curve, iterations, stop, separable: false }
    }
}

fn least_weight(loss: Loss) -> f64 {
    let (Loss::Logistic { signed: weights } | Loss::Softmax { weights, .. }) = loss else {
        return 0.0;
    };
    weights.iter().fold(f64::MAX, |least, weight| least.min(weight.abs()))
}

fn remove_mean(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
}

struct PrimalObjective<'a> {
    design: &'a Design<'a>,
    loss: Loss<'a>,
    ridge: Ridge,
    has_l1: bool,
    preconditioner: &'a mut Preconditioner,
    derivatives: Vec<f64>,
    least_gain: f64,
    /// Without a penalty, a loss this low shows that there is no optimum to reach.
    floor: f64,
    /// The largest decrease that a step has promised, against which progress is shown.
    first_gain: f64,
}

impl Objective for PrimalObjective<'_> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64], cx: &Context) -> Result<f64> {
        let loss = self.loss;
        let level = cx.simd;
        let differentiate =
            move |first, scores: &mut [f64]| loss.differentiate(level, first, scores);
        let mut value =
            self.design.matrix.pass(point, &differentiate, &mut self.derivatives, gradient, cx);
        cx.check()?;
        self.preconditioner.count_pass();
        let split = point.len() - loss.outputs();
        let (weights, intercepts) = gradient.split_at_mut(split);
        let mut penalise = |gradient: &mut [f64], point: &[f64], strength: f64| {
            gradient.iter_mut().zip(point).for_each(|(gradient, x)| *gradient += strength * x);
            value += 0.5 * strength * dot(point, point, cx);
        };
        penalise(weights, &point[..split], self.ridge.weights);
        match self.ridge.intercept {
            Some(strength) => penalise(intercepts, &point[split..], strength),
            None => intercepts.fill(0.0),
        }
        Ok(value)
    }

    fn is_solved(&mut self, iterate: &Iterate, cx: &Context) -> bool {
        let goal = self.least_gain * iterate.value;
        self.first_gain = self.first_gain.max(iterate.gain);
        let done = (self.first_gain / iterate.gain).ln() / (self.first_gain / goal).ln();
        if done.is_finite() && !matches!(self.loss, Loss::SmoothHinge { .. }) {
            cx.report(done);
        }
        if self.has_l1 {
            // An L1 penalty adds no curvature, so with more free weights than rows Newton's step is
            // unbounded. The damping fades as the optimum nears.
            self.ridge.damping = DAMPING * (iterate.gain / iterate.value).min(1.0).sqrt();
        }
        iterate.gain <= goal || iterate.value <= self.floor
    }

    fn prepare_step(&mut self, held: &[bool], cx: &Context) -> Result<bool> {
        self.preconditioner.update(self.design, self.loss, &self.derivatives, self.ridge, held, cx)
    }

    fn precondition(&self, vector: &mut [f64], _: &Context) {
        let outputs = self.loss.outputs();
        // Without L1 each feature's weights sum to zero over the classes at the optimum. Steps keep
        // to that, since the loss is flat across it.
        let balance = |vector: &mut [f64]| {
            if outputs > 1 && !self.has_l1 {
                vector.chunks_exact_mut(outputs).for_each(remove_mean);
            }
        };
        balance(vector);
        self.preconditioner.solve(vector, outputs);
        balance(vector);
    }
}
