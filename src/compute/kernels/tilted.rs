//! Bilinear samples of an RGB picture along a line at any angle.

/// Positions have this many steps to a pixel, as converting each from a float costs more than mixing its pixels.
const ONE: i64 = 1 << 16;
/// Samples are fetched this many at a time, and then mixed by one loop that vectorises.
const RUN: usize = 64;

/// Fills `samples` from `start` on, a `step` apart, each times `gain`. Whole positions are the middles of pixels,
/// and the picture's edges repeat. It takes the instruction set of the code that it is inlined into.
#[inline(always)]
pub(crate) fn sample_line(
    pixels: &[[u8; 3]],
    width: usize,
    [start, step]: [[f32; 2]; 2],
    gain: f32,
    samples: &mut [[f32; 3]],
) {
    let fixed = |at: f32| (at.clamp(-1e7, 1e7) * ONE as f32) as i64;
    let ([mut x, mut y], [x_step, y_step]) = (start.map(fixed), step.map(fixed));
    let (bytes, last_x, last_y) =
        (pixels.as_flattened(), (width as i64 - 1) * ONE, ((pixels.len() / width) as i64 - 1) * ONE);
    for samples in samples.chunks_mut(RUN) {
        let (mut upper, mut lower, mut across, mut down) = ([0; RUN], [0; RUN], [0; RUN], [0; RUN]);
        for index in 0..samples.len() {
            let (inside_x, inside_y) = (x.max(0).min(last_x), y.max(0).min(last_y));
            let at = 3 * ((inside_y >> 16) as usize * width + (inside_x >> 16) as usize);
            // What lies past an edge has no weight.
            (upper[index], lower[index]) = (two_pixels(bytes, at), two_pixels(bytes, at + 3 * width));
            (across[index], down[index]) = ((inside_x >> 8) as u8, (inside_y >> 8) as u8);
            (x, y) = (x + x_step, y + y_step);
        }
        let mut planes = [[0.0; RUN]; 3];
        for (channel, plane) in planes.iter_mut().enumerate() {
            for index in 0..RUN {
                let (upper, lower) = (
                    mix_pair(upper[index] >> (8 * channel), across[index]),
                    mix_pair(lower[index] >> (8 * channel), across[index]),
                );
                plane[index] = mix(upper, lower, down[index]) as f32 * (gain / ONE as f32);
            }
        }
        for (index, sample) in samples.iter_mut().enumerate() {
            *sample = [planes[0][index], planes[1][index], planes[2][index]];
        }
    }
}

#[inline(always)]
fn two_pixels(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn near_the_end(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte))
    }
    let rest = bytes.get(at..).unwrap_or_default();
    match rest.first_chunk() {
        Some(&eight) => u64::from_le_bytes(eight),
        None => near_the_end(rest),
    }
}

/// The lowest byte with the same channel of the next pixel.
#[inline(always)]
fn mix_pair(pair: u64, share: u8) -> i32 {
    mix(pair as i32 & 0xFF, (pair as u32 >> 24) as i32, share)
}

/// With eight more bits after the point.
#[inline(always)]
fn mix(from: i32, to: i32, share: u8) -> i32 {
    (from << 8) + (to - from) * i32::from(share)
}
