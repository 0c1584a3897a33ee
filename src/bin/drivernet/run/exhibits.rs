//! What a run makes for people to look at: its report and its annotated video.

use anyhow::Result;
use drivernet::alerts::RoadChecks;
use drivernet::trip::{Event, EventFinder, Sensitivity};
use drivernet::{Decision, Rig};

use crate::annotate::{Shots, Video};
use crate::policy::Policy;
use crate::report::Report;

pub struct Exhibits<'a> {
    pub shots: Shots,
    policy: &'a Policy,
    finder: EventFinder,
    events: Vec<Event>,
    report: Option<Report>,
    video: Option<Video>,
}

impl<'a> Exhibits<'a> {
    /// `None` if there is nothing to make.
    pub fn new(
        report: Option<Report>,
        video: Option<Video>,
        rig: Rig,
        with_pictures: bool,
        policy: &'a Policy,
    ) -> Option<Self> {
        (report.is_some() || video.is_some()).then(|| Self {
            shots: Shots::new(rig, with_pictures),
            policy,
            finder: EventFinder::new(&policy.config, Sensitivity::Normal),
            events: Vec::new(),
            report,
            video,
        })
    }

    pub fn add(&mut self, decision: &Decision) -> Result<()> {
        let (moment, signals) = (self.shots.moment(decision), self.policy.signals_at(decision.time));
        if let Some(report) = &mut self.report {
            report.add(&moment, signals.speed_kmh)?;
            self.events.extend(self.finder.push(decision, signals));
            if self.finder.ongoing().any(|event| event.raised == decision.time) {
                report.keep(&moment)?;
            }
        }
        self.video.iter_mut().try_for_each(|video| video.add(&moment, ""))
    }

    /// A run that failed before its first decision leaves any older files as they were.
    pub fn save(mut self, road_checks: &RoadChecks, is_whole: bool) -> Result<()> {
        self.events.extend(self.finder.finish());
        let report =
            self.report.filter(|report| is_whole || !report.is_empty()).map_or(Ok(()), |mut report| {
                if !is_whole {
                    report.note(
                        "The run was cut short or a recording was damaged, so this may not be all of it."
                            .into(),
                    );
                }
                report.save(&self.events, road_checks)
            });
        report.and(self.video.map_or(Ok(()), Video::finish))
    }
}
