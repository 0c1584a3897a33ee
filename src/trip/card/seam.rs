//! How one segment meets the next, by their pictures. Clocks are read to the second, and pictures to the frame.

use std::fmt;
use std::time::Duration;

use super::segment::CLOCK_ERROR_S;
use super::{Open, Segment};
use crate::frame::{Frame, grey};

const CELLS: (usize, usize) = (64, 48);
/// In grey levels: two encodings of one frame differ by less than this, and two moments in one cabin by less than that.
const SAME_FRAME: f32 = 3.0;
const SAME_SCENE: f32 = 15.0;
const BLANK_RANGE: u8 = 10;
/// With no clock to go by, a repeat is looked for this far back.
const UNTIMED_SEARCH_S: f64 = 3.0;

/// A frame in a few grey cells, which average out a codec's noise.
#[derive(Clone)]
pub(super) struct Thumbnail(Vec<u8>);

impl Thumbnail {
    pub(super) fn of(frame: &Frame) -> Self {
        let cells = frame.to_picture().shrunk(CELLS.0, CELLS.1);
        Self(cells.pixels().iter().map(|pixel| grey(pixel.map(f32::from)).round() as u8).collect())
    }

    pub(super) fn levels(&self) -> &[u8] {
        &self.0
    }

    pub(super) fn is_blank(&self) -> bool {
        self.0.iter().max().zip(self.0.iter().min()).is_none_or(|(most, least)| most - least < BLANK_RANGE)
    }

    /// The root of the mean square, in which one part that moves counts for more than noise all over.
    fn distance(&self, other: &Self) -> f32 {
        let squares: u32 = self.0.iter().zip(&other.0).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum();
        (squares as f32 / self.0.len() as f32).sqrt()
    }
}

impl fmt::Debug for Thumbnail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Thumbnail")
    }
}

/// How far a segment's first frame is from those in a stretch of an earlier segment.
pub(super) struct Likeness {
    /// From the nearest of them, with its time.
    nearest: (Duration, f32),
    last: f32,
    usual: f32,
    /// How far those frames usually are from one to the next.
    step: f32,
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    values.get(values.len() / 2).copied().unwrap_or_default()
}

impl Likeness {
    fn of(later: &Segment, earlier: &Segment, (from_s, until_s): (f64, f64), open: &Open) -> Option<Self> {
        let [from, until] =
            [from_s, until_s].map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default());
        let (mut distances, mut steps, mut before) = (Vec::new(), Vec::new(), None);
        for frame in earlier.frames_in(from, until, open) {
            let cells = Thumbnail::of(&frame.frame().ok()?);
            distances.push((frame.time, cells.distance(&later.first)));
            steps.extend(before.as_ref().map(|before| cells.distance(before)));
            before = Some(cells);
        }
        Some(Self {
            nearest: *distances.iter().rev().min_by(|a, b| a.1.total_cmp(&b.1))?,
            last: distances.last()?.1,
            usual: median(distances.iter().map(|&(_, distance)| distance).collect()),
            step: median(steps),
        })
    }

    /// To the end of `earlier`, as far back as `later` could begin.
    pub(super) fn at_seam(earlier: &Segment, later: &Segment, open: &Open) -> Option<Self> {
        let lengths = [earlier, later].map(|own| own.length.as_secs_f64());
        let back_s = earlier.gap_s(later).map_or(UNTIMED_SEARCH_S, |gap_s| CLOCK_ERROR_S - gap_s.min(1.0));
        // A repeat is never the whole of either.
        let back_s = back_s.min(lengths[0]).min(lengths[1]) - 1e-3;
        Self::of(later, earlier, (lengths[0] - back_s, lengths[0] + 1.0), open)
    }

    /// When the frame was, if the later segment starts by repeating one.
    fn repeated(&self) -> Option<Duration> {
        let (time, distance) = self.nearest;
        (distance < SAME_FRAME && 2.0 * distance < self.last.min(self.usual)).then_some(time)
    }

    /// Whether one camera took both, at about one time.
    pub(super) fn is_same_scene(&self) -> bool {
        self.nearest.1 < SAME_SCENE
    }

    /// Whether no time can have passed between them.
    pub(super) fn is_seamless(&self) -> bool {
        self.repeated().is_some() || self.last < (3.0 * self.step + SAME_FRAME / 2.0).min(SAME_SCENE)
    }
}

/// Whether `copy` starts with the frame that `original` has at that time by their clocks.
pub(super) fn is_cut_from(copy: &Segment, original: &Segment, open: &Open) -> bool {
    let at_s = original.gap_s(copy).map(|gap_s| gap_s + original.length.as_secs_f64());
    let likeness = at_s
        .and_then(|at_s| Likeness::of(copy, original, (at_s - CLOCK_ERROR_S, at_s + CLOCK_ERROR_S), open));
    // Every covered camera shows the same.
    !copy.first.is_blank() && likeness.is_some_and(|likeness| likeness.nearest.1 < SAME_FRAME)
}

/// From the start of one segment to the start of the next.
pub(super) fn step(earlier: &Segment, later: &Segment, open: &Open) -> Duration {
    let gap_s = earlier.gap_s(later).unwrap_or(0.0);
    let likeness = (gap_s <= CLOCK_ERROR_S).then(|| Likeness::at_seam(earlier, later, open)).flatten();
    likeness.as_ref().and_then(Likeness::repeated).unwrap_or_else(|| {
        // In a picture that hardly moves, every frame would seem to lead on to the next segment.
        let carries_on = likeness.is_some_and(|own| own.is_seamless() && 2.0 * own.last < own.usual);
        let is_rounding = gap_s.abs() < 0.95 || (carries_on && gap_s.abs() <= CLOCK_ERROR_S);
        let step_s = earlier.length.as_secs_f64() + if is_rounding { 0.0 } else { gap_s };
        Duration::try_from_secs_f64(step_s).unwrap_or_default()
    })
}
