//! ResNet-18-3D: whole as torchvision publishes it, and cut and made causal as Driver-Net's encoder.

mod config;
mod stream;

use std::path::Path;

use candle_core::{Device, Tensor};

pub use self::config::{ResNet3dConfig, Stage};
pub use self::stream::Memory;
use self::stream::TimeConv;
use super::crops::{Map, OnCrops};
use crate::checkpoint::Checkpoint;
use crate::error::in_file;
use crate::frame::{Normalisation, Picture, Placement};
use crate::kernels::{Activation, Geometry, computing_on, max_pool};
use crate::nn::{Linear, Loader, Params, mean_of_rows};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

/// The side of the frames that the network takes.
pub const SIDE: usize = 112;

/// Torchvision resizes a picture to 171 x 128 and keeps its middle, so it has these edges around a frame.
const RESIZED: [f32; 4] = [-30.0, -8.0, 141.0, 120.0];

/// The statistics of Kinetics.
pub const PIXELS: Normalisation = Normalisation {
    bgr: false,
    mean: [0.43216 * 255.0, 0.394_666 * 255.0, 0.37645 * 255.0],
    deviation: [0.22803 * 255.0, 0.22145 * 255.0, 0.216_989 * 255.0],
    fill: 0,
};

/// A residual network over clips, `(N, T, H, W, 3)`, normalised by [`PIXELS`].
///
/// ```no_run
/// # use drivernet::{Device, encoder::ResNet3d};
/// # fn classify(clip: &drivernet::Tensor) -> drivernet::Result<()> {
/// let logits = ResNet3d::open("r3d_18-b3b3357e.pth", &Device::Cpu)?.logits(clip)?;
/// # Ok(()) }
/// ```
pub struct ResNet3d {
    config: ResNet3dConfig,
    stem: TimeConv,
    stages: Vec<[BasicBlock; 2]>,
    classifier: Option<Linear>,
    device: Device,
}

opaque_debug!(ResNet3d, config);

struct BasicBlock {
    convs: [TimeConv; 2],
    downsample: Option<TimeConv>,
}

impl BasicBlock {
    fn load(params: &Params, channels: [usize; 2], geometry: Geometry, causal: bool) -> Result<Self> {
        let conv = |name: &str, channels, geometry, activation| {
            TimeConv::load(&params.at(name), channels, geometry, activation, causal)
        };
        let reshapes = geometry.stride != [1; 3] || channels[0] != channels[1];
        let downsample =
            || conv("downsample", channels, Geometry::centred([1; 3], geometry.stride), Activation::Identity);
        // A block may have been pruned to fewer channels between its convolutions.
        let inner =
            params.stored_rows("conv1.0.weight").filter(|&inner| inner < channels[1]).unwrap_or(channels[1]);
        Ok(Self {
            convs: [
                conv("conv1", [channels[0], inner], geometry, Activation::Relu)?,
                conv(
                    "conv2",
                    [inner, channels[1]],
                    Geometry { stride: [1; 3], ..geometry },
                    Activation::Relu,
                )?,
            ],
            downsample: reshapes.then(downsample).transpose()?,
        })
    }

    fn forward(&self, x: &Tensor, memory: &mut Memory) -> Result<Tensor> {
        let shortcut =
            self.downsample.as_ref().map_or(Ok(x.clone()), |conv| conv.forward(x, None, memory))?;
        self.convs[1].forward(&self.convs[0].forward(x, None, memory)?, Some(&shortcut), memory)
    }
}

