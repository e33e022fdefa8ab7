//! The flags that several subcommands share, and what they set.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, value_parser};
use widest::Context;
use widest::data::{Column, DateOrder};
use widest::evaluate::Metric;
use widest::prepare::{Derive, Lift, Scale};
use widest::workflow::{Options, Resampling, Strategy, Tables, Threshold};
use widest_formats::{ReadOptions, Reader};

use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Reading files (inferred unless given)")]
pub(crate) struct Reading {
    /// The first row names the columns
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// The first row is data; columns then go by number, from 1
    #[arg(long)]
    no_header: bool,
    /// The character between cells, or `tab`, or `space` for any run of spaces and tabs
    #[arg(long, value_name = "CHAR", value_parser = separator)]
    separator: Option<u8>,
    /// The decimal mark: . or ,
    #[arg(long, value_name = "CHAR")]
    decimal: Option<char>,
    /// The sheet of a workbook, by name or number [default: the one with the wanted columns]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The order of day, month and year in dates such as 03/04/2024: dmy, mdy or ymd
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The words that mean a blank, in place of NA, null, ? and the like; '' for none
    #[arg(long, value_name = "WORD[,WORD...]", allow_hyphen_values = true)]
    missing: Vec<String>,
}

impl Reading {
    pub(crate) fn reader(&self, cx: &Context) -> Reader {
        let mut options = ReadOptions::default();
        options.header = (self.header || self.no_header).then_some(self.header);
        (options.separator, options.decimal) = (self.separator, self.decimal);
        options.date_order = self.date_order;
        let mut reader = Reader::new(options).with_context(cx);
        if !self.missing.is_empty() {
            reader = reader.with_missing(self.missing.iter().flat_map(|words| words.split(',')));
        }
        match &self.sheet {
            Some(sheet) => reader.with_sheet(sheet),
            None => reader,
        }
    }
}

fn separator(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] => Ok(byte),
        _ => Err("give one ASCII character, or tab or space"),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct Weighting {
    /// The column of row weights
    #[arg(long, value_name = "COL")]
    pub(crate) weight: Option<String>,
    /// The column whose equal values stay together in every split
    #[arg(long, value_name = "COL")]
    pub(crate) group: Option<String>,
}

