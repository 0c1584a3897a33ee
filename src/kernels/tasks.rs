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

    /// How many in a row a thread takes at once, where neighbours are small and read the same input.
    fn together(&self) -> usize {
        1
    }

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
        let (count, together) = (self.tasks.count(), self.tasks.together());
        loop {
            let first = self.next.fetch_add(together, Ordering::Relaxed);
            if first >= count {
                return;
            }
            for task in first..count.min(first + together) {
                // SAFETY: the counter hands out each number once.
                unsafe { self.tasks.run(simd, task) }
            }
        }
    }
}

/// A [`Tasks::together`] for `rows` tasks: long bands, but enough of them to even out the threads.
pub(super) fn band(rows: usize) -> usize {
    rows.div_ceil(4 * rayon::current_num_threads())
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
