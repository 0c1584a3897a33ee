//! What is believed of the driver, how surely, and since when.
//!
//! Everything that is filtered in time is filtered here, once. Guards and alerts read only the result.

mod behaviours;
mod belief;
mod drowsiness;
mod eyes;
mod gaze;
mod road_ahead;
mod signals;
#[cfg(test)]
pub(crate) mod stories;
#[cfg(test)]
mod tests;
mod visibility;
mod zones;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::behaviours::BehaviourFilter;
pub use self::belief::Belief;
use self::belief::{Episode, Latest};
pub use self::drowsiness::Drowsiness;
use self::drowsiness::DrowsinessFilter;
use self::eyes::EyeFilter;
use self::gaze::GazeFilter;
pub use self::signals::Signals;
use self::visibility::VisibilityFilter;
pub use self::visibility::{Fault, Visibility};
pub use self::zones::{Gaze, GazeZone};
use crate::activity::Activity;
use crate::camera::Tick;
use crate::networks::{logit, sigmoid};
use crate::perception::{Behaviour, Cue, Direction, HeadAngles, Observation, Reading};
use crate::{Config, PerView, Rig};

/// The large model's impression of attention partly repeats what Driver-Net sees.
const ATTENTION_WEIGHT: f32 = 0.5;

/// What the large model may add to other log-odds. Its look is older than theirs, so it settles
/// doubts, and does not overturn what is plain to see.
fn sway(log_odds: f32) -> f32 {
    log_odds.clamp(-2.0, 2.0)
}

/// What is believed of the driver at one tick.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct DriverState {
    /// The tick, in seconds on the rig's clock.
    pub time_s: f64,
    /// How well the cameras show them.
    pub visibility: Visibility,
    /// The cues that no camera has seen lately.
    pub unseen: Vec<Cue>,
    /// The angles of the head, relative to the first camera that sees it.
    pub head: Belief<HeadAngles>,
    /// Whether the eyes are shut, if only to blink. Eyes that were shut for longer stay so until they are seen open.
    pub eyes_shut: Belief<bool>,
    /// Whether those lids are only lowered, for a look down or aside. No camera can tell that from the eyes alone.
    pub lids_follow_glance: bool,
    /// Whether the eyes are shut, and not for such a glance or a yawn.
    pub dozing: Belief<bool>,
    /// The gap between the lids, as a share of this driver's own when their eyes are open.
    pub eye_openness: Belief<f32>,
    /// Where the driver looks, from the road ahead. Positive yaw is to their right.
    pub gaze_direction: Belief<Direction>,
    /// The same in a word.
    pub gaze: Belief<Gaze>,
    /// What they look at. It needs a camera that is calibrated, or has learnt the road ahead.
    pub gaze_zone: Belief<GazeZone>,
    /// Whether they were seen to look off the road, and have not been seen to look back.
    pub looking_away: Belief<bool>,
    /// The same for looking down.
    pub looking_down: Belief<bool>,
    /// Whether they are not known to be watching the road. Not knowing is never attentive.
    pub eyes_off_road: Belief<bool>,
    /// The gap between the lips, over the width of the mouth.
    pub mouth_opening: Belief<f32>,
    /// Whether a hand is on the wheel, by the car's own signal if it gives one.
    pub hands_on_wheel: Belief<bool>,
    /// Each behaviour that has ever been looked for.
    pub behaviours: BTreeMap<Behaviour, Belief<bool>>,
    /// Blinks, PERCLOS, and what they add up to.
    pub drowsiness: Drowsiness,
    /// The time since each sign of life.
    pub signs_of_life: SignsOfLife,
    /// What the recogniser says they are doing.
    pub activity: Belief<Activity>,
    /// Driver-Net's probability that they are ready, before any guard. Where no camera can measure the
    /// gaze, the large model has a say in it.
    pub score: Belief<f32>,
}

