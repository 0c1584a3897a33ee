//! Dense convolution and its gradients by cuDNN, channels last, with no patches written out.
//!
//! Weights here are `(out, taps * in)`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use candle_core::cuda::cudarc::cudnn::sys::{cudnnConvolutionMode_t, cudnnMathType_t, cudnnTensorFormat_t};
use candle_core::cuda::cudarc::cudnn::{
    ConvBackwardData, ConvBackwardFilter, ConvForward, Cudnn, CudnnDataType,
};
use candle_core::cuda::cudarc::driver::{CudaSlice, CudaStream};
use candle_core::cuda::{DeviceId, WrapErr};
use candle_core::{D, DType, Error, Result, Shape, Tensor, WithDType, bail};
use half::f16;

use super::cuda::address;
use super::launch::empty;
use crate::kernels::Path;
use crate::kernels::geometry::{Geometry, Sweep};

/// Which of the input, the weights and the output is worked out from the other two.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Wanted {
    Input,
    Weights,
    Output,
}

/// With the counts of samples and channels, and the sizes of the input, kernel, stride and padding.
type Problem = (DeviceId, DType, Wanted, [[usize; 3]; 5]);

/// Runs a convolution that was set up before, on the addresses of its input, weights and output.
type Prepared = Box<dyn Fn([u64; 3]) -> Result<()>>;

thread_local! {
    /// A handle belongs to one thread.
    static HANDLES: RefCell<HashMap<DeviceId, Arc<Cudnn>>> = RefCell::default();
    /// Choosing an algorithm takes longer than running it.
    static PREPARED: RefCell<HashMap<Problem, Prepared>> = RefCell::default();
}

/// A pointwise one is a plain product, and cuDNN pads both ends alike.
pub(super) fn takes(input: &Tensor, sweep: &Sweep) -> bool {
    input.device().is_cuda()
        && Path::on(input.device()) == Path::Fused
        && sweep.geometry != Geometry::POINT
        && !sweep.geometry.overhangs
}

pub(super) fn sums(input: &Tensor, weights: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    run(Wanted::Output, [input, weights], sweep, weights.dim(0)?)
}

pub(super) fn to_input(gradient: &Tensor, weights: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    run(Wanted::Input, [weights, gradient], sweep, weights.dim(0)?)
}

pub(super) fn to_weight(input: &Tensor, gradient: &Tensor, sweep: &Sweep) -> Result<Tensor> {
    run(Wanted::Weights, [input, gradient], sweep, gradient.dim(D::Minus1)?)
}

/// The two tensors that are `given` are in the order of [`Wanted`].
fn run(wanted: Wanted, given: [&Tensor; 2], sweep: &Sweep, outputs: usize) -> Result<Tensor> {
    let (dtype, device, Geometry { kernel, stride, padding, .. }) =
        (given[0].dtype(), given[0].device(), sweep.geometry);
    let shapes = [
        Shape::from((sweep.input_pixels(), sweep.channels)),
        Shape::from((outputs, sweep.geometry.taps() * sweep.channels)),
        sweep.output_shape(outputs),
    ];
    let mut tensors = vec![given[0].contiguous()?, given[1].contiguous()?];
    // SAFETY: cuDNN writes all of it, and reads none.
    tensors.insert(wanted as usize, unsafe { empty(shapes[wanted as usize].clone(), dtype, device) }?);
    if tensors
        .iter()
        .zip(&shapes)
        .any(|(tensor, shape)| (tensor.elem_count(), tensor.dtype()) != (shape.elem_count(), dtype))
    {
        bail!("cuDNN got {tensors:?} for a convolution of {shapes:?}");
    }
    let (device, addresses) =
        (device.as_cuda_device()?, [address(&tensors[0])?, address(&tensors[1])?, address(&tensors[2])?]);
    let (stream, sizes) = (
        device.cuda_stream(),
        [[sweep.batch, sweep.channels, outputs], sweep.input, kernel, stride, padding],
    );
    stream.context().bind_to_thread().w()?;
    let handle = HANDLES.with_borrow_mut(|handles| match handles.entry(device.id()) {
        Entry::Occupied(known) => Ok(known.get().clone()),
        Entry::Vacant(new) => {
            Cudnn::new(stream.clone()).map(|handle| new.insert(handle).clone()).map_err(Error::wrap)
        }
    })?;
    let lens = shapes.each_ref().map(Shape::elem_count);
    PREPARED.with_borrow_mut(|prepared| match prepared.entry((device.id(), dtype, wanted, sizes)) {
        Entry::Occupied(known) => known.get()(addresses),
        Entry::Vacant(new) => {
            let prepare = if dtype == DType::F16 { prepare::<f16> } else { prepare::<f32> };
            new.insert(prepare(&handle, stream, wanted, sweep, lens)?)(addresses)
        }
    })?;
    Ok(tensors.swap_remove(wanted as usize))
}

