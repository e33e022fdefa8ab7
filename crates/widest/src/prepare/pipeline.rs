//! Preparation that is fitted on training rows and then applied to any rows.

use std::sync::Arc;

use super::derived::{Derived, LookUp};
use super::raw::RawColumns;
use super::scale::{Scaling, WeightedRows, bent_features, unbend};
use super::{Derive, Lift, Scale, Supervision, words};
use crate::data::{Cells, Encoded, Kind, Row, Schema, Table};
use crate::error::ensure;
use crate::learn::{Record, Split, Stored};
use crate::{Features, Learner, Result, Warning};

/// The settings of a [`Pipeline`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preparation {
    /// How features are scaled.
    pub scale: Scale,
    /// Terms to add after scaling.
    pub lift: Option<Lift>,
    /// Leaves the columns as they are, for trees: a category is one feature of codes, a blank is
    /// NaN, and `scale` is not used. It cannot go with a lift.
    pub raw: bool,
    /// Features to add after all others. `None` leaves it to the learner, and else adds none.
    pub derive: Option<Derive>,
    /// Whether raw features come with a second form, which is imputed and scaled.
    pub(crate) also_scaled: bool,
}

/// A schema with fitted imputation and scaling: all that turns a table into features.
#[derive(Clone, Debug, PartialEq)]
pub struct Pipeline {
    schema: Arc<Schema>,
    preparation: Preparation,
    scaling: Scaling,
    /// The features that had blanks in the training table.
    imputed: Vec<u32>,
    derived: Derived,
    /// Makes the second form of raw features, if that is wanted.
    scaled: Option<Box<Pipeline>>,
}

impl Preparation {
    /// What a learner gets when this is asked for. Raw features cannot be lifted, so with a lift a
    /// learner that takes them gets features that are only left unscaled.
    pub(crate) fn for_learner(self, learner: &impl Learner) -> Self {
        let mut wanted = self;
        if learner.prefers_full_preparation() {
            wanted.derive = self.derive.or(Some(Derive::ALL));
            wanted.scale = if self.scale == Scale::Auto { Scale::Robust } else { self.scale };
        }
        let raw = self.lift.is_none();
        match (learner.takes_raw_features(), learner.takes_scaled_features_too()) {
            (true, true) => Self { raw, also_scaled: raw, ..wanted },
            (true, false) => Self { scale: Scale::None, raw, ..wanted },
            (false, _) => wanted,
        }
    }

    /// The preparation of the second form, if there is one.
    fn second_form(self) -> Option<Self> {
        self.also_scaled.then_some(Self { raw: false, also_scaled: false, ..self })
    }

    /// Fits a pipeline on some rows. `weights` has one for every row of `data`, and a weight of 2
    /// counts as two copies of its row.
    pub fn fit(self, data: &Encoded, rows: &[usize], weights: Option<&[f64]>) -> Result<Pipeline> {
        self.fit_for(data, rows, weights, None, true)
    }

    /// Like [`Self::fit`], with the labels that class shares need.
    pub(crate) fn fit_labelled(
        self,
        data: &Encoded,
        rows: &[usize],
        labels: Supervision,
    ) -> Result<Pipeline> {
        self.fit_for(data, rows, labels.weights, Some(labels), true)
    }

    /// A split's training and test features, prepared from its training rows alone. This is
    /// [`Self::fit`] and two transforms, without the work that only other tables would need.
    pub fn split(
        self,
        data: &Encoded,
        split: &Split,
        weights: Option<&[f64]>,
    ) -> Result<(Features<'static>, Features<'static>)> {
        let pipeline = self.fit_for(data, &split.train, weights, None, false)?;
        Ok((pipeline.transform(data, &split.train)?, pipeline.transform(data, &split.test)?))
    }

    /// Like [`Self::split`], with the labels that class shares need.
    pub(crate) fn split_labelled(
        self,
        data: &Encoded,
        Split { train, test }: &Split,
        labels: Supervision,
    ) -> Result<(Features<'static>, Features<'static>)> {
        let pipeline = self.fit_for(data, train, labels.weights, Some(labels), false)?;
        Ok((pipeline.transform_training(data, train, labels)?, pipeline.transform(data, test)?))
    }

