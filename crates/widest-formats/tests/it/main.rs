//! Tests of the readers through their public interface.

mod damage;
mod delimited;
mod sparse;

use widest::Result;
use widest::data::Table;
use widest_formats::ReadOptions;

fn read(content: impl AsRef<[u8]>) -> Result<Table> {
    ReadOptions::default().parse("data", content.as_ref())
}

#[track_caller]
fn assert_refused(content: impl AsRef<[u8]>, expected: &str) {
    let message = read(content).expect_err(expected).to_string();
    assert!(message.contains(expected), "{message}");
}
