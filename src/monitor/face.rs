//! The face alone, for whoever needs no decision.

use super::tracker::{Threads, Tracker};
use crate::driver::{DriverState, Inference};
use crate::opaque::opaque_debug;
use crate::perception::Part;
use crate::{Config, Frame, Model, Result, Rig, View};

/// Follows the driver's head, eyes, gaze and mouth, and runs no other network.
///
/// ```no_run
/// # use drivernet::{FaceMonitor, Frame, Model, Rig, View};
/// # fn watch(camera: Vec<Frame>) -> drivernet::Result<()> {
/// let mut monitor = FaceMonitor::new(Model::embedded()?, Rig::front_only())?;
/// for frame in camera {
///     for driver in monitor.push(View::Front, &frame)? {
///         println!("{:?} {:?}", driver.head.value, driver.eyes_shut.true_for());
///     }
/// }
/// # Ok(()) }
/// ```
pub struct FaceMonitor {
    tracker: Tracker,
    threads: Threads,
}

opaque_debug!(FaceMonitor);

impl FaceMonitor {
    /// Fails if the model has no detectors.
    pub fn new(model: Model, rig: Rig) -> Result<Self> {
        Ok(Self { tracker: Tracker::new(model, rig, Part::Face)?, threads: Threads::default() })
    }

    /// As [`Monitor::with_config`](super::Monitor::with_config).
    pub fn with_config(mut self, config: Config) -> Result<Self> {
        self.tracker.restart(config.checked()?);
        Ok(self)
    }

    /// As [`Monitor::with_threads`](super::Monitor::with_threads).
    pub fn with_threads(self, count: usize) -> Result<Self> {
        Ok(Self { threads: Threads::new(count)?, ..self })
    }

    /// Takes a frame, and returns the driver's state at each tick that is now due: usually none or one.
    pub fn push(&mut self, view: View, frame: &Frame) -> Result<Vec<DriverState>> {
        self.threads.run(|| {
            self.tracker.pairing.push(view, frame)?;
            let mut states = Vec::new();
            while self.tracker.next(false)?.is_some() {
                states.push(self.tracker.filter.conclude(Inference::default()).clone());
            }
            Ok(states)
        })
    }
}
