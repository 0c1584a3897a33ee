//! Writing a stream of frozen video features for a route.

use std::collections::VecDeque;
use std::io::Write;
use std::path::PathBuf;

use candle_core::Tensor;

use super::channels::FILES;
use super::footage::Footage;
use super::samples::steps;
use super::window::STREAM_RATE;
use super::{Report, Route, RouteFile, Sources, Video, VideoEncoder};
use crate::{Error, Result, write_atomically};

/// A stream that is made from videos: a row every half second, with each video's features.
#[derive(Debug)]
pub struct FeatureStream {
    name: String,
    videos: Vec<Video>,
}

/// The last frames of one video.
struct Clip<'a> {
    /// `None` if the route lacks the video.
    footage: Option<Footage<'a>>,
    frames: VecDeque<Tensor>,
}

impl Clip<'_> {
    /// Moves on by a frame. The first one, and the first after a gap, stands in for those before it.
    fn advance(&mut self, time_s: f64, encoder: &VideoEncoder) -> Result<()> {
        match self.footage.as_mut().map_or(Ok(None), |footage| footage.at(time_s))? {
            Some(picture) => {
                self.frames.pop_front();
                self.frames.resize(encoder.clip().0, encoder.prepare(&picture)?);
            }
            None => self.frames.clear(),
        }
        Ok(())
    }

    fn is_over(&mut self) -> bool {
        self.frames.is_empty() && self.footage.as_mut().is_none_or(Footage::has_ended)
    }

    /// Its cells of a row, which are empty where there is no picture.
    fn write(&mut self, encoder: &VideoEncoder, out: &mut dyn Write) -> Result<()> {
        if self.frames.is_empty() {
            return Ok(out.write_all(&b",".repeat(encoder.width()?))?);
        }
        let features = encoder.encode(&Tensor::cat(self.frames.make_contiguous(), 1)?)?;
        Ok(features.iter().try_for_each(|feature| write!(out, ",{feature:.5}"))?)
    }
}

impl FeatureStream {
    /// Fails unless `name` is a plain word that no other part of a route has.
    pub fn new(name: &str, videos: impl IntoIterator<Item = Video>) -> Result<Self> {
        let is_word =
            !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        let taken =
            FILES.iter().map(|(file, _)| file.trim_end_matches(".csv")).chain([Sources::CABIN, "gps"]);
        if !is_word || taken.clone().any(|taken| taken.eq_ignore_ascii_case(name)) {
            return Err(Error::Invalid(format!(
                "a stream cannot be named {name:?}: use letters, digits, - and _, and none of {}",
                Vec::from_iter(taken).join(", ")
            )));
        }
        Ok(Self { name: name.to_owned(), videos: Video::in_order(videos) })
    }

    /// Where a route has it.
    pub fn path(&self, route: &RouteFile) -> PathBuf {
        route.stream(&self.name)
    }

    /// Writes it, whole or not at all, and returns its number of rows. `None` if the route has none of
    /// the videos, or already has a file of that name, which is left as it is.
    pub fn write(&self, route: &Route, encoder: &VideoEncoder, report: Report) -> Result<Option<usize>> {
        let path = self.path(&route.file);
        if path.symlink_metadata().is_ok() || self.videos.iter().all(|video| video.of(&route.file).is_none())
        {
            return Ok(None);
        }
        let clip = |&video| {
            Ok(Clip {
                footage: Footage::open(video, &route.file, |_| true, report)?,
                frames: VecDeque::new(),
            })
        };
        let mut clips = self.videos.iter().map(clip).collect::<Result<Vec<_>>>()?;
        let ((start, end), (_, rate), mut rows) = (route.span(), encoder.clip(), 0);
        write_atomically(&path, |out| {
            write!(out, "time_s")?;
            for video in &self.videos {
                (0..encoder.width()?).try_for_each(|column| write!(out, ",{video}_{column}"))?;
            }
            for (index, time_s) in steps(0.0, end - start + 2e-6, (rate as f64).recip()).enumerate() {
                clips.iter_mut().try_for_each(|clip| clip.advance(time_s, encoder))?;
                if clips.iter_mut().all(Clip::is_over) {
                    break;
                }
                if index.is_multiple_of(rate / STREAM_RATE as usize) {
                    write!(out, "\n{:.6}", start + time_s)?;
                    clips.iter_mut().try_for_each(|clip| clip.write(encoder, out))?;
                    rows += 1;
                }
            }
            Ok(writeln!(out)?)
        })?;
        Ok(Some(rows))
    }
}
