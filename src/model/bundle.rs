//! A set of networks, each in its role, as one safetensors file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Architecture, Network, Readiness, checksum, thresholds};
use crate::checkpoint::{self, Checkpoint, Tensors};
use crate::error::in_file;
use crate::networks::{Label, YoloLayout};
use crate::readiness::WIDTH;
use crate::{Device, Error, Precision, Result};

/// The key of the description in the file's metadata.
const KEY: &str = "drivernet";
/// Format 1 has no checksum, and leaves each network its usual thresholds.
const FORMAT: u32 = 2;

/// A job that a network can have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Finds people and their joints.
    Pose,
    /// Finds faces.
    Face,
    /// Estimates the angles of a head.
    Head,
    /// Finds a face's landmarks, and follows them from frame to frame.
    Landmarks,
    /// Tells open eyes from shut ones.
    Eyes,
    /// Finds hands. Those that it misses are placed at the wrists.
    Hands,
    /// Finds the steering wheel.
    Wheel,
    /// Finds phones, tablets, drinks and books.
    Objects,
    /// Says what the driver is busy with, such as a phone.
    Behaviours,
    /// Encodes frames for the Context Block.
    Encoder,
    /// Scores a window.
    Readiness,
    /// Says what the driver is doing in a window.
    Activity,
    /// The two-feed recogniser of activities. With front and shoulder cameras it stands in for the light one.
    TwoFeed,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Role {
    fn check(self, architecture: &Architecture) -> Result<()> {
        let finds = |wanted: fn(&Label) -> bool| matches!(architecture, Architecture::Yolo(_, labels) | Architecture::CabinDetector(_, labels) if labels.iter().any(wanted));
        let (fits, needs) = match self {
            Self::Pose => (
                matches!(
                    architecture,
                    Architecture::Yolo(YoloLayout { keypoints: 17, .. }, _) | Architecture::CabinPose(_)
                ),
                "a YOLO with 17 keypoints",
            ),
            Self::Face => (matches!(architecture, Architecture::Yunet), "YuNet"),
            Self::Head => (matches!(architecture, Architecture::Tddfa(_)), "3DDFA"),
            Self::Landmarks => (matches!(architecture, Architecture::FaceMesh), "Face Mesh V2"),
            Self::Behaviours => (matches!(architecture, Architecture::EfficientNet(_)), "an EfficientNet"),
            Self::Eyes => (
                matches!(architecture, Architecture::EyeNet)
                    || (finds(|label| *label == Label::OpenEye) && finds(|label| *label == Label::ShutEye)),
                "a YOLO with classes of open and of shut eyes",
            ),
            Self::Hands => (finds(|label| matches!(label, Label::Hand(_))), "a YOLO with a class of hands"),
            Self::Wheel => (finds(|label| *label == Label::Wheel), "a YOLO with a class of steering wheels"),
            Self::Objects => (
                finds(|label| matches!(label, Label::Object(_))),
                "a YOLO with a class of phones, tablets, drinks or books",
            ),
            Self::Encoder => (
                matches!(architecture, Architecture::Resnet3d(config) if config.causal && config.features() == WIDTH),
                "a ResNet-18-3D with 256 channels in its third stage",
            ),
            Self::Activity => {
                (matches!(architecture, Architecture::LightRecogniser(_)), "a light recogniser")
            }
            Self::TwoFeed => (matches!(architecture, Architecture::TwoFeed(..)), "a two-feed recogniser"),
            Self::Readiness => (matches!(architecture, Architecture::DriverNet(_)), "a Driver-Net"),
        };
        fits.then_some(()).ok_or_else(|| {
            Error::UnfitModel(format!(
                "the {self} network must be {needs}, and this {} is not",
                architecture.name()
            ))
        })
    }
}

/// The networks of a model, as data. A [`Model`](crate::Model) runs them.
///
/// One network may have several roles.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bundle {
    networks: BTreeMap<String, Network>,
    roles: BTreeMap<Role, String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    contents: T,
}

impl Bundle {
    /// The bundle that ships in the crate.
    #[cfg(feature = "weights")]
    pub fn embedded() -> Result<Self> {
        Self::from_checkpoint(Checkpoint::from_bytes(include_bytes!("../../weights/drivernet.safetensors"))?)
    }

