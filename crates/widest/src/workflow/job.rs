//! The tables and options of one job, checked and made ready for searches.

use std::sync::Arc;

use super::encoder::Gram;
use super::idle::idle_parameters;
use super::rows::{LabelledRows, RoleColumns};
use super::{Encoder, Options, Recipe, Rule, Tables, Threshold};
use crate::catalog::AnyLearner;
use crate::data::schema::times_in;
use crate::data::{Schema, Table};
use crate::error::ensure;
use crate::evaluate::{Metric, Scoring};
use crate::learn::{CLASS_WEIGHT, Fingerprint, Split, Splitter};
use crate::models::auto::Auto;
use crate::prepare::{Derive, Preparation, Scale};
use crate::tune::{
    Checkpoint, Dataset, Decision, Experiment, FeatureSource, HeldOut, PROBABILITY, Parameters,
    Policy, RowLabels, Search, Strategy, Tuning,
};
use crate::wording::quoted;
use crate::{Learner, Result, Warning};

/// A table as a [`Dataset`] for [`tune`](crate::tune), with its preparation fitted inside each
/// split. It reads the options that concern columns and scaling.
pub fn dataset(table: &Table, options: &Options) -> Result<Dataset<'static>> {
    Ok(Job::new(table.into(), options, false)?.dataset)
}

pub(super) struct Job<'a> {
    pub(super) options: &'a Options,
    pub(super) data: LabelledRows<'a>,
    pub(super) validation: Option<LabelledRows<'a>>,
    pub(super) test: Option<LabelledRows<'a>>,
    /// The preparation that the options ask for, fitted on all of `data`.
    pub(super) encoder: Encoder,
    /// The rows of `data`, then of `validation`, then of `test`, under that preparation.
    pub(super) dataset: Dataset<'static>,
    pub(super) metric: Metric,
    /// Over the classes of `data`.
    pub(super) policy: Policy,
    checkpoint: Option<Arc<Checkpoint>>,
}

/// One model of a job: its search, and the job's rows as its learner wants them prepared.
pub(super) struct ModelSetup {
    pub(super) search: Search<AnyLearner>,
    /// The parameters that have one value.
    pub(super) fixed: Parameters,
    /// Of the parameters that were set and have no effect.
    pub(super) warnings: Vec<Warning>,
    /// Fitted on all the training rows.
    pub(super) encoder: Encoder,
    pub(super) dataset: Dataset<'static>,
}

impl ModelSetup {
    pub(super) fn experiment(&self, number: usize) -> Experiment<'_, AnyLearner> {
        Experiment { number, search: &self.search, data: &self.dataset }
    }
}

impl<'a> Job<'a> {
    pub(super) fn new(tables: Tables<'a>, options: &'a Options, precomputed: bool) -> Result<Self> {
        let schema = Schema::infer(tables.data, &options.roles())?;
        let read =
            |table| LabelledRows::new(&schema, table, RoleColumns::default(), options.strict);
        let mut data = read(tables.data)?;
        data.labels.times = times(&data, &schema, options)?;
        let test = tables.test.map(read).transpose()?;
        let validation = tables.validation.map(read).transpose()?;
        if let Some(rows) = validation.as_ref().filter(|rows| rows.classes != data.classes) {
            let (title, label) = (rows.table.title(), quoted(&rows.classes[data.classes.len()]));
            let message = format!("{title} has the label {label}, which the training data lacks");
            return Err(crate::Error::Input(format!("{message}; correct or remove those rows")));
        }

        let untouched = matches!(options.scale, Scale::Auto | Scale::None)
            && options.lift.is_none()
            && options.derive.unwrap_or_default() == Derive::default();
        let reason = "a precomputed kernel's values cannot be scaled or lifted, and no features derived from them";
        ensure!(untouched || !precomputed, Parameter, "{reason}");
        let scale = if precomputed { Scale::None } else { options.scale };
        let preparation =
            Preparation { scale, lift: options.lift, derive: options.derive, ..Default::default() };
        let gram = precomputed.then(|| Gram::of(&schema, &data.table)).transpose()?;
        let encoder = Encoder::fit(preparation, gram, &data, &data.all())?;
        let parts: Vec<_> =
            [Some(&data), validation.as_ref(), test.as_ref()].into_iter().flatten().collect();
        let mut dataset = assemble(&parts, &encoder)?;
        dataset.validation =
            data.count()..data.count() + validation.as_ref().map_or(0, LabelledRows::count);
        let enough = dataset.labels.classes_among(&data.all()).len() >= 2;
        ensure!(enough, Input, "only one class has any weight, and a classifier needs two or more");

        let (metric, policy) = metric_and_policy(&schema, &data, options)?;
        let checkpoint = None;
        Ok(Self { options, data, validation, test, encoder, dataset, metric, policy, checkpoint })
    }

