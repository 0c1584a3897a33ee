//! Weights as integers, with a step for each output channel.

use crate::kernels::buffer::Aligned;
use crate::kernels::matmul::Panels;
use crate::kernels::simd::Words;

pub struct Weights {
    /// Of words, so that it has a half or a quarter of the rows.
    pub panels: Panels,
    /// What 1 stands for, by block and then by column. The columns are padded like the panels.
    pub steps: Aligned,
    /// The sum of each column's integers.
    pub totals: Aligned,
}

/// Not `f32::round`, which is a call on processors that cannot be assumed to round.
#[inline(always)]
fn nearest(value: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    value + ROUNDER - ROUNDER
}

impl Weights {
    /// From -127 to 127.
    pub fn bytes(floats: &Panels) -> Self {
        let steps = over_columns(floats, 1, |largest, value, _| largest.max(value.abs() / 127.0));
        Self::new(floats, floats.set.integers().bytes, 1, steps)
    }

    /// With each column of each of so many `blocks` of rows no longer than this, as a vector.
    pub fn of_length(floats: &Panels, words: Words, blocks: usize, length: f32) -> Self {
        // Rounding can add half to every value.
        let length = length - 0.5 * ((floats.depth / blocks) as f32).sqrt();
        let mut steps = over_columns(floats, blocks, |sum, value, _| sum + value * value);
        steps.iter_mut().for_each(|step| *step = step.sqrt() / length);
        Self::new(floats, words, blocks, steps)
    }

    fn new(floats: &Panels, words: Words, blocks: usize, steps: Aligned) -> Self {
        let inverses: Vec<_> =
            steps.iter().map(|step| if step.is_normal() { step.recip() } else { 0.0 }).collect();
        let (count, block_rows) = (words.values(), floats.depth / blocks / words.values());
        let fill = |index, columns: std::ops::Range<usize>, width: usize, panel: &mut [f32]| {
            let rows = panel.chunks_mut(width).zip(floats.panel(index).values.chunks(count * width));
            for (row, (joined, values)) in rows.enumerate() {
                let inverses = &inverses[row / block_rows * floats.padded_columns() + columns.start..];
                for (column, (word, inverse)) in joined.iter_mut().zip(inverses).enumerate() {
                    *word = words.join(|part| nearest(values[part * width + column] * inverse) as i32);
                }
            }
        };
        let panels = Panels { words, ..Panels::new(floats.set, floats.depth / count, floats.columns, fill) };
        let totals = over_columns(floats, blocks, |total, value, at| total + nearest(value * inverses[at]));
        Self { panels, steps, totals }
    }
}

/// Folds each column of each block of rows, from zero. `fold` is also given the result's index.
fn over_columns(floats: &Panels, blocks: usize, fold: impl Fn(f32, f32, usize) -> f32) -> Aligned {
    let mut results = Aligned::zeros(blocks * floats.padded_columns());
    for panel in (0..floats.count()).map(|index| floats.panel(index)) {
        for (row, values) in panel.values.chunks(panel.width).enumerate() {
            let start = row / (floats.depth / blocks) * floats.padded_columns() + panel.columns.start;
            for (column, (result, &value)) in results[start..].iter_mut().zip(values).enumerate() {
                *result = fold(*result, value, start + column);
            }
        }
    }
    results
}
