//! A belief about the driver, and the two filters that all beliefs are kept by.

use serde::{Deserialize, Serialize};

use crate::camera::Tick;

/// What is believed of one cue, how surely, and since when.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Belief<T> {
    /// `None` if it is not known.
    pub value: Option<T>,
    /// From 0 to 1. It ranks evidence, and is not a calibrated probability.
    pub confidence: f32,
    /// The time since it was last measured, or since the start if it never was.
    pub age_s: f32,
    /// How long it has had this value, this tick included.
    pub held_s: f32,
}

impl<T> Default for Belief<T> {
    fn default() -> Self {
        Self { value: None, confidence: 0.0, age_s: 0.0, held_s: 0.0 }
    }
}

impl Belief<bool> {
    /// How long it has been true, if it is.
    pub fn true_for(&self) -> Option<f32> {
        (self.value == Some(true)).then_some(self.held_s)
    }

    /// Whether it has been true for this long.
    pub fn has_lasted(&self, seconds: f32) -> bool {
        self.true_for().is_some_and(|held_s| held_s >= seconds - 1e-3)
    }
}

/// The length of a run of ticks, both ends included.
pub(super) fn length(first: Tick, last: Tick) -> f32 {
    last.next().seconds_since(first)
}

/// The latest measurement, which stands for a while.
#[derive(Clone, Copy, Debug)]
pub(super) struct Latest<T> {
    found: Option<(T, f32)>,
    /// When it was measured, and when it last changed.
    times: Option<(Tick, Tick)>,
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self { found: None, times: None }
    }
}

impl<T: Copy + PartialEq> Latest<T> {
    /// Takes this tick's value and confidence, if there is one.
    pub(super) fn update(&mut self, now: Tick, measured: Option<(T, f32)>, hold_s: f32) -> Belief<T> {
        let (seen, since) = self.times.get_or_insert((now, now));
        let before = self.found.map(|(value, _)| value);
        *seen = if measured.is_some() { now } else { *seen };
        self.found = measured.or(self.found).filter(|_| now.seconds_since(*seen) < hold_s);
        let (value, confidence) = self.found.unzip();
        *since = if value == before { *since } else { now };
        Belief {
            value,
            confidence: confidence.unwrap_or(0.0),
            age_s: now.seconds_since(*seen),
            held_s: length(*since, now),
        }
    }
}

/// A stretch in which something holds. It ends only once it has been seen not to hold for a while,
/// so neither one misreading nor missing evidence ends it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Episode {
    /// Its first tick, and the last at which it held.
    span: Option<(Tick, Tick)>,
    /// Since when it has been seen not to hold.
    doubted: Option<Tick>,
}

impl Episode {
    pub(super) fn update(&mut self, now: Tick, holds: bool, grace_s: f32) {
        if holds {
            self.extend(now, now);
        } else if length(*self.doubted.get_or_insert(now), now) >= grace_s - 1e-3 {
            self.span = None;
        }
    }

    /// It holds now, and if it is new, it began at `first`.
    pub(super) fn extend(&mut self, first: Tick, now: Tick) {
        (self.span, self.doubted) = (Some((self.span.map_or(first, |(first, _)| first), now)), None);
    }

    /// Nothing was measured at this tick, and the last measurement is `stale` or not. An episode goes on.
    pub(super) fn carry_on(&mut self, now: Tick, stale: bool) {
        if self.span.is_some() && (stale || self.doubted.is_none()) {
            self.extend(now, now);
        }
    }

    pub(super) fn length(&self) -> Option<f32> {
        self.span.map(|(first, last)| length(first, last))
    }

    /// True while it lasts, and otherwise false as far as the `evidence` for it is known.
    pub(super) fn belief<T>(&self, evidence: &Belief<T>) -> Belief<bool> {
        let Belief { ref value, confidence, age_s, held_s } = *evidence;
        match self.length() {
            Some(held_s) => Belief { value: Some(true), confidence, age_s, held_s },
            None => Belief { value: value.as_ref().map(|_| false), confidence, age_s, held_s },
        }
    }
}
