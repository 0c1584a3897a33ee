//! From floats to 256 levels that span their range.

use crate::kernels::matrix::Lanes;
use crate::kernels::simd::{MAX_LANES, Simd, Words};

/// A value is `(integer - zero) * step`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scale {
    pub step: f32,
    pub zero: f32,
}

impl Scale {
    /// Zero is a level, so that padding is exact. One level is spare for rounding to it.
    #[inline(always)]
    pub(super) fn of([low, high]: [f32; 2], lowest: f32) -> Self {
        let step = (high - low + f32::MIN_POSITIVE.sqrt()) / 254.0;
        let below = -low / step;
        Self { step, zero: lowest + (below as i32 + i32::from(below > 0.0)) as f32 }
    }

    /// Writes the values as `words`, and returns where they end.
    ///
    /// # Safety
    /// `to` must have room for them, which only this thread may write.
    #[inline(always)]
    pub(super) unsafe fn narrow<S: Simd>(
        self,
        simd: S,
        values: &[f32],
        words: Words,
        to: *mut u8,
    ) -> *mut u8 {
        let (inverse, zero) = (simd.splat(self.step.recip()), simd.splat(self.zero));
        let (size, whole) = (4 / words.values(), values.len() - values.len() % S::LANES);
        macro_rules! store {
            ($to:expr, $values:expr) => {
                let integers = simd.to_integers(simd.mul_add($values, inverse, zero));
                if size == 1 { simd.store_bytes($to, integers) } else { simd.store_halves($to, integers) }
            };
        }
        // SAFETY: the caller vouches for the room, and a part of a vector goes by way of `last`.
        unsafe {
            for (index, vector) in values.chunks_exact(S::LANES).enumerate() {
                store!(to.add(index * S::LANES * size), simd.load(vector.as_ptr()));
            }
            if whole < values.len() {
                let mut last = [0; 2 * MAX_LANES];
                store!(last.as_mut_ptr(), values.lanes_at(simd, whole));
                to.add(whole * size).copy_from_nonoverlapping(last.as_ptr(), (values.len() - whole) * size);
            }
            to.add(values.len() * size)
        }
    }
}

/// The lowest and highest values so far in each lane, with zero between them.
pub(super) struct Range<S: Simd> {
    low: S::Vector,
    high: S::Vector,
    /// Not finite if any value was not.
    total: S::Vector,
}

impl<S: Simd> Range<S> {
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { low: simd.splat(0.0), high: simd.splat(0.0), total: simd.splat(0.0) }
    }

    #[inline(always)]
    fn add_vector(&mut self, simd: S, value: S::Vector) {
        (self.low, self.high) = (simd.min(self.low, value), simd.max(self.high, value));
        self.total = simd.add(self.total, value);
    }

    #[inline(always)]
    pub(super) fn add(&mut self, simd: S, values: &[f32]) {
        let vectors = values.chunks_exact(S::LANES);
        if !vectors.remainder().is_empty() {
            self.add_vector(simd, vectors.remainder().lanes_at(simd, 0));
        }
        for vector in vectors {
            // SAFETY: the chunk is a vector long.
            self.add_vector(simd, unsafe { simd.load(vector.as_ptr()) });
        }
    }

    /// Over all the lanes. The highest is NaN if any value was not finite.
    #[inline(always)]
    pub(super) fn ends(self, simd: S) -> [f32; 2] {
        let low = -simd.largest(simd.sub(simd.splat(0.0), self.low));
        [low, simd.largest(self.high) + 0.0 * simd.total(self.total)]
    }
}
