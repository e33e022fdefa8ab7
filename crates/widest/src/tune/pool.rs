//! Running tasks: in what order, how many at once, and where.

use std::sync::Mutex;
use std::time::Instant;

use super::task::{Output, Task};
use crate::compute::Order;
use crate::compute::lock;
use crate::learn::SharedProgress;
use crate::{Context, Error, Learner, Result};

/// Takes a task's position, what came of it, and the seconds that it took. An error ends the run.
pub(crate) type Finished<'a> = &'a (dyn Fn(usize, Result<Output>, f64) -> Result<()> + Sync);

/// A way to run tasks. It starts them in the order given, and reports each as it ends.
pub(crate) trait Executor<L> {
    fn run(&self, tasks: &[&Task<L>], cx: &Context, finished: Finished) -> Result<()>;

    /// Whether one task can use all that it has, as a sweep does the threads of its process.
    fn shares_threads(&self) -> bool {
        false
    }
}

/// Runs tasks on the context's threads, as many at once as the memory budget holds. A task's own
/// parallel loops take up the threads that are left over.
pub(crate) struct Threads;

impl<L: Learner> Executor<L> for Threads {
    fn shares_threads(&self) -> bool {
        true
    }

    fn run(&self, tasks: &[&Task<L>], cx: &Context, finished: Finished) -> Result<()> {
        let fits = |&at_once: &usize| {
            let folds = cx.threads().div_ceil(at_once);
            cx.could_hold(at_once * tasks.iter().map(|task| task.bytes(folds)).max().unwrap_or(0))
        };
        let at_once = (2..=cx.threads().min(tasks.len())).rfind(fits).unwrap_or(1);
        let progress = SharedProgress::new(tasks.iter().map(|task| task.cost()), cx);
        let run = |at: usize| {
            let started = Instant::now();
            match tasks[at].run(&progress.part(at)) {
                Err(Error::Cancelled) => Err(Error::Cancelled),
                output => finished(at, output, started.elapsed().as_secs_f64()),
            }
        };
        cx.run_jobs(tasks.len(), at_once, run).map(drop)
    }
}

/// Feeds the tasks of all the splits and models of a job to one executor, longest first.
pub(crate) struct Pool<'a, L> {
    pub(super) executor: &'a dyn Executor<L>,
    /// By the number of the experiment.
    usage: Vec<Usage>,
}

/// What an experiment's finished tasks took.
#[derive(Clone, Copy, Default)]
struct Usage {
    cost: f64,
    /// Its part of the time that has passed.
    seconds: f64,
}

impl<'a, L: Learner> Pool<'a, L> {
    pub(crate) fn new(executor: &'a dyn Executor<L>) -> Self {
        Self { executor, usage: Vec::new() }
    }

    /// The time that an experiment has taken so far, with time that it shared divided.
    pub(crate) fn seconds(&self, experiment: usize) -> f64 {
        self.usage.get(experiment).map_or(0.0, |usage| usage.seconds)
    }

    /// Runs the tasks, and gives `receive` each one's position and output as it ends.
    pub(super) fn run(
        &mut self,
        tasks: &[Task<L>],
        cx: &Context,
        receive: &(dyn Fn(usize, Result<Output>) -> Result<()> + Sync),
    ) -> Result<()> {
        let Some(last_experiment) = tasks.iter().map(|task| task.experiment).max() else {
            return Ok(());
        };
        self.usage.resize(self.usage.len().max(last_experiment + 1), Usage::default());
        let order = self.starting_order(tasks);
        let ordered = Vec::from_iter(order.iter().map(|&at| &tasks[at]));
        let seconds = Mutex::new(vec![0.0; tasks.len()]);
        let started = Instant::now();
        self.executor.run(&ordered, cx, &|position, output, took| {
            lock(&seconds)[order[position]] = took;
            receive(order[position], output)
        })?;

        let seconds = lock(&seconds);
        let busy = seconds.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let passed = started.elapsed().as_secs_f64();
        for (task, took) in tasks.iter().zip(seconds.iter()) {
            self.usage[task.experiment].cost += task.cost();
            self.usage[task.experiment].seconds += passed * took / busy;
        }
        Ok(())
    }

    /// Longest first, by each experiment's speed so far, so that no long task is left for the end.
    /// Under a time limit, the most promising first. No result depends on the order.
    fn starting_order(&self, tasks: &[Task<L>]) -> Vec<usize> {
        let expected = |task: &Task<L>| match self.usage[task.experiment] {
            Usage { cost, seconds } if cost > 0.0 => task.cost() * seconds / cost,
            _ => task.cost(),
        };
        let expected: Vec<f64> = tasks.iter().map(expected).collect();
        let rank = |at: usize| if tasks[at].deadline.is_set() { tasks[at].rank } else { 0 };
        let mut order = Vec::from_iter(0..tasks.len());
        order.order_by(|&a, &b| rank(a).cmp(&rank(b)).then(expected[b].total_cmp(&expected[a])));
        order
    }
}
