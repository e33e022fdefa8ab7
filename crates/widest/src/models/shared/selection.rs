//! Ensemble selection (Caruana and others, 2004).

use super::held_out_loss::HeldOutLoss;
use crate::Context;

/// The weights of a mean of the members' held-out `scores`, and that mean's loss. It starts from
/// these `parts`, and gives each of `steps` more to the member with which the loss is then lowest.
pub(crate) fn greedy_selection(
    held_out: &HeldOutLoss,
    scores: &[&[f32]],
    mut parts: Vec<usize>,
    steps: usize,
    cx: &Context,
) -> (Vec<f64>, f64) {
    let mut sums = vec![0.0; scores[0].len()];
    for (scores, &part) in scores.iter().zip(&parts) {
        sums.iter_mut().zip(*scores).for_each(|(sum, score)| *sum += part as f32 * score);
    }
    let mut total: usize = parts.iter().sum();
    let mut lowest = f64::INFINITY;
    for _ in 0..steps {
        total += 1;
        let loss_with = |member: usize| {
            let sums = sums.iter().zip(scores[member]);
            held_out.of(sums.map(|(&sum, &score)| f64::from(sum + score) / total as f64), cx)
        };
        let losses = cx.map(scores.len(), loss_with).into_iter().enumerate();
        let (best, loss) = losses.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is a member");
        sums.iter_mut().zip(scores[best]).for_each(|(sum, score)| *sum += score);
        parts[best] += 1;
        lowest = loss;
    }
    (parts.iter().map(|&part| part as f64 / total as f64).collect(), lowest)
}
