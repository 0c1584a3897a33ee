//! YuNet-s, the face detector of libfacedetection.

use std::path::Path;

use candle_core::{Device, Tensor};

use super::crops::{Map, OnCrops};
use super::detection::{Detection, Keypoint, sigmoid, suppress};
use crate::Result;
use crate::checkpoint::Checkpoint;
use crate::error::in_file;
use crate::frame::{Normalisation, Picture, Placement, Point, Rect};
use crate::kernels::{Activation, Geometry, add, computing_on, max_pool, to_f32};
use crate::nn::{Conv, ConvSpec, ConvWeights, Loader, Norm, Params, upsample};
use crate::opaque::opaque_debug;

const STRIDES: [usize; 3] = [8, 16, 32];
const WIDTH: usize = 64;
/// The name and channels of each of a level's heads, in the order of [`YuNetMaps`].
const HEADS: [(&str, usize); 4] = [("cls", 1), ("obj", 1), ("bbox", 4), ("kps", 10)];
const PIXELS: Normalisation = Normalisation { bgr: true, mean: [0.0; 3], deviation: [1.0; 3], fill: 0 };
/// Larger pictures are scaled down to this: it was trained on faces of up to about 300 pixels.
const MAX_SIDE: usize = 640;
const MIN_SCORE: f32 = 0.5;
const MAX_OVERLAP: f32 = 0.3;

/// A face detector that also finds the eyes, the nose and the corners of the mouth.
///
/// ```no_run
/// # use drivernet::{Device, perception::YuNet};
/// # fn faces(picture: &drivernet::frame::Picture) -> drivernet::Result<()> {
/// for face in YuNet::open("yunet_s.pth", &Device::Cpu)?.detect(picture)? {
///     println!("{:?} {}", face.rect, face.score);
/// }
/// # Ok(()) }
/// ```
pub struct YuNet {
    /// A plain convolution, and those of one unit.
    stem: [Conv; 3],
    /// The convolutions of two units each.
    stages: Vec<Vec<Conv>>,
    levels: Vec<Level>,
    device: Device,
}

opaque_debug!(YuNet);

/// YuNet's undecoded output at one stride. Each is `(N, H / stride, W / stride, C)`.
#[derive(Debug)]
pub struct YuNetMaps {
    /// The logit of being a face.
    pub class: Tensor,
    /// The logit of being anything.
    pub object: Tensor,
    /// The centre's offset and the logarithm of the size, in cells.
    pub rect: Tensor,
    /// The offsets of five landmarks, in cells.
    pub landmarks: Tensor,
}

/// A pointwise convolution, then a depthwise one.
struct Unit([Conv; 2]);

impl Unit {
    fn load(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        let norm = Some(Norm(params.at("bn"), 1e-5));
        Ok(Self([
            Conv::load(ConvSpec::square(inputs, outputs, 1, 1), &params.at("conv1"), None)?,
            Conv::load(ConvSpec::depthwise(outputs, 1).then(Activation::Relu), &params.at("conv2"), norm)?,
        ]))
    }

    /// A level's [`HEADS`] as one unit, which fills a vector where each alone would not.
    fn of_heads(params: &Params, level: usize) -> Result<Self> {
        let joined = |name: &str, spec: fn(usize) -> ConvSpec| {
            let own = |head| params.at(format!("bbox_head.multi_level_{head}.{level}.{name}"));
            let parts =
                HEADS.iter().map(|&(head, outputs)| ConvWeights::load(&spec(outputs), &own(head), None));
            let parts: Option<Vec<_>> = parts.collect::<Result<Vec<_>>>()?.into_iter().collect();
            let weights = parts.map(|parts| -> Result<_> {
                let (weights, biases): (Vec<_>, Vec<_>) =
                    parts.into_iter().map(|part| (part.weight, part.bias)).unzip();
                Ok(ConvWeights { weight: Tensor::cat(&weights, 0)?, bias: Tensor::cat(&biases, 0)? })
            });
            Conv::frozen(
                spec(HEADS.iter().map(|head| head.1).sum()),
                weights.transpose()?,
                params.precision(),
            )
        };
        Ok(Self([
            joined("conv1", |outputs| ConvSpec::square(WIDTH, outputs, 1, 1))?,
            joined("conv2", |outputs| ConvSpec::depthwise(outputs, 1))?,
        ]))
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(Conv::forward_all(&self.0, x, None)?)
    }
}

struct Level {
    lateral: Unit,
    heads: Unit,
}

