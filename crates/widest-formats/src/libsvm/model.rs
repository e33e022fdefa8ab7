//! LIBSVM's model file: a header of `key values` lines, then a line for each support vector.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::str::FromStr;

use widest::internal::quoted;
use widest::models::svm::{Formulation, Kernel, SvmParts};
use widest::{Error, Features, Matrix, Result};

use super::finite;
use crate::sparse::CsrBuilder;
use crate::text::Source;

const FORMULATIONS: [(&str, Formulation); 5] = [
    ("c_svc", Formulation::CSvc),
    ("nu_svc", Formulation::NuSvc),
    ("one_class", Formulation::OneClass),
    ("epsilon_svr", Formulation::EpsilonSvr),
    ("nu_svr", Formulation::NuSvr),
];

const KEYS: [&str; 13] = [
    "svm_type",
    "kernel_type",
    "degree",
    "gamma",
    "coef0",
    "nr_class",
    "total_sv",
    "rho",
    "label",
    "probA",
    "probB",
    "prob_density_marks",
    "nr_sv",
];

/// What a LIBSVM model file holds.
pub struct Model {
    /// The machine. One that saw a single class has no support vectors and no intercepts.
    pub parts: SvmParts,
    /// The label of each class that is present; empty unless it is a classifier.
    pub labels: Vec<i32>,
    /// The index of the support vectors' first column.
    pub first_index: usize,
    /// With a precomputed kernel, each support vector's serial number among the training rows.
    pub serials: Vec<usize>,
}

/// The shortest text that reads back as the same number.
struct Exact(f64);

impl Display for Exact {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let moderate = self.0 == 0.0 || (1e-5..1e16).contains(&self.0.abs());
        if moderate { write!(f, "{}", self.0 + 0.0) } else { write!(f, "{:e}", self.0) }
    }
}

fn write_list<T: Display>(
    out: &mut dyn Write,
    key: &str,
    values: impl IntoIterator<Item = T>,
) -> io::Result<()> {
    write!(out, "{key}")?;
    values.into_iter().try_for_each(|value| write!(out, " {value}"))?;
    writeln!(out)
}

impl Model {
    /// A classifier that saw one class, and always predicts it.
    pub fn of_one_class(formulation: Formulation, kernel: Kernel, label: i32) -> Result<Self> {
        let parts = SvmParts::new(formulation, kernel, CsrBuilder::new().finish()?);
        Ok(Self { parts, labels: vec![label], first_index: 0, serials: Vec::new() })
    }

