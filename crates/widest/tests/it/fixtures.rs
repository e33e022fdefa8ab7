//! Small made-up tables, for the tests of the workflows.

use rand::{RngExt, SeedableRng};
use widest::Context;
use widest::data::{Column, Table};
use widest::workflow::{Options, Tables, Training, train};

/// Columns that can be changed before they become a table, whose target is `class`.
#[derive(Clone)]
pub struct Fixture {
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub labels: Vec<&'static str>,
    pub more: Vec<Column>,
}

impl Fixture {
    /// Classes that take turns as in `pattern`, and overlap along `x`. `y` is noise.
    pub fn new(rows: usize, pattern: &[usize], seed: u64) -> Self {
        let mut random = rand_pcg::Pcg64::seed_from_u64(seed);
        let mut noise = || (0..3).map(|_| random.random_range(-1.0..1.0)).sum::<f64>();
        let classes = || pattern.iter().cycle().take(rows);
        Self {
            x: classes().map(|&class| 100.0 + 15.0 * class as f64 + 10.0 * noise()).collect(),
            y: classes().map(|_| noise()).collect(),
            labels: classes().map(|&class| ["a", "b", "c"][class]).collect(),
            more: Vec::new(),
        }
    }

    pub fn with(mut self, name: &str, value: impl Fn(usize) -> f64) -> Self {
        self.more.push(Column::numbers(name, Vec::from_iter((0..self.x.len()).map(value))));
        self
    }

    pub fn table(&self) -> Table {
        let class = Column::text("class", self.labels.iter().map(Some));
        let columns =
            [Column::numbers("x", self.x.clone()), Column::numbers("y", self.y.clone()), class];
        Table::new([&columns[..], &self.more].concat()).unwrap()
    }
}

pub fn options(change: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    change(&mut options);
    options
}

pub fn tables<'a>(
    data: &'a Table,
    validation: Option<&'a Table>,
    test: Option<&'a Table>,
) -> Tables<'a> {
    let mut tables = Tables::from(data);
    (tables.validation, tables.test) = (validation, test);
    tables
}

pub fn trained<'a>(tables: impl Into<Tables<'a>>, recipe: &str, options: &Options) -> Training {
    train(tables.into(), &recipe.parse().unwrap(), options, &Context::new()).unwrap()
}
