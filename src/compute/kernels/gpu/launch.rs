//! One launch of a kernel, on whichever back end its tensors are.

use candle_core::{DType, Device, Result, Shape, Tensor, bail};

use super::plan;
use crate::kernels::elementwise::contiguous;
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::{Activation, Cost, Fusion, Residual};

/// The threads of a group, as in `kernels.cu`.
pub(super) const GROUP: usize = 256;
/// The most axes of a view that a kernel reads.
pub(super) const AXES: usize = 5;

/// As in `kernels.cu`. [`launch`] checks that a tensor's sizes fit.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Sizes {
    pub threads: u32,
    pub channels: u32,
    /// Of the input, the output, the window, the stride and the padding.
    pub axes: [[u32; 3]; 5],
    pub activation: u32,
    pub residual: u32,
    pub step: u32,
    pub slope: f32,
    /// Which of a kernel's forms it takes. This and the rest are as each kernel says.
    pub mode: u32,
    pub counts: [u32; AXES],
    pub strides: [[u32; AXES]; 2],
}

impl Sizes {
    /// A thread for each of so many values.
    pub(super) fn over(values: usize, channels: usize) -> Self {
        Self { threads: values as u32, channels: channels as u32, ..Self::default() }
    }

    /// A thread for each of these channels of each output pixel.
    pub(super) fn of(sweep: &Sweep, channels: usize) -> Self {
        let Geometry { kernel, stride, padding, .. } = sweep.geometry;
        let axes =
            [sweep.input, sweep.output, kernel, stride, padding].map(|axes| axes.map(|len| len as u32));
        Self { axes, ..Self::over(sweep.output_pixels() * channels, channels) }
    }

    pub(super) fn in_groups(self, groups: usize) -> Result<Self> {
        Ok(Self { threads: u32::try_from(groups * GROUP)?, ..self })
    }

    pub(super) fn counting(mut self, counts: &[usize]) -> Self {
        self.counts.iter_mut().zip(counts).for_each(|(own, &count)| *own = count as u32);
        self
    }

    pub(super) fn then(self, fusion: Fusion, has_residual: bool) -> Self {
        let (activation, slope) = match fusion.activation {
            Activation::Identity => (0, 0.0),
            Activation::Relu => (1, 0.0),
            Activation::Relu6 => (2, 0.0),
            Activation::LeakyRelu(slope) => (3, slope),
            Activation::Silu => (4, 0.0),
            Activation::Gelu => (5, 0.0),
            Activation::Sigmoid => (6, 0.0),
        };
        let order = if fusion.residual == Residual::BeforeActivation { 1 } else { 2 };
        Self { activation, slope, residual: order * u32::from(has_residual), ..self }
    }
}

/// A kernel's name, in the source that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Kernel(pub Source, pub &'static str);

/// They are compiled apart, so that a compiler that refuses the second still runs the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Layers,
    Fused,
}

#[cfg(any(feature = "cuda", feature = "metal", all(feature = "emulated", unix)))]
impl Source {
    pub(super) fn text(self) -> String {
        let files = [include_str!("kernels.cu"), include_str!("fused.cu"), include_str!("gradients.cu")];
        files[..if self == Self::Fused { files.len() } else { 1 }].concat()
    }
}

/// A kernel with all that it reads and writes. With these it must stay inside the inputs and write all the output.
#[cfg_attr(not(any(feature = "cuda", feature = "metal", all(feature = "emulated", unix))), expect(dead_code))]
pub(super) struct Launch {
    pub kernel: Kernel,
    /// The kernel's `Value`.
    pub dtype: DType,
    pub inputs: [Tensor; 4],
    pub output: Tensor,
    pub sizes: Sizes,
}

impl Launch {
    pub(super) fn run(&self) -> Result<()> {
        Cost::Launches.note(1);
        match self.output.device() {
            #[cfg(feature = "cuda")]
            Device::Cuda(device) => super::cuda::launch(self, &device.cuda_stream()),
            #[cfg(feature = "metal")]
            Device::Metal(device) => super::metal::launch(self, device),
            #[cfg(all(feature = "emulated", unix))]
            Device::Cpu => super::emulated::launch(self),
            _ => bail!("this build has no {} for the device", self.kernel.1),
        }
    }
}

/// # Safety
/// It must be written before it is read.
pub(super) unsafe fn empty(shape: Shape, dtype: DType, device: &Device) -> Result<Tensor> {
    Cost::Allocations.note(1);
    match device {
        #[cfg(all(feature = "emulated", unix))]
        Device::Cpu => super::emulated::empty(shape, dtype),
        // SAFETY: the caller vouches for it.
        _ => unsafe { Tensor::empty(shape, dtype, device) },
    }
}

/// Runs a kernel on contiguous tensors, into a new one that is like the first.
///
/// # Safety
/// With these `sizes`, the kernel must stay inside the `inputs` and write all of `shape`.
pub(super) unsafe fn launch(
    kernel: Kernel,
    inputs: [&Tensor; 4],
    shape: Shape,
    sizes: Sizes,
) -> Result<Tensor> {
    // SAFETY: the caller vouches for the sizes.
    unsafe { launch_into(kernel, inputs, (shape, inputs[0].dtype()), sizes) }
}

/// The same into a tensor of any type.
///
/// # Safety
/// As for [`launch`].
pub(super) unsafe fn launch_into(
    kernel: Kernel,
    given: [&Tensor; 4],
    output: (Shape, DType),
    sizes: Sizes,
) -> Result<Tensor> {
    let mut inputs = given.map(Tensor::clone);
    for (index, input) in given.into_iter().enumerate() {
        // A kernel with fewer inputs is given one of them again, which needs no second copy.
        let earlier = given[..index].iter().position(|earlier| earlier.id() == input.id());
        inputs[index] = earlier.map_or_else(|| contiguous(input), |earlier| Ok(inputs[earlier].clone()))?;
    }
    // SAFETY: the caller vouches for the sizes.
    unsafe { launch_on_views(kernel, inputs, output, sizes) }
}

/// The same for a kernel that is told how its inputs lie.
///
/// # Safety
/// As for [`launch`].
pub(super) unsafe fn launch_on_views(
    kernel: Kernel,
    inputs: [Tensor; 4],
    (shape, written): (Shape, DType),
    sizes: Sizes,
) -> Result<Tensor> {
    let (read, device, name) = (inputs[0].dtype(), inputs[0].device(), kernel.1);
    let is_like_first = |input: &Tensor| input.dtype() == read && input.device().same_device(device);
    if ![read, written].iter().all(|dtype| matches!(dtype, DType::F32 | DType::F16))
        || !inputs.iter().all(is_like_first)
    {
        bail!("{name} needs tensors of f32 or of f16 on one device, and got {inputs:?}");
    }
    let most = inputs.iter().map(Tensor::elem_count).fold(shape.elem_count(), usize::max);
    if most > i32::MAX as usize {
        bail!("{name} got a tensor of {most} values, over the limit of {}", i32::MAX);
    }
    // SAFETY: the kernel writes all of it.
    let output = unsafe { empty(shape, written, device) }?;
    let dtype = if written == DType::F16 { written } else { read };
    plan::record_or_run(Launch { kernel, dtype, inputs, output: output.clone(), sizes })?;
    Ok(output)
}
