//! One implementation of YOLO, which runs YOLO11 and YOLOv7 for detection and for pose.

mod blocks;
mod head;
mod layout;
mod units;
mod v11;
mod v7;

use std::path::Path;

use candle_core::{Device, Tensor};
use rayon::prelude::*;

use self::blocks::{LoadedBlock, Parts};
use self::head::{Candidates, Level};
pub use self::layout::YoloLayout;
pub use self::v11::{Yolo11Scale, coco_classes};
use super::crops::{Map, OnCrops};
use super::detection::{Detection, in_picture, suppress};
use crate::checkpoint::Checkpoint;
use crate::error::in_file;
use crate::frame::{Normalisation, Picture, Placement, Point, Rect};
use crate::kernels::{computing_on, is_gpu, working_for};
use crate::nn::{Loader, Params};
use crate::opaque::opaque_debug;
use crate::{Error, Result};

const PIXELS: Normalisation = Normalisation { bgr: false, mean: [0.0; 3], deviation: [255.0; 3], fill: 114 };

/// How to search a picture.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// The part to search, which may reach outside the picture. `None` is all of it.
    pub region: Option<Rect>,
    /// What the region's longer side is scaled to.
    pub side: usize,
    /// Detections that score this or less are dropped.
    pub min_score: f32,
    /// The intersection over union past which the worse of two detections is dropped.
    pub max_overlap: f32,
}

impl Default for Search {
    /// Ultralytics' settings.
    fn default() -> Self {
        Self { region: None, side: 640, min_score: 0.25, max_overlap: 0.7 }
    }
}

/// A YOLO detector, of objects or of people and their joints.
///
/// ```no_run
/// # use drivernet::{Device, perception::{Search, Yolo}};
/// # fn objects(picture: &drivernet::frame::Picture) -> drivernet::Result<()> {
/// let yolo = Yolo::open("yolov7-tiny.pt", &Device::Cpu)?;
/// for found in yolo.detect(picture, &Search::default())? {
///     println!("{} at {:?}", yolo.layout().classes[found.class], found.rect);
/// }
/// # Ok(()) }
/// ```
pub struct Yolo {
    layout: YoloLayout,
    blocks: Vec<LoadedBlock>,
    levels: Vec<Level>,
    /// For each node, the last layer that reads it.
    last_use: Vec<usize>,
    coarsest_stride: usize,
    device: Device,
}

opaque_debug!(Yolo);

impl Yolo {
    /// Loads a YOLO11 or YOLOv7 as its publishers save it, or a YOLO11 as safetensors.
    pub fn open(path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        let (path, checkpoint) = (path.as_ref(), Checkpoint::open(&path)?);
        in_file(path, || {
            let layout = YoloLayout::recognise(&checkpoint)?;
            let layout = layout.ok_or_else(|| Error::WrongKind {
                expected: "YOLO11 or YOLOv7",
                found: "another network".into(),
            })?;
            Loader::new(&checkpoint.tensors, device).build(|params| Self::load(params, &layout))
        })
    }

    /// Builds the network from tensors under their upstream names.
    pub fn load(params: &Params, layout: &YoloLayout) -> Result<Self> {
        let (nodes, model) = (layout.nodes()?, params.at("model"));
        let mut last_use = vec![0; nodes.len()];
        let mut blocks = Vec::new();
        for (index, layer) in layout.layers.iter().enumerate() {
            let inputs = layer.from.iter().map(|&node| nodes[node].channels).sum();
            blocks.push(LoadedBlock::load(layer.block, &model.at(index), inputs)?);
            layer.from.iter().for_each(|&node| last_use[node] = index);
        }
        layout.levels.iter().for_each(|&node| last_use[node] = usize::MAX);
        Ok(Self {
            levels: head::load(layout, &nodes, &model.at(blocks.len()))?,
            layout: layout.clone(),
            blocks,
            last_use,
            coarsest_stride: nodes.iter().map(|node| node.stride).fold(1, usize::max),
            device: params.device().clone(),
        })
    }

    /// The network's name, classes and keypoints.
    pub fn layout(&self) -> &YoloLayout {
        &self.layout
    }