    /// Whether the features of `data` depend on which of its rows a pipeline is fitted on. If not,
    /// all splits can share one set of features, which makes a sweep faster.
    #[doc(hidden)]
    pub fn depends_on_rows(self, data: &Encoded) -> bool {
        if self.derive.is_some_and(|derive| Derived::may_apply(derive, data)) {
            return true;
        }
        if self.raw {
            return self.second_form().is_some_and(|scaled| scaled.depends_on_rows(data));
        }
        let kinds = &data.schema.kinds;
        let imputed =
            kinds.iter().zip(&data.incomplete).any(|(&k, &blank)| blank && k != Kind::Sparse);
        let values = match &data.cells {
            Cells::Dense(values) | Cells::Sparse { values, .. } => values,
        };
        imputed
            || kinds.contains(&Kind::Word)
            || match self.scale {
                Scale::None => false,
                Scale::Standard => true,
                Scale::Range => kinds.iter().any(|&kind| kind != Kind::Indicator),
                Scale::Auto | Scale::Robust => {
                    kinds.contains(&Kind::Dense) || values.iter().any(|x| x.abs() > 1.0)
                }
            }
    }

    fn fit_for(
        self,
        data: &Encoded,
        rows: &[usize],
        weights: Option<&[f64]>,
        labels: Option<Supervision>,
        other_tables: bool,
    ) -> Result<Pipeline> {
        data.check_rows(rows)?;
        self.width(&data.schema)?;
        let valid = |all: &[f64]| all.len() == data.rows() && all.iter().all(|&w| w >= 0.0);
        ensure!(weights.is_none_or(valid), Input, "each row needs a weight of 0 or more");
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let total: f64 = rows.iter().map(|&row| weight(row)).sum();
        ensure!(total > 0.0, Input, "there are no training rows with a weight above zero");
        ensure!(total.is_finite(), Input, "the weights are too large to add up; scale them down");
        let counted = Vec::from_iter(rows.iter().copied().filter(|&row| weight(row) > 0.0));
        let derived = match self.derive {
            Some(derive) => Derived::fit(derive, self.raw, data, &counted, labels)?,
            None => Derived::default(),
        };
        if self.raw {
            let fit = |scaled: Self| scaled.fit_for(data, rows, weights, labels, other_tables);
            return Ok(Pipeline {
                schema: data.schema.clone(),
                preparation: self,
                scaling: Scaling::identity(data.schema.width()),
                imputed: Vec::new(),
                derived,
                scaled: self.second_form().map(fit).transpose()?.map(Box::new),
            });
        }
        let shares = counted.iter().map(|&row| (row, weight(row) / total)).collect();
        let sample = WeightedRows { data, shares, weighted: weights.is_some() };
        // Weights in a small unit must not make a table of many texts count as a few.
        let idf = words::idf(&sample, total.max(sample.shares.len() as f64));
        let scaling = Scaling { idf, ..Scaling::fit(&sample, self.scale, other_tables) };
        let imputed =
            (0..).zip(&data.incomplete).filter(|pair| *pair.1).map(|pair| pair.0).collect();
        let schema = data.schema.clone();
        Ok(Pipeline { schema, preparation: self, scaling, imputed, derived, scaled: None })
    }

    fn width(self, schema: &Schema) -> Result<usize> {
        if self.raw {
            ensure!(self.lift.is_none(), Parameter, "raw features cannot be lifted");
            return Ok(RawColumns::of(schema).width);
        }
        self.lift.map_or(Ok(schema.width()), |lift| lift.width(schema.width()))
    }
}

impl Pipeline {
    /// The schema of the table that it was fitted on.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The settings that it was fitted with.
    pub fn preparation(&self) -> Preparation {
        self.preparation
    }

    /// The number of features that it makes.
    pub fn width(&self) -> usize {
        self.preparation.width(&self.schema).unwrap_or(0) + self.derived.width()
    }

