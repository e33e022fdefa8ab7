//! LIBSVM's files and scaling, for the drop-in tools. This is not a supported API.

mod model;
mod ranges;
mod scaling;

use std::path::Path;

use widest::data::{Row, Table};
use widest::{Context, Features, Result};

pub use model::Model;
pub use ranges::{Interval, Ranges};
pub use scaling::spans;

use crate::input::Input;
use crate::reader::{Amount, Format};
use crate::sparse::Sparse;
use crate::text::{Text, line_error};

/// Reads a file that must be in the sparse format, with a number as each row's label. As in LIBSVM,
/// it may be empty, and a label may be `nan` or `inf`.
pub fn read_data(path: &Path) -> Result<(Table, Vec<f64>)> {
    let table = Sparse::new(Text::new(Input::open(path)?)?).read(Amount::All, &Context::new())?;
    let label = |row: usize| {
        let labels = table.columns().first();
        let number = labels.and_then(|labels| match labels.is_missing(row) {
            true => Some(f64::NAN),
            false => labels.cell(row).parse().ok(),
        });
        let problem = "the line must start with a number, its label; if it is unknown, put 0";
        number.ok_or_else(|| line_error(table.file().unwrap_or_default(), table.line(row), problem))
    };
    let labels = (0..table.rows()).map(label).collect::<Result<_>>()?;
    Ok((table, labels))
}

/// A row's feature 0, if the file gives it, even as zero.
pub fn feature_zero(features: &Features, row: usize) -> Option<f64> {
    match features.row(row) {
        Row::Sparse([0, ..], &[value, ..]) => Some(value),
        _ => None,
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

/// A number as C's `%.{digits}g` prints it, which is what scripts around LIBSVM expect.
pub fn significant(value: f64, digits: usize) -> String {
    let scientific = format!("{value:.*e}", digits - 1);
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let trimmed = |text: &str| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text.to_owned(),
    };
    let exponent: i32 = exponent.parse().unwrap_or_default();
    if (-4..digits as i32).contains(&exponent) {
        trimmed(&format!("{value:.*}", (digits as i32 - 1 - exponent) as usize))
    } else {
        format!("{}e{exponent:+03}", trimmed(mantissa))
    }
}

#[cfg(test)]
mod tests {
    use super::significant;

    #[test]
    fn numbers_print_as_in_c() {
        let cases = [
            (0.0, "0"),
            (100.0, "100"),
            (66.925, "66.925"),
            (100.0 / 41.0, "2.43902"),
            (-0.0001, "-0.0001"),
            (0.00001234, "1.234e-05"),
            (999999.5, "1e+06"),
            (1e100, "1e+100"),
            (f64::NAN, "nan"),
            (f64::NEG_INFINITY, "-inf"),
        ];
        cases.into_iter().for_each(|(value, text)| assert_eq!(significant(value, 6), text));
        assert_eq!(significant(1.0 / 13.0, 17), "0.076923076923076927");
    }
}
