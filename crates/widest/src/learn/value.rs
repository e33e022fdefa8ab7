//! The value of a parameter.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The value of a parameter, or of a fact about a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Not set.
    None,
    /// Yes or no.
    Flag(bool),
    /// A number, which may be whole or infinite.
    Number(f64),
    /// One of a parameter's named choices.
    Word(Cow<'static, str>),
    /// Several numbers, such as layer sizes, or a weight for each class.
    List(Vec<f64>),
}

impl Value {
    pub(crate) const fn word(word: &'static str) -> Self {
        Self::Word(Cow::Borrowed(word))
    }

    /// Reads the command line's spelling: `8`, `inf`, `true`, `none`, `rbf` or `128x64`.
    pub fn parse(text: &str) -> Self {
        let text = text.trim().to_lowercase();
        let numbers: Result<Vec<f64>, _> = text.split('x').map(str::parse).collect();
        match (text.as_str(), numbers) {
            ("none", _) => Self::None,
            ("true", _) => Self::Flag(true),
            ("false", _) => Self::Flag(false),
            (_, Ok(numbers)) if numbers.len() == 1 => Self::Number(numbers[0]),
            (_, Ok(numbers)) => Self::List(numbers),
            _ => Self::Word(text.into()),
        }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(*number),
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("none"),
            Self::Flag(flag) => write!(f, "{flag}"),
            Self::Number(number) => write!(f, "{number}"),
            Self::Word(word) => f.write_str(word),
            Self::List(list) => {
                f.write_str(&list.iter().map(f64::to_string).collect::<Vec<_>>().join("x"))
            }
        }
    }
}

/// JSON has no infinity, so it is written `"inf"`.
impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::None => serializer.serialize_none(),
            Self::Flag(flag) => flag.serialize(serializer),
            Self::Number(number) if number.is_infinite() => serializer.collect_str(number),
            Self::Number(number) => number.serialize(serializer),
            Self::Word(word) => word.serialize(serializer),
            Self::List(list) => list.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Flag(bool),
            Number(f64),
            Word(String),
            List(Vec<f64>),
        }
        Ok(match Option::deserialize(deserializer)? {
            None => Self::None,
            Some(Written::Flag(flag)) => Self::Flag(flag),
            Some(Written::Number(number)) => Self::Number(number),
            Some(Written::Word(word)) => word.parse().map_or(Self::Word(word.into()), Self::Number),
            Some(Written::List(list)) => Self::List(list),
        })
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Number(count as f64)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Flag(flag)
    }
}

impl From<&str> for Value {
    fn from(word: &str) -> Self {
        Self::Word(word.to_owned().into())
    }
}

impl From<Vec<f64>> for Value {
    fn from(list: Vec<f64>) -> Self {
        Self::List(list)
    }
}
