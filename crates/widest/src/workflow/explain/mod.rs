//! Why a model answers as it does: Shapley values by the table's own columns.

mod background;
mod drivers;
mod explainer;
mod results;
mod sampled;
mod trees;

use std::sync::Arc;

pub(super) use background::{is_background, summarise};
pub use drivers::{Driver, Effect};
pub use results::{Contribution, Explanation, Unit};

use self::explainer::{Explainer, differing_columns};
use super::insights::promising;
use super::rows::{LabelledRows, sample};
use super::{Options, TableModel};
use crate::compute::Order;
use crate::compute::random::{SliceRandom, generator};
use crate::data::{Encoded, Table};
use crate::error::ensure;
use crate::wording::four_digits;
use crate::{Context, Error, Matrix, Predictor, Result};

/// The name under which a sparse table's new features count together.
const UNSEEN: &str = "(features that training lacked)";

const MOST_DRIVERS: usize = 100;

/// Reasons are found for as many rows at once as have this many contributions.
const BLOCK_VALUES: usize = 1 << 22;

/// A summary's drivers come from so many rows and columns, of which it keeps so many.
const QUICK_ROWS: usize = 120;
const QUICK_COLUMNS: usize = 30;
const KEPT_DRIVERS: usize = 8;

/// The rows that a report's drivers come from, and the background rows that each meets.
const REPORT_ROWS: usize = 320;
const REPORT_BACKGROUND_ROWS: usize = 4;

/// Of a wide table, fewer rows are taken: those whose values in all are this many.
const REPORT_VALUES: usize = 20_000;

/// With more classes, a prediction is too slow to spend on drivers that nobody asked for.
const MOST_CLASSES: usize = 50;

/// What some rows are to be explained for.
struct Question {
    unit: Unit,
    /// The class of all rows, if they have one.
    positive: Option<u32>,
    classes: Vec<u32>,
    answers: Vec<f64>,
}

impl TableModel {
    /// The same model, explained against the rows of `table`. Up to 64 are taken as they are, and
    /// more are summarised. A model of format 1 needs this, since it has no background of its own.
    pub fn with_background(self, table: &Table) -> Result<Self> {
        let rows = self.encode_for_explaining(table, false)?.without_unseen();
        let background = match rows.rows() <= background::ROWS {
            true => rows,
            false => summarise(&rows, (0..rows.rows()).collect())?,
        };
        Ok(Self { background: Some(Arc::new(background)), ..self })
    }

    /// Each column's contribution to each row's answer: for the positive class, or among many
    /// classes for the predicted one. Of the options it reads `positive` and `strict`.
    ///
    /// Contributions are exact for linear models and trees. For other models they are sampled, and
    /// still add up to the answer.
    pub fn explain(&self, table: &Table, options: &Options, cx: &Context) -> Result<Explanation> {
        let rows = self.encode_for_explaining(table, options.strict)?;
        let mut explanation = self.explain_rows(&rows, options, cx)?;
        explanation.warnings = [table.warnings(), rows.warnings()].concat();
        Ok(explanation)
    }

