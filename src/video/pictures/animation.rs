//! Animated GIF, PNG and WebP.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, Frames, ImageDecoder, ImageFormat, ImageReader, Limits};

use super::{explain, frame_of};
use crate::Result;
use crate::frame::check_size;
use crate::video::depth::UsedBits;
use crate::video::{Select, Shots, check_length};

/// Players show a frame with no delay for this long.
const USUAL_DELAY: Duration = Duration::from_millis(100);

fn checked<D: ImageDecoder>(decoder: image::ImageResult<D>) -> Result<D> {
    let mut decoder = decoder.map_err(explain)?;
    let (width, height) = decoder.dimensions();
    check_size(width as usize, height as usize)?;
    decoder.set_limits(Limits::default()).map_err(explain)?;
    Ok(decoder)
}

/// `None` for a picture that has no frames of an animation.
fn frames(path: &Path) -> Result<Option<Frames<'static>>> {
    let reader = ImageReader::new(BufReader::new(File::open(path)?)).with_guessed_format()?;
    Ok(match (reader.format(), reader.into_inner()) {
        (Some(ImageFormat::Gif), file) => Some(checked(GifDecoder::new(file))?.into_frames()),
        (Some(ImageFormat::WebP), file) => Some(checked(WebPDecoder::new(file))?)
            .filter(WebPDecoder::has_animation)
            .map(WebPDecoder::into_frames),
        (Some(ImageFormat::Png), file) => match checked(PngDecoder::with_limits(file, Limits::default()))? {
            png if png.is_apng().map_err(explain)? => Some(png.apng().map_err(explain)?.into_frames()),
            _ => None,
        },
        _ => None,
    })
}

/// Whether a picture has more than one frame.
pub(in crate::video) fn is_animated(path: &Path) -> Result<bool> {
    let Some(mut frames) = frames(path)? else { return Ok(false) };
    frames.next().transpose().map_err(explain)?;
    Ok(frames.next().is_some())
}

/// Each frame is drawn over those before it, so nothing follows a fault.
pub(in crate::video) fn play_animation(path: &Path, mut select: Select) -> Shots {
    let (mut frames, mut next) = (Some(frames(path)), Duration::ZERO);
    let mut next_wanted = move || {
        let Some(mut rest) = frames.take().transpose()?.flatten() else { return Ok(None) };
        while let Some(frame) = rest.next() {
            let (frame, time) = (frame.map_err(explain)?, next);
            check_length(time)?;
            next +=
                Some(Duration::from(frame.delay())).filter(|delay| !delay.is_zero()).unwrap_or(USUAL_DELAY);
            if select(time) {
                frames = Some(Ok(Some(rest)));
                return Ok(Some(frame_of(frame.into_buffer().into(), &mut UsedBits::default()).at(time)));
            }
        }
        Ok(None)
    };
    Box::new(std::iter::from_fn(move || next_wanted().transpose()))
}
