//! The register tile at the heart of every dense convolution, and the layout of its weights.

use std::ops::Range;

use rayon::prelude::*;

use super::buffer::{Aligned, LINE};
use super::simd::{InstructionSet, Simd, Vectorized, Words};

/// Rows in a tile of sums.
pub(super) const TILE_ROWS: usize = 6;
/// The most that [`Simd::TILE_VECTORS`] can be.
const MAX_TILE_VECTORS: usize = 4;
/// The values of a run that are multiplied in one turn of the loop.
const UNROLLED: usize = 4;
pub(super) const FLOATS: u8 = Words::Floats as u8;

/// A `depth` x `columns` matrix cut into panels one tile wide, each stored row by row.
///
/// The last panel is padded with zeros to whole vectors.
pub(super) struct Panels {
    pub set: InstructionSet,
    pub depth: usize,
    pub columns: usize,
    pub words: Words,
    pub values: Aligned,
}

/// One panel of [`Panels`].
pub(super) struct Panel<'a> {
    pub columns: Range<usize>,
    /// Values in a row, padding included.
    pub width: usize,
    pub values: &'a [f32],
}

impl Panels {
    /// Calls `fill` with each panel's index, columns, width and zeroed values.
    pub(super) fn new(
        set: InstructionSet,
        depth: usize,
        columns: usize,
        fill: impl Fn(usize, Range<usize>, usize, &mut [f32]) + Sync,
    ) -> Self {
        let len = depth * columns.next_multiple_of(set.lanes());
        let mut values = Aligned::zeros(len);
        let fill_panel = |(index, panel): (usize, &mut [f32])| {
            let first = index * set.tile_width();
            fill(index, first..columns.min(first + set.tile_width()), panel.len() / depth, panel);
        };
        // Loading a model must not start rayon's global pool in a host that has no use for it.
        match rayon::current_thread_index() {
            Some(_) => {
                values[..len].par_chunks_mut(depth * set.tile_width()).enumerate().for_each(fill_panel)
            }
            None => values[..len].chunks_mut(depth * set.tile_width()).enumerate().for_each(fill_panel),
        }
        Self { set, depth, columns, words: Words::Floats, values }
    }

    pub(super) fn padded_columns(&self) -> usize {
        self.columns.next_multiple_of(self.set.lanes())
    }

    pub(super) fn count(&self) -> usize {
        self.columns.div_ceil(self.set.tile_width())
    }

    /// How many of the left matrix's `rows` to multiply by one panel in a task: whole tiles, at most
    /// `max_tiles`, and few enough that every thread has work.
    pub(super) fn rows_per_task(&self, rows: usize, max_tiles: usize) -> usize {
        let tiles = rows.div_ceil(TILE_ROWS);
        let groups_for_threads = (2 * rayon::current_num_threads()).div_ceil(self.count());
        tiles.div_ceil(tiles.div_ceil(max_tiles).max(groups_for_threads)) * TILE_ROWS
    }

    #[inline(always)]
    pub(super) fn panel(&self, index: usize) -> Panel<'_> {
        let first = index * self.set.tile_width();
        let columns = first..self.columns.min(first + self.set.tile_width());
        let width = columns.len().next_multiple_of(self.set.lanes());
        Panel { values: &self.values[first * self.depth..][..width * self.depth], columns, width }
    }
}

/// Where the values of one row of the left matrix lie: `count` runs of `len` values each.
///
/// This lets a row be a window of a picture, so no patch matrix is ever built.
#[derive(Clone, Copy)]
pub(super) struct Runs {
    pub count: usize,
    pub len: usize,
    /// From the start of one run to the start of the next.
    pub stride: usize,
    /// From one value of a run to the next.
    pub step: usize,
}

/// The product of up to [`TILE_ROWS`] rows with part of a panel.
pub(super) struct Tile {
    /// The first value of each row. Spare ones repeat a row that is in use.
    pub rows: [*const f32; TILE_ROWS],
    pub rows_used: usize,
    pub runs: Runs,
    /// One row of `width` values for each value of the runs.
    pub weights: *const f32,
    pub width: usize,
    /// `TILE_ROWS` rows of `width` values.
    pub sums: *mut f32,
    /// Whether to add to the sums, not replace them.
    pub accumulate: bool,
    /// Weights that a later tile needs. One cache line is fetched for each row multiplied.
    pub upcoming: *const f32,
}

/// Shares the fetching of the `depth` rows of weights that start at `next` among the first few
/// tiles that are multiplied before them, so that memory is read while the cores are busy.
#[inline(always)]
pub(super) fn share_of_upcoming(next: *const f32, depth: usize, width: usize, tile: usize) -> *const f32 {
    next.wrapping_add(tile.min(width.div_ceil(LINE) - 1) * depth * LINE)
}

/// Evaluates `$body` with a constant, `$vectors`, that is the vectors in a `$width` of values.
macro_rules! with_vectors {
    ($simd:ty, $width:expr, $vectors:ident => $body:expr) => {
        with_vectors!($width / <$simd>::LANES, $vectors => $body, 1 if true, 3 if <$simd>::TILE_VECTORS > 2, 4 if <$simd>::TILE_VECTORS > 2)
    };
    ($count:expr, $vectors:ident => $body:expr, $($each:literal if $exists:expr),*) => {
        match $count {
            $($each if const { $exists } => {
                const $vectors: usize = $each;
                $body
            })*
            _ => {
                const $vectors: usize = 2;
                $body
            }
        }
    };
}
pub(super) use with_vectors;