    /// The features' names, such as `age`, `colour=red`, `remark:late`, `age^2` or `age (is blank)`.
    pub fn feature_names(&self) -> Vec<String> {
        let names = self.schema.feature_names();
        let mut names = match self.preparation.lift {
            Some(lift) => lift.names(&names),
            None if self.preparation.raw => RawColumns::of(&self.schema).names(names),
            None => names,
        };
        names.extend(self.derived.names(&self.schema).into_iter().map(|(_, name)| name));
        names
    }

    /// The column that each feature comes from. A lift's term, which may have several, is its own.
    pub(crate) fn feature_columns(&self) -> Vec<String> {
        let mut columns = self.feature_names();
        if !self.preparation.raw {
            self.schema.inputs().into_iter().for_each(|(name, span)| columns[span].fill(name));
        }
        columns.truncate(columns.len() - self.derived.width());
        columns.extend(self.derived.names(&self.schema).into_iter().map(|(column, _)| column));
        columns
    }

    /// The position among [`Schema::inputs`] of each feature's column. A lift's terms have none.
    pub(crate) fn feature_inputs(&self) -> Option<Vec<usize>> {
        if self.preparation.lift.is_some() {
            return None;
        }
        let mut inputs = self.schema.input_of_features();
        if self.preparation.raw {
            inputs = RawColumns::of(&self.schema).fold(inputs);
        }
        for look_up in self.look_ups() {
            inputs.extend(std::iter::repeat_n(look_up.input, look_up.names.len()));
        }
        Some(inputs)
    }

    /// What makes the features for a model that needs plain numbers, where these are raw and have
    /// a second form. Otherwise it is this pipeline.
    #[doc(hidden)]
    pub fn scaled(&self) -> &Self {
        self.scaled.as_deref().unwrap_or(self)
    }

    /// How the derived features, which come last, are made.
    #[doc(hidden)]
    pub fn look_ups(&self) -> &[LookUp] {
        &self.derived.0
    }

    /// Whether robust scaling bends each feature. It is empty under any other scaling.
    #[doc(hidden)]
    pub fn bent(&self) -> &[bool] {
        &self.scaling.bent
    }

    /// A scaled feature's value in its column's units.
    pub(crate) fn unscaled(&self, feature: usize, value: f64) -> f64 {
        let Some((centres, spreads)) = self.scaling() else { return value };
        let value = if self.bent().get(feature) == Some(&true) { unbend(value) } else { value };
        // Halving is exact, and keeps the terms finite in a column that spans the whole range.
        2.0 * (0.5 * centres[feature] + 0.5 * spreads[feature] * value)
    }

    /// The features that hold codes, each with the categories that the codes stand for. The code
    /// after the last is a category that training lacked. Only raw features have any.
    pub fn categories(&self) -> Vec<(usize, &[String])> {
        let all = self.preparation.raw.then(|| RawColumns::of(&self.schema).categories);
        all.into_iter().flatten().map(|(feature, _, names)| (feature, names)).collect()
    }

    /// The names of the features that had blanks to fill in the training table.
    pub fn imputed(&self) -> Vec<String> {
        let names = self.schema.feature_names();
        self.imputed.iter().filter_map(|&feature| names.get(feature as usize).cloned()).collect()
    }

    /// Each feature's centre and spread before any lift: x becomes (x − centre) / spread, which
    /// robust scaling then bends. `None` if all values stay as they are.
    pub fn scaling(&self) -> Option<(&[f64], &[f64])> {
        (!self.scaling.is_identity()).then_some((&self.scaling.centres, &self.scaling.spreads))
    }

    /// For each feature, the value that fills a blank, and a word's inverse document frequency.
    /// The second list is empty if words stay counts, or if there are none.
    #[doc(hidden)]
    pub fn fills_and_idf(&self) -> (&[f64], &[f64]) {
        (&self.scaling.fills, &self.scaling.idf)
    }

    /// The features of every row of a table, and what it has that training lacked.
    pub fn apply(&self, table: &Table, strict: bool) -> Result<(Features<'static>, Vec<Warning>)> {
        let data = self.encode(table, strict)?;
        let rows: Vec<_> = (0..data.rows()).collect();
        Ok((self.transform(&data, &rows)?, data.warnings().to_vec()))
    }

