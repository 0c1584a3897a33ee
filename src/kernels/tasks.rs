//! Spreading a kernel over the threads of the current rayon pool.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::simd::{InstructionSet, Simd, Vectorized};

/// A kernel cut into tasks that write disjoint parts of its output.
///
/// Each value is summed in the same order however the work is cut, so results never depend on the
/// number of threads.
pub(super) trait Tasks: Sync {
    fn count(&self) -> usize;

    /// # Safety
    /// `task` is below [`Tasks::count`] and is run only once.
    unsafe fn run<S: Simd>(&self, simd: S, task: usize);
}

struct Worker<'a, T> {
    tasks: &'a T,
    next: &'a AtomicUsize,
}

impl<T: Tasks> Vectorized for Worker<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let count = self.tasks.count();
        loop {
            let task = self.next.fetch_add(1, Ordering::Relaxed);
            if task >= count {
                return;
            }
            // SAFETY: the counter hands out each number once.
            unsafe { self.tasks.run(simd, task) }
        }
    }
}

/// Runs every task, in roughly ascending order so that threads share what they read.
pub(super) fn run_all(set: InstructionSet, tasks: &impl Tasks) {
    let next = &AtomicUsize::new(0);
    let work = |_| set.vectorize(Worker { tasks, next });
    match rayon::current_num_threads().min(tasks.count()) {
        0 | 1 => work(0),
        workers => (0..workers).into_par_iter().for_each(work),
    }
}

/// Runs `work` on a thread of the current rayon pool.
///
/// From outside the pool, every kernel would put its caller to sleep and wake it again, which
/// costs more than a small layer does.
pub fn on_workers<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::scope(|_| work())
}

/// Sets how many threads all networks share; 0 is one for each core. Call it first in `main`.
///
/// It also keeps Candle from starting a second pool, whose threads spin and so take cores from the
/// first. Once a program has other threads, only `CANDLE_NUM_THREADS=1` can do that.
pub fn start_threads(count: usize) -> Result<(), rayon::ThreadPoolBuildError> {
    if !*super::COMPOSED && num_threads::is_single_threaded() == Some(true) {
        // SAFETY: there is no other thread that could be reading the environment.
        unsafe { std::env::set_var("CANDLE_NUM_THREADS", "1") };
    }
    rayon::ThreadPoolBuilder::new().num_threads(count).build_global()
}
