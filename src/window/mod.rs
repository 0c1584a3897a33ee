//! Driver-Net's memory, the last 1.6 seconds of every camera, and the tensors that it reads from there.

mod extended;
mod inputs;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub(crate) use self::inputs::{batch, streams};
use crate::camera::Tick;
use crate::frame::Rect;
use crate::perception::{Observation, Presence, Reading, Readings};
use crate::readiness::WINDOW;
use crate::{PerView, Rig, View};

/// One camera's latest readings, each with its tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Track(VecDeque<(Tick, Reading)>);

impl Track {
    /// A reading stands in for this many ticks, itself included.
    pub const HOLD: usize = 5;
    /// The ticks that bear on a window: its own, and those that its first may be held from.
    pub const SPAN: usize = WINDOW + Self::HOLD - 1;

    /// Adds a reading that is later than all the others.
    #[cfg(feature = "train")]
    pub fn push(&mut self, tick: Tick, reading: Reading) {
        self.0.push_back((tick, reading));
    }

    /// Drops what no window from `end` on needs.
    pub fn forget_before(&mut self, end: Tick) {
        self.0.retain(|&(tick, _)| tick >= end.back(Self::SPAN - 1));
    }

    /// The part that bears on the window that ends at `end`.
    #[cfg(feature = "train")]
    pub(crate) fn until(&self, end: Tick) -> Self {
        Self(
            self.0
                .iter()
                .filter(|(tick, _)| (end.back(Self::SPAN - 1)..=end).contains(tick))
                .cloned()
                .collect(),
        )
    }

    /// What each live frame showed, and its encoding, to change.
    #[cfg(feature = "train")]
    pub(crate) fn live_mut(&mut self) -> impl Iterator<Item = (&mut Observation, &mut Vec<f32>)> {
        self.0.iter_mut().filter_map(|(_, reading)| match reading {
            Reading::Live { observation, encoding, .. } => Some((&mut **observation, encoding)),
            _ => None,
        })
    }

    /// The observation and encoding that stand for a tick: the latest, unless the camera went dark.
    pub fn at(&self, tick: Tick) -> Option<(&Observation, &[f32])> {
        let before = self.0.range(..self.0.partition_point(|&(at, _)| at <= tick)).rev();
        let mut held = before.take_while(|&&(at, _)| at >= tick.back(Self::HOLD - 1));
        match held.find(|(_, reading)| !matches!(reading, Reading::Repeated))? {
            (_, Reading::Live { observation, encoding, .. }) => Some((observation, encoding)),
            _ => None,
        }
    }

    /// The observation at a tick, if it is of the driver.
    pub fn driver_at(&self, tick: Tick) -> Option<&Observation> {
        self.at(tick)
            .map(|(observation, _)| observation)
            .filter(|observation| observation.driver == Presence::Present)
    }
}

/// Everything that one score is made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    /// Its last tick.
    pub end: Tick,
    /// The cameras' settings.
    pub rig: Rig,
    /// What each of them saw.
    pub tracks: PerView<Track>,
}

impl Window {
    pub(crate) fn empty(rig: Rig) -> Self {
        Self { end: Tick(0), rig, tracks: rig.cameras.views().map(|view| (view, Track::default())).collect() }
    }

    /// Moves on to a tick.
    pub(crate) fn push(&mut self, end: Tick, mut readings: Readings) {
        self.end = end;
        for (view, track) in self.tracks.iter_mut() {
            track.0.extend(readings[view].take());
            track.forget_before(end);
        }
    }

    /// Cameras are extracted apart, so each has looked for behaviours. A monitor asks only the best.
    #[cfg(feature = "train")]
    pub(crate) fn with_best_looks(mut self) -> Self {
        let merits = self.tracks.iter_mut().filter_map(|(view, track)| {
            let (seen, _) = track.live_mut().filter(|(seen, _)| !seen.behaviours.is_empty()).last()?;
            Some((crate::perception::merit(view, seen), view))
        });
        let best = merits.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, view)| view);
        let others = self.tracks.iter_mut().filter(|(view, _)| Some(*view) != best);
        // What a detector of objects finds comes from every camera.
        for (seen, _) in others.flat_map(|(_, track)| track.live_mut()).filter(|(seen, _)| !seen.searched) {
            (seen.behaviours, seen.second_opinion) = Default::default();
        }
        self
    }

    /// Every tick that bears on it, in order, with its readings.
    #[cfg(feature = "train")]
    pub(crate) fn readings(&self) -> impl Iterator<Item = (Tick, PerView<(Tick, &Reading)>)> {
        (self.end.back(Track::SPAN - 1).0..=self.end.0).map(Tick).map(|tick| {
            let own = self.tracks.iter().filter_map(|(view, track)| {
                track.0.iter().find(|(at, _)| *at == tick).map(|(_, reading)| (view, (tick, reading)))
            });
            (tick, own.collect())
        })
    }

    /// Where a camera last saw the driver's face.
    pub(crate) fn last_face(&self, view: View) -> Option<Rect> {
        self.ticks().filter_map(|tick| self.tracks[view].as_ref()?.driver_at(tick?)?.face).last()
    }

    /// Its ticks in order, with `None` for any that would come before the clock started.
    pub fn ticks(&self) -> impl Iterator<Item = Option<Tick>> + use<> {
        let end = self.end;
        (0..WINDOW as u64).rev().map(move |back| end.0.checked_sub(back).map(Tick))
    }
}
