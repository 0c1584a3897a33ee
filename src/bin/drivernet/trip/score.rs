//! One trip, from its frames to its folder.

use std::time::Duration;

use anyhow::Result;
use drivernet::train::content_hash;
use drivernet::trip::EventFinder;
use drivernet::trip::card::{Open, Timeline, Trip};
use drivernet::{Config, Decision, Error, Model, Rig, SignalLog, View};

use super::Args;
use super::evidence::Evidence;
use super::folder::{DECISIONS, REPORT, Record, TripFolder};
use super::parquet::{DecisionTable, Row};
use super::summary::{Summary, Tally, length, seconds, wall_clock};
use crate::annotate::Shots;
use crate::policy::Policy;
use crate::report::{About, Report};

/// A trip keeps this many notes, and as many faults.
const MAX_REMARKS: usize = 100;

/// What is the same for every trip.
pub struct Scorer<'a> {
    pub args: &'a Args,
    pub model: Model,
    pub config: Config,
    pub rig: Rig,
    /// That of `--signals`.
    pub log: Option<SignalLog>,
    pub open: Open,
}

/// All that takes a trip's decisions as they come.
struct Outputs<'a> {
    name: &'a str,
    timeline: &'a Timeline<'a>,
    policy: &'a Policy,
    shots: Shots,
    finder: EventFinder,
    evidence: Evidence<'a>,
    table: DecisionTable,
    report: Report,
    tally: Tally,
}

impl Outputs<'_> {
    fn add(&mut self, decision: &Decision) -> Result<()> {
        let (moment, signals) = (self.shots.moment(decision), self.policy.signals_at(decision.time));
        let row = Row::new(self.name, self.timeline.place(decision.time), decision, signals.speed_kmh);
        self.tally.add(&row);
        self.table.add(&row)?;
        self.report.add(&moment, signals.speed_kmh)?;
        let over = self.finder.push(decision, signals);
        if self.finder.ongoing().any(|event| event.raised == decision.time) {
            self.report.keep(&moment)?;
        }
        self.evidence.add(moment, over, &self.finder)
    }
}

impl Scorer<'_> {
    /// Text that changes with anything but a trip's own files that would change its results.
    pub fn settings(&self) -> Result<String> {
        let Args { sensitivity, signals, utc_offset, clips, no_pictures, rate, .. } = self.args;
        let log = signals.as_deref().map(content_hash).transpose()?;
        let options = (sensitivity, log, utc_offset, clips, no_pictures, rate.fps);
        Ok(format!("{} {:?} {:?} {options:?}", self.model.digest(), self.config, self.rig))
    }

    /// It goes on past damage, which the record lists, and stops if `on_tick` fails.
    pub fn score(
        &self,
        trip: &Trip,
        folder: &TripFolder,
        fingerprint: String,
        on_tick: &dyn Fn() -> Result<()>,
    ) -> Result<Record> {
        let timeline = &trip.timeline(&self.open);
        let (log, notes) =
            timeline.signals(self.args.signals.as_deref().zip(self.log.as_ref()), self.args.utc_offset);
        let policy = &Policy::new(self.config, log);
        let mut monitor = policy.trip(&self.model, self.rig, false)?;
        let mut summary =
            Summary::new(trip, folder, self.args.sensitivity, policy.not_looked_for(&self.model));
        summary.notes = notes.into_iter().chain(notes_on_time(trip, timeline)).collect();
        folder.clear()?;
        let mut outputs = self.outputs(trip, timeline, policy, folder, &summary)?;

        let mut fingerprint = Some(fingerprint);
        for frame in timeline.frames(self.rig.cameras[View::Front].unwrap_or_default()) {
            match frame {
                Ok(frame) => {
                    let file = timeline.place(frame.time).file.display();
                    let room = MAX_REMARKS.saturating_sub(summary.notes.len());
                    summary
                        .notes
                        .extend(frame.notices().iter().take(room).map(|notice| format!("{file}: {notice}")));
                    let decisions = monitor.push(View::Front, &frame.frame()?)?;
                    outputs.shots.add(View::Front, frame);
                    decisions
                        .iter()
                        .try_for_each(|decision| outputs.add(decision).and_then(|()| on_tick()))?;
                }
                Err(error) => {
                    // Damage would be the same next time, but a card that could not be read may be back.
                    fingerprint.take_if(|_| matches!(error.innermost(), Error::Io(_)));
                    summary.faults.extend((summary.faults.len() < MAX_REMARKS).then(|| error.to_string()));
                }
            }
        }
        monitor.flush()?.iter().try_for_each(|decision| outputs.add(decision))?;

        let Outputs { finder, evidence, table, mut report, tally, .. } = outputs;
        let (events, highlights) = evidence.finish(finder)?;
        table.finish()?;
        // A report is passed around, and its folders are nobody's business.
        let folders = format!("{}{}", trip.segments()[0].folder().display(), std::path::MAIN_SEPARATOR);
        let remarks = summary.faults.iter().chain(&summary.notes);
        remarks.for_each(|remark| report.note(remark.strip_prefix(&folders).unwrap_or(remark).into()));
        report.save(&events, monitor.road_checks())?;
        summary.count(&tally, &events);
        folder.finish(Record { summary, highlights, fingerprint, sizes: Default::default() })
    }

    fn outputs<'a>(
        &self,
        trip: &Trip,
        timeline: &'a Timeline<'a>,
        policy: &'a Policy,
        folder: &'a TripFolder,
        summary: &Summary,
    ) -> Result<Outputs<'a>> {
        let Args { sensitivity, clips, no_pictures, .. } = *self.args;
        let first = trip.segments()[0].path.file_name().unwrap_or_default().to_string_lossy();
        let more = if summary.files > 1 { format!(" and {} more", summary.files - 1) } else { String::new() };
        let about = About {
            title: folder.name.clone(),
            cameras: vec![(View::Front, format!("{first}{more}"))],
            start: timeline.place(Duration::ZERO).clock.map(wall_clock),
            not_looked_for: summary.not_looked_for.clone(),
            index: Some("../index.html"),
        };
        Ok(Outputs {
            name: &folder.name,
            timeline,
            policy,
            shots: Shots::new(self.rig, !no_pictures),
            finder: EventFinder::new(&self.config, sensitivity),
            evidence: Evidence::new(folder, timeline, self.rig, !no_pictures, clips && !no_pictures),
            table: DecisionTable::create(folder.path.join(DECISIONS))?,
            report: Report::new(folder.path.join(REPORT), about)?,
            tally: Tally::default(),
        })
    }
}

fn notes_on_time(trip: &Trip, timeline: &Timeline) -> impl Iterator<Item = String> {
    let unrecorded: Duration = timeline.gaps().map(|gap| gap.end - gap.start).sum();
    let pauses = (!unrecorded.is_zero())
        .then(|| format!("{} between its files were not recorded", length(seconds(unrecorded))));
    let rate = trip.segments().iter().find_map(|segment| segment.assumed_rate);
    pauses
        .into_iter()
        .chain(rate.map(|rate| format!("taken as {rate} frames a second; --fps gives another rate")))
}
