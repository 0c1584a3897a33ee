//! Cameras that deliver frames as they take them, on a clock that waits for none of them.

use std::sync::mpsc::TryRecvError;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::lane::{Lane, PATIENCE};
use super::{DecodedFrame, Recording, Shots};
use crate::camera::{Camera, Tick};
use crate::{Result, View};

/// A frame that is older than this when its turn comes is dropped.
const STALE: Duration = Duration::from_millis(250);
/// A frame that took this long to arrive was waited for, and so is new, not part of a backlog.
const WAITED: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(2);

/// Opens a camera. It runs on the camera's own thread, as opening a pipe waits for its writer.
pub type Opener = Box<dyn FnOnce() -> Result<Recording> + Send>;

/// What [`live`] and [`merged`](super::merged) give.
#[derive(Debug)]
pub enum Event {
    /// A frame to push.
    Frame(View, DecodedFrame),
    /// No frame came, and this is the time to advance to.
    Time(Duration),
    /// A frame was dropped because the caller had fallen behind.
    Dropped(View),
    /// Nothing has come for a while. It gives the caller the chance to stop.
    Waiting,
}

/// Runs at the speed of the wall from the first frame on, and jumps ahead to any frame that is
/// handled early, so that a recording can come through a pipe faster than it was made.
#[derive(Clone, Default)]
struct Clock(Arc<Mutex<Option<(Instant, Duration)>>>);

impl Clock {
    fn now(&self) -> Option<Duration> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).map(|(then, time)| time + then.elapsed())
    }

    fn reach(&self, time: Duration) {
        if self.now() < Some(time) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((Instant::now(), time));
        }
    }
}

/// Y4M has no timestamps, so a camera that stalls falls behind the clock. Its frames are moved up
/// to the clock as soon as they are seen to be new.
fn keeping_up(mut frames: Shots, camera: Camera, clock: Clock, started: Instant) -> Shots {
    let (mut started, mut lost) = (Some(started), Duration::ZERO);
    Box::new(std::iter::from_fn(move || {
        let asked = started.take().unwrap_or_else(Instant::now);
        Some(frames.next()?.map(|frame| {
            if let Some((now, tick)) =
                clock.now().zip(camera.tick(frame.time + lost)).filter(|_| asked.elapsed() >= WAITED)
            {
                lost += Tick(Tick::of(now).back(1).0.saturating_sub(tick.0)).time();
            }
            let time = frame.time + lost;
            frame.at(time)
        }))
    }))
}

/// The frames of live cameras in order of time, until all have ended.
///
/// A camera that stalls holds up nothing: the others carry on, and with none left the time still
/// comes every tick. Delay never builds up, because stale frames are dropped.
pub fn live(
    cameras: impl IntoIterator<Item = (View, Camera, Opener)>,
) -> impl Iterator<Item = Result<Event>> {
    let clock = Clock::default();
    let start = |own: (View, Camera, Opener)| {
        let (camera, clock, started) = (own.1, clock.clone(), Instant::now());
        Lane::start(own, move |frames| keeping_up(frames, camera, clock, started))
    };
    let mut lanes: Vec<_> = cameras.into_iter().map(start).collect();
    let (mut told, mut first_seen) = (Tick(0), None);
    std::iter::from_fn(move || {
        let asked = Instant::now();
        loop {
            lanes.retain_mut(|lane| match lane.next.take().map_or_else(|| lane.frames.try_recv(), Ok) {
                Ok(shot) => lane.next.replace(shot).is_none(),
                Err(cause) => cause == TryRecvError::Empty,
            });
            if lanes.is_empty() {
                return None;
            }
            let (now, all_waiting) = (clock.now(), lanes.iter().all(|lane| lane.next.is_some()));
            let earliest = lanes
                .iter_mut()
                .filter_map(|lane| Some((lane.due()?.time(), lane)))
                .min_by_key(|(due, _)| *due);
            // Before the clock starts, cameras that were started together get a moment to arrive.
            let mut may_start =
                || now.is_none() && first_seen.get_or_insert_with(Instant::now).elapsed() >= STALE;
            if let Some((due, lane)) =
                earliest.filter(|(due, _)| all_waiting || Some(*due) <= now || may_start())
            {
                let stale = now.is_some_and(|now| due + STALE < now);
                return Some(lane.next.take()?.map(|shot| {
                    clock.reach(due);
                    if stale { Event::Dropped(lane.view) } else { Event::Frame(lane.view, shot) }
                }));
            }
            if let Some(now) = now.filter(|&now| Tick::of(now) > told) {
                told = Tick::of(now);
                return Some(Ok(Event::Time(now)));
            }
            if asked.elapsed() >= PATIENCE {
                return Some(Ok(Event::Waiting));
            }
            std::thread::sleep(POLL);
        }
    })
}
