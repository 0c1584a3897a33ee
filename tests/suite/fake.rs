//! A model whose detectors need no files and cost almost nothing, and recordings to go with it.
//!
//! Its face detector finds one face in any picture of its size. Its head estimator reads the picture's colour:
//! blue is straight ahead, and the redder the picture, the further the head is turned.

use std::io::Write;
use std::path::{Path, PathBuf};

use drivernet::checkpoint::Tensors;
use drivernet::encoder::{ResNet3dConfig, Stage};
use drivernet::model::{Architecture, Bundle, Network, Role};
use drivernet::nn::{Loader, Params};
use drivernet::perception::{Tddfa, TddfaWidth, YuNet};
use drivernet::{Device, Tensor};

pub const SIZE: (usize, usize) = (64, 48);
pub const AHEAD: u8 = 40;
/// About 40 degrees.
pub const OFFSET: u8 = 105;
pub const TURNED: u8 = 220;

/// Every tensor of a network, from its name, its shape and each value's index.
pub fn weights<T>(
    load: impl Fn(&Params) -> drivernet::Result<T>,
    value: impl Fn(&str, &[usize], usize) -> f32,
) -> Tensors {
    let none = Tensors::new();
    let loader = Loader::new(&none, &Device::Cpu).or_random(0);
    load(&loader.root()).unwrap();
    let fill = |(name, like): (String, Tensor)| {
        let values = (0..like.elem_count()).map(|index| value(&name, like.dims(), index)).collect();
        (name, Tensor::from_vec(values, like.shape(), &Device::Cpu).unwrap())
    };
    loader.finish().unwrap().into_iter().map(fill).collect()
}

fn face_detector() -> Network {
    let tensors = weights(YuNet::load, |name, _, index| match name.strip_prefix("bbox_head.multi_level_") {
        // Of the four coarsest cells, only the first has a neighbour below and to the right.
        Some("cls.2.conv1.bias") => 1.0,
        Some("cls.2.conv2.weight") if index == 8 => 18.0,
        Some("cls.0.conv2.bias" | "cls.1.conv2.bias" | "cls.2.conv2.bias") => -9.0,
        Some("obj.2.conv2.bias") => 9.0,
        Some("bbox.2.conv2.bias") => [1.0, 0.7, -0.4, -0.4][index],
        _ => f32::from(name.ends_with("running_var")),
    });
    Network::new(Architecture::Yunet, &tensors, "a test").unwrap()
}

fn head_estimator() -> Network {
    let tensors = weights(
        |params| Tddfa::load(params, TddfaWidth::Mb05),
        |name, shape, index| match (name, shape) {
            // Red minus green goes into the first channel, and straight through every layer.
            ("conv1.weight", _) => {
                [(22, 1.0), (13, -1.0)].iter().find(|(at, _)| *at == index).map_or(0.0, |(_, weight)| *weight)
            }
            ("fc_param.weight", _) => {
                if index == 2 * shape[1] {
                    -2.0
                } else {
                    0.0
                }
            }
            (_, [_, _, 3, 3]) => f32::from(index == 4),
            (_, [_, _, 1, 1]) => f32::from(index == 0),
            _ => f32::from(name.ends_with("running_var") || name.ends_with("weight")),
        },
    );
    Network::new(Architecture::Tddfa(TddfaWidth::Mb05), &tensors, "a test").unwrap()
}

/// A tiny causal encoder with random weights, which is only ever trained on top of.
pub fn encoder(seed: u64) -> Network {
    let stages = [4, 4, 256]
        .map(|channels| Stage {
            channels,
            time_taps: if channels == 256 { 1 } else { 3 },
            time_stride: 1,
            stride: 2,
        })
        .into();
    let config = ResNet3dConfig {
        stem_channels: 4,
        stem_kernel: [3, 3, 3],
        stem_pool: true,
        stages,
        classes: None,
        causal: true,
        centre_crop: false,
    };
    Network::random(Architecture::Resnet3d(config), seed).unwrap()
}

/// A trained Feature Block with no detectors, as format 1 stores it. It must always open.
pub fn feature_block() -> Bundle {
    Bundle::open(crate::support::fixture("bundles/format-1.safetensors")).unwrap()
}

/// That behind the fake detectors.
pub fn bundle() -> Bundle {
    let mut bundle = feature_block();
    bundle.set(Role::Face, face_detector()).unwrap();
    bundle.set(Role::Head, head_estimator()).unwrap();
    bundle
}

pub fn saved(bundle: &Bundle, folder: &Path) -> PathBuf {
    let path = folder.join("model.safetensors");
    bundle.save(&path).unwrap();
    path
}

/// An RGB picture of this much red, whose blue stripes move with `phase`.
pub fn pixels(red: u8, phase: usize) -> Vec<u8> {
    let pixel = |index: usize| {
        let green = if index / SIZE.0 < 4 { 120 } else { 60 };
        [red, green, if (index % SIZE.0 + phase) % 16 < 8 { 200 } else { 90 }]
    };
    (0..SIZE.0 * SIZE.1).flat_map(pixel).collect()
}

/// Y4M at 10 frames a second, each with its red and its phase.
pub fn y4m(frames: impl IntoIterator<Item = (u8, usize)>) -> Vec<u8> {
    let mut bytes = format!("YUV4MPEG2 W{} H{} F10:1 C444 XCOLORRANGE=FULL\n", SIZE.0, SIZE.1).into_bytes();
    for (red, phase) in frames {
        bytes.write_all(b"FRAME\n").unwrap();
        for (offset, factors) in
            [(0.0, [0.299, 0.587, 0.114]), (128.0, [-0.1687, -0.3313, 0.5]), (128.0, [0.5, -0.4187, -0.0813])]
        {
            let mix = |rgb: &[u8]| {
                rgb.iter()
                    .zip(factors)
                    .fold(offset, |sum, (&value, factor)| sum + f32::from(value) * factor)
                    .round() as u8
            };
            bytes.extend(pixels(red, phase).chunks(3).map(mix));
        }
    }
    bytes
}

/// A moving picture with these reds, one a tick.
pub fn clip(path: &Path, reds: impl IntoIterator<Item = u8>, first_phase: usize) -> PathBuf {
    std::fs::write(path, y4m(reds.into_iter().zip(first_phase..))).unwrap();
    path.to_owned()
}
