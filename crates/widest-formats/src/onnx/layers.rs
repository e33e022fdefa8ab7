//! Linear models and networks.

use widest::learn::{self, Description};
use widest::{Error, Result};

use super::proto::Element;
use super::value::Value;
use super::{Answers, refusal};

/// `weights` names the array that has a row for each score.
pub(super) fn linear<'g>(
    model: &Description,
    weights: &str,
    has_probabilities: bool,
    x: Value<'g>,
) -> Result<Answers<'g>> {
    let (weights, intercepts) = (array(model, weights, x)?, array(model, "intercepts", x)?);
    let scores = x.times_matrix(weights.0.map("Transpose")) + intercepts.0;
    Ok(of_scores(scores, intercepts.1, has_probabilities))
}

pub(super) fn network<'g>(model: &Description, x: Value<'g>) -> Result<Answers<'g>> {
    let activation = match model.fact("activation").map(learn::Value::to_string).as_deref() {
        Some("relu") => "Relu",
        Some("tanh") => "Tanh",
        Some("logistic") => "Sigmoid",
        Some("identity") => "Identity",
        other => return Err(refusal(format!("its activation is {}", other.unwrap_or("unknown")))),
    };
    let (mut sums, mut outputs) = (x, 0);
    for at in (0..).take_while(|at| model.array(&format!("layer_weights_{at}")).is_some()) {
        let weights = array(model, &format!("layer_weights_{at}"), x)?;
        let intercepts = array(model, &format!("layer_intercepts_{at}"), x)?;
        let inputs = if at == 0 { x } else { sums.map(activation) };
        (sums, outputs) = (inputs.times_matrix(weights.0) + intercepts.0, intercepts.1);
    }
    Ok(of_scores(sums, outputs, true))
}

/// One of a model's arrays in the graph of `x`, and its size.
fn array<'g>(model: &Description, name: &str, x: Value<'g>) -> Result<(Value<'g>, usize)> {
    let array = model.array(name).ok_or_else(|| Error::Model(format!("it lacks its {name}")))?;
    Ok((x.graph.matrix(array.values.iter().copied(), &array.shape), array.values.len()))
}

/// From scores with a column for each class, or one for two. They may be log odds.
pub(super) fn of_scores(scores: Value<'_>, columns: usize, are_log_odds: bool) -> Answers<'_> {
    let (classes, by_class) = match columns {
        1 => {
            let by_class = scores.padded(1, 0.0).gather(1, scores.graph.integers([1, 0]));
            (scores.above(0.0).cast(Element::Integer), by_class)
        }
        _ => (scores.first_largest(), scores),
    };
    let values = if are_log_odds { by_class.map("Softmax") } else { scores };
    let log_odds = are_log_odds.then_some(scores);
    Answers { classes, values, are_probabilities: are_log_odds, log_odds }
}
