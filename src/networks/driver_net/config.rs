//! Which blocks a Driver-Net has, and in which variant.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How the Context Block sums up the cameras: equations 4 to 6 of the paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Aggregation {
    /// The mean.
    Gap,
    /// A sum with learnt weights.
    Ws,
    /// A convolution across the cameras.
    Conv1d,
}

impl Aggregation {
    /// In the order of the paper's tables.
    pub const ALL: [Self; 3] = [Self::Gap, Self::Ws, Self::Conv1d];
}

impl fmt::Display for Aggregation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["GAP", "WS", "Conv1D"][*self as usize])
    }
}

/// How the two blocks are joined: section III-C of the paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fusion {
    /// Concatenation.
    Cf,
    /// Addition.
    Af,
    /// Cross-attention.
    Caf,
}

impl Fusion {
    /// In the order of the paper's tables.
    pub const ALL: [Self; 3] = [Self::Cf, Self::Af, Self::Caf];
}

impl fmt::Display for Fusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["CF", "AF", "CAF"][*self as usize])
    }
}

/// One of the Feature Block's three inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "the paper's names")]
pub enum Stream {
    Body,
    Head,
    Hands,
}

impl Stream {
    /// In the order that the block reads them.
    pub const ALL: [Self; 3] = [Self::Body, Self::Head, Self::Hands];
}

impl fmt::Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["body", "head", "hands"][*self as usize])
    }
}

/// What the Feature Block is told of each tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Inputs {
    /// The paper's: joints from the side camera, angles from the front one, and hand boxes from the
    /// shoulder one, all as the picture has them.
    Paper,
    /// Every cue from every camera, relative to the driver, with what was unseen and what is held.
    Extended,
}

impl Inputs {
    /// The number of values in a tick.
    pub const fn width(self, stream: Stream) -> usize {
        let widths = match self {
            Self::Paper => [34, 3, 8],
            Self::Extended => [3 * 40, 3 * 6, 3 * 27],
        };
        widths[stream as usize]
    }

    pub(super) const fn embedded_width(self, stream: Stream) -> usize {
        match (self, stream) {
            (Self::Paper, Stream::Body) | (Self::Extended, Stream::Head) => 64,
            (Self::Paper, _) => 16,
            (Self::Extended, _) => 96,
        }
    }
}

/// The inputs of a Feature Block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    /// What each stream holds.
    pub inputs: Inputs,
    /// One stream alone, as in the paper's Table II, in place of all three.
    pub only: Option<Stream>,
}

impl Features {
    /// All three streams as the paper has them.
    pub const PAPER: Self = Self { inputs: Inputs::Paper, only: None };
    /// All three streams, extended.
    pub const EXTENDED: Self = Self { inputs: Inputs::Extended, only: None };

    /// The streams that are read.
    pub fn streams(self) -> impl Iterator<Item = Stream> {
        Stream::ALL.into_iter().filter(move |&stream| self.only.is_none_or(|only| only == stream))
    }
}

/// The structure of a Driver-Net. A block alone has a linear head of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    /// The Context Block alone.
    Context(Aggregation),
    /// The Feature Block alone.
    Feature(Features),
    /// Both, and their fusion.
    Fused(Aggregation, Features, Fusion),
}

impl Variant {
    /// The rows of the paper's Table I.
    pub fn table_1() -> impl Iterator<Item = Self> {
        Aggregation::ALL.into_iter().map(Self::Context)
    }

    /// The rows of the paper's Table II.
    pub fn table_2() -> impl Iterator<Item = Self> {
        Stream::ALL
            .map(Some)
            .into_iter()
            .chain([None])
            .map(|only| Self::Feature(Features { only, ..Features::PAPER }))
    }

    /// The rows of the paper's Table III: the nine whole networks.
    pub fn table_3() -> impl Iterator<Item = Self> {
        Aggregation::ALL.into_iter().flat_map(|aggregation| {
            Fusion::ALL.map(|fusion| Self::Fused(aggregation, Features::PAPER, fusion))
        })
    }

    /// The Context Block's aggregation, if there is that block.
    pub fn aggregation(self) -> Option<Aggregation> {
        match self {
            Self::Context(aggregation) | Self::Fused(aggregation, ..) => Some(aggregation),
            Self::Feature(_) => None,
        }
    }

    /// The Feature Block's inputs, if there is that block.
    pub fn features(self) -> Option<Features> {
        match self {
            Self::Feature(features) | Self::Fused(_, features, _) => Some(features),
            Self::Context(_) => None,
        }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Context(aggregation) => write!(f, "context {aggregation}")?,
            Self::Feature(Features { only: Some(stream), .. }) => write!(f, "feature {stream}")?,
            Self::Feature(_) => write!(f, "feature all")?,
            Self::Fused(aggregation, _, fusion) => write!(f, "{aggregation} + {fusion}")?,
        }
        let extended = self.features().is_some_and(|features| features.inputs == Inputs::Extended);
        f.write_str(if extended { ", extended" } else { "" })
    }
}
