//! Seeded random numbers.

pub(crate) use rand::RngExt;
pub(crate) use rand::seq::SliceRandom;

pub(crate) type Rng = rand_pcg::Pcg64;

/// The generator for one `stream` (a split, a restart, a resample) of the work seeded by `seed`.
pub(crate) fn generator(seed: u64, stream: u64) -> Rng {
    rand::SeedableRng::seed_from_u64(seed ^ stream.wrapping_mul(0x9E37_79B9_7F4A_7C15))
}

/// Mixes the bits of `value`, to order things in a way that is fixed but unrelated to the data.
pub(crate) fn scramble(value: u64) -> u64 {
    let mixed = (value ^ (value >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    let mixed = (mixed ^ (mixed >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93);
    mixed ^ (mixed >> 32)
}
