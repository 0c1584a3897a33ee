//! A log of what the car knew: CSV, or a GPS receiver's GPX or NMEA.

mod columns;
mod gps;

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::error::in_file;
use crate::{Result, Signals, file};

const MAX_BYTES: u64 = 1 << 30;
const MAX_SPEED_KMH: f64 = 1000.0;
/// A receiver that has been silent for longer has lost its fix, or been switched off.
const FIX_STANDS_S: f64 = 30.0;

/// The car's signals over a recording.
///
/// A CSV log has `time_s`, and any of `speed`, `hands_on`, `indicator`, `reverse` and `belt`. The speed
/// is in km/h unless its header says mph or m/s. An empty cell leaves a signal as it was.
///
/// GPX and NMEA give only the speed. They count from their first fix, as a CSV with dates does from its first row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SignalLog {
    rows: Vec<(f64, Signals)>,
    pub(crate) origin: Option<Origin>,
    /// Whether each row stands only for a while, and not until the next.
    lapses: bool,
}

/// The date and time that a log counts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Origin {
    pub time: DateTime,
    /// Otherwise it has no zone, like a dashcam's clock.
    pub is_utc: bool,
}

/// Reads ISO 8601, with a space or a `T`, and with slashes too. Any other order of day and month is ambiguous.
fn parse_date_time(text: &str) -> Option<Origin> {
    let text = text.contains(':').then(|| text.replace('/', "-").replace(" UTC", "Z"))?;
    let utc =
        text.parse().map(|time: Timestamp| Origin { time: Offset::UTC.to_datetime(time), is_utc: true });
    utc.or_else(|_| text.parse().map(|time| Origin { time, is_utc: false })).ok()
}

impl SignalLog {
    /// Reads a log, as a spreadsheet or a logger saves it. Its format is told from its contents.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        in_file(path, || Self::from_text(&file::read_text(path, "a log in CSV, GPX or NMEA", MAX_BYTES)?))
    }

    fn from_text(text: &str) -> Result<Self> {
        let is_sentence =
            |rest: &str| rest.starts_with('G') && matches!(rest.get(2..6), Some("RMC," | "GGA,"));
        if text.trim_start().starts_with('<') && text.contains("<gpx") {
            gps::read_gpx(text)
        } else if text.split('$').skip(1).any(is_sentence) {
            gps::read_nmea(text)
        } else {
            columns::read(text)
        }
    }

    /// What stood at a time. Before the first row, nothing is known.
    pub fn at(&self, time: Duration) -> Signals {
        self.at_seconds(time.as_secs_f64())
    }

    fn at_seconds(&self, now_s: f64) -> Signals {
        let last = self.rows[..self.rows_by(now_s)].last();
        let standing = last.filter(|(time_s, _)| !self.lapses || now_s - time_s < FIX_STANDS_S - 1e-6);
        standing.map_or_else(Signals::default, |&(_, signals)| signals)
    }

    fn rows_by(&self, now_s: f64) -> usize {
        self.rows.partition_point(|&(time_s, _)| time_s <= now_s + 1e-6)
    }

    /// Whether its times are dates, and not seconds from the start of the recording.
    pub fn has_dates(&self) -> bool {
        self.origin.is_some()
    }

    /// Whether it ever says if the belt is fastened.
    pub fn has_belt(&self) -> bool {
        self.rows.iter().any(|(_, signals)| signals.belt.is_some())
    }
}

#[cfg(feature = "trip")]
impl SignalLog {
    /// The time of the first row.
    pub(crate) fn first_s(&self) -> f64 {
        self.rows.first().map_or(0.0, |&(time_s, _)| time_s)
    }

    /// The time of the last row.
    pub(crate) fn length_s(&self) -> f64 {
        self.rows.last().map_or(0.0, |&(time_s, _)| time_s)
    }

    /// Goes on, for some `ticks`, with another log whose 0 s is at `shift_s`.
    pub(crate) fn append(&mut self, other: &Self, shift_s: f64, ticks: std::ops::Range<u64>) {
        for time_s in ticks.map(|tick| tick as f64 / 10.0) {
            let signals = other.at_seconds(time_s - shift_s);
            if self.rows.last().map(|&(_, last)| last).unwrap_or_default() != signals {
                self.rows.push((time_s, signals));
            }
        }
    }
}
