//! The tables and options of one job, checked and made ready for searches.

use std::sync::Arc;

use super::encoder::Gram;
use super::rows::{Named, Rows};
use super::{Encoder, Options, Recipe, Rule, Tables, Threshold};
use crate::catalog::AnyLearner;
use crate::data::{Encoded, Schema, Table};
use crate::error::ensure;
use crate::evaluate::{Metric, Scoring};
use crate::learn::{CLASS_WEIGHT, Split, Splitter};
use crate::prepare::{Preparation, Scale};
use crate::tune::{
    Checkpoint, Dataset, Decision, Fingerprint, HeldOut, PROBABILITY, Parameters, Policy,
    RowLabels, Search, Strategy, Tuning,
};
use crate::wording::quoted;
use crate::{Features, Learner, Result};

/// A table as a [`Dataset`] for [`tune`](crate::tune), with its preparation fitted inside each
/// split. It reads the options that concern columns and scaling.
pub fn dataset(table: &Table, options: &Options) -> Result<Dataset<'static>> {
    Ok(Job::new(table.into(), options, false)?.dataset)
}

pub(super) struct Job<'a> {
    pub(super) options: &'a Options,
    pub(super) data: Rows<'a>,
    pub(super) validation: Option<Rows<'a>>,
    pub(super) test: Option<Rows<'a>>,
    /// Fitted on all of `data`.
    pub(super) encoder: Encoder,
    /// The rows of `data`, then of `validation`, then of `test`.
    pub(super) dataset: Dataset<'static>,
    /// Over the classes of `data`.
    pub(super) scoring: Scoring,
    pub(super) metric: Metric,
    /// As given, or else by cost if there are costs.
    pub(super) threshold: Option<Threshold>,
    checkpoint: Option<Arc<Checkpoint>>,
}

impl<'a> Job<'a> {
    pub(super) fn new(tables: Tables<'a>, options: &'a Options, precomputed: bool) -> Result<Self> {
        let schema = Schema::infer(tables.data, &options.roles())?;
        let read = |table| Rows::new(&schema, table, Named::default(), options.strict);
        let (data, test) = (read(tables.data)?, tables.test.map(read).transpose()?);
        let validation = tables.validation.map(read).transpose()?;
        if let Some(rows) = validation.as_ref().filter(|rows| rows.classes != data.classes) {
            let (title, label) = (rows.table.title(), quoted(&rows.classes[data.classes.len()]));
            let message = format!("{title} has the label {label}, which the training data lacks");
            return Err(crate::Error::Input(format!("{message}; correct or remove those rows")));
        }

        let untouched =
            matches!(options.scale, Scale::Auto | Scale::None) && options.lift.is_none();
        let reason = "a precomputed kernel's values cannot be scaled or lifted";
        ensure!(untouched || !precomputed, Parameter, "{reason}");
        let scale = if precomputed { Scale::None } else { options.scale };
        let preparation = Preparation { scale, lift: options.lift, raw: false };
        let encoder = Encoder {
            pipeline: preparation.fit(
                &data.encoded,
                &data.all(),
                data.labels.weights.as_deref(),
            )?,
            gram: precomputed.then(|| Gram::of(&schema, &data.table)).transpose()?,
        };
        let parts: Vec<_> =
            [Some(&data), validation.as_ref(), test.as_ref()].into_iter().flatten().collect();
        let mut dataset = assemble(&parts, &encoder)?;
        dataset.validation =
            data.count()..data.count() + validation.as_ref().map_or(0, Rows::count);
        let enough = dataset.labels.classes_among(&data.all()).len() >= 2;
        ensure!(enough, Input, "only one class has any weight, and a classifier needs two or more");

        // The rarer of two, and the second if they are equal.
        let counts = data.class_counts();
        let rarer = (counts.len() == 2).then(|| u32::from(counts[1] <= counts[0]));
        let scoring = scoring(schema.classes(), counts.len(), options, rarer, None)?;
        options.threshold.map_or(Ok(()), Threshold::check)?;
        let by_cost = scoring.costs().is_some();
        let threshold = options.threshold.or(by_cost.then_some(Threshold::Cost));
        ensure!(
            counts.len() == 2 || threshold.is_none_or(|own| own == Threshold::Cost && by_cost),
            Parameter,
            "a threshold divides two classes, but there are {}; give the classes costs instead",
            counts.len()
        );
        let usual = if by_cost { Metric::CostAccuracy } else { Metric::Accuracy };
        let metric = options.metric.unwrap_or(usual);
        Ok(Self {
            options,
            data,
            validation,
            test,
            encoder,
            dataset,
            scoring,
            metric,
            threshold,
            checkpoint: None,
        })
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

    /// The same job on raw features, if `learner` takes those. A lift needs numbers without blanks,
    /// so with one the features are only left unscaled.
    pub(super) fn raw_for(&self, learner: &AnyLearner) -> Result<Option<Job<'_>>> {
        if !learner.takes_raw_features() || self.encoder.gram.is_some() {
            return Ok(None);
        }
        let (data, lift) = (self.data.view(), self.options.lift);
        let [validation, test] = [&self.validation, &self.test].map(|r| r.as_ref().map(Rows::view));
        let preparation = Preparation { scale: Scale::None, lift, raw: lift.is_none() };
        let pipeline =
            preparation.fit(&data.encoded, &data.all(), data.labels.weights.as_deref())?;
        let encoder = Encoder { pipeline, gram: None };
        let parts = [Some(&data), validation.as_ref(), test.as_ref()];
        let mut dataset = assemble(&Vec::from_iter(parts.into_iter().flatten()), &encoder)?;
        dataset.validation = self.dataset.validation.clone();
        let (scoring, checkpoint) = (self.scoring.clone(), self.checkpoint.clone());
        Ok(Some(Job { data, validation, test, encoder, dataset, scoring, checkpoint, ..*self }))
    }