impl DriverState {
    /// The behaviours that hold now.
    pub fn active_behaviours(&self) -> impl Iterator<Item = Behaviour> {
        self.behaviours
            .iter()
            .filter(|(_, belief)| belief.value == Some(true))
            .map(|(&behaviour, _)| behaviour)
    }
}

/// The seconds since each sign of life; `None` if there has been none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SignsOfLife {
    /// The eyes were seen open.
    pub open_eyes_s: Option<f32>,
    /// They blinked.
    pub blink_s: Option<f32>,
    /// The head turned.
    pub head_turn_s: Option<f32>,
    /// The driver steered, took hold of the wheel, or used the indicator.
    pub control_s: Option<f32>,
}

/// What the networks that read a whole window made of it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inference {
    pub score: Option<f32>,
    pub activity: Option<(Activity, f32)>,
}

/// What each filter is given at a tick.
struct Moment<'a> {
    now: Tick,
    /// From each camera whose frame is new, alive and of the driver.
    seen: PerView<&'a Observation>,
    signals: Signals,
    config: &'a Config,
}

impl Moment<'_> {
    /// By the first camera that has it.
    fn first<T>(&self, cue: impl Fn(&Observation) -> Option<T>) -> Option<T> {
        self.seen.iter().find_map(|(_, seen)| cue(seen))
    }

    fn hold<T: Copy + PartialEq>(&self, latest: &mut Latest<T>, measured: Option<T>) -> Belief<T> {
        latest.update(self.now, measured.map(|value| (value, 1.0)), self.config.cameras.hold_s)
    }

    /// How long what the large model says stands.
    fn opinion_hold_s(&self) -> f32 {
        self.config.behaviours.large_every_s + self.config.cameras.hold_s
    }

    fn age(&self, last: Option<Tick>) -> Option<f32> {
        last.map(|last| self.now.seconds_since(last))
    }
}

/// Turns each tick's observations into a [`DriverState`].
#[derive(Clone, Debug)]
pub(crate) struct DriverFilter {
    config: Config,
    now: Tick,
    state: DriverState,
    visibility: VisibilityFilter,
    cues: [Latest<()>; Cue::ALL.len()],
    head: Latest<HeadAngles>,
    eyes: EyeFilter,
    gaze: GazeFilter,
    behaviours: BehaviourFilter,
    drowsiness: DrowsinessFilter,
    hands: signals::HandFilter,
    eyes_off_road: Episode,
    activity: Latest<Activity>,
    score: Latest<f32>,
    attention: Latest<f32>,
    /// What the large model adds to the score's log-odds.
    sway: Option<f32>,
}

impl DriverFilter {
    pub(crate) fn new(rig: Rig, config: Config) -> Self {
        Self {
            config,
            now: Tick(0),
            state: DriverState::default(),
            visibility: VisibilityFilter::new(&rig),
            cues: Default::default(),
            head: Latest::default(),
            eyes: EyeFilter::default(),
            gaze: GazeFilter::new(rig),
            behaviours: BehaviourFilter::default(),
            drowsiness: DrowsinessFilter::default(),
            hands: signals::HandFilter::default(),
            eyes_off_road: Episode::default(),
            activity: Latest::default(),
            score: Latest::default(),
            attention: Latest::default(),
            sway: None,
        }
    }

