//! What a report shows beyond the metrics.

use serde::Serialize;

use crate::evaluate::Metric;
use crate::workflow::{Driver, Unit};

/// What a report shows beyond the metrics. Its size does not grow with the table.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Insights {
    /// The metric that `importance` is in.
    pub metric: Metric,
    /// The columns that matter most, first to last; empty if no rows were held out.
    pub importance: Vec<Importance>,
    /// What the contributions of `drivers` are in.
    pub unit: Option<Unit>,
    /// The columns that move the answers most, by their Shapley values on a sample of the rows.
    pub drivers: Vec<Driver>,
    /// The most confident wrong predictions of held-out rows, worst first.
    pub mistakes: Vec<Mistake>,
    /// The names of the columns in each mistake's `cells`.
    pub mistake_columns: Vec<String>,
    /// The rows in a plane, unless there are fewer than two features.
    pub map: Option<Map>,
}

/// How much worse the model does on held-out rows when one column is shuffled.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Importance {
    /// The column.
    pub column: String,
    /// The mean loss in the metric.
    pub drop: f64,
    /// Its standard deviation over the shuffles.
    pub spread: f64,
}

/// A row that the model got wrong.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Mistake {
    /// The row, counted from 1 without the header.
    pub row: usize,
    /// Its line, if the table came from a file.
    pub line: Option<usize>,
    /// Its class code.
    pub truth: u32,
    /// The predicted class code.
    pub predicted: u32,
    /// The probability given to the predicted class, if the model has probabilities.
    pub confidence: Option<f64>,
    /// Its values in the columns that matter most.
    pub cells: Vec<String>,
}

/// A sample of rows in a plane.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Map {
    /// What the horizontal axis is.
    pub x_label: String,
    /// What the vertical axis is.
    pub y_label: String,
    /// Whether the axes are principal components, and not the table's own two columns.
    pub projected: bool,
    /// Up to 2,000 rows.
    pub points: Vec<Point>,
    /// The model's answers over the plane, unless it is a projection.
    pub grid: Option<Boundary>,
}

/// One row of a [`Map`].
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Its horizontal position.
    pub x: f64,
    /// Its vertical position.
    pub y: f64,
    /// Its class code.
    pub class: u32,
    /// Whether it is a support vector.
    pub support: bool,
}

/// A model's answers at `side` × `side` evenly spaced points. They start at the lowest x and y and
/// end at the highest, with x varying fastest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Boundary {
    /// The lowest and highest x.
    pub x: [f64; 2],
    /// The lowest and highest y.
    pub y: [f64; 2],
    /// The number of points along each axis.
    pub side: usize,
    /// The predicted class code at each point.
    pub classes: Vec<u32>,
    /// The raw score at each point; empty with more than two classes.
    pub scores: Vec<f64>,
    /// Whether the scores ±1 are an SVM's margins.
    pub margins: bool,
}