impl Weighting {
    pub(crate) fn columns(&self) -> impl Iterator<Item = &String> {
        self.weight.iter().chain(&self.group)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Columns")]
pub(crate) struct Columns {
    /// The column to predict, by name or number
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// Leave these columns out; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    ignore: Vec<String>,
    /// Use these columns as categories, whatever they look like
    #[arg(long, value_name = "PATTERN")]
    categorical: Vec<String>,
    /// Use these columns as numbers, even if they look like identifiers
    #[arg(long, value_name = "PATTERN")]
    numeric: Vec<String>,
    /// Use these columns as dates or times
    #[arg(long, value_name = "PATTERN")]
    date: Vec<String>,
    /// Use these columns as free text, with a feature for each word
    #[arg(long, value_name = "PATTERN")]
    text: Vec<String>,
    /// Pool the rarest categories of a column that has more than this [default: 100]
    #[arg(long, value_name = "N")]
    max_categories: Option<usize>,
    /// Scale numbers: auto, standard, robust, range or none
    #[arg(long, value_name = "HOW", default_value = "auto")]
    scale: Scale,
    /// Add terms to the features: poly2, poly3 ... or norm
    #[arg(long, value_name = "TERMS")]
    lift: Option<Lift>,
    /// Add features for blanks, dates, categories, all or none [default: as suits the model]
    #[arg(long, value_name = "KINDS")]
    derive: Option<Derive>,
    #[command(flatten)]
    weighting: Weighting,
}

impl Columns {
    /// The columns that these flags name.
    pub(crate) fn named(&self) -> impl Iterator<Item = &String> {
        let patterns = [&self.ignore, &self.categorical, &self.numeric, &self.date, &self.text];
        self.target.iter().chain(self.weighting.columns()).chain(patterns.into_iter().flatten())
    }

    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.target.clone_from(&self.target);
        options.ignore.clone_from(&self.ignore);
        options.categorical.clone_from(&self.categorical);
        options.numeric.clone_from(&self.numeric);
        options.date.clone_from(&self.date);
        options.text.clone_from(&self.text);
        options.max_categories = self.max_categories;
        options.weight.clone_from(&self.weighting.weight);
        options.group.clone_from(&self.weighting.group);
        (options.scale, options.lift) = (self.scale, self.lift);
        options.derive = self.derive;
        options
    }
}

#[derive(Args)]
#[command(next_help_heading = "Measuring")]
pub(crate) struct Measuring {
    /// Measure on this file's rows, which influence nothing
    #[arg(long, value_name = "FILE")]
    test: Option<PathBuf>,
    /// Tune on this file's rows, in place of cross-validation
    #[arg(long, value_name = "FILE")]
    validation: Option<PathBuf>,
    /// Train on earlier rows and measure on later ones, by this column of dates or numbers
    #[arg(long, value_name = "COL")]
    time: Option<String>,
    /// Without --test: auto, holdout, cv, loo, bootstrap, 5x2 or none
    #[arg(long, value_name = "HOW", default_value = "auto")]
    evaluate: Resampling,
    /// The number of folds, in tuning and in measuring
    #[arg(long, value_name = "K")]
    folds: Option<usize>,
    /// How often the holdout, folds or bootstrap sample are drawn
    #[arg(long, value_name = "B")]
    repeats: Option<usize>,
    /// The share of rows that a holdout tests on [default: 0.2]
    #[arg(long, value_name = "F")]
    test_size: Option<f64>,
    /// Split without regard to class
    #[arg(long)]
    no_stratify: bool,
}

#[derive(Args)]
#[command(next_help_heading = "What counts")]
pub(crate) struct Goal {
    #[arg(long, value_name = "NAME", help = metric_help())]
    pub(crate) metric: Option<Metric>,
    /// The class that precision, recall and thresholds concern [default: the rarer of two]
    #[arg(long, value_name = "LABEL", allow_negative_numbers = true)]
    pub(crate) positive: Option<String>,
    /// The cost of getting a row of this class wrong; others cost 1
    #[arg(long = "cost", value_name = "LABEL=C", value_parser = cost, allow_hyphen_values = true)]
    pub(crate) costs: Vec<(String, f64)>,
}

impl Goal {
    pub(crate) fn apply(&self, options: &mut Options) {
        options.metric = self.metric;
        options.positive.clone_from(&self.positive);
        options.costs.clone_from(&self.costs);
    }
}

fn metric_help() -> String {
    let keys: Vec<_> = Metric::ALL.iter().map(|metric| metric.key()).collect();
    let (first, rest) = keys.split_at(3);
    format!("The metric to go by: {},\n{}", first.join(", "), rest.join(", "))
}

/// The label may itself hold an equals sign, as `<=50K` does.
fn cost(text: &str) -> Result<(String, f64), &'static str> {
    let parts = text.rsplit_once('=');
    let parsed = parts.and_then(|(label, cost)| Some((label.into(), cost.trim().parse().ok()?)));
    parsed.ok_or("give a label and a number, such as yes=5")
}

#[derive(Args)]
#[command(next_help_heading = "Searching")]
struct Searching {
    /// Try the whole grid, or race its candidates on growing samples: auto, grid or race
    #[arg(long, value_name = "HOW", default_value = "auto")]
    search: Strategy,
    /// Finish in about this time with the best model so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds, allow_negative_numbers = true)]
    time_limit: Option<Duration>,
    /// Keep finished scores in this file, and resume from it
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

/// A time limit. One too long to count is as good as none.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    let limit = seconds.map(|s| Duration::try_from_secs_f64(s).unwrap_or(Duration::MAX));
    limit.ok_or("give a number of seconds above 0, such as 90")
}

/// All that `train` and `compare` are told about the data and how to judge a model.
#[derive(Args)]
pub(crate) struct Experiment {
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    goal: Goal,
    /// Where the positive class begins: cost, f1, recall=R, precision=P, share=S or a number
    #[arg(long, value_name = "HOW", allow_negative_numbers = true, help_heading = "What counts")]
    threshold: Option<Threshold>,
    #[command(flatten)]
    searching: Searching,
    #[command(flatten)]
    reading: Reading,
}

