//! `svm-train`.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use widest::catalog::{self, AnyLearner};
use widest::data::{Table, Target};
use widest::learn::{Splitter, Sweep, Value};
use widest::models::svm::{Formulation, Kernel, SvmModel};
use widest::{Context, Error, Examples, Learner, Predictor, Warning};
use widest_formats::libsvm::{Model, feature_zero, read_data};

use super::arguments::{Arguments, Words};
use super::indices::Renumbering;
use super::{bad_row, features_of, kernel_values, predict, summary};
use crate::failure::Outcome;
use crate::output;

const USAGE: &str = "\
Usage: svm-train [options] training_file [model_file]

  -s TYPE     0 C-SVC (default), 1 nu-SVC, 2 one-class, 3 epsilon-SVR, 4 nu-SVR
  -t KERNEL   0 linear, 1 polynomial, 2 RBF (default), 3 sigmoid, 4 precomputed
  -d DEGREE   of the polynomial kernel (default 3)
  -g GAMMA    of the polynomial, RBF and sigmoid kernels (default 1 / highest index)
  -r COEF0    of the polynomial and sigmoid kernels (default 0)
  -c C        the cost of an error, for types 0, 3 and 4 (default 1)
  -n NU       for types 1, 2 and 4 (default 0.5)
  -p EPSILON  the error that is free, for type 3 (default 0.1)
  -m MB       memory for kernel values (default 100)
  -e TOL      the solver's tolerance (default 0.001)
  -h 0|1      use shrinking (default 1)
  -b 0|1      fit probabilities (default 0)
  -wL WEIGHT  multiply C by WEIGHT for the label L, for type 0 (default 1)
  -v FOLDS    cross-validate, and save no model
  -q          print only results
  --threads N use N threads (default: all cores)
  --seed N    seed the folds of -v and -b (default 0)";

const TYPES: [(&str, Formulation); 5] = [
    ("svm", Formulation::CSvc),
    ("nu-svm", Formulation::NuSvc),
    ("one-class-svm", Formulation::OneClass),
    ("svr", Formulation::EpsilonSvr),
    ("nu-svr", Formulation::NuSvr),
];
const KERNELS: [&str; 5] = ["linear", "poly", "rbf", "sigmoid", "precomputed"];

struct Options {
    kind: usize,
    kernel: &'static str,
    degree: u32,
    /// 0 stands for the default.
    gamma: f64,
    coef0: f64,
    c: f64,
    nu: f64,
    epsilon: f64,
    tolerance: f64,
    shrinking: bool,
    probability: bool,
    weights: Vec<(i32, f64)>,
    folds: Option<usize>,
    quiet: bool,
}

impl Options {
    fn parse(words: &mut Words, cx: Context) -> Outcome<(Self, Context)> {
        let megabytes = |count: f64| (count * f64::from(1 << 20)) as usize;
        let mut cx = cx.with_memory(megabytes(100.0));
        let mut options = Self {
            kind: 0,
            kernel: "rbf",
            degree: 3,
            gamma: 0.0,
            coef0: 0.0,
            c: 1.0,
            nu: 0.5,
            epsilon: 0.1,
            tolerance: 1e-3,
            shrinking: true,
            probability: false,
            weights: Vec::new(),
            folds: None,
            quiet: false,
        };
        let positive = |words: &mut Words| words.number_if("a number above 0", |n| n > 0.0);
        while let Some(option) = words.option() {
            match option.as_str() {
                "-s" => options.kind = words.whole(0, 4)? as usize,
                "-t" => options.kernel = KERNELS[words.whole(0, 4)? as usize],
                "-d" => options.degree = words.whole(0, u32::MAX)?,
                "-g" => options.gamma = words.number()?,
                "-r" => options.coef0 = words.number()?,
                "-c" => options.c = words.number_if("a number", |c| !c.is_nan())?,
                "-n" => options.nu = words.number()?,
                "-p" => options.epsilon = words.number()?,
                "-m" => cx = cx.with_memory(megabytes(positive(words)?)),
                "-e" => options.tolerance = positive(words)?,
                "-h" => options.shrinking = words.switch()?,
                "-b" => options.probability = words.switch()?,
                "-v" => options.folds = Some(words.whole(2, u32::MAX)? as usize),
                "-q" => options.quiet = true,
                "--threads" => cx = cx.with_threads(words.whole(0, 4096)? as usize),
                "--seed" => cx = cx.with_seed(words.whole(0, u32::MAX)?.into()),
                other => {
                    let label = other.strip_prefix("-w").and_then(|label| label.parse().ok());
                    let label = label.and_then(class_label).ok_or_else(|| words.unknown())?;
                    let weight = words.number_if("a weight of 0 or more", |w| w >= 0.0)?;
                    options.weights.push((label, weight));
                }
            }
        }
        Ok((options, cx))
    }

