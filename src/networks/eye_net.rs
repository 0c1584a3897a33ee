//! This project's network for one eye: whether it is shut, whether it can be seen, and where it looks.

use candle_core::{Device, Tensor};

use super::crops::{Map, OnCrops};
use super::{Direction, Landmarks};
use crate::Result;
use crate::frame::{Picture, Point, TiltedCrop, grey};
use crate::kernels::{Activation, computing_on, concat_channels, to_f32};
use crate::nn::{Conv, ConvSpec, Linear, Norm, Params};
use crate::opaque::opaque_debug;

const SIZE: (usize, usize) = (48, 32);
/// The crop's width, in distances between the eyes' outer corners.
const ACROSS: f32 = 0.56;
/// Each convolution's outputs, size and stride.
const LAYERS: [(usize, usize, usize); 5] = [(24, 5, 2), (32, 3, 1), (48, 3, 2), (48, 3, 1), (64, 3, 2)];
const CUES: usize = 6;
const FEATURES: usize = 96;
/// Added to a crop's deviation, in grey levels, so that noise in a blank one stays small.
const NOISE: f32 = 4.0;

/// Reads a grey crop of an eye, together with where its landmarks are.
pub struct EyeNet {
    convs: Vec<Conv>,
    features: Linear,
    state: Linear,
    mix: Linear,
    gaze: Linear,
    device: Device,
}

opaque_debug!(EyeNet);

/// One eye, level and with its outer corner on the left, so that one network serves both.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EyeCrop {
    crop: TiltedCrop,
    /// Which way the face points across and up; the iris's x and y; and the y of each lid.
    cues: [f32; CUES],
}

impl EyeCrop {
    /// The eye on the picture's left, and the other.
    pub(crate) fn both(landmarks: &Landmarks) -> [Self; 2] {
        let (level, step, normal) =
            (landmarks.level(), ACROSS * landmarks.span() / SIZE.0 as f32, landmarks.normal());
        let (eyes, normal, down) = (landmarks.eyes(), Point::new(normal[0], -normal[1]), level.turned());
        [(eyes[0], level), (eyes[1], level * -1.0)].map(|(eye, across)| {
            let centre = (eye.outer + eye.inner) * 0.5;
            let along = |axis: Point, point: Point| (point - centre).dot(axis) / step * 8.0 / SIZE.0 as f32;
            let [iris, upper, lower] = [eye.iris, eye.upper, eye.lower].map(|point| along(down, point));
            Self {
                crop: TiltedCrop { centre, axes: [across * step, down * step], size: SIZE },
                cues: [normal.dot(across), -normal.dot(down), along(across, eye.iris), iris, upper, lower],
            }
        })
    }

    /// The sine of how far the face is turned to this eye's side, which puts it behind the nose.
    pub(crate) fn turned_away(&self) -> f32 {
        -self.cues[0]
    }

    /// The gap between the lids, over the distance between the eyes' outer corners.
    pub(crate) fn gap(&self) -> f32 {
        (self.cues[5] - self.cues[4]).max(0.0) * ACROSS / 8.0
    }

    pub(crate) fn centre(&self) -> Point {
        self.crop.centre
    }
}

/// What the network makes of one eye.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EyeReading {
    pub shut_logit: f32,
    pub hidden_logit: f32,
    /// Relative to the camera.
    pub gaze: Direction,
}

impl EyeNet {
    /// Reads the tensors under the names that the recipe gives them.
    pub fn load(params: &Params) -> Result<Self> {
        let (mut convs, mut inputs) = (Vec::new(), 1);
        for (index, (outputs, size, stride)) in LAYERS.into_iter().enumerate() {
            let spec = ConvSpec::square(inputs, outputs, size, stride).then(Activation::Relu);
            convs.push(Conv::load(
                spec,
                &params.at("convs").at(index),
                Some(Norm(params.at("norms").at(index), 1e-5)),
            )?);
            inputs = outputs;
        }
        Ok(Self {
            convs,
            features: Linear::load(&params.at("features"), inputs * SIZE.0 * SIZE.1 / 64, FEATURES)?
                .then_relu(),
            state: Linear::load(&params.at("state"), FEATURES, 2)?,
            mix: Linear::load(&params.at("mix"), FEATURES + CUES, FEATURES)?.then_relu(),
            gaze: Linear::load(&params.at("gaze"), FEATURES, 2)?,
            device: params.device().clone(),
        })
    }

    /// From standardised crops, `(N, 32, 48, 1)`, and their cues, `(N, 6)`, to `(N, 4)`: the logits of
    /// shut and of hidden, and the step from the face's direction to the gaze's, across and up.
    pub fn forward(&self, crops: &Tensor, cues: &Tensor) -> Result<Tensor> {
        computing_on(&self.device, || {
            let maps = Conv::forward_all(&self.convs, crops, None)?;
            let features = self.features.forward(&to_f32(&maps.flatten_from(1)?)?)?;
            let mixed = self.mix.forward(&concat_channels(&[features.clone(), cues.clone()])?)?;
            Ok(concat_channels(&[self.state.forward(&features)?, self.gaze.forward(&mixed)?])?)
        })
    }
}

/// Each pixel is the mean of several samples where the eye is larger than the crop.
fn levels(picture: &Picture, crop: &TiltedCrop) -> Vec<f32> {
    let samples = (crop.scale().round() as usize).clamp(1, 4);
    let fine = TiltedCrop {
        axes: crop.axes.map(|axis| axis * (samples as f32).recip()),
        size: (samples * SIZE.0, samples * SIZE.1),
        ..*crop
    };
    let mut levels = vec![0.0; SIZE.0 * SIZE.1];
    for (y, row) in
        picture.tilted(&fine, ((samples * samples) as f32).recip()).chunks(fine.size.0).enumerate()
    {
        for (level, cell) in levels[y / samples * SIZE.0..].iter_mut().zip(row.chunks(samples)) {
            *level += cell.iter().copied().map(grey).sum::<f32>();
        }
    }
    levels
}

impl OnCrops for EyeNet {
    type Crop = EyeCrop;
    type Found = EyeReading;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, eye: &EyeCrop) -> Result<Vec<Tensor>> {
        let mut levels = levels(picture, &eye.crop);
        let mean = levels.iter().sum::<f32>() / levels.len() as f32;
        let variance = levels.iter().map(|level| (level - mean).powi(2)).sum::<f32>() / levels.len() as f32;
        levels.iter_mut().for_each(|level| *level = (*level - mean) / (variance.sqrt() + NOISE));
        Ok(vec![
            Tensor::from_vec(levels, (1, SIZE.1, SIZE.0, 1), &Device::Cpu)?,
            Tensor::from_slice(&eye.cues, (1, CUES), &Device::Cpu)?,
        ])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.forward(&inputs[0], &inputs[1])?])
    }

    fn decode(&self, _: &Picture, eye: &EyeCrop, outputs: &[Map]) -> EyeReading {
        let (values, [across, down]) = (&outputs[0].values, eye.crop.axes);
        let flat = (across * (eye.cues[0] + values[2]) - down * (eye.cues[1] + values[3]))
            * eye.crop.scale().recip();
        let gaze = Direction::of([flat.x, -flat.y, (1.0 - flat.dot(flat)).max(0.0).sqrt()]);
        EyeReading { shut_logit: values[0], hidden_logit: values[1], gaze }
    }
}
