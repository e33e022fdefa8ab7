//! Tests of 64 bytes at a time, with the instructions that `pulp`'s portable interface lacks.

use bytemuck::cast;

/// The bytes that are tested at once: a cache line, and a bit each in a `u64`.
pub(crate) type Bytes = [u8; 64];

/// A set of byte values. Value v is bit v / 16 mod 8 of entry v mod 16, in half v / 128: the
/// layout that a byte shuffle can look up.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ByteSet([[u8; 16]; 2]);

impl ByteSet {
    #[inline(always)]
    pub(crate) fn contains(&self, value: u8) -> bool {
        self.0[usize::from(value / 128)][usize::from(value % 16)] >> (value / 16 % 8) & 1 == 1
    }

    pub(crate) fn complement(self) -> Self {
        Self(self.0.map(|half| half.map(|entry| !entry)))
    }
}

impl FromIterator<u8> for ByteSet {
    fn from_iter<I: IntoIterator<Item = u8>>(values: I) -> Self {
        let mut set = Self::default();
        for value in values {
            set.0[usize::from(value / 128)][usize::from(value % 16)] |= 1 << (value / 16 % 8);
        }
        set
    }
}

/// What every instruction set of `dispatch!` offers. A mask is 255 for yes and 0 for no.
pub(crate) trait ByteTests: Copy {
    /// The mask of the bytes that are above `limit` once `shift` is taken off, with wrapping.
    #[inline(always)]
    fn above(self, bytes: &Bytes, shift: u8, limit: u8) -> Bytes {
        let mut mask = [0; 64];
        for (mask, byte) in mask.iter_mut().zip(bytes) {
            *mask = if byte.wrapping_sub(shift) > limit { u8::MAX } else { 0 };
        }
        mask
    }

    /// The mask of the bytes that the set lacks.
    #[inline(always)]
    fn outside(self, bytes: &Bytes, set: &ByteSet) -> Bytes {
        bytes.map(|byte| if set.contains(byte) { 0 } else { u8::MAX })
    }

    /// The bytes, with `from` raised to `to` where the mask says yes. `to` must be the greater.
    #[inline(always)]
    fn raise(self, mut bytes: Bytes, mask: Bytes, from: u8, to: u8) -> Bytes {
        for (byte, mask) in bytes.iter_mut().zip(mask) {
            *byte = (*byte).max(if *byte == from { mask & to } else { 0 });
        }
        bytes
    }

