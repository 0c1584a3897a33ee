//! PERCLOS, blinks, yawns and nods, and whether they add up to a drowsy driver.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::belief::{Belief, Latest};
use super::{DriverState, Moment};
use crate::camera::Tick;
use crate::perception::Behaviour;

/// A drowsy driver stays so until slow closures have fallen to this share of their limit.
const RECOVERED: f32 = 0.4;

/// Measures over the last minute in which the eyes were seen. They are `None` until those have been for a while.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Drowsiness {
    /// The share of the time with the eyes shut.
    pub perclos: Option<f32>,
    /// The mean length of a closure. It is measured in ticks, so the quickest blinks are missed.
    pub blink_s: Option<f32>,
    /// How often they shut.
    pub blinks_per_minute: Option<f32>,
    /// Yawns in the last five minutes.
    pub yawns: u32,
    /// Drops of the head with the eyes shut, in the same time.
    pub nods: u32,
    /// What they add up to.
    pub drowsy: Belief<bool>,
}

/// Its clock counts only the ticks at which the eyes are seen, so hiding them clears nothing.
#[derive(Clone, Debug, Default)]
pub(super) struct DrowsinessFilter {
    clock: Tick,
    /// Each with when it ended.
    closures: VecDeque<(Tick, f32)>,
    yawns: VecDeque<Tick>,
    nods: VecDeque<Tick>,
    was_yawning: bool,
    /// How much of this closure was only carried on, with the eyes out of sight.
    unseen_s: f32,
    /// The head's pitch as the eyes shut, and how far it has dropped since.
    drop: Option<(f32, f32)>,
    drowsy: Latest<bool>,
}

impl DrowsinessFilter {
    /// `ended` is the length of a closure that has just ended.
    pub(super) fn update(&mut self, moment: &Moment, ended: Option<f32>, state: &mut DriverState) {
        let settings = &moment.config.drowsiness;
        let is_seen = state.eyes_shut.value.is_some() && state.eyes_shut.age_s < moment.config.cameras.hold_s;
        self.clock = if is_seen { self.clock.next() } else { self.clock };
        self.note_signs(moment, ended.map(|length| length - self.unseen_s), state);
        self.unseen_s =
            state.dozing.true_for().map_or(0.0, |_| self.unseen_s + f32::from(!is_seen) * Tick::SECONDS);
        let clock = self.clock;
        self.closures.retain(|&(end, _)| clock.seconds_since(end) < settings.window_s);
        for signs in [&mut self.yawns, &mut self.nods] {
            signs.retain(|&tick| clock.seconds_since(tick) < settings.signs_window_s);
        }

        let seen_s = clock.seconds_since(Tick(0)).min(settings.window_s);
        let all = self
            .closures
            .iter()
            .copied()
            .chain(state.dozing.true_for().map(|length| (clock, length - self.unseen_s)));
        let lengths = all.map(|(end, length)| length.min(settings.window_s - clock.seconds_since(end)));
        let (count, total_s) =
            (lengths.clone().count() as f32, lengths.clone().fold(0.0, |sum, length| sum + length));
        let slow_s: f32 = lengths.filter(|&length| length >= settings.slow_closure_s - 1e-3).sum();

        // Of the whole window, since one long closure would be a large share of a trip's first seconds.
        let slow_share = slow_s / settings.window_s;
        let signs = (self.yawns.len() + self.nods.len()) as f32;
        let is_backed = signs >= 2.0 || (count >= 5.0 && total_s / count >= settings.long_blink_s);
        let was_drowsy = state.drowsiness.drowsy.value == Some(true);
        let needed = settings.perclos_share
            * if was_drowsy {
                RECOVERED
            } else if is_backed {
                0.5
            } else {
                1.0
            };
        let drowsy = slow_share >= needed || signs >= settings.signs;

        let is_known = seen_s >= settings.min_seen_s;
        let verdict = (is_known || drowsy).then_some((drowsy, seen_s / settings.window_s));
        state.drowsiness = Drowsiness {
            perclos: is_known.then(|| (total_s / seen_s).min(1.0)),
            blink_s: (is_known && count > 0.0).then(|| total_s / count),
            blinks_per_minute: is_known.then(|| 60.0 * count / seen_s),
            yawns: self.yawns.len() as u32,
            nods: self.nods.len() as u32,
            drowsy: Belief {
                age_s: state.eyes_shut.age_s,
                ..self.drowsy.update(moment.now, verdict, Tick::SECONDS)
            },
        };
    }

    fn note_signs(&mut self, moment: &Moment, ended: Option<f32>, state: &DriverState) {
        let is_yawning = state.active_behaviours().any(|behaviour| behaviour == Behaviour::Yawning);
        if is_yawning && !self.was_yawning && state.eyes_shut.value.is_some() {
            self.yawns.push_back(self.clock);
        }
        self.was_yawning = is_yawning;

        if let Some(length) = ended {
            self.closures.push_back((self.clock, length));
            let dropped = self.drop.is_some_and(|(_, drop)| drop >= moment.config.drowsiness.nod_deg);
            self.nods.extend((dropped && length > moment.config.eyes.blink_s).then_some(self.clock));
        }
        self.drop = match (state.eyes_shut.value, state.head.value) {
            (Some(true), Some(head)) => Some(
                self.drop.map_or((head.pitch, 0.0), |(first, drop)| (first, drop.max(head.pitch - first))),
            ),
            (Some(true), None) => self.drop,
            _ => None,
        };
    }
}
