//! LIBSVM's way of giving options, which clap cannot express: `-w-1 5`, `-y -1 1`, `-h 0`.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::PathBuf;

use crate::failure::{Failure, Outcome};

/// Options first, and then file names.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Arguments {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub(super) struct Words {
    words: VecDeque<OsString>,
    usage: &'static str,
    /// The option whose values are being read.
    option: String,
}

impl Arguments {
    /// The words to parse, or `None` once the usage is printed because `--help` asked for it.
    pub(super) fn start(self, usage: &'static str) -> Outcome<Option<Words>> {
        if self.words.iter().any(|word| word == "--help") {
            return crate::output::print(usage).map(|()| None);
        }
        Ok(Some(Words { words: self.words.into(), usage, option: String::new() }))
    }
}

impl Words {
    /// The next option, until the file names begin.
    pub(super) fn option(&mut self) -> Option<String> {
        let word = self.words.front()?.to_str().filter(|w| w.starts_with('-') && w.len() > 1)?;
        self.option = word.into();
        self.words.pop_front();
        Some(self.option.clone())
    }

    pub(super) fn mistake(&self, problem: impl std::fmt::Display) -> Failure {
        Failure::usage(format!("{problem}\n\n{}", self.usage))
    }

    pub(super) fn unknown(&self) -> Failure {
        self.mistake(format!("unknown option {}", self.option))
    }

    pub(super) fn path(&mut self) -> Outcome<PathBuf> {
        let word = self.words.pop_front();
        Ok(word.ok_or_else(|| self.mistake(format!("{} needs a value", self.option)))?.into())
    }

    /// The option's value, which must be `wanted`, as `allowed` checks.
    pub(super) fn number_if(
        &mut self,
        wanted: &str,
        allowed: impl Fn(f64) -> bool,
    ) -> Outcome<f64> {
        let word = self.path()?;
        let number = word.to_str().and_then(|text| text.trim().parse().ok());
        number.filter(|&number| allowed(number)).ok_or_else(|| {
            Failure::usage(format!("{} takes {wanted}, not '{}'", self.option, word.display()))
        })
    }

    pub(super) fn number(&mut self) -> Outcome<f64> {
        self.number_if("a number", f64::is_finite)
    }

    pub(super) fn whole(&mut self, least: u32, most: u32) -> Outcome<u32> {
        let wanted = match most {
            u32::MAX => format!("a whole number from {least} up"),
            _ => format!("a whole number from {least} to {most}"),
        };
        let allowed = |n: f64| n.fract() == 0.0 && (least.into()..=most.into()).contains(&n);
        Ok(self.number_if(&wanted, allowed)? as u32)
    }

    pub(super) fn switch(&mut self) -> Outcome<bool> {
        Ok(self.whole(0, 1)? == 1)
    }

    /// The file names, of which there must be from `least` to `most`.
    pub(super) fn files(self, least: usize, most: usize) -> Outcome<Vec<PathBuf>> {
        let is_option = |word: &&OsString| word.len() > 1 && word.as_encoded_bytes()[0] == b'-';
        if let Some(late) = self.words.iter().find(is_option) {
            return Err(self.mistake(format!("put {} before the file names", late.display())));
        }
        match self.words.len() {
            count if count < least => Err(self.mistake("a file name is missing")),
            count if count > most => Err(self.mistake("there are too many file names")),
            _ => Ok(self.words.into_iter().map(PathBuf::from).collect()),
        }
    }
}