    pub(crate) fn encode(&self, table: &Table, strict: bool) -> Result<Encoded> {
        Encoded::new(self.schema.clone(), table, strict)
    }

    /// Rows that were stored without their schema, which is this one.
    pub(crate) fn load_rows(&self, record: Record) -> Result<Encoded> {
        Encoded::from_record(record, &self.schema)
    }

    /// The features of some rows, which this pipeline's schema encoded.
    pub fn transform(&self, data: &Encoded, rows: &[usize]) -> Result<Features<'static>> {
        self.features(data, rows, None)
    }

    /// The features of the rows that it was fitted on, to train a model with. They differ from
    /// those of [`Self::transform`] in that no row's class shares depend on its own label.
    pub(crate) fn transform_training(
        &self,
        data: &Encoded,
        rows: &[usize],
        labels: Supervision,
    ) -> Result<Features<'static>> {
        self.features(data, rows, Some(labels))
    }

    fn features(
        &self,
        data: &Encoded,
        rows: &[usize],
        labels: Option<Supervision>,
    ) -> Result<Features<'static>> {
        let scaled = self.scaled.as_ref().map(|scaled| scaled.features(data, rows, labels));
        let features = self.derived.append(self.underived(data, rows)?, data, rows, labels)?;
        Ok(features.with_scaled(scaled.transpose()?))
    }

    fn underived(&self, data: &Encoded, rows: &[usize]) -> Result<Features<'static>> {
        let same =
            Arc::ptr_eq(&self.schema, &data.schema) || self.schema.kinds == data.schema.kinds;
        ensure!(same, Input, "the rows were encoded for another schema than the pipeline's");
        data.check_rows(rows)?;
        if self.preparation.raw {
            return RawColumns::of(&self.schema).features(data, rows);
        }
        // A lift has no terms for features that training lacked.
        let width = if self.preparation.lift.is_some() { self.schema.width() } else { data.width };
        let dense = matches!(data.cells, Cells::Dense(_));
        let mut values = Vec::with_capacity(if dense { rows.len() * width } else { 0 });
        let (mut starts, mut indices) = (vec![0], Vec::new());
        let (texts, idf) = (words::texts(&self.schema), &self.scaling.idf);
        for &row in rows {
            match data.row(row) {
                Row::Sparse(features, raw) => {
                    let start = values.len();
                    for (&feature, &raw) in features.iter().zip(raw) {
                        let value = match self.schema.kinds.get(feature as usize) {
                            Some(Kind::Word) => raw * idf[feature as usize],
                            _ => self.scaling.apply(feature as usize, raw),
                        };
                        if value != 0.0 && (feature as usize) < width {
                            indices.push(feature);
                            values.push(value);
                        }
                    }
                    words::normalise(&texts, &indices[start..], &mut values[start..]);
                    starts.push(values.len());
                }
                Row::Double(raw) => self.scaling.extend_dense(&mut values, raw),
                Row::Single(_) => unreachable!("encoded rows are f64"),
            }
        }
        let features = if dense {
            Features::dense(values, width)
        } else {
            Features::sparse(starts, indices, values, width)
        };
        let features = features.map_err(|e| self.scaling.overflow(data, rows).unwrap_or(e))?;
        match self.preparation.lift {
            Some(lift) => features.lifted(lift),
            None => Ok(features),
        }
    }
}

impl Stored for Pipeline {
    fn to_record(&self) -> Result<Record> {
        let mut record = Record::default();
        record.put_part("schema", self.schema.to_record()?);
        self.store_steps(&mut record)?;
        if let Some(scaled) = &self.scaled {
            let mut part = Record::default();
            scaled.store_steps(&mut part)?;
            record.put_part("scaled", part);
        }
        Ok(record)
    }

    fn from_record(mut record: Record) -> Result<Self> {
        let schema = Arc::new(Schema::from_record(record.take_part("schema")?)?);
        let mut pipeline = Self::load_steps(&mut record, schema.clone())?;
        if record.fields.contains_key("scaled") {
            let scaled = Self::load_steps(&mut record.take_part("scaled")?, schema)?;
            let is_pair = pipeline.preparation.raw && !scaled.preparation.raw;
            ensure!(is_pair, Model, "its two preparations do not agree");
            pipeline.preparation.also_scaled = true;
            pipeline.scaled = Some(scaled.into());
        }
        Ok(pipeline)
    }
}

