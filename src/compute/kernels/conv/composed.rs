//! Convolution as one gather and one product of plain Candle ops, which also pass its gradients.

use candle_core::{DType, Result, Tensor};

use super::{Filter, Groups};
use crate::kernels::gather;
use crate::kernels::geometry::Sweep;

/// Orders weights like the windows: `(taps * in, out)`, or `(taps, C)` if depthwise.
pub(super) fn arrange(weight: &Tensor, filter: &Filter) -> Result<Tensor> {
    let weight = weight.reshape((filter.outputs, (), filter.geometry.taps()))?;
    weight.permute((2, 1, 0))?.contiguous()?.reshape(((), filter.outputs))
}

pub(super) fn convolve(input: &Tensor, arranged: &Tensor, filter: &Filter, sweep: &Sweep) -> Result<Tensor> {
    let windows = gather::windows(input, sweep, 0.0)?;
    let sums = match filter.groups {
        Groups::Dense => windows.flatten_from(1)?.matmul(arranged)?,
        // Candle sums f16 in f16.
        Groups::Depthwise => {
            windows.broadcast_mul(arranged)?.to_dtype(DType::F32)?.sum(1)?.to_dtype(input.dtype())?
        }
    };
    sums.reshape(sweep.output_shape(filter.outputs))
}