impl Experiment {
    pub(crate) fn options(&self) -> Options {
        let mut options = self.columns.options();
        let Measuring { evaluate, folds, repeats, test_size, no_stratify, .. } = self.measuring;
        (options.evaluate, options.folds, options.repeats) = (evaluate, folds, repeats);
        (options.test_size, options.no_stratify) = (test_size, no_stratify);
        options.threshold = self.threshold;
        options.time.clone_from(&self.measuring.time);
        (options.search, options.time_limit) = (self.searching.search, self.searching.time_limit);
        options.checkpoint.clone_from(&self.searching.checkpoint);
        self.goal.apply(&mut options);
        options
    }

    pub(crate) fn inputs<'a>(&'a self, data: &'a Path) -> Vec<&'a Path> {
        let others = [&self.measuring.validation, &self.measuring.test];
        [data].into_iter().chain(others.into_iter().flat_map(Option::as_deref)).collect()
    }

    /// Reads the tables and gives them to `job`, with what is left of the options' time limit.
    pub(crate) fn on_tables<T>(
        &self,
        data: &Path,
        mut options: Options,
        cx: &Context,
        job: impl FnOnce(Tables, &Options) -> Outcome<T>,
    ) -> Outcome<T> {
        if self.measuring.validation.as_deref() == Some(data) {
            return Err(Failure::usage("--validation names the training file; give other rows"));
        }
        let started = Instant::now();
        let reader = self.reading.reader(cx).with_wanted_columns(self.columns.named());
        let data = reader.clone().with_wanted_columns(&self.measuring.time).read(data)?;
        let reader = reader.with_wanted_columns(data.columns().iter().map(Column::name));
        let read = |path: &Option<PathBuf>| path.as_ref().map(|p| reader.read(p)).transpose();
        let (validation, test) = (read(&self.measuring.validation)?, read(&self.measuring.test)?);
        let mut tables = Tables::from(&data);
        (tables.validation, tables.test) = (validation.as_ref(), test.as_ref());
        options.time_limit = options.time_limit.map(|all| all.saturating_sub(started.elapsed()));
        job(tables, &options)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Running")]
pub(crate) struct Resources {
    /// Seeds every random choice
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of threads, which never changes a result [default: all cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(0..=1024))]
    threads: Option<u16>,
    /// The budget for caches, such as 500M or 2G [default: half of the free memory]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    memory: Option<usize>,
}

impl Resources {
    pub(crate) fn apply(&self, cx: Context) -> Context {
        let cx = cx.with_seed(self.seed).with_threads(self.threads.unwrap_or(0).into());
        match self.memory {
            Some(bytes) => cx.with_memory(bytes),
            None => cx,
        }
    }
}

/// A bare number is megabytes, as LIBSVM's `-m` is.
pub fn bytes(text: &str) -> Result<usize, &'static str> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit: f64 = match &text[number.len()..] {
        "k" | "kb" => 1e3,
        "" | "m" | "mb" => 1e6,
        "g" | "gb" => 1e9,
        "t" | "tb" => 1e12,
        "kib" => 1024.0,
        "mib" => 1024_f64.powi(2),
        "gib" => 1024_f64.powi(3),
        _ => f64::NAN,
    };
    let size = number.trim().parse::<f64>().map(|number| number * unit);
    let size = size.ok().filter(|size| (1e6..1e18).contains(size));
    size.map(|size| size as usize).ok_or("give a size from 1M up, such as 500M or 2G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_in_their_usual_spellings() {
        assert_eq!(["500", "500M", "0.5 GB", "500000k"].map(bytes), [Ok(500_000_000); 4]);
        assert_eq!(bytes("2GiB"), Ok(2 << 30));
        assert!(["", "lots", "-1G", "0", "5x", "inf", "1k"].map(bytes).iter().all(Result::is_err));
    }

    #[test]
    fn a_label_in_a_cost_may_hold_an_equals_sign() {
        assert_eq!(cost("<=50K=2.5"), Ok(("<=50K".into(), 2.5)));
        assert!(cost("<=50K").is_err());
    }
}