impl Tile {
    /// # Safety
    /// The pointers must be valid for what their fields describe, and `width` a whole number of
    /// vectors that is at most `S::TILE_VECTORS`.
    #[inline(always)]
    pub(super) unsafe fn multiply<S: Simd>(&self, simd: S) {
        self.multiply_words::<S, FLOATS>(simd);
    }

    /// The same for rows and weights of any words. The sums of integers are integers.
    ///
    /// # Safety
    /// As for [`Tile::multiply`], and any integer `words` must be among `simd`'s.
    #[inline(always)]
    pub(super) unsafe fn multiply_as<S: Simd>(&self, simd: S, words: Words) {
        macro_rules! among {
            ($($kind:ident)*) => {
                match words {
                    $(Words::$kind if const { has::<S>(Words::$kind) } => self.multiply_words::<S, { Words::$kind as u8 }>(simd),)*
                    _ => self.multiply_words::<S, FLOATS>(simd),
                }
            };
        }
        among!(Pairs FusedPairs Quads FusedQuads);
    }

    #[inline(always)]
    fn multiply_words<S: Simd, const WORDS: u8>(&self, simd: S) {
        const { assert!(S::TILE_VECTORS <= MAX_TILE_VECTORS) };
        match self.rows_used {
            ..=2 => self.with_rows::<S, 2, WORDS>(simd),
            3 | 4 => self.with_rows::<S, 4, WORDS>(simd),
            _ => self.with_rows::<S, TILE_ROWS, WORDS>(simd),
        }
    }

    #[inline(always)]
    fn with_rows<S: Simd, const ROWS: usize, const WORDS: u8>(&self, simd: S) {
        with_vectors!(S, self.width, VECTORS => simd.vectorize(Sized::<ROWS, VECTORS, WORDS>(self)));
    }
}

/// So that no tile is compiled for words that an instruction set never has.
const fn has<S: Simd>(words: Words) -> bool {
    let mut index = 0;
    while index < S::WORDS.len() && S::WORDS[index] as u8 != words as u8 {
        index += 1;
    }
    index < S::WORDS.len()
}

/// A tile whose size is a constant, so that its sums stay in registers.
struct Sized<'a, const ROWS: usize, const VECTORS: usize, const WORDS: u8>(&'a Tile);

impl<const ROWS: usize, const VECTORS: usize, const WORDS: u8> Vectorized
    for Sized<'_, ROWS, VECTORS, WORDS>
{
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    fn run<S: Simd>(self, simd: S) {
        let Tile { rows, runs, weights, sums: memory, accumulate, upcoming, .. } = *self.0;
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        // SAFETY: only `Tile::multiply` gets here, and its caller vouches for every pointer.
        unsafe {
            if accumulate {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = simd.load(memory.add((row * VECTORS + vector) * S::LANES));
                    }
                }
            }
            add_products::<S, ROWS, VECTORS, WORDS>(
                simd,
                &mut sums,
                std::array::from_fn(|row| rows[row]),
                runs,
                weights,
                Some(upcoming),
            );
            for row in 0..ROWS {
                for vector in 0..VECTORS {
                    simd.store(memory.add((row * VECTORS + vector) * S::LANES), sums[row][vector]);
                }
            }
        }
    }
}

/// Adds the products of some rows with `weights` to sums that are in registers.
///
/// # Safety
/// The pointers must be valid as those of a [`Tile`] are, and any integer `WORDS` among `simd`'s.
#[inline(always)]
pub(super) unsafe fn add_products<S: Simd, const ROWS: usize, const VECTORS: usize, const WORDS: u8>(
    simd: S,
    sums: &mut [[S::Vector; VECTORS]; ROWS],
    rows: [*const f32; ROWS],
    runs: Runs,
    mut weights: *const f32,
    mut upcoming: Option<*const f32>,
) {
    macro_rules! add_one {
        ($offset:ident) => {
            let mut right = [simd.splat(0.0); VECTORS];
            for vector in 0..VECTORS {
                // SAFETY: the caller vouches for the weights.
                right[vector] = unsafe { simd.load(weights.add(vector * S::LANES)) };
            }
            for row in 0..ROWS {
                // SAFETY: the caller vouches for the rows.
                let left = simd.splat(unsafe { *rows[row].add($offset) });
                for vector in 0..VECTORS {
                    sums[row][vector] = if WORDS == FLOATS {
                        simd.mul_add(left, right[vector], sums[row][vector])
                    } else {
                        // SAFETY: the caller vouches for the words.
                        unsafe { simd.add_dots::<WORDS>(sums[row][vector], left, right[vector]) }
                    };
                }
            }
            if let Some(line) = &mut upcoming {
                simd.prefetch(*line);
                *line = line.wrapping_add(LINE);
            }
            weights = weights.wrapping_add(VECTORS * S::LANES);
            $offset += runs.step;
        };
    }
    for run in 0..runs.count {
        let mut offset = run * runs.stride;
        // A core that another thread shares has no instructions to spare for counting.
        for _ in 0..runs.len / UNROLLED {
            for _ in 0..UNROLLED {
                add_one!(offset);
            }
        }
        for _ in 0..runs.len % UNROLLED {
            add_one!(offset);
        }
    }
}
