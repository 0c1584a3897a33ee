//! Which cameras a car has, and what is known about each.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Tick;
use crate::error::in_file;
use crate::frame::{Frame, Picture, Rect, Rotation};
use crate::networks::HeadAngles;
use crate::{Error, PerView, Result, Side, View, file};

const MAX_OFFSET_S: f64 = 86_400.0;

/// The settings of one camera. The defaults suit an upright camera that nothing is known about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Camera {
    /// Added to the camera's timestamps to put them on the rig's clock.
    pub offset_s: f64,
    /// Turns its frames upright.
    pub rotation: Rotation,
    /// Whether its frames are mirror images, as a phone's front camera gives.
    pub mirror: bool,
    /// The part to look at, in pixels after turning and mirroring.
    pub crop: Option<Rect>,
    /// Where the steering wheel is, in pixels after cropping.
    pub wheel: Option<Rect>,
    /// The head's angles in this camera while the driver looks at the road.
    pub road_ahead: Option<HeadAngles>,
    /// Whether it shows one still picture, which may then repeat without counting as frozen.
    /// No rig file can set this.
    #[serde(skip)]
    pub still: bool,
}

impl Camera {
    /// The tick that a frame of this camera counts for; `None` if it is before the rig's clock starts.
    pub fn tick(&self, time: Duration) -> Option<Tick> {
        let offset = Duration::try_from_secs_f64(self.offset_s.abs()).ok()?;
        if self.offset_s < 0.0 { time.checked_sub(offset) } else { time.checked_add(offset) }.map(Tick::of)
    }

    /// A frame turned, mirrored and cropped. Observations are in the pixels of this picture.
    pub fn upright(&self, frame: &Frame) -> Result<Picture> {
        self.picture(frame, false)
    }

    /// The upright picture or its mirror image. Turns and mirrorings are added up, and each done once.
    fn picture(&self, frame: &Frame, mirror_image: bool) -> Result<Picture> {
        let turned = frame.with_rotation(frame.rotation().then(self.rotation)).to_picture();
        let picture = if self.mirror == mirror_image { turned } else { turned.mirrored() };
        let Some(crop) = self.crop else { return Ok(picture) };
        let (width, height) = picture.size();
        let outside = || {
            Error::Invalid(format!(
                "the rig's crop, {:?}, is outside a picture of {width} x {height}",
                <[f32; 4]>::from(crop)
            ))
        };
        picture.cropped(&if mirror_image { crop.mirrored(width as f32) } else { crop }).ok_or_else(outside)
    }

    fn check(&self, view: View) -> Result<()> {
        let is_box = |rect: Rect| rect.width() >= 1.0 && rect.height() >= 1.0 && rect.size().is_finite();
        let rules = [
            (self.offset_s.abs() <= MAX_OFFSET_S, "offset_s must be within a day"),
            (self.crop.is_none_or(is_box), "crop must be [left, top, right, bottom] in pixels"),
            (self.wheel.is_none_or(is_box), "wheel must be [left, top, right, bottom] in pixels"),
            (self.road_ahead.is_none_or(HeadAngles::is_finite), "road_ahead must be angles in degrees"),
        ];
        rules
            .iter()
            .find(|(kept, _)| !kept)
            .map_or(Ok(()), |(_, rule)| Err(Error::Invalid(format!("the {view} camera's {rule}"))))
    }
}

/// The cameras of a car, and the side that its driver sits on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "RigFile", into = "RigFile")]
#[non_exhaustive]
pub struct Rig {
    /// Without it, two people in the front seats cannot be told apart.
    pub driver_side: Option<Side>,
    /// Any one, two or three.
    pub cameras: PerView<Camera>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RigFile {
    driver_side: Option<Side>,
    front: Option<Camera>,
    side: Option<Camera>,
    shoulder: Option<Camera>,
}

impl From<RigFile> for Rig {
    fn from(RigFile { driver_side, front, side, shoulder }: RigFile) -> Self {
        let cameras = View::ALL
            .into_iter()
            .zip([front, side, shoulder])
            .filter_map(|(view, camera)| Some((view, camera?)));
        Self { driver_side, cameras: cameras.collect() }
    }
}

impl From<Rig> for RigFile {
    fn from(Rig { driver_side, cameras }: Rig) -> Self {
        Self {
            driver_side,
            front: cameras[View::Front],
            side: cameras[View::Side],
            shoulder: cameras[View::Shoulder],
        }
    }
}

impl Rig {
    /// These cameras, with default settings.
    pub fn new(views: impl IntoIterator<Item = View>) -> Self {
        Self::default().with_views(views)
    }

