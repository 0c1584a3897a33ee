//! From decisions to events.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::episodes::Episodes;
use super::{Event, EventKind, Sensitivity};
use crate::alerts::{Alert, Alerts, Evidence, Policy};
use crate::camera::Tick;
use crate::driver::Belief;
use crate::perception::Behaviour;
use crate::{Config, Decision, Signals};

/// Below this speed the car is parked, and its seat may be empty.
const PARKED_KMH: f32 = 5.0;

/// Spells of one kind with no more than this between them are one episode.
fn joining_gap(kind: EventKind) -> Duration {
    Duration::from_secs(match kind {
        EventKind::Sleep | EventKind::Microsleep | EventKind::Behaviour(Behaviour::Yawning) => 1,
        EventKind::Distraction | EventKind::CameraBlocked => 3,
        // A cigarette is out of sight between puffs.
        EventKind::Drowsiness | EventKind::Behaviour(Behaviour::Smoking) => 30,
        EventKind::Behaviour(_) => 10,
    })
}

/// Finds the events in one monitor's decisions, as they come. Its memory does not grow with the trip.
///
/// It reads [`Decision::driver`], and times what it finds there by Euro NCAP's rules, whichever alerts the
/// monitor raises. Unlike an alert, an event needs evidence: a hidden driver is not a distracted one.
#[derive(Clone, Debug)]
pub struct EventFinder {
    config: Config,
    factor: f32,
    alerts: Alerts,
    /// Sleep's holds microsleeps too.
    episodes: BTreeMap<EventKind, Episodes>,
    /// When each glance began that could still add up to a distraction.
    glances: VecDeque<Duration>,
}

impl EventFinder {
    /// With the timings of `config`, scaled by the sensitivity.
    pub fn new(config: &Config, sensitivity: Sensitivity) -> Self {
        let (mut policy, factor) = (config.alerts.with_protocols_of(Policy::EURO_NCAP), sensitivity.factor());
        let (common, limits) = (&mut policy.common, &mut policy.euro_ncap);
        for limit_s in [
            &mut common.camera_blocked_s,
            &mut limits.microsleep_s,
            &mut limits.long_distraction_s,
            &mut limits.accumulated_s,
            &mut limits.phone_s,
        ] {
            *limit_s *= factor;
        }
        let (episodes, glances) = Default::default();
        Self { config: *config, factor, alerts: Alerts::new(policy), episodes, glances }
    }

    /// Takes the next decision, and what the car knew then. Returns the events that are now over,
    /// which is up to half a minute after their end.
    pub fn push(&mut self, decision: &Decision, signals: Signals) -> Vec<Event> {
        let (now, evidence) = (Tick::of(decision.time), self.follow(decision, signals));
        let alerts = self.alerts.update(&evidence).alerts;
        for kind in self.raised(&evidence, &alerts) {
            let family = if kind == EventKind::Microsleep { EventKind::Sleep } else { kind };
            self.of(family).raise(now, kind, signals.speed_kmh.filter(|speed| speed.is_finite()));
        }
        self.date_distraction(decision.time, &alerts);
        self.episodes.iter_mut().filter_map(|(&kind, own)| own.settle(now, joining_gap(kind))).collect()
    }

    /// The events that are not over yet, as far as they have got. A microsleep may still become a sleep,
    /// and a distraction may turn out to have been the start of one.
    pub fn ongoing(&self) -> impl Iterator<Item = &Event> {
        self.episodes.values().filter_map(Episodes::open)
    }

    /// Ends the trip, and returns the events that were not over.
    pub fn finish(self) -> Vec<Event> {
        self.ongoing().copied().collect()
    }

    fn of(&mut self, kind: EventKind) -> &mut Episodes {
        self.episodes.entry(kind).or_default()
    }

