//! Running a job's tasks in other processes, such as a cluster's workers. Only bytes travel.

use std::cell::OnceCell;
use std::sync::Arc;

use super::compare::compare_with;
use super::train::train_with;
use super::{Comparison, Contender, Options, Recipe, Tables, Training};
use crate::catalog::{self, AnyLearner};
use crate::store::{decode, encode};
use crate::tune::{Executor, Finished, Task, answer_message, read_answer};
use crate::{Context, Result};

/// What all the messages between a job and its workers are marked as.
const KIND: &str = "message";

/// A way to call [`run_task`] elsewhere.
pub trait Workers {
    /// Starts `run_task(data, task)` for each task, about in their order. `data` is the same in
    /// every call of one job.
    fn start(&self, data: &Arc<[u8]>, tasks: Vec<Vec<u8>>) -> Result<()>;

    /// Waits for one of those to end, and returns its position and its answer, until none is left.
    fn next(&self) -> Result<Option<(usize, Vec<u8>)>>;
}

/// Like [`train`](super::train()), with the search and the estimate run by `workers`.
pub fn train_on(
    workers: &dyn Workers,
    tables: Tables,
    recipe: &Recipe,
    options: &Options,
    cx: &Context,
) -> Result<Training> {
    train_with(tables, recipe, options, &Remote { workers, data: OnceCell::new() }, cx)
}

/// Like [`compare`](super::compare()), with the catalog's models run by `workers`.
pub fn compare_on(
    workers: &dyn Workers,
    tables: Tables,
    contenders: &[Contender],
    options: &Options,
    cx: &Context,
) -> Result<Comparison> {
    compare_with(tables, contenders, options, &Remote { workers, data: OnceCell::new() }, cx)
}

/// What a worker does: it runs one task on its own threads, and returns the answer.
pub fn run_task(data: &[u8], task: &[u8], cx: &Context) -> Result<Vec<u8>> {
    let learner_of = |name: &str| Ok(catalog::find(name)?.learner());
    encode(KIND, answer_message(decode(KIND, data)?, decode(KIND, task)?, learner_of, cx)?)
}

struct Remote<'a> {
    workers: &'a dyn Workers,
    /// The job's encoded tables, which all its tasks share.
    data: OnceCell<Arc<[u8]>>,
}

impl Executor<AnyLearner> for Remote<'_> {
    fn run(&self, tasks: &[&Task<AnyLearner>], cx: &Context, finished: Finished) -> Result<()> {
        let data = match self.data.get() {
            Some(data) => data,
            None => {
                let bytes = encode(KIND, tasks[0].data.to_message()?)?;
                self.data.get_or_init(|| bytes.into())
            }
        };
        let messages = tasks.iter().map(|task| encode(KIND, task.to_message(cx.seed())?));
        self.workers.start(data, messages.collect::<Result<_>>()?)?;
        let total: f64 = tasks.iter().map(|task| task.cost()).sum();
        let mut done = 0.0;
        while let Some((position, answer)) = self.workers.next()? {
            let (output, seconds) = read_answer(decode(KIND, &answer)?)?;
            finished(position, output, seconds)?;
            done += tasks[position].cost();
            cx.report(done / total);
        }
        cx.check()
    }
}
