//! Euro NCAP, Safe Driving: Driver Engagement.

use std::collections::VecDeque;
use std::time::Duration;

use super::Alert;
use super::moment::{Glance, Moment, Raised};
use crate::config::EuroNcap;
use crate::perception::Behaviour;

#[derive(Clone, Debug, Default)]
pub(super) struct Timers {
    glance: Glance,
    phone: Glance,
    /// What each recent moment added to the time spent looking away.
    away: VecDeque<(Duration, f32)>,
    warned_since: Option<Duration>,
}

impl Timers {
    pub(super) fn update(&mut self, moment: &Moment, limits: &EuroNcap, raised: &mut Raised) {
        let (driver, is_moving) = (moment.driver, moment.is_as_fast_as(limits.min_speed_kmh));
        let behaviour = |behaviour| driver.behaviours.get(&behaviour).and_then(|belief| belief.true_for());

        // 1.2.1 and 1.2.2: one long glance, or many short ones.
        let grown_s = self.glance.update(driver.eyes_off_road.true_for(), is_moving && !moment.is_excused);
        self.away.extend((grown_s > 0.0).then_some((moment.time, grown_s)));
        while self
            .away
            .pop_front_if(|(time, _)| moment.has_passed(Some(*time), limits.accumulated_within_s))
            .is_some()
        {}
        let accumulated_s =
            self.glance.length_s().map(|_| self.away.iter().map(|(_, grown_s)| grown_s).sum());
        let is_long = moment.is_due(self.glance.length_s(), limits.long_distraction_s);
        let has_added_up = moment.is_due(accumulated_s, limits.accumulated_s);
        raised.add(Alert::LongDistraction, is_long);
        raised.add(Alert::AccumulatedDistraction, has_added_up);

        self.phone.update(behaviour(Behaviour::Phone), is_moving);
        raised.add(Alert::Phone, moment.is_due(self.phone.length_s(), limits.phone_s));

        // 1.3.2 and 1.3.3. Sleep, 1.3.4, is every protocol's, and takes over from a microsleep.
        let is_drowsy = driver.drowsiness.drowsy.value == Some(true);
        raised.add(Alert::Drowsiness, is_drowsy && moment.is_as_fast_as(limits.drowsiness_speed_kmh));
        let is_asleep = driver.dozing.has_lasted(moment.common.sleep_s);
        raised.add(Alert::Microsleep, driver.dozing.has_lasted(limits.microsleep_s) && !is_asleep);

        // 1.3.5
        moment.time_while(is_long || has_added_up, &mut self.warned_since);
        let is_unanswered = moment.has_passed(self.warned_since, limits.unresponsive_away_s);
        raised
            .add(Alert::Unresponsive, is_unanswered || driver.dozing.has_lasted(limits.unresponsive_shut_s));

        raised.add(Alert::EyesUnseen, moment.is_due(Some(driver.eyes_shut.age_s), limits.eyes_unseen_s));
        raised.add(Alert::NoBelt, is_moving && behaviour(Behaviour::NoBelt).is_some());
    }
}
