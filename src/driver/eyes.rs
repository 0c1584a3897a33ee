//! Whether the eyes are shut, judged against this driver's own open eyes.

use std::collections::VecDeque;

use super::belief::{Belief, Episode, Latest};
use super::{DriverState, Moment};
use crate::camera::Tick;
use crate::config::Eyes;
use crate::networks::{logit, sigmoid};
use crate::perception::{Behaviour, Direction, Observation};

/// The usual gap counts for this many readings of the driver's own, and no more than the latter are remembered.
const USUAL_READINGS: f32 = 10.0;
const MAX_READINGS: f32 = 6000.0;

/// A glance moves the head within this many ticks before the lids come down, or this long after.
const GLANCE_TICKS_BEFORE: usize = 4;
const GLANCE_AFTER_S: f32 = 0.6;

#[derive(Clone, Debug, Default)]
pub(super) struct EyeFilter {
    /// The mean gap of open eyes as a share of the usual one, less 1, and how many readings that is of.
    own_gap: (f32, f32),
    reading: Latest<bool>,
    openness: Latest<f32>,
    closure: Episode,
    wide_mouth: Episode,
    /// Where the head pointed at the last few ticks before this closure.
    heads_before: VecDeque<Direction>,
    began_with_glance: bool,
    /// How much of this closure was a yawn.
    yawned_s: f32,
    seen_open: Option<Tick>,
    blinked: Option<Tick>,
}

impl EyeFilter {
    /// Bounded, so that neither drooping lids nor staring ones can move it far.
    fn own_share(&self, settings: &Eyes) -> f32 {
        (1.0 + self.own_gap.0).clamp(settings.narrowest_share, settings.widest_share)
    }

    fn probability_shut(&self, seen: &Observation, settings: &Eyes) -> Option<f32> {
        let usual = seen.eyes_shut.filter(|probability| (0.0..=1.0).contains(probability))?;
        let shift =
            seen.eyelids.map_or(0.0, |lids| 2.0 * lids.narrow_logit * (self.own_share(settings) - 1.0));
        Some(sigmoid(logit(usual) + shift)).filter(|probability| probability.is_finite())
    }

    /// Returns the length of a closure that has just ended, as far as it was dozing.
    pub(super) fn update(&mut self, moment: &Moment, state: &mut DriverState) -> Option<f32> {
        let (now, settings) = (moment.now, &moment.config.eyes);
        let found = moment.first(|seen| Some((self.probability_shut(seen, settings)?, seen.eyelids)));
        let measured = found.map(|(shut, _)| (shut > 0.5, (2.0 * shut - 1.0).abs()));
        let evidence = self.reading.update(now, measured, moment.config.cameras.hold_s);
        let gap = found
            .and_then(|(_, lids)| Some(lids?.gap / settings.usual_gap_share))
            .filter(|gap| gap.is_finite());
        let openness = gap.map(|gap| gap / self.own_share(settings));
        state.eye_openness = moment.hold(&mut self.openness, openness);

        let is_blink = |length: f32| length <= settings.blink_s + 1e-3;
        let before = self.closure.length();
        match measured {
            Some((shut, _)) => self.closure.update(now, shut, settings.reopened_s),
            None if !self.closure.length().is_none_or(is_blink) => {
                self.closure.carry_on(now, evidence.value.is_none())
            }
            // A blink just before the eyes go out of sight is no sleep.
            None if evidence.value.is_none() => self.closure = Episode::default(),
            None => {}
        }
        let ended = before.filter(|_| measured.is_some() && self.closure.length().is_none());
        if measured.is_some_and(|(shut, _)| !shut) && self.closure.length().is_none() {
            self.seen_open = Some(now);
            let (mean, count) = &mut self.own_gap;
            *count = MAX_READINGS.min(*count + f32::from(gap.is_some()));
            *mean += gap.map_or(0.0, |gap| (gap - 1.0 - *mean) / (*count + USUAL_READINGS));
        }
        self.blinked = if ended.is_some_and(is_blink) { Some(now) } else { self.blinked };
        (state.signs_of_life.open_eyes_s, state.signs_of_life.blink_s) =
            (moment.age(self.seen_open), moment.age(self.blinked));
        state.eyes_shut = self.closure.belief(&evidence);

        let ended = ended.and(state.dozing.true_for());
        self.explain(moment, state);
        ended
    }

    /// Says how much of a closure is dozing.
    fn explain(&mut self, moment: &Moment, state: &mut DriverState) {
        let (settings, yawns) = (&moment.config.eyes, &moment.config.behaviours);
        let is_wide = state.mouth_opening.value.is_some_and(|gap| gap > yawns.wide_mouth_share);
        self.wide_mouth.update(moment.now, is_wide, 2.0 * Tick::SECONDS);
        let head = state.head.value.map(|head| head.direction());
        let Some(shut_s) = state.eyes_shut.true_for() else {
            self.heads_before.extend(head);
            self.heads_before.drain(..self.heads_before.len().saturating_sub(GLANCE_TICKS_BEFORE));
            (self.began_with_glance, self.yawned_s) = (false, 0.0);
            (state.lids_follow_glance, state.dozing) = (false, state.eyes_shut);
            return;
        };

        let moved = head.zip(self.heads_before.front()).is_some_and(|(now, &before)| {
            let Direction { yaw, pitch } = now - before;
            pitch >= settings.glance_deg || yaw.abs() >= 2.0 * settings.glance_deg
        });
        let was_looking_down = shut_s <= Tick::SECONDS && state.looking_away.has_lasted(3.0 * Tick::SECONDS);
        self.began_with_glance |= was_looking_down || (moved && shut_s <= GLANCE_AFTER_S);
        let has_phone = state.active_behaviours().any(|behaviour| behaviour == Behaviour::Phone);
        match self.wide_mouth.length() {
            // A sleeper's mouth may hang open too, so a yawn that goes on for too long was none.
            Some(wide_s) if wide_s > yawns.longest_yawn_s => self.yawned_s = 0.0,
            // Nor is a mouth that drops open after the eyes have long been shut.
            Some(wide_s) if shut_s - wide_s < moment.config.guards.eyes_shut_s => self.yawned_s = shut_s,
            _ => {}
        }
        // A sleeper may still hold a phone, so that explains lowered lids only for so long.
        let longest_s =
            settings.longest_glance_s * if has_phone { 2.0 } else { f32::from(self.began_with_glance) };
        state.lids_follow_glance =
            shut_s <= longest_s && (shut_s > settings.blink_s || self.began_with_glance);
        let dozing = shut_s > self.yawned_s && shut_s > longest_s;
        state.dozing = Belief { value: Some(dozing), held_s: shut_s - self.yawned_s, ..state.eyes_shut };
    }
}
