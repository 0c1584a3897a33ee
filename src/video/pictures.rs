//! Single pictures, folders of numbered ones, and GIFs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Cursor, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use image::codecs::gif::GifDecoder;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::{DecodedFrame, Select, Shots, check_length};
use crate::error::in_file;
use crate::frame::{Colours, Picture, PixelFormat, check_size};
use crate::{Error, Result, file};

const MAX_BYTES: u64 = 1 << 30;

/// Reads a JPEG, PNG, WebP, BMP or GIF, turned as its EXIF data says.
pub fn open_picture(path: impl AsRef<Path>) -> Result<Picture> {
    in_file(path.as_ref(), || Ok(decode(path.as_ref())?.frame()?.to_picture()))
}

pub(super) fn decode(path: &Path) -> Result<DecodedFrame> {
    let bytes = file::read(path, MAX_BYTES)?;
    let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or_else(|| file::wrong_kind("a JPEG, PNG, WebP, BMP or GIF picture", &bytes))?;
    // The JPEG decoder paints what is missing grey, and says nothing.
    if format == ImageFormat::Jpeg && !reaches_its_end(&bytes) {
        return Err(Error::Truncated("it ends inside the picture".into()));
    }
    let mut decoder =
        ImageReader::with_format(Cursor::new(&bytes), format).into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    let orientation = decoder.orientation().map_err(explain)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    image.apply_orientation(orientation);
    Ok(shot(image))
}

/// Whether a JPEG has its end marker. Its header is stepped over, as a thumbnail there has one too.
fn reaches_its_end(jpeg: &[u8]) -> bool {
    let mut rest = jpeg.get(2..).unwrap_or_default();
    while let [0xFF, marker, high, low, ..] = *rest {
        if marker == 0xDA || marker == 0xFF {
            break;
        }
        rest = rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    rest.windows(2).any(|pair| pair == [0xFF, 0xD9])
}

fn shot(image: DynamicImage) -> DecodedFrame {
    let size = (image.width() as usize, image.height() as usize);
    DecodedFrame::new(image.into_rgb8().into_raw(), PixelFormat::Rgb, size, Colours::default())
}

fn explain(error: ImageError) -> Error {
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Error::Truncated("it ends inside the picture".into())
        }
        other => Error::damaged(other.to_string().split_whitespace().collect::<Vec<_>>().join(" ")),
    }
}

/// Pictures whose names end in their frame number. A gap in the numbers is a gap in time.
pub(super) struct Folder(Vec<(Duration, PathBuf)>);

impl Folder {
    pub(super) fn open(path: &Path, rate: f64) -> Result<Self> {
        let mut numbered = BTreeMap::new();
        for entry in path.read_dir()? {
            let path = entry?.path();
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            if name.starts_with('.')
                || !ImageFormat::from_path(&path).is_ok_and(|format| format.reading_enabled())
            {
                continue;
            }
            let digits =
                name.rsplit(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty());
            let number: u64 = digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| {
                Error::Invalid(format!("the picture {name:?} has no frame number in its name"))
            })?;
            if let Some(other) = numbered.insert(number, path) {
                return Err(Error::Invalid(format!(
                    "{name:?} and {:?} both have the frame number {number}",
                    other.file_name().unwrap_or_default()
                )));
            }
        }
        let first = *numbered.keys().next().ok_or_else(|| Error::WrongKind {
            expected: "a folder of numbered pictures",
            found: "a folder with no pictures".into(),
        })?;
        let timed = numbered.into_iter().map(|(number, path)| {
            let time = Duration::try_from_secs_f64((number - first) as f64 / rate);
            Ok((
                time.map_err(|_| {
                    Error::Invalid(format!("frame {number} has no time at {rate} frames a second"))
                })?,
                path,
            ))
        });
        timed.collect::<Result<_>>().map(Self)
    }

    pub(super) fn last_time(&self) -> Duration {
        self.0.last().map_or(Duration::ZERO, |&(time, _)| time)
    }

    pub(super) fn shots(self, mut select: Select) -> Shots {
        let wanted = self.0.into_iter().filter(move |&(time, _)| select(time));
        Box::new(wanted.map(|(time, path)| {
            in_file(Path::new(path.file_name().unwrap_or_default()), || Ok(decode(&path)?.at(time)))
        }))
    }
}

fn gif_frames(path: &Path) -> Result<image::Frames<'static>> {
    let mut decoder = GifDecoder::new(BufReader::new(File::open(path)?)).map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    decoder.set_limits(image::Limits::default()).map_err(explain)?;
    Ok(decoder.into_frames())
}

/// The picture of a GIF that is not animated.
pub(super) fn lone_gif_frame(path: &Path) -> Result<Option<DecodedFrame>> {
    let mut frames = gif_frames(path)?;
    let first = frames.next().ok_or_else(|| Error::damaged("it has no picture"))?.map_err(explain)?;
    Ok(frames.next().is_none().then(|| shot(first.into_buffer().into())))
}

pub(super) fn gif_shots(path: &Path, mut select: Select) -> Shots {
    let frames = match gif_frames(path) {
        Ok(frames) => frames,
        Err(error) => return Box::new(std::iter::once(Err(error))),
    };
    let mut next = Duration::ZERO;
    let timed = move |frame: image::ImageResult<image::Frame>| {
        let (frame, time) = (frame.map_err(explain)?, next);
        check_length(time)?;
        // Players show a frame with no delay for a tenth of a second.
        next += Some(Duration::from(frame.delay()))
            .filter(|delay| !delay.is_zero())
            .unwrap_or(Duration::from_millis(100));
        Ok(select(time).then(|| shot(frame.into_buffer().into()).at(time)))
    };
    Box::new(frames.map(timed).filter_map(Result::transpose))
}
