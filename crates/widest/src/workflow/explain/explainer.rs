//! Shapley values of a model, term by term.
//!
//! A blend's log odds are a weighted sum of its members', and so are their Shapley values. Each
//! member is therefore explained by the best method that there is for it.

use std::sync::Mutex;

use super::sampled::{MOST_EXACT_COLUMNS, Mixtures};
use super::trees::TreeExplainer;
use super::{Unit, background};
use crate::catalog::AnyModel;
use crate::compute::lock;
use crate::data::Encoded;
use crate::error::ensure;
use crate::models::auto::{AutoModel, Part};
use crate::models::boosting::BoostingModel;
use crate::models::linear::LinearModel;
use crate::models::trees::TreeModel;
use crate::models::trees::tree::Tree;
use crate::prepare::Pipeline;
use crate::{Context, Error, Features, Matrix, Prediction, Predictor, Result};

/// Sampling takes as many background rows as give about this many mixtures for a row, and this many
/// at least. A narrow table reaches that number by several orders for each background row.
const MIXTURES: usize = 4_000;
const LEAST_SAMPLED_ROWS: usize = 8;

/// One term of the answer.
struct Term<'a> {
    factor: f64,
    model: &'a dyn Predictor,
    pipeline: &'a Pipeline,
    background: Encoded,
    of_background: Prediction,
    method: Method<'a>,
}

enum Method<'a> {
    /// The weights by output, each feature's mean over the background, and each feature's column.
    Linear {
        weights: Matrix,
        means: Vec<f64>,
        columns: Vec<usize>,
    },
    /// With the factor on the sum of the leaves.
    Trees(TreeExplainer<'a>, f64),
    Sampled,
}

/// What a term's model is made of, where that gives an exact method.
enum Structure<'a> {
    Linear,
    Trees(&'a [Tree], f64),
    Other,
}

pub(super) struct Explainer<'a> {
    terms: Vec<Term<'a>>,
    unit: Unit,
}

fn all_features(pipeline: &Pipeline, rows: &Encoded) -> Result<Features<'static>> {
    pipeline.transform(rows, &Vec::from_iter(0..rows.rows()))
}

impl<'a> Explainer<'a> {
    pub(super) fn new(
        model: &'a AnyModel,
        pipeline: &'a Pipeline,
        background: &Encoded,
        unit: Unit,
        cx: &Context,
    ) -> Result<Self> {
        let term = |factor, model, pipeline, structure| {
            Term::new(factor, model, pipeline, structure, background, cx)
        };
        if let Some(blend) = model.downcast::<AutoModel>() {
            let terms = blend.parts().iter().map(|(factor, part)| {
                let (pipeline, structure) = match part {
                    Part::Boosting(trees) => (pipeline, Structure::Trees(trees.trees(), 1.0)),
                    Part::Logistic(_) => (pipeline.scaled(), Structure::Linear),
                    Part::Svm(_) | Part::Network(_) => (pipeline.scaled(), Structure::Other),
                };
                term(*factor, part.predictor(), pipeline, structure)
            });
            return Ok(Self { terms: terms.collect::<Result<_>>()?, unit });
        }
        let structure = if let Some(boosted) = model.downcast::<BoostingModel>() {
            Structure::Trees(boosted.trees(), 1.0)
        } else if let Some(forest) = model.downcast::<TreeModel>() {
            Structure::Trees(forest.trees(), 1.0 / forest.trees().len() as f64)
        } else if model.downcast::<LinearModel>().is_some() {
            Structure::Linear
        } else {
            Structure::Other
        };
        Ok(Self { terms: vec![term(1.0, model, pipeline, structure)?], unit })
    }

    /// Whether nothing is sampled among so many columns.
    pub(super) fn is_exact(&self, columns: usize) -> bool {
        let is_sampled = |term: &Term| matches!(term.method, Method::Sampled);
        columns <= MOST_EXACT_COLUMNS || !self.terms.iter().any(is_sampled)
    }

    /// The answer for a class where nothing is known of a row.
    pub(super) fn base(&self, class: u32) -> f64 {
        let of_term = |term: &Term| {
            let answers = self.unit.answers(&term.of_background, |_| class);
            term.factor * answers.iter().sum::<f64>() / answers.len() as f64
        };
        self.terms.iter().map(of_term).sum()
    }

