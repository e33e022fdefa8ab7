//! Labels of any type, and the codes that learners see in their place.

/// The distinct labels of a data set, sorted. A label's position is its class code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Classes<L>(Vec<L>);

impl<L: Ord + Clone> Classes<L> {
    /// The classes among `labels`, and the code of each label.
    pub fn encode(labels: &[L]) -> (Self, Vec<u32>) {
        let mut sorted = labels.to_vec();
        sorted.sort();
        sorted.dedup();
        let codes = labels.iter().map(|l| sorted.partition_point(|s| s < l) as u32).collect();
        (Self(sorted), codes)
    }

    /// The labels, in the order of their codes.
    pub fn labels(&self) -> &[L] {
        &self.0
    }

    /// The label of each code, or `None` if a code is not one of these classes.
    pub fn decode(&self, codes: &[u32]) -> Option<Vec<L>> {
        codes.iter().map(|&code| self.0.get(code as usize).cloned()).collect()
    }
}
