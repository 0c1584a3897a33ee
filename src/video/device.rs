//! A camera on Linux, through V4L2.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use linuxvideo::format::{Format, PixFormat};
use linuxvideo::stream::ReadStream;
use linuxvideo::{BufType, CapabilityFlags, Device};

use super::codec::{RawFormat, decode_jpeg};
use super::{DecodedFrame, Select, Shots};
use crate::{Error, Result};

/// How often a camera that has gone is looked for.
const RETRY: Duration = Duration::from_millis(250);
/// The major number that Linux gives to video devices.
const MAJOR: u64 = 81;

pub(super) fn is_camera(metadata: &std::fs::Metadata) -> bool {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    metadata.file_type().is_char_device() && metadata.rdev() >> 8 & 0xFFF == MAJOR
}

type Decode = Box<dyn FnMut(&[u8]) -> Result<DecodedFrame> + Send>;

/// A camera that is sending frames.
pub(super) struct Capture {
    stream: ReadStream,
    decode: Decode,
    /// What it calls itself.
    name: String,
}

fn decoder(format: &PixFormat) -> Option<Decode> {
    let (code, size) =
        (format.pixel_format().as_fourcc(), (format.width() as usize, format.height() as usize));
    if matches!(&code, b"MJPG" | b"JPEG") {
        return Some(Box::new(decode_jpeg));
    }
    let mut raw = RawFormat::named(code, size, Some(format.bytes_per_line() as usize))?.decoder();
    Some(Box::new(move |bytes| raw.frame(bytes)))
}

impl Capture {
    /// Keeps the size that the camera is set to, and its pixel format too if that can be read.
    pub(super) fn open(path: &Path) -> Result<Self> {
        let device = Device::open(path)?;
        let capabilities = device.capabilities()?;
        let name = capabilities.card().to_owned();
        let captures = capabilities
            .device_capabilities()
            .contains(CapabilityFlags::VIDEO_CAPTURE | CapabilityFlags::STREAMING);
        let Some(Format::VideoCapture(set)) =
            captures.then(|| device.format(BufType::VIDEO_CAPTURE)).transpose()?
        else {
            let found = format!("a part of {name:?} that sends no pictures, or sends them in several planes");
            return Err(Error::WrongKind { expected: "a camera", found });
        };
        let offered: Vec<_> = device
            .formats(BufType::VIDEO_CAPTURE)
            .map_while(std::io::Result::ok)
            .map(|own| own.pixel_format())
            .collect();
        let choices = [set.pixel_format()].into_iter().chain(offered.iter().copied());
        let chosen = choices
            .map(|code| PixFormat::new(set.width(), set.height(), code))
            .find(|own| decoder(own).is_some());
        let unknown =
            || Error::Invalid(format!("none of the pixel formats of {name:?} is built in: {offered:?}"));
        let capture = device.video_capture(chosen.ok_or_else(unknown)?)?;
        let decode = decoder(capture.format()).ok_or_else(unknown)?;
        Ok(Self { stream: capture.into_stream()?, decode, name })
    }

    /// Frames for ever, timed as they arrive. When the camera goes that is an error, and the next
    /// frame is the first after it has come back.
    pub(super) fn shots(self, path: PathBuf, mut select: Select) -> Shots {
        let (name, mut start, mut capture) = (self.name.clone(), None, Some(self));
        let mut next = move || {
            let mut notices = Vec::new();
            loop {
                let Some(Self { stream, decode, .. }) = &mut capture else {
                    std::thread::sleep(RETRY);
                    // Another camera may have been given its number.
                    capture = Self::open(&path).ok().filter(|found| found.name == name);
                    notices = vec!["the camera is back".into()];
                    continue;
                };
                let frame = stream.dequeue(|buffer| {
                    let time = start.get_or_insert_with(Instant::now).elapsed();
                    // Cameras garble a frame now and then. If they all are, the camera counts as stalled.
                    let frame = (!buffer.is_error() && select(time)).then(|| decode(&buffer).ok());
                    Ok(frame.flatten().map(|frame| frame.at(time)))
                });
                match frame {
                    Ok(Some(mut frame)) => {
                        frame.notices = notices;
                        return Ok(frame);
                    }
                    Ok(None) => {}
                    Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
                    Err(error) => {
                        capture = None;
                        return Err(Error::CameraLost(error));
                    }
                }
            }
        };
        Box::new(std::iter::from_fn(move || Some(next())))
    }
}
