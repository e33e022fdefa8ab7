//! Compares new rows with the training rows, column by column.
//!
//! Three things are looked for: more or fewer blanks, another share of rows above a training
//! quantile or in a category, and values far outside the training range. Each may raise a false
//! alarm in [`FALSE_ALARMS`] of the tables, whatever their size.

mod profile;

use std::collections::BTreeMap;
use std::sync::Arc;

use statrs::function::factorial::ln_binomial;

use self::profile::{Counts, Watched};
use crate::compute::Order;
use crate::data::date::shown;
use crate::data::{Encoded, Kind, Role, Schema};
use crate::wording::{counted, four_digits, quoted};
use crate::{Error, Result, Warning, WarningKind};
pub(super) use profile::Profile;

const FALSE_ALARMS: f64 = 0.003;

/// A share that moves by less than this is not worth a warning, however certain the move.
const LEAST_CHANGE: f64 = 0.15;

/// Values are far outside from at least this many training ranges away.
const LEAST_RANGES: f64 = 3.0;

/// The columns that get a warning of their own.
const MOST_WARNINGS: usize = 8;

/// Counts the batches of one table as they are [predicted](super::TableModel::predict_batch), to
/// judge them together. One batch alone may be unlike the rest, as in a sorted file.
#[derive(Clone, Debug, Default)]
pub struct DriftMonitor(Option<Seen>);

#[derive(Clone, Debug)]
struct Seen {
    profile: Arc<Profile>,
    schema: Arc<Schema>,
    title: String,
    counts: Counts,
}

/// So many rows of so many.
#[derive(Clone, Copy)]
struct Share(u64, u64);

impl Share {
    fn value(self) -> f64 {
        self.0 as f64 / self.1 as f64
    }

    fn rest(self) -> Self {
        Self(self.1 - self.0, self.1)
    }

    /// Whether it differs from `other` by much, and at this level of Fisher's exact test.
    fn differs(self, other: Self, level: f64) -> bool {
        let change = self.value() - other.value();
        if change.is_nan() || change.abs() < LEAST_CHANGE {
            return false;
        }
        let (Self(a, m), Self(b, n)) = if change > 0.0 { (self, other) } else { (other, self) };
        let ln_chance = ln_binomial(m, a) + ln_binomial(n, b) - ln_binomial(m + n, a + b);
        // Each further term of the tail is a smaller share of the last than the first is.
        let ratio = (m - a) as f64 * b as f64 / ((a + 1) as f64 * (n - b + 1) as f64);
        ratio < 1.0 && ln_chance - (1.0 - ratio).ln() < (level / 2.0).ln()
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0}%", 100.0 * self.value())
    }
}

impl DriftMonitor {
    pub(super) fn add(&mut self, profile: &Arc<Profile>, title: &str, rows: &Encoded) {
        let seen = self.0.get_or_insert_with(|| Seen {
            counts: Counts::new(&profile.features, profile.training.blanks.len()),
            profile: profile.clone(),
            schema: rows.schema.clone(),
            title: title.into(),
        });
        if Arc::ptr_eq(&seen.profile, profile) {
            seen.counts.add(&profile.features, rows, 0..rows.rows());
        }
    }

    /// A warning for each column in which the rows so far are unlike the training rows. If `strict`,
    /// the first is an error. A model of format 1 has nothing to compare with, and gives none.
    pub fn warnings(&self, strict: bool) -> Result<Vec<Warning>> {
        let Some(seen) = self.0.as_ref().filter(|seen| seen.counts.rows > 0) else {
            return Ok(Vec::new());
        };
        let mut changes = seen.changes();
        changes.order_by(|a, b| b.0.total_cmp(&a.0));
        let mut messages = Vec::from_iter(changes.iter().take(MOST_WARNINGS).map(|(_, change)| {
            format!("{change}; check the column, since predictions may be wrong")
        }));
        if changes.len() > MOST_WARNINGS {
            let more = counted(changes.len() - MOST_WARNINGS, "more column");
            messages.push(format!("{} is unlike the training rows in {more}", seen.title));
        }
        match messages.first().filter(|_| strict) {
            Some(first) => Err(Error::Input(first.clone())),
            None => Ok(messages.into_iter().map(|m| Warning::new(WarningKind::Drift, m)).collect()),
        }
    }
}

