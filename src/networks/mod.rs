//! Each network under its published name, and what they give back. None remembers anything.

mod angles;
mod cabin;
mod crops;
mod detection;
mod detector;
pub mod driver_net;
mod efficientnet;
mod eye_net;
mod face_mesh;
mod labels;
mod pose;
pub mod resnet3d;
mod siglip;
mod tddfa;
#[cfg(feature = "transitions")]
mod vjepa;
mod yolo;
mod yunet;

pub use self::angles::{Direction, HeadAngles};
pub(crate) use self::cabin::{CabinDetector, CabinPose};
pub use self::cabin::{CabinLayout, CabinNet};
pub(crate) use self::crops::OnCrops;
pub use self::detection::{Detection, Keypoint};
pub(crate) use self::detection::{logit, sigmoid, suppress};
pub(crate) use self::detector::{Detector, MAX_OVERLAP, Scope};
pub use self::efficientnet::EfficientNet;
pub use self::eye_net::EyeNet;
pub(crate) use self::eye_net::{EyeCrop, EyeReading};
pub use self::face_mesh::FaceMesh;
pub(crate) use self::face_mesh::Landmarks;
pub use self::labels::{Label, ObjectKind};
pub use self::pose::{Joint, Pose};
#[cfg(feature = "large")]
pub(crate) use self::siglip::unit;
pub use self::siglip::{SigLip, SigLipConfig};
pub use self::tddfa::{Tddfa, TddfaWidth};
#[cfg(feature = "transitions")]
pub(crate) use self::vjepa::Vjepa;
pub use self::yolo::{Search, Yolo, Yolo11Scale, YoloLayout, coco_classes};
pub use self::yunet::{YuNet, YuNetMaps};
