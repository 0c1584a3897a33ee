//! Kernels for CUDA and Metal, from one source that each compiles when it is first needed.
//!
//! They serve inference. Whatever tracks gradients is composed.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(all(test, unix))]
mod emulated;
#[cfg(feature = "metal")]
mod metal;

use candle_core::{DType, Device, Result, Shape, Tensor, bail};

use super::geometry::{Geometry, Sweep};
use super::{Activation, Fusion, Groups, Path, Residual};

#[cfg(any(feature = "cuda", feature = "metal", all(test, unix)))]
const SOURCE: &str = include_str!("kernels.cu");
/// The bytes that `wide_patches` moves at a time.
const WIDE: usize = 16;

/// As in `kernels.cu`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Sizes {
    threads: u32,
    channels: u32,
    /// Of the input, the output, the window, the stride and the padding.
    axes: [[u32; 3]; 5],
    activation: u32,
    residual: u32,
    step: u32,
    slope: f32,
}

impl Sizes {
    /// A thread for each of these channels of each output pixel. [`launch`] checks that they fit.
    fn of(sweep: &Sweep, channels: usize) -> Self {
        let Geometry { kernel, stride, padding } = sweep.geometry;
        Self {
            threads: (sweep.output_pixels() * channels) as u32,
            channels: channels as u32,
            axes: [sweep.input, sweep.output, kernel, stride, padding].map(|axes| axes.map(|len| len as u32)),
            ..Self::default()
        }
    }

    fn then(self, fusion: Fusion, has_residual: bool) -> Self {
        let (activation, slope) = match fusion.activation {
            Activation::Identity => (0, 0.0),
            Activation::Relu => (1, 0.0),
            Activation::Relu6 => (2, 0.0),
            Activation::LeakyRelu(slope) => (3, slope),
            Activation::Silu => (4, 0.0),
            Activation::Gelu => (5, 0.0),
        };
        let order = if fusion.residual == Residual::BeforeActivation { 1 } else { 2 };
        Self { activation, slope, residual: order * u32::from(has_residual), ..self }
    }
}

/// Whether the GPU kernels are to take these tensors.
pub(super) fn takes(tensors: &[&Tensor]) -> bool {
    Path::current() == Path::Kernels
        && tensors.iter().all(|tensor| !tensor.device().is_cpu() && !tensor.track_op())
}

/// The same device, in a form that several threads can use.
///
/// `Device::new_cuda` gives each thread a stream of its own, and nothing orders one after another.
pub fn shared_between_threads(device: &Device) -> Result<Device> {
    match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(device) => cuda::with_one_stream(device),
        other => Ok(other.clone()),
    }
}

/// Runs a kernel into a new tensor.
///
/// # Safety
/// With these `sizes`, the kernel must stay inside the `inputs` and write all of `shape`.
unsafe fn launch(kernel: &'static str, inputs: [&Tensor; 4], shape: Shape, sizes: Sizes) -> Result<Tensor> {
    let (dtype, device) = (inputs[0].dtype(), inputs[0].device());
    let is_like_first = |input: &&Tensor| input.dtype() == dtype && input.device().same_device(device);
    if !matches!(dtype, DType::F32 | DType::F16) || !inputs.iter().all(is_like_first) {
        bail!("{kernel} needs tensors of f32 or of f16 on one device, and got {inputs:?}");
    }
    let most = inputs.iter().map(|input| input.elem_count()).fold(shape.elem_count(), usize::max);
    if most > i32::MAX as usize {
        bail!("{kernel} got a tensor of {most} values, over the limit of {}", i32::MAX);
    }
    let [a, b, c, d] = inputs.map(Tensor::contiguous);
    let backend: unsafe fn(&'static str, [Tensor; 4], Shape, Sizes) -> Result<Tensor> = match device {
        #[cfg(feature = "cuda")]
        Device::Cuda(_) => cuda::launch,
        #[cfg(feature = "metal")]
        Device::Metal(_) => metal::launch,
        #[cfg(all(test, unix))]
        Device::Cpu => emulated::launch,
        _ => |kernel, _, _, _| bail!("this build has no {kernel} for the device"),
    };
    // SAFETY: the tensors are contiguous and alike, and the caller vouches for the sizes.
    unsafe { backend(kernel, [a?, b?, c?, d?], shape, sizes) }
}

