//! The native half of the Python package: it converts, releases the GIL, calls and maps errors.
//!
//! Nothing here is public. `python/widest/_native.pyi` describes it to the package.

mod arrays;
mod boosting;
mod cluster;
mod command;
mod control;
mod error;
mod frame;
mod lift;
mod metrics;
mod model;
mod neighbors;
mod panics;
mod race;
mod svm;
mod sweep;
mod table;
mod trees;
mod values;
mod workflow;

#[pyo3::pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::boosting::{boost, first_rounds, round_scores};
    #[pymodule_export]
    use crate::cluster::{centre_distances, kmeans_from, mixture_from, training_clusters};
    #[pymodule_export]
    use crate::command::run_command;
    #[pymodule_export]
    use crate::control::{cores, default_memory, pool_size};
    #[pymodule_export]
    use crate::lift::{lift_names, lifted};
    #[pymodule_export]
    use crate::metrics::{Predictions, corrected_t_test, evaluate, five_by_two, holm, paired_test};
    #[pymodule_export]
    use crate::model::{Learner, Model, parameter_names};
    #[pymodule_export]
    use crate::neighbors::nearest;
    #[pymodule_export]
    use crate::panics::panic_for_tests;
    #[pymodule_export]
    use crate::race::Race;
    #[pymodule_export]
    use crate::svm::{landmarks, pair_scores, present_classes, sigmoids, support_vectors};
    #[pymodule_export]
    use crate::sweep::{sweep_folds, sweep_splits, work_units};
    #[pymodule_export]
    use crate::table::{Schema, Table};
    #[pymodule_export]
    use crate::trees::tree_rules;
    #[pymodule_export]
    use crate::workflow::{
        ClusterModel, Encoder, Findings, Recipe, Rule, TableModel, cluster, compare, load, outline,
        parse_size, run_task, score, train,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::panics::define_exception(module)
    }

    #[pyfunction]
    fn version() -> &'static str {
        env!("CARGO_PKG_VERSION")
    }
}
