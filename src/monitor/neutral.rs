//! Learning where the road ahead is for a front camera that was never calibrated.
//!
//! It learns only while the driver demonstrably drives, and only from poses that a dashboard camera
//! could show for the road, so watching a screen cannot teach it.

use std::ops::RangeInclusive;

use crate::View;
use crate::perception::HeadAngles;
use crate::pipeline::Window;

/// A minute of accepted ticks.
const TICKS_TO_TRUST: f32 = 600.0;
/// After six minutes, the oldest ticks start to count for less.
const TICKS_REMEMBERED: f32 = 3600.0;
const YAW: RangeInclusive<f32> = -35.0..=35.0;
/// Lopsided, as screens and laps are below the road.
const PITCH: RangeInclusive<f32> = -25.0..=10.0;

#[derive(Clone, Copy, Debug, Default)]
struct Running {
    count: f32,
    mean: f32,
    variance: f32,
}

impl Running {
    fn add(&mut self, value: f32) {
        self.count = TICKS_REMEMBERED.min(self.count + 1.0);
        let before = value - self.mean;
        self.mean += before / self.count;
        self.variance += (before * (value - self.mean) - self.variance) / self.count;
    }
}

/// For yaw and pitch: every tick, and those that did not raise its variance, which leaves out glances.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct NeutralPose {
    all: [Running; 2],
    steady: [Running; 2],
}

impl NeutralPose {
    /// Learns from the window's last tick, and gives the window the pose once it can be trusted.
    pub(super) fn refine(&mut self, window: &mut Window, driving_manually: bool) {
        let seen = || window.tracks.iter().filter_map(|(_, track)| track.driver_at(window.end));
        let grips = || seen().flat_map(|seen| &seen.hands).filter_map(|hand| hand.on_wheel);
        let steering = driving_manually || (grips().next().is_some() && grips().all(|on_wheel| on_wheel));
        let head = window.tracks[View::Front].as_ref().and_then(|track| track.driver_at(window.end)?.head);
        if let Some(head) = head.filter(|_| steering && seen().all(|seen| seen.held().next().is_none())) {
            self.add(head);
        }
        if let Some(camera) = &mut window.rig.cameras[View::Front] {
            camera.road_ahead = camera.road_ahead.or(self.trusted());
        }
    }

    fn add(&mut self, head: HeadAngles) {
        if !YAW.contains(&head.yaw) || !PITCH.contains(&head.pitch) {
            return;
        }
        for ((all, steady), angle) in self.all.iter_mut().zip(&mut self.steady).zip([head.yaw, head.pitch]) {
            let variance = all.variance;
            all.add(angle);
            if all.variance <= variance {
                steady.add(angle);
            }
        }
    }

    fn trusted(&self) -> Option<HeadAngles> {
        let [yaw, pitch] = self.steady.map(|steady| (steady.count >= TICKS_TO_TRUST).then_some(steady.mean));
        Some(HeadAngles { yaw: yaw?, pitch: pitch?, roll: 0.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::camera::Tick;
    use crate::perception::{Hand, Observation, Presence};
    use crate::pipeline::{Sighting, Track};
    use crate::{Rig, Side};

    /// The pose after ten minutes of these angles, with a glance aside every five seconds.
    fn learnt(yaw: f32, pitch: f32, on_wheel: Option<bool>, driving_manually: bool) -> Option<HeadAngles> {
        let mut neutral = NeutralPose::default();
        let step = |tick: u64| {
            let wobble = (tick % 7) as f32 - 3.0;
            let head = Some(HeadAngles {
                yaw: yaw + if tick % 50 < 8 { -40.0 } else { wobble },
                pitch: pitch + wobble,
                roll: 0.0,
            });
            let hands = vec![Hand { side: Side::Left, rect: Default::default(), on_wheel }];
            let observation =
                Observation { driver: Presence::Present, head, hands, ..Observation::default() }.into();
            let mut track = Track::default();
            track.push(Tick(tick), Sighting::Live { observation, encoding: Vec::new() });
            let mut window = Window {
                end: Tick(tick),
                rig: Rig::front_only(),
                tracks: [(View::Front, track)].into_iter().collect(),
            };
            neutral.refine(&mut window, driving_manually);
            window.rig.cameras[View::Front].unwrap().road_ahead
        };
        (0..6000).map(step).reduce(|_, last| last).unwrap()
    }

    #[test]
    fn an_offset_camera_is_learnt_without_the_glances() {
        for (on_wheel, driving_manually) in [(Some(true), false), (None, true)] {
            let pose = learnt(28.0, -12.0, on_wheel, driving_manually).unwrap();
            assert!((pose.yaw - 28.0).abs() < 1.0 && (pose.pitch + 12.0).abs() < 1.0, "{pose:?}");
        }
    }

    #[test]
    fn ten_minutes_of_a_screen_teach_it_nothing() {
        assert_eq!(learnt(28.0, 5.0, None, false), None);
        assert_eq!(learnt(28.0, 5.0, Some(false), false), None);
        assert_eq!(learnt(28.0, 20.0, Some(true), true), None);
    }
}
