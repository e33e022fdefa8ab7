//! Numbers and names as people read them.

use widest::evaluate::{Estimate, Evaluation, Metric};
use widest::learn::Value;
use widest::tune::Parameters;

/// Users' text on one line, without control characters, and cut to `most` characters.
pub(crate) fn shorten(text: &str, most: usize) -> String {
    let unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    let mut letters = text.chars().map(|c| if unprintable(c) { ' ' } else { c });
    if text.chars().nth(most).is_none() {
        return letters.collect();
    }
    letters.by_ref().take(most - 1).chain(['…']).collect()
}

/// A count with its thousands marked.
pub(crate) fn count(count: usize) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// A number of rows, which weights may have made fractional.
pub(crate) fn amount(weight: f64) -> String {
    let whole = weight.fract() == 0.0 || weight >= 100.0;
    if whole && weight < 1e12 { count(weight.round() as usize) } else { number(weight) }
}

/// Three significant digits, or all those of a whole part below a million.
pub(crate) fn number(value: f64) -> String {
    let size = value.abs();
    let text = if size == 0.0 {
        "0".into()
    } else if (1e-4..1e6).contains(&size) {
        let decimals = (2.0 - size.log10().floor()).max(0.0) as usize;
        let text = format!("{value:.decimals$}");
        if decimals == 0 { text } else { text.trim_end_matches('0').trim_end_matches('.').into() }
    } else {
        format!("{value:.2e}").replace(".00e", "e")
    };
    text.replace('-', "−")
}

pub(crate) fn value(value: &Value) -> String {
    value.as_number().map_or_else(|| value.to_string(), number)
}

pub(crate) fn parameters(parameters: &Parameters) -> String {
    let each = parameters.iter().map(|(name, one)| format!("{name} = {}", value(one)));
    each.collect::<Vec<_>>().join(", ")
}

/// A metric's value: a percentage if it is a share of rows.
pub(crate) fn figure(metric: Metric, value: Option<f64>) -> String {
    use Metric::{Accuracy, BalancedAccuracy, CostAccuracy, Precision, Recall};
    match (metric, value) {
        (_, None) => "–".into(),
        (Accuracy | BalancedAccuracy | CostAccuracy | Precision | Recall, Some(share)) => {
            short_of(100.0, 100.0 * share, 1) + "%"
        }
        (_, Some(value)) => short_of(1.0, value, 3),
    }
}

/// With up to two more decimals if rounding would make a near miss look perfect.
fn short_of(perfect: f64, value: f64, decimals: usize) -> String {
    let written = |decimals: usize| format!("{value:.decimals$}");
    let honest = |text: &String| value >= perfect || text.parse() != Ok(perfect);
    let text = (decimals..decimals + 3).map(written).find(honest);
    text.unwrap_or_else(|| written(decimals)).replace('-', "−")
}

pub(crate) fn range(metric: Metric, low: Option<f64>, high: Option<f64>) -> String {
    match low.zip(high) {
        Some(_) => format!("{} to {}", figure(metric, low), figure(metric, high)),
        None => "–".into(),
    }
}

pub(crate) fn interval(metric: Metric, estimate: Estimate) -> String {
    range(metric, estimate.low, estimate.high)
}

pub(crate) fn p_value(p: f64) -> String {
    if p < 0.001 { "< 0.001".into() } else { format!("{p:.3}") }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// How the rows were held out, to follow "Measured".
pub(crate) fn method(evaluation: &Evaluation) -> String {
    let rows = count(evaluation.rows);
    let splits = count(evaluation.splits);
    let scheme = match evaluation.method.as_str() {
        "holdout" => return format!("on {rows} rows that were held out"),
        "forward-holdout" => return format!("on the latest {rows} rows"),
        "forward-cv" => {
            return format!("on {rows} rows of {splits} periods, each from those before");
        }
        _ if evaluation.splits == 1 => return format!("on {rows} test rows"),
        "nested-cv" => "nested cross-validation",
        "cv" => "cross-validation",
        "nested-loo" => "nested leave-one-out",
        "loo" => "leave-one-out",
        "repeated-holdout" => "repeated holdout",
        "bootstrap" => "the bootstrap",
        other => other,
    };
    format!("by {scheme}, on {rows} held-out predictions from {splits} splits")
}
