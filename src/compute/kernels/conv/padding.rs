//! An input with its zero padding written out, so that every window has the same layout.

use rayon::prelude::*;

use crate::kernels::buffer::Scratch;
use crate::kernels::geometry::Sweep;

/// Copying fewer values than this is not worth another thread.
const VALUES_PER_JOB: usize = 1 << 14;

pub(super) struct Padded<'a> {
    input: &'a [f32],
    copy: Option<Scratch>,
    /// From one sample, frame, row and pixel to the next.
    pub strides: [usize; 4],
    /// The same for the windows' corners.
    window_strides: [usize; 4],
}

impl<'a> Padded<'a> {
    pub(super) fn new(input: &'a [f32], sweep: &Sweep) -> Self {
        if sweep.padded() == sweep.input {
            return Self::of(input, None, sweep);
        }
        let mut copy = Scratch::new(sweep.batch * sweep.padded().iter().product::<usize>() * sweep.channels);
        write_padded(input, sweep, &mut copy);
        Self::written(copy, sweep)
    }

    /// From values that have their padding already.
    pub(super) fn written(values: Scratch, sweep: &Sweep) -> Self {
        Self::of(&[], Some(values), sweep)
    }

    fn of(input: &'a [f32], copy: Option<Scratch>, sweep: &Sweep) -> Self {
        let [frames, height, width] = sweep.padded();
        let row = width * sweep.channels;
        let strides = [frames * height * row, height * row, row, sweep.channels];
        let [t, y, x] = sweep.geometry.stride;
        Self {
            input,
            copy,
            strides,
            window_strides: [strides[0], t * strides[1], y * strides[2], x * strides[3]],
        }
    }

    pub(super) fn values(&self) -> &[f32] {
        self.copy.as_deref().unwrap_or(self.input)
    }

    /// The index of the first value in the window of an output pixel.
    #[inline(always)]
    pub(super) fn corner(&self, [sample, t, y]: [usize; 3], x: usize) -> usize {
        let strides = self.window_strides;
        sample * strides[0] + t * strides[1] + y * strides[2] + x * strides[3]
    }
}

/// Which of the input's rows is the `index`th of the padded input; `None` if that is all padding.
#[inline(always)]
pub(super) fn source_row(sweep: &Sweep, index: usize) -> Option<usize> {
    let ([frames, height, _], padding) = (sweep.padded(), sweep.geometry.padding);
    let inside = |axis: usize, position: usize| {
        position.checked_sub(padding[axis]).filter(|&at| at < sweep.input[axis])
    };
    let (t, y) = (inside(0, index / height % frames)?, inside(1, index % height)?);
    Some(sweep.input_row(index / height / frames, t, y))
}

fn write_padded(input: &[f32], sweep: &Sweep, padded: &mut [f32]) {
    let [row_len, margin, len] =
        [sweep.padded()[2], sweep.geometry.padding[2], sweep.input[2]].map(|pixels| pixels * sweep.channels);
    let rows = padded.par_chunks_mut(row_len).with_min_len(VALUES_PER_JOB.div_ceil(row_len));
    rows.enumerate().for_each(|(index, row)| {
        let Some(source) = source_row(sweep, index) else { return row.fill(0.0) };
        row[..margin].fill(0.0);
        row[margin..][..len].copy_from_slice(&input[source * len..][..len]);
        row[margin + len..].fill(0.0);
    });
}
