//! Reading a vehicle's log, and the decisions of `drivernet run`.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Reading, Request};
use crate::error::in_file;
use crate::table::{Row, Table};
use crate::text::plain;
use crate::{Decision, Error, Result, file};

const NEEDED: [&str; 4] = ["time_s", "request", "driver_torque", "lateral_error_m"];
const MAX_FAULTS: usize = 20;

/// Reads every row, and then fails with the faults of the first few bad ones.
pub(crate) fn read_rows(
    table: &Table,
    time: Option<usize>,
    mut read: impl FnMut(&Row) -> std::result::Result<(), String>,
) -> Result<()> {
    let faults = table
        .timed_rows(time)
        .filter_map(|row| Some(row.fault(row.check_width().and_then(|()| read(&row)).err()?)));
    let faults: Vec<_> = faults.take(MAX_FAULTS).collect();
    if faults.is_empty() { Ok(()) } else { Err(Error::Rows(faults)) }
}

/// Reads a CSV with `time_s`, `request`, `driver_torque` and `lateral_error_m`, and optionally
/// `activity` and `haptic_level`.
///
/// A request starts where `request` turns true, or to a new number other than 0. An empty torque or
/// error repeats the one before, as in a log whose signals have different rates.
pub fn read_log(path: impl AsRef<Path>) -> Result<(Vec<Reading>, Vec<Request>)> {
    in_file(path.as_ref(), || {
        let table = Table::open(path.as_ref(), &NEEDED.each_ref().map(std::slice::from_ref))?;
        let [time, request, torque, error] = NEEDED.map(|name| table.column(name));
        let [time, request, torque, error, activity, haptic] =
            [time?, request?, torque?, error?, table.column("activity")?, table.column("haptic_level")?];
        let (mut readings, mut requests) = (Vec::<Reading>::new(), Vec::<Request>::new());
        let (mut standing, mut held) = (0.0, [None; 2]);
        read_rows(&table, time, |row| {
            let time_s = row.number(time, "time_s")?.ok_or("time_s is empty")?;
            if let Some(last) = readings.last().filter(|last| time_s < last.time_s) {
                return Err(format!("time_s goes back from {} to {time_s}", last.time_s));
            }
            held = [
                row.number(torque, "driver_torque")?.or(held[0]),
                row.number(error, "lateral_error_m")?.or(held[1]),
            ];
            if let [Some(driver_torque), Some(lateral_error_m)] = held {
                readings.push(Reading { time_s, driver_torque, lateral_error_m });
            }
            let number = match plain(row.text(request).unwrap_or_default()).as_str() {
                "" | "false" | "no" | "off" => 0.0,
                "true" | "yes" | "on" | "x" => 1.0,
                _ => row.number(request, "request")?.unwrap_or_default(),
            };
            if std::mem::replace(&mut standing, number) != number && number != 0.0 {
                // 0,45 and 0.450 are one level.
                let level = row.number(haptic, "haptic_level").ok().flatten().map(|level| level.to_string());
                let haptic_level = level.or(row.text(haptic).map(str::to_owned));
                requests.push(Request {
                    time_s,
                    activity: row.text(activity).map(str::to_owned),
                    haptic_level,
                });
            }
            Ok(())
        })?;
        if requests.is_empty() {
            return Err(Error::Invalid(format!("none of its {} rows has a request", readings.len())));
        }
        Ok((readings, requests))
    })
}

/// What the monitor said at one tick.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observed {
    /// On the rig's clock.
    pub time_s: f64,
    /// `ready`, `not_ready` or `unknown`.
    pub state: String,
    /// `None` when the state is unknown.
    pub readiness: Option<f64>,
    /// `None` when it was unsure.
    pub activity: Option<String>,
}

/// The decisions of one run.
#[derive(Clone, Debug)]
pub struct Timeline(Vec<Observed>);

impl Timeline {
    /// Reads what `drivernet run` wrote as `jsonl` or `csv`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        in_file(path.as_ref(), || {
            let (text, mut ticks) =
                (file::read_text(path.as_ref(), "the output of `drivernet run`", 1 << 30)?, Vec::new());
            if text.trim_start().starts_with('{') {
                let lines = serde_json::Deserializer::from_str(&text).into_iter();
                ticks = lines
                    .collect::<std::result::Result<_, _>>()
                    .map_err(|error| Error::Invalid(error.to_string()))?;
            } else {
                let table = Table::from_text(&text, &[&["time_s"], &["state"]])?;
                let [time, state, readiness, activity] =
                    ["time_s", "state", "readiness", "activity"].map(|name| table.first_column(&[name]));
                read_rows(&table, time, |row| {
                    ticks.push(Observed {
                        time_s: row.number(time, "time_s")?.ok_or("time_s is empty")?,
                        state: row.text(state).ok_or("state is empty")?.to_lowercase(),
                        readiness: row.number(readiness, "readiness")?,
                        activity: row.text(activity).map(str::to_lowercase),
                    });
                    Ok(())
                })?;
            }
            ticks.sort_by(|a: &Observed, b| a.time_s.total_cmp(&b.time_s));
            Ok(Self(ticks))
        })
    }

    /// The decision that stood at a time, if one did.
    pub fn at(&self, time_s: f64) -> Option<&Observed> {
        let last = self.0.partition_point(|tick| tick.time_s <= time_s + 1e-6).checked_sub(1)?;
        Some(&self.0[last]).filter(|tick| time_s - tick.time_s <= Decision::VALID_FOR.as_secs_f64())
    }
}
