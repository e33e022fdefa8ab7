//! What the workflows return. Each result serialises to the object that `--json` prints.

use serde::{Deserialize, Serialize};

use super::{Driver, Encoder, Insights, TableModel};
use crate::data::Labels;
use crate::error::ensure;
use crate::evaluate::{Evaluation, Metric, Test};
use crate::learn::Description;
use crate::models::auto::Member;
use crate::models::trees::Rules;
use crate::tune::{Decision, HeldOut, Parameters, Tuning};
use crate::{Prediction, Result, Warning};

/// A table as a workflow reads it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DataSummary {
    /// The number of labelled rows.
    pub rows: usize,
    /// The column to predict.
    pub target: String,
    /// The labels, sorted, then any that only the test table has. A class code is a position in
    /// this list.
    pub classes: Vec<String>,
    /// The number of rows in each class.
    pub class_counts: Vec<usize>,
    /// Every column, with what was done with it.
    pub columns: Vec<ColumnSummary>,
    /// The number of features after preparation.
    pub features: usize,
    /// What was assumed without being asked, a sentence each.
    pub assumptions: Vec<String>,
}

/// One column of a table, or all those of a sparse file.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ColumnSummary {
    /// Its name.
    pub name: String,
    /// Its type or role in a word, such as `number`, `category`, `date`, `text`, `target` or `dropped`.
    pub kind: String,
    /// The number of rows without a value.
    pub missing: usize,
    /// Its range, its categories or why it was dropped, in a few words.
    pub detail: String,
}

/// How a model's scores become a class.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// The class that precision, recall and the threshold concern.
    pub positive: Option<String>,
    /// The positive class is predicted from this probability up, or from this score up if the
    /// model has no probabilities.
    pub threshold: Option<f64>,
    /// The cost of getting a row of each class wrong. Without a threshold, the prediction is the
    /// class of least expected cost.
    pub costs: Option<Vec<f64>>,
    /// With more than two classes, a number for each that was tuned for the metric. The prediction
    /// is the class whose log probability, or else score, is largest with its offset added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub offsets: Option<Vec<f64>>,
}

impl Rule {
    /// As it applies to these classes.
    pub(super) fn decision(&self, classes: &Labels) -> Result<Decision> {
        Ok(match (&self.positive, self.threshold, &self.offsets, &self.costs) {
            (Some(label), Some(at), ..) => {
                Decision::Threshold { positive: classes.code(label)?, at }
            }
            (_, _, Some(offsets), _) => Decision::Offsets(offsets.clone()),
            (.., Some(costs)) if costs.len() > 2 => Decision::LeastCost(costs.clone()),
            _ => Decision::Default,
        })
    }

    /// Decides the classes of a prediction over these classes anew.
    #[doc(hidden)]
    pub fn apply(&self, classes: &Labels, prediction: &mut Prediction) -> Result<()> {
        let fits = prediction.fits(prediction.classes.len(), classes.names().len());
        ensure!(fits, Input, "the predictions do not fit the classes");
        self.decision(classes).map(|decision| decision.apply(prediction))
    }
}

/// How a model was made and how good it is. The model file keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The training table.
    #[serde(flatten)]
    pub data: DataSummary,
    /// The model's name in the catalog.
    pub model: String,
    /// The parameters that the search chose or the user fixed.
    pub best: Parameters,
    /// What tuning went by.
    pub metric: Metric,
    /// How scores become a class.
    pub rule: Rule,
    /// The estimate, from rows that neither tuning nor fitting saw.
    pub evaluation: Option<Evaluation>,
    /// Logistic regression, measured on the same rows.
    pub logistic: Option<SimplerModel>,
    /// The columns that move its answers most, by a quick look at a few training rows.
    #[serde(default)]
    pub drivers: Vec<Driver>,
    /// The seed.
    pub seed: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

/// A simpler model's result beside the trained one's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SimplerModel {
    /// Its value of each metric.
    pub metrics: std::collections::BTreeMap<Metric, Option<f64>>,
    /// The p-value of the difference in the tuning metric.
    pub p_value: Option<f64>,
    /// A sentence that says so, if it does as well as the trained model.
    pub verdict: Option<String>,
}

