//! Plain arrays, which the compiler vectorises with whatever the target always has.

use std::array::from_fn;

use super::{Simd, Vectorized, Words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Portable;

macro_rules! lane_by_lane {
    ($($name:ident($($operand:ident),*) => $lane:expr;)*) => {$(
        #[inline(always)]
        fn $name(self, $($operand: [f32; 4]),*) -> [f32; 4] {
            from_fn(|lane| {
                $(let $operand = $operand[lane];)*
                $lane
            })
        }
    )*};
}

impl Simd for Portable {
    type Vector = [f32; 4];
    const LANES: usize = 4;
    const TILE_VECTORS: usize = 2;
    const WORDS: &[Words] = &[Words::Pairs];

    #[inline(never)]
    fn vectorize(self, code: impl Vectorized) {
        code.run(self);
    }

    lane_by_lane! {
        add(a, b) => a + b;
        sub(a, b) => a - b;
        mul(a, b) => a * b;
        div(a, b) => a / b;
        min(a, b) => if a < b { a } else { b };
        max(a, b) => if a > b { a } else { b };
        mul_add(a, b, c) => a * b + c;
        shift_to_exponent(a) => f32::from_bits(a.to_bits() << 23);
        to_integers(a) => f32::from_bits(a.round_ties_even() as i32 as u32);
        to_floats(a) => a.to_bits() as i32 as f32;
    }

    #[inline(always)]
    unsafe fn add_dots<const WORDS: u8>(self, sums: [f32; 4], left: [f32; 4], right: [f32; 4]) -> [f32; 4] {
        from_fn(|lane| {
            let [sum, left, right] = [sums, left, right].map(|words| words[lane].to_bits() as i32);
            let (low, high) =
                (i32::from(left as i16) * i32::from(right as i16), (left >> 16) * (right >> 16));
            f32::from_bits(sum.wrapping_add(low).wrapping_add(high) as u32)
        })
    }

    #[inline(always)]
    fn splat(self, value: f32) -> [f32; 4] {
        [value; 4]
    }

    #[inline(always)]
    unsafe fn load(self, from: *const f32) -> [f32; 4] {
        // SAFETY: the caller vouches for the memory, and an array is aligned like its items.
        unsafe { from.cast::<[f32; 4]>().read() }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32, value: [f32; 4]) {
        // SAFETY: the caller vouches for the memory, and an array is aligned like its items.
        unsafe { to.cast::<[f32; 4]>().write(value) }
    }
}
