//! Several cameras' recordings as one stream, in order of time.

use std::sync::mpsc::{Receiver, sync_channel};

use super::live::ticks;
use super::{DecodedFrame, Event, Opener};
use crate::camera::{Camera, Tick};
use crate::{Result, View};

/// Frames that a camera's decoder may get ahead by.
const AHEAD: usize = 4;

struct Lane {
    view: View,
    camera: Camera,
    shots: Receiver<Result<DecodedFrame>>,
    next: Option<Result<DecodedFrame>>,
}

/// The frames that a monitor would use of these cameras, in the order of the rig's clock.
///
/// Each camera is decoded on a thread of its own, while the caller works on earlier frames. When a
/// recording fails, its error comes where the damage is and the others carry on.
pub fn merged(
    recordings: impl IntoIterator<Item = (View, Camera, Opener)>,
) -> impl Iterator<Item = Result<Event>> {
    let start = |(view, camera, open): (View, Camera, Opener)| {
        let (sender, shots) = sync_channel(AHEAD);
        std::thread::spawn(move || ticks(open, camera).try_for_each(|shot| sender.send(shot).map_err(drop)));
        Lane { view, camera, shots, next: None }
    };
    let mut lanes: Vec<_> = recordings.into_iter().map(start).collect();
    std::iter::from_fn(move || {
        lanes.retain_mut(|lane| {
            lane.next = lane.next.take().or_else(|| lane.shots.recv().ok());
            lane.next.is_some()
        });
        let due =
            |lane: &&mut Lane| -> Option<Tick> { lane.camera.tick(lane.next.as_ref()?.as_ref().ok()?.time) };
        let lane = lanes.iter_mut().min_by_key(due)?;
        Some(lane.next.take()?.map(|shot| Event::Frame(lane.view, shot)))
    })
}
