//! A trip's segments on one clock, which starts with the first.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use jiff::civil::DateTime;
use rayon::prelude::*;

use super::segment::CLOCK_ERROR_S;
use super::{Open, Segment, Trip, seam};
use crate::camera::Tick;
use crate::opaque::opaque_debug;
use crate::video::{self, DecodedFrame, Event, Opener};
use crate::{Camera, Result, View};

/// A segment in its place.
#[derive(Debug)]
pub(super) struct Part<'a> {
    pub segment: &'a Segment,
    /// When its first frame is.
    pub offset: Duration,
    /// The ticks that are its own: not those that it repeats, but any gap after it.
    pub ticks: Range<Tick>,
    /// The wall-clock time of its first frame.
    pub clock: Option<DateTime>,
}

/// A trip, ready to be played.
pub struct Timeline<'a> {
    pub(super) trip: &'a Trip,
    /// There is at least one.
    pub(super) parts: Vec<Part<'a>>,
    open: &'a Open,
}

opaque_debug!(Timeline<'_>, parts);

/// Where a moment of a trip is to be found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Place<'a> {
    /// The recording.
    pub file: &'a Path,
    /// From its start.
    pub offset: Duration,
    /// On the camera's clock, if that is known.
    pub clock: Option<DateTime>,
}

impl Trip {
    /// Finds where each segment meets the next, which decodes a few seconds of each.
    pub fn timeline<'a>(&'a self, open: &'a Open) -> Timeline<'a> {
        let steps: Vec<_> =
            self.segments.par_windows(2).map(|pair| seam::step(&pair[0], &pair[1], open)).collect();
        let mut parts: Vec<Part> = Vec::new();
        for (segment, step) in self.segments.iter().zip([Duration::ZERO].into_iter().chain(steps)) {
            let before = parts.last_mut();
            let offset = before.as_ref().map_or(step, |before| before.offset + step);
            // The wall clock runs on evenly, unless it has drifted from the camera's.
            let running = before.as_ref().and_then(|before| before.clock?.checked_add(step).ok());
            let agrees = |running: &DateTime| {
                segment
                    .start
                    .is_none_or(|own| own.duration_since(*running).as_secs_f64().abs() < CLOCK_ERROR_S)
            };
            let first = before.map_or(Tick(0), |before| {
                before.ticks.end = before.ticks.end.max(Tick::of(offset));
                before.ticks.end
            });
            let ticks = first..first.max(first_tick_after(offset + segment.length));
            parts.push(Part { segment, offset, ticks, clock: running.filter(agrees).or(segment.start) });
        }
        Timeline { trip: self, parts, open }
    }
}

/// The first tick whose frame would be taken at or after an end.
fn first_tick_after(end: Duration) -> Tick {
    Tick::of(end.saturating_sub(Tick::PERIOD / 3)).next()
}

impl<'a> Timeline<'a> {
    /// Where a time of the trip is to be found.
    pub fn place(&self, time: Duration) -> Place<'a> {
        let after = self.parts.partition_point(|part| part.ticks.start <= Tick::of(time));
        let part = &self.parts[after.saturating_sub(1)];
        let offset = time.saturating_sub(part.offset);
        Place {
            file: &part.segment.path,
            offset,
            clock: part.clock.and_then(|clock| clock.checked_add(offset).ok()),
        }
    }

    /// The stretches between one file and the next in which nothing was recorded.
    pub fn gaps(&self) -> impl Iterator<Item = Range<Duration>> {
        let between =
            self.parts.windows(2).map(|pair| pair[0].offset + pair[0].segment.length..pair[1].offset);
        between.filter(|gap| gap.start + Tick::PERIOD < gap.end)
    }

    /// One frame for each tick, on the trip's clock, decoded on another thread. Damage is an error in its place.
    pub fn frames(&self, camera: Camera) -> impl Iterator<Item = Result<DecodedFrame>> {
        self.parts.iter().flat_map(move |part| {
            let (open, path) = (self.open.clone(), part.segment.path.clone());
            let events =
                video::merged([(View::Front, part.camera(camera), Box::new(move || open(&path)) as Opener)]);
            events.filter_map(|event| match event {
                Ok(Event::Frame(_, frame)) => part.placed(frame).map(Ok),
                Ok(_) => None,
                Err(error) => Some(Err(error)),
            })
        })
    }

    /// The same frames again for a few ticks, without the errors.
    pub fn replay(&self, camera: Camera, ticks: Range<Tick>) -> impl Iterator<Item = DecodedFrame> {
        let Range { start, end } = ticks;
        let parts = self.parts.iter().filter(move |part| part.ticks.start < end && start < part.ticks.end);
        parts.flat_map(move |part| {
            let frames = (self.open)(&part.segment.path).into_iter().flat_map(move |recording| {
                let recording = recording.skipping_towards(start.time().saturating_sub(part.offset));
                recording.ticks_among(part.camera(camera), move |tick| tick >= start)
            });
            frames
                .flatten()
                .filter_map(|frame| part.placed(frame))
                .take_while(move |frame| Tick::of(frame.time) < end)
        })
    }
}

impl Part<'_> {
    /// One whose ticks are the trip's.
    fn camera(&self, camera: Camera) -> Camera {
        Camera { offset_s: self.offset.as_secs_f64(), ..camera }
    }

    /// `None` if it repeats the segment before.
    fn placed(&self, frame: DecodedFrame) -> Option<DecodedFrame> {
        let time = self.offset + frame.time;
        (Tick::of(time) >= self.ticks.start).then(|| frame.at(time))
    }
}
