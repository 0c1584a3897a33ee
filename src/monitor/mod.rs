//! Frames in, a decision out every 100 ms.

mod decision;
mod face;
mod feeds;
mod guards;
#[cfg(feature = "train")]
pub(crate) mod replay;
mod scorer;
#[cfg(test)]
mod tests;
mod tracker;

use std::fmt;
use std::time::Duration;

pub use self::decision::{Decision, Reason, State};
pub use self::face::FaceMonitor;
use self::feeds::Feeds;
use self::tracker::{Step, Threads, Tracker};
use crate::alerts::{Alerts, Evidence, RoadChecks};
use crate::camera::{Pairing, Tick};
use crate::driver::Inference;
use crate::frame::Frame;
use crate::perception::{HeadAngles, Part};
use crate::window::Window;
use crate::{Config, Model, Result, Rig, Signals, View};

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
///         println!("{} {:?} {:?}", decision.state, decision.reasons, decision.alerts);
///     }
/// }
/// # Ok(()) }
/// ```
pub struct Monitor {
    model: Model,
    tracker: Tracker,
    window: Window,
    feeds: Feeds,
    alerts: Alerts,
    threads: Threads,
}

impl Monitor {
    /// Fails if the model has no detectors, or was not trained for one of the rig's cameras.
    pub fn new(model: Model, rig: Rig) -> Result<Self> {
        let tracker = Tracker::new(model.clone(), rig, Part::Context)?;
        model.scorer(rig.cameras.views())?;
        let alerts = Alerts::new(tracker.config.alerts);
        let feeds = Feeds::default();
        Ok(Self { model, tracker, window: Window::empty(rig), feeds, alerts, threads: Threads::default() })
    }

    /// The monitor, [reset](Monitor::reset), with these settings. Fails if one is out of its range,
    /// or if they describe a behaviour and the model is not the large one.
    pub fn with_config(mut self, config: Config) -> Result<Self> {
        self.tracker.config = self.model.accept(config)?;
        self.reset();
        Ok(self)
    }

    /// The same monitor for frames that are not live. Its ticks wait for the large model, however slow the
    /// machine, so every run gives the same decisions. With any other model it changes nothing.
    #[must_use]
    pub fn for_recording(mut self) -> Self {
        self.tracker.perception.expect_recording();
        self
    }

    /// The same monitor on `count` threads of its own, or one for each core with 0. It then uses no
    /// other, but for the large model's own. Otherwise it shares rayon's current pool with the rest of the program.
    pub fn with_threads(self, count: usize) -> Result<Self> {
        Ok(Self { threads: Threads::new(count)?, ..self })
    }

    /// The cameras that it expects.
    pub fn rig(&self) -> &Rig {
        &self.tracker.rig
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        &self.tracker.config
    }

    /// Starts again, for another driver or a new clock. It forgets the driver, the seats, the road
    /// ahead and every alert, and keeps its settings, its threads and the car's signals.
    pub fn reset(&mut self) {
        self.tracker.restart(self.tracker.config);
        self.feeds = Feeds::default();
        (self.window, self.alerts) =
            (Window::empty(self.tracker.rig), Alerts::new(self.tracker.config.alerts));
    }

    /// Says what the car knows, from the next decision on.
    pub fn set_signals(&mut self, signals: Signals) {
        self.tracker.signals = signals;
    }

    /// Sets just [`Signals::driving_manually`]. Steering is a sign of life, and shows where the road is.
    pub fn set_driving_manually(&mut self, driving_manually: bool) {
        self.tracker.signals.driving_manually = driving_manually;
    }

    /// The head's angles in the front camera while the driver watches the road, once they have been
    /// learnt. Store them, and give them to [`Monitor::set_road_ahead`] on the next trip.
    pub fn road_ahead(&self) -> Option<HeadAngles> {
        self.tracker.filter.road_ahead()
    }

    /// Starts from a road ahead that was learnt before. Unlike a rig's, it goes on being refined.
    pub fn set_road_ahead(&mut self, road_ahead: HeadAngles) {
        self.tracker.filter.set_road_ahead(road_ahead);
    }

    /// The car asks the driver to take over at this time. From then on, each decision has advice.
    pub fn request_takeover(&mut self, time: Duration) {
        self.alerts.request_takeover(time);
    }

    /// The driver has the car, or the car no longer needs them.
    pub fn end_request(&mut self) {
        self.alerts.end_request();
    }

    /// How often the driver has checked the road during each activity.
    pub fn road_checks(&self) -> &RoadChecks {
        self.alerts.road_checks()
    }

    /// Takes a frame, and returns the decisions that are now due: usually none or one.
    pub fn push(&mut self, view: View, frame: &Frame) -> Result<Vec<Decision>> {
        self.step(false, |pairing| pairing.push(view, frame))
    }

    /// Says what time it is when no frame comes, and returns the decisions that fall due.
    pub fn advance(&mut self, time: Duration) -> Result<Vec<Decision>> {
        self.step(false, |pairing| pairing.advance(Tick::of(time)))
    }

    /// Returns the decisions that were still waiting for a camera.
    pub fn finish(mut self) -> Result<Vec<Decision>> {
        self.flush()
    }

    /// The same, but keeps the monitor.
    pub fn flush(&mut self) -> Result<Vec<Decision>> {
        self.step(true, |_| Ok(()))
    }

    /// Feeds the cameras, and decides whatever is then due.
    fn step(
        &mut self,
        finishing: bool,
        feed: impl FnOnce(&mut Pairing) -> Result<()> + Send,
    ) -> Result<Vec<Decision>> {
        let Self { model, tracker, window, feeds, alerts, threads } = self;
        threads.run(|| {
            feed(&mut tracker.pairing)?;
            let mut decisions = Vec::new();
            while let Some(Step { tick, pictures, readings, can_be_scored }) = tracker.next(finishing)? {
                window.push(tick, readings);
                window.rig = tracker.filter.rig();
                let mut inference =
                    if can_be_scored { scorer::score(model, window)? } else { Inference::default() };
                if let Some(network) = feeds::recogniser(model, &tracker.rig) {
                    feeds.push(network, &tracker.rig, tick, pictures);
                    inference.activity = if can_be_scored { feeds.recognise(network, window)? } else { None };
                }
                let mut decision =
                    Decision::new(tick, tracker.filter.conclude(inference).clone(), &tracker.config);
                let seen = window
                    .tracks
                    .iter()
                    .filter_map(|(view, track)| Some((view, track.at(tick)?.0.clone().into())));
                decision.observations = seen.collect();
                decision.alert_with(alerts, tracker.signals);
                decisions.push(decision);
            }
            Ok(decisions)
        })
    }
}

impl Decision {
    pub(crate) fn alert_with(
        &mut self,
        alerts: &mut Alerts,
        Signals { speed_kmh, indicator, reverse, .. }: Signals,
    ) {
        let status = alerts.update(&Evidence { speed_kmh, indicator, reverse, ..Evidence::from(&*self) });
        (self.alerts, self.alert_details) = (status.alerts, status.alert_details);
        (self.road_check, self.advice) = (status.road_check, status.advice);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("rig", self.rig()).finish_non_exhaustive()
    }
}
