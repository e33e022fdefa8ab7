//! Sparse features renumbered without gaps. LIBSVM takes indices up to 2³¹ − 1 at no cost, while
//! the kernel engine keeps a table as long as the highest.

use widest::{Features, Result};

/// Up to this many columns the engine's table is small, and the indices are left alone.
const FEW_COLUMNS: usize = 1 << 20;

/// The indices in use, in rising order, or `None` if there is no need to renumber them.
pub(super) struct Renumbering(Option<Vec<u32>>);

impl Renumbering {
    pub(super) fn of(all: &[&Features]) -> Self {
        Self(all.iter().any(|features| features.columns() > FEW_COLUMNS).then(|| {
            let mut used = vec![0];
            for features in all {
                for row in 0..features.rows() {
                    features.row(row).for_each_nonzero(|index, _| used.push(index as u32));
                }
            }
            used.sort_unstable();
            used.dedup();
            used
        }))
    }

    /// Takes one of the sets of features that this was made of.
    pub(super) fn apply<'a>(&self, features: Features<'a>) -> Result<Features<'a>> {
        let Some(used) = &self.0 else { return Ok(features) };
        reindexed(&features, used.len(), |index| used.partition_point(|&u| u < index as u32) as u32)
    }

    pub(super) fn undo<'a>(&self, features: Features<'a>) -> Result<Features<'a>> {
        let Some(used) = &self.0 else { return Ok(features) };
        reindexed(&features, used[used.len() - 1] as usize + 1, |column| used[column])
    }
}

fn reindexed(
    features: &Features,
    columns: usize,
    new_index: impl Fn(usize) -> u32,
) -> Result<Features<'static>> {
    let mut starts = vec![0];
    let mut indices = Vec::new();
    let mut values = Vec::new();
    for row in 0..features.rows() {
        features.row(row).for_each_nonzero(|index, value| {
            indices.push(new_index(index));
            values.push(value);
        });
        starts.push(indices.len());
    }
    Features::sparse(starts, indices, values, columns)
}
