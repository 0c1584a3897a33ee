//! Dividing the method's three steps among threads.

use super::transforms::POINTS;
use super::{Group, Points, Winograd, patch_count};
use crate::kernels::buffer::Scratch;
use crate::kernels::matmul::TILE_ROWS;
use crate::kernels::simd::Simd;
use crate::kernels::tasks::{Tasks, run_all};

/// Longer clips are cut, to bound a group's memory.
const MAX_FRAMES: usize = 16;
/// With fewer groups than this for each, threads wait long for the last.
const GROUPS_PER_THREAD: usize = 4;

/// # Safety
/// The weights, the input and the epilogue must all have the sizes that the sweep implies.
pub(super) unsafe fn run<const TAPS: usize, const NARROW: bool>(layer: &Winograd<TAPS, NARROW>) {
    let (threads, Winograd { weights, sweep, .. }) = (rayon::current_num_threads(), layer);
    let (patches, spans) = (patch_count(sweep), sweep.output[0].div_ceil(MAX_FRAMES));
    let frames = sweep.output[0].div_ceil(spans);

    // Weights that stay in the cache want small groups, so that the points do too. Larger ones are
    // read again for every group, so want many rows.
    let cached = weights.depth * weights.columns <= 1 << 18;
    let wanted = (patches * frames).div_ceil(if cached { 24 } else { 96 }).min(patches);
    let few = wanted * spans < GROUPS_PER_THREAD * threads;
    let group_patches = match patches.div_ceil(wanted) {
        _ if cached && few => patches.div_ceil(wanted.next_multiple_of(threads)),
        len if frames == 1 => len.next_multiple_of(TILE_ROWS),
        len => len,
    };
    let groups = Groups { layer, patches: group_patches, frames, spans };
    if cached || !few {
        return run_all(weights.set, &groups);
    }
    for index in 0..groups.count() {
        let (group, _memory) = groups.group(index, weights.count());
        for step in [Step::Input, Step::Products, Step::Output] {
            run_all(weights.set, &Shared { layer, group: &group, step });
        }
    }
}

/// A task takes one group through all three steps, a panel at a time, so that its points never
/// leave the cache.
struct Groups<'a, const TAPS: usize, const NARROW: bool> {
    layer: &'a Winograd<'a, TAPS, NARROW>,
    patches: usize,
    frames: usize,
    spans: usize,
}

impl<const TAPS: usize, const NARROW: bool> Groups<'_, TAPS, NARROW> {
    /// A group and its memory, which has room for the sums of this many `panels`.
    fn group(&self, index: usize, panels: usize) -> (Group, Scratch) {
        let Winograd { weights, sweep, .. } = self.layer;
        let nth = |index: usize, len: usize, end: usize| index * len..end.min((index + 1) * len);
        let patches = nth(index / self.spans, self.patches, patch_count(sweep));
        let frames = nth(index % self.spans, self.frames, sweep.output[0]);
        let input_rows = (frames.len() + sweep.geometry.kernel[0] - 1) * patches.len();
        let sum_rows = (frames.len() * patches.len()).next_multiple_of(TILE_ROWS);

        let row_stride = sweep.channels.next_multiple_of(weights.set.lanes()) / weights.words.values();
        let point_stride = Points::point_stride(input_rows, row_stride);
        let sum_stride = Points::point_stride(sum_rows, weights.panel(0).width);
        let len = POINTS * (point_stride + panels * sum_stride);
        let mut memory = Scratch::new(len + patches.len());
        let points = Points { start: memory.as_mut_ptr(), row_stride, point_stride };
        (
            Group { patches, frames, input_rows, points, steps: points.start.wrapping_add(len), sum_stride },
            memory,
        )
    }
}

impl<const TAPS: usize, const NARROW: bool> Tasks for Groups<'_, TAPS, NARROW> {
    const IN_STEP: bool = true;

    fn count(&self) -> usize {
        patch_count(self.layer.sweep).div_ceil(self.patches) * self.spans
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (layer, (group, _memory)) = (self.layer, self.group(task, 1));
        // SAFETY: the memory has these rows, each step follows the last, and groups share no output.
        unsafe {
            for patch in 0..group.patches.len() {
                layer.transform_patch(simd, &group, patch);
            }
            for index in 0..layer.weights.count() {
                let panel = &layer.weights.panel(index);
                let sums = group.sums(0, panel);
                for point in 0..POINTS {
                    let next = weights_of(panel.values, point).as_ptr_range().end;
                    layer.multiply(simd, &group, point, weights_of(panel.values, point), sums, next);
                }
                for row in group.rows() {
                    layer.transform_output(simd, &group, row, panel, sums);
                }
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Step {
    Input,
    Products,
    Output,
}

/// One step of a group that all the threads work on. A task is a patch, a point or a row of the sums.
struct Shared<'a, const TAPS: usize, const NARROW: bool> {
    layer: &'a Winograd<'a, TAPS, NARROW>,
    group: &'a Group,
    step: Step,
}

impl<const TAPS: usize, const NARROW: bool> Tasks for Shared<'_, TAPS, NARROW> {
    fn count(&self) -> usize {
        match self.step {
            Step::Input => self.group.patches.len(),
            Step::Products => POINTS,
            Step::Output => self.group.rows().len(),
        }
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let Self { layer, group, step } = *self;
        let panels = layer.weights.count();
        // SAFETY: the memory has every panel's sums, the step before is finished, and tasks share
        // no row or point.
        unsafe {
            if let Step::Input = step {
                return layer.transform_patch(simd, group, task);
            }
            for index in 0..panels {
                let panel = &layer.weights.panel(index);
                let sums = group.sums(index, panel);
                if let Step::Output = step {
                    layer.transform_output(simd, group, task, panel, sums);
                } else {
                    let next_point = (task + (index + 1) / panels) % POINTS;
                    let next = weights_of(layer.weights.panel((index + 1) % panels).values, next_point);
                    layer.multiply(simd, group, task, weights_of(panel.values, task), sums, next.as_ptr());
                }
            }
        }
    }
}

#[inline(always)]
fn weights_of(panel: &[f32], point: usize) -> &[f32] {
    let len = panel.len() / POINTS;
    &panel[point * len..][..len]
}