impl Seen {
    /// For each column that has changed, the size of the change and a sentence.
    fn changes(&self) -> Vec<(f64, String)> {
        let Self { profile, schema, counts, .. } = self;
        let training = &profile.training;
        let mut found = Vec::new();
        let tests = profile.features.iter().map(|watched| watched.cuts.len()).sum::<usize>();
        let level = FALSE_ALARMS / tests as f64;
        // Very few rows can prove nothing by their shares.
        let can_tell = -ln_binomial(counts.rows + training.rows, counts.rows) < level.ln();
        let mut start = 0;
        for (at, watched) in profile.features.iter().enumerate() {
            let bins = start..start + watched.cuts.len() + 1;
            start = bins.end;
            let bins = [&counts.bins[bins.clone()], &training.bins[bins]];
            let shift = || self.shift(at, watched, bins, level);
            let change = self.far_outside(at, watched).or_else(|| can_tell.then(shift).flatten());
            found.extend(change.map(|change| (watched.feature, change)));
        }

        // A column's largest change stands for all, and blanks explain its other changes.
        let mut by_input = BTreeMap::new();
        if !found.is_empty() {
            let input_of = schema.input_of_features();
            found.order_by(|a, b| a.1.0.total_cmp(&b.1.0));
            by_input.extend(found.into_iter().map(|(feature, change)| (input_of[feature], change)));
        }
        for (input, (&now, &before)) in counts.blanks.iter().zip(&training.blanks).enumerate() {
            let most = (before + profile.nearly_unknown[input]).min(training.rows);
            let now = Share(now, counts.rows);
            let [before, most] = [before, most].map(|count| Share(count, training.rows));
            let expected = if now.value() > most.value() { most } else { before };
            let is_between = (before.value()..=most.value()).contains(&now.value());
            if !is_between && now.differs(expected, FALSE_ALARMS / counts.blanks.len() as f64) {
                let what = match schema.input_fields()[input].role {
                    Role::Category { .. } => "is blank or unknown",
                    Role::Text { .. } => "is blank or has no known word",
                    _ => "is blank",
                };
                by_input.insert(input, self.compared(what, now, before));
            }
        }
        let inputs = if by_input.is_empty() { Vec::new() } else { schema.inputs() };
        let named = |(input, (size, change)): (usize, (f64, String))| {
            (size, format!("column {} {change}", quoted(&inputs[input].0)))
        };
        by_input.into_iter().map(named).collect()
    }

    fn compared(&self, what: &str, now: Share, before: Share) -> (f64, String) {
        let title = &self.title;
        let text = format!("{what} in {now} of the rows of {title}, against {before} in training");
        ((now.value() - before.value()).abs(), text)
    }

    /// The cut at which the shares differ most, if they do. `bins` are the new, then the training's.
    fn shift(
        &self,
        at: usize,
        watched: &Watched,
        bins: [&[u64]; 2],
        level: f64,
    ) -> Option<(f64, String)> {
        let above =
            |cut: usize| bins.map(|all| Share(all[cut + 1..].iter().sum(), all.iter().sum()));
        let size = |&cut: &usize| (above(cut)[0].value() - above(cut)[1].value()).abs();
        let shifted =
            (0..watched.cuts.len()).filter(|&cut| above(cut)[0].differs(above(cut)[1], level));
        let cut = shifted.max_by(|a, b| size(a).total_cmp(&size(b)))?;
        let [now, before] = above(cut);
        if self.schema.kinds[watched.feature] == Kind::Indicator {
            let name = &self.schema.feature_names()[watched.feature];
            let column = &self.schema.inputs()[self.schema.input_of_features()[watched.feature]].0;
            let level = name.get(column.len() + 1..).map_or("1".into(), quoted);
            return Some(self.compared(&format!("is {level}"), now, before));
        }
        let value = self.in_words(watched, watched.cuts[cut]);
        let (size, text) = match (now.value() > before.value(), cut) {
            (true, _) => self.compared(&format!("is above {value}"), now, before),
            (false, 0) => self.compared("is below all training values", now.rest(), before.rest()),
            (false, _) => self.compared(&format!("is at most {value}"), now.rest(), before.rest()),
        };
        Some((size, format!("{text}: it {}", self.ranges(at, watched))))
    }

    /// Whether all values lie so far from the training range that even one row proves a change. Of
    /// tails as heavy as Cauchy's, one value in `rows × k` lies more than k ranges outside.
    fn far_outside(&self, at: usize, watched: &Watched) -> Option<(f64, String)> {
        let training = &self.profile.training;
        let ([low, high], [least, greatest]) = (training.ranges[at], self.counts.ranges[at]);
        if least <= high && greatest >= low {
            return None;
        }
        let features =
            self.profile.features.iter().filter(|watched| watched.cuts.len() > 1).count();
        let ranges = (features as f64 / (training.rows as f64 * FALSE_ALARMS)).max(LEAST_RANGES);
        let reach = ranges * (high - low);
        let is_far = least > high + reach || greatest < low - reach;
        let has_ranges = low < high && least <= greatest;
        (has_ranges && is_far).then(|| (1.0, self.ranges(at, watched)))
    }

    fn ranges(&self, at: usize, watched: &Watched) -> String {
        let [now, before] = [&self.counts, &self.profile.training]
            .map(|counts| counts.ranges[at].map(|end| self.in_words(watched, end)));
        let now = match now[0] == now[1] {
            true => format!("is {}", now[0]),
            false => format!("runs from {} to {}", now[0], now[1]),
        };
        format!("{now} in {}, and ran from {} to {} in training", self.title, before[0], before[1])
    }

    fn in_words(&self, watched: &Watched, value: f64) -> String {
        let input = self.schema.input_of_features()[watched.feature];
        match self.schema.input_fields().get(input).map(|field| &field.role) {
            Some(Role::Time) => shown(value, true),
            _ => four_digits(value).to_string(),
        }
    }
}
