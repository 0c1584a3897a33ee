//! Finishing a tile of sums that went through memory, as those of integers and of deep windows do.

use std::ops::Range;

use super::epilogue::Epilogue;
use super::narrow::{Scale, Weights};
use crate::kernels::matmul::{Panel, with_vectors};
use crate::kernels::simd::{Simd, Vectorized};

/// Rows that are finished together, which leaves registers for an activation's constants.
const ROWS: usize = 3;

pub(super) struct Finish<'a> {
    /// A whole tile, with a row as wide as the panel for each pixel.
    pub sums: *const f32,
    pub pixels: Range<usize>,
    pub panel: &'a Panel<'a>,
    pub epilogue: &'a Epilogue<'a>,
    /// If the sums are integers, the panel's weights and the scale of each pixel's input.
    pub narrow: Option<(&'a Weights, &'a [Scale])>,
}

impl Finish<'_> {
    /// # Safety
    /// The fields must be as they say, and only this thread may write that part of the output.
    #[inline(always)]
    pub(super) unsafe fn store<S: Simd>(&self, simd: S) {
        with_vectors!(S, self.panel.width, VECTORS => simd.vectorize(Wide::<VECTORS>(self)));
    }
}

struct Wide<'a, const VECTORS: usize>(&'a Finish<'a>);

impl<const VECTORS: usize> Vectorized for Wide<'_, VECTORS> {
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices are what gets unrolled")]
    fn run<S: Simd>(self, simd: S) {
        let Finish { sums: memory, ref pixels, panel, epilogue, narrow } = *self.0;
        for first in (0..pixels.len()).step_by(ROWS) {
            let (used, mut sums) = (ROWS.min(pixels.len() - first), [[simd.splat(0.0); VECTORS]; ROWS]);
            // SAFETY: only `Finish::store` gets here, and the steps and totals are padded like the panels.
            unsafe {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] =
                            simd.load(memory.add(((first + row) * VECTORS + vector) * S::LANES));
                    }
                }
                if let Some((Weights { steps, totals, .. }, scales)) = narrow {
                    for row in 0..ROWS {
                        let Scale { step, zero } = scales[first + row.min(used - 1)];
                        for vector in 0..VECTORS {
                            let column = panel.columns.start + vector * S::LANES;
                            let (sum, total) =
                                (simd.to_floats(sums[row][vector]), simd.load(totals.as_ptr().add(column)));
                            let step = simd.mul(simd.splat(step), simd.load(steps.as_ptr().add(column)));
                            sums[row][vector] = simd.mul(simd.mul_add(simd.splat(-zero), total, sum), step);
                        }
                    }
                }
                epilogue.store(simd, sums, pixels.start + first, used, panel.columns.start);
            }
        }
    }
}
