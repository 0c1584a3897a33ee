//! Whether a camera's pictures are of a living scene: not dark, not repeated, and not frozen under noise.

use std::collections::VecDeque;

use super::frame::{Picture, Rect, grey};
use crate::config::Cameras;

/// Whole pictures are compared as this many cells across and down, which averages out noise.
const CELLS: usize = 48;
/// The same for a head: three blocks each way, and a border for their gradients.
const HEAD_CELLS: usize = 3 * BLOCK + 2;
const BLOCK: usize = 10;
/// A head must differ from this many earlier ones, so frames that take turns are frozen too.
const HEADS_KEPT: usize = 4;
/// The share of a block's change that a shift must explain. Noise and a codec's refinement explain less.
const MIN_EXPLAINED: f32 = 0.3;
/// A change of this share of the head's contrast is too large for a shift to explain, and for noise to make.
const LARGE_CHANGE: f32 = 0.2;

/// Why a picture is not worth looking at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifeless {
    Dark,
    Repeated,
}

/// The last pictures of one camera.
#[derive(Clone, Debug, Default)]
pub(crate) struct Health {
    last: Option<Picture>,
    heads: VecDeque<(Rect, Vec<f32>)>,
}

impl Health {
    /// A `still` picture may repeat.
    pub(crate) fn check(&mut self, picture: &Picture, still: bool, settings: &Cameras) -> Option<Lifeless> {
        let cells = picture.shrunk(CELLS, CELLS);
        let greens = || cells.pixels().iter().map(|pixel| pixel[1]);
        if f32::from(greens().max()? - greens().min()?) < 255.0 * settings.min_contrast_share {
            return Some(Lifeless::Dark);
        }
        // Not exact equality: a frozen picture still flickers by a level once it has been through a
        // codec. The comparison is with the last live frame, so slow movement adds up.
        let repeats =
            |last: &Picture| last.as_bytes().iter().zip(cells.as_bytes()).all(|(a, b)| a.abs_diff(*b) <= 1);
        if !still && self.last.as_ref().is_some_and(repeats) {
            return Some(Lifeless::Repeated);
        }
        self.last = Some(cells);
        None
    }

    /// Whether the driver's `head` has moved from every place in which it was lately.
    pub(crate) fn has_moved(&mut self, picture: &Picture, head: Rect, settings: &Cameras) -> bool {
        let least = settings.least_movement_share * HEAD_CELLS as f32;
        let differs = |(region, before): &(Rect, Vec<f32>)| {
            levels(picture, region).is_none_or(|now| has_shifted(before, &now, least))
        };
        let moved = self.heads.iter().rev().all(differs);
        if moved {
            self.heads.extend(levels(picture, &head).map(|levels| (head, levels)));
            self.heads.drain(..self.heads.len().saturating_sub(HEADS_KEPT));
        }
        moved
    }
}

/// A region's grey cells, less their mean.
fn levels(picture: &Picture, region: &Rect) -> Option<Vec<f32>> {
    let cells = picture.cropped(region)?.shrunk(HEAD_CELLS, HEAD_CELLS);
    let levels: Vec<_> = cells.pixels().iter().map(|pixel| grey(pixel.map(f32::from))).collect();
    let mean = levels.iter().sum::<f32>() / levels.len() as f32;
    Some(levels.into_iter().map(|level| level - mean).collect())
}

fn energy(values: &[f32]) -> f32 {
    values.iter().map(|value| value * value).sum()
}

/// Movement changes a picture along its gradients, which is how Lucas and Kanade measure it. Noise does not.
fn has_shifted(before: &[f32], now: &[f32], least_cells: f32) -> bool {
    // A change of exposure is no movement.
    let gain = (energy(now) / energy(before).max(1.0)).sqrt();
    let change: Vec<_> = now.iter().zip(before).map(|(now, before)| now - gain * before).collect();
    let block_shifted = |block: usize| {
        // The starting values keep a blank block from explaining anything.
        let ([mut xx, mut yy, mut total], [mut xy, mut xc, mut yc]) = ([100.0, 100.0, 25.0], [0.0f32; 3]);
        for cell in 0..BLOCK * BLOCK {
            let at =
                (1 + block / 3 * BLOCK + cell / BLOCK) * HEAD_CELLS + 1 + block % 3 * BLOCK + cell % BLOCK;
            let slope =
                |step: usize| (now[at + step] + before[at + step] - now[at - step] - before[at - step]) / 4.0;
            let (x, y, change) = (slope(1), slope(HEAD_CELLS), change[at]);
            (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
            (xc, yc, total) = (xc + x * change, yc + y * change, total + change * change);
        }
        let determinant = xx * yy - xy * xy;
        let (x, y) = ((yy * xc - xy * yc) / determinant, (xx * yc - xy * xc) / determinant);
        x.hypot(y) > least_cells && x * xc + y * yc > MIN_EXPLAINED * total
    };
    energy(&change) > LARGE_CHANGE.powi(2) * energy(now) || (0..9).any(block_shifted)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{Rng, SeedableRng};

    use super::*;
    use crate::{Frame, PixelFormat};

    /// How many of 30 frames moved. Each is a pattern of blobs at this shift and gain, under noise.
    fn movements(noise: f32, place: impl Fn(usize) -> (f32, f32)) -> usize {
        let (mut health, mut rng) = (Health::default(), rand_chacha::ChaCha8Rng::seed_from_u64(0));
        let moved = |&frame: &usize| {
            let (shift, gain) = place(frame);
            let level = |index: usize| {
                let (x, y) = ((index % 128) as f32 + shift, (index / 128) as f32);
                (gain * (120.0 + 70.0 * (x / 9.0).sin() * (y / 7.0).cos())
                    + noise * rng.random_range(-1.0..1.0)) as u8
            };
            let pixels: Vec<_> = (0..128 * 128).map(level).collect();
            let picture =
                Frame::new(&pixels, PixelFormat::Grey, (128, 128), Duration::ZERO).unwrap().to_picture();
            health.has_moved(&picture, [8.0, 8.0, 120.0, 120.0].into(), &Cameras::DEFAULT)
        };
        (0..30).filter(moved).count()
    }

    #[test]
    fn noise_flicker_and_frames_that_take_turns_are_no_movement_but_a_slow_drift_is() {
        for noise in [0.0, 3.0, 20.0] {
            assert_eq!(movements(noise, |_| (0.0, 1.0)), 1, "{noise}");
            assert_eq!(movements(noise, |frame| (0.0, 1.0 + 0.1 * (frame as f32).sin())), 1, "{noise}");
            assert_eq!(movements(noise, |frame| (5.0 * (frame % 2) as f32, 1.0)), 2, "{noise}");
            assert!(movements(noise, |frame| (0.2 * frame as f32, 1.0)) >= 6, "{noise}");
        }
    }
}
