//! What is saved of each event: its line, its picture and its clip.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use drivernet::camera::Tick;
use drivernet::trip::card::Timeline;
use drivernet::trip::{Event, EventFinder, EventKind};
use drivernet::{Decision, Rig, View, write_atomically};
use serde::Serialize;

use super::folder::{EVENTS, EVIDENCE, Highlight, TripFolder, slug, write_lines};
use super::summary::{seconds, wall_clock};
use crate::annotate::{Moment, Shots, Video};

/// A clip has this much before its event and after it.
const MARGIN: Duration = Duration::from_secs(2);
/// But it reaches no further than this many ticks to either side of when the event was raised.
const CLIP_REACH: usize = 75;
/// After a pause, the monitor may call a camera too slow for this long.
const RECOVERY: Duration = Duration::from_secs(2);
const HIGHLIGHTS: usize = 3;

/// A line of `events.jsonl`.
#[derive(Serialize)]
struct Line<'a> {
    trip: &'a str,
    #[serde(flatten)]
    event: Event,
    duration_s: f64,
    /// These three are of its start.
    time: Option<String>,
    file: String,
    offset_s: f64,
    /// These two are relative to the trip's folder.
    picture: Option<String>,
    clip: Option<String>,
}

/// Whether it is named as an event's picture or clip is.
pub fn is_file_name(name: &str) -> bool {
    let is_time = |time: &str| time.len() >= 7 && time.parse::<f64>().is_ok();
    name.split_once("s-")
        .is_some_and(|(time, rest)| is_time(time) && (rest.ends_with(".jpg") || rest.ends_with(".mp4")))
}

/// What is held while an event goes on. A clip's frames are decoded again, as holding them would take too much memory.
struct Held {
    raised: Moment,
    decisions: Vec<Decision>,
}

pub struct Evidence<'a> {
    folder: &'a TripFolder,
    timeline: &'a Timeline<'a>,
    rig: Rig,
    with_pictures: bool,
    /// The last decisions, if there are to be clips.
    recent: Option<VecDeque<Decision>>,
    /// By when each event was raised.
    held: BTreeMap<Duration, Held>,
    lines: Vec<Line<'a>>,
}

impl<'a> Evidence<'a> {
    pub fn new(
        folder: &'a TripFolder,
        timeline: &'a Timeline<'a>,
        rig: Rig,
        with_pictures: bool,
        with_clips: bool,
    ) -> Self {
        let (recent, held, lines) = (with_clips.then(VecDeque::new), BTreeMap::new(), Vec::new());
        Self { folder, timeline, rig, with_pictures, recent, held, lines }
    }

    /// Takes every moment, with the events that the `finder` said were `over` then.
    pub fn add(&mut self, moment: Moment, over: Vec<Event>, finder: &EventFinder) -> Result<()> {
        let now = moment.decision.time;
        if let Some(recent) = &mut self.recent {
            recent.push_back(moment.decision.clone());
            recent.drain(..recent.len().saturating_sub(CLIP_REACH));
            let unfilled = self.held.range_mut(Tick::of(now).back(CLIP_REACH).time()..);
            unfilled.for_each(|(_, held)| held.decisions.push(moment.decision.clone()));
        }
        over.into_iter().try_for_each(|event| self.save(event))?;
        let is_ongoing = |raised: Duration| finder.ongoing().any(|event| event.raised == raised);
        self.held.retain(|&raised, _| is_ongoing(raised));
        if self.with_pictures && is_ongoing(now) {
            self.held.insert(
                now,
                Held { raised: moment, decisions: self.recent.iter().flatten().cloned().collect() },
            );
        }
        Ok(())
    }

    fn save(&mut self, event: Event) -> Result<()> {
        // Some cameras pause between files. That time is unseen, but nobody blocked anything.
        let is_pause = |gap: Range<Duration>| gap.contains(&event.start) && event.end <= gap.end + RECOVERY;
        if event.kind == EventKind::CameraBlocked && self.timeline.gaps().any(is_pause) {
            return Ok(());
        }
        let place = self.timeline.place(event.start);
        let name = format!("{EVIDENCE}/{:07.1}s-{}", seconds(event.start), slug(&event.kind.to_string()));
        let (mut picture, mut clip) = (None, None);
        if let Some(held) = self.held.get(&event.raised) {
            let folder = self.folder.path.join(EVIDENCE);
            std::fs::create_dir_all(&folder).with_context(|| folder.display().to_string())?;
            let jpeg = held.raised.jpeg(&self.caption(&event, event.raised))?;
            write_atomically(&self.folder.path.join(picture.insert(format!("{name}.jpg"))), |file| {
                Ok(file.write_all(&jpeg)?)
            })?;
            if self.recent.is_some() {
                self.save_clip(&event, &held.decisions, clip.insert(format!("{name}.mp4")))?;
            }
        }
        self.lines.push(Line {
            trip: &self.folder.name,
            event,
            duration_s: seconds(event.end.saturating_sub(event.start)),
            time: place.clock.map(wall_clock),
            file: place.file.display().to_string(),
            offset_s: seconds(place.offset),
            picture,
            clip,
        });
        Ok(())
    }

    fn caption(&self, event: &Event, time: Duration) -> String {
        let clock = self.timeline.place(time).clock.map(|clock| clock.strftime(", %F %T").to_string());
        format!("{}{}", event.kind, clock.unwrap_or_default())
    }

    fn save_clip(&self, event: &Event, decisions: &[Decision], name: &str) -> Result<()> {
        let shown = event.start.saturating_sub(MARGIN)..event.end.max(event.raised) + MARGIN;
        let decisions: Vec<_> = decisions.iter().filter(|decision| shown.contains(&decision.time)).collect();
        let [Some(first), Some(last)] = [decisions.first(), decisions.last()] else { return Ok(()) };
        let camera = self.rig.cameras[View::Front].unwrap_or_default();
        let mut frames =
            self.timeline.replay(camera, Tick::of(first.time)..Tick::of(last.time).next()).peekable();
        let (mut shots, mut video) = (Shots::new(self.rig, true), Video::new(self.folder.path.join(name))?);
        for decision in decisions {
            while let Some(frame) = frames.next_if(|frame| Tick::of(frame.time) <= Tick::of(decision.time)) {
                shots.add(View::Front, frame);
            }
            video.add(&shots.moment(decision), &self.caption(event, decision.time))?;
        }
        video.finish()
    }

    /// Writes `events.jsonl`. Returns its events, in order of their starts, and the gravest few.
    pub fn finish(mut self, finder: EventFinder) -> Result<(Vec<Event>, Vec<Highlight>)> {
        finder.finish().into_iter().try_for_each(|event| self.save(event))?;
        self.lines.sort_by_key(|line| (line.event.start, line.event.kind));
        write_lines(&self.folder.path.join(EVENTS), &self.lines)?;
        let events = self.lines.iter().map(|line| line.event).collect();
        self.lines.sort_by_key(|Line { event, .. }| {
            (event.kind, std::cmp::Reverse(event.end.saturating_sub(event.start)))
        });
        let highlights = self.lines.into_iter().filter_map(|Line { event, picture, .. }| {
            Some(Highlight {
                kind: event.kind.to_string(),
                raised_s: seconds(event.raised),
                picture: picture?,
            })
        });
        Ok((events, highlights.take(HIGHLIGHTS).collect()))
    }
}
