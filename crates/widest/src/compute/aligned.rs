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
