//! A model that reads tables, and its file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::drift::Profile;
use super::job::{check_threshold, scoring};
use super::rows::{LabelledRows, RoleColumns};
use super::sketch::RowSketch;
use super::{
    Assessment, ColumnWeight, DriftMonitor, Encoder, ModelInspection, Options, Predictions, Rule,
    Summary, Threshold, insights,
};
use crate::catalog::AnyModel;
use crate::compute::Order;
use crate::data::date::shown;
use crate::data::{Encoded, Role, Table};
use crate::error::ensure;
use crate::evaluate::{Evaluation, Scoring};
use crate::learn::{Description, Stored};
use crate::models::auto::{AutoModel, Member, Part};
use crate::models::trees::TreeModel;
use crate::store::{decode, encode, read_file, write_atomically};
use crate::tune::{Decision, HeldOut, Parameters, widen};
use crate::{Context, Error, Features, Prediction, Predictor, Result};

const KIND: &str = "table";

/// A fitted model with its columns, preparation, labels, decision rule and evaluation.
#[derive(Clone)]
pub struct TableModel {
    pub(super) encoder: Encoder,
    pub(super) model: AnyModel,
    pub(super) parameters: Parameters,
    pub(super) summary: Summary,
    /// Where the training table had rows without a label, if the model names its rows.
    pub(super) gaps: Vec<usize>,
    /// Of the training rows. Files of format 1 have none.
    pub(super) sketch: Option<RowSketch>,
    /// Made-up rows like the training rows, against which answers are explained.
    pub(super) background: Option<Arc<Encoded>>,
    /// The training columns' distributions, which new rows are compared with.
    pub(super) profile: Option<Arc<Profile>>,
}

/// As its [`Summary`].
impl Serialize for TableModel {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.summary.serialize(serializer)
    }
}

impl fmt::Debug for TableModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TableModel").field("summary", &self.summary).finish_non_exhaustive()
    }
}

impl TableModel {
    /// How it was made and how good it is.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// The labels that it predicts, in the order of their codes.
    pub fn classes(&self) -> &[String] {
        self.encoder.schema().classes().names()
    }

    /// What turns a table into its features.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// The model of those features, without the decision rule.
    pub fn model(&self) -> &AnyModel {
        &self.model
    }

    /// Predicts every row, and warns of columns in which the rows are unlike the training rows. Of
    /// the options it reads `strict`, `threshold` and `positive`.
    pub fn predict(&self, table: &Table, options: &Options, cx: &Context) -> Result<Predictions> {
        let mut monitor = DriftMonitor::default();
        let mut found = self.predict_batch(table, &mut monitor, options, cx)?;
        found.warnings.extend(monitor.warnings(options.strict)?);
        Ok(found)
    }

    /// Like [`Self::predict`] for one batch of a stream. It counts the rows in `monitor`, which
    /// then has the warnings of drift for all batches.
    pub fn predict_batch(
        &self,
        table: &Table,
        monitor: &mut DriftMonitor,
        options: &Options,
        cx: &Context,
    ) -> Result<Predictions> {
        let (_, decision) = self.rule(options)?;
        let (features, unseen) = match &self.profile {
            None => self.encoder.features(table, options.strict)?,
            Some(profile) => {
                let rows = self.encoder.pipeline.encode(table, options.strict)?;
                monitor.add(profile, table.title(), &rows);
                (self.encoder.transform(table, &rows)?, rows.warnings().to_vec())
            }
        };
        let prediction = self.decide(&features, &decision, options, cx)?;
        Ok(Predictions { prediction, warnings: [table.warnings(), &unseen].concat() })
    }

    /// The code of the class that the options' `positive` names, or else of the model's own.
    pub fn positive_class(&self, options: &Options) -> Result<u32> {
        let unnamed =
            || Error::Parameter("there are many classes; name one with --positive".into());
        self.scoring(self.classes().len(), options)?.positive().ok_or_else(unnamed)
    }

