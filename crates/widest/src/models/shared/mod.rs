//! What several families of models have in common.

pub(super) mod kernel_parameters;
pub(super) mod labels;
pub(super) mod layer;
pub(super) mod loss;
pub(super) mod plateau;
pub(super) mod principal;
pub(super) mod rows;
