//! Datasets, tasks and their outputs as records, for a worker in another process. Both sides run
//! the same version, so none of this is a stored format.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::scorer::{CandidateScore, Saved, Scorer};
use super::task::{Goal, Output, Task};
use super::{Dataset, Deadline, FeatureSource, Parameters, Policy, RowLabels};
use crate::data::{Encoded, Schema};
use crate::evaluate::Scoring;
use crate::learn::{Outcome, Record, Split, Stored, Validation};
use crate::prepare::Preparation;
use crate::{Context, Error, Features, Learner, Matrix, Prediction, Result};

impl Record {
    fn put_rows(&mut self, name: &str, rows: &[usize]) {
        self.put_array(name, Vec::from_iter(rows.iter().map(|&row| row as u32)));
    }

    fn take_rows(&mut self, name: &str) -> Result<Vec<usize>> {
        Ok(self.take_array::<u32>(name)?.into_iter().map(|row| row as usize).collect())
    }
}

impl Dataset<'_> {
    /// The rows before any preparation, so that one record serves the tasks of every learner.
    pub(crate) fn to_message(&self) -> Result<Record> {
        let mut record = Record::default();
        let RowLabels { codes, class_count, weights, weight_unit, groups, times } = &*self.labels;
        record.put("labels", (class_count, weight_unit, self.rows, &self.validation));
        record.put_array("codes", codes.clone());
        weights.iter().for_each(|weights| record.put_array("weights", weights.clone()));
        groups.iter().for_each(|groups| record.put_array("groups", groups.clone()));
        times.iter().for_each(|times| record.put_array("times", times.clone()));
        match &self.source {
            FeatureSource::Given(features) => {
                record.put_part("features", features_record(features)?)
            }
            FeatureSource::Gram(tables) => {
                record.put_list("grams", tables.iter().map(features_record))?
            }
            FeatureSource::Encoded { tables, .. } => {
                record.put_part("schema", tables[0].schema.to_record()?);
                record.put_list("tables", tables.iter().map(|table| Ok(table.to_record())))?;
            }
        }
        Ok(record)
    }

    fn from_message(mut record: Record, preparation: Option<Preparation>) -> Result<Self> {
        let (class_count, weight_unit, rows, validation) = record.take("labels")?;
        let labels = RowLabels {
            codes: record.take_array("codes")?,
            class_count,
            weights: record.take_optional_array("weights")?,
            weight_unit,
            groups: record.take_optional_array("groups")?,
            times: record.take_optional_array("times")?,
        };
        let grams =
            record.take_list("grams", |part| Ok(Features::from_record(part)?.into_gram()))?;
        let source = match preparation {
            Some(preparation) => {
                let schema = Arc::new(Schema::from_record(record.take_part("schema")?)?);
                let tables = record.take_list("tables", |part| {
                    Encoded::from_record(part, &schema).map(Arc::new)
                })?;
                FeatureSource::encoded(tables, preparation, &labels)?
            }
            None if grams.is_empty() => {
                FeatureSource::Given(Features::from_record(record.take_part("features")?)?.into())
            }
            None => FeatureSource::Gram(grams.into()),
        };
        Ok(Self { labels: labels.into(), source, rows, validation })
    }
}

fn features_record(features: &Features) -> Result<Record> {
    features.select(&Vec::from_iter(0..features.rows())).to_record()
}

impl<L: Learner> Task<'_, L> {
    /// All that a worker needs beside the dataset's record.
    pub(crate) fn to_message(&self, seed: u64) -> Result<Record> {
        let mut record = Record::default();
        record.put("seed", seed);
        // By the calendar, since the task may wait before it starts.
        record
            .put("ends", self.deadline.left().and_then(|left| SystemTime::now().checked_add(left)));
        if let FeatureSource::Encoded { preparation, .. } = &self.data.source {
            let Preparation { scale, lift, raw, derive, also_scaled } = preparation;
            record.put("preparation", (scale, lift, raw, derive, also_scaled));
        }
        let candidates = self.candidates.iter().map(|c| (c.kind(), Parameters::set_in(c)));
        record.put("candidates", Vec::from_iter(candidates));
        let splits = self.splits.iter().map(|Split { train, test }| {
            let mut part = Record::default();
            part.put_rows("train", train);
            part.put_rows("test", test);
            Ok(part)
        });
        record.put_list("splits", splits)?;
        match &self.goal {
            Goal::Predictions(candidate_of_split) => record.put("predicted by", candidate_of_split),
            Goal::Scores(Scorer { metric, tie_breaker, policy, with_training }) => {
                let Policy { scoring, threshold, tuned_for, .. } = policy;
                record.put("scorer", (metric, tie_breaker, with_training, tuned_for));
                record.put("scoring", (scoring.classes(), scoring.positive(), scoring.costs()));
                record.put("threshold", threshold.map(|threshold| threshold.spelling()));
            }
        }
        Ok(record)
    }
}

