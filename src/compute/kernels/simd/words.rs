//! What the 32 bits of a lane hold in a matrix product. Integers travel in the vectors of floats, as their bits.

/// A fused kind has an instruction of its own, which only some processors of a family have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[expect(dead_code, reason = "no family has them all")]
pub enum Words {
    Floats,
    /// Two 16-bit integers.
    Pairs,
    FusedPairs,
    /// Four 8-bit integers.
    Quads,
    FusedQuads,
}

impl Words {
    /// How many values each holds.
    pub const fn values(self) -> usize {
        [1, 2, 2, 4, 4][self as usize]
    }

    /// One word of these integers, the first lowest.
    #[inline(always)]
    pub fn join(self, integer: impl Fn(usize) -> i32) -> f32 {
        let bits = 32 / self.values();
        let field = |index: usize| (integer(index) as u32 & u32::MAX >> (32 - bits)) << (index * bits);
        f32::from_bits((0..self.values()).map(field).sum())
    }
}

/// The integers that an instruction set multiplies fastest.
#[derive(Clone, Copy, Debug)]
pub struct Integers {
    /// For values of 8 bits.
    pub bytes: Words,
    /// For values of 16 bits, if that beats floats.
    pub halves: Option<Words>,
}
