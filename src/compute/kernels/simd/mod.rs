//! Vector arithmetic, with the instruction set chosen at run time.
//!
//! A value of a [`Simd`] type exists only after its instructions were detected, so holding one
//! proves that they are legal. Kernels are generic over it and marked `#[inline(always)]`: they
//! take on the instruction set of the [`Simd::vectorize`] call that they are inlined into. A closure
//! does not, so keep vector code out of closures.

#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod words;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::fmt;

pub(super) use self::words::{Integers, Words};

/// Code to compile once for each instruction set.
pub(super) trait Vectorized {
    fn run<S: Simd>(self, simd: S);
}

/// Runs plain loops compiled for the best instruction set. The closure, and all that it calls, must be
/// `#[inline(always)]`.
#[inline(always)]
pub(crate) fn vectorized(work: impl FnOnce()) {
    struct Plain<F>(F);
    impl<F: FnOnce()> Vectorized for Plain<F> {
        #[inline(always)]
        fn run<S: Simd>(self, _: S) {
            self.0();
        }
    }
    InstructionSet::best().vectorize(Plain(work));
}

pub(super) trait Simd: Copy {
    type Vector: Copy;
    const LANES: usize;
    /// How many vectors wide a tile of sums can be and still stay in registers.
    const TILE_VECTORS: usize;

    /// The integer [`Words`] that any processor of this family multiplies.
    const WORDS: &[Words];
    /// The least that an input's byte can be. x86 multiplies unsigned bytes by signed ones.
    const LOWEST_BYTE: f32 = 0.0;

    fn vectorize(self, code: impl Vectorized);

    /// Those of [`Simd::WORDS`] that suit this processor.
    fn integers(self) -> Integers {
        Integers { bytes: Words::Pairs, halves: Some(Words::Pairs) }
    }

    fn splat(self, value: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Moves each lane's lowest bits into the place of its exponent.
    fn shift_to_exponent(self, a: Self::Vector) -> Self::Vector;

    /// The nearest 32-bit integers.
    fn to_integers(self, a: Self::Vector) -> Self::Vector;
    fn to_floats(self, integers: Self::Vector) -> Self::Vector;

    /// Adds to each lane's integer the products of that lane's words.
    ///
    /// # Safety
    /// `WORDS` must be one of [`Simd::integers`].
    unsafe fn add_dots<const WORDS: u8>(
        self,
        sums: Self::Vector,
        left: Self::Vector,
        right: Self::Vector,
    ) -> Self::Vector;

    /// Stores integers that fit in 16 bits.
    ///
    /// # Safety
    /// `to` must be writable for `2 * LANES` bytes.
    #[inline(always)]
    unsafe fn store_halves(self, to: *mut u8, integers: Self::Vector) {
        for (index, lane) in self.lanes(integers)[..Self::LANES].iter().enumerate() {
            // SAFETY: the caller vouches for the memory.
            unsafe { to.cast::<u16>().add(index).write_unaligned(lane.to_bits() as u16) };
        }
    }

    /// Stores the low 8 bits of each integer.
    ///
    /// # Safety
    /// `to` must be writable for `LANES` bytes.
    #[inline(always)]
    unsafe fn store_bytes(self, to: *mut u8, integers: Self::Vector) {
        for (index, lane) in self.lanes(integers)[..Self::LANES].iter().enumerate() {
            // SAFETY: the caller vouches for the memory.
            unsafe { to.add(index).write(lane.to_bits() as u8) };
        }
    }

    /// The lanes, and then zeros.
    #[inline(always)]
    fn lanes(self, a: Self::Vector) -> [f32; MAX_LANES] {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: `lanes` holds a whole vector.
        unsafe { self.store(lanes.as_mut_ptr(), a) };
        lanes
    }

    #[inline(always)]
    fn largest(self, a: Self::Vector) -> f32 {
        by_halves::<Self>(self.lanes(a), |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    fn total(self, a: Self::Vector) -> f32 {
        by_halves::<Self>(self.lanes(a), |a, b| a + b)
    }

    /// Asks for a cache line ahead of its use. Any address is allowed.
    #[inline(always)]
    fn prefetch(self, _address: *const f32) {}

    /// # Safety
    /// `from` must be readable for `LANES` values.
    unsafe fn load(self, from: *const f32) -> Self::Vector;

    /// # Safety
    /// `to` must be writable for `LANES` values.
    unsafe fn store(self, to: *mut f32, value: Self::Vector);

    /// Loads `count` lanes and zeroes the rest.
    ///
    /// # Safety
    /// `from` must be readable for `count` values, which is at most `LANES`.
    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, count: usize) -> Self::Vector {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `count` values, and `lanes` holds a whole vector.
        unsafe {
            if count == Self::LANES {
                return self.load(from);
            }
            from.copy_to_nonoverlapping(lanes.as_mut_ptr(), count);
            self.load(lanes.as_ptr())
        }
    }

    /// Stores the first `count` lanes.
    ///
    /// # Safety
    /// `to` must be writable for `count` values, which is at most `LANES`.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, value: Self::Vector, count: usize) {
        let mut lanes = [0.0; MAX_LANES];
        // SAFETY: the caller vouches for `count` values, and `lanes` holds a whole vector.
        unsafe {
            if count == Self::LANES {
                return self.store(to, value);
            }
            self.store(lanes.as_mut_ptr(), value);
            to.copy_from_nonoverlapping(lanes.as_ptr(), count);
        }
    }

    /// Two factors of `e^(sign * x)`, to about two units in the last place, with `x` clamped to the normal range.
    #[inline(always)]
    fn exp_factors(self, sign: f32, x: Self::Vector) -> [Self::Vector; 2] {
        // Adding this rounds to an integer, and leaves its biased exponent in the lowest bits.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
        // The polynomial whose greatest relative error, 9e-8, is least. The highest power is first.
        const SERIES: [f32; 6] = [0.008_290_229, 0.041_898_392, 0.166_676_4, 0.499_991_45, 0.999_999_7, 1.0];

        let x = self.min(self.splat(80.0), self.max(self.splat(-80.0), x));
        let rounded = self.mul_add(x, self.splat(sign * std::f32::consts::LOG2_E), self.splat(ROUNDER));
        let power = self.sub(rounded, self.splat(ROUNDER));
        let rest = self.mul_add(power, self.splat(-sign * LN_2_HIGH), x);
        let rest = self.mul_add(power, self.splat(-sign * LN_2_LOW), rest);
        let mut series = self.splat(sign * SERIES[0]);
        for (index, coefficient) in SERIES.into_iter().enumerate().skip(1) {
            series = self.mul_add(series, rest, self.splat(coefficient * [sign, 1.0][index % 2]));
        }
        [series, self.shift_to_exponent(rounded)]
    }

    #[inline(always)]
    fn exp(self, x: Self::Vector) -> Self::Vector {
        let [series, power] = self.exp_factors(1.0, x);
        self.mul(series, power)
    }

    /// `factor * sigmoid(x)`
    #[inline(always)]
    fn times_sigmoid(self, factor: Self::Vector, x: Self::Vector) -> Self::Vector {
        let [series, power] = self.exp_factors(-1.0, x);
        self.div(factor, self.mul_add(series, power, self.splat(1.0)))
    }

    #[inline(always)]
    fn sigmoid(self, x: Self::Vector) -> Self::Vector {
        self.times_sigmoid(self.splat(1.0), x)
    }
}

pub(super) const MAX_LANES: usize = 16;

/// Folds a vector's lanes in the order that compiles to shuffles.
#[inline(always)]
fn by_halves<S: Simd>(mut lanes: [f32; MAX_LANES], fold: impl Fn(f32, f32) -> f32) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half * usize::from(half < S::LANES) {
            lanes[lane] = fold(lanes[lane], lanes[lane + half]);
        }
    }
    lanes[0]
}

