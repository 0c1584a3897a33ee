//! Single pictures, folders of numbered ones, and animations.

mod animation;
mod folder;

use std::io::{Cursor, ErrorKind};
use std::path::Path;

use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};

pub(super) use self::animation::{is_animated, play_animation};
pub(super) use self::folder::Folder;
use super::DecodedFrame;
use super::codec::{JPEG_START, ScanEnd, jpeg_size};
use super::depth::UsedBits;
use super::input::Input;
use crate::error::in_file;
use crate::frame::{Colours, Picture, PixelFormat, check_size};
use crate::{Error, Result, file};

const MAX_BYTES: u64 = 1 << 30;
/// No camera's frame of Motion JPEG is larger.
const MAX_FRAME_BYTES: usize = 1 << 24;
/// The most that lies between two frames, such as padding or the headers of a web camera's stream.
const MAX_BETWEEN_FRAMES: usize = 1 << 16;

/// Reads a JPEG, PNG, WebP, BMP or GIF, turned as its EXIF data says.
pub fn open_picture(path: impl AsRef<Path>) -> Result<Picture> {
    in_file(path.as_ref(), || Ok(decode(path.as_ref(), &mut UsedBits::default())?.frame()?.to_picture()))
}

pub(super) fn decode(path: &Path, used_bits: &mut UsedBits) -> Result<DecodedFrame> {
    let bytes = file::read(path, MAX_BYTES)?;
    let format = image::guess_format(&bytes).ok().filter(ImageFormat::reading_enabled);
    let format = format.ok_or_else(|| file::wrong_kind("a JPEG, PNG, WebP, BMP or GIF picture", &bytes))?;
    // The JPEG decoder paints what is missing grey, and says nothing.
    if format == ImageFormat::Jpeg && ScanEnd::default().find(&bytes).is_none() {
        return Err(Error::Truncated("it ends inside the picture".into()));
    }
    let mut decoder =
        ImageReader::with_format(Cursor::new(&bytes), format).into_decoder().map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    let orientation = decoder.orientation().map_err(explain)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(explain)?;
    image.apply_orientation(orientation);
    Ok(frame_of(image, used_bits))
}

/// Whether a JPEG is followed by another of its size, and so is the first frame of a video.
pub(super) fn is_motion_jpeg(input: &mut Input) -> Result<bool> {
    let bytes = input.peek(MAX_FRAME_BYTES)?;
    let second = || {
        let rest = &bytes[ScanEnd::default().find(bytes)?..];
        let start = memchr::memmem::find(&rest[..rest.len().min(MAX_BETWEEN_FRAMES)], &JPEG_START)?;
        jpeg_size(&rest[start..])
    };
    Ok(jpeg_size(bytes).is_some_and(|size| second() == Some(size)))
}

fn frame_of(image: DynamicImage, used_bits: &mut UsedBits) -> DecodedFrame {
    let (size, channels) =
        ((image.width() as usize, image.height() as usize), usize::from(image.color().channel_count()));
    let pixels = match image.as_flat_samples_u16() {
        // Grey is repeated, and alpha is left out.
        Some(deep) => used_bits.narrow(
            deep.samples
                .chunks(channels)
                .flat_map(|pixel| if channels < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] }),
        ),
        None => image.into_rgb8().into_raw(),
    };
    DecodedFrame::new(pixels, PixelFormat::Rgb, size, Colours::default())
}

fn explain(error: ImageError) -> Error {
    let text = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
    match error {
        ImageError::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            Error::Truncated("it ends inside the picture".into())
        }
        ImageError::Unsupported(_) => Error::Unsupported(text),
        _ => Error::Damaged(text),
    }
}
