//! Taking crops of any number of pictures through a network together.

use std::collections::BTreeMap;

use candle_core::Tensor;
use rayon::prelude::*;

use crate::frame::{Picture, Point};
use crate::nn::download;
use crate::{Error, Result};

/// A network that looks at crops: how it wants one, and how to read what it gives back.
pub(crate) trait OnCrops: Sync {
    /// Which part of a picture to look at.
    type Crop: Sync;
    type Found: Send;

    /// Each with a first axis of 1.
    fn inputs(&self, picture: &Picture, crop: &Self::Crop) -> Result<Vec<Tensor>>;

    /// From a batch of [`OnCrops::inputs`] to tensors of `(N, C)` or `(N, H, W, C)`.
    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>>;

    /// Reads one crop's share of the outputs.
    fn decode(&self, picture: &Picture, crop: &Self::Crop, outputs: &[Map]) -> Self::Found;

    /// What is found in each crop. On a GPU, those of one size are one tensor. On the CPU they run
    /// side by side, since a small network keeps only one core busy and one crop's maps stay in its cache.
    fn on_crops(&self, crops: &[(&Picture, Self::Crop)]) -> Result<Vec<Self::Found>> {
        let prepare = |(picture, crop): &(&Picture, Self::Crop)| self.inputs(picture, crop);
        let inputs = crops.par_iter().with_max_len(1).map(prepare).collect::<Result<Vec<_>>>()?;
        let mut batches = BTreeMap::<_, Vec<usize>>::new();
        for (index, inputs) in inputs.iter().enumerate() {
            let apart = inputs[0].device().is_cpu().then_some(index);
            batches.entry((apart, inputs[0].dims())).or_default().push(index);
        }
        let run = |members: Vec<usize>| -> Result<Vec<_>> {
            let joined = |part| Tensor::cat(&Vec::from_iter(members.iter().map(|&at| &inputs[at][part])), 0);
            let batch = (0..inputs[members[0]].len()).map(joined).collect::<candle_core::Result<Vec<_>>>()?;
            let outputs = Fetched::new(&self.outputs(&batch)?)?;
            let decode = |(sample, &at): (usize, &usize)| {
                (at, self.decode(crops[at].0, &crops[at].1, &outputs.of(sample)))
            };
            Ok(members.iter().enumerate().map(decode).collect())
        };
        let batches = Vec::from_iter(batches.into_values()).into_par_iter().with_max_len(1);
        let found: BTreeMap<_, _> =
            batches.map(run).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(found.into_values().collect())
    }

    /// What is found in one crop.
    fn on_crop(&self, picture: &Picture, crop: Self::Crop) -> Result<Self::Found> {
        self.on_crops(&[(picture, crop)])?.pop().ok_or_else(|| Error::Invalid("a crop gave no output".into()))
    }
}

/// A batch's outputs, fetched from their device together.
pub(super) struct Fetched(Vec<([usize; 3], Vec<f32>)>);

impl Fetched {
    pub(super) fn new(outputs: &[Tensor]) -> Result<Self> {
        let shape = |output: &Tensor| match *output.dims() {
            [_, rows, columns, channels] => [rows, columns, channels],
            _ => [1, 1, output.dims().iter().skip(1).product()],
        };
        Ok(Self(outputs.iter().map(shape).zip(download(outputs)?).collect()))
    }

    pub(super) fn of(&self, sample: usize) -> Vec<Map<'_>> {
        let shares = self.0.iter().map(|&([rows, columns, channels], ref values)| {
            let len = rows * columns * channels;
            Map { values: &values[sample * len..][..len], rows, columns, channels }
        });
        shares.collect()
    }
}

/// One output for one crop.
#[derive(Clone, Copy)]
pub(crate) struct Map<'a> {
    pub values: &'a [f32],
    pub rows: usize,
    pub columns: usize,
    pub channels: usize,
}

impl Map<'_> {
    /// The middle of each cell, in cells, with its values.
    pub(super) fn cells(&self) -> impl Iterator<Item = (Point, &[f32])> {
        let middles = (0..self.rows).flat_map(|row| {
            (0..self.columns).map(move |column| Point::new(column as f32 + 0.5, row as f32 + 0.5))
        });
        middles.zip(self.values.chunks(self.channels))
    }
}
