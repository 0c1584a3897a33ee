//! Boxes, from a score and a box for each class in each cell.

use candle_core::{Device, Tensor};

use super::{COARSEST_STRIDE, CabinLayout, CabinNet, STRIDE};
use crate::Result;
use crate::frame::{Picture, Placement, Point, Rect};
use crate::networks::crops::{Map, OnCrops};
use crate::networks::detection::{in_picture, logit, sigmoid, suppress};
use crate::networks::{Detection, Search};
use crate::nn::Params;

/// The logit, the step to the box's centre, and the logarithms of its sides, all in cells.
const VALUES: usize = 5;

/// A one-stage detector like YOLO. Each class has its own box, as a hand and what it holds share a cell.
#[derive(Debug)]
pub struct CabinDetector(CabinNet);

impl CabinDetector {
    /// Builds the network from a bundle's tensors.
    pub fn load(params: &Params, layout: &CabinLayout, classes: usize) -> Result<Self> {
        layout.check_outputs(VALUES * classes)?;
        CabinNet::load(params, layout).map(Self)
    }
}

fn placement(picture: &Picture, search: &Search) -> Placement {
    Placement::padded(search.region.unwrap_or(picture.bounds()), search.side, COARSEST_STRIDE).centred()
}

impl OnCrops for CabinDetector {
    type Crop = Search;
    /// The best first.
    type Found = Vec<Detection>;

    fn device(&self) -> &Device {
        &self.0.device
    }

    fn inputs(&self, picture: &Picture, search: &Search) -> Result<Vec<Tensor>> {
        self.0.input(picture, &placement(picture, search))
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        Ok(vec![self.0.forward(&inputs[0])?])
    }

    fn decode(&self, picture: &Picture, search: &Search, outputs: &[Map]) -> Vec<Detection> {
        let (map, stride, mut found) = (&outputs[0], STRIDE as f32, Vec::new());
        let least = search.min_score.clamp(0.0, 1.0);
        let least_logit = logit(least);
        for (middle, values) in map.cells() {
            for (class, &[logit, x, y, width, height]) in values.as_chunks::<VALUES>().0.iter().enumerate() {
                let is_higher_nearby = |(other, values): (Point, &[f32])| {
                    values[VALUES * class] > logit && other.distance(middle) < 1.5
                };
                if logit > least_logit && !map.cells().any(is_higher_nearby) {
                    let centre = (middle + Point::new(x, y)) * stride;
                    let rect = Rect::around(centre, width.exp() * stride, height.exp() * stride);
                    found.push(Detection { rect, class, score: sigmoid(logit), keypoints: Vec::new() });
                }
            }
        }
        in_picture(suppress(found, search.max_overlap), &placement(picture, search), picture)
    }
}
