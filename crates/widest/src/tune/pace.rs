//! How many rows there is time to fit.

use std::time::Instant;

use super::{Dataset, Deadline};
use crate::learn::{MAX_SECONDS, Split};
use crate::{Context, Learner, Predictor, Result};

/// Each timed sample has this many times the rows of the last.
const GROWTH: usize = 3;

/// The rows on which prediction is timed.
const TIMED_ROWS: usize = 1_000;

/// In a fit that is quicker than this, fixed costs hide how fast the time grows with the rows.
const FIXED_COST_SECONDS: f64 = 0.02;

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
        // A learner that keeps its own time does better to take all the rows.
        if !deadline.is_set() || learner.settings().get(MAX_SECONDS).is_some() {
            return Ok(None);
        }
        let smallest = self.labels.smallest_sample(rows);
        let mut size = smallest;
        let mut last = None::<Pace>;
        while size < rows.len() {
            let timed = |cx: &Context| self.pace(learner, rows, size, cx);
            let Some(mut pace) = deadline.at_hard_stop().attempt(&cx.silent(), timed)? else {
                return Ok(Some(smallest));
            };
            let left = deadline.seconds_left();
            if pace.seconds(rows.len(), tested) <= left {
                break;
            }
            if let Some(last) = last.filter(|last| last.fitting > FIXED_COST_SECONDS) {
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
        let queries = rows[..TIMED_ROWS.min(size)].to_vec();
        let started = Instant::now();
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
