//! Short stories of a driver, told to the filter with no network, for the tests of guards and alerts.

use std::time::Duration;

use super::{DriverFilter, Inference, Signals};
use crate::activity::Activity;
use crate::alerts::Alerts;
use crate::camera::Tick;
use crate::perception::{Behaviour, Direction, HeadAngles, Observation, Presence, Reading, SecondOpinion};
use crate::{Config, Decision, Rig};

/// What a front camera shows for a while, what the networks make of it, and what the car says.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Act {
    pub camera: Camera,
    /// Yaw and pitch.
    pub head: Option<[f32; 2]>,
    /// How far the eyes are turned in the head.
    pub eyes_turned: [f32; 2],
    pub eyes_shut: Option<bool>,
    pub mouth: f32,
    pub phone: Option<bool>,
    /// How far the classifier's score is from a half.
    pub sureness: f32,
    /// What the large model gives at this tick.
    pub opinion: Option<(Behaviour, f32)>,
    pub score: f32,
    pub activity: Option<Activity>,
    pub signals: Signals,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Camera {
    Shows(Presence),
    /// Under noise.
    Frozen,
    Repeats,
    Dark,
    Silent,
}

pub(crate) const NO_SIGNALS: Signals = Signals {
    speed_kmh: None,
    hands_on: None,
    driving_manually: false,
    indicator: false,
    reverse: false,
    belt: None,
};
/// The score is high in every act, so that whatever lowers a decision is a guard.
pub(crate) const DRIVING: Act = Act {
    camera: Camera::Shows(Presence::Present),
    head: Some([0.0; 2]),
    eyes_turned: [0.0; 2],
    eyes_shut: Some(false),
    mouth: 0.0,
    phone: Some(false),
    sureness: 0.5,
    opinion: None,
    score: 0.99,
    activity: None,
    signals: NO_SIGNALS,
};
pub(crate) const AWAY: Act = Act { head: Some([50.0, 0.0]), ..DRIVING };
pub(crate) const DOWN: Act = Act { head: Some([0.0, 35.0]), ..DRIVING };
pub(crate) const EYES_DOWN: Act = Act { eyes_turned: [0.0, 40.0], ..DRIVING };
pub(crate) const SHUT: Act = Act { eyes_shut: Some(true), ..DRIVING };
pub(crate) const EYES_HIDDEN: Act = Act { eyes_shut: None, ..DRIVING };
pub(crate) const FACE_HIDDEN: Act = Act { head: None, phone: None, ..EYES_HIDDEN };
pub(crate) const PHONE: Act = Act { phone: Some(true), ..DRIVING };
pub(crate) const YAWN: Act = Act { mouth: 0.9, ..SHUT };
pub(crate) const EMPTY: Act = Act { camera: Camera::Shows(Presence::Absent), ..FACE_HIDDEN };

impl Act {
    pub(crate) fn at(self, speed_kmh: f32) -> Self {
        Self { signals: Signals { speed_kmh: Some(speed_kmh), ..self.signals }, ..self }
    }

    pub(crate) fn with(self, signals: Signals) -> Self {
        Self { signals, ..self }
    }

    pub(crate) fn reading(&self) -> Option<Reading> {
        let head = self.head.map(|[yaw, pitch]| HeadAngles { yaw, pitch, roll: 0.0 });
        let turn = Direction { yaw: self.eyes_turned[0], pitch: self.eyes_turned[1] };
        let seen = |driver| Observation {
            driver,
            head,
            eyes_shut: self.eyes_shut.map(f32::from),
            gaze: head.filter(|_| self.eyes_shut == Some(false)).map(|head| head.direction() + turn),
            mouth_opening: head.map(|_| self.mouth),
            behaviours: self
                .phone
                .map(|phone| (Behaviour::Phone, 0.5 + if phone { self.sureness } else { -self.sureness }))
                .into_iter()
                .collect(),
            second_opinion: self.opinion.map(|(behaviour, score)| SecondOpinion {
                behaviours: [(behaviour, score)].into(),
                attention: 1.0 - score,
            }),
            ..Observation::default()
        };
        Some(match self.camera {
            Camera::Shows(presence) => Reading::of(seen(presence)),
            Camera::Frozen => Reading::Live {
                observation: seen(Presence::Present).into(),
                encoding: Vec::new(),
                moved: false,
            },
            Camera::Repeats => Reading::Repeated,
            Camera::Dark => Reading::Dark,
            Camera::Silent => return None,
        })
    }
}

pub(crate) fn calibrated() -> Rig {
    let mut rig = Rig::front_only();
    rig.cameras.iter_mut().for_each(|(_, camera)| camera.road_ahead = Some(HeadAngles::default()));
    rig
}

/// The decision at every tick of a story whose acts each last their seconds, filmed at `rate` frames a second.
pub(crate) fn tell_at(rate: f64, rig: Rig, config: Config, story: &[(f64, Act)]) -> Vec<Decision> {
    let (mut filter, mut alerts, mut frames) =
        (DriverFilter::new(rig, config), Alerts::new(config.alerts), Vec::new());
    let (mut start, mut frame) = (0.0, 0.0);
    for &(seconds, act) in story {
        start += seconds;
        while frame / rate < start - 1e-6 {
            frames.push((Tick::of(Duration::from_secs_f64(frame / rate)), act));
            frame += 1.0;
        }
    }
    frames.dedup_by_key(|(tick, _)| *tick);

    let view = rig.cameras.views().next().unwrap();
    let (mut frames, mut act) = (frames.into_iter().peekable(), DRIVING);
    let decide = |tick: Tick| {
        let reading = frames.next_if(|(taken, _)| *taken == tick).and_then(|(_, next)| {
            act = next;
            act.reading()
        });
        filter.observe(tick, reading.iter().map(|reading| (view, (tick, reading))).collect(), act.signals);
        let inference =
            Inference { score: Some(act.score), activity: act.activity.map(|activity| (activity, 0.9)) };
        let mut decision = Decision::new(tick, filter.conclude(inference).clone(), &config);
        decision.alert_with(&mut alerts, act.signals);
        decision
    };
    (0..(10.0 * start).round() as u64).map(Tick).map(decide).collect()
}

/// The same with a calibrated camera at ten frames a second, and the default settings.
pub(crate) fn tell(story: &[(f64, Act)]) -> Vec<Decision> {
    tell_at(10.0, calibrated(), Config::DEFAULT, story)
}
