//! The two feeds, and how a clip is cut from each.

use std::borrow::Cow;

use crate::View;
use crate::activity::Stage;
use crate::frame::{Picture, Rect};

/// The side of the head feed, in faces.
const AROUND_FACE: f32 = 2.0;

/// What a classifier looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// The front camera, cropped to the face.
    Head,
    /// The shoulder camera, with its rig's fixed crop.
    Hands,
}

impl Feed {
    /// The adjacent frames in a clip.
    pub const FRAMES: usize = 16;
    /// Their rate in the paper.
    pub const RATE: f64 = 30.0;
    pub(crate) const ALL: [Self; 2] = [Self::Head, Self::Hands];

    /// The one that a stage looks at in the paper.
    pub fn of(stage: Stage) -> Self {
        if stage == Stage::Detection { Self::Head } else { Self::Hands }
    }

    /// The camera that it comes from.
    pub fn view(self) -> View {
        [View::Front, View::Shoulder][self as usize]
    }

    /// Its part of its camera's upright picture, given where that last saw the face.
    pub(crate) fn crop(self, picture: &Picture, face: Option<Rect>) -> Cow<'_, Picture> {
        let region = face.filter(|_| self == Self::Head).map(|face| face.squared(AROUND_FACE));
        region.and_then(|region| picture.cropped(&region)).map_or(Cow::Borrowed(picture), Cow::Owned)
    }

    /// `count` frames at `rate` up to `end_s`, each the latest by then or else the first. `frames` are in
    /// order of their times; with none there is no clip.
    pub(crate) fn clip<T>(frames: &[(f64, T)], end_s: f64, count: usize, rate: f64) -> Option<Vec<&T>> {
        let at = |back: usize| {
            // A frame that is half a frame late still counts, so that jitter does not skip it.
            let time_s = end_s - back as f64 / rate + 0.5 / Self::RATE;
            frames.iter().rfind(|(taken_s, _)| *taken_s <= time_s).or(frames.first()).map(|(_, frame)| frame)
        };
        (0..count).rev().map(at).collect()
    }
}