    /// Writes the model with every digit of every number.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Self { parts, labels, .. } = self;
        let unwritable = || io::Error::other("LIBSVM has no such kind of model or kernel");
        let named = FORMULATIONS.iter().find(|(_, formulation)| *formulation == parts.formulation);
        writeln!(out, "svm_type {}", named.ok_or_else(unwritable)?.0)?;
        let (kernel, degree, gamma, coef0) = match parts.kernel {
            Kernel::Linear => ("linear", None, None, None),
            Kernel::Polynomial { gamma, coef0, degree } => {
                ("polynomial", Some(degree as f64), Some(gamma), Some(coef0))
            }
            Kernel::Rbf { gamma } => ("rbf", None, Some(gamma), None),
            Kernel::Sigmoid { gamma, coef0 } => ("sigmoid", None, Some(gamma), Some(coef0)),
            Kernel::Precomputed => ("precomputed", None, None, None),
            _ => return Err(unwritable()),
        };
        writeln!(out, "kernel_type {kernel}")?;
        for (key, value) in [("degree", degree), ("gamma", gamma), ("coef0", coef0)] {
            value.map_or(Ok(()), |value| writeln!(out, "{key} {}", Exact(value)))?;
        }
        writeln!(out, "nr_class {}", if labels.is_empty() { 2 } else { labels.len() })?;
        writeln!(out, "total_sv {}", parts.support_vectors.rows())?;
        write_list(out, "rho", parts.intercepts.iter().map(|intercept| Exact(-intercept)))?;
        if !labels.is_empty() {
            write_list(out, "label", labels)?;
        }
        if !parts.sigmoids.is_empty() {
            write_list(out, "probA", parts.sigmoids.iter().map(|sigmoid| Exact(sigmoid[0])))?;
            write_list(out, "probB", parts.sigmoids.iter().map(|sigmoid| Exact(sigmoid[1])))?;
        }
        if let Some(scale) = parts.laplace_scale {
            write_list(out, "probA", [Exact(scale)])?;
        }
        if !parts.density_marks.is_empty() {
            write_list(out, "prob_density_marks", parts.density_marks.iter().copied().map(Exact))?;
        }
        if !labels.is_empty() {
            write_list(out, "nr_sv", &parts.support_counts)?;
        }
        writeln!(out, "SV")?;
        let mut entries = Vec::new();
        for vector in 0..parts.support_vectors.rows() {
            for row in 0..parts.coefficients.rows() {
                write!(out, "{} ", Exact(parts.coefficients.row(row)[vector]))?;
            }
            entries.clear();
            match self.serials.get(vector) {
                Some(&serial) => entries.push((0, serial as f64)),
                None => parts.support_vectors.row(vector).for_each_nonzero(|column, value| {
                    entries.push((column + self.first_index, value));
                }),
            }
            entries
                .iter()
                .try_for_each(|&(index, value)| write!(out, "{index}:{} ", Exact(value)))?;
            writeln!(out)?;
        }
        Ok(())
    }

    /// Reads a model. A feature's column is its index. With a precomputed kernel the training
    /// rows are taken to be the support vectors alone, which [`Self::serials`] identifies.
    pub fn read(path: &Path) -> Result<Self> {
        let remedy = "give a file that svm-train or `widest export --format libsvm` wrote";
        let foreign =
            || Error::Input(format!("{} is not a LIBSVM model; {remedy}", path.display()));
        let source = Source::open(path).map_err(|error| match error {
            Error::Input(_) => foreign(),
            other => other,
        })?;
        let mut lines = (1..).zip(source.text.lines()).filter(|(_, text)| !text.trim().is_empty());
        let mut header = Header { source: &source, entries: HashMap::new() };
        for (line, text) in lines.by_ref().take_while(|(_, text)| text.trim() != "SV") {
            let (key, values) = text.trim().split_once([' ', '\t']).unwrap_or((text.trim(), ""));
            if !KEYS.contains(&key) {
                let problem =
                    format!("{} is unknown; the model is damaged or was cut short", quoted(key));
                let unknown = source.error(line, problem);
                return Err(if header.entries.is_empty() { foreign() } else { unknown });
            }
            header.entries.insert(key, (line, values));
        }

        let formulation = header.formulation()?;
        let classifies = matches!(formulation, Formulation::CSvc | Formulation::NuSvc);
        let classes = header.one::<u16>("nr_class")?.into();
        header.require("nr_class", classes == 2 || (classifies && classes > 0))?;
        let total = header.one::<usize>("total_sv")?;
        let pairs = classes * (classes - 1) / 2;
        let incomplete =
            || header.damaged(&format!("should end with {total} whole lines of support vectors"));
        // A last line that was cut short could still read as a support vector.
        if !source.text.ends_with('\n') {
            return Err(incomplete());
        }
        let mut coefficients = Vec::new();
        let mut rows = CsrBuilder::new();
        for (line, text) in lines {
            let mut words = text.split_ascii_whitespace();
            let of_vector: Vec<_> = words.by_ref().take(classes - 1).filter_map(finite).collect();
            if of_vector.len() < classes - 1 {
                let problem = format!("a support vector starts with {} coefficients", classes - 1);
                return Err(source.error(line, problem));
            }
            coefficients.push(of_vector);
            rows.push(words).map_err(|problem| source.error(line, problem))?;
        }
        if coefficients.len() != total {
            return Err(incomplete());
        }

        let kernel = header.kernel()?;
        let mut vectors = rows.finish()?;
        let mut serials = Vec::new();
        if matches!(kernel, Kernel::Precomputed) {
            serials = (0..total).map(|vector| vectors.row(vector).get(0) as usize).collect();
            if serials.contains(&0) {
                return Err(header.damaged("has a support vector without its 0:serial number"));
            }
            vectors = Features::sparse(vec![0; total + 1], Vec::new(), Vec::new(), total.max(1))?;
        }
        let mut parts = SvmParts::new(formulation, kernel, vectors);
        let by_class =
            (0..classes - 1).flat_map(|row| coefficients.iter().map(move |all| all[row]));
        parts.coefficients = Matrix::new(classes - 1, total, by_class.collect())?;
        let offsets = match classifies || formulation == Formulation::OneClass {
            true => header.list("rho", pairs)?,
            false => header.numbers("rho", pairs)?,
        };
        parts.intercepts = offsets.into_iter().map(|rho| -finite_offset(rho)).collect();
        if classifies {
            parts.support_counts = header.list("nr_sv", classes)?;
            parts.class_count = classes;
            parts.classes = (0..classes as u32).collect();
        }
        if header.entries.contains_key("probA") && classifies {
            let (slopes, offsets) =
                (header.numbers("probA", pairs)?, header.numbers("probB", pairs)?);
            parts.sigmoids = slopes.into_iter().zip(offsets).map(Into::into).collect();
        } else if header.entries.contains_key("probA") {
            parts.laplace_scale = Some(header.number("probA")?);
        }
        if header.entries.contains_key("prob_density_marks") {
            parts.density_marks = header.numbers("prob_density_marks", 10)?;
        }
        let labels = if classifies { header.list("label", classes)? } else { Vec::new() };
        Ok(Self { parts, labels, first_index: 0, serials })
    }
}

