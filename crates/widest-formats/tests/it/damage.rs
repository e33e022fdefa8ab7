//! Randomly damaged files give features or an error, and never a panic.

use widest::Result;
use widest::data::{Roles, Schema, Table};
use widest::prepare::Preparation;

use crate::read;

/// Seeded copies of `text`, each with a few bytes replaced, added or removed.
pub fn damaged(text: &str, copies: usize) -> impl Iterator<Item = Vec<u8>> {
    const BYTES: &[u8] = b",;\t \"\n\r#:.-e019%(\xc3\xa9\xff";
    let mut state = 1u64;
    let mut below = move |bound: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % bound
    };
    (0..copies).map(move |_| {
        let mut bytes = text.as_bytes().to_vec();
        for _ in 0..=below(4) {
            let start = below(bytes.len() + 1);
            let end = bytes.len().min(start + [0, 1, 1, 9][below(4)]);
            bytes.splice(start..end, BYTES.get(below(BYTES.len() + 4)).copied());
        }
        bytes
    })
}

fn prepare(training: &Table, later: &Table) -> Result<usize> {
    let schema = Schema::infer(training, &Roles::default())?;
    let labelled = schema.labelled(training)?;
    let (classes, codes) = schema.targets(&labelled)?;
    assert!(classes == *schema.classes() && codes.len() == labelled.rows());
    let rows = Vec::from_iter(0..labelled.rows());
    let pipeline = Preparation::default().fit(&schema.encode(&labelled, false)?, &rows, None)?;
    Ok(pipeline.apply(later, false)?.0.rows())
}

#[test]
fn damaged_files_are_read_or_refused() {
    let samples = [
        "Title\nx,c,y\n1.5,\"p, q\",a\n,é,b\n-3e2,r,a\n4,r,b\n",
        "1,5;10%;0\n2,5;20%;1\n1.000,5;5%;1\n",
        "+1 1:0.5 3:2\n-1 2:1e3\n-1\n",
    ];
    for sample in samples {
        let clean = read(sample).unwrap();
        let tables: Vec<_> = damaged(sample, 3000).filter_map(|bytes| read(bytes).ok()).collect();
        let usable = tables.iter().filter(|table| {
            let rows = [prepare(&clean, table).ok(), prepare(table, table).ok()];
            assert!(rows.iter().flatten().all(|&rows| rows == table.rows()));
            rows[1].is_some()
        });
        assert!(usable.count() > 100, "{sample:?}");
    }
}
