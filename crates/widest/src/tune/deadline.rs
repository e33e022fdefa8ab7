//! Working within a time limit.

use std::time::{Duration, Instant};

use crate::learn::MAX_SECONDS;
use crate::{Context, Error, Learner, Result, Warning, WarningKind};

/// When work should end, if ever.
#[derive(Clone, Copy, Default)]
pub(crate) struct Deadline {
    /// Work is planned to end by then, and what can be done without is dropped then.
    end: Option<Instant>,
    /// Even the fits that a result depends on are dropped then.
    hard_stop: Option<Instant>,
}

impl Deadline {
    /// A deadline without a hard stop.
    pub(crate) fn after(limit: Option<Duration>) -> Self {
        Self { end: limit.and_then(|limit| Instant::now().checked_add(limit)), hard_stop: None }
    }

    /// The same with a hard stop this long after its end, or after now if the end has passed.
    pub(crate) fn with_grace(self, grace: Duration) -> Self {
        let stop = self.end.and_then(|end| end.max(Instant::now()).checked_add(grace));
        Self { hard_stop: stop.into_iter().chain(self.hard_stop).min(), ..self }
    }

    /// The hard stop, as a deadline of its own.
    pub(crate) fn at_hard_stop(self) -> Self {
        Self { end: self.hard_stop, ..self }
    }

    pub(crate) fn is_set(self) -> bool {
        self.end.is_some()
    }

    pub(crate) fn left(self) -> Option<Duration> {
        self.end.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Infinite if there is no limit.
    pub(crate) fn seconds_left(self) -> f64 {
        self.left().map_or(f64::INFINITY, |left| left.as_secs_f64())
    }

    /// The end of this share of the time that is left.
    pub(crate) fn share(self, share: f64) -> Self {
        let part = self.left().map(|left| left.mul_f64(share.clamp(0.0, 1.0)));
        Self { end: Self::after(part).end, ..self }
    }

    /// The learner, told to end its fit by this deadline if it is one that can.
    pub(crate) fn granted_to<L: Learner>(self, learner: &L) -> L {
        let mut learner = learner.clone();
        if self.is_set() && learner.settings().get(MAX_SECONDS).is_some() {
            let own = learner.settings().optional_number(MAX_SECONDS).unwrap_or(f64::INFINITY);
            learner.settings_mut().put(MAX_SECONDS, own.min(self.seconds_left()));
        }
        learner
    }

    /// The result of `work`, or `None` if the time ends first.
    pub(crate) fn attempt<T>(
        self,
        cx: &Context,
        work: impl FnOnce(&Context) -> Result<T>,
    ) -> Result<Option<T>> {
        let Some(end) = self.end else { return work(cx).map(Some) };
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
