//! Taking crops of any number of pictures through a network together.

use std::borrow::Borrow;

use candle_core::{Device, Tensor};

use crate::Result;
pub(super) use crate::compute::batches::Map;
use crate::compute::batches::{Batcher, Pass, Sample};
use crate::frame::{Picture, Point};

/// A network that looks at crops: how it wants one, and how to read what it gives back.
pub(crate) trait OnCrops: Sync {
    /// Which part of a picture to look at.
    type Crop: Clone + Sync;
    type Found: Send;

    fn device(&self) -> &Device;

    /// On the CPU, each with a first axis of 1.
    fn inputs(&self, picture: &Picture, crop: &Self::Crop) -> Result<Vec<Tensor>>;

    /// From a batch of [`OnCrops::inputs`] to tensors of `(N, C)` or `(N, H, W, C)`.
    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>>;

    /// Reads one crop's share of the outputs.
    fn decode(&self, picture: &Picture, crop: &Self::Crop, outputs: &[Map]) -> Self::Found;

    /// The crops as work for a [`Batcher`].
    fn pass<'a, P: Borrow<Picture> + Clone + Sync + 'a>(&'a self, crops: &[(P, Self::Crop)]) -> Pass<'a>
    where
        Self: Sized,
    {
        let sample = |(picture, crop): (P, Self::Crop)| {
            Box::new(move || self.inputs(picture.borrow(), &crop)) as Sample
        };
        Pass::new(self, Self::outputs, crops.iter().cloned().map(sample).collect())
    }

    /// What is found in one crop.
    fn on_crop(&self, picture: &Picture, crop: Self::Crop) -> Result<Self::Found>
    where
        Self: Sized,
    {
        let maps = Batcher::for_one_call(self.device()).run(&[self.pass(&[(picture, crop.clone())])])?;
        Ok(self.decode(picture, &crop, &maps[0]))
    }
}

impl Map {
    /// The middle of each cell, in cells, with its values.
    pub(super) fn cells(&self) -> impl Iterator<Item = (Point, &[f32])> {
        let middles = (0..self.rows).flat_map(|row| {
            (0..self.columns).map(move |column| Point::new(column as f32 + 0.5, row as f32 + 0.5))
        });
        middles.zip(self.values.chunks(self.channels))
    }
}
