//! Timing each kernel that a network calls, beside what this machine can do at best, and counting a GPU's work.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::buffer::Scratch;
use super::matmul::{Runs, TILE_ROWS, Tile};
use super::simd::{InstructionSet, Simd};
use super::tasks::{Tasks, run_all};

thread_local! {
    /// Where this thread lists its calls, while it is being profiled.
    static RECORD: RefCell<Option<Arc<Mutex<Profile>>>> = const { RefCell::new(None) };
}

/// Something that a GPU is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cost {
    /// One of our kernels, by itself or in a replay.
    Launches,
    /// Memory for a result or an input.
    Allocations,
    /// To or from the host.
    Copies,
    /// The host stops until what it launched is done.
    Waits,
    /// A batch through recorded launches, which on CUDA are one graph.
    Replays,
    /// A batch through a network's own code. What Candle launches and allocates for it is not counted.
    EagerPasses,
}

impl Cost {
    /// Each of them.
    pub const ALL: [Self; 6] =
        [Self::Launches, Self::Allocations, Self::Copies, Self::Waits, Self::Replays, Self::EagerPasses];

    pub(crate) fn note(self, times: usize) {
        RECORD.with_borrow(|record| {
            record.iter().for_each(|record| lock(record).costs[self as usize] += times)
        });
    }
}

/// What was asked of the kernels.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// The convolutions, pools and attentions on the CPU.
    pub calls: Vec<KernelCall>,
    /// How many of each of [`Cost::ALL`] there were.
    pub costs: [usize; Cost::ALL.len()],
}

fn lock(record: &Mutex<Profile>) -> MutexGuard<'_, Profile> {
    record.lock().unwrap_or_else(PoisonError::into_inner)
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

/// Runs `work`, and records what this thread and the current pool did meanwhile.
pub fn profile<T>(work: impl FnOnce() -> T) -> (T, Profile) {
    let record_in = |record: Option<&Arc<Mutex<Profile>>>| {
        rayon::broadcast(|_| RECORD.set(record.cloned()));
        RECORD.set(record.cloned());
    };
    let record = Arc::default();
    record_in(Some(&record));
    let result = work();
    record_in(None);
    (result, std::mem::take(&mut lock(&record)))
}

pub(super) fn timed<T>(describe: impl FnOnce() -> (String, usize), work: impl FnOnce() -> T) -> T {
    let recording = RECORD.with_borrow(Clone::clone).map(|record| (record, Instant::now()));
    let result = work();
    if let Some((record, start)) = recording {
        let (time, (name, operations)) = (start.elapsed(), describe());
        lock(&record).calls.push(KernelCall { name, operations, time });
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
