//! The parameters that name a kernel, and how its sharpness γ follows from the data.

use crate::error::ensure;
use crate::kernel::{Kernel, UsedColumns};
use crate::learn::{Axis, Parameter, Range, Settings, Value};
use crate::{Error, Examples, Result};

pub(crate) const GAMMA: Parameter = Parameter::new(
    "gamma",
    "the kernel's sharpness; scale is 1 / (columns · variance), auto is 1 / columns",
    &[Range::NotNegative, Range::Words(&["scale", "auto"])],
    Value::word("scale"),
);
pub(crate) const SIGMA: Parameter = Parameter::new(
    "sigma",
    "the RBF kernel's width; replaces gamma by 1 / (2 · sigma²)",
    &[Range::None, Range::Positive],
    Value::None,
);
pub(crate) const DEGREE: Parameter = Parameter::new(
    "degree",
    "the polynomial kernel's power",
    &[Range::Whole(0)],
    Value::Number(3.0),
);

/// Sets the parameters that describe this kernel.
pub(crate) fn put_kernel(settings: &mut Settings, kernel: &Kernel) {
    let (gamma, coef0, degree) = kernel.numbers();
    for (name, value) in [("gamma", gamma), ("coef0", coef0), ("degree", degree.map(f64::from))] {
        value.inspect(|&value| settings.put(name, value));
    }
    settings.put("kernel", kernel.name());
    // An earlier sigma would replace this kernel's γ.
    if settings.optional_number("sigma").is_some() {
        settings.put("sigma", Value::None);
    }
}

fn has_gamma(settings: &Settings) -> bool {
    matches!(settings.word("kernel"), "rbf" | "exponential" | "poly" | "sigmoid")
}

/// The γ of this kernel for a given inverse of a variance. The exponential kernel's γ multiplies a
/// distance, where the others' multiplies a square.
fn gamma_for(settings: &Settings, inverse_variance: f64) -> f64 {
    match settings.word("kernel") {
        "exponential" => inverse_variance.sqrt(),
        _ => inverse_variance,
    }
}

pub(crate) fn follows_data(settings: &Settings) -> bool {
    has_gamma(settings)
        && settings.word("gamma") == "scale"
        && settings.optional_number("sigma").is_none()
}

/// The settings must have been checked.
pub(crate) fn kernel_of(settings: &Settings, data: &Examples) -> Result<Kernel> {
    let features = data.features();
    let name = settings.word("kernel");
    let columns = features.columns().max(1) as f64;
    if name == "precomputed" {
        let rows = features.rows();
        let columns = features.columns();
        ensure!(
            rows == columns,
            Input,
            "a precomputed kernel matrix must be square, not {rows} by {columns}"
        );
    }
    let gamma = match (settings.optional_number("sigma"), settings.optional_number("gamma")) {
        (Some(sigma), _) => {
            ensure!(
                name == "rbf",
                Parameter,
                "sigma is the RBF kernel's width; the {name} kernel has none"
            );
            0.5 / (sigma * sigma)
        }
        (None, Some(gamma)) => gamma,
        (None, None) if follows_data(settings) => {
            let (means, variance) = moments(data)?;
            let mean = means.iter().sum::<f64>() / columns;
            let between_columns = means.iter().map(|m| (m - mean).powi(2)).sum::<f64>();
            let unused = columns - means.len() as f64;
            let from_unused = if unused > 0.0 { unused * mean * mean } else { 0.0 };
            gamma_for(settings, inverse_or_one(variance + between_columns + from_unused))
        }
        (None, None) => gamma_for(settings, 1.0 / columns),
    };
    ensure!(gamma.is_finite(), Numerical, "gamma overflows: scale the features, or raise sigma");
    Kernel::named(name, gamma, settings.number("coef0"), settings.number("degree") as u32)
        .ok_or_else(|| Error::Parameter(format!("unknown kernel '{name}'")))
}

/// The declared grids, after one of γ about the inverse of the data's variance.
pub(crate) fn default_grid(settings: &Settings, data: &Examples) -> Vec<Axis> {
    let mut grid = if settings.optional_number("lam").is_some() {
        vec![]
    } else {
        settings.default_grid_on(data)
    };
    let open = !settings.is_set("gamma") && settings.optional_number("sigma").is_none();
    // In a polynomial without a constant, gamma only rescales C.
    let matters =
        settings.word("kernel") != "poly" || settings.optional_number("coef0") != Some(0.0);
    if open && has_gamma(settings) && matters {
        let centre = moments(data).map_or(1.0, |(_, variance)| inverse_or_one(variance));
        // The exponential kernel changes little with its width, so fewer values do.
        let powers = if settings.word("kernel") == "exponential" { -2..=1 } else { -3..=2 };
        let values = powers.map(|power| gamma_for(settings, centre) * 4f64.powi(power));
        grid.insert(0, Axis { grows: true, ..Axis::new("gamma", values) });
    }
    grid
}

fn inverse_or_one(value: f64) -> f64 {
    if value > 0.0 { 1.0 / value } else { 1.0 }
}

/// The columns' weighted means, and the sum of their variances. Sparse columns that no row uses may
/// be left out of the means.
fn moments(data: &Examples) -> Result<(Vec<f64>, f64)> {
    let features = UsedColumns::of(data.features()).narrow(data.features())?;
    let total: f64 = (0..data.rows()).map(|row| data.weight(row)).sum();
    let mut means = vec![0.0; features.columns()];
    let mut present = vec![0.0; features.columns()];
    for row in 0..data.rows() {
        let weight = data.weight(row);
        features.row(row).for_each_nonzero(|column, value| {
            means[column] += weight * value;
            present[column] += weight;
        });
    }
    means.iter_mut().for_each(|mean| *mean /= total);
    let mut squares: f64 =
        means.iter().zip(present).map(|(mean, present)| (total - present) * mean * mean).sum();
    for row in 0..data.rows() {
        let weight = data.weight(row);
        let mut sum = 0.0;
        features.row(row).for_each_nonzero(|column, value| sum += (value - means[column]).powi(2));
        squares += weight * sum;
    }
    Ok((means, squares / total))
}
