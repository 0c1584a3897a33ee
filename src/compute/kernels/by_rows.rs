//! Filling a result row by row with plain loops, on every thread and in the best instruction set.

use candle_core::{Result, Shape, Tensor};

use super::buffer::Output;
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all, run_here};

/// A task's values stay in the first-level cache.
const VALUES_PER_TASK: usize = 1 << 12;
/// Fewer values than this are not worth another thread.
const MIN_SHARED: usize = 1 << 15;

/// `fill` is given each row's index and its values, as zeros. It should be `#[inline(always)]`.
pub(super) fn tensor_by_rows(
    shape: Shape,
    row_len: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Result<Tensor> {
    let rows = shape.elem_count() / row_len;
    assert_eq!(rows * row_len, shape.elem_count());
    // SAFETY: the rows are all of the output, and each is zeroed.
    unsafe { Output::tensor(shape, |output| Rows { output, rows, row_len, fill }.write()) }
}

/// The same as `len` bare values.
pub(super) fn values_by_rows(
    len: usize,
    row_len: usize,
    fill: impl Fn(usize, &mut [f32]) + Sync,
) -> Vec<f32> {
    // SAFETY: the rows are all of the output, and each is zeroed.
    unsafe {
        Output::collect(len / row_len * row_len, |output| {
            Rows { output, rows: len / row_len, row_len, fill }.write()
        })
    }
}

struct Rows<F> {
    output: Output,
    rows: usize,
    row_len: usize,
    fill: F,
}

impl<F: Fn(usize, &mut [f32]) + Sync> Rows<F> {
    fn write(&self) {
        if self.rows * self.row_len >= MIN_SHARED {
            return run_all(InstructionSet::best(), self);
        }
        // SAFETY: these are all the tasks, once.
        unsafe { run_here(InstructionSet::best(), self, 0..self.count()) };
    }

    fn task_rows(&self) -> usize {
        VALUES_PER_TASK.div_ceil(self.row_len)
    }
}

impl<F: Fn(usize, &mut [f32]) + Sync> Tasks for Rows<F> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.rows.div_ceil(self.task_rows())
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, _: S, task: usize) {
        let first = task * self.task_rows();
        let (start, len) =
            (self.output.at(first * self.row_len), self.task_rows().min(self.rows - first) * self.row_len);
        // SAFETY: these rows are this task's, and are written before they are lent.
        let values = unsafe {
            start.write_bytes(0, len);
            std::slice::from_raw_parts_mut(start, len)
        };
        for (index, row) in (first..).zip(values.chunks_exact_mut(self.row_len)) {
            (self.fill)(index, row);
        }
    }
}
