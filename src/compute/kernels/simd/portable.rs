//! Plain arrays, which the compiler vectorises with whatever the target always has.

use std::array::from_fn;

use super::{Simd, Vectorized};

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
