//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;

use super::{Simd, Vectorized, arithmetic};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Neon(());

impl Neon {
    pub(super) fn detect() -> Option<Self> {
        std::arch::is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl std::fmt::Debug for Neon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("NEON")
    }
}

impl Simd for Neon {
    type Vector = float32x4_t;
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn vectorize(self, code: impl Vectorized) {
        #[target_feature(enable = "neon")]
        fn run(simd: Neon, code: impl Vectorized) {
            code.run(simd);
        }
        // SAFETY: `self` proves NEON.
        unsafe { run(self, code) }
    }

    arithmetic! {
        add(a, b) => vaddq_f32(a, b);
        sub(a, b) => vsubq_f32(a, b);
        mul(a, b) => vmulq_f32(a, b);
        div(a, b) => vdivq_f32(a, b);
        min(a, b) => vminq_f32(a, b);
        max(a, b) => vmaxq_f32(a, b);
        mul_add(a, b, c) => vfmaq_f32(c, a, b);
        shift_to_exponent(a) => vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
    }

    #[inline(always)]
    fn splat(self, value: f32) -> float32x4_t {
        // SAFETY: `self` proves NEON.
        unsafe { vdupq_n_f32(value) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> float32x4_t {
        // SAFETY: the caller vouches for the memory.
        unsafe { vld1q_f32(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, value: float32x4_t) {
        // SAFETY: the caller vouches for the memory.
        unsafe { vst1q_f32(to, value) }
    }
}
