//! Each network under its published name, and what they give back. None knows what a driver is.

mod angles;
mod cabin;
pub(crate) mod detection;
pub mod driver_net;
mod pose;
pub mod resnet3d;
mod tddfa;
mod yolo;
mod yunet;

pub use self::angles::HeadAngles;
pub use self::cabin::{CabinDetector, CabinLayout, CabinNet, CabinPose};
pub use self::detection::{Detection, Keypoint};
pub use self::pose::{Joint, Pose};
pub use self::tddfa::{Tddfa, TddfaWidth};
pub use self::yolo::{Search, Yolo, Yolo11Scale, YoloLayout, coco_classes};
pub use self::yunet::{YuNet, YuNetMaps};