impl Pipeline {
    /// Stores all but the schema and the second form.
    fn store_steps(&self, record: &mut Record) -> Result<()> {
        record.put("scale", self.preparation.scale);
        record.put("lift", self.preparation.lift);
        record.put("raw", self.preparation.raw);
        record.put_array("imputed", self.imputed.clone());
        record.put_array("fills", self.scaling.fills.clone());
        record.put_array("centres", self.scaling.centres.clone());
        record.put_array("spreads", self.scaling.spreads.clone());
        if !self.scaling.idf.is_empty() {
            record.put_array("idf", self.scaling.idf.clone());
        }
        if let Some(derive) = self.preparation.derive {
            record.put("derive", derive);
            record.put_part("derived", self.derived.to_record()?);
        }
        Ok(())
    }

    fn load_steps(record: &mut Record, schema: Arc<Schema>) -> Result<Self> {
        let raw = record.take::<Option<bool>>("raw")?.unwrap_or(false);
        let derive: Option<Derive> = record.take("derive")?;
        let derived = derive.map(|_| Derived::from_record(record.take_part("derived")?));
        let derived = derived.transpose()?.unwrap_or_default();
        derived.check(&schema)?;
        let (scale, lift) = (record.take("scale")?, record.take("lift")?);
        let preparation = Preparation { scale, lift, raw, derive, also_scaled: false };
        let mut array = |name: &str| {
            let values: Vec<f64> = record.take_array(name)?;
            let fits = values.len() == schema.width() && values.iter().all(|v| v.is_finite());
            ensure!(fits, Model, "its array '{name}' needs a finite number for each feature");
            Ok(values)
        };
        let (fills, centres, spreads) = (array("fills")?, array("centres")?, array("spreads")?);
        let weighs_words = !raw && schema.kinds.contains(&Kind::Word);
        let idf = if weighs_words { array("idf")? } else { Vec::new() };
        ensure!(spreads.iter().all(|&spread| spread > 0.0), Model, "a spread is not positive");
        ensure!(preparation.width(&schema).is_ok(), Model, "its lift is out of range");
        let bent = if raw { Vec::new() } else { bent_features(preparation.scale, &schema.kinds) };
        let scaling = Scaling { fills, centres, spreads, idf, bent };
        let imputed = record.take_array("imputed")?;
        Ok(Self { schema, preparation, scaling, imputed, derived, scaled: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::data::{Column, Roles};

    #[test]
    fn a_stored_pipeline_returns_whole_or_is_refused() {
        let table = Table::new(vec![
            Column::numbers("x", [0.1, f64::NAN, 0.7]),
            Column::text("colour", ["red", "blue", "green"].map(Some)),
            Column::booleans("y", [true, false, true].map(Some)),
        ]);
        let table = table.unwrap();
        let data = Schema::infer(&table, &Roles::default()).unwrap().encode(&table, true).unwrap();
        let preparation = Preparation { lift: Some(Lift::Polynomial(2)), ..Preparation::default() };
        let pipeline = preparation.fit(&data, &[0, 1, 2], None).unwrap();
        assert_eq!(Pipeline::from_record(pipeline.to_record().unwrap()).unwrap(), pipeline);

        let damages: [fn(&mut Record); 6] = [
            |record| record.put_array("fills", vec![0.0; 3]),
            |record| record.put_array("centres", vec![f64::NAN; 4]),
            |record| record.put_array("spreads", vec![0.0; 4]),
            |record| record.put_array("schema.kinds", vec![1u32; 5]),
            |record| record.put_array("schema.kinds", vec![9u32; 4]),
            |record| record.put("lift", Lift::Polynomial(0)),
        ];
        for damage in damages {
            let mut record = pipeline.to_record().unwrap();
            damage(&mut record);
            assert!(matches!(Pipeline::from_record(record), Err(Error::Model(_))));
        }
    }
}
