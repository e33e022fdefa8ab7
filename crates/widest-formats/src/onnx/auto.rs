//! A blend: the weighted sum of its members' log odds.

use widest::models::auto::{AutoModel, Part};
use widest::workflow::Encoder;
use widest::{Predictor, Result};

use super::graph::Graph;
use super::value::Value;
use super::{Answers, adaptive, inputs, layers, refusal, trees};

pub(super) fn answers<'g>(
    blend: &AutoModel,
    classes: usize,
    graph: &'g Graph,
    encoder: &Encoder,
) -> Result<Answers<'g>> {
    let pipeline = encoder.pipeline();
    let features = inputs::features(graph, encoder, &[pipeline, pipeline.scaled()])?;
    let [raw, scaled] = features[..] else { return Err(refusal("its blend reads a kernel")) };
    let mut sum: Option<Value> = None;
    for (factor, part) in blend.parts() {
        let answers = match part {
            Part::Boosting(model) => trees::boosted(model, raw),
            Part::Svm(model) => adaptive::answers(model, scaled)?,
            Part::Logistic(model) => layers::linear(&model.describe(), "weights", true, scaled)?,
            Part::Network(model) => layers::network(&model.describe(), scaled)?,
        };
        let term = answers.log_odds.ok_or_else(|| refusal("a member has no log odds"))? * *factor;
        sum = Some(sum.map_or(term, |sum| sum + term));
    }
    let sum = sum.ok_or_else(|| refusal("its blend is empty"))?;
    Ok(layers::of_scores(sum, if classes == 2 { 1 } else { classes }, true))
}
