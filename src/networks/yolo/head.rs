//! The two kinds of YOLO head, and the decoding of what they give.

use candle_core::Tensor;

use super::blocks::in_turn;
use super::layout::{Head, Node, YoloLayout};
use super::units::{silu, unit, with_implicit_layers};
use crate::Result;
use crate::kernels::{Activation, concat_channels, softmax_mean};
use crate::networks::crops::Map;
use crate::networks::detection::sigmoid;
use crate::nn::{Conv, ConvSpec, Init, Params};

/// Each side of an anchor-free box is a distribution over this many distances.
const BINS: usize = 16;

/// The head at one stride: branches of convolutions whose outputs are joined.
pub(super) struct Level {
    pub node: usize,
    stride: f32,
    branches: Vec<Vec<Conv>>,
    /// Empty if the head is anchor-free.
    anchors: Vec<[f32; 2]>,
    classes: usize,
}

pub(super) fn load(layout: &YoloLayout, nodes: &[Node], params: &Params) -> Result<Vec<Level>> {
    let (classes, keypoint_values) = (layout.classes.len(), 3 * layout.keypoints);
    let finest = nodes[layout.levels[0]].channels;
    let level = |(level, &node): (usize, &usize)| {
        let inputs = nodes[node].channels;
        let (branches, anchors) = match &layout.head {
            Head::AnchorFree => {
                (anchor_free(params, level, [inputs, finest], classes, keypoint_values)?, Vec::new())
            }
            Head::Anchored { anchors, implicit, deep_keypoints } => {
                let count = anchors[level].len();
                let spec = ConvSpec::square(inputs, count * (5 + classes), 1, 1);
                let boxes = if *implicit {
                    with_implicit_layers(spec, params, level)?
                } else {
                    Conv::load(spec, &params.at("m").at(level), None)?
                };
                let keypoints = || {
                    anchored_keypoints(
                        &params.at("m_kpt").at(level),
                        inputs,
                        count * keypoint_values,
                        *deep_keypoints,
                    )
                };
                let keypoints = (keypoint_values > 0).then(keypoints).transpose()?;
                ([vec![boxes]].into_iter().chain(keypoints).collect(), anchors[level].clone())
            }
        };
        Ok(Level { node, stride: nodes[node].stride as f32, branches, anchors, classes })
    };
    // These hold only what the layout already does: 0 to 15, and the anchors.
    if params.has("dfl.conv.weight") {
        params.get("dfl.conv.weight", (1, BINS, 1, 1), Init::Constant(0.0))?;
    }
    params.skip("anchor");
    layout.levels.iter().enumerate().map(level).collect()
}

fn plain(params: &Params, inputs: usize, outputs: usize) -> Result<Conv> {
    Conv::load(ConvSpec::square(inputs, outputs, 1, 1), params, None)
}

fn depthwise(params: &Params, channels: usize) -> Result<Conv> {
    unit(ConvSpec::depthwise(channels, 1).then(Activation::Silu), params)
}

fn anchor_free(
    params: &Params,
    level: usize,
    [inputs, finest]: [usize; 2],
    classes: usize,
    keypoint_values: usize,
) -> Result<Vec<Vec<Conv>>> {
    let dense = |name: &str, outputs: usize| {
        let (params, width) = (params.at(name).at(level), outputs.max(finest / 4));
        Ok::<_, crate::Error>(vec![
            silu(&params.at(0), inputs, width, 3)?,
            silu(&params.at(1), width, width, 3)?,
            plain(&params.at(2), width, outputs)?,
        ])
    };
    let (class, width) = (params.at("cv3").at(level), finest.max(classes.min(100)));
    let separable = vec![
        depthwise(&class.at("0.0"), inputs)?,
        silu(&class.at("0.1"), inputs, width, 1)?,
        depthwise(&class.at("1.0"), width)?,
        silu(&class.at("1.1"), width, width, 1)?,
        plain(&class.at(2), width, classes)?,
    ];
    let mut branches = vec![dense("cv2", 4 * BINS)?, separable];
    if keypoint_values > 0 {
        branches.push(dense("cv4", keypoint_values)?);
    }
    Ok(branches)
}

