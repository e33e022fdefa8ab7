//! How much each feature's splits gained.

use std::collections::BTreeMap;

use super::tree::INDEX_LIMIT;
use crate::Result;
use crate::error::ensure;
use crate::learn::{Description, Record};

/// Only features with a gain are held, since hashed sparse rows leave millions unused.
#[derive(Clone, Debug)]
pub(crate) struct Importances {
    /// The number of features, used or not.
    pub(crate) features: usize,
    /// Shares of 1, by feature.
    shares: BTreeMap<u32, f64>,
}

impl Importances {
    /// From each split's feature and gain.
    pub(crate) fn new(features: usize, gains: impl IntoIterator<Item = (u32, f64)>) -> Self {
        let mut shares = BTreeMap::new();
        for (feature, gain) in gains {
            *shares.entry(feature).or_insert(0.0) += gain;
        }
        let total = shares.values().sum::<f64>().max(f64::MIN_POSITIVE);
        shares.values_mut().for_each(|share| *share /= total);
        Self { features, shares }
    }

    /// Each used feature and its share.
    pub(crate) fn shares(&self) -> impl Iterator<Item = (u32, f64)> {
        self.shares.iter().map(|(&feature, &share)| (feature, share))
    }

    pub(crate) fn describe(&self, description: &mut Description) {
        let mut all = vec![0.0; self.features];
        self.shares.iter().for_each(|(&feature, &share)| all[feature as usize] = share);
        description.add_array("feature_importances", &[self.features], all);
    }

    pub(crate) fn store(&self, record: &mut Record) {
        record.put("features", self.features);
        record.put_array("used_features", Vec::from_iter(self.shares.keys().copied()));
        record.put_array("importances", Vec::from_iter(self.shares.values().copied()));
    }

    pub(crate) fn load(record: &mut Record) -> Result<Self> {
        let shares: Vec<f64> = record.take_array("importances")?;
        let (features, used): (usize, Vec<u32>) = match record.take("features")? {
            Some(features) => (features, record.take_array("used_features")?),
            // Format 1 has a share for every feature.
            None => (shares.len(), (0..shares.len() as u32).collect()),
        };
        let sound = (1..INDEX_LIMIT).contains(&features)
            && used.len() == shares.len()
            && used.iter().all(|&feature| (feature as usize) < features)
            && shares.iter().all(|share| share.is_finite() && *share >= 0.0);
        ensure!(sound, Model, "its features and their importances do not agree");
        Ok(Self { features, shares: used.into_iter().zip(shares).collect() })
    }
}