    /// Takes a tick's readings, each with the tick of its frame. Every tick must come, in order.
    pub(crate) fn observe(
        &mut self,
        now: Tick,
        readings: PerView<(Tick, &Reading)>,
        signals: Signals,
    ) -> &DriverState {
        let (state, config) = (&mut self.state, &self.config);
        let (visibility, seen) = self.visibility.update(now, readings, &config.cameras);
        let moment = &Moment { now, seen, signals, config };
        (self.now, state.time_s, state.visibility) = (now, now.0 as f64 / 10.0, visibility);
        let is_unseen = |&cue: &Cue| {
            moment
                .hold(&mut self.cues[cue as usize], moment.first(|seen| seen.has(cue).then_some(())))
                .value
                .is_none()
        };
        state.unseen = Cue::ALL.into_iter().filter(is_unseen).collect();

        state.head = moment.hold(&mut self.head, moment.first(|seen| seen.head));
        self.hands.update(moment, state);
        self.behaviours.update(moment, state);
        let closure = self.eyes.update(moment, state);
        self.gaze.update(moment, state);
        self.drowsiness.update(moment, closure, state);

        // A measured gaze is better evidence than its impression, which in infrared is often wrong.
        let attention = moment.first(|seen| Some((seen.second_opinion.as_ref()?.attention, 1.0)));
        let attention = self.attention.update(
            now,
            attention.filter(|_| !self.gaze.is_measurable()),
            moment.opinion_hold_s(),
        );
        self.sway = attention.value.map(|attention| sway(ATTENTION_WEIGHT * logit(attention)));
        state
    }

    /// Completes the tick with what the networks made of its window.
    pub(crate) fn conclude(&mut self, Inference { score, activity }: Inference) -> &DriverState {
        let (now, state, config) = (self.now, &mut self.state, &self.config);
        let score = score.filter(|score| (0.0..=1.0).contains(score) && state.visibility.can_be_scored);
        let score = score.map(|score| self.sway.map_or(score, |sway| sigmoid(logit(score) + sway)));
        let is_denied =
            |behaviour| state.behaviours.get(&behaviour).is_some_and(|belief| belief.value == Some(false));
        let could_see = |&(activity, _): &(Activity, f32)| match activity {
            // By the joints alone, any hand at the face looks like these.
            Activity::Drinking => !is_denied(Behaviour::Drinking),
            Activity::PhoneCall => !is_denied(Behaviour::Phone),
            // Telling one use of a device from another needs a view of the hands.
            _ => activity.mode().is_none() || !state.unseen.contains(&Cue::Hands),
        };
        state.activity =
            self.activity.update(now, activity.filter(|_| score.is_some()).filter(could_see), Tick::SECONDS);
        state.score =
            self.score.update(now, score.map(|score| (score, (2.0 * score - 1.0).abs())), Tick::SECONDS);

        // The networks stand in only where no camera can measure the gaze, as from the side, and never overrule it.
        let seems_attentive = score.is_none_or(|score| score >= config.guards.ready_from)
            || state.activity.value.is_some_and(Activity::is_driving_related);
        let stands_in =
            seems_attentive && !state.unseen.contains(&Cue::Head) && state.looking_away.value != Some(true);
        let unmeasured_s =
            if self.gaze.is_measurable() { state.gaze.age_s.min(config.cameras.hold_s) } else { 0.0 };
        match state.gaze.value {
            Some(_) if state.gaze.age_s > 0.0 => self.eyes_off_road.carry_on(now, false),
            Some(gaze) => {
                self.eyes_off_road.update(now, gaze != Gaze::Road, config.gaze.back_on_road_s + Tick::SECONDS)
            }
            None if stands_in => {
                self.eyes_off_road.update(now, false, config.gaze.back_on_road_s + Tick::SECONDS)
            }
            None => self
                .eyes_off_road
                .extend(now.back(((10.0 * unmeasured_s).round() as usize).saturating_sub(1)), now),
        }
        state.eyes_off_road = self.eyes_off_road.belief(&Belief { value: Some(Gaze::Road), ..state.gaze });
        state
    }

    /// The rig, with the road ahead of each camera that has been calibrated or has learnt it.
    pub(crate) fn rig(&self) -> Rig {
        self.gaze.rig(&self.config)
    }

    /// What has been learnt of the front camera's road ahead, once it is trusted.
    pub(crate) fn road_ahead(&self) -> Option<HeadAngles> {
        self.gaze.learnt.trusted(&self.config.road_ahead)
    }

    pub(crate) fn set_road_ahead(&mut self, road_ahead: HeadAngles) {
        self.gaze.learnt.restore(road_ahead, &self.config.road_ahead);
    }
}