    /// Each level's undecoded output.
    fn undecoded(&self, input: &Tensor) -> Result<Vec<Tensor>> {
        let (_, height, width, _) = input.dims4()?;
        if !height.is_multiple_of(self.coarsest_stride) || !width.is_multiple_of(self.coarsest_stride) {
            return Err(Error::Invalid(format!(
                "an input of {width} x {height} is not a multiple of {}",
                self.coarsest_stride
            )));
        }
        let mut nodes: Vec<Parts> = vec![vec![input.clone()]];
        for (index, (layer, block)) in self.layout.layers.iter().zip(&self.blocks).enumerate() {
            let parts = layer.from.iter().flat_map(|&node| nodes[node].clone()).collect();
            // Freed early, a node's memory is reused while it is still in the cache.
            layer
                .from
                .iter()
                .filter(|&&node| self.last_use[node] == index)
                .for_each(|&node| nodes[node].clear());
            nodes.push(block.forward(parts)?);
        }
        let head = |level: &Level| level.forward(&nodes[level.node]);
        // The coarser heads are too small to share out layer by layer.
        if is_gpu(&self.device) {
            self.levels.iter().map(head).collect()
        } else {
            self.levels.par_iter().map(head).collect()
        }
    }

    fn candidates<'a>(&'a self, outputs: &'a [Map]) -> Vec<Candidates<'a>> {
        self.levels.iter().zip(outputs).map(|(level, output)| level.candidates(output)).collect()
    }

    fn placement(&self, picture: &Picture, search: &Search) -> Placement {
        Placement::padded(search.region.unwrap_or(picture.bounds()), search.side, self.coarsest_stride)
            .centred()
    }

    /// From RGB pixels of 0 to 1, `(N, H, W, 3)`, to every candidate before suppression,
    /// `(N, candidates, values)`, on the CPU.
    ///
    /// The values are the centre's x and y, width and height in pixels; for YOLOv7 the objectness;
    /// each class's score; and each keypoint's x, y and score. Candidates are ordered by stride,
    /// anchor, row and column.
    pub fn forward(&self, input: &Tensor) -> Result<Tensor> {
        working_for(&self.device, || {
            let batch = input.dim(0)?;
            let samples = Map::of_batch(&self.outputs(std::slice::from_ref(input))?, batch)?;
            let levels: Vec<_> = samples.iter().flat_map(|maps| self.candidates(maps)).collect();
            let width = levels.first().map_or(0, |level| level.width);
            let mut values = vec![0.0; levels.iter().map(Candidates::count).sum::<usize>() * width];
            let mut rest = values.as_mut_slice();
            for level in &levels {
                let rows;
                (rows, rest) = rest.split_at_mut(level.count() * width);
                rows.par_chunks_mut(width)
                    .enumerate()
                    .with_min_len(64)
                    .for_each(|(index, row)| level.decode(index, row));
            }
            Ok(Tensor::from_vec(values, (batch, (), width), &Device::Cpu)?)
        })
    }

    /// What is in a picture, the best first. Each candidate counts as its likeliest class only.
    pub fn detect(&self, picture: &Picture, search: &Search) -> Result<Vec<Detection>> {
        self.on_crop(picture, *search)
    }
}

impl OnCrops for Yolo {
    type Crop = Search;
    type Found = Vec<Detection>;

    fn device(&self) -> &Device {
        &self.device
    }

    fn inputs(&self, picture: &Picture, search: &Search) -> Result<Vec<Tensor>> {
        Ok(vec![picture.resampled(&self.placement(picture, search), &PIXELS)?])
    }

    fn outputs(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        computing_on(&self.device, || self.undecoded(&inputs[0]))
    }

    fn decode(&self, picture: &Picture, search: &Search, outputs: &[Map]) -> Vec<Detection> {
        let mut found = Vec::new();
        for level in self.candidates(outputs) {
            let mut row = vec![0.0; level.width];
            for index in 0..level.count() {
                let (class, score) = level.best_class(index);
                if score > search.min_score {
                    level.decode(index, &mut row);
                    let keypoints = row[level.offsets().1..].as_chunks::<3>().0.iter();
                    found.push(Detection {
                        rect: Rect::around(Point::new(row[0], row[1]), row[2], row[3]),
                        class,
                        score,
                        keypoints: keypoints.map(|&keypoint| keypoint.into()).collect(),
                    });
                }
            }
        }
        in_picture(suppress(found, search.max_overlap), &self.placement(picture, search), picture)
    }
}