/// The result of [`train`](super::train).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Training {
    /// The model, fitted on all rows. It serialises as its [`Summary`].
    #[serde(flatten)]
    pub model: TableModel,
    /// The search that chose its parameters, if there was a choice. Its scores are optimistic.
    pub search: Option<Tuning>,
    /// The models that `auto` tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
    /// The predictions behind the estimate, by row of the test table or else of the data.
    #[serde(skip)]
    pub held_out: Option<HeldOut>,
    /// What a report shows, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insights: Option<Insights>,
    /// The time that it all took.
    pub seconds: f64,
}

/// The result of [`TableModel::predict`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Predictions {
    /// A row for each row of the table, with the classes decided by the model's rule.
    pub prediction: Prediction,
    /// What the user should know, such as categories that training never saw.
    pub warnings: Vec<Warning>,
}

/// The result of [`TableModel::evaluate`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Assessment {
    /// The number of labelled rows.
    pub rows: usize,
    /// The column that was predicted.
    pub target: String,
    /// The model's labels, then any that only this table has.
    pub classes: Vec<String>,
    /// The model's name in the catalog.
    pub model: String,
    /// Its parameters.
    pub best: Parameters,
    /// How scores became a class.
    pub rule: Rule,
    /// How it did.
    pub evaluation: Evaluation,
    /// The seed.
    pub seed: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The predictions, by row of the table.
    #[serde(skip)]
    pub held_out: HeldOut,
    /// What a report shows, if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub insights: Option<Insights>,
}

/// The result of [`TableModel::inspect`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ModelInspection {
    /// How the model was made and how good it is.
    #[serde(flatten)]
    pub summary: Summary,
    /// Every parameter, chosen or not.
    pub parameters: Parameters,
    /// The names of the prepared features, which index a linear model's weights.
    pub feature_names: Vec<String>,
    /// What the model tells about itself. Support rows count from 0 among the table's rows.
    pub description: Description,
    /// A single tree's rules, with the names of its columns, categories and classes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rules: Option<Rules>,
    /// The adaptive SVM's weights by column, with the largest share of the distance first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub column_weights: Vec<ColumnWeight>,
    /// The models that `auto` tried.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub members: Vec<Member>,
}

/// How much a column counts in the adaptive SVM's kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnWeight {
    /// Its name.
    pub column: String,
    /// The largest weight among its features. The largest of all is 1.
    pub weight: f64,
    /// Its features' share of the mean squared distance between training rows.
    pub share: f64,
}

/// The result of [`inspect`](super::inspect).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DataInspection {
    /// The table as training would read it.
    #[serde(flatten)]
    pub data: DataSummary,
    /// What training would warn of.
    pub warnings: Vec<Warning>,
}

/// The result of [`compare`](super::compare).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The table.
    #[serde(flatten)]
    pub data: DataSummary,
    /// What the models are ranked by.
    pub metric: Metric,
    /// The class that precision, recall and thresholds concern.
    pub positive: Option<String>,
    /// The models, best first, with those that failed last.
    pub models: Vec<Standing>,
    /// Whether the best is significantly better than every other, at the 5% level.
    pub significant: bool,
    /// The same in a plain sentence.
    pub verdict: String,
    /// The seed.
    pub seed: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The best model, refitted on all rows, if that was asked for and it is in the catalog.
    #[serde(skip)]
    pub winner: Option<Training>,
    /// The preparation fitted on all rows, with which to refit an outside estimator.
    #[serde(skip)]
    pub encoder: Encoder,
    /// If an outside estimator won and was to be refitted, the rule that it was measured under,
    /// tuned on all rows.
    #[doc(hidden)]
    #[serde(skip)]
    pub outside_rule: Option<Rule>,
    /// The time that it all took.
    pub seconds: f64,
}

/// One model's place in a [`Comparison`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Standing {
    /// Its name, with the settings that were given.
    pub name: String,
    /// Its position among the contenders as they were given.
    #[serde(skip)]
    pub contender: usize,
    /// The parameters that tuning chose most often.
    pub best: Parameters,
    /// How it did, unless it failed.
    pub evaluation: Option<Evaluation>,
    /// Why it failed.
    pub error: Option<String>,
    /// The best model minus this one, before any correction for the number of models.
    pub test: Option<Test>,
    /// That test's p-value after Holm's correction over every pair of models.
    pub p_value: Option<f64>,
    /// The time to tune, fit and predict on all splits.
    pub seconds: f64,
    /// The predictions behind the estimate.
    #[serde(skip)]
    pub held_out: Option<HeldOut>,
}
