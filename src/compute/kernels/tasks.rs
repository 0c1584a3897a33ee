//! Spreading a kernel over the threads of the current rayon pool.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::simd::{InstructionSet, Simd, Vectorized};

/// A kernel cut into tasks that write disjoint parts of its output.
///
/// Each value is summed in the same order however the work is cut, so results never depend on the
/// number of threads.
pub(super) trait Tasks: Sync {
    /// Whether neighbouring tasks are small and read the same input, so that a thread takes several at once.
    const IN_BANDS: bool = false;
    /// Whether threads should stay side by side, so that what they all read comes from memory once.
    const IN_STEP: bool = false;

    fn count(&self) -> usize;

    /// # Safety
    /// `task` is below [`Tasks::count`] and is run only once.
    unsafe fn run<S: Simd>(&self, simd: S, task: usize);
}

/// Runs every task. A thread starts on the same share of every kernel, where its own cache holds
/// what the last layer wrote, and then helps the others.
pub(super) fn run_all<T: Tasks>(set: InstructionSet, tasks: &T) {
    let count = tasks.count();
    let threads = rayon::current_num_threads().min(count);
    if threads <= 1 {
        // SAFETY: these are all the tasks, once.
        return unsafe { run_here(set, tasks, 0..count) };
    }
    let together = if T::IN_BANDS { count.div_ceil(4 * threads) } else { 1 };
    let parts = if T::IN_STEP { 1 } else { threads };
    let start = |part: usize| part * count / parts;
    let shares: Vec<_> =
        (0..parts).map(|part| Share { next: start(part).into(), end: start(part + 1) }).collect();
    (0..threads).into_par_iter().for_each(|_| {
        let (before, from_own) = shares.split_at(rayon::current_thread_index().unwrap_or(0) % parts);
        for share in from_own.iter().chain(before) {
            while let Some(taken) = share.take(together) {
                // SAFETY: the shares divide the tasks, and hand out each once.
                unsafe { run_here(set, tasks, taken) };
            }
        }
    });
}

/// Runs some tasks on this thread.
///
/// # Safety
/// As for [`Tasks::run`], for each of them.
pub(super) unsafe fn run_here(set: InstructionSet, tasks: &impl Tasks, range: Range<usize>) {
    set.vectorize(Taken { tasks, range });
}

/// Each has its own cache lines, so that taking a task does not hold up another thread.
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: usize,
}

impl Share {
    fn take(&self, count: usize) -> Option<Range<usize>> {
        let first = self.next.fetch_add(count, Ordering::Relaxed);
        (first < self.end).then(|| first..self.end.min(first + count))
    }
}

struct Taken<'a, T> {
    tasks: &'a T,
    range: Range<usize>,
}

impl<T: Tasks> Vectorized for Taken<'_, T> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        for task in self.range {
            // SAFETY: only `run_here` gets here, and its caller vouches for the tasks.
            unsafe { self.tasks.run(simd, task) }
        }
    }
}
