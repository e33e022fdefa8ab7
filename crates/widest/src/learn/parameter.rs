//! The one declaration of each parameter, from which checks, help and default grids follow.

use super::Value;

/// A parameter's name, meaning, allowed values, default, and default grid.
#[derive(Debug)]
pub struct Parameter {
    pub(crate) name: &'static str,
    pub(crate) help: &'static str,
    /// A value must lie in one of these.
    pub(crate) ranges: &'static [Range],
    pub(crate) default: Value,
    /// Searched when the user sets nothing. The most regularised value comes first, and wins ties.
    pub(crate) grid: &'static [f64],
}

/// A set of values that a parameter allows.
#[derive(Debug)]
pub(crate) enum Range {
    None,
    Flag,
    Finite,
    Positive,
    NotNegative,
    Infinity,
    /// From 0 to 1, each end included or not.
    Fraction {
        zero: bool,
        one: bool,
    },
    /// A whole number, from this one up.
    Whole(i32),
    Words(&'static [&'static str]),
    /// One or more positive whole numbers.
    Sizes,
    /// One number for each class, none negative.
    Weights,
    /// The finite cells of a square matrix, row after row.
    Square,
    /// Whatever the learner itself accepts.
    Any,
    /// −1, 0 or 1 for each feature.
    Signs,
    /// Sets of features, which are counted from 1, with a 0 between two sets.
    Sets,
}

impl Range {
    fn holds(&self, value: &Value) -> bool {
        let whole = |n: f64, least: i32| n.fract() == 0.0 && (least.into()..=2e9).contains(&n);
        match (self, value) {
            (Self::None, Value::None) | (Self::Flag, Value::Flag(_)) | (Self::Any, _) => true,
            (Self::Finite, Value::Number(n)) => n.is_finite(),
            (Self::Positive, Value::Number(n)) => n.is_finite() && *n > 0.0,
            (Self::NotNegative, Value::Number(n)) => n.is_finite() && *n >= 0.0,
            (Self::Infinity, Value::Number(n)) => *n == f64::INFINITY,
            (Self::Fraction { zero, one }, Value::Number(n)) => {
                (*n > 0.0 && *n < 1.0) || (*zero && *n == 0.0) || (*one && *n == 1.0)
            }
            (Self::Whole(least), Value::Number(n)) => whole(*n, *least),
            (Self::Words(words), Value::Word(word)) => words.contains(&word.as_ref()),
            (Self::Sizes, Value::Number(n)) => whole(*n, 1),
            (Self::Sizes, Value::List(list)) => list.iter().all(|&n| whole(n, 1)),
            (Self::Weights, Value::List(list)) => list.iter().all(|n| n.is_finite() && *n >= 0.0),
            (Self::Square, Value::List(list)) => {
                let square = !list.is_empty() && list.len().isqrt().pow(2) == list.len();
                square && list.iter().all(|n| n.is_finite())
            }
            (Self::Signs, Value::Number(n)) => whole(*n, -1) && *n <= 1.0,
            (Self::Signs, Value::List(list)) => list.iter().all(|&n| whole(n, -1) && n <= 1.0),
            (Self::Sets, Value::Number(n)) => whole(*n, 1),
            (Self::Sets, Value::List(list)) => list.iter().all(|&n| whole(n, 0)),
            _ => false,
        }
    }

    fn in_words(&self) -> String {
        match self {
            Self::None => "none".into(),
            Self::Flag => "true or false".into(),
            Self::Finite => "a number".into(),
            Self::Positive => "a number above 0".into(),
            Self::NotNegative => "a number from 0 up".into(),
            Self::Infinity => "inf".into(),
            Self::Fraction { zero, one } => {
                let (open, close) = (if *zero { '[' } else { '(' }, if *one { ']' } else { ')' });
                format!("a number in {open}0, 1{close}")
            }
            Self::Whole(least) => format!("a whole number from {least} up"),
            Self::Words(words) => words.join(", "),
            Self::Sizes => "sizes such as 128x64".into(),
            Self::Weights => "a weight for each class, such as 1x5".into(),
            Self::Signs => "-1, 0 or 1 for each feature, such as 1x0x-1".into(),
            Self::Sets => "sets of features counted from 1, with 0 between: 1x2x0x3x4".into(),
            Self::Square => "a square matrix row after row, such as 2x0x0x1".into(),
            Self::Any => "any value".into(),
        }
    }
}

impl Parameter {
    /// A parameter without a default grid.
    pub(crate) const fn new(
        name: &'static str,
        help: &'static str,
        ranges: &'static [Range],
        default: Value,
    ) -> Self {
        Self { name, help, ranges, default, grid: &[] }
    }

    /// A parameter of a [`Learner`](super::Learner) of your own, for [`Settings::new`](super::Settings::new).
    ///
    /// If the default is a number or a flag, only a value of that kind can be set. The learner's
    /// `fit` checks anything further.
    pub const fn custom(name: &'static str, help: &'static str, default: Value) -> Self {
        let ranges: &[Range] = match &default {
            Value::Number(_) => &[Range::Finite, Range::Infinity],
            Value::Flag(_) => &[Range::Flag],
            _ => &[Range::Any],
        };
        Self::new(name, help, ranges, default)
    }

    /// The name, which is scikit-learn's where that has the parameter.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What it does, in a line.
    pub fn help(&self) -> &'static str {
        self.help
    }

    /// The value that it has unless set.
    pub fn default(&self) -> &Value {
        &self.default
    }

    /// The allowed values, in words.
    pub fn allowed(&self) -> String {
        self.ranges.iter().map(Range::in_words).collect::<Vec<_>>().join(", or ")
    }

    /// Its named choices.
    pub(super) fn words(&self) -> impl Iterator<Item = &'static str> {
        let words = |range: &Range| if let Range::Words(words) = range { *words } else { &[] };
        self.ranges.iter().flat_map(words).copied()
    }

    pub(crate) fn allows(&self, value: &Value) -> bool {
        self.ranges.iter().any(|range| range.holds(value))
    }
}

/// The values of one parameter that a search tries.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Axis {
    /// The parameter.
    pub name: String,
    /// Its values. Ties go to the earliest.
    pub values: Vec<Value>,
    /// Whether the values are a geometric series that a search continues when the best is at an end.
    pub grows: bool,
}

impl Axis {
    /// An axis with exactly these values.
    pub fn new<V: Into<Value>>(name: &str, values: impl IntoIterator<Item = V>) -> Self {
        Self {
            name: name.into(),
            values: values.into_iter().map(Into::into).collect(),
            grows: false,
        }
    }
}
