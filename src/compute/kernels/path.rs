//! Which version of an operation a tensor takes.

use std::fmt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU8, Ordering};

use candle_core::{DType, Device, Tensor};

/// Which version of each operation runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Path {
    /// Our kernels on the CPU. A GPU is composed, as its kernels have yet to be run on one.
    Usual,
    /// Plain Candle ops on every device. `DRIVERNET_COMPOSED=1` starts a program on this.
    Composed,
    /// Our kernels on every device. `DRIVERNET_GPU_KERNELS=1` starts a program on this.
    Kernels,
}

static CHOSEN: LazyLock<AtomicU8> = LazyLock::new(|| {
    let is_set = |name: &str| std::env::var_os(name).is_some_and(|value| value == "1");
    let switches = [("DRIVERNET_COMPOSED", Path::Composed), ("DRIVERNET_GPU_KERNELS", Path::Kernels)];
    AtomicU8::new(
        switches.into_iter().find(|(name, _)| is_set(name)).map_or(Path::Usual, |(_, path)| path) as u8
    )
});

impl Path {
    /// The one that the whole program is on.
    pub fn current() -> Self {
        [Self::Usual, Self::Composed, Self::Kernels][usize::from(CHOSEN.load(Ordering::Relaxed))]
    }

    /// Puts the whole program on this one. Networks that are already loaded may keep their own.
    pub fn choose(self) {
        CHOSEN.store(self as u8, Ordering::Relaxed);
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
