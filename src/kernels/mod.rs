//! CPU kernels as Candle custom ops, each beside a version composed of plain Candle ops.
//!
//! The composed version is the reference in tests and the path on every other device. Nothing here
//! knows a network. This is the only module that may use `unsafe`.
#![allow(unsafe_code)]

mod activation;
mod adamw;
mod attention;
mod batch_norm;
mod buffer;
mod conv;
mod gather;
mod geometry;
mod gru;
mod layer_norm;
mod linear;
mod matmul;
mod matrix;
mod pool;
mod profile;
mod rows;
mod simd;
mod tasks;

pub use activation::Activation;
pub use adamw::AdamwStep;
pub use attention::attend;
pub use batch_norm::{Normalised, batch_norm};
pub use conv::{Fusion, Groups, PackedConv, Residual, conv_with_gradients};
pub use geometry::Geometry;
pub use gru::gru;
pub use layer_norm::layer_norm;
pub use linear::linear;
pub use pool::max_pool;
pub use profile::{KernelCall, peak_operations, profile};
pub use rows::{concat_channels, softmax_mean};
pub use simd::InstructionSet;
pub use tasks::{on_workers, start_threads};

use std::sync::LazyLock;

use candle_core::{CpuStorage, DType, Layout, Result, Storage, Tensor, bail};

/// `DRIVERNET_COMPOSED=1` runs the CPU as any other device is run, to check that path or to time it.
static COMPOSED: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("DRIVERNET_COMPOSED").is_some_and(|set| set == "1"));

/// Whether the CPU kernels can take this tensor.
fn has_kernel(tensor: &Tensor) -> bool {
    !*COMPOSED && tensor.device().is_cpu() && tensor.dtype() == DType::F32
}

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
