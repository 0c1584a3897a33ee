//! Layers whose backward passes are kernels and products. Candle's own would add up a gather's gradient index by index.

use candle_core::backend::BackendStorage;
use candle_core::{
    CpuStorage, CudaStorage, CustomOp3, DType, Layout, MetalStorage, Result, Shape, Storage, Tensor, bail,
};

use super::fused::{SUMMED_COLUMNS, kernel, sum_rows};
use super::launch::{Sizes, launch, launch_into};
use super::layers;
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::{Fusion, Groups};

/// As in `gradients.cu`, where a group holds one state's gradient.
pub const MAX_GRU_WIDTH: usize = 1024;

/// What `to_input` gathers, as in `gradients.cu`.
enum Spread {
    Patches,
    Depthwise,
    Pool,
}

/// The input's gradient, from those of the windows that cover each of its values.
///
/// # Safety
/// The tensors must be of the sizes that the sweep implies for that `spread`.
unsafe fn to_input(
    spread: Spread,
    [gradient, other]: [&Tensor; 2],
    sweep: &Sweep,
    like: &Tensor,
) -> Result<Tensor> {
    assert_eq!(like.elem_count(), sweep.input_pixels() * sweep.channels);
    let sizes =
        Sizes { threads: like.elem_count() as u32, mode: spread as u32, ..Sizes::of(sweep, sweep.channels) };
    // SAFETY: the caller vouches for the sizes.
    unsafe { launch(kernel("to_input"), [gradient, other, other, other], like.shape().clone(), sizes) }
}

/// A bare convolution, whose `weight` is `(taps * in, out)`, or `(taps, C)` if depthwise.
pub fn convolve(input: &Tensor, weight: &Tensor, sweep: Sweep, groups: Groups) -> Result<Tensor> {
    let (x, w, wanted) = (&input.detach(), &weight.detach(), [input.track_op(), weight.track_op()]);
    let output = match groups {
        Groups::Dense => layers::dense_sums(x, w, &Default::default(), &sweep)?,
        Groups::Depthwise => {
            layers::depthwise([x, w, &w.get(0)?.zeros_like()?], None, &sweep, Fusion::default())?
        }
    };
    let [for_input, for_weight] = match groups {
        Groups::Dense => [dense_to_input, dense_to_weight],
        Groups::Depthwise => [depthwise_to_input, depthwise_to_weight],
    };
    with_backward(output, [input, weight, x], move |[x, w, _], _, gradient| {
        let to_input = wanted[0].then(|| for_input([x, w, gradient], &sweep)).transpose()?;
        Ok([to_input, wanted[1].then(|| for_weight([x, w, gradient], &sweep)).transpose()?, None])
    })
}

fn dense_to_input([input, weight, gradient]: [&Tensor; 3], sweep: &Sweep) -> Result<Tensor> {
    #[cfg(feature = "cudnn")]
    if super::cudnn::takes(input, sweep) {
        return super::cudnn::to_input(gradient, &weight.t()?.contiguous()?, sweep)?.reshape(input.shape());
    }
    let to_patches = gradient.reshape((sweep.output_pixels(), ()))?.matmul(&weight.t()?)?;
    if sweep.geometry == Geometry::POINT {
        return to_patches.reshape(input.shape());
    }
    // SAFETY: the product has a value for each of the weights' rows, at each output pixel.
    unsafe { to_input(Spread::Patches, [&to_patches; 2], sweep, input) }
}

fn dense_to_weight([input, _, gradient]: [&Tensor; 3], sweep: &Sweep) -> Result<Tensor> {
    #[cfg(feature = "cudnn")]
    if super::cudnn::takes(input, sweep) {
        return super::cudnn::to_weight(input, gradient, sweep)?.t()?.contiguous();
    }
    layers::patches(input, sweep)?.t()?.matmul(&gradient.reshape((sweep.output_pixels(), ()))?)
}

fn depthwise_to_input([input, weight, gradient]: [&Tensor; 3], sweep: &Sweep) -> Result<Tensor> {
    // SAFETY: the forward pass checked the weights, and a gradient has its output's shape.
    unsafe { to_input(Spread::Depthwise, [gradient, weight], sweep, input) }
}