    /// Measures the model on a table's labelled rows. Beside the options of [`Self::predict`] it
    /// reads `target`, `weight`, `group`, `metric`, `insights` and `costs`, which change what is
    /// reported and not what is predicted.
    pub fn evaluate(&self, table: &Table, options: &Options, cx: &Context) -> Result<Assessment> {
        let (rule, decision) = self.rule(options)?;
        let (target, weight) = (options.target.as_deref(), options.weight.as_deref());
        let named = RoleColumns { target, weight, group: options.group.as_deref() };
        let rows = LabelledRows::new(self.encoder.schema(), table, named, options.strict)?;
        let mut monitor = DriftMonitor::default();
        self.profile.iter().for_each(|profile| monitor.add(profile, table.title(), &rows.encoded));
        let drift = monitor.warnings(options.strict)?;
        let scoring = self.scoring(rows.classes.len(), options)?;
        let features = self.encoder.transform(&rows.table, &rows.encoded)?;
        let share = if options.insights { 0.3 } else { 1.0 };
        let predicting = cx.stage("predicting", 0.0, share);
        let mut prediction = self.decide(&features, &decision, options, &predicting)?;
        widen(&mut prediction, self.classes().len(), rows.classes.len());
        let answers = rows.labels.answers(&scoring, &rows.all(), &prediction)?;
        let evaluation = Evaluation::of_test_set("test", &answers, cx)?;

        let (splits, truth) = (vec![0; rows.count()], rows.labels.codes.clone());
        let held_out = HeldOut { rows: rows.positions.clone(), splits, truth, prediction };
        let explain = || {
            let has_probabilities = held_out.prediction.probabilities.is_some();
            let by = (insights::smooth_metric(options.metric, has_probabilities), &scoring);
            let cx = cx.stage("explaining", share, 1.0);
            insights::of_assessment(self, &decision, &rows, by, &held_out, &cx)
        };
        let insights = options.insights.then(explain).transpose()?;
        let seen = self.sketch.as_ref().and_then(|sketch| sketch.warning(&rows));
        Ok(Assessment {
            rows: rows.count(),
            target: self.summary.data.target.clone(),
            classes: rows.classes,
            model: self.summary.model.clone(),
            best: self.summary.best.clone(),
            rule,
            evaluation,
            seed: cx.seed(),
            warnings: rows.warnings.into_iter().chain(seen).chain(drift).collect(),
            held_out,
            insights,
        })
    }

    /// Checks that the model takes the features and gives the classes that its columns say.
    #[doc(hidden)]
    pub fn check_shape(&self) -> Result<()> {
        let zeros = |width: usize| Features::dense(vec![0.0; width], width);
        let row = match self.encoder.gram.is_some() {
            true => zeros(self.encoder.width())?.into_gram(),
            false => {
                let scaled = zeros(self.encoder.pipeline.scaled().width())?;
                zeros(self.encoder.width())?.with_scaled(Some(scaled))
            }
        };
        self.decide(&row, &Decision::Default, &Options::default(), &Context::new()).map(drop)
    }

    /// All that the model can tell about itself.
    pub fn inspect(&self) -> ModelInspection {
        let feature_names = self.encoder.feature_names();
        let rules = self.model.downcast::<TreeModel>().and_then(|tree| {
            let categories = self.encoder.pipeline.categories();
            let as_moment = |column: &str, days| self.as_moment(column, days);
            tree.rules_in_units(&feature_names, &categories, self.classes(), as_moment)
        });
        let description = self.model.describe();
        ModelInspection {
            column_weights: self.column_weights(&description),
            members: self.members(),
            summary: self.summary.clone(),
            parameters: self.parameters.clone(),
            feature_names,
            description,
            rules,
        }
    }

    pub(super) fn members(&self) -> Vec<Member> {
        self.model.downcast::<AutoModel>().map_or(Vec::new(), |blend| blend.members().into())
    }

    /// Those of the adaptive SVM, whether it is the model or a member.
    fn column_weights(&self, description: &Description) -> Vec<ColumnWeight> {
        let mut parts = self.model.downcast::<AutoModel>().into_iter().flat_map(AutoModel::parts);
        let member = parts.find(|(_, part)| matches!(part, Part::Svm(_)));
        let of_member = member.map(|(_, part)| part.predictor().describe());
        let description = of_member.as_ref().unwrap_or(description);
        let arrays = ["feature_weights", "distance_shares"].map(|name| description.array(name));
        let [Some(weights), Some(shares)] = arrays else { return Vec::new() };
        let features = weights.values.iter().zip(&shares.values);
        let mut by_column = BTreeMap::<String, (f64, f64)>::new();
        for (column, (&weight, share)) in
            self.encoder.pipeline.scaled().feature_columns().into_iter().zip(features)
        {
            let sums = by_column.entry(column).or_default();
            *sums = (sums.0.max(weight), sums.1 + share);
        }
        let columns = by_column.into_iter();
        let mut columns = Vec::from_iter(columns.map(|(column, (weight, share))| ColumnWeight {
            column,
            weight,
            share,
        }));
        columns.order_by(|a, b| b.share.total_cmp(&a.share));
        columns
    }

    /// A number of `days` as a date or a time, if that is what the column holds.
    fn as_moment(&self, column: &str, days: f64) -> Option<String> {
        match self.encoder.schema().fields().iter().find(|field| field.name == column)?.role {
            Role::Time => Some(shown(days, true)),
            Role::Date { .. } if days.fract() == 0.0 => Some(shown(days, false)),
            Role::Date { .. } => Some(format!("{} {}", shown(days, false), shown(days, true))),
            _ => None,
        }
    }

