//! The sizes of a ResNet-18-3D.

use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::{Error, Result};

/// Two residual blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    /// Output channels.
    pub channels: usize,
    /// The length of each convolution in time.
    pub time_taps: usize,
    /// The first block's stride in time.
    pub time_stride: usize,
    /// The first block's stride in height and width.
    pub stride: usize,
}

/// Everything about a ResNet-18-3D but its weights.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ResNet3dConfig {
    /// The first convolution's output channels.
    pub stem_channels: usize,
    /// Its size in time, height and width.
    pub stem_kernel: [usize; 3],
    /// Whether a max-pool halves the height and width again after it.
    pub stem_pool: bool,
    /// The stages, in order.
    pub stages: Vec<Stage>,
    /// The outputs of the classifier, if there is one.
    pub classes: Option<usize>,
    /// Whether time is padded only at the start, by repeating the first frame, so that no output
    /// depends on a later frame. Otherwise it is padded with zeros at both ends.
    pub causal: bool,
    /// Whether it sees the middle of a resized picture, as torchvision's weights learnt to, and not the
    /// whole picture squashed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub centre_crop: bool,
}

impl ResNet3dConfig {
    /// torchvision's `r3d_18`.
    pub fn r3d_18(classes: usize) -> Self {
        let stage = |(channels, stride)| Stage { channels, time_taps: 3, time_stride: stride, stride };
        let stages = [(64, 1), (128, 2), (256, 2), (512, 2)].map(stage).into();
        Self {
            stem_channels: 64,
            stem_kernel: [3, 7, 7],
            stem_pool: false,
            stages,
            classes: Some(classes),
            causal: false,
            centre_crop: false,
        }
    }

    /// torchvision's `mc3_18`, which is 2D after its first stage.
    pub fn mc3_18(classes: usize) -> Self {
        let mut config = Self::r3d_18(classes);
        config.stages[1..]
            .iter_mut()
            .for_each(|stage| *stage = Stage { time_taps: 1, time_stride: 1, ..*stage });
        config
    }

    /// With `width` channels in the first stage in place of 64, and the rest in proportion.
    #[must_use]
    pub fn narrowed(mut self, width: usize) -> Self {
        let channels =
            self.stages.iter_mut().map(|stage| &mut stage.channels).chain([&mut self.stem_channels]);
        channels.for_each(|channels| *channels = channels.saturating_mul(width) / 64);
        self
    }

    /// The configuration of a checkpoint with torchvision's names; `None` if it is something else.
    pub fn recognise(checkpoint: &Checkpoint) -> Option<Self> {
        let named =
            if checkpoint.dim("layer2.0.conv1.0.weight", 2) == Some(1) { Self::mc3_18 } else { Self::r3d_18 };
        let recognised =
            checkpoint.has_prefix("stem.") && checkpoint.dim("layer1.0.conv1.0.weight", 4).is_some();
        recognised.then(|| Self { classes: checkpoint.dim("fc.weight", 0), centre_crop: true, ..named(0) })
    }

    /// The same network as Driver-Net's encoder: cut after its third stage, causal, and with an
    /// output for every frame.
    #[must_use]
    pub fn as_encoder(&self) -> Self {
        let stages = self.stages.iter().take(3).map(|&stage| Stage { time_stride: 1, ..stage }).collect();
        Self { stages, classes: None, causal: true, ..self.clone() }
    }

    /// torchvision's name for the network.
    pub fn name(&self) -> &'static str {
        if self.stages.last().is_some_and(|stage| stage.time_taps == 1) { "mc3_18" } else { "r3d_18" }
    }

    /// The number of features for each frame.
    pub fn features(&self) -> usize {
        self.stages.last().map_or(self.stem_channels, |stage| stage.channels)
    }

    /// How many earlier frames a causal network's output depends on.
    pub fn history(&self) -> usize {
        let blocks = self.stages.iter().map(|stage| 4 * stage.time_taps.saturating_sub(1));
        blocks.sum::<usize>() + self.stem_kernel[0].saturating_sub(1)
    }

    pub(super) fn check(&self) -> Result<()> {
        let (kernels, widths, strides) = ([1, 3, 5, 7], 1..=4096, 1..=2);
        let stage_fits = |stage: &Stage| {
            let time_strides = if self.causal { 1..=1 } else { strides.clone() };
            kernels.contains(&stage.time_taps)
                && widths.contains(&stage.channels)
                && strides.contains(&stage.stride)
                && time_strides.contains(&stage.time_stride)
        };
        let stem_fits = widths.contains(&self.stem_channels)
            && self.stem_kernel.iter().all(|size| kernels.contains(size));
        if stem_fits && self.stages.len() <= 8 && self.stages.iter().all(stage_fits) {
            return Ok(());
        }
        Err(Error::Invalid(format!("{self:?} is not a network that can be built")))
    }
}
