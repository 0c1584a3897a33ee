//! NEON, on 64-bit Arm.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::{Integers, Simd, Vectorized, Words, arithmetic};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Neon {
    dot_products: bool,
}

impl Neon {
    pub(super) fn detect(dot_products: bool) -> Option<Self> {
        let has_all = is_aarch64_feature_detected!("neon")
            && (!dot_products || is_aarch64_feature_detected!("dotprod"));
        has_all.then_some(Self { dot_products })
    }
}

impl std::fmt::Debug for Neon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.dot_products { "NEON with dot products" } else { "NEON" })
    }
}

impl Simd for Neon {
    type Vector = float32x4_t;
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 4;
    const WORDS: &[Words] = &[Words::Quads, Words::FusedQuads];
    const LOWEST_BYTE: f32 = -128.0;

    fn integers(self) -> Integers {
        Integers { bytes: if self.dot_products { Words::FusedQuads } else { Words::Quads }, halves: None }
    }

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
        to_integers(a) => vreinterpretq_f32_s32(vcvtnq_s32_f32(a));
        to_floats(a) => vcvtq_f32_s32(vreinterpretq_s32_f32(a));
    }

    #[inline(always)]
    unsafe fn add_dots<const WORDS: u8>(
        self,
        sums: float32x4_t,
        left: float32x4_t,
        right: float32x4_t,
    ) -> float32x4_t {
        // SAFETY: `self` proves NEON, and the caller vouches for `sdot`, which touches only its registers.
        unsafe {
            let (mut sums, left, right) =
                (vreinterpretq_s32_f32(sums), vreinterpretq_s8_f32(left), vreinterpretq_s8_f32(right));
            if WORDS == Words::FusedQuads as u8 {
                // Its intrinsic is not yet stable.
                asm!(
                    ".arch_extension dotprod",
                    "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                    inout(vreg) sums,
                    in(vreg) left,
                    in(vreg) right,
                    options(pure, nomem, nostack, preserves_flags),
                );
            } else {
                // Two products fit in 16 bits, as no weight is -128.
                let products = [vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right)];
                sums = vpadalq_s16(sums, vpaddq_s16(products[0], products[1]));
            }
            vreinterpretq_f32_s32(sums)
        }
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
