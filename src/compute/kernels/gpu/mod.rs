//! Kernels for CUDA and Metal, from one source that each compiles when it is first needed.

#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "cudnn")]
mod cudnn;
#[cfg(all(feature = "emulated", unix))]
mod emulated;
pub(super) mod fused;
pub(super) mod gradients;
mod launch;
pub(super) mod layers;
#[cfg(feature = "metal")]
mod metal;
mod plan;

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use candle_core::{DType, Device, DeviceLocation, Result, Tensor};

pub(crate) use self::plan::Plan;
use super::{Path, is_gpu};

/// Whether the kernels of [`layers`] are to take these tensors.
pub(super) fn takes(tensors: &[&Tensor]) -> bool {
    let is_taken = |tensor: &&Tensor| {
        is_gpu(tensor.device()) && Path::on(tensor.device()) != Path::Composed && !tensor.track_op()
    };
    tensors.iter().all(is_taken)
}

/// The same for those of [`fused`].
pub(super) fn fuses(tensors: &[&Tensor]) -> bool {
    let fits = |tensor: &&Tensor| {
        matches!(tensor.dtype(), DType::F32 | DType::F16)
            && tensor.elem_count() > 0
            && (1..=launch::AXES).contains(&tensor.rank())
    };
    tensors
        .iter()
        .all(|tensor| Path::on(tensor.device()) == Path::Fused && !tensor.track_op() && fits(tensor))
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

/// Runs `work` while no other thread is at work on the same GPU. On CUDA they would share one cuBLAS handle,
/// and on Metal one would wait on a command buffer that another is still encoding.
pub(crate) fn exclusively<T>(device: &Device, work: impl FnOnce() -> T) -> T {
    static LOCKS: [Mutex<()>; 16] = [const { Mutex::new(()) }; 16];
    thread_local!(static IS_HELD: Cell<bool> = const { Cell::new(false) });
    struct Held;
    impl Drop for Held {
        fn drop(&mut self) {
            IS_HELD.set(false);
        }
    }

    let (DeviceLocation::Cuda { gpu_id } | DeviceLocation::Metal { gpu_id }) = device.location() else {
        return work();
    };
    if IS_HELD.replace(true) {
        return work();
    }
    let _held = (Held, LOCKS[gpu_id % LOCKS.len()].lock().unwrap_or_else(PoisonError::into_inner));
    // Metal's command buffers and encoders are freed only when a pool is drained.
    #[cfg(feature = "metal")]
    let work = || objc2::rc::autoreleasepool(|_| work());
    work()
}
