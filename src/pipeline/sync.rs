//! Pairing the cameras' frames by time, and saying when a tick is complete.

use std::time::Duration;

use rayon::prelude::*;

use super::{Rig, Tick, Track, Watcher, Window};
use crate::frame::{Frame, Picture};
use crate::{Error, Model, PerView, Result, View};

/// A tick waits for a late camera until the clock is this many ticks past it.
const PATIENCE: usize = 2;
/// A longer step of the clock, either way, is a new clock and not a gap.
const MAX_STEP: Duration = Duration::from_secs(3600);

#[derive(Debug)]
struct Stream {
    watcher: Watcher,
    track: Track,
    latest: Option<Tick>,
    /// The picture of the latest tick, until it is looked at.
    waiting: Option<Picture>,
}

impl Stream {
    fn look(&mut self) -> Result<()> {
        if let Some((tick, picture)) = self.latest.zip(self.waiting.take()) {
            self.track.push(tick, self.watcher.see_picture(tick, picture)?);
        }
        Ok(())
    }
}

/// Takes frames in about the order that they were taken, and gives a window for every tick.
#[derive(Debug)]
pub(crate) struct Pipeline {
    rig: Rig,
    streams: PerView<Stream>,
    /// The next tick to give, and the latest that anything has reached.
    clock: Option<(Tick, Tick)>,
}

impl Pipeline {
    pub(crate) fn new(model: &Model, rig: Rig) -> Result<Self> {
        if rig.cameras.is_empty() {
            return Err(Error::Invalid("a rig needs at least one camera".into()));
        }
        let stream = |view| {
            Ok((
                view,
                Stream {
                    watcher: Watcher::new(model, &rig, view)?,
                    track: Track::default(),
                    latest: None,
                    waiting: None,
                },
            ))
        };
        Ok(Self { streams: rig.cameras.views().map(stream).collect::<Result<_>>()?, rig, clock: None })
    }

    pub(crate) fn rig(&self) -> &Rig {
        &self.rig
    }

    pub(crate) fn push(&mut self, view: View, frame: &Frame) -> Result<()> {
        let camera = self.rig.cameras[view].ok_or(Error::NoSuchCamera(view))?;
        let Some(tick) = camera.tick(frame.time()) else { return Ok(()) };
        self.advance(tick)?;
        // Later frames of the same tick are dropped here, and so are any that step back in time.
        if let Some(stream) = self.streams[view].as_mut().filter(|stream| stream.latest < Some(tick)) {
            stream.look()?;
            (stream.waiting, stream.latest) = (Some(stream.watcher.picture(frame)?), Some(tick));
        }
        Ok(())
    }

    pub(crate) fn advance(&mut self, tick: Tick) -> Result<()> {
        let (_, now) = self.clock.get_or_insert((tick, tick));
        if now.time().abs_diff(tick.time()) > MAX_STEP {
            return Err(Error::TimeJump { from: now.time(), to: tick.time() });
        }
        *now = tick.max(*now);
        Ok(())
    }

    /// The next window, once every camera has reached it or it has waited long enough. When
    /// `finishing`, nothing is waited for.
    pub(crate) fn pop(&mut self, finishing: bool) -> Result<Option<Window>> {
        let Some((next, now)) = &mut self.clock else { return Ok(None) };
        let end = *next;
        let complete = self.streams.iter().all(|(_, stream)| stream.latest >= Some(end));
        let waited = now.0.checked_sub(end.0).is_some_and(|waited| finishing || waited >= PATIENCE as u64);
        if !complete && !waited {
            return Ok(None);
        }
        // Side by side, cameras keep the cores busier than their small networks do one after another.
        let streams: Vec<_> = self.streams.iter_mut().map(|(_, stream)| stream).collect();
        streams.into_par_iter().with_max_len(1).try_for_each(Stream::look)?;
        *next = end.next();
        let tracks = self.streams.iter_mut().map(|(view, stream)| {
            stream.track.forget_before(end);
            (view, stream.track.until(end))
        });
        Ok(Some(Window { end, rig: self.rig, tracks: tracks.collect() }))
    }
}