    /// The table whose rows are held out.
    pub(super) fn tested(&self) -> &Rows<'a> {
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
            self.scoring.positive(),
            None,
        )
    }

    /// Renumbers rows of the dataset as rows of the user's table.
    pub(super) fn as_given(&self, mut held_out: HeldOut) -> HeldOut {
        let (positions, start) = (&self.tested().positions, self.tested_start());
        held_out.rows.iter_mut().for_each(|row| *row = positions[*row - start]);
        held_out
    }

    /// The splits on which parameters and thresholds are chosen.
    pub(super) fn inner_splitter(&self) -> Splitter {
        let Options { folds, repeats, no_stratify, evaluate, .. } = *self.options;
        // Where nothing else is resampled, repeats can only mean these.
        let alone = self.test.is_some() || evaluate == super::Resampling::None;
        let repeats = repeats.filter(|_| alone).unwrap_or(1);
        Splitter::folds(folds.unwrap_or(5)).repeats(repeats).stratified(!no_stratify)
    }

    pub(super) fn policy(&self) -> Policy {
        Policy { scoring: self.scoring.clone(), threshold: self.threshold }
    }

    /// A search of `learner` under this job's metric and rule.
    pub(super) fn search_of(&self, learner: AnyLearner) -> Search<AnyLearner> {
        let search = Search::new(learner).metric(self.metric).scoring(self.scoring.clone());
        search.splitter(self.inner_splitter()).threshold(self.threshold)
    }

    /// The search that a recipe asks for, and the parameters that it fixes.
    pub(super) fn search(&self, recipe: &Recipe) -> Result<(Search<AnyLearner>, Parameters)> {
        let (mut learner, mut fixed) = (recipe.learner.clone(), Parameters::default());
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
            check_threshold(self.threshold)?;
        } else {
            let cause = "needs probabilities, and this";
            ensure!(!metric.needs_probabilities(), Parameter, "{metric} {cause} {name} has none");
            // Many classes have no threshold to move, so the costs have to act in training.
            let open = recipe.given.iter().all(|axis| axis.name != CLASS_WEIGHT.name);
            if let Some(costs) = self.scoring.costs().filter(|costs| open && costs.len() > 2) {
                learner.settings_mut().set(CLASS_WEIGHT.name, costs.to_vec())?;
                fixed.0.push((CLASS_WEIGHT.name.into(), costs.to_vec().into()));
            }
        }
        let search = self.search_of(learner).training_scores(self.options.insights);
        let search = search.strategy(self.options.search).resuming(self.checkpoint.clone());
        Ok((several.into_iter().cloned().fold(search, Search::axis), fixed))
    }

    /// Says that this model's parameters come from a race, if nobody asked for one.
    pub(super) fn assumed_race(&self, model: &str, tuning: Option<&Tuning>) -> Option<String> {
        let assumed = self.options.search == Strategy::Auto && tuning?.strategy == Strategy::Race;
        assumed.then(|| format!("{model} is tuned by a race, since its full grid would be slow"))
    }

    pub(super) fn positive(&self) -> Option<String> {
        self.scoring.positive().map(|code| self.data.classes[code as usize].clone())
    }

    pub(super) fn rule(&self, decision: &Decision) -> Rule {
        let threshold =
            if let Decision::Threshold { at, .. } = decision { Some(*at) } else { None };
        Rule { positive: self.positive(), threshold, costs: self.scoring.costs().map(Vec::from) }
    }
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
        (true, Some(costs)) => given.iter_mut().zip(costs).for_each(|(own, &c)| *own = Some(c)),
        (false, _) => {}
    }
    scoring.with_costs(Vec::from_iter(given.into_iter().map(|cost| cost.unwrap_or(1.0))))
}

