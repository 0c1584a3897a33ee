//! Learning where the road ahead is for a front camera that was never calibrated.
//!
//! It is the pose that the driver holds for longest, among those that a camera could show for the
//! road. So glances do not move it, and nor does a screen in the lap.

use crate::camera::Tick;
use crate::config::{Config, RoadAhead};
use crate::perception::{Direction, HeadAngles};

/// Poses this close are one.
const SAME_POSE_DEG: f32 = 14.0;
const MAX_POSES: usize = 16;
/// Once the road is known, other poses count for this much, unless the driver is steering. So a wrong
/// start is put right in the end, but ten minutes of looking aside teach nothing.
const ASIDE_WEIGHT: f32 = 0.04;

#[derive(Clone, Copy, Debug)]
struct Pose {
    head: HeadAngles,
    seconds: f32,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RoadAheadFilter {
    poses: Vec<Pose>,
}

/// The nearest direction that the road could be in for a camera of which nothing is known.
pub(super) fn nearest_mounting(Direction { yaw, pitch }: Direction, settings: &RoadAhead) -> HeadAngles {
    HeadAngles {
        yaw: yaw.clamp(-settings.mount_yaw_deg, settings.mount_yaw_deg),
        pitch: pitch.clamp(-settings.mount_below_deg, settings.mount_above_deg),
        roll: 0.0,
    }
}

impl RoadAheadFilter {
    fn longest(&self) -> Option<Pose> {
        self.poses.iter().copied().max_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }

    pub(super) fn trusted(&self, settings: &RoadAhead) -> Option<HeadAngles> {
        self.longest().filter(|pose| pose.seconds >= settings.trusted_s).map(|pose| pose.head)
    }

    /// What is trusted; or early on, a pose that would have passed for the road anyway.
    pub(super) fn best_guess(&self, config: &Config) -> Option<HeadAngles> {
        let is_likely = |pose: &Pose| {
            let direction = pose.head.direction();
            let from_road = direction.relative_to(nearest_mounting(direction, &config.road_ahead));
            pose.seconds >= config.road_ahead.first_guess_s
                && super::Gaze::of(from_road, true, &config.gaze) == super::Gaze::Road
        };
        self.trusted(&config.road_ahead).or(self.longest().filter(is_likely).map(|pose| pose.head))
    }

    pub(super) fn restore(&mut self, head: HeadAngles, settings: &RoadAhead) {
        self.poses =
            Vec::from_iter(head.is_finite().then_some(Pose { head, seconds: 2.0 * settings.trusted_s }));
    }

    /// Takes one tick of a driver who may be watching the road.
    pub(super) fn learn(&mut self, head: HeadAngles, is_steering: bool, settings: &RoadAhead) {
        if head.yaw.abs() > settings.max_yaw_deg || head.pitch > settings.max_down_deg || !head.is_finite() {
            return;
        }
        let is_aside =
            self.trusted(settings).is_some_and(|road| head.degrees_from(road) > 2.0 * SAME_POSE_DEG);
        let seconds = Tick::SECONDS * if is_aside && !is_steering { ASIDE_WEIGHT } else { 1.0 };
        self.poses.iter_mut().for_each(|pose| pose.seconds *= 1.0 - seconds / settings.memory_s);

        // The longest held come first, and take every pose that is near enough.
        self.poses.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let Some(pose) = self.poses.iter_mut().find(|pose| head.degrees_from(pose.head) <= SAME_POSE_DEG)
        else {
            self.poses.truncate(MAX_POSES - 1);
            return self.poses.push(Pose { head, seconds });
        };
        pose.seconds += seconds;
        let towards = |from: f32, to: f32| from + (to - from) * seconds / pose.seconds;
        let HeadAngles { yaw, pitch, roll } = pose.head;
        pose.head = HeadAngles {
            yaw: towards(yaw, head.yaw),
            pitch: towards(pitch, head.pitch),
            roll: towards(roll, head.roll),
        };
    }
}
