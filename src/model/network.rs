//! One network of a bundle: what it is, where it came from, and its tensors.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::thresholds::{self, Thresholds};
use super::{Readiness, checksum};
use crate::activity::{LightRecogniser, TwoFeed};
use crate::checkpoint::{Checkpoint, Tensors};
use crate::encoder::{ResNet3d, ResNet3dConfig};
use crate::error::in_file;
use crate::kernels::Precision;
use crate::networks::{
    CabinDetector, CabinLayout, CabinPose, Detector, EfficientNet, EyeNet, FaceMesh, Label, Tddfa,
    TddfaWidth, Yolo, YoloLayout, YuNet,
};
use crate::nn::{Loader, Params};
use crate::readiness::DriverNet;
use crate::{Error, Result};

/// What a network is, with every setting that building it needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Architecture {
    /// A YOLO, and the meaning of each of its classes once it serves a cue.
    Yolo(YoloLayout, Vec<Label>),
    /// This project's network for joints.
    CabinPose(CabinLayout),
    /// This project's detector, and the meaning of each of its classes.
    CabinDetector(CabinLayout, Vec<Label>),
    /// YuNet-s.
    Yunet,
    /// 3DDFA_V2.
    Tddfa(TddfaWidth),
    /// Face Mesh V2, with the landmarks that the eyes and the mouth are read by.
    FaceMesh,
    /// This project's network for one eye.
    EyeNet,
    /// EfficientNet-B0 as a classifier, and the names of its classes.
    EfficientNet(Vec<String>),
    /// ResNet-18-3D.
    Resnet3d(ResNet3dConfig),
    /// A trained Driver-Net.
    DriverNet(Readiness),
    /// The light recogniser of activities, and hashes of the recordings that it was fitted on.
    LightRecogniser(BTreeSet<String>),
    /// The two-feed recogniser: the shape of its three networks, and the same hashes.
    TwoFeed(ResNet3dConfig, BTreeSet<String>),
}

impl Architecture {
    /// A short name, such as `yolo11n-pose`.
    pub fn name(&self) -> String {
        match self {
            Self::Yolo(layout, _) => layout.name.clone(),
            Self::CabinPose(_) => "cabin-pose".into(),
            Self::CabinDetector(..) => "cabin-detector".into(),
            Self::Yunet => "yunet_s".into(),
            Self::Tddfa(TddfaWidth::Mb05) => "3ddfa_v2-mb05".into(),
            Self::Tddfa(TddfaWidth::Mb1) => "3ddfa_v2-mb1".into(),
            Self::FaceMesh => "face-mesh".into(),
            Self::EyeNet => "eye-net".into(),
            Self::EfficientNet(_) => "efficientnet-b0".into(),
            Self::Resnet3d(config) => {
                format!("{}{}", config.name(), if config.causal { "-encoder" } else { "" })
            }
            Self::DriverNet(_) => "driver-net".into(),
            Self::LightRecogniser(_) => "activities".into(),
            Self::TwoFeed(..) => "two-feed".into(),
        }
    }

    /// The terms that the architecture's authors publish their code and weights under.
    fn upstream_licence(&self) -> &'static str {
        match self {
            Self::Yolo(layout, _) if layout.name.starts_with("yolo11") => "AGPL-3.0",
            Self::Yolo(..) => "GPL-3.0",
            Self::Yunet => "Apache-2.0",
            Self::Tddfa(_) => "MIT",
            Self::Resnet3d(_) => "BSD-3-Clause",
            _ => env!("CARGO_PKG_LICENSE"),
        }
    }

    fn recognise(checkpoint: &Checkpoint) -> Result<Self> {
        let recognised = YoloLayout::recognise(checkpoint)?
            .map(|layout| Self::Yolo(layout, Vec::new()))
            .or_else(|| YuNet::recognises(checkpoint).then_some(Self::Yunet))
            .or_else(|| TddfaWidth::recognise(checkpoint).map(Self::Tddfa))
            .or_else(|| ResNet3dConfig::recognise(checkpoint).map(Self::Resnet3d));
        recognised.ok_or_else(|| Error::WrongKind {
            expected: "YOLO11, YOLOv7, YuNet-s, 3DDFA_V2, r3d_18 or mc3_18",
            found: match checkpoint.tensors.keys().next() {
                _ if super::Bundle::is_bundle(checkpoint) => "a whole drivernet bundle".into(),
                Some(name) => {
                    format!("a network of {} tensors, the first named {name:?}", checkpoint.tensors.len())
                }
                None => "a file with no weights".into(),
            },
        })
    }

    fn load(&self, params: &Params) -> Result<Loaded> {
        Ok(match self {
            Self::Yolo(layout, labels) => {
                Arc::new(Detector::Yolo(Yolo::load(params, layout)?, labels.clone()))
            }
            Self::CabinPose(layout) => Arc::new(CabinPose::load(params, layout)?),
            Self::CabinDetector(layout, labels) => {
                Arc::new(Detector::Cabin(CabinDetector::load(params, layout, labels.len())?, labels.clone()))
            }
            Self::Yunet => Arc::new(YuNet::load(params)?),
            Self::Tddfa(width) => Arc::new(Tddfa::load(params, *width)?),
            Self::FaceMesh => Arc::new(FaceMesh::load(params)?),
            Self::EyeNet => Arc::new(EyeNet::load(params)?),
            Self::EfficientNet(classes) => Arc::new(EfficientNet::load(params, classes.len())?),
            Self::Resnet3d(config) => Arc::new(ResNet3d::load(params, config)?),
            Self::LightRecogniser(_) => Arc::new(LightRecogniser::load(params)?),
            Self::TwoFeed(config, _) => Arc::new(TwoFeed::load(params, config)?),
            Self::DriverNet(readiness) => Arc::new(DriverNet::load(params, readiness.variant)?),
        })
    }
}

