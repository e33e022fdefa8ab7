//! A fitted blend.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::learn::{Description, Record, Stored, Validation};
use crate::models::adaptive::AdaptiveModel;
use crate::models::boosting::BoostingModel;
use crate::models::linear::LinearModel;
use crate::models::neural::MlpModel;
use crate::models::shared::loss::probabilities;
use crate::{
    Context, Error, Features, Matrix, Prediction, Predictor, Result, Warning, WarningKind,
};

/// A fitted [`Auto`](super::Auto). Its scores are log odds: a weighted sum of its members'.
#[derive(Clone, Debug)]
pub struct AutoModel {
    /// The members that have weight, each with the factor on its scores.
    parts: Vec<(f64, Part)>,
    members: Vec<Member>,
    log_loss: Option<f64>,
    /// It is not stored.
    validation: Option<Validation>,
    warnings: Vec<Warning>,
}

/// How one of the models that were tried did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Member {
    /// The model's name in the catalog, and for boosted trees their style.
    pub name: String,
    /// Its own log loss in validation. It was tuned on the same rows, so this is no estimate.
    pub log_loss: Option<f64>,
    /// Its share of the blend. A member without any is not stored.
    pub weight: f64,
    /// The time that it took, some of it beside other members. A model file does not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Whether its validation came from a checkpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub resumed: bool,
}

impl Member {
    pub(super) fn new(name: &str, log_loss: Option<f64>, time: Duration) -> Self {
        let seconds = Some(time.as_secs_f64());
        Self { name: name.into(), log_loss, weight: 0.0, seconds, resumed: false }
    }
}

/// A member's model.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Part {
    Boosting(Box<BoostingModel>),
    Svm(Box<AdaptiveModel>),
    Logistic(Box<LinearModel>),
    Network(Box<MlpModel>),
}

impl Part {
    pub(crate) fn predictor(&self) -> &dyn Predictor {
        match self {
            Self::Boosting(model) => &**model,
            Self::Svm(model) => &**model,
            Self::Logistic(model) => &**model,
            Self::Network(model) => &**model,
        }
    }

    /// The form of the features that it reads.
    pub(crate) fn features<'f, 'a>(&self, features: &'f Features<'a>) -> &'f Features<'a> {
        if matches!(self, Self::Boosting(_)) { features } else { features.scaled() }
    }

    fn to_record(&self, factor: f64) -> Result<Record> {
        let (name, model) = match self {
            Self::Boosting(model) => ("boosting", model.to_record()),
            Self::Svm(model) => ("adaptive-svm", model.to_record()),
            Self::Logistic(model) => ("logistic", model.to_record()),
            Self::Network(model) => ("mlp", model.to_record()),
        };
        let mut record = Record::default();
        record.put("name", name);
        record.put("factor", factor);
        record.put_part("model", model?);
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<(f64, Self)> {
        let model = record.take_part("model")?;
        let part = match record.take::<String>("name")?.as_str() {
            "boosting" => Self::Boosting(BoostingModel::from_record(model)?.into()),
            "adaptive-svm" => Self::Svm(AdaptiveModel::from_record(model)?.into()),
            "logistic" => Self::Logistic(LinearModel::from_record(model)?.into()),
            "mlp" => Self::Network(MlpModel::from_record(model)?.into()),
            name => return Err(Error::Model(format!("its member '{name}' needs a newer widest"))),
        };
        let factor: f64 = record.take("factor")?;
        ensure!(factor > 0.0 && factor < 1e3, Model, "the weight of a member is out of range");
        Ok((factor, part))
    }
}

impl AutoModel {
    pub(super) fn new(
        parts: Vec<(f64, Part)>,
        members: Vec<Member>,
        validated: Option<(f64, Validation)>,
        mut warnings: Vec<Warning>,
    ) -> Self {
        // A member's settings are not the user's, and validation has judged it as it is.
        let of_parts = parts.iter().flat_map(|(_, part)| part.predictor().warnings());
        warnings.extend(of_parts.filter(|warning| warning.kind == WarningKind::Data).cloned());
        let (log_loss, validation) = validated.unzip();
        Self { parts, members, log_loss, validation, warnings }
    }

    /// Every model that was tried.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// The stored members, each with the factor on its scores.
    #[doc(hidden)]
    pub fn parts(&self) -> &[(f64, Part)] {
        &self.parts
    }

    pub(super) fn prediction(scores: Matrix, cx: &Context) -> Prediction {
        let probabilities = Some(probabilities(cx.simd, &scores));
        Prediction { probabilities, ..Prediction::decide(scores, None) }
    }
}

impl Predictor for AutoModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        let mut sums: Option<Matrix> = None;
        for (at, (factor, part)) in self.parts.iter().enumerate() {
            let share = |at: usize| at as f64 / self.parts.len() as f64;
            let cx = cx.part(share(at), share(at + 1));
            let scores = part.predictor().predict(part.features(features), &cx)?.scores;
            let sums = sums.get_or_insert_with(|| Matrix::zeros(scores.rows(), scores.columns()));
            ensure!(sums.columns() == scores.columns(), Model, "its members' classes do not agree");
            let pairs = sums.values_mut().iter_mut().zip(scores.values());
            pairs.for_each(|(sum, score)| *sum += factor * score);
        }
        Ok(Self::prediction(sums.unwrap_or_default(), cx))
    }

    fn describe(&self) -> Description {
        let mut description = Description::default();
        description.add_fact("members", self.parts.len());
        self.log_loss.iter().for_each(|&loss| description.add_fact("validation_loss", loss));
        let sharpness: f64 = self.parts.iter().map(|(factor, _)| factor).sum();
        description.add_fact("temperature", sharpness.recip());
        description
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    fn validation(&self) -> Option<&Validation> {
        self.validation.as_ref()
    }
}

impl Stored for AutoModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        // The same data must give the same file, however long the fit took.
        let timeless = |member: &Member| Member { seconds: None, resumed: false, ..member.clone() };
        record.put("members", Vec::from_iter(self.members.iter().map(timeless)));
        record.put("log_loss", self.log_loss);
        record.put("warnings", &self.warnings);
        record
            .put_list("parts", self.parts.iter().map(|(factor, part)| part.to_record(*factor)))?;
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let parts = record.take_list("parts", Part::from_record)?;
        ensure!(!parts.is_empty(), Model, "its blend has no members");
        Ok(Self {
            parts,
            members: record.take("members")?,
            log_loss: record.take("log_loss")?,
            validation: None,
            warnings: record.take("warnings")?,
        })
    }
}
