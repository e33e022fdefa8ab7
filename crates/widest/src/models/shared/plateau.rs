//! The stopping rule of the solvers that work in passes over shuffled rows.

use crate::learn::{Parameter, Range, Value};

pub(crate) const SHUFFLE: Parameter = Parameter {
    name: "shuffle",
    help: "whether each pass takes the rows in a new order",
    ranges: &[Range::Flag],
    default: Value::Flag(true),
    grid: &[],
};

pub(crate) const fn n_iter_no_change(default: f64) -> Parameter {
    Parameter {
        name: "n_iter_no_change",
        help: "the passes without progress after which to stop",
        ranges: &[Range::Whole(1), Range::Infinity],
        default: Value::Number(default),
        grid: &[],
    }
}

/// Counts the passes in a row that have not beaten the lowest loss by `tol`.
pub(crate) struct Plateau {
    tol: f64,
    patience: f64,
    lowest: f64,
    idle: f64,
}

impl Plateau {
    pub(crate) fn new(tol: f64, patience: f64) -> Self {
        Self { tol, patience, lowest: f64::INFINITY, idle: 0.0 }
    }

    /// Takes one pass's loss. After it returns true, the count starts again.
    pub(crate) fn is_reached(&mut self, loss: f64) -> bool {
        self.idle = if loss > self.lowest - self.tol { self.idle + 1.0 } else { 0.0 };
        self.lowest = self.lowest.min(loss);
        let reached = self.idle >= self.patience;
        if reached {
            self.idle = 0.0;
        }
        reached
    }
}