/// A set of vector instructions that this CPU is known to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InstructionSet(Detected);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Detected {
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon),
    Portable(portable::Portable),
}

macro_rules! with_simd {
    ($set:expr, $simd:ident => $body:expr) => {
        match $set.0 {
            #[cfg(target_arch = "x86_64")]
            Detected::Avx512($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            Detected::Avx2($simd) => $body,
            #[cfg(target_arch = "aarch64")]
            Detected::Neon($simd) => $body,
            Detected::Portable($simd) => $body,
        }
    };
}

impl InstructionSet {
    /// Every set that this CPU can run, the fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        [
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect(true).map(Detected::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Avx512::detect(false).map(Detected::Avx512),
            #[cfg(target_arch = "x86_64")]
            x86::Avx2::detect().map(Detected::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect(true).map(Detected::Neon),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect(false).map(Detected::Neon),
            Some(Detected::Portable(portable::Portable)),
        ]
        .into_iter()
        .flatten()
        .map(Self)
    }

    /// The fastest set that this CPU can run.
    pub fn best() -> Self {
        let portable = Self(Detected::Portable(portable::Portable));
        Self::available().next().unwrap_or(portable)
    }

    pub(super) fn vectorize(self, code: impl Vectorized) {
        with_simd!(self, simd => simd.vectorize(code))
    }

    pub(super) fn lanes(self) -> usize {
        with_simd!(self, simd => sizes(simd).0)
    }

    pub(super) fn integers(self) -> Integers {
        with_simd!(self, simd => simd.integers())
    }

    pub(super) fn lowest_byte(self) -> f32 {
        with_simd!(self, simd => sizes(simd).2)
    }

    /// The width of a tile of sums, in values.
    pub(super) fn tile_width(self) -> usize {
        with_simd!(self, simd => sizes(simd).1)
    }
}

fn sizes<S: Simd>(_: S) -> (usize, usize, f32) {
    (S::LANES, S::LANES * S::TILE_VECTORS, S::LOWEST_BYTE)
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        with_simd!(self, simd => write!(f, "{simd:?}"))
    }
}

/// Writes the methods of [`Simd`] that are one expression of intrinsics.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! arithmetic {
    ($($name:ident($($operand:ident),*) => $intrinsics:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($operand: Self::Vector),*) -> Self::Vector {
            // SAFETY: `self` exists only where these instructions were detected.
            unsafe { $intrinsics }
        }
    )*};
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use arithmetic;