fn anchored_keypoints(params: &Params, width: usize, outputs: usize, deep: bool) -> Result<Vec<Conv>> {
    if !deep {
        return Ok(vec![plain(params, width, outputs)?]);
    }
    let layer = |index: usize| match index {
        11 => plain(&params.at(index), width, outputs),
        _ if index.is_multiple_of(2) => depthwise(&params.at(index), width),
        _ => silu(&params.at(index), width, width, 1),
    };
    (0..12).map(layer).collect()
}

impl Level {
    /// The undecoded output, `(N, rows, columns, C)`.
    pub(super) fn forward(&self, x: &[Tensor]) -> Result<Tensor> {
        let mut outputs =
            self.branches.iter().map(|branch| in_turn(branch, x)).collect::<Result<Vec<_>>>()?;
        if self.anchors.is_empty() {
            outputs[0] = softmax_mean(&outputs[0], BINS)?;
        }
        // An anchored head's channels are joined first and only then divided among the anchors, even
        // though that gives the first anchor some of the others' box channels as keypoints.
        Ok(concat_channels(&outputs)?)
    }

    /// `output` is one picture's share of [`Level::forward`].
    pub(super) fn candidates<'a>(&'a self, output: &'a Map) -> Candidates<'a> {
        let (&Map { ref values, rows, columns, channels }, anchors) = (output, self.anchors.len().max(1));
        Candidates { level: self, values, cells: rows * columns, columns, anchors, width: channels / anchors }
    }
}

/// A level's undecoded output. Candidates are numbered by anchor, then row, then column.
pub(super) struct Candidates<'a> {
    level: &'a Level,
    values: &'a [f32],
    cells: usize,
    columns: usize,
    anchors: usize,
    /// The values of each candidate, before and after decoding.
    pub width: usize,
}

impl Candidates<'_> {
    /// How many there are.
    pub(super) fn count(&self) -> usize {
        self.anchors * self.cells
    }

    fn raw(&self, index: usize) -> &[f32] {
        let (anchor, cell) = (index / self.cells, index % self.cells);
        &self.values[(cell * self.anchors + anchor) * self.width..][..self.width]
    }

    /// Where the classes start among a candidate's values, and where the keypoints do.
    pub(super) fn offsets(&self) -> (usize, usize) {
        let classes = if self.level.anchors.is_empty() { 4 } else { 5 };
        (classes, classes + self.level.classes)
    }

    /// The likeliest class of a candidate, and its score.
    pub(super) fn best_class(&self, index: usize) -> (usize, f32) {
        let (raw, (classes, keypoints)) = (self.raw(index), self.offsets());
        let first_best = |best: (usize, f32), (class, &logit): (usize, &f32)| {
            if logit > best.1 { (class, logit) } else { best }
        };
        let (class, logit) =
            raw[classes..keypoints].iter().enumerate().fold((0, f32::NEG_INFINITY), first_best);
        (class, raw[4..classes].iter().fold(sigmoid(logit), |score, &objectness| score * sigmoid(objectness)))
    }

    /// Writes a row of [`super::Yolo::forward`].
    pub(super) fn decode(&self, index: usize, row: &mut [f32]) {
        let (raw, stride, (_, keypoints)) = (self.raw(index), self.level.stride, self.offsets());
        let cell = [index % self.cells % self.columns, index % self.cells / self.columns].map(|at| at as f32);
        let anchor = self.level.anchors.get(index / self.cells);
        for axis in 0..2 {
            let (near, far) = (raw[axis], raw[axis + 2]);
            (row[axis], row[axis + 2]) = match anchor {
                Some(size) => (
                    (cell[axis] + 2.0 * sigmoid(near) - 0.5) * stride,
                    (2.0 * sigmoid(far)).powi(2) * size[axis],
                ),
                None => ((cell[axis] + 0.5 + (far - near) / 2.0) * stride, (near + far) * stride),
            };
        }
        row[4..keypoints].iter_mut().zip(&raw[4..]).for_each(|(score, &logit)| *score = sigmoid(logit));
        let shift = if anchor.is_some() { 0.5 } else { 0.0 };
        for (point, raw) in row[keypoints..].chunks_exact_mut(3).zip(raw[keypoints..].chunks_exact(3)) {
            let along = |axis: usize| (cell[axis] + 2.0 * raw[axis] - shift) * stride;
            point.copy_from_slice(&[along(0), along(1), sigmoid(raw[2])]);
        }
    }
}