    pub(super) fn scoring(&self, classes: usize, options: &Options) -> Result<Scoring> {
        let (schema, rule) = (self.encoder.schema(), &self.summary.rule);
        let positive =
            rule.positive.as_ref().map(|label| schema.classes().code(label)).transpose()?;
        scoring(schema.classes(), classes, options, positive, rule.costs.as_deref())
    }

    /// The stored rule, or the options' threshold in its place.
    pub(super) fn rule(&self, options: &Options) -> Result<(Rule, Decision)> {
        let (classes, mut rule) = (self.classes(), self.summary.rule.clone());
        let named = self.scoring(classes.len(), options)?.positive();
        match options.threshold {
            None => {}
            Some(given @ Threshold::At(at)) => {
                given.check()?;
                let count = classes.len();
                ensure!(
                    count == 2,
                    Parameter,
                    "a threshold divides two classes, but there are {count}"
                );
                rule.positive = named.map(|code| classes[code as usize].clone());
                rule.threshold = Some(at);
            }
            Some(_) => {
                let reason = "a threshold is tuned in training, on validation rows";
                return Err(Error::Parameter(format!("{reason}; a saved model takes a number")));
            }
        }
        let decision = rule.decision(self.encoder.schema().classes())?;
        Ok((rule, decision))
    }

    pub(super) fn decide(
        &self,
        features: &Features,
        decision: &Decision,
        options: &Options,
        cx: &Context,
    ) -> Result<Prediction> {
        let mut prediction = self.model.predict(features, cx)?;
        let fits = prediction.fits(features.rows(), self.classes().len());
        ensure!(fits, Model, "its model and its labels do not agree");
        if prediction.probabilities.is_some() {
            check_threshold(options.threshold)?;
        }
        decision.apply(&mut prediction);
        Ok(prediction)
    }

    /// The model as bytes that [`Self::from_bytes`] reads, in this and every later version.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut record = self.model.to_record()?;
        record.put_part("preparation", self.encoder.to_record()?);
        record.put("parameters", &self.parameters);
        record.put("summary", &self.summary);
        if !self.gaps.is_empty() {
            record.put("gaps", &self.gaps);
        }
        if let Some(sketch) = &self.sketch {
            record.put_part("sketch", sketch.to_record()?);
        }
        if let Some(background) = &self.background {
            record.put_part("background", background.to_record());
        }
        if let Some(profile) = &self.profile {
            record.put("profile", &**profile);
        }
        encode(KIND, record)
    }

    /// Reads a model. It runs no code from the bytes, and checks all that it reads.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let mut record = decode(KIND, bytes)?;
        let sketch = record.fields.contains_key("sketch").then(|| record.take_part("sketch"));
        let encoder = Encoder::from_record(record.take_part("preparation")?)?;
        let background =
            record.fields.contains_key("background").then(|| record.take_part("background"));
        let background = background.map(|part| encoder.pipeline.load_rows(part?)).transpose()?;
        let profile: Option<Profile> = record.take("profile")?;
        let fits = profile.as_ref().is_none_or(|profile| profile.fits(encoder.schema()))
            && background.as_ref().is_none_or(super::explain::is_background);
        ensure!(fits, Model, "its summary of the training rows does not fit its columns");
        let model = Self {
            background: background.map(Arc::new),
            profile: profile.map(Arc::new),
            sketch: sketch.transpose()?.map(RowSketch::from_record).transpose()?,
            encoder,
            parameters: record.take("parameters")?,
            summary: record.take("summary")?,
            gaps: record.take::<Option<_>>("gaps")?.unwrap_or_default(),
            model: AnyModel::from_record(record)?,
        };
        let (Summary { data, rule, evaluation, .. }, classes) = (&model.summary, model.classes());
        let labelled = classes.len() >= 2 && data.classes.starts_with(classes);
        let counted = data.class_counts.len() == data.classes.len();
        ensure!(labelled && counted, Model, "its summary and its labels do not agree");
        let decidable = rule.costs.as_ref().is_none_or(|costs| costs.len() == classes.len())
            && rule.offsets.as_ref().is_none_or(|all| all.len() == classes.len() && all.len() > 2)
            && (rule.threshold.is_none() || (classes.len() == 2 && rule.positive.is_some()))
            && model.rule(&Options::default()).is_ok();
        ensure!(decidable, Model, "its decision rule does not fit its classes");
        evaluation.iter().try_for_each(|evaluation| evaluation.check(data.classes.len()))?;
        Ok(model)
    }

    /// Whether a file that starts with these bytes, 32 or more, is meant to be a model.
    #[doc(hidden)]
    pub fn is_model(start: &[u8]) -> bool {
        start.get(8..).is_some_and(|header| header.starts_with(b"{\"__metadata__\""))
    }

    /// Writes the model's file. Any file that is there stays whole until the new one is.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let bytes = self.to_bytes()?;
        write_atomically(path.as_ref(), |file| file.write_all(&bytes))
    }

    /// Reads a model's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref(), Self::from_bytes)
    }
}
