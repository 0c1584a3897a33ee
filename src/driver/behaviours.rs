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

type Scores = BTreeMap<Behaviour, f32>;

impl BehaviourFilter {
    pub(super) fn update(&mut self, moment: &Moment, state: &mut DriverState) {
        let mouth = moment.first(|seen| seen.mouth_opening);
        state.mouth_opening = moment.hold(&mut self.mouth, mouth);

        let opinions =
            moment.first(|seen| Some(seen.second_opinion.as_ref()?.behaviours.clone())).unwrap_or_default();
        let mut scores = self.quick_scores(moment, mouth, opinions.get(&Behaviour::Phone).copied());
        for &behaviour in scores.keys() {
            self.each.entry(behaviour).or_default().is_slow = false;
        }
        // The large model alone judges what nothing quicker has lately.
        for (behaviour, opinion) in opinions {
            let watch = self.each.entry(behaviour).or_default();
            let is_known = state
                .behaviours
                .get(&behaviour)
                .is_some_and(|belief| belief.age_s < moment.config.cameras.hold_s);
            watch.is_slow |= !is_known && !scores.contains_key(&behaviour);
            if watch.is_slow {
                scores.insert(behaviour, opinion);
            }
        }
        for (&behaviour, watch) in &mut self.each {
            state
                .behaviours
                .insert(behaviour, watch.update(behaviour, scores.get(&behaviour).copied(), moment));
        }
    }

    /// The highest that the cameras, the mouth and the car give. The large model only sways a phone's.
    fn quick_scores(&mut self, moment: &Moment, mouth: Option<f32>, phone_opinion: Option<f32>) -> Scores {
        let opinion = phone_opinion.map(|score| (score, 1.0));
        let opinion = self.phone_opinion.update(moment.now, opinion, moment.opinion_hold_s()).value;
        let seen = moment.seen.iter().flat_map(|(_, seen)| &seen.behaviours);
        let seen = seen.map(|(&behaviour, &score)| match (behaviour, opinion) {
            (Behaviour::Phone, Some(opinion)) => (behaviour, sigmoid(logit(score) + sway(logit(opinion)))),
            _ => (behaviour, score),
        });
        let wide_share = moment.config.behaviours.wide_mouth_share;
        let wide = mouth.map(|gap| (Behaviour::Yawning, (0.5 * gap / wide_share).min(1.0)));
        let belt = moment.signals.belt.map(|fastened| (Behaviour::NoBelt, f32::from(!fastened)));

        let mut scores = Scores::new();
        for (behaviour, score) in seen.chain(wide).chain(belt) {
            scores.entry(behaviour).and_modify(|best| *best = best.max(score)).or_insert(score);
        }
        scores
    }
}

struct Timings {
    /// How long a score stands for.
    hold_s: f32,
    /// How long it must have been seen for, to start.
    start_s: f32,
    /// How long it must have been seen not to be, to end.
    end_s: f32,
}

impl Watch {
    fn timings(&self, behaviour: Behaviour, moment: &Moment) -> Timings {
        let settings = &moment.config.behaviours;
        let (start_s, end_s) = match behaviour {
            Behaviour::Phone => (settings.phone_s, settings.ended_s),
            Behaviour::Yawning => (settings.yawn_s, 2.0 * Tick::SECONDS),
            Behaviour::NoBelt => (Tick::SECONDS, Tick::SECONDS),
            _ => (settings.lasting_s, settings.ended_s),
        };
        match self.is_slow {
            true => Timings {
                hold_s: moment.opinion_hold_s(),
                start_s: start_s.min(settings.lasting_s),
                end_s: 0.0,
            },
            false => Timings { hold_s: moment.config.cameras.hold_s + Tick::SECONDS, start_s, end_s },
        }
    }

    fn update(&mut self, behaviour: Behaviour, score: Option<f32>, moment: &Moment) -> Belief<bool> {
        let Timings { hold_s, start_s, end_s } = self.timings(behaviour, moment);
        let Self { latest, episode, .. } = self;
        let measured = score.map(|score| (score > 0.5, (2.0 * score - 1.0).abs()));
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
        Belief { value: belief.value.map(|_| belief.has_lasted(start_s)), ..belief }
    }
}
