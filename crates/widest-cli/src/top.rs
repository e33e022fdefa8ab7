//! The rows of a stream that are likeliest to be positive.

use std::rc::Rc;

use widest::data::Table;
use widest::{Prediction, Result};

pub(crate) struct Top {
    size: usize,
    class: u32,
    /// Likeliest first.
    entries: Vec<Entry>,
    /// The rows so far.
    seen: usize,
}

struct Entry {
    evidence: [f64; 2],
    /// From 1.
    number: usize,
    /// The rows of its batch that were among the best then, and its place in them.
    source: Option<(Rc<Table>, usize)>,
}

/// The best rows of one batch, with their numbers.
pub(crate) type Part = (Table, Vec<usize>);

/// A part, and a row in it.
type Place = (usize, usize);

impl Top {
    pub(crate) fn new(size: usize, class: u32) -> Self {
        Self { size, class, entries: Vec::new(), seen: 0 }
    }

    pub(crate) fn add(&mut self, batch: &Table, said: &Prediction) -> Result<()> {
        let first = self.seen + 1;
        let entry = |row| Entry {
            evidence: said.evidence(row, self.class),
            number: first + row,
            source: None,
        };
        self.entries.extend(said.top(self.class, self.size).into_iter().map(entry));
        self.seen += batch.rows();
        // The sort is stable, so of equals the earlier row stays ahead.
        self.entries.sort_by(|a, b| {
            let order = |at: usize| b.evidence[at].total_cmp(&a.evidence[at]);
            order(0).then(order(1))
        });
        self.entries.truncate(self.size);
        let fresh = Vec::from_iter(self.entries.iter_mut().filter(|entry| entry.source.is_none()));
        let rows = Vec::from_iter(fresh.iter().map(|entry| entry.number - first));
        let best = Rc::new(batch.select(&rows)?);
        fresh
            .into_iter()
            .enumerate()
            .for_each(|(at, entry)| entry.source = Some((best.clone(), at)));
        Ok(())
    }

    /// The best rows by batch, and for each in turn from the likeliest, its place.
    pub(crate) fn finish(self) -> Result<(Vec<Part>, Vec<Place>)> {
        let mut parts: Vec<(Rc<Table>, Vec<usize>, Vec<usize>)> = Vec::new();
        let mut order = Vec::new();
        for Entry { number, source, .. } in self.entries {
            let Some((table, row)) = source else { continue };
            let known = parts.iter().position(|part| Rc::ptr_eq(&part.0, &table));
            let at = known.unwrap_or(parts.len());
            parts.extend(known.is_none().then(|| (table, Vec::new(), Vec::new())));
            order.push((at, parts[at].1.len()));
            parts[at].1.push(row);
            parts[at].2.push(number);
        }
        let parts =
            parts.into_iter().map(|(table, rows, numbers)| Ok((table.select(&rows)?, numbers)));
        Ok((parts.collect::<Result<_>>()?, order))
    }
}
