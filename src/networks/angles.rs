//! Which way a head points.

use serde::{Deserialize, Serialize};

/// A head's orientation in degrees, relative to the camera, with 3DDFA's signs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HeadAngles {
    /// Positive turns the nose to the picture's left.
    pub yaw: f32,
    /// Positive is nose down.
    pub pitch: f32,
    /// Positive is anticlockwise in the picture.
    #[serde(default)]
    pub roll: f32,
}

/// Where something points, in degrees, with the signs of [`HeadAngles`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Direction {
    /// Positive is to the picture's left, which is the right of a driver who faces the camera.
    pub yaw: f32,
    /// Positive is down.
    pub pitch: f32,
}

impl Direction {
    /// Of a unit vector with x to the picture's right, y up and z towards the camera.
    pub(crate) fn of([x, y, z]: [f32; 3]) -> Self {
        Self { yaw: (-x).atan2(z).to_degrees(), pitch: (-y).clamp(-1.0, 1.0).asin().to_degrees() }
    }

    /// As a unit vector: to the picture's right, up, and towards the camera.
    pub fn vector(self) -> [f32; 3] {
        let [(sy, cy), (sp, cp)] = [self.yaw, self.pitch].map(|angle| angle.to_radians().sin_cos());
        [-sy * cp, -sp, cy * cp]
    }

    /// As a camera straight ahead of a head at `neutral` would see it.
    pub(crate) fn relative_to(self, neutral: HeadAngles) -> Self {
        let along = |axis: [f32; 3]| axis.iter().zip(self.vector()).map(|(a, b)| a * b).sum();
        Self::of(neutral.axes().map(along))
    }

    /// `share` of the way to another.
    pub(crate) fn towards(self, other: Self, share: f32) -> Self {
        Self {
            yaw: self.yaw + share * (other.yaw - self.yaw),
            pitch: self.pitch + share * (other.pitch - self.pitch),
        }
    }
}

impl std::ops::Add for Direction {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { yaw: self.yaw + other.yaw, pitch: self.pitch + other.pitch }
    }
}

impl std::ops::Sub for Direction {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { yaw: self.yaw - other.yaw, pitch: self.pitch - other.pitch }
    }
}

/// Rows of a rotation, with x to the picture's right, y up and z towards the camera.
type Matrix = [[f32; 3]; 3];

impl HeadAngles {
    /// From the first two rows of a scaled rotation, as 3DDFA gives them.
    pub(super) fn from_rows(first: [f32; 3], second: [f32; 3]) -> Self {
        let unit = |row: [f32; 3]| {
            row.map(|value| value / row.iter().map(|value| value * value).sum::<f32>().sqrt())
        };
        let (a, b) = (unit(first), unit(second));
        let third = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
        let (yaw, pitch, roll) = match third[0] {
            // In full profile, pitch and roll turn about the same axis.
            sine if sine.abs() > 0.998 => (sine.signum().asin(), (-sine * a[1]).atan2(-sine * a[2]), 0.0),
            sine => (sine.asin(), third[1].atan2(third[2]), b[0].atan2(a[0])),
        };
        Self { yaw: yaw.to_degrees(), pitch: pitch.to_degrees(), roll: roll.to_degrees() }
    }

    fn matrix(self) -> Matrix {
        let [(sy, cy), (sp, cp), (sr, cr)] =
            [self.yaw, self.pitch, self.roll].map(|angle| angle.to_radians().sin_cos());
        [
            [cr * cy, -cr * sy * sp - sr * cp, -cr * sy * cp + sr * sp],
            [sr * cy, -sr * sy * sp + cr * cp, -sr * sy * cp - cr * sp],
            [sy, cy * sp, cy * cp],
        ]
    }

    /// The directions of the head's own left, its crown and its nose, each as a unit vector with x
    /// to the picture's right, y up and z towards the camera.
    ///
    /// Unlike the angles, these do not jump as the head passes full profile.
    pub fn axes(self) -> [[f32; 3]; 3] {
        self.axes_from(Self::default())
    }

    /// Like [`HeadAngles::axes`], as a camera straight ahead of a head at `neutral` would see them.
    pub fn axes_from(self, neutral: Self) -> [[f32; 3]; 3] {
        let (head, neutral) = (self.matrix(), neutral.matrix());
        [0, 1, 2]
            .map(|axis| [0, 1, 2].map(|along| (0..3).map(|row| head[row][axis] * neutral[row][along]).sum()))
    }

    /// Where the nose points.
    pub(crate) fn direction(self) -> Direction {
        Direction::of(self.axes()[2])
    }

    /// The angle between where two heads point, in degrees.
    pub(crate) fn degrees_from(self, other: Self) -> f32 {
        self.axes_from(other)[2][2].clamp(-1.0, 1.0).acos().to_degrees()
    }

    /// The head in the mirror image.
    #[must_use]
    pub fn mirrored(self) -> Self {
        Self { yaw: -self.yaw, pitch: self.pitch, roll: -self.roll }
    }

    pub(crate) fn is_finite(self) -> bool {
        [self.yaw, self.pitch, self.roll].iter().all(|angle| angle.is_finite())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::kernels::testing::seeded;

    #[test]
    fn the_nose_follows_the_signs() {
        let nose = |yaw, pitch| HeadAngles { yaw, pitch, roll: 0.0 }.axes()[2];
        assert!(nose(30.0, 0.0)[0] < -0.49 && nose(0.0, 30.0)[1] < -0.49);
    }

    #[test]
    fn the_axes_do_not_jump_as_the_angles_flip_past_profile() {
        let estimate = |yaw| {
            let [first, second, _] = HeadAngles { yaw, pitch: 10.0, roll: 0.0 }.matrix();
            HeadAngles::from_rows(first, second).axes()
        };
        for yaw in (80..100).chain(-100..-80).map(|yaw| yaw as f32) {
            let (before, after) = (estimate(yaw), estimate(yaw + 1.0));
            assert!(
                before.as_flattened().iter().zip(after.as_flattened()).all(|(a, b)| (a - b).abs() < 0.08),
                "{yaw}"
            );
        }
    }

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn angles_survive_their_matrix_and_are_neutral_from_themselves(yaw in -85f32..85.0, pitch in -85f32..85.0, roll in -85f32..85.0) {
            let head = HeadAngles { yaw, pitch, roll };
            let [first, second, _] = head.matrix();
            let back = HeadAngles::from_rows(first, second);
            prop_assert!((back.yaw - yaw).abs() + (back.pitch - pitch).abs() + (back.roll - roll).abs() < 0.01);
            prop_assert!(head.axes_from(head)[2][2] > 0.9999);
        }
    }
}