    /// Opens the checkpoint, if the options name one. A test table influences nothing, so it may
    /// come and go.
    pub(super) fn resume(&mut self, recipes: &[&Recipe], seed: u64) -> Result<()> {
        let Some(path) = &self.options.checkpoint else { return Ok(()) };
        let tables = [Some(&self.data), self.validation.as_ref()].into_iter().flatten();
        let data = tables.fold(Fingerprint::default(), |all, rows| all.table(&rows.table));
        let settings = self.options.fingerprint().given("model", recipes).word(seed);
        let opened = Checkpoint::open(path, [data, settings], self.dataset.fingerprint()?)?;
        self.checkpoint = Some(opened.into());
        Ok(())
    }

    /// The table whose rows are held out.
    pub(super) fn tested(&self) -> &LabelledRows<'a> {
        self.test.as_ref().unwrap_or(&self.data)
    }

    /// Where the rows of [`Self::tested`] start in the dataset.
    pub(super) fn tested_start(&self) -> usize {
        if self.test.is_some() { self.dataset.validation.end } else { 0 }
    }

    /// Like `scoring`, with any classes that only the test table has.
    pub(super) fn test_scoring(&self) -> Result<Scoring> {
        let classes = self.tested().classes.len();
        scoring(
            self.encoder.schema().classes(),
            classes,
            self.options,
            self.policy.scoring.positive(),
            None,
        )
    }

    /// Renumbers rows of the dataset as rows of the user's table.
    pub(super) fn as_given(&self, mut held_out: HeldOut) -> HeldOut {
        let positions = &self.tested().positions;
        let start = self.tested_start();
        held_out.rows.iter_mut().for_each(|row| *row = positions[*row - start]);
        held_out
    }

    /// The splits on which parameters and thresholds are chosen.
    pub(super) fn inner_splitter(&self) -> Splitter {
        let Options { folds, repeats, no_stratify, evaluate, .. } = *self.options;
        // With no outer resampling, `repeats` applies to the inner folds.
        let alone = self.test.is_some() || evaluate == super::Resampling::None;
        let repeats = repeats.filter(|_| alone).unwrap_or(1);
        Splitter::folds(folds.unwrap_or(5)).repeats(repeats).stratified(!no_stratify)
    }

    /// A search of `learner` under this job's metric and rule.
    pub(super) fn search_of(&self, learner: AnyLearner) -> Search<AnyLearner> {
        let search = Search::new(learner).metric(self.metric).deciding_by(self.policy.clone());
        search.splitter(self.inner_splitter())
    }

    /// The search that a recipe asks for, on the preparation that its learner asks for.
    pub(super) fn set_up(&self, recipe: &Recipe) -> Result<ModelSetup> {
        let (search, fixed) = self.search(recipe)?;
        let asked = self.encoder.pipeline.preparation();
        let wanted = asked.for_learner(&recipe.learner);
        let encoder = match wanted == asked || self.encoder.gram.is_some() {
            true => self.encoder.clone(),
            false => Encoder::fit(wanted, None, &self.data, &self.data.all())?,
        };
        let dataset = self.dataset.prepared_as(wanted)?;
        Ok(ModelSetup { search, fixed, warnings: idle_parameters(recipe), encoder, dataset })
    }

    /// The search that a recipe asks for, and the parameters that it fixes.
    fn search(&self, recipe: &Recipe) -> Result<(Search<AnyLearner>, Parameters)> {
        let mut learner = recipe.learner.clone();
        let mut fixed = Parameters::default();
        let (single, several): (Vec<_>, Vec<_>) =
            recipe.given.iter().partition(|axis| axis.values.len() == 1);
        if recipe.has(PROBABILITY) {
            learner.settings_mut().set(PROBABILITY, true)?;
        }
        for axis in single {
            learner.settings_mut().set(&axis.name, axis.values[0].clone())?;
            fixed.0.push((axis.name.clone(), axis.values[0].clone()));
        }
        let (name, metric) = (learner.name(), self.metric);
        if learner.has_probabilities() {
            check_threshold(self.policy.threshold)?;
        } else {
            let cause = "needs probabilities, and this";
            ensure!(!metric.needs_probabilities(), Parameter, "{metric} {cause} {name} has none");
            // Many classes have no threshold to move, so the costs have to act in training.
            let open = recipe.given.iter().all(|axis| axis.name != CLASS_WEIGHT.name);
            if let Some(costs) = self.policy.scoring.costs().filter(|costs| open && costs.len() > 2)
            {
                learner.settings_mut().set(CLASS_WEIGHT.name, costs.to_vec())?;
                fixed.0.push((CLASS_WEIGHT.name.into(), costs.to_vec().into()));
            }
        }
        if let Some(auto) = learner.downcast_mut::<Auto>() {
            auto.memo = self.checkpoint.clone().map(|checkpoint| checkpoint as _);
        }
        let search = self.search_of(learner).training_scores(self.options.insights);
        let search = search.strategy(self.options.search).breaking_ties(true);
        let search = search.resuming(self.checkpoint.clone());
        Ok((several.into_iter().cloned().fold(search, Search::axis), fixed))
    }

    /// Says that this model's parameters come from a race, if nobody asked for one.
    pub(super) fn assumed_race(&self, model: &str, tuning: Option<&Tuning>) -> Option<String> {
        let assumed = self.options.search == Strategy::Auto && tuning?.strategy == Strategy::Race;
        assumed.then(|| format!("{model} is tuned by a race, since its full grid would be slow"))
    }

    pub(super) fn positive(&self) -> Option<String> {
        self.policy.scoring.positive().map(|code| self.data.classes[code as usize].clone())
    }

    pub(super) fn rule(&self, decision: &Decision) -> Rule {
        let costs = self.policy.scoring.costs().map(Vec::from);
        let rule = Rule { positive: self.positive(), costs, ..Rule::default() };
        match decision {
            Decision::Threshold { at, .. } => Rule { threshold: Some(*at), ..rule },
            Decision::Offsets(offsets) => Rule { offsets: Some(offsets.clone()), ..rule },
            Decision::Default | Decision::LeastCost(_) => rule,
        }
    }
}

