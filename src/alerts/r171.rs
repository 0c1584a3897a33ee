//! UN R171, for level 2. The paragraphs named here continue from 5.5.4.2.

use std::collections::VecDeque;
use std::time::Duration;

use super::Alert;
use super::moment::{Glance, Moment, Raised};
use crate::config::R171;

/// At the end of the whole ladder, time on the road makes up for this many times as much as at its start.
const LATE_RECOVERY: f32 = 4.0;
/// 8.1: how many of each lock the driver out.
const LOCKING: [(&[Alert], usize); 3] = [
    (&[Alert::Unavailability], 1),
    (&[Alert::DirectControl], 2),
    (&[Alert::EyesOnEscalation, Alert::HandsOnEscalation], 3),
];

#[derive(Clone, Debug, Default)]
pub(super) struct Timers {
    glance: Glance,
    /// Time off the road that time on it has not made up for. Short looks back do not clear it.
    owed_s: f32,
    /// When a request for the eyes last stood, and whether this glance began soon after that.
    eyes_requested: Option<Duration>,
    is_second_glance: bool,
    hands_off_since: Option<Duration>,
    hands_requested_since: Option<Duration>,
    /// The gravest alert about the eyes and about the hands, a moment ago.
    before: [Option<Alert>; 2],
    onsets: VecDeque<(Duration, Alert)>,
    locked_since: Option<Duration>,
}

impl Timers {
    pub(super) fn update(&mut self, moment: &Moment, limits: &R171, raised: &mut Raised) {
        let is_moving =
            moment.speed_kmh().is_none_or(|speed| speed > limits.min_speed_kmh) && !moment.evidence.reverse;
        let now = [self.eyes(moment, limits, is_moving), self.hands(moment, limits, is_moving)];
        now.iter().flatten().for_each(|&alert| raised.add(alert, true));

        // 8.1 and 8.2
        let onsets =
            now.into_iter().zip(self.before).filter_map(|(now, before)| now.filter(|_| now != before));
        self.onsets.extend(onsets.map(|alert| (moment.time, alert)));
        self.onsets.retain(|&(time, _)| !moment.has_passed(Some(time), limits.lockout_s));
        let count = |kinds: &[Alert]| self.onsets.iter().filter(|(_, alert)| kinds.contains(alert)).count();
        if LOCKING.iter().any(|&(kinds, most)| count(kinds) >= most) {
            self.locked_since = Some(moment.time);
            self.onsets.clear();
        }
        self.locked_since.take_if(|since| moment.has_passed(Some(*since), limits.lockout_s));
        raised.add(Alert::LockedOut, self.locked_since.is_some());
        self.before = now;
    }

    fn eyes(&mut self, moment: &Moment, limits: &R171, is_moving: bool) -> Option<Alert> {
        // 6.5.4
        let share = moment.speed_kmh().map_or(0.0, |speed| {
            ((speed - limits.falling_from_kmh) / (limits.falling_to_kmh - limits.falling_from_kmh))
                .clamp(0.0, 1.0)
        });
        let request_s = limits.eyes_off_s + share * (limits.fast_eyes_off_s - limits.eyes_off_s).min(0.0);
        let escalation_s = request_s + limits.eyes_escalation_s;

        let (away, shut) = (moment.driver.eyes_off_road.true_for(), moment.driver.dozing.true_for());
        let was_off = self.glance.length_s().is_some();
        let lasted_s = away.filter(|_| !moment.is_excused).into_iter().chain(shut).reduce(f32::max);
        self.owed_s += match lasted_s {
            None if moment.is_excused => self.glance.update(away, false),
            _ => self.glance.update(lasted_s, is_moving),
        };
        let Some(glance_s) = self.glance.length_s() else {
            // A driver who has looked back is asked again before anything graver happens.
            let late = self.owed_s / (escalation_s + limits.direct_control_s);
            let made_up_s = moment.step_s * limits.recovery * (1.0 + (LATE_RECOVERY - 1.0) * late);
            self.owed_s = (self.owed_s - made_up_s).min(escalation_s).max(0.0);
            return None;
        };

        // 6.2.2
        if !was_off {
            self.is_second_glance = self.eyes_requested.is_some()
                && !moment.has_passed(self.eyes_requested, limits.second_glance_within_s + 0.1);
        }
        if !moment.is_due(Some(glance_s), limits.second_glance_s) {
            return None;
        }
        self.owed_s = if self.is_second_glance {
            self.owed_s.max(request_s - moment.common.lead_s)
        } else {
            self.owed_s
        };

        // 6.4.1, 6.3.1, 6.2.3 and 6.2.1
        let ladder = [
            (Alert::Unavailability, escalation_s + limits.unavailability_s),
            (Alert::DirectControl, escalation_s + limits.direct_control_s),
            (Alert::EyesOnEscalation, escalation_s),
            (Alert::EyesOnRequest, request_s),
        ];
        let (alert, _) =
            ladder.into_iter().find(|&(_, limit_s)| moment.is_due(Some(self.owed_s), limit_s))?;
        self.eyes_requested = Some(moment.time);
        Some(alert)
    }

    /// Most cameras never show the wheel, so hands that are not known to be off start nothing. Nor does
    /// losing sight of them end anything.
    fn hands(&mut self, moment: &Moment, limits: &R171, is_moving: bool) -> Option<Alert> {
        let is_off = moment.evidence.hands_on_wheel.map_or(self.hands_requested_since.is_some(), |on| !on);
        moment.time_while(is_off && is_moving, &mut self.hands_off_since);
        // 6.1.1
        let patience_s =
            if moment.driver.eyes_off_road.value == Some(true) { 0.0 } else { limits.hands_off_watching_s };
        let is_due =
            moment.has_passed(self.hands_off_since, limits.hands_off_s + patience_s - moment.common.lead_s);
        let stands = is_due || (self.hands_off_since.is_some() && self.hands_requested_since.is_some());
        moment.time_while(stands, &mut self.hands_requested_since);

        // 6.4.1 and 6.1.2
        let ladder = [
            (Alert::Unavailability, limits.hands_escalation_s + limits.unavailability_s),
            (Alert::HandsOnEscalation, limits.hands_escalation_s),
            (Alert::HandsOnRequest, 0.0),
        ];
        ladder
            .into_iter()
            .find(|&(_, after_s)| moment.has_passed(self.hands_requested_since, after_s))
            .map(|(alert, _)| alert)
    }
}