impl YuNet {
    /// Loads the authors' `yunet_s.pth`, or its tensors as safetensors.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let (path, checkpoint) = (path.as_ref(), Checkpoint::open(&path)?);
        in_file(path, || Loader::new(&checkpoint.tensors, device).build(Self::load))
    }

    pub(crate) fn recognises(checkpoint: &Checkpoint) -> bool {
        checkpoint.has_prefix("backbone.model0.") && checkpoint.has_prefix("bbox_head.")
    }

    /// Builds the network from tensors under their upstream names.
    pub fn load(params: &Params) -> Result<Self> {
        let stage = |index: usize| params.at("backbone").at(format!("model{index}"));
        let stages =
            [(16, 32), (32, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH), (WIDTH, WIDTH)].into_iter().zip(1..);
        let stages = stages.map(|((inputs, outputs), index)| {
            let Unit(first) = Unit::load(&stage(index).at("conv1"), inputs, inputs)?;
            let Unit(second) = Unit::load(&stage(index).at("conv2"), inputs, outputs)?;
            Ok(first.into_iter().chain(second).collect())
        });
        let levels = (0..STRIDES.len()).map(|level| {
            Ok(Level {
                lateral: Unit::load(&params.at("neck.lateral_convs").at(level), WIDTH, WIDTH)?,
                heads: Unit::of_heads(params, level)?,
            })
        });
        let stem = ConvSpec::square(3, 16, 3, 2).then(Activation::Relu);
        let stem = Conv::load(stem, &stage(0).at("conv1"), Some(Norm(stage(0).at("bn1"), 1e-5)))?;
        let Unit([pointwise, depthwise]) = Unit::load(&stage(0).at("conv2"), 16, 16)?;
        Ok(Self {
            stem: [stem, pointwise, depthwise],
            stages: stages.collect::<Result<_>>()?,
            levels: levels.collect::<Result<_>>()?,
            device: params.device().clone(),
        })
    }

    /// From BGR pixels of 0 to 255, `(N, H, W, 3)` with sides that are multiples of 32, to the maps
    /// at strides 8, 16 and 32.
    pub fn forward(&self, input: &Tensor) -> Result<Vec<YuNetMaps>> {
        let apart = |joined: Tensor| {
            let start = |head: usize| HEADS[..head].iter().map(|head| head.1).sum();
            let [class, object, rect, landmarks] =
                [0, 1, 2, 3].map(|head| joined.narrow(3, start(head), HEADS[head].1)?.contiguous());
            Ok(YuNetMaps { class: class?, object: object?, rect: rect?, landmarks: landmarks? })
        };
        self.joined_maps(input)?.into_iter().map(apart).collect()
    }

    fn joined_maps(&self, input: &Tensor) -> Result<Vec<Tensor>> {
        computing_on(&self.device, || {
            let mut x = Conv::forward_all(&self.stem, input, None)?;
            let mut features = Vec::new();
            for (index, stage) in self.stages.iter().enumerate() {
                if index != 1 {
                    x = max_pool(&x, Geometry::tiles(2))?;
                }
                x = Conv::forward_all(stage, &x, None)?;
                features.push(x.clone());
            }

            let (mut maps, mut coarser) = (Vec::new(), None);
            for (level, feature) in self.levels.iter().rev().zip(features.into_iter().rev()) {
                let merged =
                    coarser.map_or(Ok(feature.clone()), |coarser| add(&upsample(&coarser)?, &feature))?;
                let x = level.lateral.forward(&merged)?;
                maps.push(to_f32(&level.heads.forward(&x)?)?);
                coarser = Some(x);
            }
            maps.reverse();
            Ok(maps)
        })
    }

    /// The faces in a picture, the best first.
    pub fn detect(&self, picture: &Picture) -> Result<Vec<Detection>> {
        self.detect_at(picture, MAX_SIDE)
    }

    /// The same with the picture's longer side scaled down to `side`, which is quicker and misses
    /// small faces.
    pub fn detect_at(&self, picture: &Picture, side: usize) -> Result<Vec<Detection>> {
        self.on_crop(picture, Self::whole(picture, side))
    }

    /// The faces in a region, which may reach outside the picture, with its longer side scaled to `side`.
    pub fn detect_in(&self, picture: &Picture, region: Rect, side: usize) -> Result<Vec<Detection>> {
        self.on_crop(picture, Self::region(region, side))
    }

    pub(crate) fn whole(picture: &Picture, side: usize) -> Placement {
        let (width, height) = picture.size();
        Self::region(picture.bounds(), width.max(height).min(side))
    }

    pub(crate) fn region(region: Rect, side: usize) -> Placement {
        Placement::padded(region, side, 32)
    }
}

impl OnCrops for YuNet {
    type Crop = Placement;
    type Found = Vec<Detection>;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, crop: &Placement) -> Result<Vec<Tensor>> {
        Ok(vec![picture.resampled(crop, &PIXELS)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.joined_maps(&inputs[0])
    }

    fn decode(&self, _: &Picture, crop: &Placement, outputs: &[Map]) -> Vec<Detection> {
        let mut faces = Vec::new();
        outputs.iter().zip(STRIDES).for_each(|(map, stride)| decode(map, stride as f32, &mut faces));
        suppress(faces, MAX_OVERLAP).into_iter().map(|face| face.placed(crop)).collect()
    }
}

fn decode(map: &Map, stride: f32, faces: &mut Vec<Detection>) {
    for (middle, values) in map.cells() {
        let (class, object, rect, landmarks) = (values[0], values[1], &values[2..6], &values[6..]);
        // OpenCV's score. The authors' plain product loses four in ten drivers in profile.
        let score = (sigmoid(class) * sigmoid(object)).sqrt();
        if score > MIN_SCORE {
            let corner = middle - Point::new(0.5, 0.5);
            let point = |offset: &[f32]| (corner + Point::new(offset[0], offset[1])) * stride;
            faces.push(Detection {
                rect: Rect::around(point(rect), rect[2].exp() * stride, rect[3].exp() * stride),
                class: 0,
                score,
                keypoints: landmarks
                    .chunks(2)
                    .map(|offset| Keypoint { point: point(offset), score })
                    .collect(),
            });
        }
    }
}
