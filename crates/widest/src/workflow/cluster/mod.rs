//! Prepare a table, cluster it for each candidate, and keep the best.

mod model;
mod profile;
mod recipe;
mod results;

use std::time::Instant;

pub use model::ClusterModel;
pub use recipe::ClusterRecipe;
pub use results::{
    Centre, ClusterCandidate, ClusterInspection, ClusterSummary, Clustering, Majority,
};

use super::rows::sample;
use super::{DataSummary, Encoder, Options, summary};
use crate::catalog::{AnyLearner, AnyModel};
use crate::data::{Kind, Schema, Table, Target};
use crate::error::ensure;
use crate::learn::Value;
use crate::models::cluster::silhouettes;
use crate::prepare::Preparation;
use crate::tune::Parameters;
use crate::wording::listed;
use crate::{Context, Error, Examples, Learner, Predictor, Result, Warning, WarningKind};

/// The silhouette compares every two rows, so it is measured on a sample of this many.
const SILHOUETTE_ROWS: usize = 4_000;

/// Clusters a table's rows, prepared as [`train`](super::train) prepares them. Among the candidates
/// k-means takes the highest silhouette, and a mixture the lowest BIC.
///
/// Of the options it reads those for columns, `scale` and `insights`. A `target` is left out of the
/// features, and each cluster reports its commonest value.
///
/// ```
/// use widest::data::{Column, Table};
/// use widest::workflow::{ClusterRecipe, Options, cluster};
///
/// let table = Table::new(vec![Column::numbers("size", [0.5, 0.7, 0.6, 9.1, 9.4, 9.2])])?;
/// let recipe = ClusterRecipe::new("kmeans")?;
/// let found = cluster(&table, &recipe, &Options::default(), &widest::Context::new())?;
/// assert_eq!(found.model.summary().sizes, [3.0, 3.0]);
/// # Ok::<(), widest::Error>(())
/// ```
pub fn cluster(
    table: &Table,
    recipe: &ClusterRecipe,
    options: &Options,
    cx: &Context,
) -> Result<Clustering> {
    let started = Instant::now();
    ensure!(options.group.is_none(), Parameter, "clustering splits no rows, so it takes no groups");
    ensure!(options.lift.is_none(), Parameter, "clustering takes no lift");
    ensure!(options.derive.is_none(), Parameter, "clustering takes no derived features");
    let schema = Schema::infer_unlabelled(table, &options.roles())?;
    let (encoded, weights) = (schema.encode(table, false)?, schema.weights(table)?);
    let rows = Vec::from_iter(0..table.rows());
    let preparation = Preparation { scale: options.scale, ..Preparation::default() };
    let encoder =
        Encoder { pipeline: preparation.fit(&encoded, &rows, weights.as_deref())?, gram: None };
    let mut data = Examples::new(encoder.pipeline.transform(&encoded, &rows)?, Target::None)?;
    if let Some(weights) = weights {
        data = data.with_weights(weights)?;
    }

    let mut warnings = [table.warnings(), schema.warnings()].concat();
    let Chosen { candidates, position, learner, model, sampled } =
        choose(&data, recipe, &cx.stage("clustering", 0.0, 0.95), &mut warnings)?;
    let assignments = model.predict(data.features(), &cx.stage("assigning", 0.95, 1.0))?;
    let ClusterCandidate { clusters, silhouette, parameters: best, .. } =
        candidates[position].clone();
    warnings.extend_from_slice(model.warnings());
    warnings.extend(discrete_features(&encoder).filter(|_| recipe.is_mixture()));

    let (mut class_counts, mut sizes) = (vec![0; clusters], vec![0.0; clusters]);
    for (row, &cluster) in assignments.classes.iter().enumerate() {
        class_counts[cluster as usize] += 1;
        sizes[cluster as usize] += data.weight(row);
    }
    let (labels, majorities) =
        profile::majorities(&schema, table, &data, &assignments.classes, clusters)?;
    let summary = ClusterSummary {
        data: DataSummary {
            rows: table.rows(),
            target: schema.target().into(),
            classes: (0..clusters).map(|cluster| cluster.to_string()).collect(),
            class_counts,
            columns: summary::columns(&encoder, table, labels),
            features: encoder.width(),
            assumptions: [table.notes(), &summary::pooled_categories(&schema)].concat(),
        },
        model: model.name().into(),
        best,
        clusters,
        criterion: if recipe.is_mixture() { "bic" } else { "silhouette" }.into(),
        silhouette,
        silhouette_rows: sampled,
        centres: profile::centres(&encoder, &model, &sizes),
        sizes,
        majorities,
        candidates,
        seed: cx.seed(),
        warnings,
    };
    let draw = || profile::map(&encoder, &data, &assignments.classes, cx);
    let map = options.insights.then(draw).transpose()?;
    let parameters = Parameters::of(&learner);
    cx.report(1.0);
    let model = ClusterModel { encoder, model, parameters, summary };
    Ok(Clustering { model, assignments, map, seconds: started.elapsed().as_secs_f64() })
}

