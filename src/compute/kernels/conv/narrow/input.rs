//! A convolution's input as levels, each sample by its own range, with its padding written out.

use super::levels::{Range, Scale};
use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::conv::padding::{Padded, source_row};
use crate::kernels::geometry::Sweep;
use crate::kernels::matmul::{Panels, TILE_ROWS};
use crate::kernels::simd::{Simd, Words};
use crate::kernels::tasks::{Tasks, run_all};

pub struct Input {
    /// With a channel for each word.
    pub sweep: Sweep,
    pub padded: Padded<'static>,
    /// By sample.
    scales: Vec<Scale>,
    /// The output's pixels in each.
    sample_pixels: usize,
}

impl Input {
    /// `input` must be of the sweep's size.
    pub fn new(input: &[f32], sweep: &Sweep, weights: &Panels) -> Self {
        let (set, words, row_len) = (weights.set, weights.words, sweep.input[2] * sweep.channels);
        let mut ends = Scratch::new(2 * input.len() / row_len);
        run_all(set, &Measuring { input, row_len, ends: Output::over(&mut ends) });
        let of_sample = |rows: &[f32]| {
            // The sum lets no NaN be hidden.
            let widen = |[low, high]: [f32; 2], &[from, to]: &[f32; 2]| {
                [low.min(from), high.max(to) + 0.0 * (high + to)]
            };
            Scale::of(rows.as_chunks().0.iter().fold([0.0; 2], widen), set.lowest_byte())
        };
        let scales: Vec<_> = ends.chunks(ends.len() / sweep.batch).map(of_sample).collect();

        let narrow = sweep.with_channels(sweep.channels / words.values());
        let mut memory =
            Scratch::new(sweep.batch * sweep.padded().iter().product::<usize>() * narrow.channels);
        run_all(set, &Narrowing { input, sweep, words, scales: &scales, output: Output::over(&mut memory) });
        let sample_pixels = sweep.output_pixels() / sweep.batch;
        Self { sweep: narrow, padded: Padded::written(memory, &narrow), scales, sample_pixels }
    }

    /// Of what each of a tile's pixels reads.
    #[inline(always)]
    pub fn scales(&self, pixels: &std::ops::Range<usize>) -> [Scale; TILE_ROWS] {
        match self.scales[..] {
            [only] => [only; TILE_ROWS],
            _ => std::array::from_fn(|row| {
                self.scales[(pixels.start + row).min(pixels.end - 1) / self.sample_pixels]
            }),
        }
    }
}

/// A task finds the ends of one row's range.
struct Measuring<'a> {
    input: &'a [f32],
    row_len: usize,
    ends: Output,
}

impl Tasks for Measuring<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        self.input.len() / self.row_len
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let mut range = Range::new(simd);
        range.add(simd, &self.input[task * self.row_len..][..self.row_len]);
        // SAFETY: there are two ends for each task.
        unsafe { self.ends.at(2 * task).cast::<[f32; 2]>().write(range.ends(simd)) };
    }
}

/// A task narrows one row of the padded input.
struct Narrowing<'a> {
    input: &'a [f32],
    sweep: &'a Sweep,
    words: Words,
    scales: &'a [Scale],
    output: Output,
}

impl Tasks for Narrowing<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        let [frames, height, _] = self.sweep.padded();
        self.sweep.batch * frames * height
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (sweep, pixel_words) = (self.sweep, self.sweep.channels / self.words.values());
        let ([frames, height, width], margin, inside) =
            (sweep.padded(), sweep.geometry.padding[2], sweep.input[2]);
        let (scale, len) = (self.scales[task / height / frames], width * pixel_words);
        // SAFETY: the output has a row for each task.
        let row = unsafe { std::slice::from_raw_parts_mut(self.output.at(task * len), len) };
        let zeros = self.words.join(|_| scale.zero as i32);
        let Some(source) = source_row(sweep, task) else { return row.fill(zeros) };
        row[..margin * pixel_words].fill(zeros);
        row[(margin + inside) * pixel_words..].fill(zeros);
        let values = &self.input[source * inside * sweep.channels..][..inside * sweep.channels];
        // SAFETY: they go between the row's margins.
        unsafe { scale.narrow(simd, values, self.words, row[margin * pixel_words..].as_mut_ptr().cast()) };
    }
}
