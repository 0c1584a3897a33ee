//! Frames in, a decision out every 100 ms.

mod decision;
pub(crate) mod guards;
mod neutral;
mod signs;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use self::decision::{Decision, Reason, State};
use self::neutral::NeutralPose;
pub use self::signs::Gaze;
use crate::activity::{Activity, LightRecogniser};
use crate::frame::Frame;
use crate::model::Calibration;
use crate::perception::Cue;
use crate::pipeline::{Pipeline, Tick, Window, batch, streams};
use crate::readiness::{DriverNet, Inputs};
use crate::{Device, Model, Result, Rig, View};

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
}

impl Monitor {
    /// Fails if the model has no detectors, or was not trained for one of the rig's cameras.
    pub fn new(model: Model, rig: Rig) -> Result<Self> {
        let (pipeline, judge) = (Pipeline::new(&model, rig)?, Judge::new(&model, rig.cameras.views())?);
        Ok(Self { pipeline, judge, neutral: NeutralPose::default(), driving_manually: false })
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
        self.pipeline.push(view, frame)?;
        self.due(false)
    }

    /// Says what time it is when no frame comes, and returns the decisions that fall due.
    pub fn advance(&mut self, time: Duration) -> Result<Vec<Decision>> {
        self.pipeline.advance(Tick::of(time))?;
        self.due(false)
    }

    /// Returns the decisions that were still waiting for a camera.
    pub fn finish(mut self) -> Result<Vec<Decision>> {
        self.due(true)
    }

    fn due(&mut self, finishing: bool) -> Result<Vec<Decision>> {
        let decide = |mut window| {
            self.neutral.refine(&mut window, self.driving_manually);
            self.judge.decide(&window)
        };
        std::iter::from_fn(|| self.pipeline.pop(finishing)).map(decide).collect()
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("rig", self.rig()).finish_non_exhaustive()
    }
}

/// A trained network and the guards around it: from a window to a decision.
pub(crate) struct Judge {
    network: Arc<DriverNet>,
    calibration: Calibration,
    recogniser: Option<Arc<LightRecogniser>>,
    device: Device,
}

impl Judge {
    pub(crate) fn new(model: &Model, views: impl IntoIterator<Item = View>) -> Result<Self> {
        let (network, calibration) = model.scorer(views)?;
        Ok(Self { network, calibration, recogniser: model.recogniser(), device: model.device().clone() })
    }

    pub(crate) fn decide(&self, window: &Window) -> Result<Decision> {
        let score = || -> Result<f32> {
            let batch = batch(std::slice::from_ref(window), self.network.variant(), &self.device)?;
            Ok(self.calibration.probability(self.network.log_odds(&batch)?[0]))
        };
        let scorable = guards::can_be_scored(window);
        let mut decision = guards::decide(window, scorable.then(score).transpose()?);
        if let Some(recogniser) = self.recogniser.as_ref().filter(|_| scorable) {
            let scores = recogniser.forward(&streams(
                std::slice::from_ref(window),
                Inputs::Extended,
                &self.device,
            )?)?;
            let could_see = |(activity, _): &(Activity, f32)| {
                activity.mode().is_none() || !decision.unseen.contains(&Cue::Hands)
            };
            let found = Activity::likely(&scores.exp()?.flatten_all()?.to_vec1()?).filter(could_see);
            (decision.activity, decision.activity_probability) = found.unzip();
            decision.activity_mode = decision.activity.and_then(Activity::mode);
        }
        Ok(decision)
    }
}