struct Chosen {
    candidates: Vec<ClusterCandidate>,
    position: usize,
    learner: AnyLearner,
    model: AnyModel,
    /// The number of rows behind the silhouettes.
    sampled: usize,
}

fn choose(
    data: &Examples,
    recipe: &ClusterRecipe,
    cx: &Context,
    warnings: &mut Vec<Warning>,
) -> Result<Chosen> {
    let mut learners = recipe.candidates(data)?;
    let present = (0..data.rows()).filter(|&row| data.weight(row) > 0.0).collect();
    let rows = sample(present, SILHOUETTE_ROWS, cx.seed());
    let judged = data.features().select(&rows);
    let (mut candidates, mut models, mut clusterings) = (Vec::new(), Vec::new(), Vec::new());
    for (at, (parameters, learner)) in learners.iter().enumerate() {
        let [from, to] = [at, at + 1].map(|end| 0.9 * end as f64 / learners.len() as f64);
        let model = learner.fit(data, &cx.part(from, to));
        cx.check()?;
        let description = model.as_ref().map(Predictor::describe).unwrap_or_default();
        let fact = |name: &str| description.fact(name).and_then(Value::as_number);
        clusterings.push(match &model {
            Ok(model) => model.predict(&judged, &cx.silent())?.classes,
            Err(_) => vec![0; rows.len()],
        });
        candidates.push(ClusterCandidate {
            clusters: learner.settings().number(recipe.count_name()) as usize,
            parameters: parameters.clone(),
            silhouette: None,
            inertia: fact("inertia"),
            bic: fact("bic"),
            error: model.as_ref().err().map(Error::to_string),
        });
        models.push(model);
    }
    let weights = Vec::from_iter(rows.iter().map(|&row| data.weight(row)));
    let found = silhouettes(&judged, &weights, &clusterings, cx)?;
    candidates
        .iter_mut()
        .zip(found)
        .for_each(|(candidate, silhouette)| candidate.silhouette = silhouette);

    // One cluster has no silhouette, and loses to any that have one.
    let cost = |at: usize| match &candidates[at] {
        ClusterCandidate { error: Some(_), .. } => f64::INFINITY,
        ClusterCandidate { bic: Some(bic), .. } => *bic,
        ClusterCandidate { silhouette, .. } => silhouette.map_or(2.0, |silhouette| -silhouette),
    };
    let position = (0..candidates.len()).min_by(|&a, &b| cost(a).total_cmp(&cost(b))).unwrap_or(0);
    let model = models.swap_remove(position)?;
    let mut warn = |message: String| warnings.push(Warning::new(WarningKind::Settings, message));
    let mut failed =
        candidates.iter().filter_map(|tried| Some((&tried.parameters, tried.error.as_ref()?)));
    if let Some((parameters, error)) = failed.next() {
        let (count, all) = (failed.count() + 1, candidates.len());
        warn(format!("{count} of {all} candidates failed (the first, {parameters}: {error})"));
    }
    let (count, counts) =
        (candidates[position].clusters, candidates.iter().map(|tried| tried.clusters));
    if counts.clone().max() == Some(count) && counts.min() < Some(count) {
        warn(format!(
            "the best number of clusters, {count}, is the largest tried; more may be better"
        ));
    }
    let learner = learners.swap_remove(position).1;
    Ok(Chosen { candidates, position, learner, model, sampled: rows.len() })
}

/// A Gaussian that holds one value of a 0/1 feature has a density there that only `reg_covar` limits.
fn discrete_features(encoder: &Encoder) -> Option<Warning> {
    let (schema, inputs) = (encoder.schema(), encoder.schema().inputs());
    let discrete = inputs.iter().filter(|(_, span)| schema.kinds[span.start] == Kind::Indicator);
    discrete.clone().next().map(|_| {
        let message = format!(
            "a mixture gains most by splitting rows on categories and 0/1 columns ({}), whatever \
             the numbers say; ignore them, or use kmeans",
            listed(discrete.map(|(name, _)| name.as_str()))
        );
        Warning::new(WarningKind::Data, message)
    })
}
