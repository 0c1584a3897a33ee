//! UN R157, for level 3. The driver may look away, but must be there, belted and awake.

use std::time::Duration;

use super::moment::{Moment, Raised};
use super::{Alert, RoadChecks};
use crate::config::R157;
use crate::perception::Behaviour;

#[derive(Clone, Debug, Default)]
pub(super) struct Timers {
    started: Option<Duration>,
    warned_since: Option<Duration>,
    demanded_since: Option<Duration>,
}

impl Timers {
    pub(super) fn update(
        &mut self,
        moment: &Moment,
        limits: &R157,
        road_checks: &RoadChecks,
        raised: &mut Raised,
    ) {
        let (driver, signs) = (moment.driver, moment.driver.signs_of_life);

        // 6.1.3.1. A driver who has just got in has the whole time to show two signs.
        let watched_s = moment.time.saturating_sub(*self.started.get_or_insert(moment.time)).as_secs_f32();
        let ages = [signs.open_eyes_s, signs.blink_s, signs.head_turn_s, signs.control_s];
        let is_recent =
            |age: &&Option<f32>| !moment.is_due(age.or(Some(watched_s)), limits.available_within_s);
        moment.time_while(ages.iter().filter(is_recent).count() < 2, &mut self.warned_since);

        // 6.1.2
        let is_demanded = moment.has_passed(self.warned_since, limits.unavailable_s)
            || driver.visibility.seat_empty.has_lasted(limits.empty_seat_s)
            || driver.active_behaviours().any(|behaviour| behaviour == Behaviour::NoBelt);
        moment.time_while(is_demanded, &mut self.demanded_since);
        raised.add(Alert::AvailabilityWarning, self.warned_since.is_some() && !is_demanded);
        raised.add(Alert::TransitionDemand, is_demanded);

        // 5.4.3.2
        if moment.has_passed(self.demanded_since, limits.escalation_s) {
            raised.0.insert(Alert::TransitionDemand, 3);
        }
        raised
            .add(Alert::CheckTheRoad, moment.has_passed(road_checks.unchecked_since(), limits.road_check_s));
    }
}