/// Each row's time, if splits are to go by it.
fn times(data: &LabelledRows, schema: &Schema, options: &Options) -> Result<Option<Vec<f64>>> {
    let Some(name) = &options.time else {
        let is_forward = |split: &Split| split.train.iter().max() < split.test.iter().min();
        let in_order = options.splits.as_ref().is_some_and(|all| all.iter().all(is_forward));
        return Ok(in_order.then(|| data.positions.iter().map(|&row| row as f64).collect()));
    };
    let column = data.table.column(name)?;
    let name = quoted(column.name());
    ensure!(column.name() != schema.target(), Parameter, "column {name} is both target and time");
    let times = times_in(&data.table, column)?;
    let varies = times.iter().any(|&time| time != times[0]);
    ensure!(
        varies,
        Input,
        "column {name} has one time in all rows, so none come later than others"
    );
    Ok(Some(times))
}

/// What tuning goes by, and how the decision rule is found. Costs change the default of both.
fn metric_and_policy(
    schema: &Schema,
    data: &LabelledRows,
    options: &Options,
) -> Result<(Metric, Policy)> {
    // The rarer of two, and the second if they are equal.
    let counts = data.class_counts();
    let rarer = (counts.len() == 2).then(|| u32::from(counts[1] <= counts[0]));
    let scoring = scoring(schema.classes(), counts.len(), options, rarer, None)?;
    options.threshold.map_or(Ok(()), Threshold::check)?;
    let has_costs = scoring.costs().is_some();
    let threshold = options.threshold.or(has_costs.then_some(Threshold::Cost));
    ensure!(
        counts.len() == 2 || threshold.is_none_or(|given| given == Threshold::Cost && has_costs),
        Parameter,
        "a threshold divides two classes, but there are {}; give the classes costs instead",
        counts.len()
    );
    let metric =
        options.metric.unwrap_or(if has_costs { Metric::CostAccuracy } else { Metric::Accuracy });
    Ok((metric, Policy::new(scoring, threshold, metric)))
}