    fn formulation(&self) -> Formulation {
        TYPES[self.kind].1
    }

    fn kernel(&self) -> Kernel {
        let Self { gamma, coef0, degree, .. } = *self;
        match self.kernel {
            "linear" => Kernel::Linear,
            "poly" => Kernel::Polynomial { gamma, coef0, degree },
            "rbf" => Kernel::Rbf { gamma },
            "sigmoid" => Kernel::Sigmoid { gamma, coef0 },
            _ => Kernel::Precomputed,
        }
    }

    /// As in LIBSVM, an option that the formulation or kernel does not use is not checked.
    fn learner(&self, labels: &[i32]) -> Outcome<AnyLearner> {
        use Formulation::*;
        let mut learner = catalog::find(TYPES[self.kind].0)?.learner();
        let kind = self.formulation();
        let mut weights = vec![1.0; labels.len()];
        for &(label, weight) in self.weights.iter().filter(|_| !labels.is_empty()) {
            match labels.iter().position(|&known| known == label) {
                Some(class) => weights[class] *= weight,
                None => output::note(format_args!(
                    "WARNING: class label {label} specified in weight is not found"
                )),
            }
        }
        // Cross-validation reports no more of the other formulations' probabilities than this.
        let probability = self.probability && (self.folds.is_none() || !labels.is_empty());
        let settings = [
            (true, "kernel", Value::Word(self.kernel.into())),
            (self.kernel == "poly", "degree", Value::Number(self.degree.into())),
            (matches!(self.kernel, "poly" | "rbf" | "sigmoid"), "gamma", Value::Number(self.gamma)),
            (matches!(self.kernel, "poly" | "sigmoid"), "coef0", Value::Number(self.coef0)),
            (matches!(kind, CSvc | EpsilonSvr | NuSvr), "C", Value::Number(self.c)),
            (matches!(kind, NuSvc | OneClass | NuSvr), "nu", Value::Number(self.nu)),
            (kind == EpsilonSvr, "epsilon", Value::Number(self.epsilon)),
            (kind == CSvc && !self.weights.is_empty(), "class_weight", Value::List(weights)),
            (true, "tol", Value::Number(self.tolerance)),
            (true, "shrinking", Value::Flag(self.shrinking)),
            (true, "probability", Value::Flag(probability)),
        ];
        for (_, name, value) in settings.into_iter().filter(|(used, ..)| *used) {
            learner.settings_mut().set(name, value)?;
        }
        Ok(learner)
    }
}

/// A number as a class label, if LIBSVM can hold it.
pub(super) fn class_label(number: f64) -> Option<i32> {
    (f64::from(number as i32) == number).then_some(number as i32)
}

/// The labels in LIBSVM's order, which is that of appearance but for +1 before −1, and the target.
fn classes(table: &Table, values: &[f64]) -> Outcome<(Vec<i32>, Target)> {
    let check = |labels| widest::internal::check_class_count(table, labels, false);
    table.columns().iter().try_for_each(check)?;
    let mut labels = Vec::new();
    let mut code_of = HashMap::new();
    let mut codes = Vec::new();
    for (row, &value) in values.iter().enumerate() {
        let label = class_label(value).ok_or_else(|| {
            let remedy = "number the classes, or use -s 3 or -s 4 for regression";
            let problem =
                format!("a class label is a whole number of 32 bits, not {value}; {remedy}");
            bad_row(table, row, &problem)
        })?;
        codes.push(*code_of.entry(label).or_insert_with(|| {
            labels.push(label);
            labels.len() as u32 - 1
        }));
    }
    if labels == [-1, 1] {
        labels.reverse();
        codes.iter_mut().for_each(|code| *code ^= 1);
    }
    let count = labels.len();
    Ok((labels, Target::Classes { codes, count }))
}

/// The serial number that each row of a precomputed kernel gives as feature 0.
fn serials(table: &Table) -> Outcome<Vec<usize>> {
    let features = features_of(table);
    let serial = |row| match feature_zero(features, row) {
        Some(serial) if (1.0..features.columns() as f64).contains(&serial) => Ok(serial as usize),
        _ => {
            let problem = "with -t 4 the label is followed by 0:serial, where the serial number \
                           is the index of this row's kernel values in all rows";
            Err(bad_row(table, row, problem).into())
        }
    };
    (0..table.rows()).map(serial).collect()
}

