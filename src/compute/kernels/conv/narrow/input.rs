//! A convolution's input as 256 levels, with its padding written out.

use crate::kernels::buffer::{Output, Scratch};
use crate::kernels::conv::padding::{Padded, source_row};
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::Panels;
use crate::kernels::matrix::Lanes;
use crate::kernels::simd::{MAX_LANES, Simd, Words};
use crate::kernels::tasks::{Tasks, run_all};

pub struct Input {
    /// With a channel for each word.
    pub sweep: Sweep,
    pub padded: Padded<'static>,
    /// The low and the high end of each range.
    ranges: Scratch,
    /// How many output pixels read values of one range.
    pixels_per_range: usize,
    lowest: f32,
}

/// A value is `(integer - zero) * step`.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    pub step: f32,
    pub zero: f32,
}

impl Scale {
    /// Zero is a level, so that padding is exact. One level is spare for rounding to it.
    #[inline(always)]
    fn of(ends: &[f32], lowest: f32) -> Self {
        let step = (ends[1] - ends[0] + f32::MIN_POSITIVE.sqrt()) / 254.0;
        let below = -ends[0] / step;
        Self { step, zero: lowest + (below as i32 + i32::from(below > 0.0)) as f32 }
    }
}

impl Input {
    /// `parts` are as for [`Call`](crate::kernels::conv::cpu::Call), and must be of the sweep's size.
    pub fn new(parts: &[&[f32]], sweep: &Sweep, weights: &Panels) -> Self {
        let (set, words) = (weights.set, weights.words);
        let narrow = sweep.with_channels(sweep.channels / words.values());
        let mut memory =
            Scratch::new(sweep.batch * sweep.padded().iter().product::<usize>() * narrow.channels);
        let is_pointwise = sweep.geometry == Geometry::POINT;
        let lines = sweep.input_pixels() / if is_pointwise { 1 } else { sweep.input[2] };
        let mut ranges = Scratch::new(2 * lines);
        let mut job = Narrowing {
            step: if is_pointwise { Step::Pixels } else { Step::RowRanges },
            parts,
            sweep,
            words,
            lines,
            ranges: Output::over(&mut ranges),
            output: Output::over(&mut memory),
        };
        run_all(set, &job);
        if !is_pointwise {
            let rows = lines / sweep.batch;
            for sample in 0..sweep.batch {
                let own = ranges[2 * sample * rows..][..2 * rows].as_chunks().0;
                // The sum lets no NaN be hidden.
                let ends = own.iter().fold([0f32; 2], |[low, high], &[from, to]| {
                    [low.min(from), high.max(to) + 0.0 * (high + to)]
                });
                ranges[2 * sample..][..2].copy_from_slice(&ends);
            }
            (job.step, job.ranges) = (Step::Rows, Output::over(&mut ranges));
            run_all(set, &job);
        }
        let pixels_per_range = if is_pointwise { 1 } else { sweep.output_pixels() / sweep.batch };
        Self {
            sweep: narrow,
            padded: Padded::written(memory, &narrow),
            ranges,
            pixels_per_range,
            lowest: set.lowest_byte(),
        }
    }

    /// Of all that an output pixel reads.
    #[inline(always)]
    pub(super) fn scale(&self, pixel: usize) -> Scale {
        Scale::of(&self.ranges[2 * (pixel / self.pixels_per_range)..], self.lowest)
    }
}

#[derive(Clone, Copy)]
enum Step {
    /// A task measures and narrows one pixel.
    Pixels,
    /// A task measures one row.
    RowRanges,
    /// A task narrows one row of the padded input, by its sample's range.
    Rows,
}

struct Narrowing<'a> {
    step: Step,
    parts: &'a [&'a [f32]],
    sweep: &'a Sweep,
    words: Words,
    /// The pixels or rows of the input.
    lines: usize,
    ranges: Output,
    output: Output,
}