fn prepare<T: CudnnDataType + WithDType>(
    handle: &Arc<Cudnn>,
    stream: Arc<CudaStream>,
    wanted: Wanted,
    sweep: &Sweep,
    lens: [usize; 3],
) -> Result<Prepared> {
    let (Sweep { geometry, batch, channels, .. }, outputs) = (*sweep, lens[2] / sweep.output_pixels());
    let narrow = |size: usize| size as i32;
    let map = |channels: usize, [t, h, w]: [usize; 3]| {
        let strides = [t * h * w * channels, 1, h * w * channels, w * channels, channels];
        handle
            .create_nd_tensor::<T>(&[batch, channels, t, h, w].map(narrow), &strides.map(narrow))
            .map_err(Error::wrap)
    };
    let (x, y, [t, h, w]) = (map(channels, sweep.input)?, map(outputs, sweep.output)?, geometry.kernel);
    let w = handle
        .create_nd_filter::<T>(
            cudnnTensorFormat_t::CUDNN_TENSOR_NHWC,
            &[outputs, channels, t, h, w].map(narrow),
        )
        .map_err(Error::wrap)?;
    let [padding, stride] = [geometry.padding, geometry.stride].map(|sizes| sizes.map(narrow));
    let mut conv = handle
        .create_convnd::<f32>(&padding, &stride, &[1; 3], cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION)
        .map_err(Error::wrap)?;
    // With tensor cores, f32 would have only ten bits after the point.
    let math = if T::DTYPE == DType::F16 {
        cudnnMathType_t::CUDNN_TENSOR_OP_MATH
    } else {
        cudnnMathType_t::CUDNN_FMA_MATH
    };
    conv.set_math_type(math).map_err(Error::wrap)?;

    macro_rules! prepared {
        ($op:expr) => {{
            let algorithm = $op.pick_algorithm().map_err(Error::wrap)?;
            let bytes = $op.get_workspace_size(algorithm).map_err(Error::wrap)?;
            Ok(Box::new(move |addresses: [u64; 3]| {
                // SAFETY: cuDNN writes its workspace before it reads it. `run` checked the tensors' lengths, and
                // their slices are leaked so that they are not freed.
                unsafe {
                    let mut workspace = stream.alloc::<u8>(bytes.max(1)).w()?;
                    let mut slices: [CudaSlice<T>; 3] = [0, 1, 2].map(|at| stream.upgrade_device_ptr(addresses[at], lens[at]));
                    let ([input, weights, output], factors) = (&mut slices, (T::from_f64(1.0), T::from_f64(0.0)));
                    let launched = $op.launch(algorithm, Some(&mut workspace), factors, input, weights, output);
                    let _ = slices.map(CudaSlice::leak);
                    launched.map_err(Error::wrap)
                }
            }))
        }};
    }
    match wanted {
        Wanted::Output => prepared!(ConvForward { conv: &conv, x: &x, w: &w, y: &y }),
        Wanted::Input => prepared!(ConvBackwardData { conv: &conv, dx: &x, w: &w, dy: &y }),
        Wanted::Weights => prepared!(ConvBackwardFilter { conv: &conv, x: &x, dw: &w, dy: &y }),
    }
}
