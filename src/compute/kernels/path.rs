//! Which version of an operation a tensor takes.

use std::cell::Cell;
use std::fmt;

use candle_core::{DType, Device, Tensor};

/// Which version of each operation runs. It belongs to a thread: see [`Path::pool`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Our kernels on the CPU, and plain Candle ops on a GPU.
    Usual,
    /// Plain Candle ops on every device.
    Composed,
    /// Our kernels on every device.
    Kernels,
}

thread_local! {
    static TAKEN: Cell<Path> = const { Cell::new(Path::Usual) };
}

impl Path {
    /// The one that this thread is on.
    pub fn current() -> Self {
        TAKEN.get()
    }

    pub(super) fn take(self) {
        TAKEN.set(self);
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["usual", "composed", "kernels"][*self as usize])
    }
}

/// Whether work for this device is done by the CPU kernels.
pub(crate) fn uses_cpu_kernels(device: &Device) -> bool {
    device.is_cpu() && Path::current() != Path::Composed
}

/// Whether the CPU kernels can take this tensor.
pub(super) fn has_kernel(tensor: &Tensor) -> bool {
    uses_cpu_kernels(tensor.device()) && tensor.dtype() == DType::F32
}
