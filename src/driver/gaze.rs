//! Where the driver looks, from their eyes and head together, and how long they have looked away.

use super::belief::{Episode, Latest};
use super::road_ahead::{RoadAheadFilter, nearest_mounting};
use super::{DriverState, Gaze, GazeZone, Moment};
use crate::camera::Tick;
use crate::perception::{Behaviour, Direction, HeadAngles, Observation};
use crate::{Config, PerView, Rig, Side, View};

/// The share of each new reading in how far the eyes are turned.
const EYE_GAIN: f32 = 0.6;
/// The eyes' resting turn is the mean of up to this many readings, after this many of none.
const MAX_READINGS: f32 = 1200.0;
const NO_TURN_READINGS: f32 = 5.0;
/// A reading this far from the resting turn, and from what that is expected to be, is a glance, and teaches nothing.
const GLANCE_DEG: f32 = 20.0;
/// The resting turn is never more than this, so that a long look with the eyes alone cannot become it.
const MAX_REST_DEG: f32 = 15.0;
/// Under a steep camera, eyes at rest seem turned back towards it by this share of the head's pitch, as on Pointing'04.
const LEAN_TO_CAMERA: f32 = 0.4;

const LIDS_PAST_PLANE_DEG: f32 = 5.0;

/// How far the eyes are turned from where the head points.
#[derive(Clone, Copy, Debug, Default)]
struct EyeTurn {
    /// While they watch the road. It differs by person and by camera. With how many readings it is of.
    rest: (Direction, f32),
    /// From that, when they were last seen; with when that was, and the head then.
    last: Option<(Direction, Tick, HeadAngles)>,
}

#[derive(Clone, Debug)]
pub(super) struct GazeFilter {
    rig: Rig,
    pub learnt: RoadAheadFilter,
    eyes: [EyeTurn; View::ALL.len()],
    direction: Latest<Direction>,
    gaze: Latest<Gaze>,
    zone: Latest<GazeZone>,
    away: Episode,
    down: Episode,
    /// In each camera, the head when it last turned, and whether it was far from there a frame ago.
    rested: PerView<(HeadAngles, bool)>,
    turned: Option<Tick>,
}

impl GazeFilter {
    pub(super) fn new(rig: Rig) -> Self {
        Self {
            rig,
            learnt: RoadAheadFilter::default(),
            eyes: Default::default(),
            direction: Latest::default(),
            gaze: Latest::default(),
            zone: Latest::default(),
            away: Episode::default(),
            down: Episode::default(),
            rested: PerView::default(),
            turned: None,
        }
    }

    pub(super) fn rig(&self, config: &Config) -> Rig {
        let mut rig = self.rig;
        if let Some(camera) = &mut rig.cameras[View::Front] {
            camera.road_ahead = camera.road_ahead.or_else(|| self.learnt.best_guess(config));
        }
        rig
    }

    fn knows_road(&self, view: View) -> bool {
        self.rig.cameras[view].is_some_and(|camera| view == View::Front || camera.road_ahead.is_some())
    }

    /// Whether any camera can tell where the road is: a front one, or one that is calibrated.
    pub(super) fn is_measurable(&self) -> bool {
        View::ALL.into_iter().any(|view| self.knows_road(view))
    }

    pub(super) fn update(&mut self, moment: &Moment, state: &mut DriverState) {
        let (now, config) = (moment.now, moment.config);
        self.note_turns(moment);
        state.signs_of_life.head_turn_s = moment.age(self.turned);

        let source = moment
            .seen
            .iter()
            .find_map(|(view, seen)| Some((view, *seen, seen.head?)).filter(|_| self.knows_road(view)));
        let measured = source.map(|(view, seen, head)| self.measure(moment, view, seen, head, state));
        let hold_s = config.cameras.hold_s;
        state.gaze_direction =
            self.direction.update(now, measured.map(|look| (look.direction, look.confidence)), hold_s);
        state.gaze = self.gaze.update(now, measured.map(|look| (look.gaze, look.confidence)), hold_s);
        state.gaze_zone =
            self.zone.update(now, measured.and_then(|look| Some((look.zone?, look.confidence))), hold_s);

        let grace_s = config.gaze.back_on_road_s + Tick::SECONDS;
        let gaze = measured.map(|look| look.gaze);
        let (is_away, is_down) = (gaze.map(|gaze| gaze != Gaze::Road), gaze.map(|gaze| gaze == Gaze::Down));
        for (episode, holds) in [(&mut self.away, is_away), (&mut self.down, is_down)] {
            match holds {
                Some(holds) => episode.update(now, holds, grace_s),
                None => episode.carry_on(now, state.gaze.value.is_none()),
            }
        }
        (state.looking_away, state.looking_down) =
            (self.away.belief(&state.gaze), self.down.belief(&state.gaze));
    }

