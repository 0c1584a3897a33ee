//! Cameras that deliver frames as they take them, on a clock that waits for none of them.

use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{DecodedFrame, Recording, Shots};
use crate::camera::{Camera, Tick};
use crate::{Result, View};

/// A frame that is older than this when its turn comes is dropped.
const STALE: Duration = Duration::from_millis(250);
/// A frame that took this long to arrive was waited for, and so is new, not part of a backlog.
const WAITED: Duration = Duration::from_millis(50);
const POLL: Duration = Duration::from_millis(2);
const AHEAD: usize = 4;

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

struct Lane {
    view: View,
    camera: Camera,
    shots: Receiver<Result<DecodedFrame>>,
    next: Option<Result<DecodedFrame>>,
}

impl Lane {
    /// When the waiting frame is due. An error is due at once.
    fn due(&self) -> Option<Duration> {
        let time = |shot: &Result<DecodedFrame>| self.camera.tick(shot.as_ref().ok()?.time).map(Tick::time);
        self.next.as_ref().map(|shot| time(shot).unwrap_or_default())
    }
}

/// The first frame of each tick, or why the camera could not be opened.
pub(super) fn ticks(open: Opener, camera: Camera) -> Shots {
    open().map_or_else(
        |error| Box::new(std::iter::once(Err(error))) as Shots,
        |recording| recording.ticks(camera),
    )
}

/// Y4M has no timestamps, so a camera that stalls falls behind the clock. Its frames are moved up
/// to the clock as soon as they are seen to be new.
fn read(
    open: Opener,
    camera: Camera,
    clock: &Clock,
    sender: &SyncSender<Result<DecodedFrame>>,
) -> Option<()> {
    let mut asked = Instant::now();
    let mut lost = Duration::ZERO;
    for shot in ticks(open, camera) {
        let moved = shot.map(|shot| {
            if let Some((now, tick)) =
                clock.now().zip(camera.tick(shot.time + lost)).filter(|_| asked.elapsed() >= WAITED)
            {
                lost += Tick(Tick::of(now).back(1).0.saturating_sub(tick.0)).time();
            }
            let time = shot.time + lost;
            shot.at(time)
        });
        sender.send(moved).ok()?;
        asked = Instant::now();
    }
    Some(())
}

/// The frames of live cameras in order of time, until all have ended.
///
/// A camera that stalls holds up nothing: the others carry on, and with none left the time still
/// comes every tick. Delay never builds up, because stale frames are dropped.
pub fn live(
    cameras: impl IntoIterator<Item = (View, Camera, Opener)>,
) -> impl Iterator<Item = Result<Event>> {
    let clock = Clock::default();
    let start = |(view, camera, open): (View, Camera, Opener)| {
        let ((sender, shots), clock) = (sync_channel(AHEAD), clock.clone());
        std::thread::spawn(move || read(open, camera, &clock, &sender));
        Lane { view, camera, shots, next: None }
    };
    let mut lanes: Vec<_> = cameras.into_iter().map(start).collect();
    let (mut told, mut first_seen) = (Tick(0), None);
    std::iter::from_fn(move || {
        loop {
            lanes.retain_mut(|lane| match lane.next.take().map_or_else(|| lane.shots.try_recv(), Ok) {
                Ok(shot) => lane.next.replace(shot).is_none(),
                Err(cause) => cause == TryRecvError::Empty,
            });
            if lanes.is_empty() {
                return None;
            }
            let (now, all_waiting) = (clock.now(), lanes.iter().all(|lane| lane.next.is_some()));
            let earliest =
                lanes.iter_mut().filter_map(|lane| Some((lane.due()?, lane))).min_by_key(|(due, _)| *due);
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
            std::thread::sleep(POLL);
        }
    })
}
