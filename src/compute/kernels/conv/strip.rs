//! The product of evenly spaced windows with one panel of weights, finished in the registers.
//!
//! In a shallow layer, taking the sums through memory would cost a third as much as making them.

use std::ops::Range;

use super::epilogue::Epilogue;
use crate::kernels::matmul::{FLOATS, Panel, Runs, TILE_ROWS, add_products, share_of_upcoming, with_vectors};
use crate::kernels::simd::{Simd, Vectorized};

/// Some of the values of each window.
#[derive(Clone, Copy)]
pub(super) struct Part {
    /// Where the window of the output's first pixel would start, if the strip went back that far.
    pub origin: *const f32,
    /// From one pixel's window to the next.
    pub spacing: usize,
    pub runs: Runs,
}

// SAFETY: the pointer is only read.
unsafe impl Sync for Part {}

pub(super) struct Strip<'a> {
    pub parts: &'a [Part],
    pub pixels: Range<usize>,
    pub panel: &'a Panel<'a>,
    /// The row of the panel that the parts start at.
    pub first_row: usize,
    pub epilogue: &'a Epilogue<'a>,
}

impl Strip<'_> {
    /// # Safety
    /// Every part must be readable for each of the pixels, the panel must have a row for each of
    /// their values, and only this thread may write the panel's channels of those pixels.
    #[inline(always)]
    pub(super) unsafe fn multiply<S: Simd>(&self, simd: S) {
        with_vectors!(S, self.panel.width, VECTORS => simd.vectorize(Wide::<VECTORS>(self)));
    }
}

/// A strip whose width is a constant, so that its sums stay in registers.
struct Wide<'a, const VECTORS: usize>(&'a Strip<'a>);

impl<const VECTORS: usize> Wide<'_, VECTORS> {
    /// The sums of `used` pixels. Spare rows repeat the last.
    ///
    /// # Safety
    /// The pixels must be the strip's.
    #[inline(always)]
    unsafe fn sums<S: Simd, const ROWS: usize>(
        &self,
        simd: S,
        first: usize,
        used: usize,
    ) -> [[S::Vector; VECTORS]; ROWS] {
        let Strip { parts, ref pixels, panel, first_row, .. } = *self.0;
        let (width, tile) = (VECTORS * S::LANES, (first - pixels.start) / TILE_ROWS);
        let mut weights = panel.values.as_ptr().wrapping_add(first_row * width);
        let mut sums = [[simd.splat(0.0); VECTORS]; ROWS];
        for &Part { origin, spacing, runs } in parts {
            let rows = std::array::from_fn(|row| origin.wrapping_add((first + row.min(used - 1)) * spacing));
            let depth = runs.count * runs.len;
            // A narrow panel is the last.
            let upcoming = (VECTORS == S::TILE_VECTORS)
                .then(|| share_of_upcoming(weights.wrapping_add(panel.values.len()), depth, width, tile));
            // SAFETY: only `Strip::multiply` gets here, and its caller vouches for every pointer.
            unsafe {
                add_products::<S, ROWS, VECTORS, FLOATS>(
                    simd,
                    &mut sums,
                    rows,
                    Runs { step: 1, ..runs },
                    weights,
                    upcoming,
                )
            };
            weights = weights.wrapping_add(depth * width);
        }
        sums
    }

    /// # Safety
    /// The pixels must be the strip's.
    #[inline(always)]
    unsafe fn tile<S: Simd, const ROWS: usize>(&self, simd: S, first: usize, used: usize) {
        // SAFETY: only `Strip::multiply` gets here, and its caller vouches for the output.
        unsafe {
            let sums = self.sums::<S, ROWS>(simd, first, used);
            self.0.epilogue.store(simd, sums, first, used, self.0.panel.columns.start);
        }
    }
}

impl<const VECTORS: usize> Vectorized for Wide<'_, VECTORS> {
    #[inline(always)]
    fn run<S: Simd>(self, simd: S) {
        let Range { start: mut first, end } = self.0.pixels;
        // SAFETY: these tiles divide the strip's pixels.
        unsafe {
            while end - first >= TILE_ROWS {
                self.tile::<S, TILE_ROWS>(simd, first, TILE_ROWS);
                first += TILE_ROWS;
            }
            if end - first > 2 {
                let used = (end - first).min(4);
                self.tile::<S, 4>(simd, first, used);
                first += used;
            }
            if end > first {
                self.tile::<S, 2>(simd, first, end - first);
            }
        }
    }
}
