//! `svm-predict`.

use std::io::{self, Write};

use widest::data::Table;
use widest::models::svm::{Formulation, Kernel, SvmModel};
use widest::{Context, Error, Matrix, Prediction, Predictor};
use widest_formats::libsvm::{Model, read_data, significant};

use super::arguments::Arguments;
use super::indices::Renumbering;
use super::summary::{self, short};
use super::{features_of, kernel_values};
use crate::failure::{Failure, Outcome};
use crate::output;

const USAGE: &str = "\
Usage: svm-predict [options] test_file model_file output_file

  -b 0|1      give probabilities; the model needs svm-train -b 1 (default 0)
  -q          print nothing
  --threads N use N threads (default: all cores)";

pub(super) fn is_regression(formulation: Formulation) -> bool {
    matches!(formulation, Formulation::EpsilonSvr | Formulation::NuSvr)
}

/// What LIBSVM predicts for each row: a label, +1 for an inlier and −1 for an outlier, or a value.
pub(super) fn values(
    formulation: Formulation,
    labels: &[i32],
    prediction: &Prediction,
) -> Vec<f64> {
    let Prediction { classes, scores, probabilities, .. } = prediction;
    let by_sign = |positive: i32, other: i32, sign: f64| {
        let label = |score: &f64| f64::from(if sign * score > 0.0 { positive } else { other });
        scores.values().iter().map(label).collect()
    };
    match labels {
        [] if is_regression(formulation) => scores.column(0),
        [] => by_sign(1, -1, 1.0),
        // LIBSVM gives a score of exactly 0 to the second class.
        &[first, second] if probabilities.is_none() => by_sign(first, second, -1.0),
        _ => classes.iter().map(|&class| labels[class as usize].into()).collect(),
    }
}

pub(crate) fn run(arguments: Arguments, mut cx: Context) -> Outcome {
    let Some(mut words) = arguments.start(USAGE)? else { return Ok(()) };
    let mut probability = false;
    let mut quiet = false;
    while let Some(option) = words.option() {
        match option.as_str() {
            "-b" => probability = words.switch()?,
            "-q" => quiet = true,
            "--threads" => cx = cx.with_threads(words.whole(0, 4096)? as usize),
            _ => return Err(words.unknown()),
        }
    }
    let files = words.files(3, 3)?;
    output::check_paths(&[&files[2]], &[&files[0], &files[1]])?;
    let mut model = Model::read(&files[1])?;
    let parts = &mut model.parts;
    let mut lines = Vec::new();
    let formulation = parts.formulation;
    let labels = model.labels.clone();
    let calibrated = !parts.sigmoids.is_empty()
        || parts.laplace_scale.is_some()
        || !parts.density_marks.is_empty();
    if probability && !calibrated && labels.len() != 1 {
        let model = files[1].display();
        return Err(Failure::usage(format!("{model} has no probabilities; train it with -b 1")));
    }
    if probability {
        lines.extend(parts.laplace_scale.map(|scale| [summary::LAPLACE, &short(scale)].concat()));
    } else if calibrated {
        lines.push("Model supports probability estimates, but disabled in prediction.".into());
        parts.sigmoids = Vec::new();
        parts.density_marks = Vec::new();
    }

    let (table, truth) = read_data(&files[0])?;
    let prediction = predict(model, &table, &cx)?;
    let predicted = values(formulation, &labels, &prediction);
    output::to_file(&files[2], |out| match &prediction.probabilities {
        Some(probabilities) if probability => {
            write_probabilities(out, &labels, &predicted, probabilities)
        }
        _ => predicted.iter().try_for_each(|&value| writeln!(out, "{}", significant(value, 17))),
    })?;
    if is_regression(formulation) {
        let (error, correlation) = summary::regression(&truth, &predicted);
        lines.push(format!("Mean squared error = {error} (regression)"));
        lines.push(format!("Squared correlation coefficient = {correlation} (regression)"));
    } else {
        let (right, share) = summary::accuracy(&truth, &predicted);
        let rows = truth.len();
        lines.push(format!("Accuracy = {share}% ({right}/{rows}) (classification)"));
    }
    if quiet { Ok(()) } else { output::print(lines.join("\n")) }
}

fn predict(mut model: Model, table: &Table, cx: &Context) -> Outcome<Prediction> {
    if model.labels.len() == 1 {
        let certain = Matrix::new(table.rows(), 1, vec![1.0; table.rows()])?;
        return Ok(Prediction::decide(certain.clone(), Some(certain)));
    }
    let features = match model.parts.kernel {
        Kernel::Precomputed => kernel_values(table, &model.serials)?,
        _ => {
            let vectors = &mut model.parts.support_vectors;
            let renumbering = Renumbering::of(&[vectors, features_of(table)]);
            *vectors = renumbering.apply(vectors.clone())?;
            renumbering.apply(features_of(table).view())?
        }
    };
    let machine = SvmModel::from_parts(model.parts).map_err(|error| match error {
        Error::Model(problem) => Error::Input(format!("the LIBSVM model is damaged: {problem}")),
        other => other,
    })?;
    Ok(machine.predict(&features, cx)?)
}

fn write_probabilities(
    out: &mut dyn Write,
    labels: &[i32],
    predicted: &[f64],
    probabilities: &Matrix,
) -> io::Result<()> {
    let mut order: Vec<_> = (0..probabilities.columns()).collect();
    if labels.is_empty() {
        order.reverse();
        writeln!(out, "label normal outlier")?;
    } else {
        let names: Vec<_> = labels.iter().map(i32::to_string).collect();
        writeln!(out, "labels {}", names.join(" "))?;
    }
    for (row, label) in predicted.iter().enumerate() {
        write!(out, "{label}")?;
        order
            .iter()
            .try_for_each(|&class| write!(out, " {}", short(probabilities.row(row)[class])))?;
        writeln!(out)?;
    }
    Ok(())
}
