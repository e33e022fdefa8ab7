//! Asking for memory ahead of its use, where the processor cannot foresee the order.

pub(crate) const LINE: usize = 64;

/// Any address will do.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch_at<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
}

/// Asks for `lines` cache lines from the start of `values` on, whatever its length.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T], lines: usize) {
    for line in 0..lines {
        prefetch_at(values.as_ptr().wrapping_byte_add(line * LINE));
    }
}
