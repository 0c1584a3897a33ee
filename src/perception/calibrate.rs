//! A camera's settings from a few seconds of attentive driving.

use crate::camera::Camera;
use crate::frame::Rect;
use crate::perception::{HeadAngles, Observation, Presence};
use crate::{Error, Result, View};

/// A second.
const MIN_TICKS: usize = 10;
/// Two in three ticks must be within this many degrees of the pose that is chosen.
const STEADY: f32 = 12.0;
/// A front camera further off than this saw a driver who was looking elsewhere.
const MAX_FRONT_OFFSET: f32 = 75.0;

/// The value that is closest to all the others. Unlike a mean it ignores glances, and unlike a
/// median of each angle it is still a real pose near full profile.
fn medoid<T: Copy>(values: &[T], distance: impl Fn(T, T) -> f32) -> Option<T> {
    let total = |value: T| (value, values.iter().map(|&other| distance(value, other)).sum::<f32>());
    values.iter().copied().map(total).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(value, _)| value)
}

impl Camera {
    /// The camera with its road-ahead pose, and the wheel if that was seen, from one observation a
    /// tick of a driver who watches the road. Every other setting is kept.
    pub fn calibrated(mut self, view: View, observations: &[Observation]) -> Result<Self> {
        let refuse =
            |cause: String| Err(Error::Invalid(format!("the {view} camera cannot be calibrated: {cause}")));
        let of_driver = || observations.iter().filter(|observation| observation.driver == Presence::Present);
        let wheels: Vec<_> = of_driver().filter_map(|observation| observation.wheel).collect();
        if 2 * wheels.len() > observations.len() {
            self.wheel =
                medoid(&wheels, |a: Rect, b| a.centre().distance(b.centre()) + (a.size() - b.size()).abs());
        }
        if view == View::Shoulder {
            return Ok(self);
        }

        let heads: Vec<_> = of_driver().filter_map(|observation| observation.head).collect();
        let Some(ahead) = medoid(&heads, HeadAngles::degrees_from)
            .filter(|_| heads.len() >= MIN_TICKS.max(observations.len() / 2))
        else {
            return refuse(format!(
                "the driver's head was seen in only {} of {} frames",
                heads.len(),
                observations.len()
            ));
        };
        if 3 * heads.iter().filter(|&&head| HeadAngles::degrees_from(head, ahead) <= STEADY).count()
            < 2 * heads.len()
        {
            return refuse("the driver's head did not stay on the road".into());
        }
        let offset = HeadAngles::degrees_from(ahead, HeadAngles::default());
        if view == View::Front && offset > MAX_FRONT_OFFSET {
            return refuse(format!(
                "the driver faces {offset:.0} degrees away from it, over the limit of {MAX_FRONT_OFFSET}"
            ));
        }
        Ok(Self { road_ahead: Some(ahead), ..self })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn calibrated(yaws: impl Iterator<Item = i32>) -> Result<Camera> {
        let seen = |yaw| Observation {
            driver: Presence::Present,
            head: Some(HeadAngles { yaw: yaw as f32, pitch: -8.0, roll: 0.0 }),
            ..Observation::default()
        };
        Camera { mirror: true, ..Camera::default() }
            .calibrated(View::Front, &yaws.map(seen).collect::<Vec<_>>())
    }

    #[test]
    fn a_glance_does_not_move_the_pose_and_other_settings_stay() {
        let camera = calibrated([24; 24].into_iter().chain([-40; 6])).unwrap();
        assert_eq!((camera.road_ahead.unwrap().yaw, camera.mirror), (24.0, true));
    }

    #[test]
    fn a_driver_who_was_not_watching_the_road_is_refused() {
        assert!(calibrated(-40..40).unwrap_err().to_string().contains("did not stay"));
        assert!(calibrated([85; 30].into_iter()).unwrap_err().to_string().contains("degrees away"));
        assert_eq!(calibrated([60; 30].into_iter()).unwrap().road_ahead.unwrap().yaw, 60.0);
        assert!(calibrated(0..5).unwrap_err().to_string().contains("only 5"));
    }
}
