//! Type erasure for learners and models.

use std::any::Any;
use std::sync::Arc;

use super::Listed;
use crate::learn::{
    Axis, Description, Record, Report, Settings, Stored, Sweep, Validation, refit_each,
};
use crate::{Context, Error, Examples, Features, Learner, Prediction, Predictor, Result, Warning};

/// Any learner of the catalog.
pub struct AnyLearner(Box<dyn ErasedLearner>);

/// Any model of the catalog. Clones share the model.
#[derive(Clone)]
pub struct AnyModel {
    name: &'static str,
    model: Arc<dyn ErasedModel>,
}

trait ErasedLearner: Any + Send + Sync {
    fn name(&self) -> &'static str;
    fn boxed(&self) -> Box<dyn ErasedLearner>;
    fn settings(&self) -> &Settings;
    fn settings_mut(&mut self) -> &mut Settings;
    fn fit(&self, data: &Examples, cx: &Context) -> Result<AnyModel>;
    fn default_grid(&self, data: &Examples) -> Vec<Axis>;
    fn has_probabilities(&self) -> bool;
    fn warn_if_slow(&self, sample: &Examples, rows: usize, cx: &Context);
    fn least_memory(&self, rows: usize, classes: usize) -> usize;
    fn takes_raw_features(&self) -> bool;
    fn takes_scaled_features_too(&self) -> bool;
    fn validates_itself(&self) -> bool;
    fn prefers_full_preparation(&self) -> bool;
    fn shares_work_with(&self, other: &AnyLearner) -> bool;
    fn sweep(&self, request: &Sweep<AnyLearner>, cx: &Context, report: Report) -> Result<()>;
}

impl<L: Listed> ErasedLearner for L {
    fn name(&self) -> &'static str {
        L::NAME
    }

    fn boxed(&self) -> Box<dyn ErasedLearner> {
        Box::new(self.clone())
    }

    fn settings(&self) -> &Settings {
        Learner::settings(self)
    }

    fn settings_mut(&mut self) -> &mut Settings {
        Learner::settings_mut(self)
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<AnyModel> {
        Learner::fit(self, data, cx).map(AnyModel::new::<L>)
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        Learner::default_grid(self, data)
    }

    fn has_probabilities(&self) -> bool {
        Learner::has_probabilities(self)
    }

    fn warn_if_slow(&self, sample: &Examples, rows: usize, cx: &Context) {
        Learner::warn_if_slow(self, sample, rows, cx);
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        Learner::least_memory(self, rows, classes)
    }

    fn takes_raw_features(&self) -> bool {
        Learner::takes_raw_features(self)
    }

    fn prefers_full_preparation(&self) -> bool {
        Learner::prefers_full_preparation(self)
    }

    fn takes_scaled_features_too(&self) -> bool {
        Learner::takes_scaled_features_too(self)
    }

    fn validates_itself(&self) -> bool {
        Learner::validates_itself(self)
    }

    fn shares_work_with(&self, other: &AnyLearner) -> bool {
        let other = (&*other.0 as &dyn Any).downcast_ref();
        other.is_some_and(|other| Learner::shares_work_with(self, other))
    }

    fn sweep(&self, request: &Sweep<AnyLearner>, cx: &Context, report: Report) -> Result<()> {
        let typed =
            request.candidates.iter().map(|any| (&*any.0 as &dyn Any).downcast_ref().cloned());
        match typed.collect::<Option<Vec<L>>>() {
            Some(typed) => <L as Learner>::sweep(&request.with_candidates(&typed), cx, report),
            None => refit_each(request, cx, report),
        }
    }
}

impl AnyLearner {
    pub(super) fn new(learner: impl Listed) -> Self {
        Self(Box::new(learner))
    }

    /// The model's name in the catalog.
    pub fn name(&self) -> &'static str {
        self.0.name()
    }

    pub(crate) fn downcast_mut<L: Learner + 'static>(&mut self) -> Option<&mut L> {
        (&mut *self.0 as &mut dyn Any).downcast_mut()
    }
}

impl Clone for AnyLearner {
    fn clone(&self) -> Self {
        Self(self.0.boxed())
    }
}

impl Learner for AnyLearner {
    type Model = AnyModel;

    fn settings(&self) -> &Settings {
        self.0.settings()
    }

    fn settings_mut(&mut self) -> &mut Settings {
        self.0.settings_mut()
    }

    fn fit(&self, data: &Examples, cx: &Context) -> Result<AnyModel> {
        self.0.fit(data, cx)
    }

    fn default_grid(&self, data: &Examples) -> Vec<Axis> {
        self.0.default_grid(data)
    }

    fn has_probabilities(&self) -> bool {
        self.0.has_probabilities()
    }

    fn warn_if_slow(&self, sample: &Examples, rows: usize, cx: &Context) {
        self.0.warn_if_slow(sample, rows, cx);
    }

    fn least_memory(&self, rows: usize, classes: usize) -> usize {
        self.0.least_memory(rows, classes)
    }

    fn takes_raw_features(&self) -> bool {
        self.0.takes_raw_features()
    }

    fn prefers_full_preparation(&self) -> bool {
        self.0.prefers_full_preparation()
    }

    fn takes_scaled_features_too(&self) -> bool {
        self.0.takes_scaled_features_too()
    }

    fn validates_itself(&self) -> bool {
        self.0.validates_itself()
    }

    fn kind(&self) -> &'static str {
        self.name()
    }

    fn shares_work_with(&self, other: &Self) -> bool {
        self.0.shares_work_with(other)
    }

    fn sweep(request: &Sweep<Self>, cx: &Context, report: Report) -> Result<()> {
        request.candidates.first().map_or(Ok(()), |first| first.0.sweep(request, cx, report))
    }
}

trait ErasedModel: Predictor + Any {
    fn record(&self) -> Result<Record>;
}

impl<M: Predictor + Stored + Any> ErasedModel for M {
    fn record(&self) -> Result<Record> {
        self.to_record()
    }
}

impl AnyModel {
    pub(super) fn new<L: Listed>(model: L::Model) -> Self {
        Self { name: L::NAME, model: Arc::new(model) }
    }

    /// The model's name in the catalog.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// The model as its own type, if that is `M`.
    pub fn downcast<M: Predictor + 'static>(&self) -> Option<&M> {
        (&*self.model as &dyn Any).downcast_ref()
    }
}

impl Predictor for AnyModel {
    fn predict(&self, features: &Features, cx: &Context) -> Result<Prediction> {
        self.model.predict(features, cx)
    }

    fn describe(&self) -> Description {
        self.model.describe()
    }

    fn warnings(&self) -> &[Warning] {
        self.model.warnings()
    }

    fn validation(&self) -> Option<&Validation> {
        self.model.validation()
    }
}

impl Stored for AnyModel {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put("name", self.name);
        record.put_part("model", self.model.record()?);
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let name: String = record.take("name")?;
        let unknown = |_| Error::Model(format!("its model, '{name}', needs a newer widest"));
        (super::find(&name).map_err(unknown)?.load)(record.take_part("model")?)
    }
}

impl std::fmt::Debug for AnyLearner {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnyLearner")
            .field("name", &self.name())
            .field("settings", &self.0.settings())
            .finish_non_exhaustive()
    }
}

impl std::fmt::Debug for AnyModel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnyModel").field("name", &self.name).finish_non_exhaustive()
    }
}
