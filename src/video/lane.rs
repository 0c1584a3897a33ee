//! One camera's frames, decoded on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use super::{DecodedFrame, Opener, Shots};
use crate::camera::{Camera, Tick};
use crate::{Error, Result, View};

/// Frames that a camera's decoder may get ahead by.
const AHEAD: usize = 4;
/// How long frames are waited for before the caller is told of the wait.
pub(super) const PATIENCE: Duration = Duration::from_millis(200);

pub(super) struct Lane {
    pub view: View,
    camera: Camera,
    pub frames: Receiver<Result<DecodedFrame>>,
    pub next: Option<Result<DecodedFrame>>,
}

impl Lane {
    /// `retime` is run on the camera's thread.
    pub(super) fn start(
        (view, camera, open): (View, Camera, Opener),
        retime: impl FnOnce(Shots) -> Shots + Send + 'static,
    ) -> Self {
        let (sender, frames) = sync_channel(AHEAD);
        std::thread::spawn(move || {
            let send_all = || {
                retime(open()?.ticks(camera)).try_for_each(|frame| sender.send(frame).ok());
                Ok(())
            };
            // A thread that just died would look like the end of its recording.
            let outcome = catch_unwind(AssertUnwindSafe(send_all)).unwrap_or_else(|panic| {
                let text = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                Err(Error::DecoderPanicked { view, cause: text.unwrap_or("it gave no reason").into() })
            });
            outcome.or_else(|error| sender.send(Err(error))).ok();
        });
        Self { view, camera, frames, next: None }
    }

    /// When the waiting frame is due. An error is due at once.
    pub(super) fn due(&self) -> Option<Tick> {
        let tick = |frame: &Result<DecodedFrame>| self.camera.tick(frame.as_ref().ok()?.time);
        self.next.as_ref().map(|frame| tick(frame).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use crate::video::{Event, Opener, Recording, live, merged};
    use crate::{Error, Result, View};

    struct Panics;

    impl Read for Panics {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            panic!("a bug")
        }
    }

    #[test]
    fn a_panic_while_decoding_is_an_error_after_the_frames_before_it() {
        let lanes = || {
            let y4m = b"YUV4MPEG2 W1 H1 F10:1 Cmono\nFRAME\nx".chain(Panics);
            [(View::Side, Default::default(), Box::new(|| Recording::from_y4m(y4m, "pipe")) as Opener)]
        };
        let all: [Vec<Result<Event>>; 2] = [merged(lanes()).collect(), live(lanes()).collect()];
        for mut events in all {
            let error = events.pop().unwrap().unwrap_err();
            assert!(
                matches!(error, Error::DecoderPanicked { view: View::Side, ref cause } if cause == "a bug")
            );
            assert!(events.iter().any(|event| matches!(event, Ok(Event::Frame(View::Side, _)))));
        }
    }
}
