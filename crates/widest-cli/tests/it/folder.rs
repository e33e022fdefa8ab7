//! A temporary folder in which the program runs.

use std::path::PathBuf;
use std::process::Output;

use serde_json::Value;

use crate::widest;

const PENGUINS: &str = include_str!("../../../../examples/penguins.csv");

pub struct Folder(tempfile::TempDir);

impl Folder {
    /// It holds `penguins.csv`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("penguins.csv", PENGUINS);
        folder
    }

    /// It also holds `sex.widest`, a two-class model of the penguins.
    pub fn with_model() -> Self {
        let folder = Self::new();
        folder.text("train penguins.csv --target sex --set C=1 --set gamma=0.1 --out sex.widest");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    /// Runs the program on the words of `line`.
    pub fn run(&self, line: &str) -> Output {
        widest().current_dir(self.0.path()).args(line.split_whitespace()).output().unwrap()
    }

    /// The standard output of a run that must succeed.
    pub fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --json"))).unwrap()
    }

    /// Asserts that a run exits with 2 and prints only one message, which has all the `words`.
    pub fn refuses(&self, line: &str, words: &[&str]) {
        let output = self.run(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{line}: {message}");
        assert!(output.stdout.is_empty(), "{line}");
        assert!(message.starts_with("error: "), "{line}: {message}");
        assert_eq!(message.matches("error: ").count(), 1, "{line}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{line}: {message}");
    }
}

/// The cells of one column of a CSV text.
pub fn column(text: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let at = reader.headers().unwrap().iter().position(|own| own == name).expect(name);
    reader.records().map(|record| record.unwrap()[at].to_owned()).collect()
}

pub fn numbers(text: &str, name: &str) -> Vec<f64> {
    column(text, name).iter().map(|cell| cell.parse().unwrap()).collect()
}

pub fn accuracy(result: &Value) -> f64 {
    result["evaluation"]["metrics"]["accuracy"]["value"].as_f64().unwrap()
}

/// The share of places at which two lists agree.
pub fn agreement(first: &[String], second: &[String]) -> f64 {
    assert_eq!(first.len(), second.len());
    first.iter().zip(second).filter(|(a, b)| a == b).count() as f64 / first.len() as f64
}

/// A table of columns `x` and `y`, with `each` rows for every label, in bands along `x`.
pub fn bands(labels: &[&str], each: usize) -> String {
    let line = |row: usize| {
        let class = row % labels.len();
        let x = 10.0 * class as f64 + (row / labels.len()) as f64 * 0.37 % 3.0;
        format!("{x:.4},\"{}\"\n", labels[class].replace('"', "\"\""))
    };
    format!("x,y\n{}", (0..labels.len() * each).map(line).collect::<String>())
}
