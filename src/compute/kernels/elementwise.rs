//! Sums and products of large tensors. Candle's own would start a pool of spinning threads in the host.

use candle_core::{D, Device, Result, Tensor};

use super::with_values;

fn is_plain(tensors: [&Tensor; 2]) -> bool {
    tensors.iter().all(|tensor| super::has_kernel(tensor) && !tensor.track_op() && tensor.elem_count() > 0)
}

/// A copy of `x` after `change`, which is also given the values of `other`.
fn changed(x: &Tensor, other: &Tensor, change: impl FnOnce(&mut [f32], &[f32])) -> Result<Tensor> {
    with_values([x, other], |[values, other]| {
        let mut values = values.to_vec();
        change(&mut values, other);
        Tensor::from_vec(values, x.shape(), &Device::Cpu)
    })
}

/// The sum of two tensors of one shape.
pub(crate) fn add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    if !is_plain([a, b]) || a.shape() != b.shape() {
        return a + b;
    }
    changed(a, b, |sums, b| sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += b))
}

/// `(R, ...)` with each row times its own of `factors`, `(R)`.
pub(crate) fn scale_rows(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    if !is_plain([x, factors]) || factors.dims() != [x.dim(0)?] {
        return x.reshape((x.dim(0)?, ()))?.broadcast_mul(&factors.unsqueeze(1)?)?.reshape(x.shape());
    }
    changed(x, factors, |values, factors| {
        for (row, factor) in values.chunks_mut(x.elem_count() / factors.len()).zip(factors) {
            row.iter_mut().for_each(|value| *value *= factor);
        }
    })
}

/// `(N, H, W, C)` with each sample's channels times its own `factors`, `(N, 1, 1, C)`.
pub(crate) fn scale_channels(x: &Tensor, factors: &Tensor) -> Result<Tensor> {
    let (batch, channels) = (x.dim(0)?, x.dim(D::Minus1)?);
    if !is_plain([x, factors]) || factors.dims() != [batch, 1, 1, channels] {
        return x.broadcast_mul(factors);
    }
    changed(x, factors, |values, factors| {
        for (sample, factors) in values.chunks_mut(x.elem_count() / batch).zip(factors.chunks(channels)) {
            for pixel in sample.chunks_exact_mut(channels) {
                pixel.iter_mut().zip(factors).for_each(|(value, factor)| *value *= factor);
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{flat, noise};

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
