//! Pictures in, an [`Observation`] of the driver out; and each detector by itself.

mod angles;
mod cabin;
mod detection;
mod finders;
mod hands;
mod labels;
mod observation;
mod observer;
mod occupant;
mod pose;
mod seat;
mod tddfa;
mod yolo;
mod yunet;

pub use self::angles::HeadAngles;
pub use self::cabin::{CabinDetector, CabinLayout, CabinNet, CabinPose};
pub use self::detection::{Detection, Keypoint};
pub(crate) use self::finders::Finder;
pub use self::labels::Label;
pub use self::observation::{Cue, Hand, Object, ObjectKind, Observation, Presence};
pub(crate) use self::observer::Observer;
pub use self::pose::{Joint, Pose};
pub(crate) use self::seat::Seat;
pub use self::tddfa::{Tddfa, TddfaWidth};
pub use self::yolo::{Search, Yolo, Yolo11Scale, YoloLayout, coco_classes};
pub use self::yunet::{YuNet, YuNetMaps};
