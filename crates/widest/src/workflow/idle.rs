//! Parameters that were set, and have no effect under the other settings.

use super::Recipe;
use crate::learn::Value;
use crate::{Learner, Warning, WarningKind};

/// What another parameter must be.
enum Needs {
    OneOf(&'static [&'static str]),
    Not(&'static str),
}

const STOCHASTIC: Needs = Needs::OneOf(&["sgd", "adam"]);

/// Parameters, and the other one that decides whether they apply. A rule holds for every model that
/// has both.
const RULES: &[(&[&str], &str, Needs)] = &[
    (&["gamma"], "kernel", Needs::OneOf(&["rbf", "exponential", "poly", "sigmoid"])),
    (&["gamma"], "sigma", Needs::OneOf(&["none"])),
    (&["degree"], "kernel", Needs::OneOf(&["poly"])),
    (&["coef0"], "kernel", Needs::OneOf(&["poly", "sigmoid"])),
    (&["intercept_scaling"], "fit_intercept", Needs::OneOf(&["true"])),
    (
        &["momentum", "nesterovs_momentum", "learning_rate", "power_t"],
        "solver",
        Needs::OneOf(&["sgd"]),
    ),
    (&["beta_1", "beta_2", "epsilon"], "solver", Needs::OneOf(&["adam"])),
    (&["batch_size", "learning_rate_init", "shuffle", "early_stopping"], "solver", STOCHASTIC),
    (&["validation_fraction"], "early_stopping", Needs::Not("false")),
    (
        &["early_stopping", "validation_fraction", "n_iter_no_change", "tol"],
        "max_iter",
        Needs::Not("auto"),
    ),
];

/// A warning for each given parameter that no candidate has a use for.
pub(super) fn idle_parameters(recipe: &Recipe) -> Vec<Warning> {
    let values_of = |name: &str| match recipe.given.iter().find(|axis| axis.name == name) {
        Some(axis) => axis.values.iter().map(Value::to_string).collect(),
        None => Vec::from_iter(recipe.learner.settings().get(name).map(Value::to_string)),
    };
    let warning = |name: &str| {
        RULES.iter().filter(|rule| rule.0.contains(&name)).find_map(|(_, other, needs)| {
            let values = values_of(other);
            let applies = |value: &String| match needs {
                Needs::OneOf(words) => words.contains(&value.as_str()),
                Needs::Not(word) => value != word,
            };
            let message = format!(
                "{name} has no effect in {} with {other}={}",
                recipe.learner.name(),
                values.join(",")
            );
            let is_idle = !values.is_empty() && !values.iter().any(applies);
            is_idle.then(|| Warning::new(WarningKind::Settings, message))
        })
    };
    recipe.given.iter().filter_map(|axis| warning(&axis.name)).collect()
}
