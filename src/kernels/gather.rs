//! Sliding windows as one gather, from which convolution and pooling are composed on any device.

use candle_core::{Result, Tensor};

use super::geometry::{Sweep, for_each_tap};

/// Every window of `input`, as `(output pixels, taps, C)`, with `padding` outside the input.
pub(super) fn windows(input: &Tensor, sweep: &Sweep, padding: f32) -> Result<Tensor> {
    let Sweep { geometry, channels, .. } = *sweep;
    let pixels = input.reshape((sweep.input_pixels(), channels))?;
    if geometry == super::Geometry::POINT {
        return pixels.unsqueeze(1);
    }

    let outside = u32::try_from(sweep.input_pixels())?;
    let mut sources = vec![outside; sweep.output_pixels() * geometry.taps()];
    for (pixel, window) in sources.chunks_mut(geometry.taps()).enumerate() {
        for_each_tap!(sweep, sweep.output_row(pixel / sweep.output[2]), pixel % sweep.output[2], (tap, source) => {
            window[tap] = source as u32;
        });
    }

    let padding = Tensor::full(padding, (1, channels), input.device())?.to_dtype(input.dtype())?;
    Tensor::cat(&[&pixels, &padding], 0)?.index_select(&Tensor::new(sources, input.device())?, 0)?.reshape((
        sweep.output_pixels(),
        geometry.taps(),
        channels,
    ))
}
