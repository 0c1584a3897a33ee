//! 3DDFA_V2, as far as head angles need it: a MobileNet on a crop of the face.

use std::path::Path;

use candle_core::{Device, Tensor};
use serde::{Deserialize, Serialize};

use super::HeadAngles;
use super::crops::{Map, OnCrops};
use crate::checkpoint::Checkpoint;
use crate::error::in_file;
use crate::frame::{Normalisation, Picture, Placement, Point, Rect};
use crate::kernels::{Activation, computing_on};
use crate::nn::{Conv, ConvSpec, Linear, Loader, Norm, Params, mean_of_rows};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

const SIDE: usize = 120;
const OUTPUTS: usize = 62;
const PIXELS: Normalisation = Normalisation { bgr: true, mean: [127.5; 3], deviation: [128.0; 3], fill: 0 };

/// Name, output channels at full width, and stride.
const BLOCKS: [(&str, usize, usize); 13] = [
    ("dw2_1", 64, 1),
    ("dw2_2", 128, 2),
    ("dw3_1", 128, 1),
    ("dw3_2", 256, 2),
    ("dw4_1", 256, 1),
    ("dw4_2", 512, 2),
    ("dw5_1", 512, 1),
    ("dw5_2", 512, 1),
    ("dw5_3", 512, 1),
    ("dw5_4", 512, 1),
    ("dw5_5", 512, 1),
    ("dw5_6", 1024, 2),
    ("dw6", 1024, 1),
];

/// The mean and deviation that the authors standardised the camera matrix's first two rows by.
const ROTATION_STATISTICS: [[(f32, f32); 3]; 2] = [
    [(3.492_636_3e-4, 1.763_215_3e-4), (2.527_901_3e-7, 6.737_943_5e-5), (-6.875_198e-7, 4.470_849e-4)],
    [(-6.295_513e-7, 1.231_377e-4), (5.757_200_4e-4, 4.493_021_7e-5), (-5.085_391_2e-5, 7.923_671e-5)],
];

/// The two published widths of the network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TddfaWidth {
    /// Half width.
    Mb05,
    /// Full width.
    Mb1,
}

impl TddfaWidth {
    pub(crate) fn recognise(checkpoint: &Checkpoint) -> Option<Self> {
        let narrow = checkpoint.dim("conv1.weight", 0) == Some(16);
        checkpoint.has_prefix("dw2_1.conv_dw.").then_some(if narrow { Self::Mb05 } else { Self::Mb1 })
    }
}

/// An estimator of head angles.
///
/// ```no_run
/// # use drivernet::{Device, perception::{Tddfa, YuNet}};
/// # fn angles(picture: &drivernet::frame::Picture) -> drivernet::Result<()> {
/// let heads = Tddfa::open("mb05_120x120.pth", &Device::Cpu)?;
/// for face in YuNet::open("yunet_s.pth", &Device::Cpu)?.detect(picture)? {
///     println!("{:?}", heads.estimate(picture, &face.rect)?);
/// }
/// # Ok(()) }
/// ```
pub struct Tddfa {
    layers: Vec<Conv>,
    head: Linear,
    device: Device,
}

opaque_debug!(Tddfa);

impl Tddfa {
    /// Loads the authors' `mb05_120x120.pth` or `mb1_120x120.pth`.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let (path, checkpoint) = (path.as_ref(), Checkpoint::open(&path)?);
        in_file(path, || {
            let width = TddfaWidth::recognise(&checkpoint)
                .ok_or_else(|| Error::WrongKind { expected: "3DDFA", found: "another network".into() })?;
            Loader::new(&checkpoint.tensors, device).build(|params| Self::load(params, width))
        })
    }

    /// Builds the network from tensors under their upstream names.
    pub fn load(params: &Params, width: TddfaWidth) -> Result<Self> {
        let narrowing = if width == TddfaWidth::Mb05 { 2 } else { 1 };
        let layer = |spec: ConvSpec, params: &Params, conv, norm| {
            Conv::load(spec.then(Activation::Relu), &params.at(conv), Some(Norm(params.at(norm), 1e-5)))
        };
        let mut channels = 32 / narrowing;
        let mut layers = vec![layer(ConvSpec::square(3, channels, 3, 2), params, "conv1", "bn1")?];
        for (name, outputs, stride) in BLOCKS {
            layers.push(layer(ConvSpec::depthwise(channels, stride), &params.at(name), "conv_dw", "bn_dw")?);
            layers.push(layer(
                ConvSpec::square(channels, outputs / narrowing, 1, 1),
                &params.at(name),
                "conv_sep",
                "bn_sep",
            )?);
            channels = outputs / narrowing;
        }
        // The published files have a second head that even the authors' loader ignores, and name the
        // first differently from their own class.
        params.skip("fc_lm.");
        let head = params.at(if params.has("fc.weight") { "fc" } else { "fc_param" });
        Ok(Self { layers, head: Linear::load(&head, channels, OUTPUTS)?, device: params.device().clone() })
    }

    /// From BGR pixels scaled to about -1 to 1, `(N, 120, 120, 3)`, to the standardised camera,
    /// shape and expression parameters, `(N, 62)`.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        computing_on(&self.device, || {
            let features = Conv::forward_all(&self.layers, input, None)?;
            Ok(self.head.forward(&mean_of_rows(&features.flatten(1, 2)?)?)?)
        })
    }

    /// The angles of the head whose face a detector found in this box.
    pub fn estimate(&self, picture: &Picture, face: &Rect) -> Result<HeadAngles> {
        self.estimate_in(picture, Self::around(face))
    }

    /// The angles of the head that fills `crop` as the network expects.
    pub fn estimate_in(&self, picture: &Picture, crop: Rect) -> Result<HeadAngles> {
        self.on_crop(picture, crop)
    }

    /// The authors' crop for a detector's box.
    pub(crate) fn around(face: &Rect) -> Rect {
        let size = (face.width() + face.height()) / 2.0;
        let side = (1.58 * size).trunc();
        let square = Rect::around(face.centre() + Point::new(0.0, 0.14 * size), side, side);
        <[f32; 4]>::from(square).map(f32::round_ties_even).into()
    }
}

impl OnCrops for Tddfa {
    type Crop = Rect;
    type Found = HeadAngles;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, crop: &Rect) -> Result<Vec<Tensor>> {
        Ok(vec![picture.resampled(&Placement::stretched(*crop, (SIDE, SIDE)), &PIXELS)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(&inputs[0])?])
    }

    fn decode(&self, _: &Picture, _: &Rect, outputs: &[Map]) -> HeadAngles {
        let [first, second] = [0, 1].map(|row| {
            [0, 1, 2].map(|column| {
                let (mean, deviation) = ROTATION_STATISTICS[row][column];
                outputs[0].values[4 * row + column] * deviation + mean
            })
        });
        HeadAngles::from_rows(first, second)
    }
}
