//! Kernels for CPUs and GPUs, each beside a version composed of plain Candle ops.
//!
//! The composed version is the reference in tests, and the usual [`Path`] on Metal. Nothing here
//! knows a network. This is the only module that may use `unsafe`.
#![allow(unsafe_code)]

mod activation;
mod adamw;
mod attention;
mod batch_norm;
mod buffer;
mod by_rows;
mod constants;
mod conv;
mod elementwise;
mod gather;
mod geometry;
mod gpu;
mod gru;
mod heap;
mod layer_norm;
mod linear;
mod matmul;
mod matrix;
mod path;
mod pool;
mod precision;
mod profile;
mod resample;
mod rows;
mod shrink;
mod simd;
mod tasks;
mod threads;
mod tilted;

pub use activation::Activation;
pub use adamw::AdamwStep;
pub use attention::attend;
pub use batch_norm::{Normalised, batch_norm};
pub use conv::{Fusion, Groups, PackedConv, Residual, conv_with_gradients};
pub(crate) use elementwise::{add, contiguous, scale_channels, scale_rows, to_f32};
pub use geometry::Geometry;
pub use gpu::shared_between_threads;
pub(crate) use gpu::{Plan, exclusively};
pub use gru::gru;
pub use layer_norm::layer_norm;
pub(crate) use layer_norm::layer_norm_with;
pub use linear::linear;
use path::has_kernel;
pub use path::{Path, is_gpu};
pub use pool::max_pool;
pub use precision::Precision;
pub use profile::{Cost, KernelCall, Profile, peak_operations, profile};
pub(crate) use resample::{Levels, Taps, resample};
pub(crate) use rows::pad_channels;
pub use rows::{concat_channels, mean_of_rows, softmax_mean, upsample, weigh_rows};
pub(crate) use shrink::shrink;
pub use simd::InstructionSet;
pub(crate) use simd::vectorized;
pub(crate) use threads::computing_on;
pub use threads::{on_workers, start_threads, working_for};
pub(crate) use tilted::sample_line;

use candle_core::{CpuStorage, Layout, Result, Storage, Tensor, bail};

/// The values that a custom op was given.
fn values<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    match layout.contiguous_offsets() {
        Some((start, end)) => Ok(&storage.as_slice::<f32>()?[start..end]),
        None => bail!("a kernel needs a contiguous tensor, and got {layout:?}"),
    }
}

/// Lends the values of CPU tensors, where a custom op cannot: in a backward pass, or past three.
fn with_all_values<T>(
    tensors: &[impl AsRef<Tensor>],
    work: impl FnOnce(&[&[f32]]) -> Result<T>,
) -> Result<T> {
    let tensors = tensors.iter().map(|tensor| tensor.as_ref().contiguous()).collect::<Result<Vec<_>>>()?;
    let storages: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let slices = storages.iter().map(|(storage, layout)| match &**storage {
        Storage::Cpu(storage) => values(storage, layout),
        _ => bail!("a CPU kernel got a tensor on another device"),
    });
    work(&slices.collect::<Result<Vec<_>>>()?)
}

fn with_values<const N: usize, T>(
    tensors: [&Tensor; N],
    work: impl FnOnce([&[f32]; N]) -> Result<T>,
) -> Result<T> {
    with_all_values(&tensors, |slices| work(std::array::from_fn(|index| slices[index])))
}

#[cfg(test)]
pub(crate) mod testing;
