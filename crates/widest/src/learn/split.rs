//! A division of rows into training and test.

/// Row indices to train on and to test on. A training row may appear more than once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Split {
    /// The rows to train on.
    pub train: Vec<usize>,
    /// The rows to predict.
    pub test: Vec<usize>,
}

impl Split {
    /// A split of the given rows.
    pub fn new(train: Vec<usize>, test: Vec<usize>) -> Self {
        Self { train, test }
    }
}
