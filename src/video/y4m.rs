//! YUV4MPEG2: the uncompressed video that ffmpeg and GStreamer can pipe any camera into.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::decoded::to_8_bits;
use super::{DecodedFrame, Select, Shots, check_length};
use crate::frame::{ColourRange, Colours, MAX_PIXELS, PixelFormat, check_size};
use crate::{Error, Result};

pub(super) const MAGIC: &[u8] = b"YUV4MPEG2";

/// Counts bytes, since the decoder reports the end of the stream and of half a frame alike.
struct Counted {
    reader: Box<dyn Read + Send>,
    bytes: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.bytes.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}

pub(super) struct Stream {
    decoder: y4m::Decoder<Counted>,
    bytes: Arc<AtomicU64>,
    /// `None` for a pipe.
    frames: Option<u64>,
}

impl Stream {
    pub(super) fn open(reader: Box<dyn Read + Send>, file_len: Option<u64>) -> Result<Self> {
        let bytes = Arc::new(AtomicU64::new(0));
        let limits = y4m::Limits { bytes: 6 * MAX_PIXELS };
        let decoder = y4m::Decoder::new_with_limits(Counted { reader, bytes: bytes.clone() }, limits)
            .map_err(|error| match error {
                y4m::Error::EOF => Error::Truncated("it ends before its Y4M header does".into()),
                y4m::Error::OutOfMemory => {
                    Error::Invalid(format!("its frames are over the limit of {MAX_PIXELS} pixels"))
                }
                y4m::Error::UnknownColorspace => {
                    Error::Unsupported("its pixel format is not supported".into())
                }
                other => Error::Damaged(format!("its Y4M header cannot be read ({other})")),
            })?;
        let (width, height, rate) = (decoder.get_width(), decoder.get_height(), decoder.get_framerate());
        check_size(width, height)?;
        if rate.num == 0 || rate.den == 0 {
            return Err(Error::Damaged(format!("its frame rate is {rate}")));
        }
        let mut stream = Self { decoder, bytes, frames: None };
        let chroma = stream
            .chroma_steps()
            .map_or(0, |[across, down]| 2 * width.div_ceil(across) * height.div_ceil(down));
        let frame_len =
            (b"FRAME\n".len() + (width * height + chroma) * stream.decoder.get_bytes_per_sample()) as u64;
        stream.frames =
            file_len.map(|len| len.saturating_sub(stream.bytes.load(Ordering::Relaxed)) / frame_len);
        Ok(stream)
    }

    /// The pixels across and down that share a U and a V; `None` for grey.
    fn chroma_steps(&self) -> Option<[usize; 2]> {
        use y4m::Colorspace::{C422, C422p10, C422p12, C444, C444p10, C444p12, Cmono, Cmono12};
        match self.decoder.get_colorspace() {
            Cmono | Cmono12 => None,
            C444 | C444p10 | C444p12 => Some([1, 1]),
            C422 | C422p10 | C422p12 => Some([2, 1]),
            _ => Some([2, 2]),
        }
    }

    fn time(&self, frame: u64) -> Duration {
        let rate = self.decoder.get_framerate();
        Duration::try_from_secs_f64(frame as f64 * rate.den as f64 / rate.num as f64).unwrap_or(Duration::MAX)
    }

    pub(super) fn last_time(&self) -> Option<Duration> {
        self.frames.map(|frames| self.time(frames.saturating_sub(1)))
    }

    /// `Ok(None)` at the end.
    fn next_wanted(&mut self, index: &mut u64, select: &mut Select) -> Result<Option<DecodedFrame>> {
        let (size, depth, steps) = (
            (self.decoder.get_width(), self.decoder.get_height()),
            self.decoder.get_bit_depth(),
            self.chroma_steps(),
        );
        let full_range = self
            .decoder
            .get_raw_params()
            .split(|&byte| byte == b' ')
            .any(|setting| setting == b"XCOLORRANGE=FULL");
        let colours = Colours {
            range: if full_range { ColourRange::Full } else { ColourRange::Limited },
            ..Colours::default()
        };
        loop {
            let (time, before) = (self.time(*index), self.bytes.load(Ordering::Relaxed));
            let frame = match self.decoder.read_frame() {
                Ok(frame) => frame,
                Err(y4m::Error::EOF) if self.bytes.load(Ordering::Relaxed) == before && *index > 0 => {
                    return Ok(None);
                }
                Err(y4m::Error::EOF) => {
                    return Err(Error::Truncated(format!("it ends inside the frame at {time:.2?}")));
                }
                Err(y4m::Error::IoError(error)) => return Err(error.into()),
                Err(_) => {
                    return Err(Error::Damaged(format!(
                        "there is no frame where the one at {time:.2?} should be"
                    )));
                }
            };
            *index += 1;
            // A camera may run for ever, but a file's length is checked.
            self.frames.map_or(Ok(()), |_| check_length(time))?;
            if !select(time) {
                continue;
            }
            let mut pixels = to_8_bits(frame.get_y_plane(), depth);
            let Some([across, down]) = steps else {
                return Ok(Some(DecodedFrame::new(pixels, PixelFormat::Grey, size, colours).at(time)));
            };
            for plane in [frame.get_u_plane(), frame.get_v_plane()] {
                let plane = to_8_bits(plane, depth);
                pixels.extend(
                    plane
                        .chunks(size.0.div_ceil(across))
                        .step_by(2 / down)
                        .flat_map(|row| row.iter().step_by(2 / across)),
                );
            }
            return Ok(Some(DecodedFrame::new(pixels, PixelFormat::I420, size, colours).at(time)));
        }
    }

    pub(super) fn shots(mut self, mut select: Select) -> Shots {
        let mut index = 0;
        Box::new(std::iter::from_fn(move || self.next_wanted(&mut index, &mut select).transpose()))
    }
}
