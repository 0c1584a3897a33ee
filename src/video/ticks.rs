//! One frame for each tick: the first, or under a pulsed light the first that is lit.

use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use super::{DecodedFrame, Recording, Shots};
use crate::Result;
use crate::camera::strobe::{LONGEST_DIP, is_unlit};
use crate::camera::{Camera, Tick};

/// Every frame is looked at for this long after a sign of pulses, and not just the first of each tick.
const VIGIL: Duration = Duration::from_secs(1);
/// A frame below this brightness may be waiting for a pulse, even if none has been seen.
const DARK: f32 = 32.0;

struct Picker {
    camera: Camera,
    /// Until when every frame is asked for.
    vigil: Rc<Cell<Duration>>,
    /// The brightness of the last frame that was not held back.
    level: Option<f32>,
    /// The first frame of each tick in a dip, in case the dip lasts.
    held: Vec<(f32, DecodedFrame)>,
    /// When a dip was last seen to end in a pulse.
    last_pulse: Option<Duration>,
    ready: VecDeque<Result<DecodedFrame>>,
    last_tick: Option<Tick>,
    /// Those of frames that were left out, for the next that is not.
    notices: Vec<String>,
}

impl Picker {
    fn add(&mut self, mut frame: DecodedFrame) {
        self.notices.append(&mut frame.notices);
        let (brightness, time) = (frame.frame().map_or(0.0, |frame| frame.brightness()), frame.time);
        if self.held.first().is_some_and(|(_, first)| first.time + LONGEST_DIP < time) {
            self.release();
        }
        let level = self.level.unwrap_or(brightness);
        let is_dip = is_unlit(brightness, level);
        if is_dip || is_unlit(level, brightness) || brightness < DARK {
            self.vigil.set(time + VIGIL);
        }
        if self.held.extract_if(.., |(held, _)| is_unlit(*held, brightness)).count() > 0 {
            self.last_pulse = Some(time);
        }
        if is_dip || (self.level.is_none() && brightness < DARK) {
            let tick = |frame: &DecodedFrame| self.camera.tick(frame.time);
            if self.held.last().is_none_or(|(_, last)| tick(last) != tick(&frame)) {
                self.held.push((brightness, frame));
            }
        } else {
            self.held.push((brightness, frame));
            self.release();
        }
    }

    /// A dip that the recording ends in is taken to be like those just before it.
    fn finish(&mut self) {
        self.held.retain(|(_, frame)| self.last_pulse.is_none_or(|pulse| pulse + LONGEST_DIP < frame.time));
        self.release();
    }

    fn release(&mut self) {
        for (brightness, mut frame) in self.held.drain(..) {
            self.level = Some(brightness);
            let tick = self.camera.tick(frame.time);
            if tick > self.last_tick {
                (self.last_tick, frame.notices) = (tick, std::mem::take(&mut self.notices));
                self.ready.push_back(Ok(frame));
            }
        }
    }
}

impl Recording {
    /// The frames that a monitor would use of this camera, which are one for each tick. Under an
    /// infrared light that is on for only some frames, they are the lit ones.
    pub fn ticks(self, camera: Camera) -> Shots {
        self.ticks_among(camera, |_| true)
    }

    /// Like [`Recording::ticks`], for just the ticks that are `wanted`.
    pub(crate) fn ticks_among(self, camera: Camera, wanted: impl Fn(Tick) -> bool + 'static) -> Shots {
        let (vigil, mut last) = (Rc::new(Cell::new(Duration::ZERO)), None);
        let (level, held, last_pulse, ready, last_tick, notices) = Default::default();
        let mut picker =
            Picker { camera, vigil: vigil.clone(), level, held, last_pulse, ready, last_tick, notices };
        let mut frames = self.shots(move |time| {
            let Some(tick) = camera.tick(time).filter(|&tick| wanted(tick)) else { return false };
            if last.is_none_or(|last: Tick| last.next() < tick) {
                vigil.set(time + LONGEST_DIP);
            }
            last.replace(tick) != Some(tick) || time <= vigil.get()
        });
        let picked = std::iter::from_fn(move || {
            while picker.ready.is_empty() {
                match frames.next() {
                    Some(Ok(frame)) => picker.add(frame),
                    other => {
                        picker.finish();
                        picker.ready.extend(other);
                        break;
                    }
                }
            }
            picker.ready.pop_front()
        });
        // A rig's boxes are in pixels, so they hold only while the size stays what it was at first.
        let (has_boxes, mut first_size) = (camera.crop.is_some() || camera.wheel.is_some(), None);
        Box::new(picked.map(move |frame| {
            let frame = frame?;
            let size = if has_boxes { *first_size.get_or_insert(frame.size) } else { frame.size };
            frame.resized(size)
        }))
    }
}
