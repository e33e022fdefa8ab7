//! What the terminal and the page both say of a model: its members, drivers and threshold.

use widest::evaluate::{Evaluation, Metric};
use widest::models::auto::Member;
use widest::workflow::{Driver, Effect, Rule, Unit};

use crate::page::layout::{Table, numbers, words};
use crate::phrases::{amount, count, figure, number, shorten};

/// What `auto` made of the models that it tried.
pub(crate) fn blend(members: &[Member]) -> Option<String> {
    let kept = Vec::from_iter(members.iter().filter(|member| member.weight > 0.0));
    Some(match (&kept[..], members.len()) {
        ([], _) => return None,
        ([only], 1) => format!("{} alone", only.name),
        ([only], _) => format!("{} alone, which is as good as the blend", only.name),
        (_, tried) => format!("a blend of {} of the {tried} models that it tried", kept.len()),
    })
}

pub(crate) fn members(members: &[Member]) -> Option<Table> {
    let has_times = members.iter().any(|member| member.seconds.is_some());
    let mut sorted = Vec::from_iter(members);
    sorted.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let rows = sorted.into_iter().map(|member| {
        let resumed = if member.resumed { " (from the checkpoint)" } else { "" };
        let mut row = vec![
            format!("{}{resumed}", member.name),
            figure(Metric::LogLoss, member.log_loss),
            format!("{:.0}%", 100.0 * member.weight),
        ];
        row.extend(member.seconds.map(|seconds| format!("{seconds:.2}")));
        row
    });
    let headings = [words("member"), numbers("log loss in tuning"), numbers("weight")];
    Table::new("", headings.into_iter().chain(has_times.then(|| numbers("seconds"))), rows).if_any()
}

/// Such as `below 18 speaks for Yes, from 18 up against`.
pub(crate) fn direction(driver: &Driver, positive: Option<&str>) -> Option<String> {
    let in_words = |side: &Option<String>| {
        let side = side.as_ref()?;
        // Without quotes, a category such as No would read as part of the sentence.
        let is_level = |effect: &Effect| effect.value.is_none() && effect.label == *side;
        let is_quoted = driver.curve.iter().any(is_level) && !side.starts_with('(');
        Some(if is_quoted { format!("'{}'", shorten(side, 24)) } else { shorten(side, 32) })
    };
    let [raises, lowers] = [&driver.raises, &driver.lowers].map(in_words);
    Some(format!("{} speaks for {}, {} against", raises?, shorten(positive?, 20), lowers?))
}

pub(crate) fn unit_in_words(unit: Unit) -> &'static str {
    match unit {
        Unit::LogOdds => "log odds",
        Unit::Probability => "probability",
        _ => "score",
    }
}

/// What the rule for two classes catches and costs on the measured rows.
pub(crate) fn catch(rule: &Rule, evaluation: &Evaluation, classes: &[String]) -> Option<String> {
    let positive = evaluation.positive? as usize;
    let [_, _] = evaluation.confusion[..] else { return None };
    let (hits, misses) =
        (evaluation.confusion[positive][positive], evaluation.confusion[positive][1 - positive]);
    let false_alarms = evaluation.confusion[1 - positive][positive];
    let all: f64 = evaluation.confusion.iter().flatten().sum();
    let class = shorten(&classes[positive], 40);
    let when = match rule.threshold {
        // Each fit behind an estimate tunes a threshold of its own.
        Some(threshold) => format!("Its threshold is {}. On the measured rows", number(threshold)),
        None => "Answering the likelier class".into(),
    };
    if hits + false_alarms == 0.0 {
        return Some(format!("{when}, it never answers {class}; set a threshold or costs."));
    }
    let per_thousand = |weight: f64| amount((1000.0 * weight / all).round());
    let mut text = format!(
        "{when}, it flags {} of every {} rows as {class}. Of those, {} are right and {} are false \
         alarms, and it misses {}: it catches {} of {class}.",
        per_thousand(hits + false_alarms),
        count(1000),
        per_thousand(hits),
        per_thousand(false_alarms),
        per_thousand(misses),
        figure(Metric::Recall, evaluation.estimate(Metric::Recall).value),
    );
    if let Some(cost) = evaluation.cost {
        text += &format!(
            " Its mistakes cost {} a row, against {} for always answering {}.",
            number(cost.per_row),
            number(cost.constant_per_row),
            shorten(&classes[cost.constant_class as usize], 40)
        );
    }
    Some(text)
}

pub(crate) fn gains(evaluation: &Evaluation, classes: &[String]) -> Option<Table> {
    let class = shorten(&classes[evaluation.positive? as usize], 24);
    let rows = evaluation.gains.iter().map(|gain| {
        let [recall, precision] =
            [gain.recall, gain.precision].map(|x| figure(Metric::Recall, Some(x)));
        vec![format!("{:.0}%", 100.0 * gain.share), recall, precision, format!("{:.2}", gain.lift)]
    });
    let headings = ["likeliest rows", &format!("of all {class}"), "precision", "lift"].map(numbers);
    let caption = "Lift is how many times as many they hold as rows taken at random.";
    Table::new("Gains", headings, rows).captioned(caption).if_any()
}
