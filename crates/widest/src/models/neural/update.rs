//! How a gradient changes the weights.

use crate::compute::aligned::Aligned;
use crate::compute::simd::{Level, dispatch};
use crate::learn::Settings;

#[derive(Clone, Copy)]
pub(super) enum Optimiser {
    /// Kingma and Ba, 2015.
    Adam {
        betas: [f64; 2],
        epsilon: f32,
    },
    Momentum {
        momentum: f32,
        nesterov: bool,
    },
}

/// The running means of one strip's gradient.
pub(super) struct Moments {
    first: Aligned<f32>,
    second: Aligned<f32>,
}

impl Optimiser {
    pub(super) fn new(settings: &Settings) -> Self {
        if settings.word("solver") == "adam" {
            let betas = ["beta_1", "beta_2"].map(|name| settings.number(name));
            Self::Adam {
                betas,
                epsilon: (settings.number("epsilon") as f32).max(f32::MIN_POSITIVE),
            }
        } else {
            let nesterov = settings.flag("nesterovs_momentum");
            Self::Momentum { momentum: settings.number("momentum") as f32, nesterov }
        }
    }

    pub(super) fn moments(self, size: usize) -> Moments {
        let second = if matches!(self, Self::Adam { .. }) { size } else { 0 };
        Moments { first: Aligned::zeros(size), second: Aligned::zeros(second) }
    }

    /// The rate for step number `step`, counted from 1. Adam's makes up for means that began at 0.
    pub(super) fn corrected(self, rate: f64, step: f64) -> f32 {
        let Self::Adam { betas: [first, second], .. } = self else { return rate as f32 };
        (rate * (1.0 - second.powf(step)).sqrt() / (1.0 - first.powf(step))) as f32
    }

    pub(super) fn apply(
        self,
        level: Level,
        rate: f32,
        parameters: &mut [f32],
        gradient: &[f32],
        moments: &mut Moments,
    ) {
        let steps = parameters.iter_mut().zip(gradient).zip(&mut *moments.first);
        dispatch!(level, |_simd| match self {
            Self::Adam { betas, epsilon } => {
                let [pull_first, pull_second] = betas.map(|beta| (1.0 - beta) as f32);
                for (((parameter, gradient), first), second) in steps.zip(&mut *moments.second) {
                    let gradient = flush(*gradient);
                    *first = flush(*first + pull_first * (gradient - *first));
                    let square = *second + pull_second * (gradient * gradient - *second);
                    *second = if square < TINY * TINY { 0.0 } else { square };
                    *parameter = flush(*parameter - rate * *first / (second.sqrt() + epsilon));
                }
            }
            Self::Momentum { momentum, nesterov } => {
                for ((parameter, gradient), velocity) in steps {
                    let push = rate * *gradient;
                    *velocity = flush(momentum * *velocity - push);
                    let step = if nesterov { momentum * *velocity - push } else { *velocity };
                    *parameter = flush(*parameter + step);
                }
            }
        });
    }
}

/// The values of an idle unit decay for ever. Below this they are zero, before they turn denormal,
/// which many processors handle a hundred times slower.
const TINY: f32 = 1e-17;

#[inline(always)]
fn flush(value: f32) -> f32 {
    if value.abs() < TINY { 0.0 } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two steps of rate 0.1 from 1, with the gradients 2 and −1.
    fn two_steps(optimiser: Optimiser) -> f32 {
        let mut parameter = [1.0];
        let mut moments = optimiser.moments(1);
        for (step, gradient) in [(1.0, 2.0), (2.0, -1.0)] {
            optimiser.apply(
                Level::best(),
                optimiser.corrected(0.1, step),
                &mut parameter,
                &[gradient],
                &mut moments,
            );
        }
        parameter[0]
    }

    #[test]
    fn each_rule_follows_its_formula() {
        // The velocities are −0.2 and 0. At momentum ¼, Nesterov's steps are −0.25 and 0.1125.
        assert!(
            (two_steps(Optimiser::Momentum { momentum: 0.5, nesterov: false }) - 0.8).abs() < 1e-6
        );
        assert!(
            (two_steps(Optimiser::Momentum { momentum: 0.25, nesterov: true }) - 0.8625).abs()
                < 1e-6
        );
        // The corrected means are 2 and 4, then 0.08 / 0.19 and 0.004996 / 0.001999.
        let expected = 0.9 - 0.1 * (0.08 / 0.19) / (0.004996f32 / 0.001999).sqrt();
        assert!(
            (two_steps(Optimiser::Adam { betas: [0.9, 0.999], epsilon: 1e-8 }) - expected).abs()
                < 1e-6
        );
    }
}