/// One dataset of the training table, which comes first, and the tables that are only predicted.
fn assemble(parts: &[&Rows], encoder: &Encoder) -> Result<Dataset<'static>> {
    let data = parts[0];
    let (mut weights, mut groups, mut starts) = (Vec::new(), Vec::new(), Vec::new());
    for part in parts {
        let (RowLabels { weights: own_weights, groups: own_groups, .. }, start) =
            (&part.labels, groups.len());
        starts.push(start);
        weights.extend((0..part.count()).map(|row| own_weights.as_ref().map_or(1.0, |w| w[row])));
        let group = |row: usize| own_groups.as_ref().map_or(row as u32, |groups| groups[row]);
        groups.extend((0..part.count()).map(|row| start as u32 + group(row)));
    }
    let labels = RowLabels {
        codes: parts.iter().flat_map(|part| &part.labels.codes).copied().collect(),
        class_count: data.classes.len(),
        weights: data.labels.weights.is_some().then_some(weights),
        groups: data.labels.groups.is_some().then_some(groups),
    };

    let preparation = encoder.pipeline.preparation();
    let fixed = encoder.gram.is_some() || !preparation.depends_on_rows(&data.encoded);
    let whole = |part: &&Rows| encoder.transform(&part.table, &part.encoded);
    let shared = fixed.then(|| whole(&data)).transpose()?;
    let grams: Vec<Features> = match encoder.gram.is_some() && parts.len() > 1 {
        true => parts.iter().map(whole).collect::<Result<_>>()?,
        false => Vec::new(),
    };
    let encoded: Vec<Arc<Encoded>> = parts.iter().map(|part| part.encoded.clone()).collect();
    let weights = data.labels.weights.clone();
    let prepare = move |split: &Split| {
        let Split { train, test } = split;
        let part = starts.partition_point(|start| start <= test.first().unwrap_or(&0)) - 1;
        let test: Vec<_> = test.iter().map(|row| row - starts[part]).collect();
        if let Some(gram) = grams.get(part) {
            return Ok((grams[0].select_against(train, train), gram.select_against(&test, train)));
        }
        if part == 0 {
            return preparation.split(&encoded[0], split, weights.as_deref());
        }
        let pipeline = preparation.fit(&encoded[0], train, weights.as_deref())?;
        Ok((pipeline.transform(&encoded[0], train)?, pipeline.transform(&encoded[part], &test)?))
    };
    let prepare = Some(Box::new(prepare) as Box<_>);
    Ok(Dataset { labels, shared, prepare, rows: data.count(), validation: 0..0 })
}
