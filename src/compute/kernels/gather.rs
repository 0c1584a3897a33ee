//! Sliding windows as one gather, from which convolution and pooling are composed on any device.

use candle_core::{Device, Result, Tensor};

use super::constants::constant;
use super::geometry::{Geometry, Sweep};

/// Every window of `input`, as `(output pixels, taps, C)`, with `padding` outside the input.
pub(super) fn windows(input: &Tensor, sweep: &Sweep, padding: f32) -> Result<Tensor> {
    let Sweep { geometry, channels, .. } = *sweep;
    let pixels = input.reshape((sweep.input_pixels(), channels))?;
    if geometry == Geometry::POINT {
        return pixels.unsqueeze(1);
    }
    let sizes =
        [[sweep.batch; 3], sweep.input, geometry.kernel, geometry.stride, geometry.padding, sweep.output];
    let sources = constant(sizes.as_flattened(), input.device(), || sources(sweep))?;
    let padding = Tensor::full(padding, (1, channels), input.device())?.to_dtype(input.dtype())?;
    let windows = Tensor::cat(&[&pixels, &padding], 0)?.index_select(&sources, 0)?;
    windows.reshape((sweep.output_pixels(), geometry.taps(), channels))
}

/// The pixel that each tap of each window reads. One past the last stands for the padding.
fn sources(sweep: &Sweep) -> Result<Tensor> {
    let (taps, outside) = (sweep.geometry.taps(), u32::try_from(sweep.input_pixels())?);
    let mut sources = vec![outside; sweep.output_pixels() * taps];
    for (pixel, window) in sources.chunks_mut(taps).enumerate() {
        sweep.for_each_tap(pixel, |tap, source| {
            window[tap] = source as u32;
        });
    }
    Tensor::new(sources, &Device::Cpu)
}
