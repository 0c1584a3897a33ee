//! The layout of YOLO11, for detection and for pose, at each of its five scales.

use super::layout::{Block, Chain, Head, YoloLayout};
use crate::checkpoint::Checkpoint;
use crate::error::check_limit;
use crate::kernels::Activation;
use crate::{Error, Result};

/// The sizes that YOLO11 is published in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the publisher's letters, from nano to extra large")]
pub enum Yolo11Scale {
    N,
    S,
    M,
    L,
    X,
}

impl Yolo11Scale {
    /// The letter, the first layer's channels, the most channels in any layer, and the repeats.
    const fn sizes(self) -> (char, usize, usize, usize) {
        match self {
            Self::N => ('n', 16, 256, 1),
            Self::S => ('s', 32, 512, 1),
            Self::M => ('m', 64, 512, 1),
            Self::L => ('l', 64, 512, 2),
            Self::X => ('x', 96, 768, 2),
        }
    }
}

impl YoloLayout {
    /// YOLO11 with these classes, and with keypoints if it is for pose.
    pub fn yolo11(scale: Yolo11Scale, classes: Vec<String>, keypoints: usize) -> Self {
        let (letter, first, widest, repeats) = scale.sizes();
        let width = |doublings: u32| (first << doublings).min(widest);
        let down = |doublings| Block::Conv {
            outputs: width(doublings),
            size: 3,
            stride: 2,
            activation: Activation::Silu,
        };
        let mix = |doublings, narrowing, nested| {
            let outputs = width(doublings);
            Block::C3k2 { outputs, hidden: outputs / narrowing, repeats, nested: nested || first >= 64 }
        };

        let mut chain = Chain::default();
        chain.then(down(0));
        let [_, backbone_8, backbone_16, _] =
            [(1, mix(2, 4, false)), (2, mix(3, 4, false)), (3, mix(3, 2, true)), (4, mix(4, 2, true))].map(
                |(doublings, mix)| {
                    chain.then(down(doublings));
                    chain.then(mix)
                },
            );
        chain.then(Block::Sppf { outputs: width(4) });
        let backbone_32 = chain.then(Block::C2psa { repeats });

        let mut merge = |resample, earlier, mix| {
            chain.then(resample);
            chain.join(earlier);
            chain.then(mix)
        };
        let neck_16 = merge(Block::Upsample, backbone_16, mix(3, 2, false));
        let levels = vec![
            merge(Block::Upsample, backbone_8, mix(2, 2, false)),
            merge(down(2), neck_16, mix(3, 2, false)),
            merge(down(3), backbone_32, mix(4, 2, true)),
        ];
        let name = format!("yolo11{letter}{}", if keypoints > 0 { "-pose" } else { "" });
        Self { name, classes, keypoints, layers: chain.0, head: Head::AnchorFree, levels }
    }

    pub(super) fn recognise_yolo11(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        if !checkpoint.has_prefix("model.10.m.0.attn.") || !checkpoint.has_prefix("model.23.") {
            return Ok(None);
        }
        if checkpoint.has_prefix("model.23.proto.") {
            return Err(Error::Unsupported(
                "this YOLO11 is for segmentation; only detection and pose are supported".into(),
            ));
        }
        // Sizes are read from more than one tensor, so that a faulty one is reported as such.
        let most_common = |sizes: Vec<usize>| {
            sizes.iter().copied().max_by_key(|size| sizes.iter().filter(|&other| other == size).count())
        };
        let of_levels = |branch: &str| {
            most_common(
                (0..3)
                    .filter_map(|level| checkpoint.dim(&format!("model.23.{branch}.{level}.2.weight"), 0))
                    .collect(),
            )
        };
        let first = [(0, 1), (1, 2), (3, 4)].iter().filter_map(|(layer, times)| {
            Some(checkpoint.dim(&format!("model.{layer}.conv.weight"), 0)? / times)
        });
        let scale = match most_common(first.collect()) {
            Some(32) => Yolo11Scale::S,
            Some(64) if checkpoint.has_prefix("model.2.m.1.") => Yolo11Scale::L,
            Some(64) => Yolo11Scale::M,
            Some(96) => Yolo11Scale::X,
            _ => Yolo11Scale::N,
        };
        let (classes, keypoints) = (of_levels("cv3").unwrap_or(1), of_levels("cv4").unwrap_or(0) / 3);
        Ok(Some(Self::yolo11(scale, class_names(checkpoint, classes, keypoints)?, keypoints)))
    }
}

/// The names that a pickled module has, or that a safetensors file lists as JSON under `names`.
/// Without either, a pose model finds people, and 80 classes are COCO's.
pub(super) fn class_names(checkpoint: &Checkpoint, count: usize, keypoints: usize) -> Result<Vec<String>> {
    check_limit("the number of classes", count, 10_000)?;
    let pickled = checkpoint.module.as_ref().map(|module| module.texts("names").to_vec());
    let listed = || serde_json::from_str(checkpoint.metadata.get("names")?).ok();
    Ok(match pickled.or_else(listed) {
        Some(names) if names.len() == count => names,
        _ if count == 1 && keypoints > 0 => vec!["person".to_owned()],
        _ if count == 80 => coco_classes(),
        _ => vec![String::new(); count],
    })
}

/// The 80 classes of COCO, in the order that YOLOs have them.
pub fn coco_classes() -> Vec<String> {
    const NAMES: &str = "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,\
        fire hydrant,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,\
        backpack,umbrella,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,\
        baseball glove,skateboard,surfboard,tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,\
        apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,couch,potted plant,bed,\
        dining table,toilet,tv,laptop,mouse,remote,keyboard,cell phone,microwave,oven,toaster,sink,\
        refrigerator,book,clock,vase,scissors,teddy bear,hair drier,toothbrush";
    NAMES.split(',').map(str::to_owned).collect()
}
