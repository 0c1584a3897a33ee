//! A route's two videos, each taken to start with its signals.

use std::collections::BTreeSet;
use std::fmt;
use std::iter::Peekable;
use std::path::PathBuf;

use super::{Progress, Report, RouteFile};
use crate::frame::Picture;
use crate::video::{DecodedFrame, Recording, Shots};
use crate::{Error, Result};

/// A frame stands for this long, if no other follows it.
pub(super) const MAX_AGE_S: f64 = 0.5;
/// Containers round their times.
pub(super) const ROUNDING_S: f64 = 1e-3;

/// One of a route's videos.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Video {
    /// `qcamera.mp4`
    Road,
    /// `dcamera.mp4`
    Cabin,
}

impl Video {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Road, Self::Cabin];

    /// Its file, if the route has it.
    pub fn of(self, route: &RouteFile) -> Option<PathBuf> {
        Some(route.part(self.file_name())).filter(|path| path.exists())
    }

    /// Its name in a route's folder.
    pub fn file_name(self) -> &'static str {
        ["qcamera.mp4", "dcamera.mp4"][self as usize]
    }

    /// Each once, so that the order in which they are asked for changes nothing.
    pub(super) fn in_order(videos: impl IntoIterator<Item = Self>) -> Vec<Self> {
        BTreeSet::from_iter(videos).into_iter().collect()
    }
}

impl fmt::Display for Video {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["road", "cabin"][*self as usize])
    }
}

/// Goes through a video once, and gives its picture at any time after the last that was asked for.
pub(super) struct Footage<'a> {
    shots: Peekable<Shots>,
    latest: Option<DecodedFrame>,
    /// Is told of the first damage, and no more.
    report: Option<Report<'a>>,
}

impl<'a> Footage<'a> {
    /// Only the frames whose times are `wanted` are looked at. `None` if the route lacks the video.
    pub(super) fn open(
        video: Video,
        route: &RouteFile,
        wanted: impl Fn(f64) -> bool + 'static,
        report: Report<'a>,
    ) -> Result<Option<Self>> {
        let Some(path) = video.of(route) else { return Ok(None) };
        let shots = Recording::open(path)?.shots(move |time| wanted(time.as_secs_f64()));
        Ok(Some(Self { shots: shots.peekable(), latest: None, report: Some(report) }))
    }

    /// Whether it has no frame after those that were asked for.
    pub(super) fn has_ended(&mut self) -> bool {
        self.shots.peek().is_none()
    }

    /// The latest picture by this many seconds into the video, and never a later one. `None` in a gap
    /// and after the end.
    pub(super) fn at(&mut self, time_s: f64) -> Result<Option<Picture>> {
        let is_due = |shot: &DecodedFrame| shot.time.as_secs_f64() <= time_s + ROUNDING_S;
        while let Some(shot) = self.shots.next_if(|shot| shot.as_ref().map_or(true, is_due)) {
            match shot {
                Ok(shot) => self.latest = Some(shot),
                Err(error) if matches!(error.innermost(), Error::Damaged(_)) => {
                    if let Some(report) = self.report.take() {
                        report(Progress::Notice(format!("{error}; its damaged frames are left out")));
                    }
                }
                Err(error) => return Err(error),
            }
        }
        let fresh = self.latest.as_ref().filter(|shot| time_s - shot.time.as_secs_f64() <= MAX_AGE_S);
        fresh.map(|shot| Ok(shot.frame()?.to_picture())).transpose()
    }
}