    /// For each row, its `count` largest contributions, largest first. Unlike [`Self::explain`], it
    /// takes little memory on a wide table.
    pub fn reasons(
        &self,
        table: &Table,
        count: usize,
        options: &Options,
        cx: &Context,
    ) -> Result<Vec<Vec<Contribution>>> {
        let rows = self.encode_for_explaining(table, options.strict)?;
        let names = column_names(&rows);
        let schema = self.encoder.schema();
        let located = schema.fields().iter().zip(schema.locate(table)?);
        let cells =
            Vec::from_iter(located.filter(|(field, _)| field.role.width() > 0).map(|c| c.1));
        let value = |row: usize, column: usize| match cells.get(column) {
            Some(Some(cells)) => cells.cell(row).into_owned(),
            _ if column < schema.width() => four_digits(rows.row(row).get(column)).to_string(),
            _ => String::new(),
        };
        let mut explainer = None;
        let mut reasons = Vec::new();
        let all = Vec::from_iter(0..rows.rows());
        for block in all.chunks(BLOCK_VALUES.div_ceil(names.len())) {
            let part = rows.select(block);
            let question = self.question(&part, options, cx)?;
            let explainer = match &explainer {
                Some(explainer) => explainer,
                None => explainer.insert(self.explainer(question.unit, cx)?),
            };
            let done = |rows: usize| rows as f64 / all.len() as f64;
            let cx = cx.part(done(block[0]), done(block[0] + block.len()));
            let found = explainer.contributions(&part, &question.classes, names.len(), &cx)?;
            for (at, &row) in block.iter().enumerate() {
                let sizes = found.row(at);
                let mut order = Vec::from_iter(0..names.len());
                let larger = |a: &usize, b: &usize| {
                    sizes[*b].abs().total_cmp(&sizes[*a].abs()).then(a.cmp(b))
                };
                if count < order.len() {
                    order.select_nth_unstable_by(count, larger);
                    order.truncate(count);
                }
                order.order_by(larger);
                reasons.push(Vec::from_iter(order.into_iter().map(|column| Contribution {
                    column: names[column].clone(),
                    value: value(row, column),
                    contribution: sizes[column],
                })));
            }
        }
        Ok(reasons)
    }

    fn encode_for_explaining(&self, table: &Table, strict: bool) -> Result<Encoded> {
        let reason = "a model of a precomputed kernel has no columns to explain it by";
        ensure!(self.encoder.gram.is_none(), Parameter, "{reason}");
        ensure!(table.rows() > 0, Input, "{} has no rows", table.title());
        self.encoder.pipeline.encode(table, strict)
    }

