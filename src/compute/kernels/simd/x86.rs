//! AVX-512 and AVX2.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Integers, Simd, Vectorized, Words, arithmetic};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Avx512 {
    vnni: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Avx2(());

impl Avx512 {
    pub(super) fn detect(vnni: bool) -> Option<Self> {
        let has_all =
            is_x86_feature_detected!("avx512bw") && (!vnni || is_x86_feature_detected!("avx512vnni"));
        has_all.then_some(Self { vnni })
    }

    /// In assembly, so that the kernels need not be compiled a second time for VNNI.
    ///
    /// # Safety
    /// The processor must have VNNI.
    #[inline]
    #[target_feature(enable = "avx512bw")]
    unsafe fn add_fused<const WORDS: u8>(mut sums: __m512, left: __m512, right: __m512) -> __m512 {
        macro_rules! with {
            ($instruction:literal) => {
                // SAFETY: the caller vouches for the instruction, which touches only its registers.
                unsafe {
                    asm!($instruction, inout(zmm_reg) sums, in(zmm_reg) left, in(zmm_reg) right, options(pure, nomem, nostack, preserves_flags))
                }
            };
        }
        if WORDS == Words::FusedQuads as u8 {
            with!("vpdpbusd {}, {}, {}")
        } else {
            with!("vpdpwssd {}, {}, {}")
        }
        sums
    }

    #[inline(always)]
    fn mask(count: usize) -> __mmask16 {
        ((1u32 << count) - 1) as __mmask16
    }
}

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(Self(()))
    }

    #[inline(always)]
    fn mask(self, count: usize) -> __m256i {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as i32), lanes)
        }
    }
}

impl std::fmt::Debug for Avx512 {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if self.vnni { "AVX-512 VNNI" } else { "AVX-512" })
    }
}

impl std::fmt::Debug for Avx2 {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("AVX2")
    }
}

impl Simd for Avx512 {
    type Vector = __m512;
    const LANES: usize = 16;
    const TILE_VECTORS: usize = 4;
    const WORDS: &[Words] = &[Words::Pairs, Words::FusedPairs, Words::FusedQuads];

    fn integers(self) -> Integers {
        let [bytes, halves] =
            if self.vnni { [Words::FusedQuads, Words::FusedPairs] } else { [Words::Pairs; 2] };
        Integers { bytes, halves: Some(halves) }
    }

    #[inline(always)]
    fn vectorize(self, code: impl Vectorized) {
        #[target_feature(enable = "avx512bw")]
        fn run(simd: Avx512, code: impl Vectorized) {
            code.run(simd);
        }
        // SAFETY: `self` proves AVX-512.
        unsafe { run(self, code) }
    }

    arithmetic! {
        add(a, b) => _mm512_add_ps(a, b);
        sub(a, b) => _mm512_sub_ps(a, b);
        mul(a, b) => _mm512_mul_ps(a, b);
        div(a, b) => _mm512_div_ps(a, b);
        min(a, b) => _mm512_min_ps(a, b);
        max(a, b) => _mm512_max_ps(a, b);
        mul_add(a, b, c) => _mm512_fmadd_ps(a, b, c);
        shift_to_exponent(a) => _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a)));
        to_integers(a) => _mm512_castsi512_ps(_mm512_cvtps_epi32(a));
        to_floats(a) => _mm512_cvtepi32_ps(_mm512_castps_si512(a));
    }

    #[inline(always)]
    unsafe fn add_dots<const WORDS: u8>(self, sums: __m512, left: __m512, right: __m512) -> __m512 {
        // SAFETY: `self` proves AVX-512, and the caller vouches for VNNI.
        unsafe {
            if WORDS != Words::Pairs as u8 {
                return Self::add_fused::<WORDS>(sums, left, right);
            }
            let dots = _mm512_madd_epi16(_mm512_castps_si512(left), _mm512_castps_si512(right));
            _mm512_castsi512_ps(_mm512_add_epi32(_mm512_castps_si512(sums), dots))
        }
    }

    #[inline(always)]
    unsafe fn store_halves(self, to: *mut u8, integers: __m512) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(_mm512_castps_si512(integers))) }
    }

    #[inline(always)]
    unsafe fn store_bytes(self, to: *mut u8, integers: __m512) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(_mm512_castps_si512(integers))) }
    }

    #[inline(always)]
    fn largest(self, a: __m512) -> f32 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_reduce_max_ps(a) }
    }

    #[inline(always)]
    fn total(self, a: __m512) -> f32 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_reduce_add_ps(a) }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m512 {
        // SAFETY: `self` proves AVX-512.
        unsafe { _mm512_set1_ps(value) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        // SAFETY: a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> __m512 {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm512_loadu_ps(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, value: __m512) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm512_storeu_ps(to, value) }
    }

    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, count: usize) -> __m512 {
        // SAFETY: masked lanes are not touched, and the caller vouches for the rest.
        unsafe { _mm512_maskz_loadu_ps(Self::mask(count), from) }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, value: __m512, count: usize) {
        // SAFETY: masked lanes are not touched, and the caller vouches for the rest.
        unsafe { _mm512_mask_storeu_ps(to, Self::mask(count), value) }
    }
}

