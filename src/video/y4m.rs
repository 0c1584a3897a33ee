//! YUV4MPEG2: the uncompressed video that ffmpeg and GStreamer can pipe any camera into.

use std::time::Duration;

use super::codec::ratio;
use super::depth::{UsedBits, samples, to_8_bits};
use super::input::Input;
use super::plane::Plane;
use super::{DecodedFrame, Select, Shots, check_length};
use crate::frame::{ColourRange, Colours, PixelFormat, check_size};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"YUV4MPEG2";
const FRAME: &[u8] = b"FRAME\n";
const MAX_LINE: usize = 1024;

pub(super) struct Stream {
    input: Input,
    size: (usize, usize),
    /// The pixels across and down that share a U and a V; `None` for grey.
    sampling: Option<(usize, usize)>,
    bits: u32,
    colours: Colours,
    pixel_aspect: Option<f64>,
    /// So many frames in so many seconds.
    rate: (u64, u64),
    /// Where the first frame starts.
    start: u64,
    index: u64,
    used_bits: UsedBits,
}

/// Consumes a line. `None` if the input ends first, or the line is too long to be a header.
fn line(input: &mut Input) -> Result<Option<Vec<u8>>> {
    for len in 1..=MAX_LINE {
        if input.peek(len)?.get(len - 1) == Some(&b'\n') {
            return Ok(Some(input.take(len)?[..len - 1].to_vec()));
        }
    }
    Ok(None)
}

/// The sampling and the depth that a name such as `420p10` or `mono16` stands for.
fn layout(name: &str) -> Option<(Option<(usize, usize)>, u32)> {
    let kinds = [
        ("mono", None),
        ("420", Some((2, 2))),
        ("422", Some((2, 1))),
        ("444", Some((1, 1))),
        ("411", Some((4, 1))),
    ];
    let (rest, sampling) =
        kinds.into_iter().find_map(|(kind, sampling)| Some((name.strip_prefix(kind)?, sampling)))?;
    match rest {
        "" | "jpeg" | "mpeg2" | "paldv" => Some((sampling, 8)),
        _ => Some((
            sampling,
            rest.trim_start_matches('p').parse().ok().filter(|bits| (8..=16).contains(bits))?,
        )),
    }
}

impl Stream {
    pub(super) fn open(mut input: Input) -> Result<Self> {
        let start = input.peek(MAGIC.len())?;
        if !MAGIC.starts_with(start) {
            return Err(crate::file::wrong_kind("Y4M, which is what a pipe must carry", input.peek(512)?));
        }
        let header =
            line(&mut input)?.ok_or_else(|| Error::Truncated("it ends before its Y4M header does".into()))?;
        let header = String::from_utf8_lossy(&header[MAGIC.len()..]);
        let setting = |key: &str| header.split_whitespace().find_map(|setting| setting.strip_prefix(key));
        let number = |text: &str| text.parse::<u32>().ok().map(u64::from);
        let pair =
            |key| setting(key)?.split_once(':').and_then(|(over, under)| number(over).zip(number(under)));

        let size = setting("W").and_then(number).zip(setting("H").and_then(number));
        let (width, height) = size.ok_or_else(|| Error::damaged("its Y4M header gives no size"))?;
        check_size(width as usize, height as usize)?;
        let rate = pair("F").filter(|&(frames, seconds)| frames > 0 && seconds > 0);
        let rate = rate.ok_or_else(|| {
            Error::Damaged(format!("its frame rate is {}", setting("F").unwrap_or("missing")))
        })?;
        let name = setting("C").unwrap_or("420");
        let (sampling, bits) = layout(name)
            .ok_or_else(|| Error::Unsupported(format!("its pixel format, {name:?}, is not built in")))?;
        let range =
            if setting("XCOLORRANGE=") == Some("FULL") { ColourRange::Full } else { ColourRange::Limited };
        Ok(Self {
            start: input.position(),
            input,
            size: (width as usize, height as usize),
            sampling,
            bits,
            colours: Colours { range, ..Colours::default() },
            pixel_aspect: pair("A").and_then(|(width, height)| ratio(width, height)),
            rate,
            index: 0,
            used_bits: UsedBits::default(),
        })
    }

    fn frame_len(&self) -> usize {
        let (width, height) = self.size;
        let chroma =
            self.sampling.map_or(0, |(across, down)| 2 * width.div_ceil(across) * height.div_ceil(down));
        (width * height + chroma) * self.bits.div_ceil(8) as usize
    }

    fn frames_before(&self, position: u64) -> u64 {
        (position - self.start) / (FRAME.len() + self.frame_len()) as u64
    }

    fn time(&self, frame: u64) -> Duration {
        Duration::try_from_secs_f64(frame as f64 * self.rate.1 as f64 / self.rate.0 as f64)
            .unwrap_or(Duration::MAX)
    }

    /// `None` for a pipe.
    pub(super) fn last_time(&self) -> Option<Duration> {
        self.input.len().map(|len| self.time(self.frames_before(len).saturating_sub(1)))
    }

    fn picture(&mut self) -> Result<DecodedFrame> {
        let bytes = self.input.take(self.frame_len())?;
        let narrowed = match (self.bits, self.sampling) {
            (8, _) => None,
            (16, None) => Some(self.used_bits.narrow(samples(bytes))),
            (bits, _) => Some(to_8_bits(samples(bytes), bits).collect()),
        };
        let bytes = narrowed.as_deref().unwrap_or(bytes);
        let frame = match self.sampling {
            Some(sampling) => {
                let [y, u, v] = Plane::yuv(bytes, self.size, sampling);
                let [u, v] = [u, v].map(|plane| plane.thinned((2 / sampling.0).max(1), 2 / sampling.1));
                DecodedFrame::from_planes(&[y, u, v], PixelFormat::I420, self.colours)
            }
            None => DecodedFrame::new(bytes.to_vec(), PixelFormat::Grey, self.size, self.colours),
        };
        frame.squared(self.pixel_aspect)
    }

    /// `Ok(None)` at the end.
    fn next_wanted(&mut self, select: &mut Select) -> Result<Option<DecodedFrame>> {
        while !self.input.peek(1)?.is_empty() || self.index == 0 {
            let time = self.time(self.index);
            // A camera may run for ever, but a file's length is checked.
            self.input.len().map_or(Ok(()), |_| check_length(time))?;
            let cut = |error| match error {
                Error::Truncated(_) => Error::Truncated(format!("it ends inside the frame at {time:.2?}")),
                other => other,
            };
            if self.input.take(FRAME.len() - 1).map_err(cut)? != &FRAME[..5]
                || line(&mut self.input)?.is_none()
            {
                self.input.find(FRAME.len(), |bytes| bytes == FRAME)?;
                self.index = self.frames_before(self.input.position()).max(self.index + 1);
                return Err(Error::Damaged(format!(
                    "there is no frame where the one at {time:.2?} should be"
                )));
            }
            self.index += 1;
            if select(time) {
                return self.picture().map(|frame| Some(frame.at(time))).map_err(cut);
            }
            self.input.skip(self.frame_len() as u64).map_err(cut)?;
        }
        Ok(None)
    }

    pub(super) fn shots(mut self, mut select: Select) -> Shots {
        Box::new(std::iter::from_fn(move || self.next_wanted(&mut select).transpose()))
    }
}
