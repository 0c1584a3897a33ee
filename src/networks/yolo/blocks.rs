//! The blocks that a YOLO's layers can be.

use candle_core::Tensor;

use super::layout::Block;
use super::units::{halves, rep_conv, silu, split, unit};
use crate::Result;
use crate::kernels::{Activation, Geometry, attend, concat_channels, max_pool};
use crate::nn::{Conv, ConvSpec, Params, upsample};

/// A block's input and output: tensors, `(N, H, W, C)`, whose channels are not yet joined. A
/// pointwise convolution reads them where they are.
pub(super) type Parts = Vec<Tensor>;

pub(super) enum LoadedBlock {
    Conv(Conv),
    MaxPool(Geometry),
    Upsample,
    Concat,
    ReOrg,
    SppCspc(Box<SppCspc>),
    Sppf(Box<Sppf>),
    C3k2(Box<C3k2>),
    C2psa(Box<C2psa>),
}

impl LoadedBlock {
    pub(super) fn load(block: Block, params: &Params, inputs: usize) -> Result<Self> {
        Ok(match block {
            Block::Conv { outputs, size, stride, activation } => {
                Self::Conv(unit(ConvSpec::square(inputs, outputs, size, stride).then(activation), params)?)
            }
            Block::RepConv { outputs, stride, activation } => {
                Self::Conv(rep_conv(ConvSpec::square(inputs, outputs, 3, stride).then(activation), params)?)
            }
            Block::MaxPool { size, stride: 1 } => Self::MaxPool(Geometry::square(size, 1)),
            Block::MaxPool { size, .. } => Self::MaxPool(Geometry::tiles(size)),
            Block::Upsample => Self::Upsample,
            Block::Concat => Self::Concat,
            Block::ReOrg => Self::ReOrg,
            Block::SppCspc { outputs, activation } => {
                Self::SppCspc(SppCspc::load(params, inputs, outputs, activation)?.into())
            }
            Block::Sppf { outputs } => Self::Sppf(Sppf::load(params, inputs, outputs)?.into()),
            Block::C3k2 { outputs, hidden, repeats, nested } => {
                Self::C3k2(C3k2::load(params, [inputs, hidden, outputs], repeats, nested)?.into())
            }
            Block::C2psa { repeats } => Self::C2psa(C2psa::load(params, inputs, repeats)?.into()),
        })
    }

    pub(super) fn forward(&self, x: Parts) -> Result<Parts> {
        let output = match self {
            Self::Concat => return Ok(x),
            Self::Conv(conv) => conv.forward_joined(&x)?,
            Self::MaxPool(geometry) => max_pool(&concat_channels(&x)?, *geometry)?,
            Self::Upsample => upsample(&concat_channels(&x)?)?,
            Self::ReOrg => reorg(&concat_channels(&x)?)?,
            Self::SppCspc(block) => block.forward(&x)?,
            Self::Sppf(block) => block.forward(&x)?,
            Self::C3k2(block) => block.forward(&x)?,
            Self::C2psa(block) => block.forward(&x)?,
        };
        Ok(vec![output])
    }
}

/// Stacks the pixels of each 2 x 2 square, column by column.
fn reorg(x: &Tensor) -> Result<Tensor> {
    let (batch, height, width, channels) = x.dims4()?;
    let squares = x.reshape((batch * height / 2, 2, width / 2, 2, channels))?.permute((0, 2, 3, 1, 4))?;
    Ok(squares.reshape((batch, height / 2, width / 2, 4 * channels))?)
}

/// `x` and its maxima over squares of 5, 9 and 13.
fn pyramid(x: Tensor) -> Result<Parts> {
    let mut parts = vec![x];
    for last in 0..3 {
        parts.push(max_pool(&parts[last], Geometry::square(5, 1))?);
    }
    Ok(parts)
}

pub(super) struct Sppf {
    narrow: Conv,
    mix: Conv,
}

impl Sppf {
    fn load(params: &Params, inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self {
            narrow: silu(&params.at("cv1"), inputs, inputs / 2, 1)?,
            mix: silu(&params.at("cv2"), inputs / 2 * 4, outputs, 1)?,
        })
    }

    fn forward(&self, x: &[Tensor]) -> Result<Tensor> {
        Ok(self.mix.forward_joined(&pyramid(self.narrow.forward_joined(x)?)?)?)
    }
}

pub(super) struct SppCspc {
    before: [Conv; 3],
    after: [Conv; 2],
    bypass: Conv,
    mix: Conv,
}

impl SppCspc {
    fn load(params: &Params, inputs: usize, width: usize, activation: Activation) -> Result<Self> {
        let conv = |name: &str, inputs, size| {
            unit(ConvSpec::square(inputs, width, size, 1).then(activation), &params.at(name))
        };
        Ok(Self {
            before: [conv("cv1", inputs, 1)?, conv("cv3", width, 3)?, conv("cv4", width, 1)?],
            after: [conv("cv5", 4 * width, 1)?, conv("cv6", width, 3)?],
            bypass: conv("cv2", inputs, 1)?,
            mix: conv("cv7", 2 * width, 1)?,
        })
    }

    fn forward(&self, x: &[Tensor]) -> Result<Tensor> {
        let pooled = pyramid(in_turn(&self.before, x)?)?;
        Ok(self.mix.forward_joined(&[in_turn(&self.after, &pooled)?, self.bypass.forward_joined(x)?])?)
    }
}

/// Applies convolutions one after another.
pub(super) fn in_turn(convs: &[Conv], x: &[Tensor]) -> Result<Tensor> {
    Ok(match (convs, x) {
        ([first, later @ ..], [_, _, ..]) => Conv::forward_all(later, &first.forward_joined(x)?, None)?,
        _ => Conv::forward_all(convs, &concat_channels(x)?, None)?,
    })
}

