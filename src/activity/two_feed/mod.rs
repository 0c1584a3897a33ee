//! The paper's recogniser: three classifiers over a head feed and a hand feed.

mod feed;
pub(crate) mod summary;

use candle_core::{Device, Tensor};

pub use self::feed::Feed;
use super::hierarchy::combine;
use super::{Activity, Stage};
use crate::Result;
use crate::encoder::{PIXELS, ResNet3d, ResNet3dConfig, SIDE};
use crate::frame::{Picture, Placement};
use crate::nn::{Linear, Params};

/// Tells the paper's six activities apart. No weights for it are published or shipped.
#[derive(Debug)]
pub struct TwoFeed {
    classifiers: Classifiers,
    device: Device,
}

#[derive(Debug)]
enum Classifiers {
    /// A ResNet-18-3D for each stage.
    Published(Box<[ResNet3d; 3]>),
    /// A linear one for each stage, on what one trained encoder makes of the feeds.
    OnEncoder(Box<ResNet3d>, [Linear; 3]),
}

impl TwoFeed {
    /// In the paper a frame is shrunk to this, and then cropped to a network's side.
    pub(crate) const UNCROPPED_SIDE: usize = 120;
    /// Where the tensors of an encoder are, if it has one.
    pub(crate) const ENCODER: &str = "encoder";

    /// Reads `detection`, `driving` and `non_driving`. Each is a network like `config` with its own
    /// classes; or, where there is an `encoder` like `config`, a linear layer.
    pub fn load(params: &Params, config: &ResNet3dConfig) -> Result<Self> {
        let encoder = params.at(Self::ENCODER);
        let classifiers = if encoder.has("stem.0.weight") {
            let encoder = ResNet3d::load(&encoder, config)?;
            let [detection, driving, others] = Stage::ALL.map(|stage| {
                let features = summary::feeds(stage).len() * summary::width(config);
                Linear::load(&params.at(stage), features, stage.classes(Activity::IN_PAPER))
            });
            Classifiers::OnEncoder(encoder.into(), [detection?, driving?, others?])
        } else {
            let [detection, driving, others] =
                Stage::ALL.map(|stage| Self::load_stage(params, config, stage));
            Classifiers::Published([detection?, driving?, others?].into())
        };
        Ok(Self { classifiers, device: params.device().clone() })
    }

    pub(crate) fn load_stage(params: &Params, config: &ResNet3dConfig, stage: Stage) -> Result<ResNet3d> {
        let classes = Some(stage.classes(Activity::IN_PAPER));
        ResNet3d::load(&params.at(stage), &ResNet3dConfig { classes, ..config.clone() })
    }

    /// The frames a second of its clips: 30 as published, or 10 on an encoder.
    pub fn rate(&self) -> f64 {
        match self.classifiers {
            Classifiers::Published(_) => Feed::RATE,
            Classifiers::OnEncoder(..) => summary::RATE,
        }
    }

    /// A feed's picture as one frame of a clip, `(1, 1, 112, 112, 3)`.
    pub fn prepare(&self, picture: &Picture) -> Result<Tensor> {
        if let Classifiers::OnEncoder(encoder, _) = &self.classifiers {
            return encoder.prepare(picture);
        }
        let shrunk = picture.shrunk(Self::UNCROPPED_SIDE, Self::UNCROPPED_SIDE);
        let middle = shrunk.bounds().squared(SIDE as f32 / Self::UNCROPPED_SIDE as f32);
        Ok(shrunk
            .to_tensor(&Placement::stretched(middle, (SIDE, SIDE)), &PIXELS, &self.device)?
            .unsqueeze(0)?)
    }

    /// From two feeds of `(B, 16, 112, 112, 3)`, normalised by [`PIXELS`], to the score of each of the
    /// paper's activities, `(B, 6)`.
    pub fn scores(&self, head: &Tensor, hands: &Tensor) -> Result<Tensor> {
        let [detection, driving, others] = match &self.classifiers {
            Classifiers::Published(networks) => Stage::ALL
                .map(|stage| networks[stage as usize].logits([head, hands][Feed::of(stage) as usize])),
            Classifiers::OnEncoder(encoder, layers) => {
                let summaries = [summary::of(encoder, head)?, summary::of(encoder, hands)?];
                Stage::ALL.map(|stage| {
                    let read: Vec<_> =
                        summary::feeds(stage).iter().map(|&feed| &summaries[feed as usize]).collect();
                    Ok(layers[stage as usize].forward(&Tensor::cat(&read, 1)?)?)
                })
            }
        };
        Ok(combine([detection?, driving?, others?])?.exp()?)
    }
}
