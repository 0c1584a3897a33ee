//! When a behaviour starts and ends.

use std::collections::BTreeMap;

use super::belief::{Belief, Episode, Latest};
use super::{DriverState, Moment};
use crate::camera::Tick;
use crate::perception::Behaviour;

#[derive(Clone, Debug, Default)]
pub(super) struct BehaviourFilter {
    each: BTreeMap<Behaviour, (Latest<bool>, Episode)>,
    mouth: Latest<f32>,
}

/// How long it must have been seen for, and how long not, to start and to end.
fn timings(behaviour: Behaviour, moment: &Moment) -> (f32, f32) {
    let settings = &moment.config.behaviours;
    match behaviour {
        Behaviour::Phone => (settings.phone_s, settings.ended_s),
        Behaviour::Yawning => (settings.yawn_s, 2.0 * Tick::SECONDS),
        Behaviour::NoBelt => (Tick::SECONDS, Tick::SECONDS),
        _ => (settings.lasting_s, settings.ended_s),
    }
}

impl BehaviourFilter {
    pub(super) fn update(&mut self, moment: &Moment, state: &mut DriverState) {
        let mouth = moment.first(|seen| seen.mouth_opening);
        state.mouth_opening = moment.hold(&mut self.mouth, mouth);

        let mut scores = BTreeMap::<_, f32>::new();
        let seen = moment
            .seen
            .iter()
            .flat_map(|(_, seen)| &seen.behaviours)
            .map(|(&behaviour, &score)| (behaviour, score));
        let wide = mouth.map(|gap| {
            (Behaviour::Yawning, (0.5 * gap / moment.config.behaviours.wide_mouth_share).min(1.0))
        });
        let belt = moment.signals.belt.map(|fastened| (Behaviour::NoBelt, f32::from(!fastened)));
        for (behaviour, score) in seen.chain(wide).chain(belt) {
            scores.entry(behaviour).and_modify(|best| *best = best.max(score)).or_insert(score);
            self.each.entry(behaviour).or_default();
        }

        for (&behaviour, (latest, episode)) in &mut self.each {
            let (start_s, end_s) = timings(behaviour, moment);
            let measured = scores.get(&behaviour).map(|&score| (score > 0.5, (2.0 * score - 1.0).abs()));
            let evidence = latest.update(moment.now, measured, moment.config.cameras.hold_s + Tick::SECONDS);
            let has_started = episode.length().is_some_and(|length| length >= start_s - 1e-3);
            // What forbids `ready` goes on until it is seen to have ended.
            let outlasts_sight = has_started && !matches!(behaviour, Behaviour::Yawning | Behaviour::NoBelt);
            match measured {
                Some((holds, _)) => episode.update(moment.now, holds, if has_started { end_s } else { 0.0 }),
                None if outlasts_sight => episode.carry_on(moment.now, evidence.value.is_none()),
                None if evidence.value.is_none() => *episode = Episode::default(),
                None => {}
            }
            let belief = episode.belief(&evidence);
            let value = belief.value.map(|_| belief.has_lasted(start_s));
            state.behaviours.insert(behaviour, Belief { value, ..belief });
        }
    }
}