/// Two convolutions around which the input is added.
struct Shortcut([Conv; 2]);

impl Shortcut {
    fn bottleneck(params: &Params, width: usize, hidden: usize) -> Result<Self> {
        Ok(Self([silu(&params.at("cv1"), width, hidden, 3)?, silu(&params.at("cv2"), hidden, width, 3)?]))
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        Ok(self.0[1].forward_adding(&self.0[0].forward(x)?, Some(x))?)
    }
}

/// What [`C3k2`] repeats.
#[expect(clippy::large_enum_variant, reason = "a network has a few dozen, built once")]
enum Repeat {
    Bottleneck(Shortcut),
    C3k { narrow: Conv, bottlenecks: Box<[Shortcut; 2]>, bypass: Conv, mix: Conv },
}

impl Repeat {
    fn load(params: &Params, width: usize, nested: bool) -> Result<Self> {
        let half = width / 2;
        if !nested {
            return Ok(Self::Bottleneck(Shortcut::bottleneck(params, width, half)?));
        }
        let bottleneck = |index| Shortcut::bottleneck(&params.at("m").at(index), half, half);
        Ok(Self::C3k {
            narrow: silu(&params.at("cv1"), width, half, 1)?,
            bottlenecks: [bottleneck(0)?, bottleneck(1)?].into(),
            bypass: silu(&params.at("cv2"), width, half, 1)?,
            mix: silu(&params.at("cv3"), 2 * half, width, 1)?,
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Bottleneck(bottleneck) => bottleneck.forward(x),
            Self::C3k { narrow, bottlenecks, bypass, mix } => {
                let deep = bottlenecks
                    .iter()
                    .try_fold(narrow.forward(x)?, |x, bottleneck| bottleneck.forward(&x))?;
                Ok(mix.forward_joined(&[deep, bypass.forward(x)?])?)
            }
        }
    }
}

pub(super) struct C3k2 {
    halves: [Conv; 2],
    repeats: Vec<Repeat>,
    mix: Conv,
}

impl C3k2 {
    fn load(
        params: &Params,
        [inputs, hidden, outputs]: [usize; 3],
        repeats: usize,
        nested: bool,
    ) -> Result<Self> {
        Ok(Self {
            halves: halves(&params.at("cv1"), inputs, hidden)?,
            repeats: (0..repeats)
                .map(|index| Repeat::load(&params.at("m").at(index), hidden, nested))
                .collect::<Result<_>>()?,
            mix: silu(&params.at("cv2"), (2 + repeats) * hidden, outputs, 1)?,
        })
    }

    fn forward(&self, x: &[Tensor]) -> Result<Tensor> {
        let mut parts = vec![self.halves[0].forward_joined(x)?, self.halves[1].forward_joined(x)?];
        for (index, repeat) in self.repeats.iter().enumerate() {
            parts.push(repeat.forward(&parts[index + 1])?);
        }
        Ok(self.mix.forward_joined(&parts)?)
    }
}

/// Attention between all pixels, then a feed-forward layer.
struct Psa {
    heads: usize,
    query_key_value: [Conv; 3],
    position: Conv,
    output: Conv,
    feed_forward: Shortcut,
}

impl Psa {
    const VALUE_WIDTH: usize = 64;

    fn load(params: &Params, width: usize) -> Result<Self> {
        let (heads, attention) = (width / Self::VALUE_WIDTH, params.at("attn"));
        let plain = |inputs, outputs| ConvSpec::square(inputs, outputs, 1, 1);
        // Each head's channels are 32 of query, 32 of key and 64 of value.
        let of_each_head = |start: usize, len: usize| {
            (0..heads).map(|head| 128 * head + start..128 * head + start + len).collect()
        };
        Ok(Self {
            heads,
            query_key_value: split(
                plain(width, 2 * width),
                &attention.at("qkv"),
                [of_each_head(0, 32), of_each_head(32, 32), of_each_head(64, 64)],
            )?,
            position: unit(ConvSpec::depthwise(width, 1), &attention.at("pe"))?,
            output: unit(plain(width, width), &attention.at("proj"))?,
            feed_forward: Shortcut([
                silu(&params.at("ffn.0"), width, 2 * width, 1)?,
                unit(plain(2 * width, width), &params.at("ffn.1"))?,
            ]),
        })
    }

    fn forward(&self, x: &Tensor) -> Result<Tensor> {
        let [query, key, value] = self.query_key_value.each_ref().map(|conv| conv.forward(x));
        let value = value?;
        let mixed = attend(&query?.flatten(1, 2)?, &key?.flatten(1, 2)?, &value.flatten(1, 2)?, self.heads)?;
        let mixed = self.position.forward_adding(&value, Some(&mixed.reshape(value.shape())?))?;
        self.feed_forward.forward(&self.output.forward_adding(&mixed, Some(x))?)
    }
}

pub(super) struct C2psa {
    halves: [Conv; 2],
    repeats: Vec<Psa>,
    mix: Conv,
}

impl C2psa {
    fn load(params: &Params, width: usize, repeats: usize) -> Result<Self> {
        Ok(Self {
            halves: halves(&params.at("cv1"), width, width / 2)?,
            repeats: (0..repeats)
                .map(|index| Psa::load(&params.at("m").at(index), width / 2))
                .collect::<Result<_>>()?,
            mix: silu(&params.at("cv2"), width, width, 1)?,
        })
    }

    fn forward(&self, x: &[Tensor]) -> Result<Tensor> {
        let attended =
            self.repeats.iter().try_fold(self.halves[1].forward_joined(x)?, |x, psa| psa.forward(&x))?;
        Ok(self.mix.forward_joined(&[self.halves[0].forward_joined(x)?, attended])?)
    }
}
