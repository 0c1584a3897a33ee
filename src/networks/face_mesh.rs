//! MediaPipe's Face Mesh V2, with the 19 of its 478 landmarks that eyes and mouth are read by.

use candle_core::{Device, Tensor};

use super::crops::{Map, OnCrops};
use super::detection::sigmoid;
use crate::Result;
use crate::frame::{Picture, Point, Rect, TiltedCrop};
use crate::kernels::{Geometry, computing_on, max_pool, pad_channels, to_f32};
use crate::nn::{Conv, ConvSpec, Params};
use crate::opaque::opaque_debug;

const SIDE: usize = 256;
/// The crop's side, in faces.
const MARGIN: f32 = 1.5;
const LANDMARKS: usize = 19;
/// The channels of each stage. All but the first start with a block that halves the map.
const STAGES: [usize; 7] = [16, 32, 64, 128, 128, 128, 128];
const PLAIN_BLOCKS: usize = 4;

/// Finds landmarks in a levelled crop of a face.
pub struct FaceMesh {
    stem: Conv,
    blocks: Vec<Bottleneck>,
    head: Conv,
    device: Device,
}

opaque_debug!(FaceMesh);

struct Bottleneck {
    /// Narrow, depthwise and widen.
    units: [Conv; 3],
    /// If it halves the map: how many channels of zeros its shortcut gains.
    halving: Option<usize>,
}

impl Bottleneck {
    fn load(params: &Params, inputs: usize, outputs: usize, halves: bool) -> Result<Self> {
        let geometry = if halves { Geometry::tiles(2) } else { Geometry::POINT };
        let narrow = ConvSpec { geometry, ..ConvSpec::square(inputs, outputs / 2, 1, 1) };
        let units = [
            Conv::load_with_prelu(narrow, &params.at("narrow"))?,
            Conv::load(ConvSpec::depthwise(outputs / 2, 1), &params.at("depthwise"), None)?,
            Conv::load_with_prelu(ConvSpec::square(outputs / 2, outputs, 1, 1), &params.at("widen"))?,
        ];
        Ok(Self { units, halving: halves.then_some(outputs - inputs) })
    }

    fn forward(&self, x: &Tensor) -> candle_core::Result<Tensor> {
        let shortcut = match self.halving {
            Some(gained) => pad_channels(&max_pool(x, Geometry::tiles(2))?, gained)?,
            None => x.clone(),
        };
        Conv::forward_all(&self.units, x, Some(&shortcut))
    }
}

impl FaceMesh {
    /// Reads `stem`, `blocks` and `head`.
    pub fn load(params: &Params) -> Result<Self> {
        let (mut blocks, mut inputs) = (Vec::new(), STAGES[0]);
        for (stage, outputs) in STAGES.into_iter().enumerate() {
            for block in usize::from(stage == 0)..=PLAIN_BLOCKS {
                blocks.push(Bottleneck::load(
                    &params.at("blocks").at(blocks.len()),
                    inputs,
                    outputs,
                    block == 0,
                )?);
                inputs = outputs;
            }
        }
        let stem =
            ConvSpec { geometry: Geometry::halving_as_tensorflow(3), ..ConvSpec::square(3, STAGES[0], 3, 2) };
        let head =
            ConvSpec { geometry: Geometry::tiles(2), ..ConvSpec::square(inputs, 3 * LANDMARKS + 1, 1, 1) };
        Ok(Self {
            stem: Conv::load_with_prelu(stem, &params.at("stem"))?,
            blocks,
            head: Conv::load(head, &params.at("head"), None)?,
            device: params.device().clone(),
        })
    }

    /// From RGB of 0 to 1, `(N, 256, 256, 3)`, to `(N, 58)`: each landmark's x, y and depth in pixels,
    /// and then the logit of there being a face.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        computing_on(&self.device, || {
            let x = self.blocks.iter().try_fold(self.stem.forward(input)?, |x, block| block.forward(&x))?;
            Ok(to_f32(&self.head.forward(&x)?.flatten_from(1)?)?)
        })
    }

    /// The crop for a face in this box, whose eyes lie along the unit vector `level`.
    pub(crate) fn crop(centre: Point, size: f32, level: Point) -> TiltedCrop {
        let across = level * (MARGIN * size / SIDE as f32);
        TiltedCrop { centre, axes: [across, across.turned()], size: (SIDE, SIDE) }
    }
}