/// For a model with probabilities.
pub(super) fn check_threshold(threshold: Option<Threshold>) -> Result<()> {
    if let Some(Threshold::At(at)) = threshold {
        let proper = (0.0..=1.0).contains(&at);
        ensure!(
            proper,
            Parameter,
            "this model's threshold is a probability, from 0 to 1, not {at}"
        );
    }
    Ok(())
}

/// The positive class and costs that the options name, or else the given ones.
pub(super) fn scoring(
    labels: &crate::data::Labels,
    classes: usize,
    options: &Options,
    positive: Option<u32>,
    costs: Option<&[f64]>,
) -> Result<Scoring> {
    let named = options.positive.as_ref().map(|label| labels.code(label)).transpose()?;
    let mut scoring = Scoring::new(classes);
    if let Some(positive) = named.or(positive) {
        scoring = scoring.with_positive(positive)?;
    }
    let mut given = vec![None; classes];
    for (label, cost) in &options.costs {
        let again = given[labels.code(label)? as usize].replace(*cost).is_some();
        ensure!(!again, Parameter, "class {} is given a cost twice", quoted(label));
    }
    match (options.costs.is_empty(), costs) {
        (true, None) => return Ok(scoring),
        (true, Some(costs)) => {
            given.iter_mut().zip(costs).for_each(|(slot, &cost)| *slot = Some(cost))
        }
        (false, _) => {}
    }
    scoring.with_costs(Vec::from_iter(given.into_iter().map(|cost| cost.unwrap_or(1.0))))
}

/// One dataset of the training table, which comes first, and the tables that are only predicted.
fn assemble(parts: &[&LabelledRows], encoder: &Encoder) -> Result<Dataset<'static>> {
    let data = parts[0];
    let (mut weights, mut groups) = (Vec::new(), Vec::new());
    for LabelledRows { labels, .. } in parts {
        // No group of one table is a group of another.
        let first_group = groups.len() as u32;
        for row in 0..labels.codes.len() {
            weights.push(labels.weight_of(&[row]));
            groups.push(first_group + labels.groups.as_ref().map_or(row as u32, |all| all[row]));
        }
    }
    let labels = RowLabels {
        codes: parts.iter().flat_map(|part| &part.labels.codes).copied().collect(),
        class_count: data.classes.len(),
        weights: data.labels.weights.is_some().then_some(weights),
        weight_unit: data.labels.weight_unit,
        groups: data.labels.groups.is_some().then_some(groups),
        times: data.labels.times.clone(),
    };
    let source = match encoder.gram {
        Some(_) => {
            let grams = parts.iter().map(|part| encoder.transform(&part.table, &part.encoded));
            FeatureSource::Gram(grams.collect::<Result<_>>()?)
        }
        None => {
            let tables = parts.iter().map(|part| part.encoded.clone()).collect();
            let preparation = encoder.pipeline.preparation();
            FeatureSource::encoded(tables, preparation, &labels)?
        }
    };
    Ok(Dataset { labels: labels.into(), source, rows: data.count(), validation: 0..0 })
}
