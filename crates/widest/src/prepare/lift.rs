//! Explicit extra features, which let a linear model draw a curved boundary.

use serde::{Deserialize, Serialize};

use crate::error::ensure;
use crate::{Error, Features, Result};

const MAX_DEGREE: u32 = 32;
const MAX_COLUMNS: usize = 1 << 20;
/// 2 GiB of `f64`.
const MAX_VALUES: usize = 1 << 28;

/// Terms computed from a row's features. The features themselves stay, in front.
///
/// A polynomial lift may have a degree up to 32, 2²⁰ columns, and 2²⁸ stored values in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Lift {
    /// Every product of up to this many features, by rising degree: a, b, a², ab, b².
    Polynomial(u32),
    /// x₁² + … + x_d², which makes a sphere a plane.
    SquaredNorm,
}

impl std::fmt::Display for Lift {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Polynomial(degree) => write!(f, "poly{degree}"),
            Self::SquaredNorm => f.write_str("norm"),
        }
    }
}

impl std::str::FromStr for Lift {
    type Err = Error;

    /// Reads `norm`, or `poly2`, `poly3` and so on.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_ascii_lowercase();
        let degree = lower.strip_prefix("poly").unwrap_or(&lower).trim_start_matches([':', '=']);
        let lift = match degree.parse() {
            Ok(degree) => Self::Polynomial(degree),
            Err(_) if lower == "norm" => Self::SquaredNorm,
            Err(_) => {
                let message = format!("lift must be norm, or poly2, poly3 and so on, not '{text}'");
                return Err(Error::Parameter(message));
            }
        };
        lift.width(1).map(|_| lift)
    }
}

/// The number of products of exactly `degree` of `columns` features. It saturates.
fn products(columns: usize, degree: usize) -> usize {
    let step = |count: usize, k: usize| Some(count.checked_mul(columns + k)? / (k + 1));
    (0..degree).try_fold(1, step).unwrap_or(usize::MAX)
}

fn products_up_to(columns: usize, degree: usize) -> usize {
    products(columns + 1, degree) - 1
}

impl Lift {
    /// The number of columns that `columns` features become, or an error past the limits.
    pub fn width(self, columns: usize) -> Result<usize> {
        let Self::Polynomial(degree) = self else { return Ok(columns.saturating_add(1)) };
        let allowed = (1..=MAX_DEGREE).contains(&degree);
        ensure!(allowed, Parameter, "a lift's degree must be from 1 to {MAX_DEGREE}, not {degree}");
        let width = products_up_to(columns.min(MAX_COLUMNS + 1), degree as usize);
        ensure!(
            width <= MAX_COLUMNS,
            Parameter,
            "lifting {columns} features to degree {degree} passes the limit of {MAX_COLUMNS} \
             columns; lower the degree, or use an SVM with kernel=poly, which needs no columns"
        );
        Ok(width)
    }

    /// The names of the lifted columns, such as `a^2` and `a*b`.
    pub fn names(self, features: &[String]) -> Vec<String> {
        let Self::Polynomial(degree) = self else {
            return features.iter().cloned().chain(["squared norm".into()]).collect();
        };
        if self.width(features.len()).is_err() {
            return Vec::new();
        }
        let mut terms: Vec<_> = (0..features.len()).map(|feature| vec![feature]).collect();
        multiply_out(&mut terms, degree, |feature, _, rest| [&[feature], &rest[..]].concat());
        let power = |run: &[usize]| match run.len() {
            1 => features[run[0]].clone(),
            count => format!("{}^{count}", features[run[0]]),
        };
        let name =
            |term: &Vec<_>| term.chunk_by(usize::eq).map(power).collect::<Vec<_>>().join("*");
        terms.iter().map(name).collect()
    }
}

/// Appends to `terms`, which holds the factors, their products of each degree from 2 on.
/// `times(factor, degree, rest)` is a factor times a term of one degree less with no earlier factor.
fn multiply_out<T>(terms: &mut Vec<T>, degree: u32, times: impl Fn(usize, usize, &T) -> T) {
    let mut starts: Vec<usize> = (0..terms.len()).collect();
    for degree in 2..=degree as usize {
        let end = terms.len();
        for (factor, start) in starts.iter_mut().enumerate() {
            for rest in std::mem::replace(start, terms.len())..end {
                let term = times(factor, degree, &terms[rest]);
                terms.push(term);
            }
        }
    }
}

impl Features<'_> {
    /// These features followed by the lift's terms. Sparse rows stay sparse.
    pub fn lifted(&self, lift: Lift) -> Result<Features<'static>> {
        ensure!(!self.is_gram(), Input, "a precomputed kernel matrix has no features to lift");
        self.check_plain()?;
        let (columns, width) = (self.columns(), lift.width(self.columns())?);
        let mut factors = Vec::new();
        let read = |row: usize, factors: &mut Vec<(usize, f64)>| {
            factors.clear();
            if self.is_sparse() {
                self.row(row).for_each_nonzero(|column, value| factors.push((column, value)));
            } else {
                factors.extend((0..columns).map(|column| (column, self.row(row).get(column))));
            }
        };
        let mut stored = 0;
        if let Lift::Polynomial(degree) = lift {
            for row in 0..self.rows() {
                read(row, &mut factors);
                stored += products_up_to(factors.len(), degree as usize);
            }
            ensure!(
                stored <= MAX_VALUES,
                Parameter,
                "the lift would make {stored} values, and the limit is {MAX_VALUES}; lower the \
                 degree, or use an SVM with kernel=poly, which needs no columns"
            );
        }
        let (mut starts, mut indices) = (vec![0], Vec::new());
        let (mut values, mut terms) = (Vec::with_capacity(stored), Vec::new());
        let mut places = Vec::new();
        for row in 0..self.rows() {
            read(row, &mut factors);
            terms.clear();
            terms.extend(factors.iter().map(|factor| factor.1));
            match lift {
                Lift::Polynomial(top) => {
                    multiply_out(&mut terms, top, |at, _, x| factors[at].1 * x)
                }
                Lift::SquaredNorm => terms.push(terms.iter().map(|x| x * x).sum()),
            }
            let finite = terms.iter().fold(true, |finite, term| finite & term.is_finite());
            ensure!(finite, Numerical, "the lift overflows in row {row}; scale the features first");
            values.extend_from_slice(&terms);
            if self.is_sparse() {
                places.clear();
                places.extend(factors.iter().map(|factor| factor.0));
                match lift {
                    Lift::Polynomial(top) => multiply_out(&mut places, top, |at, degree, &rest| {
                        place_of_product(columns, factors[at].0, degree, rest)
                    }),
                    Lift::SquaredNorm => places.push(columns),
                }
                indices.extend(places.iter().map(|&place| place as u32));
                starts.push(values.len());
            }
        }
        if self.is_sparse() {
            Features::sparse(starts, indices, values, width)
        } else {
            Features::dense(values, width)
        }
    }
}

/// The column of `feature` times the term in column `rest`, a product of the given degree. Both
/// stand equally far from the end of their run of columns.
fn place_of_product(columns: usize, feature: usize, degree: usize, rest: usize) -> usize {
    let run_end = products_up_to(columns, degree) - products(columns - feature - 1, degree);
    run_end - (products_up_to(columns, degree - 1) - rest)
}