impl OnCrops for FaceMesh {
    type Crop = TiltedCrop;
    type Found = Landmarks;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, crop: &TiltedCrop) -> Result<Vec<Tensor>> {
        Ok(vec![Tensor::from_vec(
            picture.tilted(crop, 1.0 / 255.0).into_flattened(),
            (1, SIDE, SIDE, 3),
            &Device::Cpu,
        )?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(&inputs[0])?])
    }

    fn decode(&self, _: &Picture, crop: &TiltedCrop, outputs: &[Map]) -> Landmarks {
        let values = &outputs[0].values;
        let is_finite = values.iter().all(|value| value.is_finite());
        Landmarks {
            points: std::array::from_fn(|at| {
                crop.point_in_picture(Point::new(values[3 * at], values[3 * at + 1]))
            }),
            depths: std::array::from_fn(|at| values[3 * at + 2] * crop.scale()),
            presence: if is_finite { sigmoid(values[3 * LANDMARKS]) } else { 0.0 },
        }
    }
}

/// A face's landmarks, in the picture's pixels. Left and right are the picture's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Landmarks {
    points: [Point; LANDMARKS],
    /// Away from the camera.
    depths: [f32; LANDMARKS],
    /// The probability that the crop held a face.
    pub presence: f32,
}

/// The landmarks of one eye.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EyeLandmarks {
    pub outer: Point,
    pub inner: Point,
    pub upper: Point,
    pub lower: Point,
    pub iris: Point,
}

impl Landmarks {
    const OUTER_CORNERS: [usize; 2] = [0, 5];
    const CHIN_AND_FOREHEAD: [usize; 2] = [11, 10];
    const CHEEKS: [usize; 2] = [12, 13];
    const LIPS: [usize; 2] = [15, 16];
    const MOUTH_CORNERS: [usize; 2] = [17, 18];

    /// The left eye and the right.
    pub(crate) fn eyes(&self) -> [EyeLandmarks; 2] {
        Self::OUTER_CORNERS.map(|first| {
            let [outer, inner, upper, lower, iris] = std::array::from_fn(|at| self.points[first + at]);
            EyeLandmarks { outer, inner, upper, lower, iris }
        })
    }

    /// From one landmark to another, with x to the right, y up and z towards the camera.
    fn step(&self, [from, to]: [usize; 2]) -> [f32; 3] {
        let flat = self.points[to] - self.points[from];
        [flat.x, -flat.y, self.depths[from] - self.depths[to]]
    }

    /// The distance between the eyes' outer corners, however the head is turned.
    pub(crate) fn span(&self) -> f32 {
        length(self.step(Self::OUTER_CORNERS))
    }

    /// The unit vector from the left eye to the right.
    pub(crate) fn level(&self) -> Point {
        let [x, y, _] = self.step(Self::OUTER_CORNERS);
        Point::new(x, -y) * x.hypot(y).recip()
    }

    /// The unit vector out of the face, with x to the right, y up and z towards the camera.
    pub(crate) fn normal(&self) -> [f32; 3] {
        let [a, b] = [Self::CHEEKS, Self::CHIN_AND_FOREHEAD].map(|ends| self.step(ends));
        let cross = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
        cross.map(|value| value / length(cross))
    }

    /// The gap between the lips, over the width of the mouth.
    pub(crate) fn mouth_opening(&self) -> f32 {
        length(self.step(Self::LIPS)) / length(self.step(Self::MOUTH_CORNERS))
    }

    /// The middle of the face, and its size, along and across its eyes.
    pub(crate) fn extent(&self) -> (Point, f32) {
        let (across, down) = (self.level(), self.level().turned());
        let levelled = self.points.map(|point| Point::new(point.dot(across), point.dot(down)));
        let rect = Rect::bounding(levelled).unwrap_or_default();
        (across * rect.centre().x + down * rect.centre().y, rect.size())
    }

    /// Where to look for the same face again.
    pub(crate) fn next_crop(&self) -> TiltedCrop {
        let (centre, size) = self.extent();
        FaceMesh::crop(centre, size, self.level())
    }
}

fn length(vector: [f32; 3]) -> f32 {
    vector.iter().map(|value| value * value).sum::<f32>().sqrt()
}
