//! The head and hand feeds of each moment, cut once and kept on disk.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use candle_core::{Device, Tensor};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::activity::Feed;
use crate::encoder::{PIXELS, SIDE};
use crate::error::{BadRow, in_file};
use crate::frame::{Picture, Rect};
use crate::train::{Dataset, Entry, Extraction, Manifest, Progress, Report, Spool, in_turns};
use crate::window::Window;
use crate::{Error, Result};

const FEEDS: [Feed; 2] = [Feed::Head, Feed::Hands];
/// As in the paper, a moment is 48 frames of 120 x 120, and a clip is cut from those.
const FRAMES: usize = 48;
const STORED_SIDE: usize = 120;
const FRAME_BYTES: usize = 3 * STORED_SIDE * STORED_SIDE;
/// The side of the head feed, in faces.
const AROUND_FACE: f32 = 2.0;

pub(super) struct Feeds {
    spool: Spool,
    /// For each moment, where each feed is in the spool.
    starts: Vec<[u64; 2]>,
}

pub(super) fn fault(entry: &Entry) -> Option<BadRow> {
    let view = FEEDS.map(Feed::view).into_iter().find(|&view| entry.cameras[view].is_none())?;
    Some(BadRow { line: entry.line, cause: format!("the two-feed recogniser needs a {view} camera") })
}

impl Feeds {
    /// `data` holds the same entries, and says where their faces are.
    pub(super) fn extract(
        manifest: &Manifest,
        data: &Dataset,
        settings: &Extraction,
        report: Report,
    ) -> Result<Self> {
        let (spool, starts) = (Spool::new(&settings.cache)?, Mutex::new((vec![[0; 2]; data.len()], 0)));
        in_turns(manifest.entries.iter().enumerate(), |(index, entry)| {
            let window = data.window(index)?;
            let [head, hands] = FEEDS.map(|feed| spool.append(&cut(entry, &window, feed, settings)?));
            let (starts, done) = &mut *starts.lock().unwrap_or_else(PoisonError::into_inner);
            (starts[index], *done) = ([head?, hands?], *done + 1);
            report(Progress::Extracted { done: *done, total: data.len() });
            Ok(())
        })?;
        Ok(Self { spool, starts: starts.into_inner().unwrap_or_else(PoisonError::into_inner).0 })
    }

    /// `(B, 16, 112, 112, 3)`: from anywhere in each moment with `rng`, or else its last frames' middle.
    pub(super) fn clips(
        &self,
        moments: impl Iterator<Item = usize>,
        feed: Feed,
        mut rng: Option<&mut ChaCha8Rng>,
        device: &Device,
    ) -> Result<Tensor> {
        let (mut values, margin) = (Vec::new(), STORED_SIDE - SIDE);
        for moment in moments {
            let mut choose =
                |most: usize, usual| rng.as_mut().map_or(usual, |rng| rng.random_range(0..=most));
            let (first, left, top) = (
                choose(FRAMES - Feed::FRAMES, FRAMES - Feed::FRAMES),
                choose(margin, margin / 2),
                choose(margin, margin / 2),
            );
            let bytes = self.spool.read(
                self.starts[moment][feed as usize] + (first * FRAME_BYTES) as u64,
                Feed::FRAMES * FRAME_BYTES,
            )?;
            let rows = bytes
                .chunks(FRAME_BYTES)
                .flat_map(|frame| frame.chunks(3 * STORED_SIDE).skip(top).take(SIDE));
            let pixels = rows.flat_map(|row| row[3 * left..][..3 * SIDE].chunks(3));
            values.extend(pixels.flat_map(|pixel| {
                [0, 1, 2].map(|channel| {
                    (f32::from(pixel[channel]) - PIXELS.mean[channel]) / PIXELS.deviation[channel]
                })
            }));
        }
        Ok(Tensor::from_vec(values, ((), Feed::FRAMES, SIDE, SIDE, 3), device)?)
    }
}

/// The frames up to the window's end at 30 a second, each the latest that the camera had by then.
fn cut(entry: &Entry, window: &Window, feed: Feed, settings: &Extraction) -> Result<Vec<u8>> {
    let (view, lacks) = (feed.view(), || Error::Invalid("it has no frame at the labelled time".into()));
    let (path, camera) = entry.cameras[view].as_ref().zip(window.rig.cameras[view]).ok_or_else(lacks)?;
    let faces = window.ticks().filter_map(|tick| window.tracks[view].as_ref()?.driver_at(tick?)?.face);
    let face = faces.last().filter(|_| feed == Feed::Head);
    let crop = |picture: Picture| {
        let region = face
            .map(|face| Rect::around(face.centre(), AROUND_FACE * face.size(), AROUND_FACE * face.size()));
        region.and_then(|region| picture.cropped(&region)).unwrap_or(picture).shrunk(STORED_SIDE, STORED_SIDE)
    };

    let end = window.end.time().as_secs_f64() - camera.offset_s + 0.5 / Feed::RATE;
    // A slow camera's last frame before the moment may be half a second old.
    let start = end - FRAMES as f64 / Feed::RATE - 0.5;
    let recording =
        settings.recording(path)?.skipping_towards(Duration::try_from_secs_f64(start).unwrap_or_default());
    let is_still = recording.still().is_some();
    let wanted = move |time: Duration| is_still || (start..end + 0.5).contains(&time.as_secs_f64());
    let mut frames = Vec::new();
    for shot in recording.shots(wanted) {
        let shot = shot?;
        frames.push((shot.time.as_secs_f64(), crop(in_file(path, || camera.upright(&shot.frame()?))?)));
        if shot.time.as_secs_f64() > end {
            break;
        }
    }
    let at = |back: usize| {
        frames.iter().rfind(|(time, _)| *time <= end - back as f64 / Feed::RATE).or(frames.first())
    };
    let frames = (0..FRAMES).rev().map(|back| Some(at(back)?.1.as_bytes())).collect::<Option<Vec<_>>>();
    in_file(path, || Ok(frames.ok_or_else(lacks)?.concat()))
}
