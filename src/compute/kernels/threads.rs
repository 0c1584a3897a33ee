//! The threads that kernels run on.

use std::io;

use candle_core::Device;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::{Path, gpu, heap, is_gpu};

/// Runs `work` on a thread of the current rayon pool.
///
/// From outside the pool, every kernel would put its caller to sleep and wake it again, which
/// costs more than a small layer does.
pub fn on_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// Runs `work` [`on_workers`] for the CPU. For a GPU it stays here, as a thread may have its own stream.
pub fn working_for<T: Send>(device: &Device, work: impl FnOnce() -> T + Send) -> T {
    if is_gpu(device) { work() } else { on_workers(work) }
}

/// The same for `work` that only computes, which has a GPU to itself. It must not wait for other threads.
pub(crate) fn computing_on<T: Send>(device: &Device, work: impl FnOnce() -> T + Send) -> T {
    working_for(device, || gpu::exclusively(device, work))
}

impl Path {
    /// A pool of `count` threads, or one for each core with 0, whose work takes this path.
    pub fn pool(self, count: usize) -> io::Result<ThreadPool> {
        let count = if count == 0 { std::thread::available_parallelism()?.get() } else { count };
        let builder =
            ThreadPoolBuilder::new().num_threads(count).start_handler(move |_| self.take_in_thread());
        builder.build().map_err(io::Error::other)
    }
}

/// Sets up a whole process for the networks, with `count` threads, or one for each core with 0. It is
/// for the top of a program's `main`, and nothing in the library calls it.
///
/// It builds rayon's global pool, has glibc keep freed memory in huge pages, and keeps Candle from
/// starting a second pool, whose threads spin and so take cores from the first.
pub fn start_threads(count: usize) -> io::Result<()> {
    Path::Usual.start_threads(count)
}

impl Path {
    /// [`start_threads`], with the whole process on this path.
    pub fn start_threads(self, count: usize) -> io::Result<()> {
        if self != Self::Composed && num_threads::is_single_threaded() == Some(true) {
            // SAFETY: there is no other thread that could be reading the environment.
            unsafe { std::env::set_var("CANDLE_NUM_THREADS", "1") };
        }
        heap::keep_freed_memory();
        heap::prefer_huge_pages();
        self.take_in_process();
        ThreadPoolBuilder::new()
            .num_threads(count)
            .start_handler(|_| heap::prefer_huge_pages())
            .build_global()
            .map_err(io::Error::other)
    }
}
