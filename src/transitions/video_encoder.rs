//! The frozen networks that turn a few seconds of video into features.

use std::path::Path;

use candle_core::{Device, Tensor};

use super::window::STREAM_RATE;
use crate::encoder::ResNet3d;
use crate::frame::Picture;
use crate::networks::Vjepa;
use crate::nn::mean_of_rows;
use crate::opaque::opaque_debug;
use crate::perception::SigLipConfig;
use crate::{Error, Model, Result};

/// As in BATON, a clip is 16 frames of the last 2 s.
const CLIP_FRAMES: usize = 16;
const CLIP_RATE: usize = 8;

/// A network whose features make a stream.
pub struct VideoEncoder(Network);

opaque_debug!(VideoEncoder);

enum Network {
    ResNet(Box<ResNet3d>),
    Vjepa(Box<Vjepa>),
    /// Its encoder.
    Model(Model),
    /// Its SigLIP, which sees one picture at a time.
    Large(Model),
}

impl VideoEncoder {
    /// Reads a ResNet-18-3D checkpoint, or a folder with V-JEPA 2's `config.json` and `model.safetensors`.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self(match path.is_dir() {
            true => Network::Vjepa(Vjepa::open(path, device)?.into()),
            false => Network::ResNet(ResNet3d::open(path, device)?.into()),
        }))
    }

    /// A model's SigLIP if it has that, and otherwise its ResNet-18-3D.
    pub fn of(model: Model) -> Result<Self> {
        if model.vision_tower().is_some() {
            return Ok(Self(Network::Large(model)));
        }
        resnet_of(&model)?;
        Ok(Self(Network::Model(model)))
    }

    /// How many features it gives.
    pub(super) fn width(&self) -> Result<usize> {
        Ok(match &self.0 {
            Network::ResNet(network) => network.config().features(),
            Network::Vjepa(network) => network.width(),
            Network::Model(model) => resnet_of(model)?.config().features(),
            Network::Large(_) => SigLipConfig::BASE.width,
        })
    }

    /// The frames in a clip, and how many are taken a second.
    pub(super) fn clip(&self) -> (usize, usize) {
        if let Network::Large(_) = self.0 { (1, STREAM_RATE as usize) } else { (CLIP_FRAMES, CLIP_RATE) }
    }

    /// One frame of a clip, `(1, 1, ...)`. For SigLIP that is already its embedding.
    pub(super) fn prepare(&self, picture: &Picture) -> Result<Tensor> {
        match &self.0 {
            Network::ResNet(network) => network.prepare(picture),
            Network::Vjepa(network) => network.prepare(picture),
            Network::Model(model) => resnet_of(model)?.prepare(picture),
            Network::Large(model) => {
                let embedding = model.vision_tower().map(|tower| tower.embed(picture)).transpose()?;
                Ok(Tensor::from_vec(embedding.unwrap_or_default(), (1, 1, ()), &Device::Cpu)?)
            }
        }
    }

    /// The mean of the last layer over a clip's places and times.
    pub(super) fn encode(&self, clip: &Tensor) -> Result<Vec<f32>> {
        let rows = match &self.0 {
            Network::ResNet(network) => network.features(clip)?,
            Network::Vjepa(network) => network.forward(clip)?,
            Network::Model(model) => resnet_of(model)?.features(clip)?,
            Network::Large(_) => clip.clone(),
        };
        Ok(mean_of_rows(&rows)?.flatten_all()?.to_vec1()?)
    }
}

fn resnet_of(model: &Model) -> Result<&ResNet3d> {
    model.encoder().ok_or_else(|| Error::UnfitModel("this model has no encoder to make features with".into()))
}
