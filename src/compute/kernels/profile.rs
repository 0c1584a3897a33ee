//! Timing each kernel that a network calls, beside what this machine can do at best.

use std::cell::RefCell;
use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use super::buffer::Scratch;
use super::matmul::{Runs, TILE_ROWS, Tile};
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};

thread_local! {
    /// Where this thread lists its calls, while it is being profiled.
    static CALLS: RefCell<Option<Sender<KernelCall>>> = const { RefCell::new(None) };
}

/// One call of a kernel.
#[derive(Clone, Debug)]
pub struct KernelCall {
    /// The algorithm and the shapes.
    pub name: String,
    /// Those of the plain algorithm, so Winograd's rate can be over the peak.
    pub operations: usize,
    /// How long it took.
    pub time: Duration,
}

/// Runs `work`, and lists the convolutions, pools and attentions that the current pool ran meanwhile.
pub fn profile<T>(work: impl FnOnce() -> T) -> (T, Vec<KernelCall>) {
    let record = |sender: Option<Sender<KernelCall>>| {
        rayon::broadcast(|_| CALLS.set(sender.clone()));
        CALLS.set(sender);
    };
    let (sender, calls) = channel();
    record(Some(sender));
    let result = work();
    record(None);
    (result, calls.try_iter().collect())
}

pub(super) fn timed<T>(describe: impl FnOnce() -> (String, usize), work: impl FnOnce() -> T) -> T {
    let recording = CALLS.with_borrow(Clone::clone).map(|calls| (calls, Instant::now()));
    let result = work();
    if let Some((calls, start)) = recording {
        let (time, (name, operations)) = (start.elapsed(), describe());
        calls.send(KernelCall { name, operations, time }).ok();
    }
    result
}

/// The operations a second of the register tile on every thread, with all its data in the cache.
pub fn peak_operations() -> f64 {
    let (set, tasks) = (InstructionSet::best(), Peak(16 * rayon::current_num_threads()));
    let once = |_| {
        let start = Instant::now();
        run_all(set, &tasks);
        (2 * TILE_ROWS * set.tile_width() * Peak::DEPTH * Peak::REPEATS * tasks.0) as f64
            / start.elapsed().as_secs_f64()
    };
    (0..20).map(once).fold(0.0, f64::max)
}

struct Peak(usize);

impl Peak {
    const DEPTH: usize = 96;
    const REPEATS: usize = 1000;
}

impl Tasks for Peak {
    fn count(&self) -> usize {
        self.0
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, _: usize) {
        let width = S::TILE_VECTORS * S::LANES;
        let (mut weights, mut sums) = (Scratch::new(Self::DEPTH * width), Scratch::new(TILE_ROWS * width));
        weights.fill(0.5);
        let tile = Tile {
            rows: std::array::from_fn(|row| weights[row * Self::DEPTH..].as_ptr()),
            rows_used: TILE_ROWS,
            runs: Runs { count: 1, len: Self::DEPTH, stride: 0, step: 1 },
            weights: weights.as_ptr(),
            width,
            sums: sums.as_mut_ptr(),
            accumulate: false,
            upcoming: weights.as_ptr(),
        };
        for _ in 0..Self::REPEATS {
            // SAFETY: a tile is wider than it has rows, so the weights hold those too.
            unsafe { std::hint::black_box(&tile).multiply(simd) };
        }
    }
}
