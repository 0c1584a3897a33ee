//! A network that finds boxes, whichever its architecture, and what each of its classes means.

use candle_core::{Device, Tensor};

use super::crops::{Map, OnCrops};
use super::{CabinDetector, Detection, Label, Search, Yolo};
use crate::Result;
use crate::frame::{Picture, Rect};

/// Inside a car, one thing often gets two boxes that overlap less than the usual 0.7.
pub(crate) const MAX_OVERLAP: f32 = 0.5;

pub(crate) enum Detector {
    Yolo(Yolo, Vec<Label>),
    Cabin(CabinDetector, Vec<Label>),
}

/// The part of a picture to search.
#[derive(Clone, Copy)]
pub(crate) enum Scope {
    Whole,
    /// A square around the head or a hand.
    Near(Rect),
    Face(Rect),
}

impl Detector {
    pub(crate) fn label(&self, found: &Detection) -> Label {
        let (Self::Yolo(_, labels) | Self::Cabin(_, labels)) = self;
        labels.get(found.class).copied().unwrap_or(Label::Ignore)
    }

    /// The network, and the search at the sizes that it was trained on.
    fn asked(&self, scope: Scope) -> (&dyn OnCrops<Crop = Search, Found = Vec<Detection>>, Search) {
        let (region, yolo_side, own_side) = match scope {
            Scope::Whole => (None, 640, 256),
            Scope::Near(region) => (Some(region), 256, 128),
            Scope::Face(face) => (Some(face.squared(1.25)), 256, 96),
        };
        match self {
            Self::Yolo(yolo, _) => {
                (yolo, Search { region, side: yolo_side, max_overlap: MAX_OVERLAP, ..Search::default() })
            }
            Self::Cabin(own, _) => {
                (own, Search { region, side: own_side, min_score: 0.15, max_overlap: 0.25 })
            }
        }
    }
}

impl OnCrops for Detector {
    type Crop = Scope;
    /// The best first.
    type Found = Vec<Detection>;

    fn device(&self) -> &Device {
        self.asked(Scope::Whole).0.device()
    }

    fn inputs(&self, picture: &Picture, scope: &Scope) -> Result<Vec<Tensor>> {
        let (network, search) = self.asked(*scope);
        network.inputs(picture, &search)
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        self.asked(Scope::Whole).0.outputs(inputs)
    }

    fn decode(&self, picture: &Picture, scope: &Scope, outputs: &[Map]) -> Vec<Detection> {
        let (network, search) = self.asked(*scope);
        network.decode(picture, &search, outputs)
    }
}
