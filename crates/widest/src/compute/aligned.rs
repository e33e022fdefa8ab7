//! Buffers that start on a cache line, so that no vector load straddles two.

use std::ops::{Deref, DerefMut};

use super::simd::Real;

const LINE: usize = 64;

#[derive(Default)]
pub(crate) struct Aligned<T> {
    storage: Vec<T>,
    start: usize,
    length: usize,
}

impl<T: Clone> Aligned<T> {
    pub(crate) fn filled(length: usize, value: T) -> Self {
        let slack = LINE / size_of::<T>();
        let storage = vec![value; length + slack];
        Self { start: storage.as_ptr().align_offset(LINE).min(slack), storage, length }
    }
}

impl<T: Real> Aligned<T> {
    pub(crate) fn zeros(length: usize) -> Self {
        Self::filled(length, T::ZERO)
    }

    /// Adds zeros, if it is shorter than `length`. The allocator can often do so in place, which
    /// spares the page faults of a new buffer.
    pub(crate) fn lengthen(&mut self, length: usize) {
        if length > self.length {
            let slack = LINE / size_of::<T>();
            self.storage.truncate(self.start + self.length);
            self.storage.resize(length + slack, T::ZERO);
            let start = self.storage.as_ptr().align_offset(LINE).min(slack);
            if start != self.start {
                self.storage.copy_within(self.start..self.start + self.length, start);
                self.storage[start + self.length..][..slack.min(length - self.length)]
                    .fill(T::ZERO);
            }
            self.start = start;
            self.length = length;
        }
    }

    /// Sets the length, for a caller that overwrites every value.
    pub(crate) fn reuse(&mut self, length: usize) {
        if self.start + length > self.storage.len() {
            *self = Self::zeros(length);
        }
        self.length = length;
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.storage[self.start..][..self.length]
    }
}

impl<T> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.storage[self.start..][..self.length]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lengthened_buffer_keeps_its_values_and_its_alignment() {
        let mut buffer = Aligned::<f32>::default();
        let mut wanted = Vec::new();
        // Other allocations make the buffer move.
        let mut others = Vec::new();
        for length in [3, 4, 21, 22, 100, 101, 5000, 100_000] {
            buffer.lengthen(length);
            wanted.resize(length, 0.0);
            assert_eq!((&buffer[..], buffer.as_ptr().addr() % LINE), (&wanted[..], 0));
            wanted = Vec::from_iter((0..length).map(|at| (at + length) as f32));
            buffer.copy_from_slice(&wanted);
            others.push(vec![1u8; length]);
        }
    }
}
