//! The tests between systems that predicted the same rows, and their verdict.

use serde::Serialize;

use super::{ScoreOptions, System};
use crate::evaluate::{Answers, Metric, Test, delong, holm, mcnemar, paired_bootstrap};
use crate::wording::quoted;
use crate::workflow::paired::{LEVEL, p_in_words};
use crate::{Context, Error, Result};

/// One test of two systems.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PairedTest {
    /// The first system's name.
    pub first: String,
    /// The second's.
    pub second: String,
    /// What is compared.
    pub metric: Metric,
    /// The test of the first less the second.
    #[serde(flatten)]
    pub test: Test,
    /// Its p-value after Holm's correction over all pairs.
    pub corrected_p_value: f64,
}

/// Tests every pair on accuracy, AUC and `chosen`, where both systems define them.
pub(super) fn tests(
    systems: &[System],
    answers: &[Answers],
    chosen: Metric,
    options: &ScoreOptions,
    cx: &Context,
) -> Result<Vec<PairedTest>> {
    let mut metrics = vec![chosen];
    metrics.extend([Metric::Accuracy, Metric::RocAuc].into_iter().filter(|&other| other != chosen));
    let mut all = Vec::new();
    for metric in metrics {
        let mut family = Vec::new();
        for (a, b) in (0..systems.len()).flat_map(|a| (a + 1..systems.len()).map(move |b| (a, b))) {
            let (first, second) = (&answers[a], &answers[b]);
            let test = match (metric, &options.weight, &options.group) {
                (Metric::Accuracy, None, None) => mcnemar(first, second),
                (Metric::RocAuc, _, None) => delong(first, second),
                _ => paired_bootstrap(metric, first, second, cx),
            };
            match test {
                Ok(test) => family.push((a, b, test)),
                // One of the two lacks what this metric needs.
                Err(Error::Input(_)) => {}
                Err(other) => return Err(other),
            }
        }
        let corrected = holm(&family.iter().map(|(.., test)| test.p_value).collect::<Vec<_>>());
        all.extend(family.into_iter().zip(corrected).map(|((a, b, test), corrected_p_value)| {
            let (first, second) = (systems[a].name.clone(), systems[b].name.clone());
            PairedTest { first, second, metric, test, corrected_p_value }
        }));
    }
    Ok(all)
}

/// Whether the best system by `metric` beats even its closest rival, at the 5% level.
pub(super) fn verdict(systems: &[System], tests: &[PairedTest], metric: Metric) -> Option<String> {
    let sign = metric.sign();
    let merit = |system: &System| Some(sign * system.evaluation.estimate(metric).value?);
    let merits = systems.iter().rev().filter_map(|system| Some((&system.name, merit(system)?)));
    let best = merits.max_by(|a, b| a.1.total_cmp(&b.1))?.0;
    let tests_of_best =
        tests.iter().filter(|t| t.metric == metric && [&t.first, &t.second].contains(&best));
    let closest =
        tests_of_best.max_by(|a, b| a.corrected_p_value.total_cmp(&b.corrected_p_value))?;
    let rival = quoted(if closest.first == *best { &closest.second } else { &closest.first });
    let (best, p, title) = (quoted(best), closest.corrected_p_value, metric.title());
    let evidence = format!("({}, {})", closest.test.name, p_in_words(p));
    Some(match (p < LEVEL, systems.len()) {
        (true, 2) => format!("{best} is really better than {rival} in {title} {evidence}."),
        (true, _) => {
            format!("{best} is really the best in {title}, even beside {rival} {evidence}.")
        }
        (false, _) => format!("These rows cannot tell {best} from {rival} in {title} {evidence}."),
    })
}
