//! Pairing the cameras' frames by time, and saying when a tick is complete.

use std::collections::VecDeque;
use std::time::Duration;

use super::frame::{Frame, Picture};
use super::strobe::Strobe;
use super::{PerView, Rig, Tick, View};
use crate::{Error, Result};

/// A tick waits for a late camera until the clock is this many ticks past it.
const PATIENCE: u64 = 2;
/// A longer step of the clock, either way, is a new clock and not a gap.
const MAX_STEP: Duration = Duration::from_secs(3600);

/// Each camera's picture for a tick, with the tick that it was taken at. A late camera's is from an earlier one.
pub(crate) type Pictures = PerView<(Tick, Picture)>;

#[derive(Debug, Default)]
struct Queue {
    strobe: Strobe,
    latest: Option<Tick>,
    waiting: VecDeque<(Tick, Picture)>,
}

/// Takes frames in about the order that they were taken, and gives the pictures of every tick.
#[derive(Debug)]
pub(crate) struct Pairing {
    rig: Rig,
    queues: PerView<Queue>,
    /// The next tick to give, and the latest that anything has reached.
    clock: Option<(Tick, Tick)>,
}

impl Pairing {
    pub(crate) fn new(rig: Rig) -> Self {
        Self { rig, queues: rig.cameras.views().map(|view| (view, Queue::default())).collect(), clock: None }
    }

    pub(crate) fn push(&mut self, view: View, frame: &Frame) -> Result<()> {
        let camera = self.rig.cameras[view].ok_or(Error::NoSuchCamera(view))?;
        let Some(tick) = camera.tick(frame.time()) else { return Ok(()) };
        self.advance(tick)?;
        let Some(queue) = &mut self.queues[view] else { return Ok(()) };
        // Later frames of the same tick are dropped here, and so are any that step back in time.
        if !queue.strobe.is_between_pulses(frame.time(), frame.brightness()) && queue.latest < Some(tick) {
            queue.waiting.push_back((tick, self.rig.left_hand_picture(view, frame)?));
            queue.latest = Some(tick);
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

    /// The next tick, once every camera has reached it or it has waited long enough. When
    /// `finishing`, nothing is waited for.
    pub(crate) fn pop(&mut self, finishing: bool) -> Option<(Tick, Pictures)> {
        let (next, now) = self.clock.as_mut()?;
        let tick = *next;
        let complete = self.queues.iter().all(|(_, queue)| queue.latest >= Some(tick));
        if !complete && now.0.checked_sub(tick.0).is_none_or(|waited| !finishing && waited < PATIENCE) {
            return None;
        }
        *next = tick.next();
        let due = self.queues.iter_mut().filter_map(|(view, queue)| {
            Some((
                view,
                std::iter::from_fn(|| queue.waiting.pop_front_if(|(taken, _)| *taken <= tick)).last()?,
            ))
        });
        Some((tick, due.collect()))
    }
}
