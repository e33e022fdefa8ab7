//! Solves for the weights directly: min Σ loss + strength · penalty.

use super::curvature::{Curvature, Ridge};
use super::design::Design;
use super::plan::{Intercept, Plan, Solution};
use crate::compute::quasi_newton::{Objective, Options, Search, State, Stop, dot, minimize};
use crate::models::shared::loss::Loss;
use crate::{Context, Result};

const DAMPING: f64 = 0.01;

/// One problem's solver, which starts each solve where the last one ended.
pub(super) struct Primal<'a> {
    design: &'a Design<'a>,
    outputs: usize,
    /// On the centred columns.
    point: Vec<f64>,
    curvature: Curvature,
    /// The hinge's multipliers.
    anchors: Vec<f64>,
}

impl<'a> Primal<'a> {
    /// Starts from zero weights and these intercepts, one for each output.
    pub(super) fn new(design: &'a Design<'a>, intercepts: &[f64], plan: &Plan) -> Self {
        let outputs = intercepts.len();
        let mut point = vec![0.0; design.columns * outputs];
        point.extend(intercepts);
        let curvature = Curvature::new(design, outputs, plan.l1_ratio > 0.0);
        Self { design, outputs, point, curvature, anchors: Vec::new() }
    }

    /// For a loss that has a gradient everywhere.
    pub(super) fn solve(&mut self, loss: Loss, plan: &Plan, cx: &Context) -> Result<Solution> {
        let (search, _) = self.descend(loss, plan, plan.least_gain(), plan.max_iter, cx)?;
        // Either the weights put every row on its own side, or the way on harms no row.
        let separable = plan.strength == 0.0
            && (self.harms_no_row(loss, &self.point, 0.0, cx)
                || self.harms_no_row(loss, &search.direction, 1e-2, cx));
        let solution = self.solution(search.values.len() - 1, search.values, search.stop);
        Ok(Solution { separable, ..solution })
    }

    /// For the hinge, by the method of multipliers: each round solves a smoothed problem, and then
    /// moves the smoothing so that the limit is the hinge's own optimum.
    pub(super) fn solve_hinge(
        &mut self,
        signed: &[f64],
        plan: &Plan,
        cx: &Context,
    ) -> Result<Solution> {
        let mut anchors = std::mem::take(&mut self.anchors);
        anchors.resize(signed.len(), 0.0);
        let (mut curve, mut iterations) = (Vec::new(), 0);
        let (mut stiffness, mut gap) = (1.0, 1.0f64);
        let stop = loop {
            let loss = Loss::SmoothHinge { signed, anchors: &anchors, stiffness };
            let least_gain = (1e-2 * gap * gap).clamp(plan.least_gain().min(1e-4), 1e-4);
            let (search, derivatives) =
                self.descend(loss, plan, least_gain, plan.max_iter - iterations, cx)?;
            iterations += (search.values.len() - 1).max(1);
            let (mut value, mut slackness) = (self.penalty(plan), 0.0);
            for (row, score) in self.design.scores(&self.point, cx).into_iter().enumerate() {
                let (weight, slack) = (signed[row].abs(), 1.0 - score * signed[row].signum());
                anchors[row] = derivatives[row].abs() / weight;
                value += weight * slack.max(0.0);
                slackness += weight * (slack.max(0.0) - anchors[row] * slack);
            }
            curve.push(value);
            // At the smoothed problem's optimum this is the duality gap.
            gap = slackness / value;
            let settled = least_gain <= plan.least_gain().max(1e-2 * gap * gap);
            match search.stop {
                Stop::Solved if settled && gap <= plan.tol.max(1e-13) => break Stop::Solved,
                Stop::Solved if iterations >= plan.max_iter => break Stop::OutOfSteps,
                Stop::Solved => stiffness = (2.0 * stiffness).min(1e3),
                stop => break stop,
            }
        };
        self.anchors = anchors;
        Ok(self.solution(iterations.min(plan.max_iter), curve, stop))
    }