/// A dense convolution is a gather, a product and a pass over the sums. A depthwise one is one kernel.
///
/// `weight` is `(taps * in, out)`, or `(taps, C)` if depthwise.
pub(super) fn convolve(
    [input, weight, bias]: [&Tensor; 3],
    residual: Option<&Tensor>,
    sweep: &Sweep,
    groups: Groups,
    fusion: Fusion,
) -> Result<Tensor> {
    let (outputs, taps) = (bias.dims1()?, sweep.geometry.taps());
    let (shape, sizes) =
        (sweep.output_shape(outputs), Sizes::of(sweep, outputs).then(fusion, residual.is_some()));
    assert_eq!(input.elem_count(), sweep.input_pixels() * sweep.channels);
    assert!(residual.is_none_or(|residual| residual.shape() == &shape));
    let residual = residual.unwrap_or(bias);
    if groups == Groups::Depthwise {
        assert_eq!((weight.dims(), outputs), (&[taps, outputs][..], sweep.channels));
        // SAFETY: every length is checked above.
        return unsafe { launch("depthwise", [input, bias, residual, weight], shape, sizes) };
    }
    let sums = patches(input, sweep)?.matmul(weight)?.reshape(&shape)?;
    // SAFETY: the sums and the residual have the output's shape, and the bias its channels.
    unsafe { launch("finish", [&sums, bias, residual, bias], shape, sizes) }
}

/// `(output pixels, taps * C)`
fn patches(input: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    let (input, taps) = (&input.contiguous()?, sweep.geometry.taps());
    let shape = Shape::from((sweep.output_pixels(), taps * sweep.channels));
    if sweep.geometry == Geometry::POINT {
        return input.reshape(shape);
    }
    let wide = WIDE / input.dtype().size_in_bytes();
    let is_aligned =
        sweep.channels.is_multiple_of(wide) && input.layout().start_offset().is_multiple_of(wide);
    let (kernel, unit) = if is_aligned { ("wide_patches", wide) } else { ("patches", 1) };
    let sizes =
        Sizes { threads: (shape.elem_count() / unit) as u32, ..Sizes::of(sweep, sweep.channels / unit) };
    // SAFETY: the input is the sweep's, and there is a thread for each unit of the output.
    unsafe { launch(kernel, [input; 4], shape, sizes) }
}

pub(super) fn max_pool(input: &Tensor, geometry: Geometry) -> Result<Tensor> {
    let sweep = &Sweep::new(geometry, input.dims())?;
    // SAFETY: the sweep is the input's.
    unsafe {
        launch("max_pool", [input; 4], sweep.output_shape(sweep.channels), Sizes::of(sweep, sweep.channels))
    }
}

/// One kernel a step, where the composed version has a dozen.
pub(super) fn gru([gates, weight, bias]: [&Tensor; 3]) -> Result<Tensor> {
    let ((batch, steps, _), width) = (gates.dims3()?, weight.dim(1)?);
    assert_eq!([gates.dim(2)?, weight.dims2()?.0, bias.dims1()?], [3 * width; 3]);
    let mut sizes = Sizes { threads: (batch * width) as u32, channels: width as u32, ..Sizes::default() };
    sizes.axes[0][0] = steps as u32;
    let mut states = vec![Tensor::zeros((batch, 1, width), gates.dtype(), gates.device())?];
    for step in 0..steps {
        let (inputs, sizes) = ([gates, weight, bias, &states[step]], Sizes { step: step as u32, ..sizes });
        // SAFETY: every length is checked above.
        states.push(unsafe { launch("gru_step", inputs, (batch, 1, width).into(), sizes) }?);
    }
    Tensor::cat(&states[1..], 1)
}
