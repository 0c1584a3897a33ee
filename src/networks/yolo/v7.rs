//! The layout of a YOLOv7, read from the modules that its file holds.

use candle_core::DType;

use super::layout::{Block, Chain, Head, Layer, YoloLayout};
use super::v11::{class_names, coco_classes};
use crate::checkpoint::{Checkpoint, Module};
use crate::kernels::Activation;
use crate::{Error, Result};

impl YoloLayout {
    pub(super) fn recognise_yolov7(checkpoint: &Checkpoint) -> Result<Option<Self>> {
        let Some((grid_name, grid)) =
            checkpoint.tensors.iter().find(|(name, _)| name.ends_with(".anchor_grid"))
        else {
            return Ok(None);
        };
        let modules =
            checkpoint.module.as_ref().and_then(|module| module.child("model")?.children.split_last());
        let Some(((_, head), body)) = modules else {
            return Err(Error::Unsupported(
                "this is a YOLOv7's tensors without its layers; use the .pt file that training saved".into(),
            ));
        };
        let unsupported = |index: usize, module: &Module| {
            Error::Unsupported(format!(
                "layer {index} is a kind of {:?} that no supported YOLOv7 has",
                module.class
            ))
        };

        let layers = body.iter().enumerate().map(|(index, (_, module))| {
            let layer = sources(module, index).zip(block(module)).map(|(from, block)| Layer { from, block });
            layer.ok_or_else(|| unsupported(index, module))
        });
        let layers = layers.collect::<Result<Vec<_>>>()?;
        let levels = sources(head, body.len())
            .filter(|_| ["Detect", "IDetect", "IKeypoint"].contains(&head.class.as_str()));
        let (levels, classes) = levels.zip(head.size("nc")).ok_or_else(|| unsupported(body.len(), head))?;
        let keypoints = head.size("nkpt").unwrap_or(0);

        // Training refits these, so they can differ from the configuration that is stored too.
        let anchors = grid
            .to_dtype(DType::F32)?
            .reshape((levels.len().max(1), (), 2))
            .and_then(|grid| grid.to_vec3::<f32>());
        let anchors = anchors.map_err(|_| {
            Error::Damaged(format!(
                "{grid_name:?} of shape {:?} does not fit {} levels",
                grid.shape(),
                levels.len()
            ))
        })?;
        let head = Head::Anchored {
            anchors: anchors
                .iter()
                .map(|level| level.iter().map(|size| [size[0], size[1]]).collect())
                .collect(),
            implicit: head.child("ia").is_some(),
            deep_keypoints: head.child("m_kpt.0.0").is_some(),
        };
        let name = match (layers.len(), keypoints) {
            (77, 0) => "yolov7-tiny",
            (118, 1..) => "yolov7-w6-pose",
            (_, 0) => "yolov7",
            _ => "yolov7-pose",
        };
        Ok(Some(Self {
            name: name.into(),
            classes: class_names(checkpoint, classes, keypoints)?,
            keypoints,
            layers,
            head,
            levels,
        }))
    }