    /// Returns the search, and the loss's derivatives where it ended.
    fn descend(
        &mut self,
        loss: Loss,
        plan: &Plan,
        least_gain: f64,
        max_steps: usize,
        cx: &Context,
    ) -> Result<(Search, Vec<f64>)> {
        let (design, size) = (self.design, self.point.len());
        let mut l1 = Vec::new();
        if plan.strength * plan.l1_ratio > 0.0 {
            l1.resize(size - self.outputs, plan.strength * plan.l1_ratio);
            l1.resize(size, plan.strength * plan.l1_ratio * plan.intercept.penalty());
        }
        // As long a memory as costs less than a pass.
        let memory = (design.layout.costs(self.outputs).0 / (100.0 * size as f64)).clamp(4.0, 30.0);
        let memory = if size <= 4096 { 30 } else { memory as usize };
        let _memory = cx.reserve(8 * size * (2 * memory + 6));
        let options =
            Options { l1: &l1, memory, max_steps, noise: (4.0 * design.epsilon).max(1e-12) };
        let l2 = plan.strength * (1.0 - plan.l1_ratio);
        let intercept =
            (plan.intercept != Intercept::None).then(|| l2 * plan.intercept.penalty().powi(2));
        let mut problem = Problem {
            design,
            loss,
            ridge: Ridge {
                weights: l2,
                intercept,
                damping: if l1.is_empty() { 0.0 } else { DAMPING },
            },
            has_l1: !l1.is_empty(),

            curvature: &mut self.curvature,
            derivatives: vec![0.0; design.rows * self.outputs],
            least_gain,
            floor: if plan.strength == 0.0 {
                plan.tol.clamp(1e-10, 0.1) * least_weight(loss)
            } else {
                0.0
            },
            first_gain: 0.0,
        };
        let search = minimize(&mut problem, &mut self.point, &options, cx)?;
        Ok((search, problem.derivatives))
    }

    fn penalty(&self, plan: &Plan) -> f64 {
        let (weights, intercepts) = self.point.split_at(self.point.len() - self.outputs);
        let scaled = intercepts.iter().map(|intercept| intercept * plan.intercept.penalty());
        let term = |w: f64| plan.l1_ratio * w.abs() + (1.0 - plan.l1_ratio) * 0.5 * w * w;
        plan.strength * weights.iter().copied().chain(scaled).map(term).sum::<f64>()
    }

    /// Whether moving along `direction` widens some row's margin and narrows none by more than the
    /// share `slack` of that. If so, the likelihood rises along it for ever.
    fn harms_no_row(&self, loss: Loss, direction: &[f64], slack: f64, cx: &Context) -> bool {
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

    fn solution(&self, iterations: usize, curve: Vec<f64>, stop: Stop) -> Solution {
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
        Solution { weights, intercepts, curve, iterations, stop, separable: false }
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

struct Problem<'a> {
    design: &'a Design<'a>,
    loss: Loss<'a>,
    ridge: Ridge,
    has_l1: bool,
    curvature: &'a mut Curvature,
    derivatives: Vec<f64>,
    least_gain: f64,
    /// Without a penalty, a loss this low shows that there is no optimum to reach.
    floor: f64,
    first_gain: f64,
}

impl Objective for Problem<'_> {
    fn evaluate(&mut self, point: &[f64], gradient: &mut [f64], cx: &Context) -> Result<f64> {
        let (loss, level) = (self.loss, cx.simd);
        let differentiate =
            move |first, scores: &mut [f64]| loss.differentiate(level, first, scores);
        let mut value =
            self.design.layout.pass(point, &differentiate, &mut self.derivatives, gradient, cx);
        cx.check()?;
        self.curvature.count_pass();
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

    fn is_solved(&mut self, state: &State, cx: &Context) -> bool {
        let goal = self.least_gain * state.value;
        self.first_gain = self.first_gain.max(state.gain);
        let done = (self.first_gain / state.gain).ln() / (self.first_gain / goal).ln();
        if done.is_finite() && !matches!(self.loss, Loss::SmoothHinge { .. }) {
            cx.report(done);
        }
        if self.has_l1 {
            // An L1 penalty adds no curvature, so with more free weights than rows Newton's step is
            // unbounded. The damping fades as the optimum nears.
            self.ridge.damping = DAMPING * (state.gain / state.value).min(1.0).sqrt();
        }
        state.gain <= goal || state.value <= self.floor
    }

    fn prepare_step(&mut self, held: &[bool], cx: &Context) -> Result<bool> {
        self.curvature.update(self.design, self.loss, &self.derivatives, self.ridge, held, cx)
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
        self.curvature.solve(vector, outputs);
        balance(vector);
    }
}
