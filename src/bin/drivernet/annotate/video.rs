//! Moments as H.264 that a browser plays, one frame a tick.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rusty_h264_common::YuvFrame;
use rusty_h264_encoder::{Encoder, EncoderConfig};

use super::Moment;
use super::canvas::Canvas;
use super::drawing::Colour;
use super::mp4::Mp4;
use super::sheet::Layout;

/// A player can seek to every second second.
const KEY_FRAME_TICKS: u32 = 20;

pub struct Video {
    path: PathBuf,
    file: Mp4,
    /// The first moment settles the size.
    started: Option<(Layout, Encoder)>,
}

impl Video {
    pub fn new(path: PathBuf) -> Result<Self> {
        let file = Mp4::beside(&path).with_context(|| path.display().to_string())?;
        Ok(Self { path, file, started: None })
    }

    /// The caption is written under the verdict, if the first moment had one.
    pub fn add(&mut self, moment: &Moment, caption: &str) -> Result<()> {
        let (layout, encoder) = match &mut self.started {
            Some(started) => started,
            none => {
                let layout = Layout::of(moment, caption);
                let (width, height) = layout.size();
                // With no look-ahead, each frame comes out as it goes in.
                let config = EncoderConfig {
                    gop_size: KEY_FRAME_TICKS,
                    framerate: 10.0,
                    ..EncoderConfig::baseline(width, height)
                };
                none.insert((layout, Encoder::new(config)?))
            }
        };
        let coded = encoder.try_encode(&yuv(&layout.draw(moment, caption)?))?;
        self.file.add(&coded).with_context(|| self.path.display().to_string())
    }

    /// With no frames, it writes nothing.
    pub fn finish(self) -> Result<()> {
        self.started.map_or(Ok(()), |(layout, _)| self.file.save(&self.path, layout.size()))
    }
}

/// BT.709 with limited range, as the file declares.
fn yuv(Canvas { width, height, pixels }: &Canvas) -> YuvFrame {
    let mix = |[red, green, blue]: Colour, [r, g, b]: [i32; 3]| {
        r * i32::from(red) + g * i32::from(green) + b * i32::from(blue)
    };
    let chroma = |weights: [i32; 3]| {
        let mut plane = Vec::with_capacity(pixels.len() / 4);
        for (upper, lower) in pixels.chunks_exact(2 * width).map(|rows| rows.split_at(*width)) {
            plane.extend(upper.as_chunks().0.iter().zip(lower.as_chunks().0).map(|(&[a, b], &[c, d])| {
                (128 + ((mix(a, weights) + mix(b, weights) + mix(c, weights) + mix(d, weights) + 512) >> 10))
                    as u8
            }));
        }
        plane
    };
    YuvFrame {
        width: *width,
        height: *height,
        y: pixels.iter().map(|&pixel| (16 + ((mix(pixel, [47, 157, 16]) + 128) >> 8)) as u8).collect(),
        u: chroma([-26, -86, 112]),
        v: chroma([112, -102, -10]),
    }
}
