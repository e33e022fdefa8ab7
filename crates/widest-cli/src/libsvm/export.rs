//! `widest export --format libsvm`.

use std::path::{Path, PathBuf};

use widest::data::{Field, Labels, Role};
use widest::evaluate::Metric;
use widest::internal::quoted;
use widest::models::svm::{Kernel, SvmModel};
use widest::prepare::Pipeline;
use widest::workflow::TableModel;
use widest::{Error, Features, Warning, WarningKind};
use widest_formats::libsvm::{Interval, Model, Ranges};

use super::train::class_label;
use crate::failure::{Failure, Outcome};
use crate::output;

fn refusal(cause: impl std::fmt::Display) -> Failure {
    Error::Input(format!("LIBSVM's files cannot express this model: {cause}")).into()
}

/// Writes the model that came from the file `source` to `path`.
pub(crate) fn export(saved: &TableModel, source: &Path, path: &Path) -> Outcome {
    let (usage, warning) = write_files(saved, &[source], path)?;
    warning.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
    output::print(usage)
}

/// Writes a model in LIBSVM's format, with its ranges beside it. It returns how to use the files,
/// and a warning if they will answer otherwise than the model.
pub fn export_files(saved: &TableModel, path: &Path) -> Result<(String, Option<Warning>), Error> {
    write_files(saved, &[], path).map_err(|failure| match failure {
        Failure::Error(error) => error,
        bug => Error::Input(bug.to_string()),
    })
}

fn write_files(
    saved: &TableModel,
    inputs: &[&Path],
    path: &Path,
) -> Outcome<(String, Option<Warning>)> {
    let (pipeline, rule) = (saved.encoder().pipeline(), &saved.summary().rule);
    let machine = saved.model().downcast::<SvmModel>().ok_or_else(|| {
        refusal(format_args!("it is '{}'; train with --model svm", saved.model().name()))
    })?;
    let mut parts = machine.parts().clone();
    if matches!(parts.kernel, Kernel::Precomputed) {
        return Err(refusal("its kernel is precomputed; train it with svm-train -t 4"));
    }
    if matches!(parts.kernel, Kernel::Exponential { .. }) {
        return Err(refusal(
            "LIBSVM has no exponential kernel; export it as ONNX, or use kernel=rbf",
        ));
    }
    // A rule that came with the metric was not asked for, so the model can go without it.
    let came_with_metric =
        matches!(saved.summary().metric, Metric::BalancedAccuracy | Metric::F1 | Metric::Mcc);
    if rule.costs.is_some() || (rule.threshold.is_some() && !came_with_metric) {
        return Err(refusal("it decides by a threshold or by costs; train it without them"));
    }
    saved.check_shape()?;
    check_preparation(pipeline)?;
    let schema = pipeline.schema();
    let indices = schema.sparse_indices().unwrap_or_else(|| (1..=schema.width()).collect());
    let ranges = ranges(pipeline, &indices)?;
    parts.support_vectors = at_indices(&parts.support_vectors, &indices)?;
    let mut range_file = path.as_os_str().to_owned();
    range_file.push(".range");
    let range_file = PathBuf::from(range_file);
    let outputs = [path, &range_file];
    output::check_paths(&outputs[..1 + usize::from(ranges.is_some())], inputs)?;

    let (numbers, renumbered) = numbered(pipeline.schema().classes());
    let labels = parts.classes.iter().map(|&class| numbers[class as usize]).collect();
    let flag = if parts.sigmoids.is_empty() { "" } else { "-b 1 " };
    let model = Model { parts, labels, first_index: 0, serials: Vec::new() };
    output::to_file(path, |out| model.write(out))?;

    let (out, mut data) = (path.display(), "DATA");
    let mut lines = vec![format!("Wrote {out}. To predict as widest does:")];
    if let Some(ranges) = ranges {
        output::to_file(&range_file, |out| ranges.write(out))?;
        lines[0] = format!("Wrote {out} and {out}.range. To predict as widest does:");
        lines.push(format!("  svm-scale -r {out}.range DATA > DATA.scaled"));
        data = "DATA.scaled";
    }
    lines.push(format!("  svm-predict {flag}{data} {out} PREDICTIONS"));
    if pipeline.schema().first_index().is_none() {
        lines.push(legend("Features", &pipeline.feature_names()));
    }
    if renumbered {
        lines.push(legend("Labels", pipeline.schema().classes().names()));
    }
    let warning = (rule.threshold.is_some() || rule.offsets.is_some()).then(|| {
        Warning::new(WarningKind::Settings, format!(
            "LIBSVM's files hold no threshold or class offsets, so svm-predict's labels \
             differ from this model's, whose rule was tuned for {}; `widest inspect` shows the rule",
            saved.summary().metric.title()
        ))
    });
    Ok((lines.join("\n"), warning))
}