fn depthwise_to_weight([input, weight, gradient]: [&Tensor; 3], sweep: &Sweep) -> Result<Tensor> {
    let sizes = Sizes { mode: 2, ..Sizes::of(sweep, sweep.channels) }.counting(&[sweep.output_pixels()]);
    let sizes = sizes.in_groups(sweep.geometry.taps() * sweep.channels.div_ceil(SUMMED_COLUMNS))?;
    // SAFETY: the forward pass checked the input and the weights, and a gradient has its output's shape.
    let sums = unsafe {
        launch_into(
            kernel("sum_rows"),
            [input, gradient, input, input],
            (weight.shape().clone(), DType::F32),
            sizes,
        )
    };
    sums?.to_dtype(weight.dtype())
}

pub fn max_pool(input: &Tensor, sweep: Sweep) -> Result<Tensor> {
    let x = &input.detach();
    with_backward(layers::max_pool(x, &sweep)?, [input, x, x], move |[x, ..], _, gradient| {
        // SAFETY: the forward pass checked the input, and a gradient has its output's shape.
        Ok([Some(unsafe { to_input(Spread::Pool, [gradient, x], &sweep, x) }?), None, None])
    })
}

/// All the steps in one launch, each way.
pub fn gru(inputs: [&Tensor; 3]) -> Result<Tensor> {
    let ((batch, steps, sizes), [gates, weight, bias]) =
        (layers::gru_sizes(inputs)?, &inputs.map(Tensor::detach));
    let (sizes, width) = (sizes.in_groups(batch)?.counting(&[batch]), weight.dim(1)?);
    assert!(width <= MAX_GRU_WIDTH);
    // SAFETY: `gru_sizes` checked every length.
    let states =
        unsafe { launch(kernel("gru"), [gates, weight, bias, bias], (batch, steps, width).into(), sizes) }?;
    with_backward(states, inputs, move |[gates, weight, bias], states, gradient| {
        let (both, shape) = (&Tensor::stack(&[states, gradient], 0)?, (2, batch * steps, 3 * width).into());
        // SAFETY: as above, and a gradient has the states' shape.
        let shares = unsafe { launch(kernel("to_gates"), [gates, weight, bias, both], shape, sizes) }?;
        let (to_own, before) =
            (shares.get(1)?, states.pad_with_zeros(1, 1, 0)?.narrow(1, 0, steps)?.flatten_to(1)?);
        let to_bias = (sum_rows(&to_own, None)? * (batch * steps) as f64)?.to_dtype(bias.dtype())?;
        Ok([shares.get(0)?.reshape(gates.shape())?, to_own.t()?.matmul(&before)?, to_bias].map(Some))
    })
}

/// The `output` of some `inputs`. `backward` is given those, the output and its gradient, and gives theirs.
fn with_backward(
    output: Tensor,
    inputs @ [first, second, third]: [&Tensor; 3],
    backward: impl Fn([&Tensor; 3], &Tensor, &Tensor) -> Result<[Option<Tensor>; 3]> + Send + Sync + 'static,
) -> Result<Tensor> {
    if !inputs.into_iter().any(Tensor::track_op) {
        return Ok(output);
    }
    first.apply_op3(second, third, Known { output, backward })
}

/// An op whose output is already worked out, as only an op can have a backward pass.
struct Known<F> {
    output: Tensor,
    backward: F,
}

macro_rules! copy_of_the_output {
    ($($method:ident: $storage:ty, $device:ident;)*) => {$(
        fn $method(&self, _: &$storage, _: &Layout, _: &$storage, _: &Layout, _: &$storage, _: &Layout) -> Result<($storage, Shape)> {
            let (storage, layout) = self.output.storage_and_layout();
            match (&*storage, layout.contiguous_offsets()) {
                (Storage::$device(storage), Some((0, _))) => Ok((storage.try_clone(layout)?, layout.shape().clone())),
                _ => bail!("a kernel's output is not where its inputs are"),
            }
        }
    )*};
}

impl<F: Fn([&Tensor; 3], &Tensor, &Tensor) -> Result<[Option<Tensor>; 3]>> CustomOp3 for Known<F> {
    fn name(&self) -> &'static str {
        "gpu-layer"
    }

    copy_of_the_output! {
        cpu_fwd: CpuStorage, Cpu;
        cuda_fwd: CudaStorage, Cuda;
        metal_fwd: MetalStorage, Metal;
    }

    fn bwd(
        &self,
        a: &Tensor,
        b: &Tensor,
        c: &Tensor,
        _: &Tensor,
        gradient: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>, Option<Tensor>)> {
        Ok((self.backward)([a, b, c].map(Tensor::detach).each_ref(), &self.output, &gradient.detach())?
            .into())
    }
}