    fn explainer(&self, unit: Unit, cx: &Context) -> Result<Explainer<'_>> {
        let background = self.background.as_ref().ok_or_else(|| {
            let cause = "this model has no summary of its training rows to compare with";
            Error::Parameter(format!(
                "{cause}; give typical rows with --background, or train it again"
            ))
        })?;
        Explainer::new(&self.model, &self.encoder.pipeline, background, unit, cx)
    }

    fn question(&self, rows: &Encoded, options: &Options, cx: &Context) -> Result<Question> {
        let features = self.encoder.pipeline.transform(rows, &Vec::from_iter(0..rows.rows()))?;
        let said = self.decide(&features, &self.rule(options)?.1, options, &cx.silent())?;
        let positive = self.scoring(self.classes().len(), options)?.positive();
        let classes = positive.map_or_else(|| said.classes.clone(), |one| vec![one; rows.rows()]);
        let unit = Unit::of(&self.model, &said);
        let answers = unit.answers(&said, |row| classes[row]);
        let is_known = answers.iter().all(|answer| answer.is_finite());
        ensure!(
            is_known,
            Parameter,
            "training had no rows of that class, so it is never predicted"
        );
        Ok(Question { unit, positive, classes, answers })
    }

    fn explain_rows(&self, rows: &Encoded, options: &Options, cx: &Context) -> Result<Explanation> {
        let columns = column_names(rows);
        let values = rows.rows().saturating_mul(columns.len());
        ensure!(
            values <= BLOCK_VALUES || cx.could_hold(values.saturating_mul(size_of::<f64>())),
            Input,
            "the contributions of {} columns to {} rows do not fit in the memory budget; explain \
             fewer rows, or ask only for each row's main reasons",
            columns.len(),
            rows.rows()
        );
        let Question { unit, positive, classes, answers } = self.question(rows, options, cx)?;
        let explainer = self.explainer(unit, cx)?;
        let contributions = explainer.contributions(rows, &classes, columns.len(), cx)?;
        let inputs =
            Vec::from_iter(0..columns.len() - usize::from(rows.width > rows.schema.width()));
        let name = |&class: &u32| self.classes()[class as usize].clone();
        Ok(Explanation {
            unit,
            positive: positive.as_ref().map(name),
            explained: classes.iter().map(name).collect(),
            base: classes.iter().map(|&class| explainer.base(class)).collect(),
            answers,
            exact: explainer.is_exact(columns.len()),
            drivers: drivers::drivers(
                rows,
                &contributions,
                &inputs,
                positive.is_some(),
                MOST_DRIVERS,
            ),
            columns,
            contributions,
            warnings: Vec::new(),
        })
    }

    fn has_drivers(&self) -> bool {
        self.encoder.gram.is_none() && self.classes().len() <= MOST_CLASSES
    }

    /// The drivers for a report, from a sample of the rows. Each row meets only a few background
    /// rows, which is far quicker, and evens out over the rows.
    pub(super) fn report_drivers(
        &self,
        data: &LabelledRows,
        cx: &Context,
    ) -> Result<Option<(Unit, Vec<Driver>)>> {
        let Some(background) = self.background.as_ref().filter(|_| self.has_drivers()) else {
            return Ok(None);
        };
        let affordable = (REPORT_VALUES / differing_columns(background)).clamp(16, REPORT_ROWS);
        let mut order = sample(data.all(), affordable, cx.seed());
        order.shuffle(&mut generator(cx.seed(), 1));
        let rows = data.encoded.select(&order);
        let Question { unit, positive, classes, .. } =
            self.question(&rows, &Options::default(), cx)?;
        let columns = column_names(&rows).len();
        let blocks = background.rows().div_ceil(REPORT_BACKGROUND_ROWS).min(rows.rows());
        let mut all = Matrix::zeros(0, columns);
        for block in 0..blocks {
            let few =
                background.select(&Vec::from_iter((block..background.rows()).step_by(blocks)));
            let explainer = Explainer::new(&self.model, &self.encoder.pipeline, &few, unit, cx)?;
            let span = block * rows.rows() / blocks..(block + 1) * rows.rows() / blocks;
            let part = rows.select(&Vec::from_iter(span.clone()));
            all.append_rows(&explainer.contributions(
                &part,
                &classes[span],
                columns,
                &cx.silent(),
            )?);
            cx.report((block + 1) as f64 / blocks as f64);
        }
        let inputs = Vec::from_iter(0..rows.schema.inputs().len());
        Ok(Some((unit, drivers::drivers(&rows, &all, &inputs, positive.is_some(), KEPT_DRIVERS))))
    }

    /// The main drivers at little cost. In place of a column's Shapley value it takes one step of
    /// it: how the answer changes when that column alone comes from another row.
    pub(super) fn quick_drivers(&self, data: &LabelledRows, cx: &Context) -> Result<Vec<Driver>> {
        if !self.has_drivers() {
            return Ok(Vec::new());
        }
        let rows = data.encoded.select(&sample(data.all(), QUICK_ROWS, cx.seed()));
        let count = rows.rows();
        let Question { unit, positive, classes, answers } =
            self.question(&rows, &Options::default(), cx)?;
        let inputs = promising(data, QUICK_COLUMNS);
        let input_of = rows.schema.input_of_features();
        let mut donors = Vec::from_iter(0..count);
        donors.shuffle(&mut generator(cx.seed(), 0));
        let sources = |at: usize| (at / inputs.len(), donors[at / inputs.len()]);
        let is_own = |at: usize, feature: usize| input_of[feature] != inputs[at % inputs.len()];
        let mixed = rows.spliced(&rows, count * inputs.len(), &sources, &is_own);
        let features = self.encoder.pipeline.transform(&mixed, &Vec::from_iter(0..mixed.rows()))?;
        let said = self.model.predict(&features, &cx.silent())?;
        let mut steps = unit.answers(&said, |at| classes[at / inputs.len()]);
        steps
            .iter_mut()
            .enumerate()
            .for_each(|(at, step)| *step = answers[at / inputs.len()] - *step);
        let steps = Matrix::new(count, inputs.len(), steps)?;
        Ok(drivers::drivers(&rows, &steps, &inputs, positive.is_some(), KEPT_DRIVERS))
    }
}

fn column_names(rows: &Encoded) -> Vec<String> {
    let names = rows.schema.inputs().into_iter().map(|(name, _)| name);
    names.chain((rows.width > rows.schema.width()).then(|| UNSEEN.into())).collect()
}
