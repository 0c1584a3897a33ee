//! The last 1.6 seconds of every camera.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Rig, Sighting, Tick};
use crate::PerView;
use crate::perception::{Observation, Presence};
use crate::readiness::WINDOW;

/// Why a camera has no view of the driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// No frame came.
    Stalled,
    /// Its picture is black or blank.
    Dark,
    /// Its picture does not change.
    Frozen,
    /// Too few frames came.
    TooSlow,
    /// Nobody is in the driver's seat.
    NoDriver,
    /// It is not clear who drives.
    Ambiguous,
}

/// One camera's latest sightings, each with its tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Track(VecDeque<(Tick, Sighting)>);

impl Track {
    /// A sighting counts for this many ticks, so a camera is blind after half a second without one.
    pub const HOLD: usize = 5;
    /// The ticks that bear on a window: its own, and those that its first may be held from.
    pub const SPAN: usize = WINDOW + Self::HOLD - 1;

    /// Adds a sighting that is later than all the others.
    pub fn push(&mut self, tick: Tick, sighting: Sighting) {
        self.0.push_back((tick, sighting));
    }

    /// Drops what no window from `end` on needs.
    pub fn forget_before(&mut self, end: Tick) {
        self.0.retain(|&(tick, _)| tick >= end.back(Self::SPAN - 1));
    }

    /// The part that bears on the window that ends at `end`.
    #[must_use]
    pub fn until(&self, end: Tick) -> Self {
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
        self.0.iter_mut().filter_map(|(_, sighting)| match sighting {
            Sighting::Live { observation, encoding } => Some((&mut **observation, encoding)),
            _ => None,
        })
    }

    /// The sightings that count at a tick, the latest first.
    fn held(&self, tick: Tick) -> impl Iterator<Item = &Sighting> {
        let end = self.0.partition_point(|&(at, _)| at <= tick);
        self.0
            .range(..end)
            .rev()
            .take_while(move |&&(at, _)| at >= tick.back(Self::HOLD - 1))
            .map(|(_, sighting)| sighting)
    }

    /// The observation and encoding that stand for a tick: the latest, unless the camera went dark.
    pub fn at(&self, tick: Tick) -> Option<(&Observation, &[f32])> {
        match self.held(tick).find(|sighting| !matches!(sighting, Sighting::Frozen))? {
            Sighting::Live { observation, encoding } => Some((observation, encoding)),
            _ => None,
        }
    }

    /// The observation at a tick, if it is of the driver.
    pub fn driver_at(&self, tick: Tick) -> Option<&Observation> {
        self.at(tick)
            .map(|(observation, _)| observation)
            .filter(|observation| observation.driver == Presence::Present)
    }

    /// The observations of the driver in the half second up to `tick`, the latest first.
    pub fn lately(&self, tick: Tick) -> impl Iterator<Item = &Observation> {
        self.held(tick).filter_map(|sighting| match sighting {
            Sighting::Live { observation, .. } if observation.driver == Presence::Present => {
                Some(&**observation)
            }
            _ => None,
        })
    }

    /// Whether any observation of the driver in the half second up to `tick` passes a test.
    pub fn saw_lately(&self, tick: Tick, test: impl Fn(&Observation) -> bool) -> bool {
        self.lately(tick).any(test)
    }

    /// Why the latest frame up to `tick` does not show the driver, if it does not.
    pub fn fault(&self, tick: Tick) -> Option<Fault> {
        match self.held(tick).next() {
            None => Some(Fault::Stalled),
            Some(Sighting::Dark) => Some(Fault::Dark),
            Some(Sighting::Frozen) if self.at(tick).is_none() => Some(Fault::Frozen),
            Some(_) => match self.at(tick)?.0.driver {
                Presence::Absent => Some(Fault::NoDriver),
                Presence::Ambiguous => Some(Fault::Ambiguous),
                Presence::Present => None,
            },
        }
    }

    /// Whether the two seconds up to `end` have fewer than `count` live frames, though frames have
    /// been coming for most of them.
    pub fn is_slower_than(&self, count: usize, end: Tick) -> bool {
        let live = || {
            self.0
                .iter()
                .filter(|(_, sighting)| matches!(sighting, Sighting::Live { .. }))
                .map(|&(tick, _)| tick)
        };
        let inside = live().filter(|tick| (end.back(Self::SPAN - 1)..=end).contains(tick)).count();
        inside < count && live().next().is_some_and(|first| first.0 + 2 * Self::HOLD as u64 <= end.0)
    }
}

/// Everything that one decision is made from.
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
    /// Its ticks in order, with `None` for any that would come before the clock started.
    pub fn ticks(&self) -> impl Iterator<Item = Option<Tick>> + use<> {
        let end = self.end;
        (0..WINDOW as u64).rev().map(move |back| end.0.checked_sub(back).map(Tick))
    }
}
