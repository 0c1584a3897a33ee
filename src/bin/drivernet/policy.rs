//! The options that say which alerts `run` raises and what the car does, and a monitor that follows them.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use drivernet::alerts::{self, Advice, RoadChecks};
use drivernet::camera::Tick;
use drivernet::trip::EventKind;
use drivernet::{Config, Decision, DriverState, Frame, Model, Monitor, Rig, SignalLog, Signals, View};
use serde::Serialize;

use crate::options::Options;
use crate::output::{Format, Output};
use crate::progress;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Preset {
    /// Every alert of the others
    All,
    /// Level 3: looking away is allowed, but not sleep, an empty seat or a lack of signs of life
    R157,
    /// Level 2: requests for the eyes and the hands, their escalations, and lock-out
    R171,
    /// Looking down for 3.5 or 6 s, by the speed
    Addw,
    /// Drowsiness, above 70 km/h
    Ddaw,
    /// Distraction, the phone, drowsiness, sleep and the unresponsive driver
    EuroNcap,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PolicyArgs {
    /// Which alerts to raise [default: all, or those that --config enables]
    #[arg(long, value_name = "PRESET", ignore_case = true)]
    alerts: Option<Preset>,
    /// The car's speed, in km/h, wherever --signals does not give one [default: moving, at an unknown speed]
    #[arg(long, value_name = "KMH", value_parser = speed)]
    speed: Option<f32>,
    /// A CSV with time_s and any of speed, hands_on, indicator, reverse and belt; or GPX or NMEA, for the speed
    #[arg(long, value_name = "LOG")]
    pub signals: Option<PathBuf>,
    /// When the car asks the driver to take over; each such request gets advice
    #[arg(long, value_name = "SECONDS", value_delimiter = ',', value_parser = seconds)]
    pub request_at: Vec<Duration>,
    /// Add each tick's numbers to a jsonl or csv line: the head's angles, the gaze, the eyes and the mouth
    #[arg(long)]
    measurements: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a time in seconds")
}

fn speed(text: &str) -> Result<f32, &'static str> {
    text.parse()
        .ok()
        .filter(|speed| (0.0..=1000.0).contains(speed))
        .ok_or("expected a speed from 0 to 1000 km/h, such as 52.5")
}

/// Those options, with their files read.
#[derive(Debug)]
pub struct Policy {
    args: PolicyArgs,
    pub config: Config,
    log: SignalLog,
}

impl PolicyArgs {
    pub fn load(&self, options: &Options) -> Result<Policy> {
        use alerts::Policy as Protocols;
        const PRESETS: [Protocols; 6] = [
            Protocols::ALL,
            Protocols::R157,
            Protocols::R171,
            Protocols::ADDW,
            Protocols::DDAW,
            Protocols::EURO_NCAP,
        ];
        let mut config = options.config()?;
        config.alerts = self
            .alerts
            .map_or(config.alerts, |preset| config.alerts.with_protocols_of(PRESETS[preset as usize]));
        let log = self.signals.as_ref().map(SignalLog::open).transpose()?.unwrap_or_default();
        if let Some(path) = self.signals.as_ref().filter(|_| log.has_dates()) {
            progress::notice(&format!(
                "{}: the recording is taken to start when this log does",
                path.display()
            ));
        }
        Ok(Policy { args: self.clone(), config, log })
    }
}

impl Policy {
    /// With no requests to take over.
    pub fn new(config: Config, log: SignalLog) -> Self {
        Self { args: PolicyArgs::default(), config, log }
    }

    /// The kinds of event that neither the model nor the car's signals could show.
    pub fn not_looked_for(&self, model: &Model) -> Vec<String> {
        EventKind::not_looked_for(model, self.log.has_belt()).iter().map(ToString::to_string).collect()
    }

