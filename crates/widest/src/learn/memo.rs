//! Where a long fit keeps its finished steps, so that it can resume.

use crate::Result;

/// A store of results, each under a key that stands for all that the result depends on.
pub(crate) trait Memo: Send + Sync {
    fn recall(&self, key: u64) -> Option<serde_json::Value>;
    fn record(&self, key: u64, result: serde_json::Value) -> Result<()>;
}
