//! Which version of an operation a tensor takes.

use std::cell::Cell;
use std::fmt;
use std::sync::OnceLock;

use candle_core::{DType, Device, Tensor};

/// Which version of each operation runs. It belongs to a thread or a process: see [`Path::pool`] and
/// [`Path::start_threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Path {
    /// [`Path::Kernels`] on the CPU and on CUDA, and [`Path::Composed`] on Metal.
    Usual,
    /// Plain Candle ops on every device.
    Composed,
    /// Our kernels on every device. On a GPU they are the few that have run on one.
    Kernels,
    /// On a GPU, also the kernels that fuse layers or pass gradients, replays, and any cuDNN.
    Fused,
    /// [`Path::Fused`], with the CPU standing in for a GPU. It needs the `emulated` feature and a C++ compiler.
    Emulated,
}

static OF_PROCESS: OnceLock<Path> = OnceLock::new();

thread_local! {
    static OF_THREAD: Cell<Option<Path>> = const { Cell::new(None) };
}

impl Path {
    /// The one that this thread is on.
    pub fn current() -> Self {
        OF_THREAD.get().or(OF_PROCESS.get().copied()).unwrap_or(Self::Usual)
    }

    /// The one that this thread takes for a device: composed, kernels or fused.
    pub fn on(device: &Device) -> Self {
        match Self::current() {
            Self::Usual if device.is_metal() => Self::Composed,
            Self::Usual => Self::Kernels,
            Self::Fused if device.is_cpu() => Self::Kernels,
            Self::Emulated => Self::Fused,
            other => other,
        }
    }

    pub(super) fn take_in_thread(self) {
        OF_THREAD.set(Some(self));
    }

    pub(super) fn take_in_process(self) {
        OF_PROCESS.get_or_init(|| self);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["usual", "composed", "kernels", "fused", "emulated"][*self as usize])
    }
}

/// Whether the device is a GPU, or stands in for one.
pub fn is_gpu(device: &Device) -> bool {
    !device.is_cpu() || Path::current() == Path::Emulated
}

/// Whether the CPU kernels can take this tensor.
pub(super) fn has_kernel(tensor: &Tensor) -> bool {
    tensor.device().is_cpu() && Path::on(tensor.device()) == Path::Kernels && tensor.dtype() == DType::F32
}
