//! The description of a YOLO: a list of layers, each reading earlier ones, and a head.

use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::error::check_limit;
use crate::kernels::Activation;
use crate::{Error, Result};

/// Everything about a YOLO but its weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct YoloLayout {
    /// Such as `yolo11n-pose`.
    pub name: String,
    /// The names of the classes. They are empty if the file does not give them.
    pub classes: Vec<String>,
    /// How many keypoints each detection has.
    pub keypoints: usize,
    pub(super) layers: Vec<Layer>,
    pub(super) head: Head,
    /// The nodes that the head reads, the finest first.
    pub(super) levels: Vec<usize>,
}

/// Node 0 is the picture, and node `i + 1` the output of layer `i`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Layer {
    /// Nodes, whose channels are joined in this order.
    pub from: Vec<usize>,
    pub block: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Block {
    Conv {
        outputs: usize,
        size: usize,
        stride: usize,
        activation: Activation,
    },
    /// 3 x 3, 1 x 1 and identity branches, which fold into one convolution.
    RepConv {
        outputs: usize,
        stride: usize,
        activation: Activation,
    },
    /// Padded if its stride is 1.
    MaxPool {
        size: usize,
        stride: usize,
    },
    Upsample,
    Concat,
    /// Each 2 x 2 square of pixels becomes one pixel.
    ReOrg,
    SppCspc {
        outputs: usize,
        activation: Activation,
    },
    Sppf {
        outputs: usize,
    },
    C3k2 {
        outputs: usize,
        hidden: usize,
        repeats: usize,
        nested: bool,
    },
    C2psa {
        repeats: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Head {
    /// YOLO11's: one box a cell, each side a distribution.
    AnchorFree,
    /// YOLOv7's.
    Anchored {
        /// For each level, the widths and heights of its anchors in pixels.
        anchors: Vec<Vec<[f32; 2]>>,
        /// Whether there is an addition before each convolution and a scaling after it.
        implicit: bool,
        /// Whether the keypoints come from a stack of separable layers, not one convolution.
        deep_keypoints: bool,
    },
}

/// The size of a node's pixels.
#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    pub channels: usize,
    pub stride: usize,
}

impl YoloLayout {
    /// Works out the layout of a YOLO11 or YOLOv7; `None` if the checkpoint is neither.
    pub fn recognise(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        match Self::recognise_yolo11(checkpoint)? {
            Some(layout) => Ok(Some(layout)),
            None => Self::recognise_yolov7(checkpoint),
        }
    }

    /// Every node's size. This is also where a layout from a file is checked.
    pub(super) fn nodes(&self) -> Result<Vec<Node>> {
        check_limit("the number of layers", self.layers.len(), 1000)?;
        check_limit("the number of classes", self.classes.len(), 10_000)?;
        check_limit("the number of keypoints", self.keypoints, 1000)?;
        let mut nodes = vec![Node { channels: 3, stride: 1 }];
        for (index, layer) in self.layers.iter().enumerate() {
            let node = joined(&nodes, &layer.from).and_then(|input| layer.block.output(input));
            nodes.push(node.ok_or_else(|| {
                Error::Damaged(format!("layer {index}, {layer:?}, does not fit the layers before it"))
            })?);
        }
        let anchors_fit = match &self.head {
            Head::AnchorFree => true,
            Head::Anchored { anchors, .. } => {
                anchors.len() == self.levels.len()
                    && anchors.iter().all(|level| (1..=16).contains(&level.len()))
            }
        };
        let levels_fit =
            (1..=8).contains(&self.levels.len()) && self.levels.iter().all(|&level| level < nodes.len());
        if self.classes.is_empty() || !levels_fit || !anchors_fit {
            return Err(Error::damaged("its head does not fit its layers"));
        }
        Ok(nodes)
    }
}

/// The nodes at `from` with their channels joined.
pub(super) fn joined(nodes: &[Node], from: &[usize]) -> Option<Node> {
    let stride = nodes.get(*from.first()?)?.stride;
    let channels = from
        .iter()
        .map(|&index| nodes.get(index).filter(|node| node.stride == stride).map(|node| node.channels));
    Some(Node {
        channels: channels.sum::<Option<_>>().filter(|&channels| channels <= max_channels(stride))?,
        stride,
    })
}

/// Well over what any YOLO has, and little enough that a node fits in memory.
fn max_channels(stride: usize) -> usize {
    (256 * stride).min(8192)
}

impl Block {
    fn output(self, input: Node) -> Option<Node> {
        let (channels, stride) = match self {
            Self::Conv { outputs, size: 1 | 3 | 5 | 7, stride: step @ (1 | 2), .. }
            | Self::RepConv { outputs, stride: step @ (1 | 2), .. } => (outputs, input.stride * step),
            Self::MaxPool { size: 2, stride: 2 } => (input.channels, input.stride * 2),
            Self::MaxPool { size: size @ ..=31, stride: 1 } if size % 2 == 1 => {
                (input.channels, input.stride)
            }
            Self::Upsample => (input.channels, input.stride / 2),
            Self::Concat => (input.channels, input.stride),
            Self::ReOrg => (4 * input.channels, input.stride * 2),
            Self::SppCspc { outputs, .. } | Self::Sppf { outputs } => (outputs, input.stride),
            Self::C3k2 { outputs, hidden: 2..=4096, repeats: ..=16, .. } => (outputs, input.stride),
            Self::C2psa { repeats: ..=16 } if input.channels.is_multiple_of(128) && input.stride >= 16 => {
                (input.channels, input.stride)
            }
            _ => return None,
        };
        ((1..=128).contains(&stride) && (2..=max_channels(stride)).contains(&channels))
            .then_some(Node { channels, stride })
    }
}

/// Lists layers one after another.
#[derive(Default)]
pub(super) struct Chain(pub Vec<Layer>);

impl Chain {
    /// Adds a layer that reads the last node, and returns its own.
    pub(super) fn then(&mut self, block: Block) -> usize {
        self.add(&[self.0.len()], block)
    }

    pub(super) fn add(&mut self, from: &[usize], block: Block) -> usize {
        self.0.push(Layer { from: from.to_vec(), block });
        self.0.len()
    }

    /// Joins the last node and an earlier one.
    pub(super) fn join(&mut self, earlier: usize) -> usize {
        self.add(&[self.0.len(), earlier], Block::Concat)
    }
}
