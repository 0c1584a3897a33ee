//! Sums, products and copies of whole tensors. Candle's own would start a pool of spinning threads in the
//! host, and cannot be replayed on a GPU.

use candle_core::{D, DType, Result, Tensor};

use super::by_rows::tensor_by_rows;
use super::gpu::{self, fused};
use super::{has_kernel, with_values};

pub(super) fn is_plain(tensors: &[&Tensor]) -> bool {
    tensors.iter().all(|tensor| {
        has_kernel(tensor) && !tensor.track_op() && tensor.elem_count() > 0 && tensor.rank() > 0
    })
}

/// The values of any view, one after another.
pub(crate) fn contiguous(x: &Tensor) -> Result<Tensor> {
    if !x.is_contiguous() && gpu::fuses(&[x]) { fused::combine(x, None) } else { x.contiguous() }
}

pub(super) fn cast(x: &Tensor, dtype: DType) -> Result<Tensor> {
    if x.dtype() != dtype && gpu::fuses(&[x]) { fused::cast(x, dtype) } else { x.to_dtype(dtype) }
}

/// The same values in 32 bits.
pub(crate) fn to_f32(x: &Tensor) -> Result<Tensor> {
    cast(x, DType::F32)
}

/// The sum of two tensors of one shape.
pub(crate) fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if a.shape() == b.shape() && gpu::fuses(&[a, b]) {
        return fused::combine(a, Some(b));
    }
    if !is_plain(&[a, b]) || a.shape() != b.shape() {
        return a + b;
    }
    let (shape, len) = (a.shape().clone(), a.dim(D::Minus1)?);
    with_values([a, b], |[a, b]| {
        tensor_by_rows(
            shape,
            len,
            #[inline(always)]
            |row, sums| {
                for ((sum, a), b) in sums.iter_mut().zip(&a[row * len..]).zip(&b[row * len..]) {
                    *sum = a + b;
                }
            },
        )
    })
}

/// `(R, ...)` with each row times its own of `factors`, `(R)`.
pub(crate) fn scale_rows(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    if !is_plain(&[x, factors]) || factors.dims() != [x.dim(0)?] {
        return x.reshape((x.dim(0)?, ()))?.broadcast_mul(&factors.unsqueeze(1)?)?.reshape(x.shape());
    }
    // On this thread alone, as loading a model must not start a pool.
    with_values([x, factors], |[values, factors]| {
        let mut values = values.to_vec();
        for (row, factor) in values.chunks_mut(x.elem_count() / factors.len()).zip(factors) {
            row.iter_mut().for_each(|value| *value *= factor);
        }
        Tensor::from_vec(values, x.shape(), x.device())
    })
}

/// `(N, H, W, C)` with each sample's channels times its own `factors`, `(N, 1, 1, C)`.
pub(crate) fn scale_channels(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (batch, height, width, channels) = x.dims4()?;
    if !is_plain(&[x, factors]) || factors.dims() != [batch, 1, 1, channels] {
        return x.broadcast_mul(factors);
    }
    with_values([x, factors], |[values, factors]| {
        tensor_by_rows(
            x.shape().clone(),
            width * channels,
            #[inline(always)]
            |row, scaled| {
                let (pixels, factors) = (
                    values[row * scaled.len()..].chunks_exact(channels),
                    &factors[row / height * channels..],
                );
                for (scaled, pixel) in scaled.chunks_exact_mut(channels).zip(pixels) {
                    for ((scaled, value), factor) in scaled.iter_mut().zip(pixel).zip(factors) {
                        *scaled = value * factor;
                    }
                }
            },
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_same_on_gpu, flat, noise};

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn the_gpus_take_any_view() {
        let (x, other) = (noise((3, 7, 11, 5), 0), noise((3, 1, 7, 3), 1));
        let view = |x: &Tensor| x.transpose(1, 2)?.narrow(3, 1, 3);
        let sum = |[x, other]: [&Tensor; 2]| add(&view(x)?, &other.broadcast_as((3, 11, 7, 3))?);
        assert_same_on_gpu([&x, &other], &sum([&x, &other]).unwrap(), sum);
        assert_same_on_gpu([&x], &view(&x).unwrap(), |[x]| {
            to_f32(&cast(&to_f32(&contiguous(&view(x)?)?)?, x.dtype())?)
        });
    }

    #[test]
    fn each_equals_candles_own() {
        let (x, other, gates) = (noise((2, 3, 4, 5), 0), noise((2, 3, 4, 5), 1), noise((2, 1, 1, 5), 2));
        let factors = noise((2, 1, 1, 1), 3);
        assert_eq!(flat(&add(&x, &other).unwrap()), flat(&(&x + &other).unwrap()));
        assert_eq!(flat(&scale_channels(&x, &gates).unwrap()), flat(&x.broadcast_mul(&gates).unwrap()));
        assert_eq!(
            flat(&scale_rows(&x, &factors.flatten_all().unwrap()).unwrap()),
            flat(&x.broadcast_mul(&factors).unwrap())
        );
    }
}