impl Simd for Avx2 {
    type Vector = __m256;
    const LANES: usize = 8;
    const TILE_VECTORS: usize = 2;
    // Its products of bytes saturate, and take as many instructions as those of pairs.
    const WORDS: &[Words] = &[Words::Pairs];

    #[inline(always)]
    fn vectorize(self, code: impl Vectorized) {
        #[target_feature(enable = "avx2,fma")]
        fn run(simd: Avx2, code: impl Vectorized) {
            code.run(simd);
        }
        // SAFETY: `self` proves AVX2 and FMA.
        unsafe { run(self, code) }
    }

    arithmetic! {
        add(a, b) => _mm256_add_ps(a, b);
        sub(a, b) => _mm256_sub_ps(a, b);
        mul(a, b) => _mm256_mul_ps(a, b);
        div(a, b) => _mm256_div_ps(a, b);
        min(a, b) => _mm256_min_ps(a, b);
        max(a, b) => _mm256_max_ps(a, b);
        mul_add(a, b, c) => _mm256_fmadd_ps(a, b, c);
        shift_to_exponent(a) => _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a)));
        to_integers(a) => _mm256_castsi256_ps(_mm256_cvtps_epi32(a));
        to_floats(a) => _mm256_cvtepi32_ps(_mm256_castps_si256(a));
    }

    #[inline(always)]
    unsafe fn add_dots<const WORDS: u8>(self, sums: __m256, left: __m256, right: __m256) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe {
            let dots = _mm256_madd_epi16(_mm256_castps_si256(left), _mm256_castps_si256(right));
            _mm256_castsi256_ps(_mm256_add_epi32(_mm256_castps_si256(sums), dots))
        }
    }

    #[inline(always)]
    unsafe fn store_halves(self, to: *mut u8, integers: __m256) {
        // SAFETY: the caller vouches for the memory.
        unsafe {
            let integers = _mm256_castps_si256(integers);
            let halves =
                _mm_packs_epi32(_mm256_castsi256_si128(integers), _mm256_extracti128_si256::<1>(integers));
            _mm_storeu_si128(to.cast(), halves);
        }
    }

    #[inline(always)]
    fn splat(self, value: f32) -> __m256 {
        // SAFETY: `self` proves AVX2.
        unsafe { _mm256_set1_ps(value) }
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        // SAFETY: a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> __m256 {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm256_loadu_ps(from) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, value: __m256) {
        // SAFETY: the caller vouches for the memory.
        unsafe { _mm256_storeu_ps(to, value) }
    }

    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, count: usize) -> __m256 {
        // SAFETY: masked lanes are not touched, and the caller vouches for the rest.
        unsafe {
            match count {
                Self::LANES => self.load(from),
                _ => _mm256_maskload_ps(from, self.mask(count)),
            }
        }
    }

    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, value: __m256, count: usize) {
        // SAFETY: masked lanes are not touched, and the caller vouches for the rest.
        unsafe {
            // A masked store is microcoded on AMD, so whole vectors avoid it.
            match count {
                Self::LANES => self.store(to, value),
                _ => _mm256_maskstore_ps(to, self.mask(count), value),
            }
        }
    }
}