    /// Reads a bundle.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let checkpoint = Checkpoint::open(&path)?;
        in_file(path.as_ref(), || Self::from_checkpoint(checkpoint))
    }

    /// The fastest precision that is known to cost nothing: int8 on a CPU, if every network that looks at
    /// pixels has been measured in it, and otherwise f32.
    pub fn usual_precision(&self, device: &Device) -> Precision {
        let is_measured = |(_, network, roles): (_, &Network, Vec<Role>)| {
            network.suits_int8.is_some()
                || roles.iter().all(|role| matches!(role, Role::Readiness | Role::Activity))
        };
        if !crate::kernels::is_gpu(device) && self.networks().all(is_measured) {
            Precision::Int8
        } else {
            Precision::F32
        }
    }

    /// Whether a file holds a bundle, not a single network.
    pub fn is_bundle(checkpoint: &Checkpoint) -> bool {
        checkpoint.metadata.contains_key(KEY)
    }

    /// The bundle in a file that has been read.
    pub fn from_checkpoint(checkpoint: Checkpoint) -> Result<Self> {
        let description = checkpoint.metadata.get(KEY).ok_or_else(|| Error::WrongKind {
            expected: "a drivernet bundle",
            found: "a single network's weights; `drivernet pack` makes a bundle of them".into(),
        })?;
        let Versioned::<serde_json::Value> { format, contents } =
            serde_json::from_str(description).map_err(Error::damaged)?;
        if !(1..=FORMAT).contains(&format) {
            return Err(Error::Unsupported(format!(
                "this bundle has format {format}, and this version of drivernet reads up to {FORMAT}"
            )));
        }
        if format > 1 || contents.get("checksum").is_some() {
            checksum::verify(description, &checkpoint.tensors)?;
        }
        let mut bundle: Self = serde_json::from_value(contents).map_err(Error::damaged)?;
        for network in bundle.networks.values_mut() {
            thresholds::complete(&mut network.thresholds, &network.architecture)?;
        }
        for (name, tensor) in checkpoint.tensors {
            let owner = name
                .split_once('/')
                .and_then(|(network, name)| Some((bundle.networks.get_mut(network)?, name)));
            let (network, name) =
                owner.ok_or_else(|| Error::Damaged(format!("the tensor {name:?} belongs to no network")))?;
            network.tensors.insert(name.to_owned(), tensor);
        }
        for (role, name) in &bundle.roles {
            let network = bundle
                .networks
                .get(name)
                .ok_or_else(|| Error::Damaged(format!("its {role} network is missing")))?;
            role.check(&network.architecture)?;
        }
        Ok(bundle)
    }

    /// Writes the bundle. A file that is already there is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut tensors = Tensors::new();
        for (owner, network) in &self.networks {
            tensors.extend(
                network.tensors.iter().map(|(name, tensor)| (format!("{owner}/{name}"), tensor.clone())),
            );
        }
        let description = serde_json::to_string(&Versioned { format: FORMAT, contents: self })
            .map_err(std::io::Error::from)?;
        checkpoint::write(path.as_ref(), &tensors, (KEY, checksum::added(&description, &tensors)))
    }

    /// Gives one role to a network, and leaves every other role as it is.
    ///
    /// A YOLO for anything but pose must have been [`Network::labelled`]. A Context Block that
    /// was trained on another encoder stays, but refuses to score until it is trained again.
    pub fn set(&mut self, role: Role, network: Network) -> Result<()> {
        let network = if role == Role::Encoder { network.into_encoder()? } else { network };
        role.check(&network.architecture)?;
        self.remove(role);
        let same = |other: &Network| {
            other.architecture == network.architecture && other.digest() == network.digest()
        };
        let name =
            self.networks.iter().find(|(_, other)| same(other)).map(|(name, _)| name.clone()).unwrap_or_else(
                || {
                    let mut name = network.architecture.name().replace('/', "-");
                    while self.networks.contains_key(&name) {
                        name = format!("{name}-{role}");
                    }
                    name
                },
            );
        self.networks.insert(name.clone(), network);
        self.roles.insert(role, name);
        Ok(())
    }

    /// Leaves a role without a network.
    pub fn remove(&mut self, role: Role) {
        self.roles.remove(&role);
        self.networks.retain(|name, _| self.roles.values().any(|used| used == name));
    }

    /// The network that has a role.
    pub fn network(&self, role: Role) -> Option<&Network> {
        self.networks.get(self.roles.get(&role)?)
    }

    /// Each network with its name and roles.
    pub fn networks(&self) -> impl Iterator<Item = (&str, &Network, Vec<Role>)> {
        self.networks.iter().map(|(name, network)| {
            (
                name.as_str(),
                network,
                self.roles.iter().filter(|(_, used)| *used == name).map(|(&role, _)| role).collect(),
            )
        })
    }

    /// The record of the trained Driver-Net, if there is one.
    pub fn readiness(&self) -> Option<&Readiness> {
        if let Architecture::DriverNet(readiness) = &self.network(Role::Readiness)?.architecture {
            Some(readiness)
        } else {
            None
        }
    }
}