fn read_scorer(record: &mut Record) -> Result<Scorer> {
    let (metric, tie_breaker, with_training, tuned_for) = record.take("scorer")?;
    let (classes, positive, costs): (_, Option<u32>, Option<Vec<f64>>) = record.take("scoring")?;
    let mut scoring = Scoring::new(classes);
    if let Some(positive) = positive {
        scoring = scoring.with_positive(positive)?;
    }
    if let Some(costs) = costs {
        scoring = scoring.with_costs(costs)?;
    }
    let threshold = record.take::<Option<String>>("threshold")?.map(|text| text.parse());
    let policy =
        Policy { scoring, threshold: threshold.transpose()?, tuned_for, is_calibrated: false };
    Ok(Scorer { metric, tie_breaker, policy, with_training })
}

/// Runs a task from its record, and returns the record that [`read_answer`] reads. `learner_of`
/// gives the default learner of a kind.
pub(crate) fn answer_message<L: Learner>(
    data: Record,
    mut task: Record,
    learner_of: impl Fn(&str) -> Result<L>,
    cx: &Context,
) -> Result<Record> {
    let started = Instant::now();
    let ends: Option<SystemTime> = task.take("ends")?;
    let left = ends.map(|ends| ends.duration_since(SystemTime::now()).unwrap_or_default());
    let deadline = Deadline::after(left);
    let preparation = task.take::<Option<_>>("preparation")?;
    let preparation = preparation.map(|(scale, lift, raw, derive, also_scaled)| Preparation {
        scale,
        lift,
        raw,
        derive,
        also_scaled,
    });
    let candidates: Vec<(String, Parameters)> = task.take("candidates")?;
    let learner =
        |(kind, set): &(String, Parameters)| super::grid::configured(&learner_of(kind)?, set);
    let split =
        |mut part: Record| Ok(Split::new(part.take_rows("train")?, part.take_rows("test")?));
    let goal = match task.take("predicted by")? {
        Some(candidate_of_split) => Goal::Predictions(candidate_of_split),
        None => Goal::Scores(read_scorer(&mut task)?),
    };
    let output = Task {
        experiment: 0,
        data: &Dataset::from_message(data, preparation)?,
        candidates: candidates.iter().map(learner).collect::<Result<_>>()?,
        splits: task.take_list("splits", split)?.into(),
        goal,
        deadline,
        rank: 0,
    }
    .run(&cx.clone().with_seed(task.take("seed")?));

    let mut answer = Record::default();
    answer.put("seconds", started.elapsed().as_secs_f64());
    match output {
        Err(Error::Cancelled) => return Err(Error::Cancelled),
        Err(error) => answer.put("error", Saved::from(&error)),
        Ok(Output::OutOfTime) => answer.put("out of time", true),
        Ok(Output::Scores(scores)) => {
            answer.put("scores", Vec::from_iter(scores.iter().map(CandidateScore::saved)));
        }
        Ok(Output::Predictions(outcomes)) => {
            answer.put_list("outcomes", outcomes.into_iter().map(|one| Ok(outcome_record(one))))?;
        }
    }
    Ok(answer)
}

/// What came of a task, and the seconds that it took.
pub(crate) fn read_answer(mut answer: Record) -> Result<(Result<Output>, f64)> {
    let output = if let Some(error) = answer.take::<Option<Saved>>("error")? {
        error.restored().map(|_| Output::OutOfTime)
    } else if let Some(scores) = answer.take::<Option<Vec<_>>>("scores")? {
        let restore = |saved| CandidateScore::from_saved(saved, false);
        Ok(Output::Scores(scores.into_iter().map(restore).collect()))
    } else if answer.fields.contains_key("out of time") {
        Ok(Output::OutOfTime)
    } else {
        Ok(Output::Predictions(answer.take_list("outcomes", read_outcome)?))
    };
    Ok((output, answer.take("seconds")?))
}

fn outcome_record(Outcome { test, warnings, validation, .. }: Outcome) -> Record {
    let mut record = prediction_record(test);
    record.put("warnings", warnings);
    if let Some(Validation { rows, prediction }) = validation {
        record.put_rows("validated", &rows);
        record.put_part("validation", prediction_record(prediction));
    }
    record
}

fn prediction_record(Prediction { classes, scores, probabilities }: Prediction) -> Record {
    let mut record = Record::default();
    record.put_array("classes", classes);
    record.put_array("scores", scores.into_values());
    if let Some(probabilities) = probabilities {
        record.put_array("probabilities", probabilities.into_values());
    }
    record
}

fn read_outcome(mut record: Record) -> Result<Outcome> {
    let mut validation = None;
    if record.fields.contains_key("validation") {
        let prediction = read_prediction(&mut record.take_part("validation")?)?;
        validation = Some(Validation { rows: record.take_rows("validated")?, prediction });
    }
    let test = read_prediction(&mut record)?;
    Ok(Outcome { warnings: record.take("warnings")?, validation, ..Outcome::new(test) })
}

fn read_prediction(record: &mut Record) -> Result<Prediction> {
    let classes: Vec<u32> = record.take_array("classes")?;
    let rows = classes.len();
    let matrix = |values: Vec<f64>| Matrix::new(rows, values.len() / rows.max(1), values);
    let scores = matrix(record.take_array("scores")?)?;
    let probabilities = record.take_optional_array("probabilities")?.map(matrix).transpose()?;
    Ok(Prediction { classes, scores, probabilities })
}