    /// With no camera live, every tick waits for the large model.
    pub fn trip(&self, model: &Model, rig: Rig, is_live: bool) -> Result<Trip<'_>> {
        let monitor = Monitor::new(model.clone(), rig)?.with_config(self.config)?;
        let monitor = if is_live { monitor } else { monitor.for_recording() };
        Ok(Trip { monitor, policy: self, requests: self.args.request_at.clone() })
    }

    /// What the car knew at a time.
    pub fn signals_at(&self, time: Duration) -> Signals {
        let signals = self.log.at(time);
        Signals { speed_kmh: signals.speed_kmh.or(self.args.speed), ..signals }
    }

    /// Writes a decision for programs.
    pub fn record(&self, mut decision: Decision, output: &mut Output) -> Result<()> {
        #[derive(Serialize)]
        struct Line {
            #[serde(flatten)]
            decision: Decision,
            #[serde(flatten)]
            numbers: Option<Numbers>,
        }
        let numbers = self.args.measurements.then(|| Numbers::of(&decision.driver));
        if numbers.is_none() || output.format == Format::Csv {
            decision.driver = DriverState::default();
        }
        output.record(&Line { decision, numbers })
    }
}

/// The driver's state as plain columns.
#[derive(Serialize)]
pub struct Numbers {
    score: Option<f32>,
    pub head_yaw: Option<f32>,
    pub head_pitch: Option<f32>,
    pub head_roll: Option<f32>,
    pub gaze_yaw: Option<f32>,
    pub gaze_pitch: Option<f32>,
    pub eye_openness: Option<f32>,
    pub mouth_opening: Option<f32>,
    eyes_shut_s: Option<f32>,
    eyes_off_road_s: Option<f32>,
    blink_s: Option<f32>,
    blinks_per_minute: Option<f32>,
}

impl Numbers {
    pub fn of(driver: &DriverState) -> Self {
        let (head, gaze) = (driver.head.value, driver.gaze_direction.value);
        Self {
            score: driver.score.value,
            head_yaw: head.map(|head| head.yaw),
            head_pitch: head.map(|head| head.pitch),
            head_roll: head.map(|head| head.roll),
            gaze_yaw: gaze.map(|gaze| gaze.yaw),
            gaze_pitch: gaze.map(|gaze| gaze.pitch),
            eye_openness: driver.eye_openness.value,
            mouth_opening: driver.mouth_opening.value,
            eyes_shut_s: driver.eyes_shut.true_for(),
            eyes_off_road_s: driver.eyes_off_road.true_for(),
            blink_s: driver.drowsiness.blink_s,
            blinks_per_minute: driver.drowsiness.blinks_per_minute,
        }
    }
}

/// A monitor in a car that sends the log's signals, makes the requests, and follows the advice.
pub struct Trip<'a> {
    monitor: Monitor,
    policy: &'a Policy,
    requests: Vec<Duration>,
}

impl Trip<'_> {
    pub fn push(&mut self, view: View, frame: &Frame) -> Result<Vec<Decision>> {
        let tick = self.monitor.rig().cameras[view].and_then(|camera| camera.tick(frame.time()));
        self.at(tick, |monitor| monitor.push(view, frame))
    }

    pub fn advance(&mut self, time: Duration) -> Result<Vec<Decision>> {
        self.at(Some(Tick::of(time)), |monitor| monitor.advance(time))
    }

    pub fn flush(&mut self) -> Result<Vec<Decision>> {
        self.at(None, Monitor::flush)
    }

    pub fn road_checks(&self) -> &RoadChecks {
        self.monitor.road_checks()
    }

    fn at(
        &mut self,
        tick: Option<Tick>,
        step: impl FnOnce(&mut Monitor) -> drivernet::Result<Vec<Decision>>,
    ) -> Result<Vec<Decision>> {
        if let Some(now) = tick.map(Tick::time) {
            self.monitor.set_signals(self.policy.signals_at(now));
            for time in self.requests.extract_if(.., |time| *time <= now) {
                self.monitor.end_request();
                self.monitor.request_takeover(time);
            }
        }
        let decisions = step(&mut self.monitor)?;
        if decisions.iter().any(|decision| decision.advice == Some(Advice::HandOver)) {
            self.monitor.end_request();
        }
        Ok(decisions)
    }
}
