//! What several families of models have in common.

pub(super) mod held_out;
pub(super) mod held_out_loss;
pub(super) mod kernel_parameters;
pub(super) mod labels;
pub(super) mod layer;
pub(super) mod loss;
pub(super) mod plateau;
pub(super) mod principal;
pub(super) mod rows;
pub(super) mod selection;
