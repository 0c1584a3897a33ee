//! Every decision as columns of numbers, of which each tick records only those that changed.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::{Decision, View};
use serde::Serialize;

use crate::annotate::Spool;
use crate::annotate::findings::{self, Finding, Tone};
use crate::output::list;

/// What the ticks' numbers stand for.
#[derive(Default, Serialize)]
pub struct Key {
    pub first_tick: Option<u64>,
    columns: Vec<String>,
    findings: Vec<Finding>,
}

pub struct Timeline {
    pub key: Key,
    views: Vec<View>,
    numbers: HashMap<Finding, i32>,
    ticks: Spool,
    count: u64,
    /// By column. `None` is unseen.
    last: Vec<Option<i32>>,
}

impl Timeline {
    pub fn beside(path: &Path, views: Vec<View>) -> io::Result<Self> {
        let (key, numbers, last) = Default::default();
        Ok(Self { key, views, numbers, ticks: Spool::beside(path)?, count: 0, last })
    }

    /// Ticks that were skipped are unseen throughout, and one that comes again is left out.
    pub fn add(&mut self, decision: &Decision, speed_kmh: Option<f32>) -> Result<()> {
        let tick = Tick::of(decision.time).0;
        let Some(skipped) = tick.checked_sub(*self.key.first_tick.get_or_insert(tick) + self.count) else {
            return Ok(());
        };
        (0..skipped).try_for_each(|_| self.push(Vec::new()))?;

        let Self { key, numbers, views, .. } = self;
        let found = described(decision, views).map(|(name, finding)| {
            let number = numbers.entry(finding).or_insert_with_key(|finding| {
                key.findings.push(finding.clone());
                key.findings.len() as i32 - 1
            });
            (name, *number)
        });
        let values = found.chain(measured(decision, speed_kmh)).collect();
        self.push(values)
    }

    fn push(&mut self, values: Vec<(String, i32)>) -> Result<()> {
        let mut now = vec![None; self.last.len()];
        for (name, value) in values {
            match self.key.columns.iter().position(|known| *known == name) {
                Some(column) => now[column] = Some(value),
                None => {
                    self.key.columns.push(name);
                    self.last.push(None);
                    now.push(Some(value));
                }
            }
        }
        let changed = (0..).zip(&now).zip(&self.last).filter(|((_, now), last)| now != last);
        let changes: Vec<_> = changed.flat_map(|((column, &value), _)| [Some(column), value]).collect();
        let comma = if self.count == 0 { "" } else { "," };
        self.ticks.append(format!("{comma}{}", serde_json::to_string(&changes)?).as_bytes())?;
        (self.last, self.count) = (now, self.count + 1);
        Ok(())
    }

    /// As the items of a JSON array.
    pub fn write_ticks(&mut self, file: &mut dyn Write) -> io::Result<()> {
        self.ticks.copy(self.ticks.whole(), file)
    }
}

/// The columns that hold words.
fn described(decision: &Decision, views: &[View]) -> impl Iterator<Item = (String, Finding)> {
    let activity = decision.activity.map(|activity| Tone::Plain.of(activity));
    let plain = [
        ("state", Some(findings::state(decision))),
        ("reasons", Some(Tone::Plain.of(list(&decision.reasons)))),
        ("unseen", Some(Tone::Plain.of(list(&decision.unseen)))),
        ("eyes", findings::eyes(decision)),
        ("gaze", findings::gaze(decision)),
        ("behaviour", findings::behaviours(decision)),
        ("drowsiness", findings::drowsiness(decision)),
        ("hands", findings::hands(decision)),
        ("activity", decision.road_check.then(|| Tone::Fine.of("road check")).or(activity)),
    ];
    let cameras = views.iter().map(|&view| (format!("{view} camera"), findings::camera(decision, view)));
    let alerts = findings::alerts(decision).map(|(name, finding)| (format!("alert:{name}"), finding));
    plain.into_iter().filter_map(|(name, found)| Some((name.into(), found?))).chain(cameras).chain(alerts)
}

/// Those that hold whole percent, degrees or km/h.
fn measured(decision: &Decision, speed_kmh: Option<f32>) -> impl Iterator<Item = (String, i32)> {
    let (gaze, head) = (decision.driver.gaze_direction.value, decision.driver.head.value);
    let values = [
        ("readiness", decision.readiness.map(|readiness| 100.0 * readiness)),
        ("gaze right", gaze.map(|gaze| gaze.yaw)),
        ("gaze up", gaze.map(|gaze| -gaze.pitch)),
        ("head right", head.map(|head| head.yaw)),
        // Unlike the pitch, this does not jump in profile.
        ("head up", head.map(|head| head.axes()[2][1].clamp(-1.0, 1.0).asin().to_degrees())),
        ("speed", speed_kmh),
    ];
    let whole =
        |value: Option<f32>| value.filter(|value| value.is_finite()).map(|value| value.round() as i32);
    values.into_iter().filter_map(move |(name, value)| Some((name.into(), whole(value)?)))
}
