//! Metrics, as maps of the rows to where distance is a plain sum over columns.

use std::ops::Range;

use super::distance::Norm;
use super::learned;
use super::model::TrainingRows;
use super::projection::Projection;
use crate::compute::simd::Level;
use crate::data::Row;
use crate::error::ensure;
use crate::learn::{Settings, Value};
use crate::{Context, Features, Result};

#[derive(Clone, Debug)]
pub(super) enum FittedMetric {
    Euclidean,
    Manhattan,
    Cosine,
    /// The metric's name, and the map that makes it Euclidean.
    Projected(&'static str, Projection),
}

impl FittedMetric {
    pub(super) fn fit(settings: &Settings, training: &TrainingRows, cx: &Context) -> Result<Self> {
        let given = match settings.get("metric_matrix") {
            Some(Value::List(values)) => Some(&values[..]),
            Some(Value::Number(value)) => Some(std::slice::from_ref(value)),
            _ => None,
        };
        let name = settings.word("metric");
        ensure!(
            given.is_some() == (name == "matrix"),
            Parameter,
            "metric=matrix and metric_matrix go together: set both or neither"
        );
        let shrinkage = settings.optional_number("shrinkage");
        Ok(match (name, given) {
            (_, Some(matrix)) => Self::Projected("matrix", learned::given(matrix, training, cx)?),
            ("manhattan", _) => Self::Manhattan,
            ("cosine", _) => Self::Cosine,
            ("mahalanobis", _) => {
                Self::Projected("mahalanobis", learned::mahalanobis(training, shrinkage, cx)?)
            }
            ("lda", _) => {
                let epsilon = settings.number("epsilon");
                Self::Projected("lda", learned::discriminant(training, shrinkage, epsilon, cx)?)
            }
            _ => Self::Euclidean,
        })
    }

    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Euclidean => "euclidean",
            Self::Manhattan => "manhattan",
            Self::Cosine => "cosine",
            Self::Projected(name, _) => name,
        }
    }

    pub(super) fn norm(&self) -> Norm {
        match self {
            Self::Manhattan => Norm::Manhattan,
            Self::Cosine => Norm::Cosine,
            Self::Euclidean | Self::Projected(..) => Norm::Euclidean,
        }
    }

    /// All rows as the search sees them, unless that is as they are.
    pub(super) fn map(
        &self,
        features: &Features,
        cx: &Context,
    ) -> Result<Option<Features<'static>>> {
        let Self::Projected(_, projection) = self else {
            return self.map_rows(features, 0..features.rows(), cx.simd);
        };
        projection.map_all(features, &Vec::from_iter(0..features.rows()), cx).map(Some)
    }

    /// Like [`Self::map`], for some rows. A row's values do not depend on the others.
    pub(super) fn map_rows(
        &self,
        features: &Features,
        rows: Range<usize>,
        level: Level,
    ) -> Result<Option<Features<'static>>> {
        match self {
            Self::Euclidean | Self::Manhattan => Ok(None),
            Self::Cosine => unit_rows(features, rows).map(Some),
            Self::Projected(_, map) => map.map(features, &Vec::from_iter(rows), level).map(Some),
        }
    }
}

/// The rows scaled to length 1, after a new first column. A row of zeros has no direction, so it
/// gets 1 in that column, which puts it at a right angle to all other rows.
fn unit_rows(features: &Features, rows: Range<usize>) -> Result<Features<'static>> {
    let sparse = features.is_sparse();
    let columns = features.columns() + 1;
    let mut starts = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::with_capacity(if sparse { 0 } else { rows.len() * columns });
    for row in rows {
        let start = values.len();
        match features.row(row) {
            Row::Single(row) => {
                values.push(0.0);
                values.extend(row.iter().map(|&value| f64::from(value)));
            }
            Row::Double(row) => {
                values.push(0.0);
                values.extend_from_slice(row);
            }
            row => row.for_each_nonzero(|column, value| {
                indices.push((column as u32).saturating_add(1));
                values.push(value);
            }),
        }
        if start == values.len() {
            indices.push(0);
            values.push(0.0);
        }
        normalise(&mut values[start..]);
        starts.push(values.len());
    }
    if sparse {
        Features::sparse(starts, indices, values, columns)
    } else {
        Features::dense(values, columns)
    }
}

fn normalise(values: &mut [f64]) {
    let largest = f64::from_bits(values.iter().fold(0, |most, v| v.abs().to_bits().max(most)));
    if largest == 0.0 {
        values[0] = 1.0;
        return;
    }
    // Dividing by the largest first keeps the squares in range.
    values.iter_mut().for_each(|value| *value /= largest);
    let length = values.iter().map(|value| value * value).sum::<f64>().sqrt();
    values.iter_mut().for_each(|value| *value /= length);
}
