//! A 7 x 7 window of stride 2, as in ResNet's stem, as a 4 x 4 one of stride 1 that Winograd's
//! method can take. Each 2 x 2 pixels of the input become one, with four times the channels.

use rayon::prelude::*;

use crate::kernels::buffer::Scratch;
use crate::kernels::geometry::{Geometry, Sweep};
use crate::kernels::matmul::Panels;

/// The side of the new window. Its first row and column of the old pixels have weights of zero.
const TAPS: usize = 4;

/// The sweep over the joined pixels, if this one can be made so.
pub fn sweep(sweep: &Sweep) -> Option<Sweep> {
    let (
        Geometry {
            kernel: [time_taps, 7, 7],
            stride: [1, 2, 2],
            padding: [time_padding, 3, 3],
            overhangs: false,
        },
        [frames, height, width],
    ) = (sweep.geometry, sweep.input)
    else {
        return None;
    };
    let mut joined = *sweep;
    joined.geometry = Geometry::new([time_taps, TAPS, TAPS], [1; 3], [time_padding, 2, 2]);
    (joined.input, joined.channels) = ([frames, height.div_ceil(2), width.div_ceil(2)], 4 * sweep.channels);
    Some(joined)
}

/// Turns the direct kernel's `(T * 7 * 7 * in, out)` into `(T * 4 * 4 * 2 * 2 * in, out)`.
pub fn weights(direct: &Panels, sweep: &Sweep) -> Panels {
    Panels::new(direct.set, direct.depth / 49 * 64, direct.columns, |index, _, width, panel| {
        let len = sweep.channels * width;
        for (tap, values) in direct.panel(index).values.chunks(len).enumerate() {
            let (t, y, x) = (tap / 49, tap / 7 % 7 + 1, tap % 7 + 1);
            let joined = (t * TAPS + y / 2) * TAPS + x / 2;
            panel[(4 * joined + 2 * (y % 2) + x % 2) * len..][..len].copy_from_slice(values);
        }
    })
}

pub fn input(input: &[f32], sweep: &Sweep) -> Scratch {
    let Sweep { input: [_, height, width], channels, .. } = *sweep;
    let (row_len, joined_len) = (width * channels, width.div_ceil(2) * 4 * channels);
    let mut joined = Scratch::new(sweep.batch * sweep.input[0] * height.div_ceil(2) * joined_len);
    let frames =
        joined.par_chunks_mut(height.div_ceil(2) * joined_len).zip(input.par_chunks(height * row_len));
    frames.for_each(|(joined, frame)| {
        joined.fill(0.0);
        for (y, row) in frame.chunks(row_len).enumerate() {
            let places = joined[y / 2 * joined_len + y % 2 * 2 * channels..].chunks_mut(4 * channels);
            for (place, pair) in places.zip(row.chunks(2 * channels)) {
                // RGB's copy is a few moves, and any other a call.
                match <[f32; 6]>::try_from(pair) {
                    Ok(pair) => place[..6].copy_from_slice(&pair),
                    Err(_) => place[..pair.len()].copy_from_slice(pair),
                }
            }
        }
    });
    joined
}