pub(crate) fn run(arguments: Arguments, cx: Context) -> Outcome {
    let Some(mut words) = arguments.start(USAGE)? else { return Ok(()) };
    let (mut options, cx) = Options::parse(&mut words, cx)?;
    let files = words.files(1, 2)?;
    let model_file = files.get(1).cloned().unwrap_or_else(|| default_model_file(&files[0]));
    if options.folds.is_none() {
        output::check_paths(&[&model_file], &[&files[0]])?;
    }

    let (table, values) = read_data(&files[0])?;
    if values.is_empty() {
        return Err(Error::Input(format!(
            "{} has no rows of data",
            table.file().unwrap_or_default()
        ))
        .into());
    }
    if let Some(row) = values.iter().position(|label| !label.is_finite())
        && options.formulation() != Formulation::OneClass
    {
        return Err(bad_row(&table, row, "a label to train on must be a finite number").into());
    }
    if options.gamma == 0.0 {
        options.gamma = 1.0 / (features_of(&table).columns() - 1).max(1) as f64;
    }
    let (labels, target) = match options.formulation() {
        Formulation::CSvc | Formulation::NuSvc => classes(&table, &values)?,
        Formulation::OneClass => (Vec::new(), Target::None),
        _ => (Vec::new(), Target::Values(values.clone())),
    };
    let learner = options.learner(&labels)?;
    let (features, serials) = match options.kernel {
        "precomputed" => serials(&table).and_then(|all| Ok((kernel_values(&table, &all)?, all)))?,
        _ => (features_of(&table).view(), Vec::new()),
    };
    let renumbering = Renumbering::of(&[&features]);
    let data = Examples::new(renumbering.apply(features)?, target)?;
    if let Some(folds) = options.folds {
        return cross_validate(&options, learner, &data, &labels, &values, folds, &cx);
    }

    if let [label] = labels[..] {
        output::note("WARNING: training data in only one class, so the model always predicts it");
        if !options.quiet {
            output::print("Total nSV = 0")?;
        }
        let model = Model::of_one_class(options.formulation(), options.kernel(), label)?;
        return output::to_file(&model_file, |out| model.write(out));
    }
    let fitted = learner.fit(&data, &cx)?;
    let fitted = fitted.downcast::<SvmModel>().expect("every formulation fits an SvmModel");
    warn(fitted.warnings());
    let mut parts = fitted.parts().clone();
    parts.support_vectors = renumbering.undo(parts.support_vectors)?;
    let labels = parts.classes.iter().filter_map(|&class| labels.get(class as usize).copied());
    let serials = parts.support_rows.iter().filter_map(|&row| serials.get(row).copied());
    let model =
        Model { labels: labels.collect(), serials: serials.collect(), parts, first_index: 0 };
    // The model comes first, so that a closed pipe cannot cost it.
    output::to_file(&model_file, |out| model.write(out))?;
    if options.quiet {
        Ok(())
    } else {
        output::to_stdout(|out| summary::write_training(out, fitted))
    }
}

fn default_model_file(data: &Path) -> PathBuf {
    let mut name = data.file_name().unwrap_or_default().to_owned();
    name.push(".model");
    name.into()
}

fn warn(warnings: &[Warning]) {
    warnings.iter().for_each(|warning| output::note(format_args!("WARNING: {warning}")));
}

fn cross_validate(
    options: &Options,
    learner: AnyLearner,
    data: &Examples,
    labels: &[i32],
    truth: &[f64],
    folds: usize,
    cx: &Context,
) -> Outcome {
    if folds > data.rows() {
        output::note("WARNING: there are more folds than rows, so each row is left out in turn");
    }
    let splitter =
        if folds < data.rows() { Splitter::folds(folds) } else { Splitter::leave_one_out() };
    let (mut splits, mut predicted) = (splitter.split(data, cx)?, vec![0.0; data.rows()]);
    // A fold that trains on one class predicts it.
    splits.retain(|split| {
        let first = truth[split.train[0]];
        let alone = !labels.is_empty() && split.train.iter().all(|&row| truth[row] == first);
        split.test.iter().filter(|_| alone).for_each(|&row| predicted[row] = first);
        !alone
    });
    let candidates = [learner];
    let (sender, trials) = mpsc::channel();
    AnyLearner::sweep(&Sweep::new(&candidates, data, &splits)?, cx, &|trial| {
        let failed = trial.outcome.is_err();
        let lost = sender.send(trial).is_err();
        if failed || lost { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    let mut warnings = Vec::new();
    for trial in trials.try_iter() {
        let outcome = trial.outcome?;
        let values = predict::values(options.formulation(), labels, &outcome.test);
        splits[trial.split]
            .test
            .iter()
            .zip(values)
            .for_each(|(&row, value)| predicted[row] = value);
        if warnings.is_empty() {
            warnings = outcome.warnings;
        }
    }
    warn(&warnings);
    if predict::is_regression(options.formulation()) {
        let (error, correlation) = summary::regression(truth, &predicted);
        return output::print(format_args!(
            "Cross Validation Mean squared error = {error}\n\
             Cross Validation Squared correlation coefficient = {correlation}"
        ));
    }
    let (_, share) = summary::accuracy(truth, &predicted);
    output::print(format_args!("Cross Validation Accuracy = {share}%"))
}
