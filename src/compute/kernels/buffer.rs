//! Memory for kernels: aligned weights, reused scratch, and outputs that are written only once.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};

use candle_core::{Device, Result, Shape, Tensor};

/// Values in a cache line.
pub(super) const LINE: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([f32; LINE]);

/// Values that start on a cache line, so that no vector straddles two.
#[derive(Default)]
pub(super) struct Aligned(Vec<Line>);

impl Aligned {
    /// At least `len` zeros.
    pub(super) fn zeros(len: usize) -> Self {
        Self(vec![Line([0.0; LINE]); len.div_ceil(LINE)])
    }
}

impl Deref for Aligned {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        // SAFETY: a `Line` is `LINE` values with no padding.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() * LINE) }
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [f32] {
        // SAFETY: a `Line` is `LINE` values with no padding.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() * LINE) }
    }
}

thread_local! {
    /// Ordered by size.
    static SPARE: RefCell<Vec<Aligned>> = const { RefCell::new(Vec::new()) };
}

/// Working memory with arbitrary contents, which goes back to its thread when dropped.
pub(super) struct Scratch {
    memory: Aligned,
    len: usize,
}

impl Scratch {
    pub(super) fn new(len: usize) -> Self {
        let memory = SPARE.with_borrow_mut(|spare| {
            // The smallest that fits. Failing that the largest makes way, so the total stays bounded.
            let index = spare.partition_point(|memory| memory.len() < len);
            if index < spare.len() { Some(spare.remove(index)) } else { spare.pop().and(None) }
        });
        Self { memory: memory.unwrap_or_else(|| Aligned::zeros(len)), len }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let memory = std::mem::take(&mut self.memory);
        SPARE.with_borrow_mut(|spare| {
            spare.insert(spare.partition_point(|other| other.len() < memory.len()), memory)
        });
    }
}

impl Deref for Scratch {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.memory[..self.len]
    }
}

impl DerefMut for Scratch {
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.memory[..self.len]
    }
}

/// The start of an output that several threads write, each its own part.
#[derive(Clone, Copy)]
pub(super) struct Output(*mut f32);

// SAFETY: using the pointer is unsafe, and those who do keep to disjoint parts.
unsafe impl Sync for Output {}

impl Output {
    /// Allocates `len` values for `fill` to write, without the cost of zeroing them.
    ///
    /// # Safety
    /// `fill` must write all of them.
    pub(super) unsafe fn collect(len: usize, fill: impl FnOnce(Self)) -> Vec<f32> {
        let mut values = Vec::with_capacity(len);
        fill(Self(values.as_mut_ptr()));
        // SAFETY: the caller vouches that all were written.
        unsafe { values.set_len(len) };
        values
    }

    /// The same as a tensor that starts on a cache line. A custom op cannot give one, as its output
    /// starts where the allocator put it.
    ///
    /// # Safety
    /// `fill` must write every value of `shape`.
    pub(super) unsafe fn tensor(shape: Shape, fill: impl FnOnce(Self)) -> Result<Tensor> {
        // SAFETY: the caller vouches for `fill`.
        unsafe { Filled::new(shape.elem_count(), fill) }.into_tensor(shape)
    }

    pub(super) fn over(values: &mut [f32]) -> Self {
        Self(values.as_mut_ptr())
    }

    /// The same memory, whose first value now has this index.
    pub(super) fn numbered_from(self, first: usize) -> Self {
        Self(self.0.wrapping_sub(first))
    }

    #[inline(always)]
    pub(super) fn at(self, index: usize) -> *mut f32 {
        self.0.wrapping_add(index)
    }
}

/// A kernel's finished output. It starts on a cache line, so that no vector straddles two.
pub(super) struct Filled {
    /// A line longer than the output.
    values: Vec<f32>,
    start: usize,
}

impl Filled {
    /// # Safety
    /// `fill` must write all `len` values.
    pub(super) unsafe fn new(len: usize, fill: impl FnOnce(Output)) -> Self {
        let mut start = 0;
        let padded = |output: Output| {
            start = output.0.addr().wrapping_neg() % size_of::<Line>() / size_of::<f32>();
            // SAFETY: a line more than `len` is allocated, and these are the two ends of that.
            unsafe {
                output.0.write_bytes(0, LINE);
                output.at(len).write_bytes(0, LINE);
            }
            fill(Output(output.at(start)));
        };
        // SAFETY: the ends are zeroed, and the caller vouches for what lies between.
        let values = unsafe { Output::collect(len + LINE, padded) };
        Self { values, start }
    }

    pub(super) fn into_tensor(self, shape: Shape) -> Result<Tensor> {
        let (len, allocated) = (self.len(), self.values.len());
        Tensor::from_vec(self.values, allocated, &Device::Cpu)?.narrow(0, self.start, len)?.reshape(shape)
    }
}

impl Deref for Filled {
    type Target = [f32];

    fn deref(&self) -> &[f32] {
        &self.values[self.start..][..self.values.len() - LINE]
    }
}
