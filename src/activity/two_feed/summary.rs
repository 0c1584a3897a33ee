//! What a frozen encoder makes of a clip: what is where, and how much that moves.

use candle_core::Tensor;

use super::Feed;
use crate::Result;
use crate::activity::Stage;
use crate::encoder::{ResNet3d, ResNet3dConfig, SIDE};
use crate::nn::download;

/// Each map is pooled to at most this many cells a side. The cameras are fixed, so places mean something.
const CELLS: usize = 7;

/// An encoder's steps are ticks.
pub(crate) const RATE: f64 = 10.0;

/// Those whose summaries a stage reads. With few examples, the head alone leaves detection unsure.
pub(crate) fn feeds(stage: Stage) -> &'static [Feed] {
    if stage == Stage::Detection { &Feed::ALL } else { &[Feed::Hands] }
}

/// The length of a summary.
pub(crate) fn width(config: &ResNet3dConfig) -> usize {
    let (mut side, mut width, mut last) = (SIDE / if config.stem_pool { 4 } else { 2 }, 0, 0);
    for stage in &config.stages {
        side = side.div_ceil(stage.stride);
        last = side.min(CELLS).pow(2) * stage.channels;
        width += 2 * last;
    }
    width + last
}

/// From `(B, T, 112, 112, 3)` to `(B, width)`: each stage's deviation and mean change over time,
/// and then the last stage's mean.
pub(crate) fn of(encoder: &ResNet3d, clips: &Tensor) -> Result<Tensor> {
    let (maps, mut summaries) = (encoder.stage_maps(clips)?, vec![Vec::new(); clips.dim(0)?]);
    for (index, (map, values)) in maps.iter().zip(download(&maps)?).enumerate() {
        let (_, frames, height, width, channels) = map.dims5()?;
        let frame = height * width * channels;
        for (summary, clip) in summaries.iter_mut().zip(values.chunks(frames * frame)) {
            let kept = over_time(clip, frame).into_iter().take(if index + 1 == maps.len() { 3 } else { 2 });
            // The root keeps the largest movements from drowning the rest.
            summary.extend(kept.flat_map(|map| pooled(&map, [height, width, channels])).map(f32::sqrt));
        }
    }
    Ok(Tensor::from_vec(summaries.concat(), (summaries.len(), ()), clips.device())?)
}

/// Each value's deviation, mean change from frame to frame, and mean, over frames of `len` values.
fn over_time(clip: &[f32], len: usize) -> [Vec<f32>; 3] {
    let count = (clip.len() / len) as f32;
    let steps = (count - 1.0).max(1.0);
    let [mut deviations, mut changes, mut means] = [(); 3].map(|()| vec![0.0; len]);
    for frame in clip.chunks(len) {
        means.iter_mut().zip(frame).for_each(|(mean, value)| *mean += value / count);
    }
    for frame in clip.chunks(len) {
        for ((variance, mean), value) in deviations.iter_mut().zip(&means).zip(frame) {
            *variance += (value - mean).powi(2) / steps;
        }
    }
    for (before, after) in clip.chunks(len).zip(clip.chunks(len).skip(1)) {
        for ((change, before), after) in changes.iter_mut().zip(before).zip(after) {
            *change += (after - before).abs() / steps;
        }
    }
    deviations.iter_mut().for_each(|variance: &mut f32| *variance = variance.sqrt());
    [deviations, changes, means]
}

/// The mean of each cell of a map, for each channel.
fn pooled(map: &[f32], [height, width, channels]: [usize; 3]) -> Vec<f32> {
    let [rows, columns] = [height, width].map(|side| side.min(CELLS));
    let (mut sums, mut counts) = (vec![0.0; rows * columns * channels], vec![0.0; rows * columns]);
    for (index, pixel) in map.chunks(channels).enumerate() {
        let cell = index / width * rows / height * columns + index % width * columns / width;
        sums[cell * channels..].iter_mut().zip(pixel).for_each(|(sum, value)| *sum += value);
        counts[cell] += 1.0;
    }
    sums.iter().enumerate().map(|(index, sum)| sum / counts[index / channels]).collect()
}

#[cfg(test)]
mod tests {
    use candle_core::{Device, Result};

    use super::*;
    use crate::checkpoint::Tensors;
    use crate::kernels::testing::{assert_close, noise};
    use crate::nn::Loader;

    #[test]
    fn a_summary_equals_one_composed_of_plain_ops() -> Result<()> {
        let (config, none) = (ResNet3dConfig::r3d_18(0).narrowed(2).as_encoder(), Tensors::new());
        let loader = Loader::new(&none, &Device::Cpu).or_random(0);
        let encoder = loader.build(|params| ResNet3d::load(params, &config)).unwrap();
        let clips = noise((2, 3, SIDE, SIDE, 3), 1);
        let (maps, mut parts) = (encoder.stage_maps(&clips).unwrap(), Vec::new());
        for map in &maps {
            parts.extend([
                map.var(1)?.sqrt()?,
                (map.narrow(1, 1, 2)? - map.narrow(1, 0, 2)?)?.abs()?.mean(1)?,
            ]);
        }
        parts.push(maps[2].mean(1)?);
        for part in &mut parts {
            let cells = part.permute((0, 3, 1, 2))?.contiguous()?.avg_pool2d(part.dim(1)? / CELLS)?;
            *part = cells.permute((0, 2, 3, 1))?.flatten_from(1)?.sqrt()?;
        }
        let summary = of(&encoder, &clips).unwrap();
        assert_eq!(summary.dims(), [2, width(&config)]);
        assert_close(&summary, &Tensor::cat(&parts, 1)?, 1e-4);
        Ok(())
    }
}