    /// One camera that faces the driver.
    pub fn front_only() -> Self {
        Self::new([View::Front])
    }

    /// The same rig with its driver on this side of the car.
    #[must_use]
    pub fn with_driver_side(self, side: Side) -> Self {
        Self { driver_side: Some(side), ..self }
    }

    /// Just these cameras, each with the settings that it has here or else the defaults.
    #[must_use]
    pub fn with_views(self, views: impl IntoIterator<Item = View>) -> Self {
        Self {
            cameras: views.into_iter().map(|view| (view, self.cameras[view].unwrap_or_default())).collect(),
            ..self
        }
    }

    /// Reads a rig file, which is TOML.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, || Self::from_toml(&file::read_text(path, "a rig file", 1 << 20)?))
    }

    /// Reads the text of a rig file.
    pub fn from_toml(text: &str) -> Result<Self> {
        let rig: Self = file::parse_toml(text)?;
        rig.check()?;
        Ok(rig)
    }

    /// The text of a rig file.
    pub fn to_toml(&self) -> Result<String> {
        toml::to_string(self).map_err(|error| Error::Invalid(error.to_string()))
    }

    /// Whether pictures are mirrored for the networks. They all see a left-hand-drive car, so a
    /// mirrored car gets exactly the same score.
    pub(crate) fn is_mirrored(&self) -> bool {
        self.driver_side == Some(Side::Right)
    }

    /// A camera's frame as the networks see it.
    pub(crate) fn left_hand_picture(&self, view: View, frame: &Frame) -> Result<Picture> {
        self.cameras[view].ok_or(Error::NoSuchCamera(view))?.picture(frame, self.is_mirrored())
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.cameras.iter().try_for_each(|(view, camera)| camera.check(view))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "driver_side = \"right\"\n\n[front]\nrotation = 270\noffset_s = -1\nroad_ahead = { yaw = 20, pitch = -5.5 }\n\n[side]\ncrop = [0, 10, 640, 470]\n";

    #[test]
    fn a_file_is_read_in_any_letter_case_and_survives_being_written() {
        let rig = Rig::from_toml(FILE).unwrap();
        let front = rig.cameras[View::Front].unwrap();
        assert_eq!(
            (rig.driver_side, front.rotation, front.road_ahead.unwrap().yaw),
            (Some(Side::Right), Rotation::ThreeQuarters, 20.0)
        );
        assert_eq!(rig.cameras.views().collect::<Vec<_>>(), [View::Front, View::Side]);
        assert_eq!(
            (front.tick(Duration::from_millis(900)), front.tick(Duration::from_secs(3))),
            (None, Some(Tick(20)))
        );
        assert_eq!(Rig::from_toml(&FILE.to_uppercase()).unwrap(), rig);
        assert_eq!(Rig::from_toml(&rig.to_toml().unwrap()).unwrap(), rig);
    }

    #[test]
    fn mistakes_are_named() {
        for (text, cause) in [
            ("[front]\nrotaton = 90", "line 2, \"rotaton = 90\": unknown field"),
            ("[front]\nrotation = 45", "not 45"),
            ("[front]\nstill = true", "unknown field `still`"),
            ("[side]\ncrop = [0.1, 0.1, 0.9, 0.9]", "the side camera's crop"),
            ("[side]\noffset_s = nan", "within a day"),
            ("driver_side = 'middle'", "not left or right"),
        ] {
            let message = Rig::from_toml(text).unwrap_err().to_string();
            assert!(message.contains(cause) && !message.contains('\n'), "{message}");
        }
    }
}
