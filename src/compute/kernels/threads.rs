//! The threads that kernels run on.

use candle_core::Device;

use super::{Path, heap};

/// Runs `work` on a thread of the current rayon pool.
///
/// From outside the pool, every kernel would put its caller to sleep and wake it again, which
/// costs more than a small layer does.
pub fn on_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// Runs `work` [`on_workers`] for the CPU. For a GPU it stays here, as a thread may have its own stream.
pub(crate) fn computing_on<T: Send>(device: &Device, work: impl FnOnce() -> T + Send) -> T {
    if device.is_cpu() { on_workers(work) } else { work() }
}

/// Sets how many threads all networks share; 0 is one for each core. Call it first in `main`.
///
/// It also keeps Candle from starting a second pool, whose threads spin and so take cores from the
/// first; once a program has other threads, only `CANDLE_NUM_THREADS=1` can do that. And it has
/// glibc keep freed memory, in huge pages.
pub fn start_threads(count: usize) -> std::io::Result<()> {
    if Path::current() != Path::Composed && num_threads::is_single_threaded() == Some(true) {
        // SAFETY: there is no other thread that could be reading the environment.
        unsafe { std::env::set_var("CANDLE_NUM_THREADS", "1") };
    }
    heap::keep_all_freed_memory();
    heap::prefer_huge_pages();
    rayon::ThreadPoolBuilder::new()
        .num_threads(count)
        .start_handler(|_| heap::prefer_huge_pages())
        .build_global()
        .map_err(std::io::Error::other)
}
