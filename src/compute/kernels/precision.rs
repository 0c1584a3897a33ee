//! The precision that convolutions are worked out in.

use std::fmt;

use candle_core::{DType, Result, Tensor};

/// Gradients are this much larger while they are in f16, where small ones would round to zero.
const GRADIENT_SCALE: f64 = 256.0;

/// The precision of convolutions and of the maps between them.
///
/// Inputs, outputs, linear and recurrent layers, and weights that are being trained are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Precision {
    /// 32 bits.
    #[default]
    F32,
    /// 16 bits, for GPUs. A CPU can do it too, but much more slowly than f32.
    F16,
    /// On the CPU, the products of the larger convolutions are of 8-bit integers, or of 16-bit ones in
    /// Winograd's method. Everything else, training included, is as in [`Precision::F32`].
    Int8,
}

impl Precision {
    pub(crate) fn dtype(self) -> DType {
        if self == Self::F16 { DType::F16 } else { DType::F32 }
    }

    /// A product of two f32 tensors, worked out in this precision, that passes gradients to both.
    pub(crate) fn product(
        self,
        [left, right]: [&Tensor; 2],
        multiply: impl FnOnce(&Tensor, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        if self != Self::F16 {
            return multiply(left, right);
        }
        let narrow = |x| with_gradient_times(x, GRADIENT_SCALE.recip())?.to_dtype(self.dtype());
        with_gradient_times(&multiply(&narrow(left)?, &narrow(right)?)?.to_dtype(DType::F32)?, GRADIENT_SCALE)
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["f32", "f16", "int8"][*self as usize])
    }
}

/// The same values, through which a gradient is scaled.
fn with_gradient_times(x: &Tensor, factor: f64) -> Result<Tensor> {
    x.detach() + ((x - x.detach())? * factor)?
}

#[cfg(test)]
mod tests {
    use candle_core::Var;

    use super::*;
    use crate::kernels::testing::{assert_close, noise};

    #[test]
    fn gradients_that_f16_cannot_hold_survive_a_product_in_it() {
        let [left, right] = [1, 2].map(|seed| Var::from_tensor(&noise((8, 8), seed)).unwrap());
        let [actual, expected] = [Precision::F16, Precision::F32].map(|precision| {
            let product = precision.product([&left, &right], |a, b| a.matmul(b)).unwrap();
            let gradients = (&product * 2e-8).unwrap().sum_all().unwrap().backward().unwrap();
            [product, (gradients.get(&right).unwrap() / 2e-8).unwrap()]
        });
        assert_close(&actual[0], &expected[0], 2e-3);
        assert_close(&actual[1], &expected[1], 1e-2);
    }
}