    /// Returns the decision's evidence, less what a monitor only assumes of a driver whom it cannot see.
    fn follow(&mut self, decision: &Decision, signals: Signals) -> Evidence {
        let Signals { speed_kmh, indicator, reverse, .. } = signals;
        let mut evidence = Evidence { speed_kmh, indicator, reverse, ..decision.into() };
        let (now, driver, Config { cameras, eyes, .. }) =
            (Tick::of(decision.time), &mut evidence.driver, self.config);
        let is_blocked = driver.visibility.blocked.value == Some(true);
        let mut follow = |kind, belief: Belief<bool>, counts: bool| {
            self.of(kind).follow(now, belief, counts, is_blocked && belief.age_s >= cameras.hold_s)
        };

        driver.dozing = follow(EventKind::Sleep, driver.dozing, true);
        let is_awake = driver.dozing.true_for().is_none_or(|shut_s| shut_s <= eyes.blink_s);
        driver.eyes_off_road = follow(EventKind::Distraction, driver.looking_away, is_awake);
        driver.drowsiness.drowsy = follow(EventKind::Drowsiness, driver.drowsiness.drowsy, true);
        for (&behaviour, belief) in &mut driver.behaviours {
            *belief = follow(EventKind::Behaviour(behaviour), *belief, true);
        }
        let has_got_out = driver.visibility.seat_empty.value == Some(true)
            && speed_kmh.is_some_and(|speed| speed.abs() < PARKED_KMH);
        driver.visibility.blocked = follow(EventKind::CameraBlocked, driver.visibility.blocked, !has_got_out);
        evidence
    }

    /// The kinds that have now lasted long enough.
    fn raised(&self, Evidence { driver, .. }: &Evidence, alerts: &[Alert]) -> Vec<EventKind> {
        let by_alert = alerts.iter().filter_map(|alert| match alert {
            Alert::Sleep => Some(EventKind::Sleep),
            Alert::Microsleep => Some(EventKind::Microsleep),
            Alert::LongDistraction | Alert::AccumulatedDistraction => Some(EventKind::Distraction),
            Alert::Phone => Some(EventKind::Behaviour(Behaviour::Phone)),
            Alert::NoBelt => Some(EventKind::Behaviour(Behaviour::NoBelt)),
            Alert::CameraBlocked => Some(EventKind::CameraBlocked),
            _ => None,
        });
        let timings = &self.config.behaviours;
        let by_length = driver.behaviours.iter().filter(|(behaviour, belief)| match behaviour {
            Behaviour::Phone | Behaviour::NoBelt => false,
            Behaviour::Yawning => belief.has_lasted(self.factor * timings.yawn_s),
            _ => belief.has_lasted(self.factor * timings.lasting_s),
        });
        let drowsiness = driver.drowsiness.drowsy.true_for().map(|_| EventKind::Drowsiness);
        by_alert
            .chain(by_length.map(|(&behaviour, _)| EventKind::Behaviour(behaviour)))
            .chain(drowsiness)
            .collect()
    }

    /// Glances that add up began with the first of them, and a head that sank as the eyes shut was no glance.
    fn date_distraction(&mut self, time: Duration, alerts: &[Alert]) {
        let sleep = self.of(EventKind::Sleep).open().map(|sleep| sleep.start..sleep.end);
        let (distraction, glances) =
            (self.episodes.entry(EventKind::Distraction).or_default(), &mut self.glances);
        glances.extend(distraction.spell_start().filter(|&start| glances.back() < Some(&start)));
        let within_s = self.config.alerts.euro_ncap.accumulated_within_s;
        glances.retain(|&start| time.saturating_sub(start).as_secs_f32() <= within_s);
        if let Some(&first) = glances.front().filter(|_| alerts.contains(&Alert::AccumulatedDistraction)) {
            distraction.date_from(first);
        }
        let is_part_of_sleep = sleep.zip(distraction.open()).is_some_and(|(sleep, own)| {
            own.start + joining_gap(EventKind::Sleep) >= sleep.start && own.end <= sleep.end
        });
        if is_part_of_sleep && distraction.spell_start().is_none() {
            distraction.close();
        }
    }
}