impl ResNet3d {
    /// Loads torchvision's `r3d_18` or `mc3_18`, to run exactly as published.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let (path, checkpoint) = (path.as_ref(), Checkpoint::open(&path)?);
        in_file(path, || {
            let config = ResNet3dConfig::recognise(&checkpoint);
            let config = config.ok_or_else(|| Error::WrongKind {
                expected: "r3d_18 or mc3_18",
                found: "another network".into(),
            })?;
            Loader::new(&checkpoint.tensors, device).build(|params| Self::load(params, &config))
        })
    }

    /// Builds the network from tensors under torchvision's names.
    pub fn load(params: &Params, config: &ResNet3dConfig) -> Result<Self> {
        config.check()?;
        let mut channels = config.stem_channels;
        let stem = Geometry::centred(config.stem_kernel, [1, 2, 2]);
        let stem = TimeConv::load(&params.at("stem"), [3, channels], stem, Activation::Relu, config.causal)?;
        let mut stages = Vec::new();
        for (stage, number) in config.stages.iter().zip(1..) {
            let block = |index: usize, inputs, stride| {
                let geometry = Geometry::centred([stage.time_taps, 3, 3], stride);
                BasicBlock::load(
                    &params.at(format!("layer{number}.{index}")),
                    [inputs, stage.channels],
                    geometry,
                    config.causal,
                )
            };
            stages.push([
                block(0, channels, [stage.time_stride, stage.stride, stage.stride])?,
                block(1, stage.channels, [1; 3])?,
            ]);
            channels = stage.channels;
        }
        let classifier =
            config.classes.map(|classes| Linear::load(&params.at("fc"), channels, classes)).transpose()?;
        Ok(Self { config: config.clone(), stem, stages, classifier, device: params.device().clone() })
    }

    /// The network's sizes.
    pub fn config(&self) -> &ResNet3dConfig {
        &self.config
    }

    fn run(
        &self,
        clip: &Tensor,
        memory: &mut Memory,
        mut after_stage: impl FnMut(&Tensor) + Send,
    ) -> Result<Tensor> {
        computing_on(&self.device, || {
            memory.rewind();
            let mut x = self.stem.forward(clip, None, memory)?;
            if self.config.stem_pool {
                x = max_pool(&x, Geometry::square(3, 2))?;
            }
            for [first, second] in &self.stages {
                x = second.forward(&first.forward(&x, memory)?, memory)?;
                after_stage(&x);
            }
            mean_of_pixels(&x)
        })
    }

    /// The last stage's mean over height and width, `(N, T', C)`.
    pub fn features(&self, clip: &Tensor) -> Result<Tensor> {
        self.features_after(&mut Memory::default(), clip)
    }

    /// The features of frames that follow those in `memory`, `(N, T, C)`.
    ///
    /// A causal network gives the same however a clip is cut, so each frame is encoded only once.
    pub fn features_after(&self, memory: &mut Memory, frames: &Tensor) -> Result<Tensor> {
        self.run(frames, memory, |_| ())
    }

    /// Every stage's mean over height and width, each `(N, T', C)`.
    pub fn stage_features(&self, clip: &Tensor) -> Result<Vec<Tensor>> {
        self.stage_maps(clip)?.iter().map(mean_of_pixels).collect()
    }

    /// Every stage's output, each `(N, T', H', W', C)`.
    pub(crate) fn stage_maps(&self, clip: &Tensor) -> Result<Vec<Tensor>> {
        let mut maps = Vec::new();
        self.run(clip, &mut Memory::default(), |x| maps.push(x.clone()))?;
        Ok(maps)
    }

    /// The logit of each class, `(N, classes)`.
    pub fn logits(&self, clip: &Tensor) -> Result<Tensor> {
        let classifier = self
            .classifier
            .as_ref()
            .ok_or_else(|| Error::UnfitModel("this ResNet-18-3D has no classifier".into()))?;
        Ok(classifier.forward(&mean_of_rows(&self.features(clip)?)?)?)
    }

    /// A picture as one frame for the network, `(1, 1, 112, 112, 3)`: squashed whole, or with a
    /// [centre crop](ResNet3dConfig::centre_crop).
    pub fn prepare(&self, picture: &Picture) -> Result<Tensor> {
        Ok(self.frame_of(picture)?.to_device(&self.device)?)
    }

    /// The same on the CPU.
    pub(crate) fn frame_of(&self, picture: &Picture) -> Result<Tensor> {
        let frame = if self.config.centre_crop {
            let placement =
                Placement { source: picture.bounds(), target: RESIZED.into(), size: (SIDE, SIDE) };
            picture.resampled(&placement, &PIXELS)?
        } else {
            let small = picture.shrunk(SIDE, SIDE);
            small.resampled(&Placement::stretched(small.bounds(), (SIDE, SIDE)), &PIXELS)?
        };
        Ok(frame.unsqueeze(0)?)
    }

    /// Whether only its stem looks back in time, so that a stream's last few frames are all its state.
    pub(crate) fn remembers_only_frames(&self) -> bool {
        self.config.causal && self.config.stages.iter().all(|stage| stage.time_taps == 1)
    }
}

/// For a network that [remembers only frames](ResNet3d::remembers_only_frames).
impl OnCrops for ResNet3d {
    /// A picture's [frame](ResNet3d::frame_of), after those of its history.
    type Crop = Vec<Tensor>;
    type Found = Vec<f32>;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, _: &Picture, frames: &Vec<Tensor>) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::cat(frames, 1)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.features_after(&mut Memory::given(), &inputs[0])?])
    }

    fn decode(&self, _: &Picture, _: &Vec<Tensor>, outputs: &[Map]) -> Vec<f32> {
        outputs[0].values.clone()
    }
}

fn mean_of_pixels(x: &Tensor) -> Result<Tensor> {
    Ok(mean_of_rows(&x.flatten(2, 3)?)?)
}
