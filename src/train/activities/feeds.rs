//! Cutting the head and hand feeds of each moment from its recordings.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::activity::Feed;
use crate::error::{BadRow, in_file};
use crate::frame::Picture;
use crate::learn::splits::Member;
use crate::train::{Dataset, Entry, Extraction, Progress, Report, in_turns};
use crate::window::Window;
use crate::{Error, Result};

/// A slow camera's last frame before a moment may be this old.
const MAX_AGE_S: f64 = 0.5;

pub(super) fn fault(entry: &Entry) -> Option<BadRow> {
    let view = Feed::ALL.map(Feed::view).into_iter().find(|&view| entry.cameras[view].is_none())?;
    Some(BadRow { line: entry.line, cause: format!("the two-feed recogniser needs a {view} camera") })
}

/// Where the moments' frames are.
pub(super) struct Feeds<'a> {
    pub entries: &'a [Entry],
    /// Holds the same entries, and says where their faces are.
    pub data: &'a Dataset,
    pub settings: &'a Extraction,
    pub report: Report<'a>,
}

impl Feeds<'_> {
    /// What `work` makes of each member's two clips, in order. A clip is `count` frames at `rate` up to
    /// the moment, each as `prepare` leaves it.
    pub(super) fn map<F: Clone, T: Send>(
        &self,
        members: &[Member],
        (count, rate): (usize, f64),
        prepare: impl Fn(&Picture) -> Result<F> + Sync,
        work: impl Fn([Vec<F>; 2]) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let results = Mutex::new(Vec::new());
        in_turns(members.iter().enumerate(), |(place, member)| {
            let (entry, window) = (&self.entries[member.index], self.data.window(member.index)?);
            let [head, hands] = Feed::ALL.map(|feed| self.cut(entry, &window, feed, (count, rate), &prepare));
            let result = work([head?, hands?])?;
            let mut results = results.lock().unwrap_or_else(PoisonError::into_inner);
            results.push((place, result));
            (self.report)(Progress::Extracted { done: results.len(), total: members.len() });
            Ok(())
        })?;
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|&(place, _)| place);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }

    fn cut<F: Clone>(
        &self,
        entry: &Entry,
        window: &Window,
        feed: Feed,
        (count, rate): (usize, f64),
        prepare: impl Fn(&Picture) -> Result<F>,
    ) -> Result<Vec<F>> {
        let (view, lacks) = (feed.view(), || Error::Invalid("it has no frame at the labelled time".into()));
        let (path, camera) = entry.cameras[view].as_ref().zip(window.rig.cameras[view]).ok_or_else(lacks)?;
        let (face, end) = (window.last_face(view), window.end.time().as_secs_f64() - camera.offset_s);
        let start = end - count as f64 / rate - MAX_AGE_S;
        let recording = self
            .settings
            .recording(path)?
            .skipping_towards(Duration::try_from_secs_f64(start).unwrap_or_default());
        let is_still = recording.still().is_some();
        let wanted = move |time: Duration| is_still || (start..end + MAX_AGE_S).contains(&time.as_secs_f64());
        let mut frames = Vec::new();
        for shot in recording.shots(wanted) {
            let shot = shot?;
            let picture = in_file(path, || camera.upright(&shot.frame()?))?;
            frames.push((shot.time.as_secs_f64(), prepare(&feed.crop(&picture, face))?));
            if shot.time.as_secs_f64() > end {
                break;
            }
        }
        let clip = in_file(path, || Feed::clip(&frames, end, count, rate).ok_or_else(lacks))?;
        Ok(clip.into_iter().cloned().collect())
    }
}