    /// Each column's contribution to each row's answer for its class. The features that training
    /// lacked, if `table` has any, are the last of the `columns`.
    pub(super) fn contributions(
        &self,
        table: &Encoded,
        classes: &[u32],
        columns: usize,
        cx: &Context,
    ) -> Result<Matrix> {
        let mut column_of = table.schema.input_of_features();
        column_of.resize(table.width, columns - 1);
        let mut sums = Matrix::zeros(table.rows(), columns);
        for (at, term) in self.terms.iter().enumerate() {
            let features = all_features(term.pipeline, table)?;
            let quiet = cx.silent();
            let own =
                self.unit.answers(&term.model.predict(&features, &quiet)?, |row| classes[row]);
            let mixtures = Mixtures {
                table,
                background: &term.background,
                column_of: &column_of,
                is_exact: columns <= MOST_EXACT_COLUMNS,
                orders: (MIXTURES / (2 * columns * background::ROWS)).max(1),
                seed: cx.seed(),
            };
            let add = |row: usize, sums: &mut [f64]| {
                let class = classes[row];
                let (output, sign) = self.unit.output(&term.of_background, class);
                let factor = sign * term.factor;
                match &term.method {
                    Method::Linear { weights, means, columns } => {
                        let weights = weights.row(output);
                        for ((weight, mean), &column) in weights.iter().zip(means).zip(columns) {
                            sums[column] -= factor * weight * mean;
                        }
                        features.row(row).for_each_nonzero(|feature, value| {
                            if let Some(&column) = columns.get(feature) {
                                sums[column] += factor * weights[feature] * value;
                            }
                        });
                    }
                    Method::Trees(trees, scale) => {
                        trees.add(features.row(row), output as u32, factor * scale, sums);
                    }
                    Method::Sampled => {
                        let answers = |rows: &Encoded| {
                            let said =
                                term.model.predict(&all_features(term.pipeline, rows)?, &quiet)?;
                            Ok(self.unit.answers(&said, |_| class))
                        };
                        let of_background = self.unit.answers(&term.of_background, |_| class);
                        mixtures.add(
                            row,
                            (own[row], &of_background),
                            &answers,
                            term.factor,
                            sums,
                        )?;
                    }
                }
                Ok(())
            };
            let rows = Vec::from_iter(sums.values_mut().chunks_mut(columns).map(Mutex::new));
            cx.run_jobs(rows.len(), usize::MAX, |row| {
                cx.report((at as f64 + row as f64 / rows.len() as f64) / self.terms.len() as f64);
                add(row, &mut lock(&rows[row]))
            })?;
        }
        Ok(sums)
    }
}

impl<'a> Term<'a> {
    fn new(
        factor: f64,
        model: &'a dyn Predictor,
        pipeline: &'a Pipeline,
        structure: Structure<'a>,
        background: &Encoded,
        cx: &Context,
    ) -> Result<Self> {
        let columns = pipeline.feature_inputs();
        let is_exact = columns.is_some() && !matches!(structure, Structure::Other);
        let background = if is_exact { background.clone() } else { affordable(background) };
        let features = all_features(pipeline, &background)?;
        // This also checks that the model reads as many features as there are.
        let of_background = model.predict(&features, &cx.silent())?;
        let method = match (structure, columns) {
            (Structure::Trees(trees, scale), Some(columns)) => {
                let reads_more = trees.iter().any(|tree| tree.highest_feature() >= columns.len());
                ensure!(!reads_more, Model, "its trees and its columns do not agree");
                Method::Trees(TreeExplainer::new(trees, &features, columns), scale)
            }
            (Structure::Linear, Some(columns)) => {
                let description = model.describe();
                let values =
                    description.array("weights").map_or(Vec::new(), |all| all.values.clone());
                let weights = Matrix::new(of_background.scores.columns(), columns.len(), values);
                let mut means = vec![0.0; columns.len()];
                for row in 0..features.rows() {
                    let share = 1.0 / features.rows() as f64;
                    features.row(row).for_each_nonzero(|feature, x| means[feature] += share * x);
                }
                Method::Linear { weights: weights.map_err(Error::in_model)?, means, columns }
            }
            _ => Method::Sampled,
        };
        Ok(Self { factor, model, pipeline, background, of_background, method })
    }
}

/// Of a wide table, evenly spaced background rows.
fn affordable(background: &Encoded) -> Encoded {
    let rows = background.rows();
    let count = (MIXTURES / (2 * differing_columns(background))).max(LEAST_SAMPLED_ROWS).min(rows);
    background.select(&Vec::from_iter((0..count).map(|at| at * rows / count)))
}

/// About how many columns two rows differ in: no more than there are, nor than they have values.
pub(super) fn differing_columns(table: &Encoded) -> usize {
    let mut values = 0;
    (0..table.rows()).for_each(|row| table.row(row).for_each_nonzero(|_, _| values += 1));
    let columns = table.schema.input_of_features().last().map_or(1, |last| last + 1);
    columns.min(2 * values / table.rows()).max(1)
}
