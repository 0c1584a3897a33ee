//! Pictures in, an [`Observation`] of the driver out; and each detector by itself.

mod finders;
mod hands;
mod labels;
mod observation;
mod observer;
mod occupant;
mod seat;

pub(crate) use self::finders::Finder;
pub use self::labels::Label;
pub use self::observation::{Cue, Hand, Object, ObjectKind, Observation, Presence};
pub(crate) use self::observer::Observer;
pub(crate) use self::seat::Seat;
pub use crate::networks::{
    CabinDetector, CabinLayout, CabinNet, CabinPose, Detection, HeadAngles, Joint, Keypoint, Pose, Search,
    Tddfa, TddfaWidth, Yolo, Yolo11Scale, YoloLayout, YuNet, YuNetMaps, coco_classes,
};
