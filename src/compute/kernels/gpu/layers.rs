//! The kernels of `kernels.cu`, which serve inference between the vendor's products.

use std::sync::OnceLock;

use candle_core::{D, Result, Shape, Tensor};

use super::launch::{Kernel, Sizes, Source, launch};
use crate::kernels::Fusion;
use crate::kernels::geometry::{Geometry, Sweep};

/// The bytes that `wide_patches` moves at a time.
const WIDE: usize = 16;

fn kernel(name: &'static str) -> Kernel {
    Kernel(Source::Layers, name)
}

/// A whole depthwise convolution, whose `weight` is `(taps, C)`.
pub fn depthwise(
    [input, weight, bias]: [&Tensor; 3],
    residual: Option<&Tensor>,
    sweep: &Sweep,
    fusion: Fusion,
) -> Result<Tensor> {
    let (channels, shape) = (sweep.channels, sweep.output_shape(sweep.channels));
    assert_eq!(input.elem_count(), sweep.input_pixels() * channels);
    assert_eq!((weight.dims2()?, bias.dims1()?), ((sweep.geometry.taps(), channels), channels));
    assert!(residual.is_none_or(|residual| residual.shape() == &shape));
    let sizes = Sizes::of(sweep, channels).then(fusion, residual.is_some());
    // SAFETY: every length is checked above.
    unsafe { launch(kernel("depthwise"), [input, bias, residual.unwrap_or(bias), weight], shape, sizes) }
}

/// A bare dense convolution, whose `weight` is `(taps * in, out)`. cuDNN keeps its own form of that in `by_output`.
#[cfg_attr(not(feature = "cudnn"), expect(unused_variables))]
pub fn dense_sums(
    input: &Tensor,
    weight: &Tensor,
    by_output: &OnceLock<Tensor>,
    sweep: &Sweep,
) -> Result<Tensor> {
    #[cfg(feature = "cudnn")]
    if super::cudnn::takes(input, sweep) {
        let transposed = by_output.get().map_or_else(|| weight.t()?.contiguous(), |kept| Ok(kept.clone()))?;
        return super::cudnn::sums(input, by_output.get_or_init(|| transposed), sweep);
    }
    patches(input, sweep)?.matmul(weight)?.reshape(sweep.output_shape(weight.dim(1)?))
}

/// Adds the bias and the residual, and applies the activation.
pub fn finish(sums: &Tensor, bias: &Tensor, residual: Option<&Tensor>, fusion: Fusion) -> Result<Tensor> {
    assert_eq!(sums.dim(D::Minus1)?, bias.dims1()?);
    assert!(residual.is_none_or(|residual| residual.shape() == sums.shape()));
    let sizes = Sizes::over(sums.elem_count(), bias.elem_count()).then(fusion, residual.is_some());
    // SAFETY: every length is checked above.
    unsafe {
        launch(kernel("finish"), [sums, bias, residual.unwrap_or(bias), bias], sums.shape().clone(), sizes)
    }
}

/// `(output pixels, taps * C)`
pub(super) fn patches(input: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    assert_eq!(input.elem_count(), sweep.input_pixels() * sweep.channels);
    let (input, taps) = (&input.contiguous()?, sweep.geometry.taps());
    let shape = Shape::from((sweep.output_pixels(), taps * sweep.channels));
    if sweep.geometry == Geometry::POINT {
        return input.reshape(shape);
    }
    let wide = WIDE / input.dtype().size_in_bytes();
    let is_aligned =
        sweep.channels.is_multiple_of(wide) && input.layout().start_offset().is_multiple_of(wide);
    let (name, unit) = if is_aligned { ("wide_patches", wide) } else { ("patches", 1) };
    let sizes =
        Sizes { threads: (shape.elem_count() / unit) as u32, ..Sizes::of(sweep, sweep.channels / unit) };
    // SAFETY: the input is the sweep's, and there is a thread for each unit of the output.
    unsafe { launch(kernel(name), [input; 4], shape, sizes) }
}

pub fn max_pool(input: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    assert_eq!(input.elem_count(), sweep.input_pixels() * sweep.channels);
    // SAFETY: the sweep is the input's.
    unsafe {
        launch(
            kernel("max_pool"),
            [input; 4],
            sweep.output_shape(sweep.channels),
            Sizes::of(sweep, sweep.channels),
        )
    }
}

/// The batch, the steps, and sizes with a thread for each unit of each sample.
pub(super) fn gru_sizes([gates, weight, bias]: [&Tensor; 3]) -> Result<(usize, usize, Sizes)> {
    let ((batch, steps, _), width) = (gates.dims3()?, weight.dim(1)?);
    assert_eq!([gates.dim(2)?, weight.dims2()?.0, bias.dims1()?], [3 * width; 3]);
    let mut sizes = Sizes::over(batch * width, width);
    sizes.axes[0][0] = steps as u32;
    Ok((batch, steps, sizes))
}

/// One kernel a step, where the composed version has a dozen.
pub fn gru(inputs @ [gates, weight, bias]: [&Tensor; 3]) -> Result<Tensor> {
    let ((batch, steps, sizes), width) = (gru_sizes(inputs)?, weight.dim(1)?);
    let mut states = vec![Tensor::zeros((batch, 1, width), gates.dtype(), gates.device())?];
    for step in 0..steps {
        let (inputs, sizes) = ([gates, weight, bias, &states[step]], Sizes { step: step as u32, ..sizes });
        // SAFETY: `gru_sizes` checked every length.
        states.push(unsafe { launch(kernel("gru_step"), inputs, (batch, 1, width).into(), sizes) }?);
    }
    Tensor::cat(&states[1..], 1)
}
