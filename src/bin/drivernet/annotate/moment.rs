//! A decision together with the frames that it was made from.

use std::collections::VecDeque;
use std::sync::Arc;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::frame::Picture;
use drivernet::video::DecodedFrame;
use drivernet::{Camera, Decision, PerView, Rig, View};

use super::Drawing;

/// A slow camera's frame stands until it is this many ticks old, when the monitor calls it stalled.
const STALE_TICKS: usize = 5;
/// The shape of a camera that has given nothing yet.
const USUAL_SIZE: (f32, f32) = (4.0, 3.0);

/// The frames that decisions have yet to come for.
pub struct Shots {
    with_pictures: bool,
    feeds: PerView<Feed>,
}

struct Feed {
    camera: Camera,
    waiting: VecDeque<(Tick, Arc<DecodedFrame>)>,
    /// Of the last upright picture that was looked at.
    size: Option<(f32, f32)>,
}

#[derive(Clone)]
pub struct Moment {
    pub decision: Decision,
    sources: PerView<Source>,
}

#[derive(Clone)]
struct Source {
    camera: Camera,
    frame: Option<Arc<DecodedFrame>>,
    size: (f32, f32),
}

/// One camera's picture, if it has one, and what to draw on it.
pub struct Panel {
    pub picture: Option<Picture>,
    pub drawing: Drawing,
}

impl Shots {
    /// Without pictures no frame is kept, so that none can reach an output.
    pub fn new(rig: Rig, with_pictures: bool) -> Self {
        let feed = |(view, &camera)| (view, Feed { camera, waiting: VecDeque::new(), size: None });
        Self { with_pictures, feeds: rig.cameras.iter().map(feed).collect() }
    }

    pub fn add(&mut self, view: View, shot: DecodedFrame) {
        let Some(Feed { camera, waiting, size }) = &mut self.feeds[view] else { return };
        // A dark picture is not looked at, and a recording may well begin with one.
        *size = size.or_else(|| Some(extent(&camera.upright(&shot.frame().ok()?).ok()?)));
        // The monitor too takes a tick's first frame.
        let is_new = |tick: &Tick| waiting.back().is_none_or(|(last, _)| last < tick);
        let tick = camera.tick(shot.time).filter(|tick| self.with_pictures && is_new(tick));
        waiting.extend(tick.map(|tick| (tick, Arc::new(shot))));
    }

    /// Decisions must come in order, because older frames are let go.
    pub fn moment(&mut self, decision: &Decision) -> Moment {
        let now = Tick::of(decision.time);
        let sources = self.feeds.iter_mut().map(|(view, Feed { camera, waiting, size })| {
            let due = waiting.partition_point(|(tick, _)| *tick <= now);
            waiting.drain(..due.saturating_sub(1));
            let frame = waiting.front().filter(|(tick, _)| (now.back(STALE_TICKS - 1)..=now).contains(tick));
            let seen = decision.observations[view].as_ref().map(|seen| (seen.width, seen.height));
            *size = seen.filter(|(width, height)| width.min(*height) >= 1.0).or(*size);
            let size = size.unwrap_or(USUAL_SIZE);
            (view, Source { camera: *camera, frame: frame.map(|(_, frame)| frame.clone()), size })
        });
        Moment { decision: decision.clone(), sources: sources.collect() }
    }
}

impl Moment {
    /// Each camera's width over its height.
    pub fn aspects(&self) -> impl Iterator<Item = (View, f32)> {
        self.sources.iter().map(|(view, source)| (view, source.size.0 / source.size.1))
    }

    /// Of exactly this size, with the picture as large as fits in its middle.
    pub fn panel(&self, view: View, size: [i32; 2]) -> Result<Panel> {
        let source = self.sources[view].as_ref();
        let upright = source.and_then(|source| Some((source.camera, source.frame.as_ref()?)));
        let upright = upright.map(|(camera, shot)| camera.upright(&shot.frame()?)).transpose()?;
        let own_size = upright.as_ref().map(extent);
        let own_size = own_size.or(source.map(|source| source.size)).unwrap_or(USUAL_SIZE);
        let drawing = Drawing::new(&self.decision, view, own_size, size);
        let [_, _, width, height] = drawing.picture.map(|side| side as usize);
        Ok(Panel { picture: upright.map(|picture| picture.shrunk(width, height)), drawing })
    }
}

fn extent(picture: &Picture) -> (f32, f32) {
    (picture.bounds().width(), picture.bounds().height())
}
