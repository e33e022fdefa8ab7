//! Tests of the library through its public interface.

mod approximate;
mod awkward;
mod boosting;
mod cluster;
mod cluster_tables;
mod columns;
mod compare;
mod contract;
mod damage;
mod decision_rules;
mod evaluate;
mod fixtures;
mod insights;
mod linear;
mod neighbors;
mod neural;
mod prepare;
mod racing;
mod schema;
mod score;
mod splits;
mod svm;
mod train;
mod trees;
mod tuning;
