//! The help on models and their parameters, from the catalog.

use widest::Learner;
use widest::catalog::{self, Entry};
use widest::workflow::ClusterRecipe;

pub(super) fn classifiers() -> impl Iterator<Item = &'static Entry> {
    catalog::entries().iter().filter(|entry| entry.classifies())
}

pub(super) fn summaries() -> String {
    let lines = classifiers().map(|entry| format!("\n  {:17}{}", entry.name(), entry.summary()));
    format!("Models (--help lists their parameters):{}", lines.collect::<String>())
}

pub(super) fn parameters() -> String {
    listing(classifiers())
        + "\nUnless set, a parameter with a default grid is searched, and probability is on."
}

pub(super) fn clustering_parameters() -> String {
    let clusters = |entry: &&Entry| ClusterRecipe::MODELS.contains(&entry.name());
    listing(catalog::entries().iter().filter(clusters))
        + "\nUnless set, the number of clusters is chosen, and n_init is 10, or 3 for a mixture."
}

fn listing(entries: impl Iterator<Item = &'static Entry>) -> String {
    let mut help = "Models, and their parameters with the defaults:\n".to_owned();
    for entry in entries {
        help += &format!("\n  {}: {}\n", entry.name(), entry.summary());
        for (parameter, _) in entry.learner().settings().iter() {
            let setting = format!("{}={}", parameter.name(), parameter.default());
            help += &format!("    {setting:26}  {}\n", parameter.help());
            help += &format!("    {:26}  ({})\n", "", parameter.allowed());
        }
    }
    help
}
