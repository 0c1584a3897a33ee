//! When a behaviour starts and ends.

use std::collections::BTreeMap;

use super::belief::{Belief, Episode, Latest};
use super::{DriverState, Moment, sway};
use crate::camera::Tick;
use crate::networks::{logit, sigmoid};
use crate::perception::Behaviour;

#[derive(Clone, Debug, Default)]
pub(super) struct BehaviourFilter {
    each: BTreeMap<Behaviour, Watch>,
    mouth: Latest<f32>,
    /// The large model's score for a phone.
    phone_opinion: Latest<f32>,
}

#[derive(Clone, Debug, Default)]
struct Watch {
    latest: Latest<bool>,
    episode: Episode,
    /// Whether its last score was the large model's, which looks seldom.
    is_slow: bool,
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

        let (mut scores, settings) = (BTreeMap::<_, f32>::new(), &moment.config.behaviours);
        let mut opinions =
            moment.first(|seen| Some(seen.second_opinion.as_ref()?.behaviours.clone())).unwrap_or_default();
        let (hold_s, slow_hold_s) = (moment.config.cameras.hold_s + Tick::SECONDS, moment.opinion_hold_s());
        let phone = opinions.get(&Behaviour::Phone).map(|&score| (score, 1.0));
        let phone = self.phone_opinion.update(moment.now, phone, slow_hold_s).value;
        let swayed = |behaviour, score| match phone.filter(|_| behaviour == Behaviour::Phone) {
            Some(opinion) => sigmoid(logit(score) + sway(logit(opinion))),
            None => score,
        };

        let seen = moment.seen.iter().flat_map(|(_, seen)| &seen.behaviours);
        let seen = seen.map(|(&behaviour, &score)| (behaviour, swayed(behaviour, score)));
        let wide = mouth.map(|gap| (Behaviour::Yawning, (0.5 * gap / settings.wide_mouth_share).min(1.0)));
        let belt = moment.signals.belt.map(|fastened| (Behaviour::NoBelt, f32::from(!fastened)));
        for (behaviour, score) in seen.chain(wide).chain(belt) {
            scores.entry(behaviour).and_modify(|best| *best = best.max(score)).or_insert(score);
            self.each.entry(behaviour).or_default().is_slow = false;
        }
        // The large model alone judges what nothing quicker has lately.
        opinions.retain(|&behaviour, _| {
            let watch = self.each.entry(behaviour).or_default();
            let is_known =
                state.behaviours.get(&behaviour).is_some_and(|belief| belief.age_s < hold_s - Tick::SECONDS);
            watch.is_slow |= !is_known && !scores.contains_key(&behaviour);
            watch.is_slow
        });
        scores.extend(opinions);

        for (&behaviour, Watch { latest, episode, is_slow }) in &mut self.each {
            let (start_s, end_s) = timings(behaviour, moment);
            let (hold_s, start_s, end_s) = if *is_slow {
                (slow_hold_s, start_s.min(settings.lasting_s), 0.0)
            } else {
                (hold_s, start_s, end_s)
            };
            let measured = scores.get(&behaviour).map(|&score| (score > 0.5, (2.0 * score - 1.0).abs()));
            let evidence = latest.update(moment.now, measured, hold_s);
            let has_started = episode.length().is_some_and(|length| length >= start_s - 1e-3);
            // What forbids `ready` goes on until it is seen to have ended.
            let outlasts_sight = has_started && behaviour.fills_a_hand();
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
