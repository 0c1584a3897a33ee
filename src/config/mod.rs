//! Every threshold and timing, with its unit and its source. Those of a trained network are in its bundle.
//!
//! ```
//! let mut config = drivernet::Config::from_toml("[guards]\nready_from = 0.7")?;
//! config.alerts.r171.enabled = false;
//! # Ok::<(), drivernet::Error>(())
//! ```

mod alerts;
mod described;
mod driver;
mod settings;

use std::path::Path;

pub use self::alerts::{Addw, Common, Ddaw, EuroNcap, Policy, R157, R171};
pub use self::described::{Described, Description};
pub use self::driver::{Behaviours, Cameras, Drowsiness, Eyes, Gaze, Guards, RoadAhead, Seat};
use self::settings::{Section, sections};
use crate::error::in_file;
use crate::{Result, file};

const PREAMBLE: &str = "\
# drivernet's configuration. A file needs only the settings that it changes, each within the range beside it.
# A name ends in its unit: seconds, degrees, km/h or hertz. A share is from 0 to 1.
# A value with no source is this project's choice.
";

sections! {
    /// The settings of a [`Monitor`](crate::Monitor). Each has a range, so none can switch a guard off.
    Config {
        /// What forbids `ready`.
        guards: Guards;
        /// When a camera has failed.
        cameras: Cameras;
        /// Who the driver is.
        seat: Seat;
        /// When the eyes are shut.
        eyes: Eyes;
        /// When the gaze is on the road.
        gaze: Gaze;
        /// How the road's direction is learnt.
        road_ahead: RoadAhead;
        /// When a behaviour starts and ends.
        behaviours: Behaviours;
        /// When the driver is drowsy.
        drowsiness: Drowsiness;
        /// Which alerts are raised, and when.
        alerts: Policy;
        /// Behaviours of the user's own, for the large model.
        described: Described;
    }
}

impl Config {
    /// Reads a TOML file. Whatever it leaves out keeps its default.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, || Self::from_toml(&file::read_text(path, "a configuration file", 1 << 20)?))
    }

    /// Reads the text of such a file.
    pub fn from_toml(text: &str) -> Result<Self> {
        file::parse_toml::<Self>(text)?.checked()
    }

    /// Every setting, with what it means and where its value is from.
    pub fn to_toml(&self) -> String {
        let mut toml = PREAMBLE.to_owned();
        self.write("", &mut toml);
        toml
    }

    pub(crate) fn checked(self) -> Result<Self> {
        self.check("").map(|()| self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_printed_is_read_back_in_any_letter_case() {
        let changed = Config::from_toml("[Alerts.R171]\nEnabled = FALSE\n[guards]\neyes_shut_s = 1").unwrap();
        assert!(!changed.alerts.r171.enabled && changed.guards.eyes_shut_s == 1.0);
        assert_eq!(changed.gaze, Config::DEFAULT.gaze);
        for config in [Config::default(), changed] {
            assert_eq!(Config::from_toml(&config.to_toml()).unwrap(), config);
        }
    }

    #[test]
    fn no_number_can_be_put_out_of_reach_and_no_guard_switched_off() {
        let toml = Config::default().to_toml();
        let numbers = toml.lines().filter(|line| !line.starts_with('#') && line.contains('#'));
        assert!(numbers.clone().count() > 60);
        for line in numbers {
            let name = line.split(' ').next().unwrap();
            for value in ["1e9", "-1e9", "nan", "inf"] {
                let changed = toml.replace(line, &format!("{name} = {value}"));
                assert!(
                    Config::from_toml(&changed).unwrap_err().to_string().contains(name),
                    "{name} = {value}"
                );
            }
        }
        assert!(
            Config::from_toml("[guards]\nenabled = false").unwrap_err().to_string().contains("unknown field")
        );
    }
}