    /// A mask as bits, with the first byte's lowest.
    #[inline(always)]
    fn bits(self, mask: Bytes) -> u64 {
        // The product moves the lowest bit of each of eight bytes into its highest byte.
        let gather = |eight: [u8; 8]| {
            let ones = u64::from_le_bytes(eight) & 0x0101_0101_0101_0101;
            (ones.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
        };
        u64::from_le_bytes(cast::<_, [[u8; 8]; 8]>(mask).map(gather))
    }
}

impl ByteTests for pulp::Scalar128b {}

#[cfg(target_arch = "aarch64")]
impl ByteTests for pulp::aarch64::Neon {}

#[cfg(target_arch = "x86_64")]
macro_rules! with_avx2 {
    ($($level:ty),+) => {$(
        impl ByteTests for $level {
            #[inline(always)]
            fn above(self, bytes: &Bytes, shift: u8, limit: u8) -> Bytes {
                // The comparison is signed, so both sides move by 128.
                let offset = self.avx._mm256_set1_epi8(128u8.wrapping_sub(shift) as i8);
                let limit = self.avx._mm256_set1_epi8((limit ^ 128) as i8);
                let mut halves: [std::arch::x86_64::__m256i; 2] = cast(*bytes);
                for half in &mut halves {
                    let moved = self.avx2._mm256_add_epi8(*half, offset);
                    *half = self.avx2._mm256_cmpgt_epi8(moved, limit);
                }
                cast(halves)
            }

            #[inline(always)]
            fn outside(self, bytes: &Bytes, set: &ByteSet) -> Bytes {
                let avx2 = self.avx2;
                let (low, high) = (cast([set.0[0]; 2]), cast([set.0[1]; 2]));
                let powers = cast([[1u8, 2, 4, 8, 16, 32, 64, 128]; 4]);
                let mut halves: [std::arch::x86_64::__m256i; 2] = cast(*bytes);
                for half in &mut halves {
                    // A shuffle gives zero for an index of 128 or more.
                    let flipped = avx2._mm256_xor_si256(*half, cast([128u8; 32]));
                    let entries = avx2._mm256_or_si256(
                        avx2._mm256_shuffle_epi8(low, *half),
                        avx2._mm256_shuffle_epi8(high, flipped),
                    );
                    let sixteens = avx2._mm256_srli_epi16::<4>(*half);
                    let sixteens = avx2._mm256_and_si256(sixteens, cast([15u8; 32]));
                    let bit = avx2._mm256_shuffle_epi8(powers, sixteens);
                    let member = avx2._mm256_and_si256(entries, bit);
                    *half = avx2._mm256_cmpeq_epi8(member, cast([0u8; 32]));
                }
                cast(halves)
            }

            #[inline(always)]
            fn raise(self, bytes: Bytes, mask: Bytes, from: u8, to: u8) -> Bytes {
                let avx2 = self.avx2;
                let mask: [std::arch::x86_64::__m256i; 2] = cast(mask);
                let mut halves: [std::arch::x86_64::__m256i; 2] = cast(bytes);
                for (half, mask) in halves.iter_mut().zip(mask) {
                    let is_from = avx2._mm256_cmpeq_epi8(*half, self.avx._mm256_set1_epi8(from as i8));
                    let moves = avx2._mm256_and_si256(is_from, mask);
                    *half = avx2._mm256_blendv_epi8(*half, self.avx._mm256_set1_epi8(to as i8), moves);
                }
                cast(halves)
            }

            #[inline(always)]
            fn bits(self, mask: Bytes) -> u64 {
                let [low, high] = cast(mask);
                let low = self.avx2._mm256_movemask_epi8(low) as u32;
                u64::from(low) | u64::from(self.avx2._mm256_movemask_epi8(high) as u32) << 32
            }
        }
    )+};
}

#[cfg(target_arch = "x86_64")]
with_avx2!(pulp::x86::V3, pulp::x86::V4);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::simd::{Level, dispatch};

    #[test]
    fn every_level_equals_a_plain_loop() {
        let is_member = |value: u8| value % 7 < 3;
        let set = ByteSet::from_iter((0..=255).filter(|&value| is_member(value)));
        for level in Level::available() {
            for first in [0u8, 64, 128, 192] {
                let bytes: Bytes = std::array::from_fn(|at| (first + at as u8).wrapping_mul(37));
                let plain = |test: &dyn Fn(u8) -> bool| -> u64 {
                    (0..64).map(|at| u64::from(test(bytes[at])) << at).sum()
                };
                let outside = dispatch!(level, |simd| simd.bits(simd.outside(&bytes, &set)));
                assert_eq!(outside, plain(&|byte| !is_member(byte)));
                let places = bytes.map(|byte| byte % 3);
                let mask = bytes.map(|byte| if is_member(byte) { 0 } else { u8::MAX });
                let raised = bytes
                    .map(|byte| if byte % 3 == 1 && !is_member(byte) { 200 } else { byte % 3 });
                assert_eq!(dispatch!(level, |simd| simd.raise(places, mask, 1, 200)), raised);
                for (shift, limit) in [(0, 0), (1, 0), (0, 127), (1, 128), (1, 254), (0, 255)] {
                    let above =
                        dispatch!(level, |simd| simd.bits(simd.above(&bytes, shift, limit)));
                    assert_eq!(above, plain(&|byte| byte.wrapping_sub(shift) > limit));
                }
            }
        }
    }
}
