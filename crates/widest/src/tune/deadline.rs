//! Working within a time limit.

use std::time::{Duration, Instant};

use super::Dataset;
use crate::learn::Split;
use crate::{Context, Error, Learner, Predictor, Result, Warning, WarningKind};

/// Each timed sample has this many times the rows of the last.
const GROWTH: usize = 3;

/// The rows on which prediction is timed.
const TIMED_ROWS: usize = 1_000;

/// When work should end, if ever.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) fn after(limit: Option<Duration>) -> Self {
        Self(limit.and_then(|limit| Instant::now().checked_add(limit)))
    }

    pub(crate) fn is_set(self) -> bool {
        self.0.is_some()
    }

    fn left(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// The end of this share of the time that is left.
    pub(crate) fn share(self, share: f64) -> Self {
        Self::after(self.left().map(|left| left.mul_f64(share.clamp(0.0, 1.0))))
    }

    /// The result of `work`, or `None` if the time ends first.
    pub(crate) fn attempt<T>(
        self,
        cx: &Context,
        work: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(end) = self.0 else { return work(cx).map(Some) };
        let limited = cx.until(end);
        match limited.check().and_then(|()| work(&limited)) {
            Err(Error::Cancelled) => cx.check().map(|()| None),
            result => result.map(Some),
        }
    }
}

/// Says what was left out.
pub(crate) fn out_of_time(consequence: impl std::fmt::Display) -> Warning {
    Warning::new(WarningKind::TimeLimit, format!("to meet the time limit, {consequence}"))
}

/// What a fit on a sample took.
#[derive(Clone, Copy)]
struct Pace {
    rows: f64,
    fitting: f64,
    /// For each row predicted.
    predicting: f64,
    /// Fitting takes time in proportion to this power of the rows.
    power: f64,
}

impl Pace {
    fn seconds(&self, rows: usize, tested: usize) -> f64 {
        let ratio = rows as f64 / self.rows;
        self.fitting * ratio.powf(self.power) + self.predicting * ratio * tested as f64
    }
}

impl Dataset<'_> {
    /// How many of the `rows` a fit can take, if not all, so that it and a prediction of `tested`
    /// rows end by the deadline. Fits on growing samples show the pace.
    pub(crate) fn affordable_rows<L: Learner>(
        &self,
        learner: &L,
        (rows, tested): (&[usize], usize),
        deadline: Deadline,
        cx: &Context,
    ) -> Result<Option<usize>> {
        if !deadline.is_set() {
            return Ok(None);
        }
        let smallest = self.labels.smallest_sample(rows);
        let (mut size, mut last) = (smallest, None::<Pace>);
        while size < rows.len() {
            let mut pace = self.pace(learner, rows, size, &cx.silent())?;
            let left = deadline.left().unwrap_or_default().as_secs_f64();
            if pace.seconds(rows.len(), tested) <= left {
                break;
            }
            // On small samples, fixed costs hide how fast the time grows.
            let telling = last.filter(|last| last.fitting > 0.02);
            if let Some(last) = telling {
                pace.power = (pace.fitting / last.fitting).log(GROWTH as f64).clamp(1.2, 2.5);
            }
            if size * GROWTH < rows.len() && pace.seconds(size * GROWTH, 0) < left / 3.0 {
                (size, last) = (size * GROWTH, Some(pace));
                continue;
            }
            let mut affordable = rows.len();
            while affordable > smallest && pace.seconds(affordable, tested) > left {
                affordable = (affordable * 9 / 10).max(smallest);
            }
            return Ok((affordable < rows.len()).then_some(affordable));
        }
        Ok(None)
    }

    fn pace<L: Learner>(
        &self,
        learner: &L,
        rows: &[usize],
        size: usize,
        cx: &Context,
    ) -> Result<Pace> {
        let sample = self.labels.sample(rows, size, cx.seed());
        let (queries, started) = (rows[..TIMED_ROWS.min(size)].to_vec(), Instant::now());
        let fold = self.fold(&Split::new(sample, queries))?;
        // A failure is for the real fit to report.
        let model = learner.fit(&fold.train, cx).ok();
        let fitting = started.elapsed().as_secs_f64();
        model.map(|model| model.predict(&fold.test, cx));
        cx.check()?;
        let predicting = (started.elapsed().as_secs_f64() - fitting) / fold.test.rows() as f64;
        Ok(Pace { rows: size as f64, fitting, predicting, power: 2.0 })
    }
}
