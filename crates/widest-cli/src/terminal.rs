//! What the user is shown: progress, warnings, and a result as text or JSON.

use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use clap::Args;
use indicatif::{HumanDuration, ProgressBar, ProgressState, ProgressStyle};
use serde::Serialize;
use widest::{Context, Warning};
use widest_report::text;

use crate::failure::Outcome;
use crate::output;

/// The width of text that goes to a file or a pipe.
const DEFAULT_WIDTH: usize = 120;
const STEPS: f64 = 10_000.0;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Terminal {
    /// Print the result as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
    /// Show no progress and no warnings
    #[arg(long, short)]
    quiet: bool,
}

impl Terminal {
    /// Runs `work` under a progress bar, which is gone afterwards.
    pub(crate) fn watch<T>(
        &self,
        cx: Context,
        work: impl FnOnce(&Context) -> widest::Result<T>,
    ) -> Outcome<T> {
        self.watch_within(None, cx, work)
    }

    /// Like [`Self::watch`], for work that has a time limit.
    pub(crate) fn watch_within<T>(
        &self,
        limit: Option<Duration>,
        cx: Context,
        work: impl FnOnce(&Context) -> widest::Result<T>,
    ) -> Outcome<T> {
        let shown = (!self.quiet && std::io::stderr().is_terminal()).then(|| progress_bar(limit));
        let cx = match shown.clone() {
            None => cx,
            Some(bar) => cx.with_progress(move |progress| {
                // Threads report out of order, and a bar should not step back.
                bar.set_position(bar.position().max((progress.done * STEPS) as u64));
                if !progress.stage.is_empty() && bar.message() != progress.stage {
                    bar.set_message(progress.stage.to_owned());
                }
            }),
        };
        let (bar, quiet) = (shown.clone().unwrap_or_else(ProgressBar::hidden), self.quiet);
        let cx = if quiet { cx } else { cx.with_early_warning(move |w| bar.suspend(|| warn(&w))) };
        let result = work(&cx);
        shown.iter().for_each(ProgressBar::finish_and_clear);
        cx.check()?;
        Ok(result?)
    }

    /// Prints `result` as JSON, or else what `text` makes of it at the terminal's width.
    pub(crate) fn show<T: Serialize>(
        &self,
        result: &T,
        warnings: &[Warning],
        text: impl FnOnce(usize) -> String,
    ) -> Outcome {
        let printed = output::to_stdout(|out| {
            if self.json {
                serde_json::to_writer(&mut *out, result)?;
                return writeln!(out);
            }
            let size = console::Term::stdout().size_checked();
            writeln!(out, "{}", text(size.map_or(DEFAULT_WIDTH, |(_, width)| width.into())))
        });
        self.warn(warnings);
        printed
    }

    pub(crate) fn warn(&self, warnings: &[Warning]) {
        warnings.iter().filter(|_| !self.quiet).for_each(warn);
    }
}

fn warn(warning: &Warning) {
    let line = format!("warning: {warning}");
    output::note(match console::Term::stderr().size_checked() {
        Some((_, width)) => text::paragraph(&line, width.into()),
        None => line,
    });
}

fn progress_bar(limit: Option<Duration>) -> ProgressBar {
    let show_time_left = move |state: &ProgressState, out: &mut dyn Write| {
        if let Some(left) = time_left(state.fraction().into(), state.elapsed(), limit) {
            let _ = write!(out, "about {} left", HumanDuration(left));
        }
    };
    let style = ProgressStyle::with_template("{msg:12} [{wide_bar}] {percent:>3}%  {left:24}")
        .expect("the template is fixed")
        .with_key("left", show_time_left)
        .progress_chars("=> ");
    let bar = ProgressBar::new(STEPS as u64).with_style(style).with_message("preparing");
    bar.enable_steady_tick(Duration::from_millis(200));
    bar
}

/// By the mean rate so far. Progress comes in bursts, so the recent rate would swing wildly.
fn time_left(done: f64, elapsed: Duration, limit: Option<Duration>) -> Option<Duration> {
    let second = Duration::from_secs(1);
    let by_rate = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / done).ok();
    let by_limit = limit.map(|limit| limit.saturating_sub(elapsed));
    let left = by_rate.into_iter().chain(by_limit).min()?;
    (elapsed >= second).then_some(left.max(second))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_time_left_never_passes_the_limit() {
        let seconds = Duration::from_secs;
        assert_eq!(time_left(0.25, seconds(100), None), Some(seconds(300)));
        assert_eq!(time_left(0.0, seconds(2), None), None);
        for done in [0.0, 0.003] {
            assert_eq!(time_left(done, seconds(2), Some(seconds(12))), Some(seconds(10)));
        }
    }
}
