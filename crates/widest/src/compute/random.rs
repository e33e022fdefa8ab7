//! Seeded random numbers.

pub(crate) use rand::RngExt;
pub(crate) use rand::seq::SliceRandom;

pub(crate) type Rng = rand_pcg::Pcg64;

/// The generator for one `stream` (a split, a restart, a resample) of the work seeded by `seed`.
pub(crate) fn generator(seed: u64, stream: u64) -> Rng {
    rand::SeedableRng::seed_from_u64(seed ^ stream.wrapping_mul(0x9E37_79B9_7F4A_7C15))
}