/// LIBSVM writes an infinite `rho` where a class has no weight or ν is 1, and then always gives one
/// answer. So does a huge finite one. No score exceeds NaN, just as none exceeds infinity.
fn finite_offset(rho: f64) -> f64 {
    const HUGE: f64 = 1e300;
    match rho {
        f64::NEG_INFINITY => -HUGE,
        _ if rho.is_finite() => rho,
        _ => HUGE,
    }
}

/// The line and the text of each key.
struct Header<'a> {
    source: &'a Source,
    entries: HashMap<&'a str, (usize, &'a str)>,
}

impl Header<'_> {
    fn damaged(&self, problem: &str) -> Error {
        Error::Input(format!("{} {problem}; it is damaged or was cut short", self.source.name))
    }

    fn wrong(&self, key: &str) -> Error {
        match self.entries.get(key) {
            Some(&(line, values)) => {
                let problem = format!("{key} cannot be {}; the model is damaged", quoted(values));
                self.source.error(line, problem)
            }
            None => self.damaged(&format!("lacks the line '{key}' of a LIBSVM model")),
        }
    }

    fn require(&self, key: &str, holds: bool) -> Result<()> {
        if holds { Ok(()) } else { Err(self.wrong(key)) }
    }

    fn list<T: FromStr>(&self, key: &str, count: usize) -> Result<Vec<T>> {
        let parse = |text: &str| text.split_whitespace().map(|word| word.parse().ok()).collect();
        let values: Option<Vec<T>> = self.entries.get(key).and_then(|(_, text)| parse(text));
        values.filter(|values| values.len() == count).ok_or_else(|| self.wrong(key))
    }

    fn one<T: FromStr>(&self, key: &str) -> Result<T> {
        Ok(self.list(key, 1)?.remove(0))
    }

    fn numbers(&self, key: &str, count: usize) -> Result<Vec<f64>> {
        let numbers: Vec<f64> = self.list(key, count)?;
        self.require(key, numbers.iter().all(|number| number.is_finite())).map(|()| numbers)
    }

    fn number(&self, key: &str) -> Result<f64> {
        Ok(self.numbers(key, 1)?[0])
    }

    fn formulation(&self) -> Result<Formulation> {
        let name: String = self.one("svm_type")?;
        let found = FORMULATIONS.into_iter().find(|(known, _)| *known == name);
        Ok(found.ok_or_else(|| self.wrong("svm_type"))?.1)
    }

    fn kernel(&self) -> Result<Kernel> {
        let (gamma, coef0) = (self.number("gamma"), self.number("coef0"));
        Ok(match self.one::<String>("kernel_type")?.as_str() {
            "linear" => Kernel::Linear,
            "polynomial" => {
                Kernel::Polynomial { gamma: gamma?, coef0: coef0?, degree: self.one("degree")? }
            }
            "rbf" => Kernel::Rbf { gamma: gamma? },
            "sigmoid" => Kernel::Sigmoid { gamma: gamma?, coef0: coef0? },
            "precomputed" => Kernel::Precomputed,
            _ => return Err(self.wrong("kernel_type")),
        })
    }
}