/// A network that is ready to run. Whoever uses a role asks for the type that it can read.
pub(super) type Loaded = Arc<dyn Any + Send + Sync>;

/// A network's description and tensors, which are known to fit each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// What it is.
    pub architecture: Architecture,
    /// How many learnt values it has. A YOLO is counted fused, as its authors do.
    pub parameters: usize,
    /// The file that it came from, or what it was trained on.
    pub origin: String,
    /// What its file states, or else the terms of its architecture's authors.
    pub licence: String,
    /// What its outputs are compared with, by name. They belong to these weights.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub thresholds: BTreeMap<String, f32>,
    /// Whether it loses nothing in [`Precision::Int8`], if that has been measured. If it does, it stays in f32.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suits_int8: Option<bool>,
    #[serde(skip)]
    pub(crate) tensors: Tensors,
}

impl Network {
    /// Reads a published checkpoint or a fine-tune of one, and recognises its architecture.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let (path, checkpoint) = (path.as_ref(), Checkpoint::open(&path)?);
        in_file(path, || {
            Self::from_checkpoint(&checkpoint, &path.file_name().unwrap_or_default().to_string_lossy())
        })
    }

    /// Like [`Network::open`], for a checkpoint that was read from `origin`.
    pub fn from_checkpoint(checkpoint: &Checkpoint, origin: &str) -> Result<Self> {
        let network = Self::new(Architecture::recognise(checkpoint)?, &checkpoint.tensors, origin)?;
        Ok(Self {
            licence: checkpoint.metadata.get("license").cloned().unwrap_or(network.licence),
            ..network
        })
    }

    /// A network of these tensors, if they fit it.
    pub fn new(architecture: Architecture, tensors: &Tensors, origin: &str) -> Result<Self> {
        Self::from_loader(architecture, Loader::new(tensors, &Device::Cpu), origin)
    }

    /// A network with seeded, untrained weights. It is for timing, and as a start for training.
    pub fn random(architecture: Architecture, seed: u64) -> Result<Self> {
        Self::from_loader(
            architecture,
            Loader::new(&Tensors::new(), &Device::Cpu).or_random(seed),
            "random weights",
        )
    }

    fn from_loader(architecture: Architecture, loader: Loader, origin: &str) -> Result<Self> {
        architecture.load(&loader.root())?;
        let (parameters, licence) = (loader.parameters(), architecture.upstream_licence().to_owned());
        let mut thresholds = Thresholds::new();
        thresholds::complete(&mut thresholds, &architecture)?;
        Ok(Self {
            architecture,
            parameters,
            origin: origin.to_owned(),
            licence,
            thresholds,
            suits_int8: None,
            tensors: loader.finish()?,
        })
    }

    /// Its weights, by name.
    pub fn tensors(&self) -> &Tensors {
        &self.tensors
    }

    pub(super) fn load(&self, device: &Device, precision: Precision) -> Result<Loaded> {
        let is_spared = precision == Precision::Int8 && self.suits_int8 == Some(false);
        Loader::new(&self.tensors, device)
            .with_precision(if is_spared { Precision::F32 } else { precision })
            .build(|params| self.architecture.load(params))
    }

    /// Gives each of a YOLO's classes its meaning: from `meanings`, by name or index, or else from
    /// its name. Other networks are returned as they are.
    pub fn labelled(mut self, meanings: &BTreeMap<String, Label>) -> Result<Self> {
        let Architecture::Yolo(layout, labels) = &mut self.architecture else { return Ok(self) };
        let mut unknown = BTreeSet::new();
        let label = |(index, name): (usize, &String)| {
            let given = meanings.get(name).or_else(|| meanings.get(&index.to_string())).copied();
            given.or_else(|| name.parse().ok()).unwrap_or_else(|| {
                unknown.insert(if name.is_empty() { index.to_string() } else { name.clone() });
                Label::Ignore
            })
        };
        *labels = layout.classes.iter().enumerate().map(label).collect();
        if unknown.is_empty() || layout.keypoints > 0 {
            return Ok(self);
        }
        Err(Error::UnfitModel(format!(
            "the classes {unknown:?} have no known meaning; say which of {} each is",
            Label::NAMES
        )))
    }

    /// A ResNet-18-3D cut down to Driver-Net's encoder. Other networks are returned as they are.
    pub(super) fn into_encoder(self) -> Result<Self> {
        let Architecture::Resnet3d(config) = &self.architecture else { return Ok(self) };
        let loader = Loader::new(&self.tensors, &Device::Cpu).allowing_unused();
        let encoder = Self::from_loader(Architecture::Resnet3d(config.as_encoder()), loader, &self.origin)?;
        Ok(Self { licence: self.licence, ..encoder })
    }

    /// A hash of everything that decides the network's output.
    pub fn digest(&self) -> String {
        let mut settings = serde_json::to_string(&self.architecture).unwrap_or_default();
        settings.extend(self.thresholds.iter().map(|(name, value)| format!(" {name} {value}")));
        settings.extend((self.suits_int8 == Some(false)).then_some(" in f32"));
        checksum::of(settings, &self.tensors)
    }
}