    /// YOLOv7-tiny with COCO's classes, for timing it without a file.
    pub fn yolov7_tiny() -> Self {
        let conv = |outputs, size, stride| Block::Conv {
            outputs,
            size,
            stride,
            activation: Activation::LeakyRelu(0.1),
        };
        let aggregate = |chain: &mut Chain, width| {
            let input = chain.0.len();
            let branches = [
                chain.then(conv(width, 1, 1)),
                chain.add(&[input], conv(width, 1, 1)),
                chain.then(conv(width, 3, 1)),
                chain.then(conv(width, 3, 1)),
            ];
            chain.add(&[branches[3], branches[2], branches[1], branches[0]], Block::Concat);
            chain.then(conv(2 * width, 1, 1))
        };

        let mut chain = Chain::default();
        chain.then(conv(32, 3, 2));
        chain.then(conv(64, 3, 2));
        aggregate(&mut chain, 32);
        let [backbone_8, backbone_16, backbone_32] = [64, 128, 256].map(|width| {
            chain.then(Block::MaxPool { size: 2, stride: 2 });
            aggregate(&mut chain, width)
        });

        let (bypass, pooled) = (chain.then(conv(256, 1, 1)), chain.add(&[backbone_32], conv(256, 1, 1)));
        let pools = [5, 9, 13].map(|size| chain.add(&[pooled], Block::MaxPool { size, stride: 1 }));
        chain.add(&[pools[2], pools[1], pools[0], pooled], Block::Concat);
        chain.then(conv(256, 1, 1));
        chain.join(bypass);
        let neck_32 = chain.then(conv(256, 1, 1));

        let [neck_16, out_8] = [(backbone_16, 128), (backbone_8, 64)].map(|(earlier, width)| {
            chain.then(conv(width, 1, 1));
            let coarser = chain.then(Block::Upsample);
            chain.add(&[earlier], conv(width, 1, 1));
            chain.join(coarser);
            aggregate(&mut chain, width / 2)
        });
        let [out_16, out_32] = [(neck_16, 128), (neck_32, 256)].map(|(earlier, width)| {
            chain.then(conv(width, 3, 2));
            chain.join(earlier);
            aggregate(&mut chain, width / 2)
        });
        let levels = [(out_8, 128), (out_16, 256), (out_32, 512)]
            .map(|(node, width)| chain.add(&[node], conv(width, 3, 1)));

        let anchors = [
            [[10., 13.], [16., 30.], [33., 23.]],
            [[30., 61.], [62., 45.], [59., 119.]],
            [[116., 90.], [156., 198.], [373., 326.]],
        ];
        let head =
            Head::Anchored { anchors: anchors.map(Vec::from).into(), implicit: false, deep_keypoints: false };
        Self {
            name: "yolov7-tiny".into(),
            classes: coco_classes(),
            keypoints: 0,
            layers: chain.0,
            head,
            levels: levels.into(),
        }
    }
}

/// The nodes that layer `index` reads. The file counts layers, backwards if negative.
fn sources(module: &Module, index: usize) -> Option<Vec<usize>> {
    let node = |&from: &f64| {
        if from < 0.0 { (index + 1).checked_sub(-from as usize) } else { (from as usize).checked_add(1) }
    };
    module.numbers("f").iter().map(node).collect()
}

fn block(module: &Module) -> Option<Block> {
    let dense = |conv: &Module| {
        let size = conv.size("kernel_size").filter(|size| conv.size("padding") == Some(size / 2))?;
        (conv.size("groups")? == 1 && conv.size("dilation")? == 1).then_some((
            conv.size("out_channels")?,
            size,
            conv.size("stride")?,
        ))
    };
    Some(match module.class.as_str() {
        "Conv" => {
            let (outputs, size, stride) = dense(module.child("conv")?)?;
            Block::Conv { outputs, size, stride, activation: activation(module)? }
        }
        "RepConv" => {
            let (outputs, _, stride) =
                dense(module.child("rbr_reparam").or_else(|| module.child("rbr_dense.0"))?)?;
            Block::RepConv { outputs, stride, activation: activation(module)? }
        }
        "SPPCSPC" => {
            let pools: Option<Vec<_>> =
                module.child("m")?.children.iter().map(|(_, pool)| pool.size("kernel_size")).collect();
            let outputs =
                module.child("cv7.conv")?.size("out_channels").filter(|_| pools == Some(vec![5, 9, 13]))?;
            Block::SppCspc { outputs, activation: activation(module.child("cv7")?)? }
        }
        "MP" | "SP" => Block::MaxPool {
            size: module.child("m")?.size("kernel_size")?,
            stride: module.child("m")?.size("stride")?,
        },
        "Upsample" if module.size("scale_factor") == Some(2) && module.texts("mode") == ["nearest"] => {
            Block::Upsample
        }
        "Concat" => Block::Concat,
        "ReOrg" => Block::ReOrg,
        _ => return None,
    })
}

fn activation(module: &Module) -> Option<Activation> {
    let activation = module.child("act")?;
    match activation.class.as_str() {
        "SiLU" => Some(Activation::Silu),
        "ReLU" => Some(Activation::Relu),
        "LeakyReLU" => Some(Activation::LeakyRelu(*activation.numbers("negative_slope").first()? as f32)),
        "Identity" => Some(Activation::Identity),
        _ => None,
    }
}
