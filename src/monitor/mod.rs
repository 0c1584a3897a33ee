//! Frames in, a decision out every 100 ms.

mod decision;
pub(crate) mod guards;
mod judge;
mod neutral;
mod signs;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};

pub use self::decision::{Decision, Reason, State};
pub(crate) use self::judge::Judge;
use self::neutral::NeutralPose;
pub use self::signs::Gaze;
use crate::camera::Tick;
use crate::error::check_limit;
use crate::frame::Frame;
use crate::pipeline::{Pipeline, Window};
use crate::{Model, Result, Rig, View};

const MAX_THREADS: usize = 1024;

/// Watches one driver through the cameras of a rig.
///
/// Time comes from the frames' timestamps, never from counting them. Push frames in about the order
/// that they were taken, at any rate: one per camera is used every 100 ms, and the rest cost nothing.
///
/// ```no_run
/// # use drivernet::{Frame, Model, Monitor, Rig, View};
/// # fn watch(camera: Vec<Frame>) -> drivernet::Result<()> {
/// let mut monitor = Monitor::new(Model::embedded()?, Rig::front_only())?;
/// for frame in camera {
///     for decision in monitor.push(View::Front, &frame)? {
///         println!("{} {:?}", decision.state, decision.reasons);
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Monitor {
    pipeline: Pipeline,
    judge: Judge,
    neutral: NeutralPose,
    driving_manually: bool,
    threads: Option<ThreadPool>,
}

impl Monitor {
    /// Fails if the model has no detectors, or was not trained for one of the rig's cameras.
    pub fn new(model: Model, rig: Rig) -> Result<Self> {
        let (pipeline, judge) = (Pipeline::new(&model, rig)?, Judge::new(&model, rig.cameras.views())?);
        Ok(Self { pipeline, judge, neutral: NeutralPose::default(), driving_manually: false, threads: None })
    }

    /// The same monitor on `count` threads of its own, or one for each core with 0. Otherwise it
    /// shares rayon's global pool with the rest of the program.
    pub fn with_threads(self, count: usize) -> Result<Self> {
        check_limit("the number of threads", count, MAX_THREADS)?;
        let threads = ThreadPoolBuilder::new().num_threads(count).build().map_err(std::io::Error::other)?;
        Ok(Self { threads: Some(threads), ..self })
    }

    /// The cameras that it expects.
    pub fn rig(&self) -> &Rig {
        self.pipeline.rig()
    }

    /// Says whether the driver is steering the car, as its own sensors know.
    ///
    /// While they are, or their hands are seen on the wheel, a front camera that the rig does not
    /// calibrate learns where the road ahead is. That takes effect after a minute.
    pub fn set_driving_manually(&mut self, driving_manually: bool) {
        self.driving_manually = driving_manually;
    }

    /// Takes a frame, and returns the decisions that are now due: usually none or one.
    pub fn push(&mut self, view: View, frame: &Frame) -> Result<Vec<Decision>> {
        self.step(false, |pipeline| pipeline.push(view, frame))
    }

    /// Says what time it is when no frame comes, and returns the decisions that fall due.
    pub fn advance(&mut self, time: Duration) -> Result<Vec<Decision>> {
        self.step(false, |pipeline| pipeline.advance(Tick::of(time)))
    }

    /// Returns the decisions that were still waiting for a camera.
    pub fn finish(mut self) -> Result<Vec<Decision>> {
        self.step(true, |_| Ok(()))
    }

    /// Feeds the pipeline, and decides whatever is then due.
    fn step(
        &mut self,
        finishing: bool,
        feed: impl FnOnce(&mut Pipeline) -> Result<()> + Send,
    ) -> Result<Vec<Decision>> {
        let work = || {
            feed(&mut self.pipeline)?;
            let decide = |window: Result<Window>| {
                let mut window = window?;
                self.neutral.refine(&mut window, self.driving_manually);
                self.judge.decide(&window)
            };
            std::iter::from_fn(|| self.pipeline.pop(finishing).transpose()).map(decide).collect()
        };
        match &self.threads {
            Some(threads) => threads.install(work),
            None => work(),
        }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("rig", self.rig()).finish_non_exhaustive()
    }
}