fn check_preparation(pipeline: &Pipeline) -> Outcome {
    let mut fields = pipeline.schema().fields().iter();
    let encoded = |field: &Field| match field.role {
        Role::Category { .. } => Some(("categories", quoted(&field.name))),
        Role::Date { .. } | Role::Time => Some(("dates or times", quoted(&field.name))),
        Role::Text { .. } => Some(("words", quoted(&field.name))),
        _ => None,
    };
    if let Some((what, name)) = fields.find_map(encoded) {
        return Err(refusal(format_args!(
            "it encodes the {what} of column {name}; train on numbers alone (see --ignore)"
        )));
    }
    if let Some(name) = pipeline.imputed().first() {
        return Err(refusal(format_args!(
            "it fills the blanks of column {}; train on complete columns (see --ignore)",
            quoted(name)
        )));
    }
    if pipeline.bent().contains(&true) {
        return Err(refusal("svm-scale has no robust scaling; train with --scale standard"));
    }
    if !pipeline.look_ups().is_empty() {
        return Err(refusal("it has derived features; train with --derive none"));
    }
    match pipeline.preparation().lift {
        Some(lift) => {
            Err(refusal(format_args!("it adds the terms of --lift {lift}; use a kernel")))
        }
        None => Ok(()),
    }
}

/// The rows, with each feature in the column of its index.
fn at_indices(rows: &Features, indices: &[usize]) -> widest::Result<Features<'static>> {
    let mut starts = vec![0];
    let (mut columns, mut values) = (Vec::new(), Vec::new());
    for row in 0..rows.rows() {
        rows.row(row).for_each_nonzero(|feature, value| {
            columns.push(indices[feature] as u32);
            values.push(value);
        });
        starts.push(values.len());
    }
    Features::sparse(starts, columns, values, indices[indices.len() - 1] + 1)
}

/// (x − centre) / spread is the map from centre ± spread to ±1, since `svm-scale` does not clip.
fn ranges(pipeline: &Pipeline, indices: &[usize]) -> Outcome<Option<Ranges>> {
    let Some((centres, spreads)) = pipeline.scaling() else { return Ok(None) };
    if indices[0] == 0 && centres[0] != 0.0 {
        return Err(refusal("svm-scale cannot centre feature 0; number the features from 1"));
    }
    let span = |(centre, spread)| Interval { low: centre - spread, high: centre + spread };
    let features = indices.iter().copied().zip(centres.iter().zip(spreads).map(span)).collect();
    Ok(Some(Ranges { labels: None, target: Interval { low: -1.0, high: 1.0 }, features }))
}

/// The classes as LIBSVM's whole numbers, and whether they had to be numbered from 1 for that.
fn numbered(classes: &Labels) -> (Vec<i32>, bool) {
    let labels = classes.names().iter().map(|name| class_label(name.parse().ok()?));
    match labels.collect() {
        Some(numbers) => (numbers, false),
        None => ((1..).take(classes.names().len()).collect(), true),
    }
}

fn legend(title: &str, names: &[String]) -> String {
    let entries: Vec<_> = (1..).zip(names).map(|(at, name)| format!("{at} = {name}")).collect();
    format!("{title}: {}", entries.join(", "))
}
