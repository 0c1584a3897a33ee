//! Several cameras' recordings as one stream, in order of time.

use std::sync::mpsc::RecvTimeoutError;

use super::lane::{Lane, PATIENCE};
use super::{Event, Opener};
use crate::camera::Camera;
use crate::{Result, View};

/// The frames that a monitor would use of these cameras, in the order of the rig's clock.
///
/// Each camera is decoded on a thread of its own, while the caller works on earlier frames. When a
/// recording fails, its error comes where the damage is and the others carry on.
pub fn merged(
    recordings: impl IntoIterator<Item = (View, Camera, Opener)>,
) -> impl Iterator<Item = Result<Event>> {
    let mut lanes: Vec<_> = recordings.into_iter().map(|own| Lane::start(own, |frames| frames)).collect();
    std::iter::from_fn(move || {
        lanes.retain_mut(|lane| {
            match lane.next.take().map_or_else(|| lane.frames.recv_timeout(PATIENCE), Ok) {
                Ok(frame) => lane.next.replace(frame).is_none(),
                Err(cause) => cause == RecvTimeoutError::Timeout,
            }
        });
        if lanes.iter().any(|lane| lane.next.is_none()) {
            return Some(Ok(Event::Waiting));
        }
        let lane = lanes.iter_mut().min_by_key(|lane| lane.due())?;
        Some(lane.next.take()?.map(|frame| Event::Frame(lane.view, frame)))
    })
}
