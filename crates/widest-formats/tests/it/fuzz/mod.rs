//! Mutation fuzzing of every reader that is our own. As tests these try a few seeded inputs; the
//! script `fuzz` at the top of the repository runs them for minutes, under a memory cap.

mod models;
mod mutate;
mod readers;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use mutate::Random;

/// An input that takes longer is a hang.
const PATIENCE: Duration = Duration::from_secs(20);
const MAX_KEPT: usize = 4000;

/// What an input gave, in a few words, or why it was refused.
type Outcome = widest::Result<String>;

struct Target {
    name: &'static str,
    seeds: Vec<Vec<u8>>,
    /// The number of inputs in a test run.
    quick: usize,
    /// Changes an input, perhaps with parts of another.
    mutate: fn(&[u8], &[u8], &mut Random) -> Vec<u8>,
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

/// An outcome without its numbers and quoted text. An input with a new one is mutated further.
fn gist(outcome: &Outcome) -> String {
    let text = outcome.clone().unwrap_or_else(|error| error.to_string());
    text.split('\'').step_by(2).flat_map(str::chars).filter(|c| !c.is_ascii_digit()).collect()
}

impl Target {
    /// Writes each input to a file and gives that to `read`. After a failure the file stays.
    fn run(self, read: impl Fn(&Path) -> Outcome) {
        let Self { name, seeds, quick, mutate } = self;
        let seconds = setting("WIDEST_FUZZ_SECONDS");
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("fuzz-{name}"));
        eprintln!("{name}: a failing input stays in {}", path.display());
        let (alive, signs) = channel();
        std::thread::spawn(move || watch(name, |wait| signs.recv_timeout(wait)));
        let attempt = |input: &[u8]| {
            // Truncating a file makes some file systems write it out.
            _ = std::fs::remove_file(&path);
            std::fs::write(&path, input).unwrap();
            alive.send(()).unwrap();
            read(&path)
        };
        for seed in &seeds {
            attempt(seed).unwrap();
        }

        let mut random = Random(setting("WIDEST_FUZZ_SEED").unwrap_or(1));
        let (mut kept, mut seen, start) = (seeds.clone(), HashSet::new(), Instant::now());
        // Nearly every new outcome is a refusal, so the inputs that get through have their own pool.
        let (mut valid, mut tried, mut accepted) = (seeds.clone(), 0, 0);
        while seconds.map_or(tried < quick, |seconds| start.elapsed().as_secs() < seconds) {
            let pool = *random.pick(&[&seeds, &valid, &kept]);
            let (input, other) = (random.pick(pool), random.pick(&kept));
            let input = mutate(input, other, &mut random);
            let outcome = attempt(&input);
            (tried, accepted) = (tried + 1, accepted + usize::from(outcome.is_ok()));
            if outcome.is_ok() && valid.len() < MAX_KEPT {
                valid.push(input.clone());
            }
            if kept.len() < MAX_KEPT && seen.insert(gist(&outcome)) {
                kept.push(input);
            }
        }
        eprintln!("{name}: {tried} inputs, {accepted} accepted, {} kinds of outcome", seen.len());
        assert!(accepted * 50 > tried && accepted < tried, "the mutations do not reach far");
        std::fs::remove_file(path).unwrap();
    }
}

/// Ends the process if the signs of life stop. It counts its own waits, so a pause is no hang.
fn watch(name: &str, wait: impl Fn(Duration) -> Result<(), RecvTimeoutError>) {
    let mut silent = 0;
    while silent < PATIENCE.as_secs() {
        match wait(Duration::from_secs(1)) {
            Ok(()) => silent = 0,
            Err(RecvTimeoutError::Timeout) => silent += 1,
            Err(RecvTimeoutError::Disconnected) => return,
        }
    }
    eprintln!("{name}: one input has taken over {PATIENCE:?}");
    std::process::abort();
}
