//! A trip in one line, for programs and for people.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::Result;
use drivernet::camera::Tick;
use drivernet::perception::Cue;
use drivernet::trip::card::Trip;
use drivernet::trip::{Event, Sensitivity};
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::folder::{INDEX, OutputFolder, Record, TripFolder};
use super::parquet::Row;
use crate::output::{Format, Output, list};
use crate::progress;

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub trip: String,
    pub folder: String,
    /// The folder of its first file.
    pub source: String,
    pub start: Option<String>,
    pub duration_s: f64,
    pub files: usize,
    pub events: usize,
    pub events_per_hour: f64,
    /// How many there are of each.
    pub kinds: BTreeMap<String, usize>,
    /// These three are shares of its length.
    pub driver_seen: f64,
    pub eyes_seen: f64,
    pub speed_known: f64,
    pub sensitivity: String,
    pub not_looked_for: Vec<String>,
    pub notes: Vec<String>,
    pub faults: Vec<String>,
}

/// How many ticks there were, and at how many of them each thing was known.
#[derive(Default)]
pub struct Tally {
    ticks: u64,
    driver: u64,
    eyes: u64,
    speed: u64,
}

impl Tally {
    pub fn add(&mut self, row: &Row) {
        self.ticks += 1;
        self.driver += u64::from(row.is_driver_seen());
        self.eyes += u64::from(row.is_driver_seen() && !row.decision.unseen.contains(&Cue::Eyes));
        self.speed += u64::from(row.speed_kmh.is_some());
    }
}

/// To the millisecond, so that it prints as the decimal that it is.
pub fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

pub fn wall_clock(time: DateTime) -> String {
    format!("{time:.3}")
}

/// Such as `4.6 s`, `3 min 5 s` or `8 h 2 min`.
pub fn length(seconds: f64) -> String {
    let [whole, minutes] = [seconds, seconds / 60.0].map(|count| count.round() as u64);
    match whole {
        ..60 => format!("{seconds:.1} s"),
        60..3600 => format!("{} min {} s", whole / 60, whole % 60),
        _ => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

/// It is rounded to neither none nor all.
pub fn percent(share: f64) -> String {
    format!("{:.0} %", 100.0 * if share > 0.0 && share < 1.0 { share.clamp(0.01, 0.99) } else { share })
}

impl Summary {
    pub fn new(
        trip: &Trip,
        folder: &TripFolder,
        sensitivity: Sensitivity,
        not_looked_for: Vec<String>,
    ) -> Self {
        let first = &trip.segments()[0];
        Self {
            trip: folder.name.clone(),
            folder: folder.path.display().to_string(),
            source: first.folder().display().to_string(),
            start: first.start.map(wall_clock),
            files: trip.segments().len(),
            sensitivity: sensitivity.to_string(),
            not_looked_for,
            ..Self::default()
        }
    }

    pub fn count(&mut self, tally: &Tally, events: &[Event]) {
        let per_tick = |count: u64| count as f64 / tally.ticks.max(1) as f64;
        (self.duration_s, self.events) = (seconds(Tick(tally.ticks).time()), events.len());
        self.events_per_hour = (100.0 * 36_000.0 * per_tick(events.len() as u64)).round() / 100.0;
        [self.driver_seen, self.eyes_seen, self.speed_known] =
            [tally.driver, tally.eyes, tally.speed].map(|count| (1e4 * per_tick(count)).floor() / 1e4);
        events.iter().for_each(|event| *self.kinds.entry(event.kind.to_string()).or_default() += 1);
    }

    /// Puts its notes and faults on standard error.
    pub fn tell(&self) {
        self.notes.iter().for_each(|note| progress::notice(&format!("{}: {note}", self.trip)));
        self.faults.iter().for_each(|fault| progress::notice(&format!("error: {fault}")));
    }
}

/// The most events an hour come first, and of those with as many, the least seen.
pub fn ranked(trips: &[Record]) -> Vec<&Record> {
    let mut ranked: Vec<_> = trips.iter().collect();
    ranked.sort_by(|Record { summary: a, .. }, Record { summary: b, .. }| {
        b.events_per_hour.total_cmp(&a.events_per_hour).then(a.driver_seen.total_cmp(&b.driver_seen))
    });
    ranked
}

/// Each kind that was not looked for, with on how many trips unless that is all of them.
pub fn not_looked_for(trips: &[Record]) -> Vec<String> {
    let kinds = || trips.iter().flat_map(|trip| &trip.summary.not_looked_for);
    let describe = |kind: &String| match kinds().filter(|own| *own == kind).count() {
        count if count == trips.len() => kind.clone(),
        count => format!("{kind} (on {count} of {} trips)", trips.len()),
    };
    BTreeSet::from_iter(kinds()).into_iter().map(describe).collect()
}

pub fn print(trips: &[Record], folder: &OutputFolder, format: Format) -> Result<()> {
    let mut output = Output::new(format, None);
    trips.iter().try_for_each(|trip| output.record(&trip.summary))?;
    if trips.is_empty() {
        return Ok(());
    }
    let row = |Record { summary, .. }: &Record| {
        let kinds = list(summary.kinds.iter().map(|(kind, count)| format!("{count} {kind}")));
        vec![
            summary.trip.clone(),
            summary.source.clone(),
            length(summary.duration_s),
            percent(summary.driver_seen),
            format!("{:.1}", summary.events_per_hour),
            if kinds.is_empty() { "none".into() } else { kinds },
        ]
    };
    output.table(
        &["trip", "from", "length", "driver seen", "events an hour", "events"],
        ranked(trips).into_iter().map(row),
    )?;
    output.text("")?;
    let missing = not_looked_for(trips);
    if !missing.is_empty() {
        output.text(&crate::output::printable(&format!("not looked for: {}", list(missing))))?;
    }
    output.text(&crate::output::printable(&format!("index: {}", folder.path.join(INDEX).display())))
}
