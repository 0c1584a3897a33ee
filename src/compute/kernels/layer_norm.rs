//! Layer normalisation with no scale or shift. Candle's own silently passes no gradient.

use candle_core::{CpuStorage, CustomOp1, D, Layout, Result, Shape, Tensor};

use super::by_rows::values_by_rows;
use super::gpu::{self, fused};
use super::matrix::{dot, sum};
use super::{has_kernel, values, with_values};

/// PyTorch's.
const EPSILON: f32 = 1e-5;

/// Gives the last axis a mean of 0 and a variance of 1.
pub fn layer_norm(x: &Tensor) -> Result<Tensor> {
    layer_norm_with(x, EPSILON)
}

/// The same with another `epsilon` added to the variance.
pub(crate) fn layer_norm_with(x: &Tensor, epsilon: f32) -> Result<Tensor> {
    let width = x.dim(D::Minus1)?;
    if gpu::fuses(&[x]) {
        return fused::layer_norm(x, epsilon);
    }
    if !has_kernel(x) || width == 0 {
        return composed(x, epsilon);
    }
    x.contiguous()?.apply_op1(LayerNorm { width, epsilon })
}

fn composed(x: &Tensor, epsilon: f32) -> Result<Tensor> {
    let centred = x.broadcast_sub(&x.mean_keepdim(D::Minus1)?)?;
    centred.broadcast_div(&(centred.sqr()?.mean_keepdim(D::Minus1)? + f64::from(epsilon))?.sqrt()?)
}

/// Normalises a row, and returns the factor that it was scaled by.
#[inline(always)]
fn normalise(row: &mut [f32], epsilon: f32) -> f32 {
    let mean = sum(row) / row.len() as f32;
    row.iter_mut().for_each(|value| *value -= mean);
    let scale = (dot(row, row) / row.len() as f32 + epsilon).sqrt().recip();
    row.iter_mut().for_each(|value| *value *= scale);
    scale
}

struct LayerNorm {
    width: usize,
    epsilon: f32,
}

impl CustomOp1 for LayerNorm {
    fn name(&self) -> &'static str {
        "layer-norm"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let input = values(storage, layout)?;
        let output = values_by_rows(
            input.len(),
            self.width,
            #[inline(always)]
            |index, row| {
                row.copy_from_slice(&input[index * self.width..][..self.width]);
                normalise(row, self.epsilon);
            },
        );
        Ok((CpuStorage::F32(output), layout.shape().clone()))
    }

    fn bwd(&self, x: &Tensor, _: &Tensor, gradient: &Tensor) -> Result<Option<Tensor>> {
        let result = with_values([x, gradient], |[x, gradient]| {
            let mut result = x.to_vec();
            for (row, gradient) in result.chunks_exact_mut(self.width).zip(gradient.chunks_exact(self.width))
            {
                let scale = normalise(row, self.epsilon);
                let (mean, along) =
                    (sum(gradient) / self.width as f32, dot(gradient, row) / self.width as f32);
                row.iter_mut()
                    .zip(gradient)
                    .for_each(|(value, gradient)| *value = scale * (gradient - mean - *value * along));
            }
            Ok(result)
        })?;
        Tensor::from_vec(result, x.shape(), x.device()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernels::testing::{assert_same_gradients, assert_same_on_gpu, noise};

    #[test]
    #[ignore = "needs a GPU or a C++ compiler"]
    fn the_gpu_kernel_equals_the_composed_version() {
        let x = noise((2, 9, 37), 1);
        assert_same_on_gpu([&x], &composed(&x, EPSILON).unwrap(), |[x]| layer_norm(x));
    }

    #[test]
    fn kernel_and_gradient_equal_the_composed_version() {
        for width in [3, 16, 37, 192] {
            assert_same_gradients(
                [noise((2, 3, width), 1)],
                |_, [x]| layer_norm(x),
                |[x]| composed(x, EPSILON),
            );
        }
    }
}