impl Narrowing<'_> {
    #[inline(always)]
    fn line(&self, index: usize) -> impl Iterator<Item = &[f32]> {
        self.parts.iter().map(move |part| {
            let len = part.len() / self.lines;
            &part[index * len..][..len]
        })
    }

    /// A line's lowest and highest values, with zero between them. The highest is NaN if any is not finite.
    #[inline(always)]
    fn range<S: Simd>(&self, simd: S, index: usize) -> [f32; 2] {
        let zero = simd.splat(0.0);
        let (mut low, mut high, mut faults) = (zero, zero, zero);
        for values in self.line(index) {
            for at in (0..values.len()).step_by(S::LANES) {
                let value = values.lanes_at(simd, at);
                (low, high, faults) =
                    (simd.min(low, value), simd.max(high, value), simd.add(faults, simd.sub(value, value)));
            }
        }
        [-simd.largest(simd.sub(zero, low)), simd.largest(high) + simd.total(faults)]
    }

    /// # Safety
    /// `to` must have room for the line's words, which only this thread may write.
    #[inline(always)]
    unsafe fn narrow<S: Simd>(&self, simd: S, index: usize, scale: Scale, to: *mut f32) {
        let (inverse, zero) = (simd.splat(scale.step.recip()), simd.splat(scale.zero));
        let (size, mut to, mut last) = (4 / self.words.values(), to.cast::<u8>(), [0u8; 2 * MAX_LANES]);
        for values in self.line(index) {
            for at in (0..values.len()).step_by(S::LANES) {
                let integers = simd.to_integers(simd.mul_add(values.lanes_at(simd, at), inverse, zero));
                let count = S::LANES.min(values.len() - at);
                // SAFETY: the caller vouches for the room, and a part of a vector goes by way of `last`.
                unsafe {
                    let whole = if count == S::LANES { to } else { last.as_mut_ptr() };
                    if size == 1 {
                        simd.store_bytes(whole, integers)
                    } else {
                        simd.store_halves(whole, integers)
                    };
                    if count < S::LANES {
                        to.copy_from_nonoverlapping(whole, count * size);
                    }
                    to = to.add(count * size);
                }
            }
        }
    }
}

impl Tasks for Narrowing<'_> {
    const IN_BANDS: bool = true;

    fn count(&self) -> usize {
        let [frames, height, _] = self.sweep.padded();
        if let Step::Rows = self.step { self.sweep.batch * frames * height } else { self.lines }
    }

    #[inline(always)]
    unsafe fn run<S: Simd>(&self, simd: S, task: usize) {
        let (sweep, pixel_words) = (self.sweep, self.sweep.channels / self.words.values());
        // SAFETY: there is a range for each line and a word for every few padded values, and tasks share none
        // that they write.
        unsafe {
            if let Step::Rows = self.step {
                let [frames, height, width] = sweep.padded();
                let ends = self.ranges.at(2 * (task / height / frames)).cast::<[f32; 2]>().read();
                let (scale, margin) =
                    (Scale::of(&ends, S::LOWEST_BYTE), sweep.geometry.padding[2] * pixel_words);
                let row = std::slice::from_raw_parts_mut(
                    self.output.at(task * width * pixel_words),
                    width * pixel_words,
                );
                let zeros = self.words.join(|_| scale.zero as i32);
                let Some(source) = source_row(sweep, task) else { return row.fill(zeros) };
                row[..margin].fill(zeros);
                row[width * pixel_words - margin..].fill(zeros);
                return self.narrow(simd, source, scale, row[margin..].as_mut_ptr());
            }
            let ends = self.range(simd, task);
            self.ranges.at(2 * task).cast::<[f32; 2]>().write(ends);
            if let Step::Pixels = self.step {
                self.narrow(simd, task, Scale::of(&ends, S::LOWEST_BYTE), self.output.at(task * pixel_words));
            }
        }
    }
}