    fn measure(
        &mut self,
        moment: &Moment,
        view: View,
        seen: &Observation,
        head: HeadAngles,
        state: &DriverState,
    ) -> Look {
        let (config, signals) = (moment.config, moment.signals);
        let road_ahead = self.rig(config).cameras[view].and_then(|camera| camera.road_ahead);
        let calibrated = self.rig.cameras[view].is_some_and(|camera| camera.road_ahead.is_some());
        let is_trusted = calibrated || self.learnt.trusted(&config.road_ahead).is_some();

        let eyes = &mut self.eyes[view as usize];
        let raw =
            seen.gaze.filter(|_| state.eyes_shut.value != Some(true)).map(|gaze| gaze - head.direction());
        // Eyes that were off the road are taken to stay there, unseen, until the head moves.
        let stands = |&(_, tick, before): &(Direction, Tick, HeadAngles)| {
            moment.now.seconds_since(tick) < config.cameras.hold_s
                || (self.away.length().is_some() && head.degrees_from(before) < config.gaze.head_turn_deg)
        };
        let before = eyes.last.filter(stands).map(|(turn, ..)| turn);
        let turn = raw
            .map(|raw| raw - eyes.rest.0)
            .map(|turn| before.map_or(turn, |before| before.towards(turn, EYE_GAIN)));
        eyes.last = turn.map(|turn| (turn, moment.now, head)).or(eyes.last.filter(stands));
        let turn = turn.or(before);

        let in_camera = head.direction() + turn.unwrap_or_default();
        let direction = in_camera
            .relative_to(road_ahead.unwrap_or_else(|| nearest_mounting(in_camera, &config.road_ahead)));
        // Lids that are as good as shut are well past the plane that bounds looking down.
        let lowest =
            if state.lids_follow_glance { config.gaze.down_plane_deg + LIDS_PAST_PLANE_DEG } else { -90.0 };
        let direction = Direction { pitch: direction.pitch.max(lowest), ..direction };
        let gaze = Gaze::of(direction, turn.is_none(), &config.gaze);

        let is_driving = state.eyes_shut.value != Some(true)
            && !signals.reverse
            && signals.speed_kmh.is_none_or(|speed| speed >= config.road_ahead.min_speed_kmh)
            && state.active_behaviours().all(|behaviour| {
                matches!(behaviour, Behaviour::NoBelt | Behaviour::Smoking | Behaviour::Described(_))
            });
        if is_driving && !self.rig.cameras[view].is_some_and(|camera| camera.still) {
            // With the hands known to be off, the driver is free to watch something else for as long as they like.
            if !calibrated && (signals.hands_on != Some(false) || gaze == Gaze::Road) {
                self.learnt.learn(head, signals.driving_manually, &config.road_ahead);
            }
            if let Some(raw) = raw.filter(|_| gaze == Gaze::Road || !is_trusted) {
                eyes.learn(
                    raw,
                    road_ahead.unwrap_or_else(|| nearest_mounting(head.direction(), &config.road_ahead)),
                );
            }
        }
        Look {
            direction,
            gaze,
            zone: is_trusted
                .then(|| GazeZone::of(gaze, direction, self.rig.driver_side.unwrap_or(Side::Left))),
            confidence: if raw.is_some() { 1.0 } else { 0.7 } * if is_trusted { 1.0 } else { 0.6 },
        }
    }

    /// One stray estimate is no turn, so it takes two running.
    fn note_turns(&mut self, moment: &Moment) {
        for (view, head) in moment.seen.iter().filter_map(|(view, seen)| Some((view, seen.head?))) {
            let (rested, was_far) = self.rested[view].get_or_insert((head, false));
            let is_far = head.degrees_from(*rested) >= moment.config.gaze.head_turn_deg;
            if is_far && *was_far {
                (*rested, self.turned) = (head, Some(moment.now));
            }
            *was_far = is_far && !*was_far;
        }
    }
}

impl EyeTurn {
    fn learn(&mut self, raw: Direction, road_ahead: HeadAngles) {
        let (rest, count) = &mut self.rest;
        let expected = Direction { yaw: 0.0, pitch: -LEAN_TO_CAMERA * road_ahead.pitch };
        if [*rest, expected]
            .iter()
            .any(|from| (raw.yaw - from.yaw).hypot(raw.pitch - from.pitch) < GLANCE_DEG)
        {
            *count = MAX_READINGS.min(*count + 1.0);
            let Direction { yaw, pitch } = rest.towards(raw, (*count + NO_TURN_READINGS).recip());
            *rest = Direction {
                yaw: yaw.clamp(-MAX_REST_DEG, MAX_REST_DEG),
                pitch: pitch.clamp(-MAX_REST_DEG, MAX_REST_DEG),
            };
        }
    }
}

/// One tick's gaze.
#[derive(Clone, Copy)]
struct Look {
    direction: Direction,
    gaze: Gaze,
    zone: Option<GazeZone>,
    confidence: f32,
}
