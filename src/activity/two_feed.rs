//! The recogniser as published: three ResNet-18-3D classifiers over a head feed and a hand feed.

use candle_core::Tensor;

use super::hierarchy::combine;
use super::{Activity, Stage};
use crate::encoder::{ResNet3d, ResNet3dConfig};
use crate::nn::Params;
use crate::{Result, View};

/// What a classifier looks at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    /// The front camera, cropped to the face.
    Head,
    /// The shoulder camera, with its rig's fixed crop.
    Hands,
}

impl Feed {
    /// The adjacent frames in a clip.
    pub const FRAMES: usize = 16;
    /// Their rate.
    pub const RATE: f64 = 30.0;

    /// The one that a stage looks at.
    pub fn of(stage: Stage) -> Self {
        if stage == Stage::Detection { Self::Head } else { Self::Hands }
    }

    /// The camera that it comes from.
    pub fn view(self) -> View {
        [View::Front, View::Shoulder][self as usize]
    }
}

/// Tells the paper's six activities apart. No weights for it are published or shipped.
#[derive(Debug)]
pub struct TwoFeed([ResNet3d; 3]);

impl TwoFeed {
    /// Reads `detection`, `driving` and `non_driving`, each a network like `config` with its own classes.
    pub fn load(params: &Params, config: &ResNet3dConfig) -> Result<Self> {
        let [detection, driving, others] = Stage::ALL.map(|stage| Self::load_stage(params, config, stage));
        Ok(Self([detection?, driving?, others?]))
    }

    pub(crate) fn load_stage(params: &Params, config: &ResNet3dConfig, stage: Stage) -> Result<ResNet3d> {
        let classes = Some(stage.classes(Activity::IN_PAPER));
        ResNet3d::load(&params.at(stage), &ResNet3dConfig { classes, ..config.clone() })
    }

    /// From two feeds of `(B, 16, 112, 112, 3)`, normalised by [`PIXELS`](crate::encoder::PIXELS), to
    /// the score of each of the paper's activities, `(B, 6)`.
    pub fn scores(&self, head: &Tensor, hands: &Tensor) -> Result<Tensor> {
        let [detection, driving, others] = &self.0;
        Ok(combine([detection.logits(head)?, driving.logits(hands)?, others.logits(hands)?])?.exp()?)
    }
}
