//! The options that say which alerts `run` raises, and the line that it writes for each tick.

use std::time::Duration;

use drivernet::Decision;
use drivernet::alerts::{Advice, Alerts, Evidence, Policy, Status};
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
enum Preset {
    /// Every alert of the others
    #[default]
    All,
    /// Level 3: looking away is allowed, but not sleep or a long time with no road check
    R157,
    /// Level 2: eyes off the road for 5, 8 and 13 s
    R171,
    /// Looking down for 3.5 or 6 s, by --speed
    Addw,
    /// Long and accumulated distraction, microsleep and sleep
    EuroNcap,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct PolicyArgs {
    /// Which alerts to raise
    #[arg(long, value_name = "PRESET", default_value = "all", ignore_case = true)]
    alerts: Preset,
    /// The car's speed, in km/h [default: moving, at an unknown speed]
    #[arg(long, value_name = "KMH")]
    speed: Option<u16>,
    /// When the car asks the driver to take over; each such request gets advice
    #[arg(long, value_name = "SECONDS", value_delimiter = ',', value_parser = seconds)]
    pub request_at: Vec<Duration>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("expected a time in seconds")
}

/// One tick, as it is written.
#[derive(Serialize)]
pub struct Line<'a> {
    #[serde(flatten)]
    pub decision: &'a Decision,
    #[serde(flatten)]
    pub status: Status,
}

/// The alerts of one recording.
pub struct Watch {
    pub alerts: Alerts,
    speed_kmh: Option<f32>,
    requests: Vec<Duration>,
}

impl PolicyArgs {
    pub fn watch(&self) -> Watch {
        let policy =
            [Policy::ALL, Policy::R157, Policy::R171, Policy::ADDW, Policy::EURO_NCAP][self.alerts as usize];
        Watch {
            alerts: Alerts::new(policy),
            speed_kmh: self.speed.map(f32::from),
            requests: self.request_at.clone(),
        }
    }
}

impl Watch {
    pub fn line<'a>(&mut self, decision: &'a Decision) -> Line<'a> {
        for time in self.requests.extract_if(.., |time| *time <= decision.time) {
            self.alerts.end_request();
            self.alerts.request_takeover(time);
        }
        let status = self.alerts.update(&Evidence { speed_kmh: self.speed_kmh, ..decision.into() });
        // The car is taken to follow the advice.
        if status.advice == Some(Advice::HandOver) {
            self.alerts.end_request();
        }
        Line { decision, status }
    }
}
